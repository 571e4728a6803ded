"""Tracks which ready items have a ticket, and which tickets have been lost.

No broker says whether it still has a message. But queues are first in, first out: a ticket has left
its queue when a later one is claimed, or when the queue is too short to hold it. If no claim
follows, it is sent again. So a queue that is merely long gets no duplicates.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile
from uuid import uuid4

from kgwf.case.parts import case_id_of
from kgwf.core.core import Core
from kgwf.core.indexes import Entry
from kgwf.handlers import breakers
from kgwf.handlers.leases import Ready
from kgwf.values import Iri
from kgwf.workers.protocol import QUEUE


@dataclass(eq=False)
class Offer:
    ready: Ready
    group: str  # of the index of ready items
    entry: Entry
    queue: str
    ticket: str | None = None  # None while it has yet to be sent
    missed_at: float | None = None  # when its ticket was found to have left the queue

    def stands(self, core: Core) -> bool:
        entries = core.indexes.find("readyFor", self.group)
        return self.entry in entries and _is_ours(core, self.ready)


def _is_ours(core: Core, ready: Ready) -> bool:
    return ready.handler not in core.handlers and case_id_of(ready.iri) not in core.broken


class Offers:
    def __init__(self, routes: Mapping[str, str], backlog: int) -> None:
        self._routes = routes
        self._backlog = backlog
        self._offers: dict[str, Offer] = {}  # by item; those that are sent, in that order
        self.void: list[str] = []  # tickets to revoke

    def queue_of(self, handler: str) -> str:
        return self._routes.get(handler, QUEUE)

    def update(self, core: Core) -> datetime | None:
        """Follow the ready items, and say when a breaker next allows a trial. Hold the lock."""
        counts: dict[str, int] = {}
        for offer in list(self._offers.values()):
            if offer.stands(core):
                counts[offer.group] = counts.get(offer.group, 0) + 1
            else:
                self._withdraw(offer)
        trials = []
        for group, entries in core.indexes["readyFor"].items():
            handler, _, task = group.partition("\n")
            if handler in core.handlers:
                continue
            room = None
            if task:
                with core.transaction(wait=False) as transaction:
                    room = breakers.room(transaction, task)
                    until = breakers.state(transaction, task).get("openUntil")
                    trials += [until] if until and until > transaction.now else []
            wanted = (self._backlog if room is None else room) - counts.get(group, 0)
            fresh = (
                Offer(ready, group, entry, self.queue_of(handler))
                for entry in entries
                if entry[1] not in self._offers
                and _is_ours(core, ready := Ready(handler, task, Iri(entry[1])))
            )
            self._offers |= {offer.ready.iri: offer for offer in islice(fresh, max(wanted, 0))}
        return min(trials, default=None)

    def _withdraw(self, offer: Offer) -> None:
        del self._offers[offer.ready.iri]
        self.void += filter(None, [offer.ticket])

    def withdraw_all(self) -> None:
        for offer in list(self._offers.values()):
            self._withdraw(offer)

    def get(self, item: str) -> Offer | None:
        return self._offers.get(item)

    def take(self, item: str, ticket: str, now: float) -> Offer | None:
        """Take the offer that a worker claims.

        Any ticket for the item will do, also one from before a restart.
        """
        offer = self._offers.get(item)
        if offer and offer.ticket == ticket:
            self._miss(takewhile(lambda other: other is not offer, self._sent(offer.queue)), now)
            del self._offers[item]
        elif offer:
            self._withdraw(offer)
        return offer

    def unsent(self) -> Iterator[tuple[Offer, str]]:
        """Yield each offer that has yet to be sent, with an id for its ticket.

        It counts as sent when the caller asks for the next.
        """
        for offer in [offer for offer in self._offers.values() if offer.ticket is None]:
            yield offer, (ticket := str(uuid4()))
            offer.ticket = ticket
            self._offers[offer.ready.iri] = self._offers.pop(offer.ready.iri)

    def _sent(self, queue: str) -> Iterator[Offer]:
        return (offer for offer in self._offers.values() if offer.ticket and offer.queue == queue)

    def queues(self) -> set[str]:
        return {offer.queue for offer in self._offers.values() if offer.ticket}

    def note_length(self, queue: str, length: int, now: float) -> None:
        sent = list(self._sent(queue))
        self._miss(iter(sent[: max(len(sent) - length, 0)]), now)

    def _miss(self, offers: Iterator[Offer], now: float) -> None:
        for offer in offers:
            if offer.missed_at is None:
                offer.missed_at = now

    def renew(self, missed_before: float) -> None:
        """Have new tickets sent. The old ones stay valid, as a busy worker may hold them."""
        for offer in self._offers.values():
            if offer.missed_at is not None and offer.missed_at <= missed_before:
                offer.ticket = offer.missed_at = None
