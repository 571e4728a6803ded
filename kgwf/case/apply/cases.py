"""Applies the events of a case as a whole, and those that move the tokens of its nets."""

from kgwf.case import parts, scopes
from kgwf.case.apply.base import applies, assign, copy, move, write
from kgwf.case.apply.publishing import publish_all
from kgwf.case.events import Event
from kgwf.case.parts import Activity
from kgwf.case.rebinding import rebind
from kgwf.case.state import Case
from kgwf.model import START
from kgwf.names import EventType
from kgwf.values import Iri


@applies("CaseLaunched", "CaseScheduled")
def _launched(case: Case, root: Activity, event: Event) -> None:
    if not root.facts:
        case.add(root)
        case.launcher = event.facts.get("actor")
        case.put(root, "since", event.id)
        case.put(root, "spec", event.facts["version"])
        case.put(root, "workflow", Iri(case.spec.root.iri))
        case.put(root, "launchedAt", event.at)
        case.put(root, "open", True)
        case.put(root, "launchKey", event.facts.get("keyedBy"))
        case.put(root, "generation", event.facts.get("generation"))
        assign(case, root, scopes.defaults(case.spec.root.variables) | dict(event.given))
    if event.type == "CaseScheduled":
        case.put(root, "status", parts.SCHEDULED)
        return
    case.put(root, "status", parts.RUNNING)
    case.run_net(root, case.spec.root)
    case.move(root, {START: 1})


_ENDINGS: dict[EventType, Iri] = {
    "CaseCompleted": parts.COMPLETED,
    "CaseCancelled": parts.CANCELLED,
    "CaseCompensated": parts.COMPENSATED,
    "CompensationStarted": parts.COMPENSATING,
}


@applies(*_ENDINGS)
def _ended(case: Case, root: Activity, event: Event) -> None:
    status = _ENDINGS[event.type]
    case.run_net(root, None)
    for part in list(root.attached.values()):
        case.remove(part)
    case.put(root, "status", status)
    case.put(root, "open", status not in parts.ENDED or None)


@applies("CaseSuspended", "CaseResumed", "TaskSuspended", "TaskResumed")
def _suspended(case: Case, activity: Activity, event: Event) -> None:
    suspended = event.type in ("CaseSuspended", "TaskSuspended")
    if activity is case.root:
        case.put(activity, "status", parts.SUSPENDED if suspended else parts.RUNNING)
    else:
        case.put(activity, "suspended", suspended or None)
    publish_all(case)


@applies("CaseRestarted")
def _restarted(case: Case, root: Activity, event: Event) -> None:
    case.run_net(root, case.spec.root)
    case.move(root, {START: 1})


@applies("CaseMigrated")
def _migrated(case: Case, root: Activity, event: Event) -> None:
    renames = event.facts["renames"].parse() if "renames" in event.facts else {}
    timers = event.facts["retimed"].parse() if "retimed" in event.facts else {}
    enclosures = event.facts["enclosures"].parse() if "enclosures" in event.facts else {}
    rebind(case, case.specs(event.facts["version"]), renames, timers, enclosures)
    publish_all(case)


@applies("TaskRenamed")
def _renamed(case: Case, root: Activity, event: Event) -> None:
    """Let an item that has yet to be enabled remember its stored wf:task, which that repeats."""
    for item in filter(None, map(case.activities.get, event.facts["renamedItem"])):
        if "pending" in item.facts and "renamedFrom" not in item.facts:
            copy(case, item, event, "renamedFrom")


@applies("RegionCancelled", "InstanceAdded", "KnowledgeChanged", "ConditionMet")
@applies("TaskVetoed", "TaskUnstaffed", "ExceptionRaised", "ActionRefused")
def _noted(case: Case, activity: Activity, event: Event) -> None:
    """Change nothing. These events only record what was asked for, or what was found."""


@applies("DataSet")
def _data_set(case: Case, activity: Activity, event: Event) -> None:
    if activity.net:
        write(case, activity, event.given)
    else:
        assign(case, activity, event.given)


@applies("TaskRouted", "TokensAdded", "TokensRemoved")
def _routed(case: Case, scope: Activity, event: Event) -> None:
    event.task = case.layout.written.get((scope.running_net.node, event.facts.get("router", "")))
    write(case, scope, event.set)
    move(case, scope, event, starts=True, ends=True)


@applies("JoinHeld", "JoinReleased")
def _held(case: Case, scope: Activity, event: Event) -> None:
    event.task = case.layout.written[scope.running_net.node, event.facts["router"]]
    case.mark(scope, "holdsBack", event.task.name, event.type == "JoinHeld")
