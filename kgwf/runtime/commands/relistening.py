"""Decides what a migration does about listeners, and about the enclosures that hold them."""

from collections.abc import Iterator, Mapping

from kgwf.case.parts import ENABLED, STARTED, Activity, part_iri
from kgwf.case.rebinding import Counterparts
from kgwf.case.state import Case
from kgwf.model import END, START, Net
from kgwf.net.firing import rule_of
from kgwf.net.listeners import enclosed, is_silenced, listeners, opener
from kgwf.runtime.flow.cancelling import tokens_moved
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json

_LAST_POSITION = 2**22 - 1  # of a step's parts; no event comes near it


def enclosures(case: Case, find: Counterparts) -> dict[Iri, Iri | None]:
    """Find the activities that gain an enclosure, with its id, and the enclosures that end."""
    found: dict[Iri, Iri | None] = {}
    for activity in case.activities.values():
        if "holdsTokens" not in activity.facts or activity.scope.home is not case.root:
            continue
        if new := find.task(activity.task):
            had, has = enclosed(case.spec, activity.task), enclosed(find.spec, new)
            if has and not had:
                found[activity.id] = part_iri(case.id, case.steps, _LAST_POSITION - len(found))
            elif had and not has and _holds_only_its_work(activity):
                found[activity.id] = None
    return found


def _holds_only_its_work(enclosure: Activity) -> bool:
    busy = [child.task.name for child in enclosure.children.values() if child.is_busy]
    idle = rule_of(enclosure.running_net).needless | {END}
    plain = not enclosure.attached and "suspended" not in enclosure.facts
    return plain and busy == [enclosure.task.name] and idle.issuperset(enclosure.marking)


def misfits(case: Case, find: Counterparts, changed: Mapping[Iri, Iri | None]) -> Iterator[str]:
    """Say why one of these activities cannot move into an enclosure, or out of one."""
    for id, enclosure in changed.items():
        activity = case.activities[id]
        bare = activity.task if enclosure else find.task(activity.task)
        what = f"the new version changes the boundary events of '{find.name(activity.task.name)}'"
        paths = (record.facts["path"] for record in case.undos.values())
        if bare and bare.timer and bare.timer.on_expiry:
            yield f"{what}, whose deadline would begin again"
        elif activity.status not in (ENABLED, STARTED):
            yield f"{what}, whose incident must be resolved first"
        elif any(path.startswith((f"{activity.path}/", f"{activity.path}[")) for path in paths):
            yield f"{what}, in which there is work that may have to be undone"


def unheard(scope: Activity, find: Counterparts) -> list[str]:
    """Return the marked places from which only optional tasks take, all of which are gone."""
    if scope.net is None:
        return []
    rule = rule_of(scope.net)
    return [
        place
        for place in scope.marking
        if place in rule.needless
        and not scope.net.places[place].debt_of
        and not any(map(find.task, rule.readers[place]))
    ]


def listen(step: Step, scope: Activity, old: Net | None, find: Counterparts) -> None:
    """Give a token to each listener that the net has gained, if the net is past its beginning."""
    net = scope.running_net
    first = opener(net)
    busy = {each.task.name for each in scope.by_task.values() if each.is_busy}
    if first is None or START in scope.marking or first.name in busy:
        return
    known = {find.name(task.name) for task in old.tasks.values() if task.optional} if old else ()
    tokens = {
        place: 1
        for place, task in listeners(net).items()
        if not (task.name in known or place in scope.marking or task.name in busy)
        and not is_silenced(net, task, busy)
    }
    if tokens:
        reason = "the new version listens here"
        step.emit("TokensAdded", scope, {"tokens": Json.of(tokens), "reason": reason})
        tokens_moved(step, scope, tokens, reason)
