"""Keeps the calls that wait for something, so that a commit wakes only those that it concerns."""

import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from kgwf.case.state import Case
from kgwf.core.indexes import Indexes

# ("case", id): it has ended or has an incident. ("handler", name): it has a ready item.
Topic = tuple[str, str]
EVENTS: Topic = ("events", "")
TIMERS: Topic = ("timers", "")  # a timer is due sooner than any that the waiters know of
_ANY: Topic = ("any", "")


def has_outcome(case: Case) -> bool:
    """Tell whether a case has ended or has an incident."""
    return "open" not in case.root.facts or bool(case.incidents)


class Waiters:
    """Sets the events of those who wait. Any thread may use it."""

    def __init__(self) -> None:
        self._topics: dict[Topic, set[threading.Event]] = {}
        self._changing = threading.Lock()
        self._soonest: datetime | None = None  # each waiter for TIMERS looks again by then

    def __len__(self) -> int:
        return len(self._topics.get(_ANY, ()))

    @contextmanager
    def listening(self, wake: threading.Event, topics: Iterable[Topic]) -> Iterator[None]:
        """Set `wake` at news of these topics. Clear it, then look for news, then wait."""
        topics = {*topics, _ANY}
        with self._changing:
            for topic in topics:
                self._topics.setdefault(topic, set()).add(wake)
            if TIMERS in topics:
                self._soonest = None
        try:
            yield
        finally:
            with self._changing:
                for topic in topics:
                    self._topics[topic].discard(wake)
                    if not self._topics[topic]:
                        del self._topics[topic]

    def ring(self, topic: Topic = _ANY) -> None:
        """Wake those who wait for a topic, or else everyone."""
        for wake in list(self._topics.get(topic, ())):
            wake.set()

    def next_look(self, looked: datetime, deadline: datetime | None) -> datetime | None:
        """Give when a waiter for TIMERS must look again, if it knows of this deadline.

        A timer that has gone still counts, so that later ones of its kind need wake no one.
        """
        soonest = self._soonest
        moments = deadline, soonest if soonest and soonest > looked else None
        return min(filter(None, moments), default=None)

    def note_commit(self, cases: Collection[Case], indexes: Indexes, now: datetime) -> None:
        """Wake those whom a commit of these cases concerns. Hold the engine's lock."""
        if not self._topics:
            return
        if cases:
            self.ring(EVENTS)
        for case in cases:
            if has_outcome(case):
                self.ring(("case", case.id))
        if TIMERS not in self._topics:
            return
        for queue in indexes["readyFor"]:  # not only new items, as a breaker may have closed
            self.ring(("handler", queue.partition("\n")[0]))
        if timer := next(iter(indexes.find("due", None)), None):
            due, soonest = timer[0][0], self._soonest
            if soonest is None or due < soonest or soonest <= now:
                self._soonest = due
                self.ring(TIMERS)
