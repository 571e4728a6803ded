"""Tells subscribers of events, in order, once these are on disk and outside the engine's lock."""

import inspect
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence

from kgwf import views
from kgwf.errors import DataError, NotFoundError
from kgwf.history.receipts import ActorNames, Sealed, event_view
from kgwf.runtime.apply import APPLIERS
from kgwf.store import Store
from kgwf.text import suggest

log = logging.getLogger("kgwf")
Subscriber = Callable[[views.Event], object]


class Subscriptions:
    def __init__(self, store: Store, names: ActorNames) -> None:
        self._store = store
        self._names = names
        self._subscribers: dict[object, tuple[str, Subscriber]] = {}
        self._queue: deque[tuple[int, Sequence[Sealed]]] = deque()
        self._telling = threading.Lock()

    def add(self, event_type: str, subscriber: Subscriber) -> Callable[[], None]:
        type = str(event_type).rpartition("#")[2].removeprefix("wf:")
        if type != "*" and type not in APPLIERS:
            hint = suggest(type.title().replace("_", ""), APPLIERS) or " '*' stands for every type."
            raise NotFoundError(f"no type of event is named {event_type!r}.{hint}")
        if not callable(subscriber) or inspect.iscoroutinefunction(subscriber):
            raise DataError(f"a subscriber must be a plain function, not {subscriber!r:.60}")
        key = object()
        self._subscribers[key] = (type, subscriber)

        def unsubscribe() -> None:
            self._subscribers.pop(key, None)

        return unsubscribe

    def queue(self, ticket: int, steps: Sequence[Sealed]) -> None:
        if self._subscribers:
            self._queue.append((ticket, steps))

    def tell(self) -> None:
        # Whoever is telling already, maybe further up this very stack, will get to the rest.
        while self._queue and self._telling.acquire(blocking=False):
            try:
                while self._queue:
                    ticket, steps = self._queue.popleft()
                    self._store.sync(ticket)
                    for sealed in steps:
                        self._tell_of(sealed)
            finally:
                self._telling.release()

    def _tell_of(self, sealed: Sealed) -> None:
        for event in sealed.events:
            for type, subscriber in list(self._subscribers.values()):
                if type in ("*", event.type):
                    try:
                        subscriber(event_view(event, sealed.case, sealed.step, self._names))
                    except Exception:
                        log.exception("a subscriber to %s raised an exception", event.type)
