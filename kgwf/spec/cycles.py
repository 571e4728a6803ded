"""Works out the times of a repeating interval of ISO 8601, such as R3/2030-01-07T09:00Z/P1D."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from kgwf.text import brief
from kgwf.values import Duration

_REMEDY = 'write a cycle such as "R/PT1H", "R3/P1D" or "R/2030-01-07T09:00Z/P2D"'
_NEVER = datetime.max.replace(tzinfo=UTC)
_ENDLESS = 2**40  # more seconds than the calendar has


@dataclass(frozen=True)
class Cycle:
    times: int | None
    period: Duration
    zone: ZoneInfo
    first: datetime | None = None  # without it, one period after the cycle has begun
    end: datetime | None = None

    def around(self, began: datetime, moment: datetime) -> tuple[datetime | None, datetime | None]:
        """Return the last time up to `moment` and the first after it, where there is one."""
        origin, skipped = (self.first, 0) if self.first else (began, 1)
        turns = range(skipped, skipped + (self.times or _ENDLESS))
        passed = bisect_right(turns, moment, key=lambda turn: self._time(origin, turn))
        last = self._time(origin, turns[passed - 1]) if passed else None
        due = self._time(origin, turns[passed]) if passed < len(turns) else _NEVER
        return last, None if due is _NEVER else due

    def _time(self, origin: datetime, turn: int) -> datetime:
        """Count months and days on the zone's clock, and hours as they pass."""
        period = self.period
        try:
            days = Duration(turn * period.months, turn * period.day_part)
            day = days.after(origin.astimezone(self.zone)).astimezone(UTC)
            due = day + turn * (period.rest - period.day_part)
        except OverflowError:
            return _NEVER
        return _NEVER if self.end and due > self.end else due


def read(text: str, zone: str) -> Cycle:
    """Read a cycle. A ValueError says why it cannot be used."""
    found = re.fullmatch(r"R(-1|[0-9]{0,9})/([^/]+)(?:/([^/]+))?", text)
    if not found or (found[1].isdigit() and not int(found[1])):
        raise ValueError(_REMEDY)
    times = int(found[1]) if found[1].isdigit() else None
    first = end = None
    if found[2].startswith("P") or not found[3]:
        period, end = _period(found[2]), moment(found[3], zone) if found[3] else None
    elif found[3].startswith("P"):
        first, period = moment(found[2], zone), _period(found[3])
    else:
        first = moment(found[2], zone)
        period = Duration(0, moment(found[3], zone) - first, timedelta())
    if period.months <= 0 and period.rest < timedelta(seconds=1):
        raise ValueError("its period is shorter than a second; write a longer one")
    return Cycle(times, period, ZoneInfo(zone), first, end)


def _period(text: str) -> Duration:
    weeks = re.fullmatch(r"P([0-9]{1,6})W", text)
    return Duration.parse(f"P{7 * int(weeks[1])}D" if weeks else text)


def moment(text: str, zone: str) -> datetime:
    """Read a date or a time, which is in the zone unless it has an offset. Return it in UTC."""
    try:
        found = datetime.fromisoformat(text)
        return (found if found.tzinfo else found.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{brief(text)} is no time such as 2030-01-07T09:00Z") from None
