"""Works out when a timer is due, and sets it. `timers` fires it."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from kgwf.case.parts import Activity, Part
from kgwf.case.timer_loop import shortest_wait
from kgwf.model import Timer
from kgwf.names import EventFacts, Purpose
from kgwf.runtime.evaluate import data
from kgwf.runtime.step import Step
from kgwf.spec import calendars
from kgwf.spec.schedules import NextTime
from kgwf.values import Duration, Value
from kgwf.values.datatypes import canonical


def schedule(
    step: Step, activity: Activity, timer: Timer, purpose: Purpose, index: int | None = None
) -> None:
    """Set a timer of the spec. An ExpressionError comes before any change."""
    expression = None if isinstance(timer.when, Duration | date) else timer.when
    with data.explained("the deadline", expression):
        value = data.evaluate(step, activity, expression) if expression else None
        if value is None and isinstance(expression, NextTime):  # its last time has passed
            task = activity.task
            if task.optional or task.awaits or task.until or not task.routing:
                return
            value = step.now  # a delay, which would otherwise never end
        when = _read(value, timer) if expression else timer.when
        assert isinstance(when, Duration | date)
        if isinstance(when, Duration):
            first = calendars.deadline(step.now, when, timer.calendar)
            facts = _holiday_warning(step, activity, timer, first)
        else:
            first, facts = _moment(when, timer), {}
        due = first.astimezone(UTC)
        if _is_monthly(timer):
            facts |= _monthly_anchor(step, timer, when, first)
    set_timer(step, activity, purpose, due, index, facts)


def _read(when: Value | None, timer: Timer) -> Duration | date:
    if isinstance(when, str):
        return Duration.parse(when) if "P" in when else datetime.fromisoformat(when)
    if isinstance(when, Duration):
        return replace(when, in_days=when.day_part if timer.as_written else timedelta())
    if not isinstance(when, date):
        raise ValueError("it must be a duration, a date or a dateTime")
    return when


def _moment(when: date, timer: Timer) -> datetime:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=calendars.zone(timer.calendar))


def _is_monthly(timer: Timer) -> bool:
    return timer.every is not None and not timer.every.rest


def _monthly_anchor(step: Step, timer: Timer, when: Duration | date, first: datetime) -> EventFacts:
    """Return the facts that a monthly reminder counts from, so short months cannot shift it."""
    facts: EventFacts = {"countsFrom": canonical(first)}
    in_months = isinstance(when, Duration) and when.months and not when.rest
    if in_months and timer.calendar is None and step.now.day != first.day:
        facts["dayOfMonth"] = step.now.day
    return facts


def repeat(step: Step, fired: Part) -> None:
    """Set a reminder again, if it repeats. It does not make up for those that it has missed."""
    activity, index = fired.parent, fired.facts["index"]
    reminder = activity.task.reminders[index - 1]
    if reminder.every is None:
        return
    facts: EventFacts = {}
    with suppress(ValueError, OverflowError):  # past the end of the calendar
        if _is_monthly(reminder):
            facts = _stored_anchor(fired, reminder)
            first, day = facts["countsFrom"], facts.get("dayOfMonth")
            due = calendars.monthly(first, day, reminder.every.months, step.now, reminder.calendar)
        else:
            due = _next(step, fired.facts["deadline"], reminder.every, reminder)
        facts |= _holiday_warning(step, activity, reminder, due)
        set_timer(step, activity, "reminder", due, index, facts)


def _stored_anchor(fired: Part, reminder: Timer) -> EventFacts:
    if "countsFrom" in fired.facts:
        return {f: fired.facts[f] for f in ("countsFrom", "dayOfMonth") if f in fired.facts}
    # The release or the version that set this timer did not record wf:countsFrom.
    when = reminder.when
    first = _moment(when, reminder) if isinstance(when, date) else fired.facts["deadline"]
    return {"countsFrom": canonical(first)}


def _next(step: Step, last: datetime, every: Duration, reminder: Timer) -> datetime:
    """Return when a reminder is next due. It keeps to its schedule when it fires a little late."""
    if not every.months and every.rest < shortest_wait():
        every = Duration(0, shortest_wait())
    due = calendars.repeated(last, every, reminder.calendar)
    return due if due > step.now else calendars.repeated(step.now, every, reminder.calendar)


def _holiday_warning(step: Step, activity: Activity, timer: Timer, due: datetime) -> EventFacts:
    """Warn if a deadline reaches a year with unknown holidays, and return that as event facts."""
    reason = calendars.unknown_holidays(timer.calendar, step.now, due)
    if reason is None:
        return {}
    logging.getLogger("kgwf").warning("case %s, '%s': %s", step.case.id, activity.path, reason)
    return {"reason": reason}


def set_timer(
    step: Step,
    activity: Activity,
    purpose: Purpose,
    when: datetime,
    index: int | None = None,
    more: EventFacts | None = None,
) -> None:
    """Set a timer, in place of the activity's timer of the same purpose and index."""
    facts: EventFacts = {"record": step.new_id(), "purpose": purpose, "deadline": when}
    if more:
        facts |= more
    if index:
        facts["index"] = index
    step.emit("TimerSet", activity, facts)
