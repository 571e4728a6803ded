"""Tells subscribers of events, in order, once these are on disk and outside the engine's lock."""

import inspect
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic

from kgwf import views
from kgwf.case.apply import APPLIERS
from kgwf.case.events import serial_of
from kgwf.core.records import Facts
from kgwf.errors import DataError, NotFoundError, UnavailableError
from kgwf.history.receipts import ActorNames, Sealed, event_view
from kgwf.store import Store
from kgwf.system.isolation import SignalWatch, attempt, log_error
from kgwf.text import suggest

Subscriber = Callable[[views.Event], object]
_RECENT_STEPS = 512


def notify(subscriber: Subscriber, event: views.Event) -> None:
    """Call a subscriber, and log whatever it raises."""
    about = event.type, event.case
    if (error := attempt(subscriber, event)[1]) is not None:
        log_error(logging.ERROR, error, "a subscriber to %s of case %s raised an exception", *about)


def checked_type(event_type: str) -> str:
    type = str(event_type).rpartition("#")[2].removeprefix("wf:")
    if type != "*" and type not in APPLIERS:
        hint = suggest(type.title().replace("_", ""), APPLIERS) or " '*' stands for every type."
        raise NotFoundError(f"no type of event is named {event_type!r}.{hint}")
    return type


def check_subscriber(subscriber: Subscriber) -> None:
    if not callable(subscriber) or inspect.iscoroutinefunction(subscriber):
        raise DataError(f"a subscriber must be a plain function, not {subscriber!r:.60}")


class Subscriptions:
    def __init__(self, store: Store, names: ActorNames) -> None:
        self._store = store
        self._names = names
        self._subscribers: dict[object, tuple[str, Subscriber]] = {}
        self._queue: deque[tuple[int, Sequence[Sealed]]] = deque()
        self._telling = threading.Lock()
        self.calling_since: float | None = None  # by the monotonic clock, for `health`
        self.group_calls: dict[str, float] = {}  # the same, for each group
        self.group_records: dict[str, Facts] = {}  # as last committed, by IRI
        self.removals = 0  # of cases, since the store was opened
        self._recent: deque[Sealed] | None = None

    def add(self, event_type: str, subscriber: Subscriber) -> Callable[[], None]:
        type = checked_type(event_type)
        check_subscriber(subscriber)
        key = object()
        self._subscribers[key] = (type, subscriber)

        def unsubscribe() -> None:
            self._subscribers.pop(key, None)

        return unsubscribe

    def queue(self, ticket: int, steps: Sequence[Sealed]) -> None:
        if self._subscribers:
            self._queue.append((ticket, steps))
        if self._recent is not None:
            self._recent += steps

    def recent(self, serials: range) -> list[Sealed] | None:
        """Give these steps if all are still in memory, which spares a group the replay of cases.

        Steps are kept from the first call on. Call it with the engine's lock held.
        """
        if self._recent is None:
            self._recent = deque(maxlen=_RECENT_STEPS)
        found: list[Sealed] = []
        for sealed in reversed(self._recent):
            if (serial := serial_of(sealed.events[0].id)) < serials.start:
                break
            if serial in serials:
                found.append(sealed)
        return found[::-1] if len(found) == len(serials) else None

    def note_removal(self) -> None:
        """Forget the kept steps, since some may be of a case that is being removed."""
        self.removals += 1
        self._recent = None

    def forget(self) -> None:
        """Forget what is kept of the store, which another process may have changed."""
        self.group_records.clear()
        self.note_removal()

    @property
    def has_news(self) -> bool:
        return bool(self._queue)

    def tell(self) -> None:
        # If a call is delivering already, perhaps further up this stack, it delivers the rest.
        while self._queue and self._telling.acquire(blocking=False):
            try:
                with SignalWatch():
                    while self._queue:
                        ticket, steps = self._queue.popleft()
                        try:
                            self._store.sync(ticket)
                        except UnavailableError:  # it was dropped, and its caller is told so
                            continue
                        for sealed in steps:
                            self._tell_of(sealed)
            finally:
                self._telling.release()

    def _tell_of(self, sealed: Sealed) -> None:
        for event in sealed.events:
            for type, subscriber in list(self._subscribers.values()):
                if type in ("*", event.type):
                    view = event_view(event, sealed.case, sealed.step, self._names)
                    try:
                        self.calling_since = monotonic()
                        notify(subscriber, view)
                    finally:
                        self.calling_since = None
