"""Moves an activity into an enclosure, or out of one, when its case migrates."""

from kgwf.case.parts import STARTED, Activity
from kgwf.case.state import Case
from kgwf.model import Net, Task
from kgwf.values import Iri


def enclose(case: Case, work: Activity, id: Iri, task: Task, net: Net) -> Activity:
    """Put a new activity in the place of the work, and the work below it. They are of one age."""
    enclosure = Activity(id, work.parent, task)
    enclosure.facts = {
        "status": STARTED,
        "since": work.facts["since"],
        "enabledAt": work.facts["enabledAt"],
        "holdsTokens": True,
    }
    case.add(enclosure)
    case.run_net(enclosure, net)
    _reparent(case, work, enclosure)
    return enclosure


def release(case: Case, enclosure: Activity) -> None:
    """Put the work in the place of its enclosure, which has nothing else left."""
    [work] = enclosure.children.values()
    _reparent(case, work, enclosure.parent)
    case.remove(enclosure)


def _reparent(case: Case, work: Activity, parent: Activity) -> None:
    case.redraft(work)
    del work.parent.children[work.id], work.parent.by_task[work.key]
    work.parent = parent
    case.link(work)


def put_in_order(case: Case) -> None:
    """Give the activities the order, the scopes and the depths that reading the case would give."""

    def age(entry: tuple[str, Activity]) -> tuple[str, bool]:
        activity = entry[1]
        since = activity.facts["since"]
        return since, activity.parent is not activity and activity.parent.facts["since"] == since

    case.activities = dict(sorted(case.activities.items(), key=age))
    for activity in case.activities.values():
        activity.children = dict(sorted(activity.children.items(), key=age))
        activity.by_task = dict(sorted(activity.by_task.items(), key=age))
        if activity is not case.root:
            parent = activity.parent
            activity.scope = parent if parent.net else parent.scope
            activity.depth = activity.scope.depth + 1
            activity.locate()
