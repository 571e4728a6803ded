"""Takes snapshots at intervals, on a thread of its own."""

import logging
import threading
from datetime import datetime, timedelta

from kgwf import limits
from kgwf.core.checks import later
from kgwf.core.core import Core
from kgwf.errors import UnavailableError
from kgwf.history.snapshots import Snapshots
from kgwf.system.repeating import Repeater

_RETRY = timedelta(minutes=1)  # after the loss of the lead or of the database


class SnapshotTimer:
    """Takes a snapshot at intervals of the engine's clock, unless nothing has changed."""

    def __init__(self, core: Core, every: timedelta) -> None:
        self._core = core
        self._every = every
        self._taking = threading.Lock()
        # Counted from the newest snapshot, so that restarts don't put the next one off for ever.
        known = Snapshots(core.snapshots).list()
        self._due = self._after(min([core.now(), *(newest.at for newest in known[-1:])]))
        self._repeater = Repeater("kgwf-snapshots", core.clock, self._turn)
        self._repeater.start()

    def _after(self, moment: datetime) -> datetime:
        return later(moment, self._every, "`snapshot_every`")

    def _turn(self) -> datetime | None:
        self.take_if_due()
        return None if self._core.closing else self._due

    def take_if_due(self) -> None:
        core = self._core
        with self._taking:
            now = core.now()
            if now < self._due or core.closing:
                return
            self._due = self._after(now)
            if not core.store.leads:
                return
            try:
                with core.archive():
                    if core.closing:
                        return
                    Snapshots(core.snapshots).take(
                        core.store, None, now, unless_same=True, content=core.files.content
                    )
                core.troubles.pop("snapshots", None)
            except UnavailableError as error:  # which passes by itself
                logging.getLogger("kgwf").warning("a timed snapshot is put off. %s", error)
                self._due = min(self._due, now + _RETRY)
            except Exception as error:  # the cases go on, and so does this timer
                logging.getLogger("kgwf").error("a timed snapshot failed", exc_info=error)
                core.troubles["snapshots"] = "the last timed snapshot failed; the log says why"

    def stop(self) -> None:
        """Stop the timer's thread. Call it once the store is closed."""
        self._repeater.stop(limits.LOCK_WAIT_SECONDS)  # it may wait for a lock of the caller's
