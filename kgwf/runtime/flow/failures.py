"""Handles a failed attempt: it is retried, is caught by an error route, or becomes an incident."""

import random
from datetime import timedelta

from kgwf import limits
from kgwf.case.events import Writes
from kgwf.case.parts import DETACHED, STALLED, Activity
from kgwf.case.timer_loop import shortest_wait
from kgwf.model import ErrorRoute, Retry
from kgwf.names import EventFacts, Stage
from kgwf.runtime.flow.cancelling import cancel
from kgwf.runtime.flow.deadlines import set_timer
from kgwf.runtime.flow.leaving import leave_by
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step

_LONGEST_DELAY = timedelta(days=3650)
_FIRST_PAUSE, _DOUBLINGS = timedelta(seconds=1), 12  # so the longest is about an hour


def fail(
    step: Step,
    item: Activity,
    code: str,
    message: str | None,
    outputs: Writes | None = None,
    traceback: str | None = None,
    final: bool = False,
) -> None:
    """Fail an attempt. History keeps the `outputs` that it came with, but they set nothing."""
    attempt = item.facts.get("failed", 0) + 1
    retry = None if final else item.task.retry
    facts: EventFacts = step.by_actor({"errorCode": code, "reason": message})
    if retry and retry.unless_caught and any(_route(each, code) for each in item.lineage()):
        retry = None
    if retry and item.status != STALLED and attempt < retry.attempts:
        delay = back_off(retry, attempt)
        # Without a pause, so many attempts are an endless loop, and `run` would not return.
        if attempt < limits.FIRINGS_PER_COMMAND or delay >= shortest_wait():
            step.emit("TaskFailed", item, facts, outputs or {})
            set_timer(step, item, "retry", step.now + delay)
            return
    step.emit("TaskFailed", item, facts | {"stalls": True}, outputs or {})
    tries = f" after {attempt} attempts" if attempt > 1 else ""
    detail = f": {message}" if message and message != code else ""
    reason = f"'{item.path}' failed{tries} with '{code}'{detail}"
    escalate(step, item, code, reason, traceback=traceback, message=message)


def back_off(retry: Retry, attempt: int) -> timedelta:
    try:
        delay = retry.delay * retry.factor ** (attempt - 1)
    except OverflowError:
        delay = _LONGEST_DELAY if retry.delay else retry.delay
    cap = _LONGEST_DELAY if retry.cap is None else min(retry.cap, _LONGEST_DELAY)
    # The deadline goes into the event, so replay needs no random numbers.
    return min(delay, cap) * (1 - retry.jitter * random.random())


def lose_lease(step: Step, item: Activity) -> None:
    """Free an item whose worker has vanished.

    This uses up no attempt, but lost leases are limited so that work which kills its workers comes
    to an end.
    """
    step.emit("LeaseLost", item)
    if item.facts["lostLeases"] >= limits.LOST_LEASES:
        step.emit("TaskFailed", item, {"errorCode": "WorkerLost", "stalls": True})
        reason = f"the worker of '{item.path}' has vanished {limits.LOST_LEASES} times"
        escalate(step, item, "WorkerLost", reason)


def interrupt(step: Step, item: Activity) -> None:
    """Free an item whose work was cut short by the loss of a leader or of the database.

    That never fails it. Nothing tells such work from work that crashes its leader, so an item that
    is interrupted again and again waits longer each time, and other work goes on meanwhile.
    """
    step.emit("LeaseInterrupted", item)
    if (excess := item.facts["interruptions"] - limits.LOST_LEASES) <= 0:
        step.emit("LeaseEnded", item)
    else:
        set_timer(step, item, "retry", step.now + _FIRST_PAUSE * 2 ** min(excess - 1, _DOUBLINGS))


def escalate(
    step: Step,
    failed: Activity,
    code: str,
    reason: str,
    stage: Stage = "work",
    traceback: str | None = None,
    message: str | None = None,
) -> None:
    """Pass an error to the failed task, or the nearest one around it, that has a route for it."""
    instances: list[Activity] = []
    for activity in failed.lineage():
        if not (activity.in_flow or activity.is_instance) or activity.status == DETACHED:
            break
        if activity.is_instance:
            instances.append(activity)
        elif route := _route(activity, code):
            _catch(step, activity, route, instances, {"errorCode": code, "reason": reason}, message)
            return
    for instance in instances:
        if _fails_fast(instance):
            for other in list(instance.parent.children.values()):
                if other is not instance:
                    cancel(step, other, reason)
    open_incident(step, failed, "failure", stage, reason, code, traceback)


def _route(activity: Activity, code: str) -> ErrorRoute | None:
    return next((r for r in activity.task.error_routes if r.code in (code, None)), None)


def _fails_fast(instance: Activity) -> bool:
    return instance.task.for_each is not None and instance.task.for_each.fail_fast


def _catch(
    step: Step,
    catcher: Activity,
    route: ErrorRoute,
    instances: list[Activity],
    error: EventFacts,
    message: str | None,
) -> None:
    for instance in instances:
        if not _fails_fast(instance):
            # The others run on. Their group raises the error again when they have ended.
            step.emit("InstanceFailed", instance.parent, dict(error))
            cancel(step, instance, error["reason"])
            return
    told = {route.code_into: error["errorCode"], route.message_into: message or error["reason"]}
    noted = {name: text for name, text in told.items() if name}
    leave_by(step, catcher, route.flow, "ErrorCaught", error, noted)
