"""The only code that changes a case. It evaluates nothing, so replay gives the same state."""

import json
from collections.abc import Callable

from kgwf.model import START
from kgwf.runtime import parts, scoping
from kgwf.runtime.events import Event, Writes
from kgwf.runtime.parts import DETACHED, ENABLED, STALLED, STARTED, Activity, Part
from kgwf.runtime.rebinding import rebind
from kgwf.runtime.state import Case
from kgwf.values import Iri
from kgwf.vocab import ITEM, RDF, WF

Applier = Callable[[Case, Activity, Event], None]
APPLIERS: dict[str, Applier] = {}


def apply(case: Case, event: Event) -> None:
    activity = case.activities.get(event.subject) or _enable(case, event)
    event.task = activity.task
    APPLIERS[event.type](case, activity, event)
    if activity.task and activity.id in case.activities:
        _publish(case, activity)


def applies(*types: str) -> Callable[[Applier], Applier]:
    def register(applier: Applier) -> Applier:
        APPLIERS.update(dict.fromkeys(types, applier))
        return applier

    return register


def _publish(case: Case, activity: Activity) -> None:
    """Keep up the facts by which worklists, workers and messages find an activity."""
    facts, task = activity.facts, activity.task
    active = facts["status"] in (ENABLED, STARTED)
    if active and (case.status == parts.SUSPENDED or activity.depth > 1 or "suspended" in facts):
        active = not is_suspended(case, activity)
    listed = active and activity.is_item
    case.put(activity, "listed", listed or None)
    if task.handler:
        free = facts["status"] == ENABLED or "released" in facts
        ready = listed and free and not (activity.attached and activity.having(parts.INCIDENT))
        # Items behind a breaker queue apart, so an open breaker holds up no others.
        queue = f"{task.handler}\n{task.iri}" if task.breaker else task.handler
        case.put(activity, "readyFor", queue if ready else None)
    if "address" in facts:
        case.put(activity, "awaiting", facts["address"] if active else None)


def is_suspended(case: Case, activity: Activity) -> bool:
    return case.status == parts.SUSPENDED or any("suspended" in a.facts for a in activity.lineage())


def _copy(case: Case, part: Part, event: Event, *facts: str) -> None:
    for fact in facts:
        if fact in event.facts:
            case.put(part, fact, event.facts[fact])


def _assign(case: Case, part: Part, writes: Writes) -> None:
    for name, value in writes.items():
        case.assign(part, name, value)


def _write(case: Case, scope: Activity, writes: Writes) -> None:
    for name, value in writes.items():
        case.assign(scoping.holder(case, scope, name), name, value)


def _move(case: Case, scope: Activity, event: Event, usual: dict[str, int]) -> None:
    tokens = event.facts.get("tokens")
    case.move(scope, json.loads(tokens.text) if tokens else usual)


def _attach(case: Case, part: Part, kind: Iri, event: Event, *facts: str) -> None:
    part.facts = {fact: event.facts[fact] for fact in facts if fact in event.facts}
    part.facts |= {"kind": kind, "since": event.id}
    case.add(part)


# The case


@applies("CaseLaunched", "CaseScheduled")
def _launched(case: Case, root: Activity, event: Event) -> None:
    if not root.facts:
        case.note(f"<{root.id}> <{RDF}type> <{WF}Case>", True)
        case.put(root, "since", event.id)
        case.put(root, "spec", event.facts["version"])
        case.put(root, "workflow", Iri(case.spec.root.iri))
        case.put(root, "launchedAt", event.at)
        case.put(root, "open", True)
        case.put(root, "launchKey", event.facts.get("keyedBy"))
        _assign(case, root, scoping.defaults(case.spec.root.variables) | dict(event.given))
    if event.type == "CaseScheduled":
        case.put(root, "status", parts.SCHEDULED)
        return
    case.put(root, "status", parts.RUNNING)
    case.run_net(root, case.spec.root)
    case.move(root, {START: 1})


_ENDINGS = {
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
    suspended = event.type.endswith("Suspended")
    if activity is case.root:
        case.put(activity, "status", parts.SUSPENDED if suspended else parts.RUNNING)
    else:
        case.put(activity, "suspended", suspended or None)
    _publish_all(case)


@applies("CaseMigrated")
def _migrated(case: Case, root: Activity, event: Event) -> None:
    renames = event.facts["renames"].parse() if "renames" in event.facts else {}
    rebind(case, case.specs(event.facts["version"]), renames)
    _publish_all(case)


def _publish_all(case: Case) -> None:
    for activity in case.activities.values():
        if activity.task:
            _publish(case, activity)
    for timer in case.timers.values():
        _publish_timer(case, timer)


def _publish_timer(case: Case, timer: Part) -> None:
    """A deadline stands during a suspension, but nothing happens until that ends."""
    asleep = is_suspended(case, timer.parent)
    case.put(timer, "due", None if asleep else timer.facts["deadline"])
    case.schedule(timer)


@applies("RegionCancelled", "InstanceAdded")
def _noted(case: Case, activity: Activity, event: Event) -> None:
    """These say who asked for what the events after them do."""


@applies("DataSet")
def _data_set(case: Case, activity: Activity, event: Event) -> None:
    if activity.net:
        _write(case, activity, event.given)
    else:
        _assign(case, activity, event.given)


# Tokens


@applies("TaskRouted", "TokensRemoved")
def _routed(case: Case, scope: Activity, event: Event) -> None:
    event.task = case.layout.written.get((scope.running_net.node, event.facts.get("router", "")))
    _write(case, scope, event.set)
    _move(case, scope, event, {})


@applies("JoinHeld", "JoinReleased")
def _held(case: Case, scope: Activity, event: Event) -> None:
    event.task = case.layout.written[scope.running_net.node, event.facts["router"]]
    case.mark(scope, "holdsBack", event.task.name, event.type == "JoinHeld")


# Activities


def _enable(case: Case, event: Event) -> Activity:
    facts = event.facts
    parent = case.activities[facts.get("within", case.iri)]
    if "undoes" in facts:
        task = case.undos[facts["undoes"]].task
    elif "index" in facts:
        task = parent.task
        case.put(parent, "instances", facts["index"])
    else:
        task = case.layout.written[parent.running_net.node, facts["task"]]
    activity = Activity(event.subject, parent, task, facts.get("index"), "undoes" in facts)
    activity.facts = {"status": ENABLED, "since": event.id, "enabledAt": event.at}
    for fact in ("index", "undoes"):
        if fact in facts:
            activity.facts[fact] = facts[fact]
    case.add(activity)
    return activity


@applies("TaskEnabled", "ActivityEnabled")
def _enabled(case: Case, activity: Activity, event: Event) -> None:
    _assign(case, activity, event.set)
    if "undoes" in event.facts:
        case.put(case.undos[event.facts["undoes"]], "undoneBy", activity.id)


def _take_tokens(case: Case, activity: Activity, event: Event) -> None:
    if activity.in_flow:
        _move(case, activity.scope, event, case.layout.usual_takes[activity.task])
    case.put(activity, "status", STARTED)


@applies("TokensTaken")
def _tokens_taken(case: Case, activity: Activity, event: Event) -> None:
    _take_tokens(case, activity, event)
    _assign(case, activity, event.set)


@applies("TaskStarted", "ActivityStarted")
def _started(case: Case, activity: Activity, event: Event) -> None:
    _take_tokens(case, activity, event)
    if activity.kind == "item":
        _assign(case, activity, scoping.copied_inputs(case, activity) | dict(event.set))
        case.put(activity, "startedBy", event.facts.get("actor"))
        if "leasedTo" in event.facts:
            _leased(case, activity, event)
    elif activity.kind == "subnet":
        _assign(case, activity, dict.fromkeys(activity.data) | dict(event.set))
        case.run_net(activity, scoping.net_to_run(case, activity))
        case.move(activity, {START: 1})


@applies("TaskCompleted", "TaskSkipped", "ActivityCompleted", "FlowResumed", "ErrorCaught")
def _completed(case: Case, activity: Activity, event: Event) -> None:
    scope, task = activity.scope, activity.task
    stalls = "stalls" in event.facts
    if activity.net:
        # Its net is over: what it holds from here on are the task's own variables.
        case.run_net(activity, None)
        _assign(case, activity, {n: None for n in activity.data if n not in task.variables})
    for name, value in event.given.items():
        if not scoping.stays_local(activity, name):
            _write(case, scope, {name: value})
        elif stalls:
            case.assign(activity, name, value)
    if stalls:
        case.put(activity, "status", STALLED)
        _end_lease(case, activity)
        _drop_attached(case, activity)
        return
    if activity.in_flow:
        _write(case, scope, event.set)
        _move(case, scope, event, case.layout.usual_gives[task])
    elif activity.is_instance:
        _count_instance(case, activity, event)
    else:
        case.remove(case.undos[activity.facts["undoes"]])
    _left(case, activity, event)


def _count_instance(case: Case, instance: Activity, event: Event) -> None:
    group = instance.parent
    if event.type != "TaskSkipped":
        case.put(group, "finished", group.facts.get("finished", 0) + 1)
    if "result" in event.facts and group.status == STARTED:
        result = Part(Iri(instance.id.replace(ITEM, ITEM + "result-")), group)
        _attach(case, result, parts.RESULT, event, "result")
        case.put(result, "index", instance.facts["index"])


@applies("TaskWithdrawn", "TaskCancelled", "ActivityCancelled", "InstancesFinished")
def _left(case: Case, activity: Activity, event: Event) -> None:
    scope, task = activity.scope, activity.task
    if activity.attached and activity.in_flow and task.timer:
        timers = activity.having(parts.TIMER)
        if any(timer.facts["purpose"] == "expiry" for timer in timers):
            case.mark(scope, "timerClosed", task.name, True)
    if not activity.children:
        case.remove(activity)
        return
    case.put(activity, "status", DETACHED)
    del scope.by_task[task.name]
    _drop_attached(case, activity)


def _drop_attached(case: Case, activity: Activity) -> None:
    for part in list(activity.attached.values()):
        case.remove(part)


@applies("InstancesPlanned", "InstanceFailed")
def _planned(case: Case, group: Activity, event: Event) -> None:
    _copy(case, group, event, "needed", "allowed", "errorCode", "reason")
    if event.type == "InstancesPlanned":
        case.put(group, "instances", 0)


@applies("UndoRecorded")
def _undo_recorded(case: Case, activity: Activity, event: Event) -> None:
    task = case.layout.net_of[activity.task].tasks[activity.task.undo or ""]
    record = Part(event.facts["record"], case.root, task)
    _attach(case, record, parts.UNDO, event)
    case.put(record, "path", activity.path)
    _assign(case, record, event.set)


# Workers and failures


@applies("TaskLeased")
def _leased(case: Case, item: Activity, event: Event) -> None:
    case.put(item, "lease", event.id)
    case.put(item, "worker", event.facts["leasedTo"])
    case.put(item, "released", None)


def _end_lease(case: Case, item: Activity) -> None:
    for fact in ("lease", "worker", "released"):
        case.put(item, fact, None)
    for timer in item.having(parts.TIMER):
        if timer.facts["purpose"] in ("lease", "retry"):
            case.remove(timer)


@applies("LeaseEnded", "LeaseLost", "TaskRetried")
def _released(case: Case, item: Activity, event: Event) -> None:
    _end_lease(case, item)
    case.put(item, "released", True)
    if event.type == "LeaseLost":
        case.put(item, "lostLeases", item.facts.get("lostLeases", 0) + 1)
    elif item.status == STALLED:
        case.put(item, "status", STARTED)
        case.put(item, "failed", None)
        case.put(item, "lostLeases", None)


@applies("TaskFailed")
def _failed(case: Case, item: Activity, event: Event) -> None:
    _end_lease(case, item)
    case.put(item, "failed", item.facts.get("failed", 0) + 1)
    if "stalls" in event.facts:
        case.put(item, "status", STALLED)


@applies("IncidentOpened")
def _incident_opened(case: Case, activity: Activity, event: Event) -> None:
    incident = Part(event.facts["incident"], activity)
    _attach(case, incident, parts.INCIDENT, event, "cause", "stage", "reason", "errorCode")
    case.put(incident, "openedAt", event.at)


@applies("IncidentResolved")
def _incident_resolved(case: Case, activity: Activity, event: Event) -> None:
    case.remove(case.incidents[event.facts["incident"]])


# Time and messages


@applies("TimerSet")
def _timer_set(case: Case, activity: Activity, event: Event) -> None:
    purpose, index = event.facts["purpose"], event.facts.get("index")
    for timer in activity.having(parts.TIMER):
        if (timer.facts["purpose"], timer.facts.get("index")) == (purpose, index):
            case.remove(timer)
    timer = Part(event.facts["record"], activity)
    _attach(case, timer, parts.TIMER, event, "purpose", "index", "deadline")
    _publish_timer(case, timer)
    if purpose == "expiry" and activity.in_flow:
        case.mark(activity.scope, "timerClosed", activity.task.name, False)
        case.mark(activity.scope, "timerExpired", activity.task.name, False)


@applies("TimerFired", "ReminderDue")
def _timer_fired(case: Case, activity: Activity, event: Event) -> None:
    timer = case.timers[event.facts["record"]]
    case.remove(timer)
    if timer.facts["purpose"] == "expiry" and activity.in_flow:
        case.mark(activity.scope, "timerExpired", activity.task.name, True)


@applies("MessageAwaited", "MessageReceived")
def _awaited(case: Case, activity: Activity, event: Event) -> None:
    case.put(activity, "awaiting", None)
    waits = event.type == "MessageAwaited"
    address = f"{event.facts['messageName']}\n{event.facts.get('messageKey', '')}"
    case.put(activity, "address", address if waits else None)
