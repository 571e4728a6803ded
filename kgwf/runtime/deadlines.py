"""Works out when a timer is due, and sets it. `timers` fires it."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from kgwf.model import Timer
from kgwf.runtime import data
from kgwf.runtime.parts import Activity
from kgwf.runtime.step import Step
from kgwf.spec.calendars import deadline
from kgwf.values import Duration, Value


def due(step: Step, activity: Activity, timer: Timer) -> datetime:
    when = timer.when
    if isinstance(when, Duration | date):
        with data.explained("the deadline"):
            return _moment(step, when, timer)
    with data.explained("the deadline", when):
        return _moment(step, data.evaluate(step, activity, when), timer)


def _moment(step: Step, when: Value | None, timer: Timer) -> datetime:
    if isinstance(when, str):
        when = Duration.parse(when) if "P" in when else datetime.fromisoformat(when)
    if isinstance(when, Duration):
        return deadline(step.now, when, timer.calendar)
    if not isinstance(when, date):
        raise ValueError("it must be a duration, a date or a dateTime")
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    if moment.tzinfo is None:
        moment = moment.replace(
            tzinfo=ZoneInfo(timer.calendar.time_zone) if timer.calendar else UTC
        )
    return moment.astimezone(UTC)


def set_timer(
    step: Step, activity: Activity, purpose: str, when: datetime, index: int | None = None
) -> None:
    """It replaces the activity's timer of the same purpose."""
    facts = {"record": step.new_id(), "purpose": purpose, "deadline": when}
    step.emit("TimerSet", activity, facts | ({"index": index} if index else {}))
