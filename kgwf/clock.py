"""Where the engine reads the time."""

import threading
from datetime import UTC, datetime, timedelta
from typing import Protocol
from weakref import WeakSet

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
        self._sleepers: WeakSet[threading.Event] = WeakSet()

    def now(self) -> datetime:
        return self._now

    def advance(self, by: timedelta) -> None:
        self._now += by
        for sleeper in list(self._sleepers):
            sleeper.set()


def sleep(
    clock: Clock, wake: threading.Event, until: datetime | None, longest: float | None = None
) -> None:
    """Return when `wake` is set, the clock may have reached `until`, or `longest` seconds on."""
    if isinstance(clock, ManualClock):
        clock._sleepers.add(wake)
        if until and clock.now() >= until:
            return
    elif until:
        # A wait doesn't follow the wall clock when that jumps, as after a machine has slept.
        longest = min((until - clock.now()).total_seconds(), 60, 60 if longest is None else longest)
    wake.wait(longest)
