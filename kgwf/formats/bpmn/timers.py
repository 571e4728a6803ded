"""Reads the times of timer events."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from kgwf.formats.bpmn.document import Document, is_expression
from kgwf.formats.description import Description, literal
from kgwf.formats.xml import Element
from kgwf.model import Calendar
from kgwf.names import LaunchedOn
from kgwf.spec import calendars, schedules
from kgwf.text import brief
from kgwf.values import Duration
from kgwf.values.datatypes import coerce
from kgwf.vocab import XSD

_QUOTED = re.compile(r"""(?:=\s*@?|[$#]\{\s*)?(["'])([^"']*)\1\s*\}?""")
_MADE = re.compile(r'=\s*(?:date and time|duration)\(\s*(")([^"@]*)"\s*\)')  # a constant of FEEL
_CYCLE = re.compile(r"R(-1|\d{0,9})/(P[^/]+)")
# ISO 8601 has weeks and fractions of any unit, which XML Schema's durations lack.
_DURATION = re.compile(
    r"P((?:\d+Y)?(?:\d+M)?)(?:{0}W)?(?:{0}D)?(?:T(?:{0}H)?(?:{0}M)?(?:{0}S)?)?".format(
        r"([0-9]{1,9}|[0-9]{0,9}\.[0-9]{1,9})"
    )
)
_ZONE = re.compile(r"(?<=[\dZ])\[([\w/+-]+)\]")  # as Java writes it after a time
_SECONDS = re.compile(r"(?:\*|[0*]/(\d\d?))(?: +[*?]){5,6}")
_MACROS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}


class Time(NamedTuple):
    terms: Description  # of a wf:timer
    times: int | None = 1  # how often it is due; None is without end


def written(definition: Element) -> tuple[str, str]:
    """Return the tag and the text of a timer's value, without the quotes of a constant."""
    for tag in ("timeDuration", "timeDate", "timeCycle"):
        if source := definition.word(tag):
            quoted = _QUOTED.fullmatch(source)
            bare = source.removeprefix("=").strip()
            quoted = quoted or _MADE.fullmatch(source)
            if re.fullmatch(r"(R\d*/)?PT?[\d.][\dYMWDTHS.,]*[YMWDHS]", bare):
                return tag, bare
            return tag, quoted[2].strip() if quoted else source
    return "", ""


def time_of(document: Document, event: Element, definition: Element) -> Time | None:
    """Return when a timer is due, or None if it does not say."""
    tag, source = written(definition)
    if not source:
        return None
    cycle = _CYCLE.fullmatch(source)
    if cycle and (period := _duration(cycle[2])):
        times = None if cycle[1] in ("", "-1") else max(int(cycle[1]), 1)
        return Time([("after", literal(period))], times)
    if duration := _duration(source):
        return Time([("after", literal(duration))], None if tag == "timeCycle" else 1)
    if tag == "timeCycle":
        with suppress(ValueError):
            said = schedule(document, definition)
            counted = re.match(r"R(\d+)/P", source)  # from its event, and not from a date
            return Time(said, int(counted[1]) if counted else None)
    else:
        try:
            moment = _ZONE.sub("", source)
            at = coerce(moment, XSD + ("dateTime" if len(moment) > 10 else "date"))
            assert at is not None
            return Time([("at", literal(at))])
        except ValueError:
            if is_expression(source) or not re.match(r"\d|P[T\d]", source):
                return Time([("value", document.value(event, "time", source))])
    example = "R3/PT1H" if tag == "timeCycle" else "PT1H or 2030-01-31T17:00:00Z"
    document.refuse(
        event, f"its time {brief(source)} is not supported; write one such as {example}"
    )
    return None


def _duration(source: str) -> Duration | None:
    source = source.upper().replace(",", ".")
    if (found := _DURATION.fullmatch(source)) and re.search("[.W]", source):
        weeks, days, hours, minutes, seconds = (Decimal(n or 0) for n in found.groups()[1:])
        days, rest = divmod(7 * weeks + days, 1)
        seconds += ((24 * rest + hours) * 60 + minutes) * 60
        source = f"P{found[1]}{days}DT{seconds:f}S"
    try:
        return Duration.parse(source) if source.startswith("P") else None
    except (ValueError, OverflowError):
        return None


def schedule(document: Document, definition: Element) -> Description:
    """Return a timer's value as a schedule: the term and its text, and perhaps a zone.

    Raises ValueError if no schedule says the same.
    """
    tag, source = written(definition)
    zones = _ZONE.findall(source) or ["UTC"]
    source = _ZONE.sub("", source)
    kind: LaunchedOn = "cycle"
    if period := _duration(source):
        source = f"R{'' if tag == 'timeCycle' else 1}/{period.written()}"
    elif tag != "timeCycle" and not source.startswith("R"):
        kind = "at"
    elif every := _SECONDS.fullmatch(source):
        source = f"R/PT{every[1] or 1}S"
    elif not source.startswith("R"):
        kind, source = "cron", _cron(document, source)
    if problem := calendars.problem(Calendar(time_zone=zones[0])):
        raise ValueError(problem)
    zone: Description = [("timeZone", zones[0])] * (zones[0] != "UTC")
    return [(kind, schedules.checked(kind, source, zones[0])), *zone]


def _cron(document: Document, source: str) -> str:
    """Respell an expression of Quartz or Spring, which begins with the seconds, in five fields."""
    fields = _MACROS.get(source, source).replace("?", "*").split()
    if len(fields) not in (6, 7):
        return " ".join(fields)
    if not re.fullmatch("0+", fields[0]) or fields[6:] not in ([], ["*"]):
        raise ValueError("its seconds must be 0, and it can name no year")
    if "*" not in (fields[3], fields[5]):
        raise ValueError("it names both days of the month and weekdays")
    if "zeebe" not in document.vendors:  # Quartz counts the weekdays from 1, for Sunday
        fields[5] = re.sub(r"(?<![#/])[0-9]", lambda day: str(int(day[0]) - 1), fields[5])
    return " ".join(fields[1:6])
