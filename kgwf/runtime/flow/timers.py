"""Fires a timer that is due."""

from collections.abc import Callable

from kgwf.case.parts import ENABLED, Activity, Part
from kgwf.names import EventFacts, EventType
from kgwf.runtime.flow import failures, instances, starting
from kgwf.runtime.flow.cancelling import cancel_children
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.flow.deadlines import repeat
from kgwf.runtime.flow.firing import fire
from kgwf.runtime.flow.leaving import leave_by
from kgwf.runtime.flow.nets import begin_case
from kgwf.runtime.incidents import RESUME, close_incidents, open_incident
from kgwf.runtime.step import Step
from kgwf.text import utc_text


def fire_timer(step: Step, timer: Part, intercepts: Callable[[Step, Part], bool]) -> None:
    """Fire a timer.

    If `intercepts` returns True, it has handled the timer and nothing more is done.
    """
    activity, purpose = timer.parent, timer.facts["purpose"]
    facts: EventFacts = {"record": timer.id, "deadline": timer.facts["deadline"]}
    if purpose == "reminder":
        step.emit("ReminderDue", activity, facts)
        repeat(step, timer)
        return
    step.emit("TimerFired", activity, facts | {"purpose": purpose})
    step.author = timer.facts.get("resumesFor")
    received = purpose == "expiry" and activity.task.routing and activity.status != ENABLED
    if step.case.timer_loop and (reason := step.case.timer_loop.objection(timer.id)):
        if purpose == "expiry" and not received:
            open_incident(step, activity, "limit", "prepare", reason)
            return
        if purpose.startswith(RESUME):
            step.runaway = reason
    if intercepts(step, timer):
        return
    if purpose == "launch":
        begin_case(step)
    elif purpose == "retry":
        step.emit("TaskRetried", activity)
    elif purpose in ("lease", "attempt") and step.host.fell_in_outage(timer.facts["deadline"]):
        failures.interrupt(step, activity)
    elif purpose == "lease":
        failures.lose_lease(step, activity)
    elif purpose == "attempt":
        passed = utc_text(timer.facts["deadline"])
        failures.fail(step, activity, "Timeout", f"the handler had given no result by {passed}")
    elif received:
        return  # its message came in time, and it is now undoing work
    else:
        passed = utc_text(timer.facts["deadline"])
        _expire(step, activity, f"the deadline of '{activity.task.name}' passed at {passed}")


def _expire(step: Step, activity: Activity, reason: str) -> None:
    task = activity.task
    flow = task.timer.on_expiry if task.timer and activity.in_flow else None
    facts: EventFacts = {"reason": reason}
    type: EventType = "TaskSkipped" if activity.status == ENABLED else "TaskCompleted"
    if activity.kind != "item":
        type = "ActivityCompleted"
    close_incidents(step, activity, "expired")
    if task.routing and activity.status == ENABLED and not flow:
        fire(step, activity)
    elif activity.kind == "instances":
        instances.finish(step, activity, facts, by=flow)
    elif flow:
        leave_by(step, activity, flow, type, facts)
    else:
        starting.take_tokens(step, activity)
        cancel_children(step, activity, reason)
        complete(step, activity, {}, facts, type=type)
