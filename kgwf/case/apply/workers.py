"""Applies the events of leases, failures and incidents."""

from kgwf.case import parts
from kgwf.case.apply.base import applies, attach
from kgwf.case.events import Event
from kgwf.case.parts import STALLED, STARTED, Activity, Part
from kgwf.case.state import Case


@applies("TaskLeased")
def leased(case: Case, item: Activity, event: Event) -> None:
    case.put(item, "lease", event.id)
    case.put(item, "worker", event.facts["leasedTo"])
    if "released" in item.facts:
        case.put(item, "released", None)


def drop_lease(case: Case, item: Activity) -> None:
    for fact in ("lease", "worker", "released"):
        case.put(item, fact, None)
    for timer in item.having(parts.TIMER):
        if timer.facts["purpose"] in ("lease", "retry", "attempt"):
            case.remove(timer)


@applies("LeaseEnded", "LeaseLost", "TaskRetried", "TaskRestarted")
def _released(case: Case, item: Activity, event: Event) -> None:
    drop_lease(case, item)
    case.put(item, "released", True)
    if event.type == "LeaseLost":
        case.put(item, "lostLeases", item.facts.get("lostLeases", 0) + 1)
    elif item.status == STALLED:
        case.put(item, "status", STARTED)
        case.put(item, "failed", None)
        case.put(item, "lostLeases", None)


@applies("LeaseInterrupted")
def _interrupted(case: Case, item: Activity, event: Event) -> None:
    drop_lease(case, item)
    case.put(item, "interruptions", item.facts.get("interruptions", 0) + 1)


@applies("TaskFailed")
def _failed(case: Case, item: Activity, event: Event) -> None:
    drop_lease(case, item)
    case.put(item, "failed", item.facts.get("failed", 0) + 1)
    if item.task.handler or "stalls" in event.facts:  # it is no longer in anyone's hands
        case.put(item, "holder", None)
        case.put(item, "exclusive", None)
    if "stalls" in event.facts:
        case.put(item, "status", STALLED)


@applies("IncidentOpened")
def _incident_opened(case: Case, activity: Activity, event: Event) -> None:
    incident = Part(event.facts["incident"], activity)
    attach(
        case, incident, parts.INCIDENT, event, "cause", "stage", "reason", "errorCode", "traceback"
    )
    case.put(incident, "openedAt", event.at)


@applies("IncidentResolved")
def _incident_resolved(case: Case, activity: Activity, event: Event) -> None:
    case.remove(case.incidents[event.facts["incident"]])
