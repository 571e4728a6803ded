"""Does background work in turns, on a thread that sleeps on the engine's clock in between."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from kgwf.system.clock import Clock, Wake, sleep, zoned

_RETRY = timedelta(seconds=2)


class Repeater:
    """Calls `turn` on starting, on `wake`, and at the time that it last returned, if any.

    A turn may come early. One that raises is tried again, and the first such in a row is logged.
    """

    def __init__(self, name: str, clock: Clock, turn: Callable[[], datetime | None]) -> None:
        self._clock, self._turn = clock, turn
        self._wake, self._stopped = Wake(), False
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, seconds: float = 0) -> None:
        """Begin no further turn, and wait at most so long for the one under way."""
        self._stopped = True
        self._wake.set()
        self._thread.join(seconds)

    def _repeat(self) -> None:
        failing = False
        while True:
            self._wake.clear()
            if self._stopped:
                return
            retry_at = zoned(self._clock.now()) + _RETRY
            try:
                until, failing = self._turn(), False
            except Exception:
                if not (failing or self._stopped):
                    message = "the thread %s has failed, and tries again"
                    logging.getLogger("kgwf").exception(message, self._thread.name)
                until, failing = retry_at, True
            sleep(self._clock, self._wake, until)
