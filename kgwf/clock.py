"""Where the engine reads the time."""

from datetime import UTC, datetime, timedelta
from typing import Protocol

from kgwf.errors import KgwfError


class Clock(Protocol):
    def now(self) -> datetime:
        """The present moment, with a time zone."""


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)


class ManualClock:
    """A clock that moves only when told to. A start without a time zone is in UTC."""

    def __init__(self, start: datetime) -> None:
        if not isinstance(start, datetime):
            raise KgwfError(f"a ManualClock starts at a datetime, not at {start!r}")
        self._now = start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)

    def now(self) -> datetime:
        return self._now

    def advance(self, by: timedelta) -> None:
        self._now += by
