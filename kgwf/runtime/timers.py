"""Fires a timer that is due."""

from kgwf import limits
from kgwf.runtime import cases, failures, instances, starting
from kgwf.runtime.cancelling import cancel_children
from kgwf.runtime.completing import complete, leave_by
from kgwf.runtime.deadlines import set_timer
from kgwf.runtime.events import serial_of
from kgwf.runtime.firing import fire
from kgwf.runtime.incidents import close_incidents, open_incident
from kgwf.runtime.parts import ENABLED, Activity, Part
from kgwf.runtime.step import Step
from kgwf.spec.calendars import deadline
from kgwf.text import utc_text


def fire_timer(step: Step, timer: Part) -> None:
    activity, purpose = timer.parent, timer.facts["purpose"]
    facts = {"record": timer.id, "deadline": timer.facts["deadline"]}
    if purpose == "reminder":
        step.emit("ReminderDue", activity, facts)
        _repeat(step, timer)
        return
    step.emit("TimerFired", activity, facts | {"purpose": purpose})
    if step.host.intercepts(step, timer):
        return
    if purpose == "launch":
        cases.begin(step)
    elif purpose == "retry":
        step.emit("TaskRetried", activity)
    elif purpose == "lease":
        failures.lose_lease(step, activity)
    elif activity.task.routing and activity.status != ENABLED:
        return  # its message came in time, and it is now undoing work
    elif _spins(step, timer):
        reason = (
            f"{limits.FIRINGS_PER_COMMAND:,} timers in a row were due as soon as they were set, so "
            "this looks like an endless loop. Give the timer a later deadline, or cancel the case."
        )
        open_incident(step, activity, "limit", "prepare", reason)
    else:
        passed = utc_text(timer.facts["deadline"])
        _expire(step, activity, f"the deadline of '{activity.task.name}' passed at {passed}")


def _spins(step: Step, timer: Part) -> bool:
    case = step.case
    instant = serial_of(timer.facts["since"]) == case.serial
    instant = instant and timer.facts["deadline"] <= case.updated_at
    case.instant_timers = (case.instant_timers + 1) % limits.FIRINGS_PER_COMMAND if instant else 0
    return instant and not case.instant_timers


def _repeat(step: Step, timer: Part) -> None:
    """It keeps its rhythm when it fires a little late, and does not make up for those it missed."""
    activity, index = timer.parent, timer.facts["index"]
    reminder = activity.task.reminders[index - 1]
    if reminder.every is None:
        return
    for start in (timer.facts["deadline"], step.now):
        try:
            due = deadline(start, reminder.every, reminder.calendar)
        except (ValueError, OverflowError):
            return  # past the end of the calendar
        if due > step.now:
            set_timer(step, activity, "reminder", due, index)
            return


def _expire(step: Step, activity: Activity, reason: str) -> None:
    task = activity.task
    flow = task.timer.on_expiry if task.timer and activity.in_flow else None
    facts = {"reason": reason}
    type = "TaskSkipped" if activity.status == ENABLED else "TaskCompleted"
    if activity.kind != "item":
        type = "ActivityCompleted"
    if task.routing and activity.status == ENABLED and not flow:
        close_incidents(step, activity, "expired")
        fire(step, activity)
    elif activity.kind == "instances":
        instances.finish(step, activity, facts, by=flow)
    elif flow:
        leave_by(step, activity, flow, type, facts)
    else:
        starting.take_tokens(step, activity)
        cancel_children(step, activity, reason)
        complete(step, activity, {}, facts, type=type)
