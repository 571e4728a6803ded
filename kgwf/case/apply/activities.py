"""Applies the events that enable, start and end an activity."""

from kgwf.case import parts, scopes
from kgwf.case.apply.base import applies, assign, attach, copy, move, write
from kgwf.case.apply.people import record_performer
from kgwf.case.apply.workers import drop_lease, leased
from kgwf.case.events import Event
from kgwf.case.parts import DETACHED, ENABLED, STALLED, STARTED, Activity, Part
from kgwf.case.state import Case
from kgwf.model import START
from kgwf.values import Iri
from kgwf.vocab import ITEM


def create(case: Case, event: Event) -> Activity:
    facts = event.facts
    parent = case.activities[facts.get("within", case.iri)]
    if "undoes" in facts:
        task = case.undos[facts["undoes"]].task
    elif "handles" in facts:
        task = case.layout.adopt(case.specs(facts["version"]))
    elif "index" in facts:
        task = parent.task
        case.put(parent, "instances", facts["index"])
    else:
        task = case.layout.written[parent.running_net.node, facts["task"]]
    index, undoes, handles = facts.get("index"), "undoes" in facts, "handles" in facts
    activity = Activity(event.subject, parent, task, index, undoes, handles)
    activity.facts = {"status": ENABLED, "since": event.id, "enabledAt": event.at}
    if handles:
        activity.facts["runs"] = facts["version"]
    if len(facts) > 1:  # it has more than its task
        for fact in ("index", "undoes", "handles", "remaining", "holdsTokens"):
            if fact in facts:
                activity.facts[fact] = facts[fact]
    case.add(activity)
    return activity


@applies("TaskEnabled", "ActivityEnabled", "TaskProposed")
def _enabled(case: Case, activity: Activity, event: Event) -> None:
    if event.type == "TaskProposed" or "pending" in activity.facts:
        case.put(activity, "pending", event.type == "TaskProposed" or None)
    if "queued" in activity.facts:  # its turn has come
        case.put(activity, "enabledAt", event.at)
    if "queued" in activity.facts or "queued" in event.facts:
        case.put(activity, "queued", event.facts.get("queued"))
    if event.set:
        assign(case, activity, event.set)
    if "holdsTokens" in event.facts:
        move(case, activity.scope, event)
    if "undoes" in event.facts:
        case.put(case.undos[event.facts["undoes"]], "undoneBy", activity.id)
        for part in (activity, case.undos[event.facts["undoes"]]):
            copy(case, part, event, "firstUndo")


def _take_tokens(case: Case, activity: Activity, event: Event) -> None:
    if activity.in_flow and "holdsTokens" not in activity.facts:
        move(case, activity.scope, event, starts=True)
    case.put(activity, "status", STARTED)


@applies("TokensTaken")
def _tokens_taken(case: Case, activity: Activity, event: Event) -> None:
    _take_tokens(case, activity, event)
    assign(case, activity, event.set)


@applies("TaskStarted", "ActivityStarted")
def _started(case: Case, activity: Activity, event: Event) -> None:
    _take_tokens(case, activity, event)
    if activity.task.staffing and activity.task.staffing.starts_at:
        for timer in activity.having(parts.TIMER):
            if timer.facts["purpose"] == "start":
                case.remove(timer)
    if activity.kind == "instances":  # from here on its instances are the items
        case.put(activity, "holder", None)
        case.put(activity, "exclusive", None)
    elif activity.kind == "item":
        if inputs := {**scopes.copied_inputs(case, activity), **event.set}:
            assign(case, activity, inputs)
        if "actor" in event.facts:
            case.put(activity, "holder", event.facts["actor"])
            record_performer(case, activity, event)
        if "leasedTo" in event.facts:
            leased(case, activity, event)
    elif activity.kind == "subnet":
        assign(case, activity, dict.fromkeys(activity.data) | dict(event.set))
        case.run_net(activity, scopes.net_to_run(case, activity))
        case.move(activity, {START: 1})


@applies("TaskCompleted", "TaskSkipped", "ActivityCompleted", "FlowResumed", "ErrorCaught")
def _completed(case: Case, activity: Activity, event: Event) -> None:
    scope, task = activity.scope, activity.task
    stalls = "stalls" in event.facts
    if event.type in ("TaskCompleted", "TaskSkipped") and (task.remembered or activity.depth > 1):
        record_performer(case, activity, event)
    if activity.net:
        if task.nested_undo and "reason" not in event.facts and not (task.undo or task.calls):
            _hand_undos_out(case, activity)
        # Its net has ended, so it keeps only the task's own variables.
        case.run_net(activity, None)
        assign(case, activity, {n: None for n in activity.data if n not in task.variables})
    for name, value in event.given.items():
        if not scopes.stays_local(activity, name):
            write(case, scope, {name: value})
        elif stalls:
            case.assign(activity, name, value)
    if stalls:
        case.put(activity, "status", STALLED)
        copy(case, activity, event, "reason", "performer")
        case.put(activity, "holder", None)
        drop_lease(case, activity)
        _drop_attached(case, activity)
        return
    if activity.in_flow:
        if event.set:
            write(case, scope, event.set)
        if "tokens" in event.facts or "chose" in event.facts:
            move(case, scope, event, ends=True)
        else:
            case.move(scope, activity.plan.gives)
    elif activity.is_instance:
        _count_instance(case, activity, event)
    elif "undoes" in activity.facts:
        case.remove(case.undos[activity.facts["undoes"]])
    _left(case, activity, event)


def _hand_undos_out(case: Case, completed: Activity) -> None:
    """Let the net around a completed sub-net undo the work that was done in it."""
    outer = None if completed.scope is case.root else completed.scope.id
    for record in reversed(case.undos.values()):
        if record.facts["since"] < completed.facts["since"]:
            break
        if record.facts.get("undoScope") == completed.id:
            case.put(record, "undoScope", outer)


def _count_instance(case: Case, instance: Activity, event: Event) -> None:
    group = instance.parent
    if event.type != "TaskSkipped":
        case.put(group, "finished", group.facts.get("finished", 0) + 1)
    if "result" in event.facts and group.status == STARTED:
        result = Part(Iri(instance.id.replace(ITEM, ITEM + "result-")), group)
        attach(case, result, parts.RESULT, event, "result")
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
    del scope.by_task[activity.key]
    _drop_attached(case, activity)


def _drop_attached(case: Case, activity: Activity) -> None:
    for part in [*activity.attached.values(), *activity.results.values()]:
        case.remove(part)


@applies("InstancesPlanned", "InstanceFailed")
def _planned(case: Case, group: Activity, event: Event) -> None:
    copy(case, group, event, "needed", "allowed", "errorCode", "reason")
    if event.type == "InstancesPlanned":
        case.put(group, "instances", 0)


@applies("UndoRecorded")
def _undo_recorded(case: Case, activity: Activity, event: Event) -> None:
    task = case.layout.net_of[activity.task].tasks[activity.task.undo or ""]
    record = Part(event.facts["record"], case.root, task)
    attach(case, record, parts.UNDO, event)
    case.put(record, "path", activity.path)
    if task.nested_undo and activity.scope is not case.root:
        case.put(record, "undoScope", activity.scope.id)
    assign(case, record, event.set)


@applies("WorkflowCalled")
def _called(case: Case, activity: Activity, event: Event) -> None:
    case.layout.adopt(case.specs(event.facts["version"]))
    case.put(activity, "runs", event.facts["version"])


@applies("EscalationCaught")
def _escalation_caught(case: Case, activity: Activity, event: Event) -> None:
    if "tokens" in event.facts:  # else it interrupts, and the activity's completion moves them
        move(case, activity.scope, event)
