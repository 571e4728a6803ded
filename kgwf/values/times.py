"""Converts given data to dates, times and durations."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

from kgwf.text import brief
from kgwf.values.durations import Duration
from kgwf.values.mismatches import mismatch, validated

_DAY = r"\d{4}-\d\d-\d\d"
_ZONED_DAY = re.compile(rf"({_DAY})(?:Z|[+-](?:(?:0\d|1[0-3]):[0-5]\d|14:00))", re.ASCII)
_END_OF_DAY = re.compile(rf"((?:{_DAY}T)?)24(:00:00(?:\.0+)?(?:Z|[+-]\d\d:\d\d)?)", re.ASCII)
_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d:?\d\d)?"


def _temporal(given: object, kind: type, shape: str, expected: str) -> Any:
    if isinstance(given, str):
        text = given.strip()
        if kind is not date and (end := _END_OF_DAY.fullmatch(text)):
            return _next_day(_temporal(f"{end[1]}00{end[2]}", kind, shape, expected))
        if re.fullmatch(shape, text, re.ASCII):  # pydantic alone would take "5" for a timestamp
            return validated(kind, text, expected)
        if kind is not time and re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
            raise ValueError(f"{brief(text)} is ambiguous: write {expected}, with the year first")
    elif isinstance(given, kind) and (kind is datetime or not isinstance(given, datetime)):
        return given
    raise mismatch(expected, given)


def _next_day(moment: datetime | time) -> datetime | time:
    """Return the beginning of the next day, which is what 24:00:00 means in XML Schema."""
    try:
        return moment + timedelta(days=1) if isinstance(moment, datetime) else moment
    except OverflowError:
        raise ValueError("the day after 9999-12-31 is out of range") from None


def _zone(offset: timedelta) -> timezone | None:
    """Return the fixed zone with that offset, if XML Schema can write it."""
    if offset % timedelta(minutes=1) or abs(offset) > timedelta(hours=14):
        return None
    return timezone(offset)


def to_date(given: object) -> date:
    """Convert to the day that a date names.

    A variable does not hold the zone that XML Schema allows a date.
    """
    if isinstance(given, str) and (zoned := _ZONED_DAY.fullmatch(given.strip())):
        given = zoned[1]
    day = _temporal(given, date, _DAY, "a date such as 2024-12-31")
    return date(day.year, day.month, day.day)


def to_time(given: object) -> time:
    clock = _temporal(given, time, _CLOCK, "a time such as 14:30:00")
    offset = clock.utcoffset()
    zone = None if offset is None else _zone(offset)
    if clock.tzinfo and not zone:
        raise mismatch("a time with no zone, or a fixed offset of up to 14 hours", given)
    return time(clock.hour, clock.minute, clock.second, clock.microsecond, zone)


def to_date_time(given: object) -> datetime:
    expected = "a date and time such as 2024-12-31T14:30:00Z"
    moment = _temporal(given, datetime, f"{_DAY}[Tt ]{_CLOCK}", expected)
    offset = moment.utcoffset() or timedelta()  # without a zone it is UTC, on every machine
    moment = datetime.combine(moment.date(), moment.time().replace(fold=0), timezone(offset))
    try:
        in_utc = moment.astimezone(UTC)
    except OverflowError:
        raise mismatch("a moment in the years 1 to 9999", given) from None
    return moment if _zone(offset) else in_utc


def to_duration(given: object) -> Duration:
    if isinstance(given, str):
        given = Duration.parse(given.strip())
    elif isinstance(given, timedelta):
        given = Duration.of(given)
    if not isinstance(given, Duration):
        raise mismatch("a duration such as PT2H or P3D", given)
    if abs(given.months) > 12 * 10_000 or abs(given.rest.days) > 366 * 10_000:
        raise ValueError("a duration may be at most 10,000 years")
    if given.months * given.rest.total_seconds() < 0:
        raise ValueError("the months and the days of a duration cannot have opposite signs")
    return given
