"""Defines the value of an `xsd:duration`, and how it is read and written."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, Self

from kgwf.text import brief
from kgwf.values.fields import field_schema

_NO_TIME = timedelta()
_DURATION = re.compile(
    r"(-)?P(?=.)(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?"
    r"(?:T(?=.)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:\.(\d+))?S)?)?",
    re.ASCII,
)


def _whole_days(span: timedelta) -> timedelta:
    return timedelta(span.days) if span >= _NO_TIME else timedelta(-(-span).days)


@dataclass(frozen=True, slots=True)
class Duration:
    """An `xsd:duration`. Months stand apart because their length varies.

    P1D equals PT24H, but working hours tell them apart, so it knows which part is in days.
    """

    months: int = 0
    rest: timedelta = timedelta()
    # The part of `rest` that was written in days. None if it was made from a length of time.
    in_days: timedelta | None = field(default=None, compare=False, repr=False)

    @property
    def respelled(self) -> bool:
        """Whether the canonical text has other days than were written, as P1D has for PT24H."""
        return self.day_part != _whole_days(self.rest)

    @property
    def day_part(self) -> timedelta:
        """The part of `rest` that is in days, as against hours, minutes and seconds."""
        return _whole_days(self.rest) if self.in_days is None else self.in_days

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _DURATION.fullmatch(text)
        if not match:
            weeks = "; write a week as P7D, or a working week as P5D" if text[-1:] == "W" else ""
            raise ValueError(f"{brief(text)} is not a duration such as PT2H or P3D{weeks}")
        sign = -1 if match[1] else 1
        microseconds = int((match[8] or "")[:6].ljust(6, "0"))
        try:
            years, months, days, hours, minutes, seconds = (
                int(n or 0) for n in match.groups()[1:7]
            )
            rest = timedelta(days, (hours * 60 + minutes) * 60 + seconds, microseconds)
            return cls(sign * (12 * years + months), sign * rest, timedelta(sign * days))
        except (OverflowError, ValueError):
            raise ValueError(f"the duration {brief(text)} is too long") from None

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        def read(given: object) -> Duration:
            if isinstance(given, timedelta):
                return cls.of(given)
            return given if isinstance(given, Duration) else cls.parse(str(given))

        return field_schema(read, cls.written, str)

    @classmethod
    def of(cls, span: timedelta) -> Self:
        """Convert a timedelta to a duration."""
        in_days = span.in_days if isinstance(span, Hours) else None
        return cls(0, timedelta(span.days, span.seconds, span.microseconds), in_days)

    def after(self, moment: datetime) -> datetime:
        """Return the moment this long after another.

        A day past the end of a month becomes that month's last day.
        """
        if self.months:
            year, month = divmod(moment.year * 12 + moment.month - 1 + self.months, 12)
            if not 1 <= year <= 9999:
                raise OverflowError("date value out of range")
            last = 31 if month == 11 else (date(year, month + 2, 1) - timedelta(days=1)).day
            moment = moment.replace(year=year, month=month + 1, day=min(moment.day, last))
        return moment + self.rest

    def written(self) -> str:
        """Return the text with hours kept as hours, such as PT24H, where ISO 8601 allows."""
        days, whole = self.day_part, _whole_days(self.rest)
        fits = days == _whole_days(days) and min(whole, _NO_TIME) <= days <= max(whole, _NO_TIME)
        return self._text(abs(days).days) if fits else str(self)

    def __str__(self) -> str:
        return self._text(abs(self.rest).days)

    def _text(self, days: int) -> str:
        sign = "-" if self.months < 0 or self.rest < timedelta() else ""
        rest = abs(self.rest)
        years, months = divmod(abs(self.months), 12)
        seconds = f"{rest.seconds % 60}.{rest.microseconds:06}".rstrip("0").rstrip(".")
        day = "".join(f"{n}{u}" for n, u in ((years, "Y"), (months, "M"), (days, "D")) if n)
        hours = (rest.days - days) * 24 + rest.seconds // 3600
        parts = ((hours, "H"), (rest.seconds // 60 % 60, "M"), (seconds, "S"))
        clock = "".join(f"{n}{unit}" for n, unit in parts if str(n) != "0")
        return f"{sign}P{day}{'T' if clock else ''}{clock}" if day or clock else "PT0S"


class Hours(timedelta):
    """A duration such as PT24H as the API hands it out, so that it is still hours if given back."""

    in_days = _NO_TIME

    def __reduce__(self) -> tuple[Any, ...]:  # a timedelta's own leaves attributes out
        return Hours, (self.days, self.seconds, self.microseconds), vars(self)

    def __repr__(self) -> str:
        return repr(Duration.of(self).rest)
