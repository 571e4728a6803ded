"""Compiles timers, calendars and messages."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any, cast

from pyoxigraph import Literal

from kgwf.model import Awaits, Calendar, Task, Timer
from kgwf.spec.data import moment
from kgwf.spec.durations import AS_WRITTEN, has_hours
from kgwf.spec.expression_types import DEADLINE
from kgwf.spec.graph import Node, as_duration, as_flag, as_text
from kgwf.spec.net_structure import Layout, after_delay, is_delay, normal_targets
from kgwf.spec.schedules import NextTime, schedule_of
from kgwf.spec.starts import as_name
from kgwf.spec.variables import View
from kgwf.values import Duration
from kgwf.values.datatypes import coerce
from kgwf.vocab import XSD

_PLAIN = XSD + "string"


def with_waiting(task: Task, node: Node, layout: Layout, view: View) -> Task:
    timer = awaits = None
    if part := node.part("timer"):
        timer = timer_of(part, view)
        if (target := part.part("onExpiry")) and target.wf != "continue" and not after_delay(node):
            timer = replace(timer, on_expiry=layout.flow(node, target))
            if is_delay(node) and set(normal_targets(node)) - {target}:
                node.warn(
                    f"a delay always expires, so it goes to {target} and never takes its flows; "
                    "remove wf:onExpiry, or the flows"
                )
        if not part.has("onExpiry") and not task.routing:
            part.refuse(
                "it must say what happens when the time is up; add wf:onExpiry, "
                "with the node that gets the token or wf:continue for the task's normal flows"
            )
        if task.routing and timer.start == "started":
            part.refuse("a routing task is never started; remove `wf:from wf:Started`")
    if part := node.part("awaits"):
        awaits = Awaits(
            part.get_or("message", as_text, ""),
            view.expression(part, "key"),
            part.get("signal", as_name),
            part.get_or("byCase", as_flag, False),
            part.get("payload", as_text),
        )
        if awaits.payload and not task.gives(awaits.payload):
            part.refuse("wf:payload names an output of its task; list it with wf:output too")
    timers = [(part, timer_of(part, view)) for part in node.parts("reminder")]
    reminders = {(part.rank(), _content(each), _spelling(part)): each for part, each in timers}
    in_order = tuple(reminders[key] for key in sorted(reminders))
    return replace(
        task, timer=timer, awaits=awaits, reminders=in_order, throws=node.get("throws", as_name)
    )


def _content(timer: Timer) -> str:
    calendar = timer.calendar or Calendar()
    days = (calendar.region, calendar.time_zone, calendar.hours, sorted(calendar.closed))
    when = getattr(timer.when, "text", timer.when)
    return f"{when} {timer.start} {timer.every} {timer.calendar and days}"


def _spelling(timer: Node) -> tuple[str, ...]:
    """Return how a timer's durations were written, which tells P1D from PT24H."""
    terms = ("after", "every") if timer.has(AS_WRITTEN) else ()
    return tuple(str(value) for term in terms for value in timer.values(term))


def _length(timer: Node, term: str, convert: Callable[[Any], Duration]) -> Duration | None:
    duration = timer.get(term, convert)
    typed = any(isinstance(v, Literal) and v.datatype.value != _PLAIN for v in timer.values(term))
    if duration and typed and has_hours(timer):  # as it was stored, so its days may have been hours
        return replace(duration, in_days=timedelta())
    return duration


def as_period(value: Node | Literal) -> Duration:
    duration = as_duration(value)
    if duration.months <= 0 and duration.rest <= timedelta():
        raise ValueError("write a duration that is longer than nothing")
    return duration


def _as_deadline(value: Node | Literal) -> datetime | date:
    text = as_text(value)
    return cast(date, coerce(text, XSD + ("dateTime" if len(text) > 10 else "date")))


def _next_time(node: Node) -> NextTime | None:
    if not (node.has("cron") or node.has("cycle")):
        if node.has("timeZone"):
            node.refuse("wf:timeZone goes with wf:cron or wf:cycle; put it on a wf:calendar")
        return None
    if node.has("calendar"):
        node.refuse("a schedule takes no wf:calendar; remove it, and name a zone by wf:timeZone")
    schedule = schedule_of(node)
    return NextTime(schedule) if schedule else None


def timer_of(node: Node, view: View) -> Timer:
    when = (
        _length(node, "after", as_duration)
        or node.get("at", _as_deadline)
        or _next_time(node)
        or view.expression(node, "value", DEADLINE)
    )
    calendar = node.part("calendar")
    if calendar and isinstance(when, Duration) and when.months > 0:
        node.warn(
            "on a calendar each day of a month counts as a working day, so P1M lasts about six "
            "weeks; write the working days, such as P21D, or for a calendar month use "
            """wf:value 'NOW() + "P1M"^^xsd:duration'"""
        )
    return Timer(
        when=when or Duration(),
        start=moment(node),
        calendar=calendar_of(calendar) if calendar else None,
        every=_length(node, "every", as_period),
        as_written=node.has(AS_WRITTEN),
    )


def _as_day(value: Node | Literal) -> date:
    return cast(date, coerce(as_text(value), XSD + "date"))


def _as_hour(value: Node | Literal) -> time:
    try:
        return time.fromisoformat(as_text(value))
    except ValueError:
        raise ValueError('write a time of day, such as "09:00"') from None


def calendar_of(node: Node) -> Calendar:
    opens, closes = node.get("opens", _as_hour), node.get("closes", _as_hour)
    if node.has("opens") != node.has("closes"):
        node.refuse("working hours need both wf:opens and wf:closes; add the other")
    return Calendar(
        region=node.get("region", as_text),
        time_zone=node.get_or("timeZone", as_text, "UTC"),
        closed=frozenset(node.read("closedOn", _as_day)),
        hours=(opens, closes) if opens and closes else None,
    )
