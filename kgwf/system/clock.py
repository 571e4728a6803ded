"""Defines the clocks from which the engine reads the time, and how it waits on them."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Protocol

from kgwf.errors import KgwfError

# A wait doesn't follow the wall clock when that jumps, as after a machine has slept.
_TRUSTED_SECONDS = 60
# A signal that comes just before a wait, or to another thread, is handled only when the wait ends.
_SIGNAL_SECONDS = 0.5


def zoned(moment: datetime) -> datetime:
    """Put a time without a zone in UTC, and leave any other as it is."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Clock(Protocol):
    def now(self) -> datetime:
        """Return the present moment, with a time zone."""


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)


class Wake(threading.Event):
    """An event for one waiter, which a signal handler may set.

    A plain Event has a lock: a signal that comes while its thread holds that would hang for ever.
    """

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()

    def is_set(self) -> bool:
        return not self._rings.empty()

    def set(self) -> None:
        if not self.is_set():
            self._rings.put(None)

    def clear(self) -> None:
        while self.is_set():
            self._rings.get()

    def wait(self, timeout: float | None = None) -> bool:
        is_main = threading.current_thread() is threading.main_thread()
        longest = _SIGNAL_SECONDS if is_main else threading.TIMEOUT_MAX
        end = monotonic() + (math.inf if timeout is None else timeout)
        while not self.is_set() and (left := end - monotonic()) > 0:
            with suppress(Empty):
                self._rings.put(self._rings.get(timeout=min(left, longest)))
        return self.is_set()


class ManualClock:
    """A clock that moves only when told to. A start without a time zone is in UTC."""

    def __init__(self, start: datetime) -> None:
        if not isinstance(start, datetime):
            raise KgwfError(f"a ManualClock starts at a datetime, not at {start!r}")
        self._now = zoned(start).astimezone(UTC)
        self._moving = threading.Lock()
        self._sleepers: set[threading.Event] = set()

    def now(self) -> datetime:
        return self._now

    def advance(self, by: timedelta) -> None:
        """Move the clock forward. A negative step sets it back."""
        if not isinstance(by, timedelta):
            raise KgwfError(f"a ManualClock advances by a timedelta, not by {by!r}")
        with self._moving:
            try:
                self._now += by
            except OverflowError:
                raise KgwfError(f"a step of {by} leaves the years 1 to 9999") from None
        for sleeper in self._sleepers.copy():
            sleeper.set()


def sleep(
    clock: Clock, wake: threading.Event, until: datetime | None, longest: float | None = None
) -> None:
    """Wait until `wake` is set, the clock may have reached `until`, or `longest` seconds pass."""
    with sleeping(clock, wake, until, longest) as seconds:
        wake.wait(seconds)


@contextmanager
def sleeping(
    clock: Clock, wake: threading.Event, until: datetime | None, longest: float | None
) -> Iterator[float | None]:
    """Give the seconds that `sleep` waits for `wake`, which a manual clock sets when it moves."""
    if until is None:
        yield longest
    elif isinstance(clock, ManualClock):
        clock._sleepers.add(wake)
        try:
            yield longest if clock.now() < until else 0
        finally:
            clock._sleepers.discard(wake)
    else:
        now = clock.now()
        left = (until - zoned(now)).total_seconds()
        yield min(left, _TRUSTED_SECONDS, left if longest is None else longest)
