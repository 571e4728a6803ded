"""Tells subscribers of a remote engine's events: each once, in order, across lost connections."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from kgwf.core.subscriptions import Subscriber, Subscriptions, notify
from kgwf.errors import DataError, KgwfError
from kgwf.remote.connection import Connections, Line
from kgwf.remote.handling import POLL, RETRY_SECONDS
from kgwf.remote.problems import ServerError
from kgwf.services.event_feed import Events

log = logging.getLogger("kgwf")


class Following(Subscriptions):
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._subscribers = {}
        self._lock = threading.RLock()
        self._line: Line | None = None
        self._cursor = ""
        self._inside = self._behind = False

    def add(self, event_type: str, subscriber: Subscriber) -> Callable[[], None]:
        with self._lock:
            self.tell()  # a new subscriber hears nothing from before
            remove = super().add(event_type, subscriber)
            if self._line is None:
                try:
                    self._cursor = self._connections.call("events", {}).cursor
                except BaseException:
                    remove()
                    raise
                self._line = line = Line()
                threading.Thread(None, self._follow, "kgwf-events", [line], daemon=True).start()

        def unsubscribe() -> None:
            with self._lock:
                remove()
                if not self._subscribers:
                    self.close()

        return unsubscribe

    def tell(self) -> None:
        """Catch up, so that subscribers have heard of a command by the time that it returns."""
        if self._line is None:
            return
        with self._lock, suppress(KgwfError):  # the command has run; `_follow` will see to the rest
            self._behind = True
            while self._behind and self._line and not self._inside:
                batch = self._connections.call("events", {"after": self._cursor})
                self._behind = batch.more
                self._deliver(batch)

    def _follow(self, line: Line) -> None:
        while not line.is_cut:
            try:
                arguments = {"after": self._cursor, "wait": POLL}
                batch = self._connections.call("events", arguments, line=line)
            except KgwfError as error:
                if line.is_cut:
                    return
                if isinstance(error, DataError):
                    self._begin_anew(line)
                elif not isinstance(error, ServerError):
                    log.error("subscribers hear no more events: %s", error)
                    return
                time.sleep(RETRY_SECONDS)
                continue
            with self._lock:
                if not line.is_cut:
                    self._deliver(batch)

    def _begin_anew(self, line: Line) -> None:
        """Go on from now, in a store that no longer reaches the last event that was told."""
        with self._lock, suppress(KgwfError):  # the next poll tries again
            if not line.is_cut:
                self._cursor = self._connections.call("events", {}).cursor
                log.error(
                    "the store has gone back in time, as after a restore or a loss of commits; "
                    "subscribers go on from now, and may have missed events"
                )

    def _deliver(self, batch: Events) -> None:
        self._inside = True  # a subscriber may give commands, whose events must wait their turn
        try:
            for event in [event for event in batch.events if event.id > self._cursor]:
                self._cursor = event.id
                for type, subscriber in list(self._subscribers.values()):
                    if type in ("*", event.type):
                        notify(subscriber, event)
            self._cursor = max(self._cursor, batch.cursor)
        finally:
            self._inside = False

    def close(self) -> None:
        line, self._line = self._line, None
        if line:
            line.cut()
