"""Maintains the indexed facts by which worklists, workers, messages and the clock find parts."""

from kgwf.case import parts
from kgwf.case.parts import ENABLED, STARTED, Activity, Part
from kgwf.case.state import Case
from kgwf.vocab import ACTOR, segment

_OPEN = (ENABLED, STARTED)


def publish(case: Case, activity: Activity) -> None:
    facts, task, plan = activity.facts, activity.task, activity.plan
    active = facts["status"] in _OPEN
    if active and (
        case.root.facts["status"] == parts.SUSPENDED or activity.depth > 1 or "suspended" in facts
    ):
        active = not is_suspended(case, activity)
    heading = None
    if active and ("pending" not in facts if activity.kind == "item" else activity.is_item):
        changed = "holder" in facts or "addressees" in facts or "rank" in facts
        heading = _worklist_key(activity) if changed else plan.heading
    if heading != facts.get("listed"):
        case.put(activity, "listed", heading)
    if task.staffing and task.staffing.allocation:
        case.put(activity, "queuedFor", None if "holder" in facts else heading)
    if task.handler:
        free = facts["status"] == ENABLED or "released" in facts
        ready = heading and free and not (activity.attached and activity.having(parts.INCIDENT))
        case.put(activity, "readyFor", plan.queue if ready and "exclusive" not in facts else None)
    if "address" in facts:
        case.put(activity, "awaiting", facts["address"] if active else None)
    if task.until and activity.kind != "instances":
        waits = active and "pending" not in facts and not activity.having(parts.INCIDENT)
        case.put(activity, "watching", waits or None)


def _worklist_key(item: Activity) -> str:
    """Return the item's key in the worklist index: its priority and whom it is for.

    With it, a person's worklist can skip the items that are for others.
    """
    audience = item.facts.get("holder")
    if audience is None and "addressees" in item.facts:
        audience = _sole_addressee(item)
    return f"{item.priority} {item.plan.audience if audience is None else audience!s}"


def _sole_addressee(item: Activity) -> str | None:
    """Return an IRI for the one person to whom the item is offered, if it is offered like that."""
    rules = item.task.staffing
    if not (rules and rules.computed) or rules.computed_roles:
        return None
    names = item.facts["addressees"].parse()
    if len(names) > 1 or rules.roles or rules.people or rules.allocation:
        return None
    return ACTOR + segment(names[0])


def is_suspended(case: Case, activity: Activity) -> bool:
    """Whether the activity, one of its ancestors or its case is suspended.

    The worklet that handles an exception keeps running, since the suspension is often made for its
    sake.
    """
    for each in activity.lineage():
        if "suspended" in each.facts or "handles" in each.facts:
            return "suspended" in each.facts
    return case.status == parts.SUSPENDED


def publish_all(case: Case) -> None:
    for activity in case.activities.values():
        if activity.task:
            publish(case, activity)
    for timer in case.timers.values():
        publish_timer(case, timer)


def publish_timer(case: Case, timer: Part) -> None:
    """Put a timer in the index of due timers, or take it out while it is suspended.

    A suspension does not move the deadline.
    """
    asleep = is_suspended(case, timer.parent)
    case.put(timer, "due", None if asleep else timer.facts["deadline"])
    case.schedule(timer)
