"""Enables activities and starts them."""

from collections.abc import Collection
from contextlib import suppress

from kgwf import limits
from kgwf.case.events import Writes, usual_tokens
from kgwf.case.parts import ENABLED, INCIDENT, Activity
from kgwf.case.plans import plan_of
from kgwf.errors import ConflictError, ExpressionError
from kgwf.expressions.budget import OverrunError
from kgwf.model import START, Awaits, Moment, Task, Timer
from kgwf.names import EventFacts, EventType, Purpose
from kgwf.net.firing import rule_of
from kgwf.runtime.evaluate import addressees, data
from kgwf.runtime.flow import admission, deadlines
from kgwf.runtime.flow.cancelling import tokens_moved
from kgwf.runtime.flow.retiming import Slot
from kgwf.runtime.incidents import close_incidents, open_incident
from kgwf.runtime.step import Step, timer_of
from kgwf.values import Json, Value, lexical
from kgwf.values.datatypes import coerce
from kgwf.vocab import XSD


def enable(
    step: Step,
    parent: Activity,
    task: Task,
    element: Writes | None = None,
    facts: EventFacts | None = None,
) -> Activity:
    plan, facts = plan_of(task), facts or {}
    facts["task"] = plan.iri
    case = step.case
    if parent is not case.root:
        facts["within"] = parent.id
    id, host = step.new_id(), step.host
    if plan.plain and not (host.rules.any or host.default_timeout or case.spec.timeout):
        step.emit("TaskEnabled", id, facts, set=element or {})  # there is nothing to prepare
        return case.activities[id]
    tokens = None
    if task.concurrent and "index" not in facts and "undoes" not in facts:
        tokens = dict(rule_of(parent.running_net).takes(task, parent.marking) or {})
        facts |= {"holdsTokens": True, "tokens": Json.of(tokens)}
    step.emit(_enabling(step, task, facts), id, facts, set=element or {})
    activity = case.activities[id]
    if tokens:
        tokens_moved(step, parent, tokens, "")
    if "queued" not in facts:
        prepare(step, activity)
    return activity


def _enabling(step: Step, task: Task, facts: EventFacts) -> EventType:
    group = task.for_each is not None and "index" not in facts and "undoes" not in facts
    late = task.for_each is not None and task.for_each.created == "started"
    is_item = not (task.routing or task.subnet) and (late or not group)
    if "queued" in facts or (is_item and not group and admission.is_needed(step, task)):
        return "TaskProposed"
    return "TaskEnabled" if is_item else "ActivityEnabled"


def end_wait(step: Step, instance: Activity) -> None:
    """Enable an instance whose turn has come."""
    facts: EventFacts = {"task": instance.stored_task, "index": instance.facts["index"]}
    step.emit(
        _enabling(step, instance.task, facts), instance, facts | {"within": instance.parent.id}
    )
    prepare(step, instance)


def prepare(step: Step, activity: Activity, had: Collection[Slot] = ()) -> None:
    """Set the activity's timers, begin its wait for a message, and check its inputs.

    The timers that it has `had` are not set again.
    """
    task = activity.task
    try:
        if "pending" in activity.facts and not admission.admit(step, activity):
            return
        _set_timers(step, activity, "enabled", had)
        if activity.status != ENABLED:
            _set_timers(step, activity, "started", had)
        if task.awaits and must_listen(activity):
            _await_message(step, activity)
        if task.computed_inputs and activity.kind == "item" and activity.status == ENABLED:
            data.computed_inputs(step, activity)
        if activity.kind == "item" and (task.priority or task.staffing):
            _prepare_for_people(step, activity)
        elif "runs" in activity.facts and activity.status == ENABLED:
            _start_worklet(step, activity)
    except ExpressionError as error:
        open_incident(step, activity, "expression", "prepare", str(error))
    if activity.kind == "instances":
        step.touch(activity)


def add_timers(step: Step, activity: Activity, had: Collection[Slot]) -> None:
    """Set the other timers of an activity that has been started."""
    try:
        _set_timers(step, activity, "enabled", had)
        _set_timers(step, activity, "started", had)
    except ExpressionError as error:
        open_incident(step, activity, "expression", "prepare", str(error))


def _prepare_for_people(step: Step, item: Activity) -> None:
    task = item.task
    if not isinstance(task.priority, int) and "rank" not in item.facts:
        with data.explained("the priority", task.priority):
            rank = coerce(data.evaluate(step, item, task.priority), XSD + "integer")
        step.emit("PrioritySet", item, {"rank": rank or 0})
    addressees.address(step, item)
    unstarted = item.status == ENABLED and "startsWhenHeld" not in item.facts
    if task.staffing and task.staffing.starts_at and unstarted:
        _set_timer(step, item, task.staffing.starts_at, "start", None)


def _start_worklet(step: Step, activity: Activity) -> None:
    endless = len(step.events) > limits.EVENTS_PER_COMMAND
    reason = too_deep(activity) or endless * "its rules keep choosing worklets that end at once"
    step.runaway = step.runaway or reason or None
    if step.runaway:
        open_incident(step, activity, "limit", "prepare", step.runaway)
    else:
        start(step, activity)


def _set_timers(step: Step, activity: Activity, moment: Moment, had: Collection[Slot] = ()) -> None:
    task = activity.task
    if activity.is_instance:  # one deadline holds for all the instances
        return
    timer = task.timer
    if timer is None and activity.in_flow and not (task.routing or task.subnet):
        timeout = step.case.spec.timeout or step.host.default_timeout
        timer = Timer(timeout) if timeout else None
    if (
        timer
        and ("enabled" if task.routing else timer.start) == moment
        and ("expiry", None) not in had
    ):
        _set_timer(step, activity, timer, "expiry", None)
    for index, reminder in enumerate(task.reminders, 1):
        if reminder.start == moment and ("reminder", index) not in had:
            _set_timer(step, activity, reminder, "reminder", index)


def _set_timer(
    step: Step, activity: Activity, timer: Timer, purpose: Purpose, index: int | None
) -> None:
    if not timer_of(activity, purpose, index):
        deadlines.schedule(step, activity, timer, purpose, index)


def must_listen(activity: Activity) -> bool:
    """Whether the activity has yet to begin its wait for a message or a signal."""
    waits = "address" in activity.facts or "listening" in activity.facts
    return activity.task.awaits is not None and activity.kind != "instances" and not waits


def _await_message(step: Step, activity: Activity) -> None:
    awaits = activity.task.awaits
    assert awaits is not None
    if awaits.signal:
        step.emit("SignalAwaited", activity, {"signalName": awaits.signal})
        return
    facts: EventFacts = {"messageName": awaits.message}
    if awaits.key or awaits.by_case:
        with data.explained("the message's key", awaits.key):
            facts["messageKey"] = str(lexical(_key(step, activity, awaits)))
    step.emit("MessageAwaited", activity, facts)


def _key(step: Step, activity: Activity, awaits: Awaits) -> Value:
    try:
        key = data.evaluate(step, activity, awaits.key) if awaits.key else None
    except ExpressionError as error:
        if not awaits.by_case or isinstance(error, OverrunError):
            raise
        key = None
    if key is None and awaits.by_case:
        key = step.case.root.facts.get("launchKey", step.case.id)
    if key is None:
        raise ValueError("it is null or unset")
    return key


def start(step: Step, activity: Activity, facts: EventFacts | None = None) -> None:
    """Take the activity's tokens and fix its inputs. An ExpressionError comes before any change."""
    inputs: Writes = {}
    if activity.kind == "subnet":
        inputs = data.subnet_data(step, activity)
    elif activity.kind == "item" and activity.task.computed_inputs:
        inputs = data.computed_inputs(step, activity)
    unprepared = activity.having(INCIDENT) if step.case.incidents else ()
    _begin(step, activity, "TaskStarted" if activity.is_item else "ActivityStarted", facts, inputs)
    if activity.net:
        tokens_moved(step, activity, {START: 1}, "")
    if activity.kind == "instances" or activity.task.compensates is not None:
        step.touch(activity)
    if unprepared:  # it may still lack its deadline or its message's key
        prepare(step, activity)
    elif activity.task.timer or activity.task.reminders:
        try:
            _set_timers(step, activity, "started")
        except ExpressionError as error:
            open_incident(step, activity, "expression", "prepare", str(error))


def take_tokens(step: Step, activity: Activity) -> None:
    """Take the tokens of an enabled activity that is about to end without being done."""
    if activity.status != ENABLED:
        return
    inputs: Writes = {}
    if activity.kind == "item" and activity.task.assignments:  # which may read its inputs
        with suppress(ExpressionError):
            inputs = data.computed_inputs(step, activity)
    _begin(step, activity, "TokensTaken", None, inputs)


def _begin(
    step: Step, activity: Activity, type: EventType, facts: EventFacts | None, inputs: Writes
) -> None:
    task, scope = activity.task, activity.scope
    if "index" in activity.facts and activity.parent.status == ENABLED:
        start(step, activity.parent)
    if step.case.incidents:
        close_incidents(step, activity, "started")
    facts = facts or {}
    if not activity.in_flow or "holdsTokens" in activity.facts:
        step.emit(type, activity, facts, set=inputs)
        return
    rule = rule_of(scope.running_net)
    takes = rule.takes(task, scope.marking)
    if takes is None:
        raise ConflictError(f"the firing rule no longer enables '{activity.path}'")
    tokens = takes.copy()
    if tokens != activity.plan.takes and tokens != usual_tokens(
        task, {}, scope.marking, ends=False
    ):
        facts["tokens"] = Json.of(tokens)
    step.emit(type, activity, facts, set=inputs)
    if task in rule.noticed or step.case.incidents:
        tokens_moved(step, scope, tokens, f"'{task.name}' was chosen instead")


def too_deep(activity: Activity) -> str | None:
    if activity.kind != "subnet" or activity.depth <= limits.SUBNET_DEPTH:
        return None
    return (
        f"sub-nets are nested more than {limits.SUBNET_DEPTH} deep. "
        f"Check the guard that should end the recursion of '{activity.task.name}'."
    )
