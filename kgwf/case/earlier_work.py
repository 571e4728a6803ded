"""Finds in a case's events the work that its state has forgotten, and that a migration needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kgwf.case.apply import apply
from kgwf.case.events import Event
from kgwf.case.parts import Activity
from kgwf.case.rebinding import Counterparts
from kgwf.case.scopes import replaced_by_worklets
from kgwf.case.state import Case
from kgwf.model import Spec, Task
from kgwf.values import Iri


class Deed(NamedTuple):
    item: Iri
    scope: Iri
    actor: Iri
    in_worklet: bool  # the actor worked in a worklet that ran for the item


@dataclass
class EarlierWork:
    """What has been done in the case's own workflow, and not in those that it has called."""

    tasks: dict[Iri, Task] = field(default_factory=dict)  # of each activity, open or ended
    deeds: list[Deed] = field(default_factory=list)  # oldest first

    def moved(self, case: Case, find: Counterparts) -> dict[Iri, Task]:
        """Give `tasks` for the case that has just migrated. A task that is gone stays as it was."""
        live = case.activities
        return {
            item: live[item].task if item in live else find.task(task) or task
            for item, task in self.tasks.items()
        }


def earlier_work(id: str, events: Iterable[Event], specs: Callable[[str], Spec]) -> EarlierWork:
    """Replay the events, and follow each activity's task through the migrations among them."""
    work, case = EarlierWork(), None
    for event in events:
        case = case or Case(id, specs(event.facts["version"]), specs)
        before = case.activities.get(event.subject)
        if before and "actor" in event.facts and _is_deed(before, event):
            work.deeds += (
                Deed(each.id, each.scope.id, event.facts["actor"], each is not before)
                for each in (before, *replaced_by_worklets(case, before))
                if each.scope.home is case.root
            )
        apply(case, event)
        case.postings.clear()
        if event.type == "CaseMigrated":
            renames = event.facts["renames"].parse() if "renames" in event.facts else {}
            work.tasks = work.moved(case, Counterparts(case.spec, renames))
        elif before is None and "handles" not in event.facts:  # that would be a worklet's own
            made = case.activities[event.subject]
            if made.scope.home is case.root:
                work.tasks[made.id] = made.task
    return work


def _is_deed(activity: Activity, event: Event) -> bool:
    if event.type == "TaskStarted":
        return activity.kind == "item"
    return event.type in ("TaskCompleted", "TaskSkipped")
