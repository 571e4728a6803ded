"""Grants leases to Celery workers, and takes their reports.

Hold the engine's lock for all of it.

Heartbeats are kept in memory, so a long task adds nothing to history. After a restart each lease
starts with its full time, and a result that came meanwhile is taken.
"""

import logging
from dataclasses import dataclass, field
from typing import Any

from kgwf.core import codec
from kgwf.core.core import Core
from kgwf.core.viewing import item_view
from kgwf.errors import DataError
from kgwf.handlers import breakers, calling, leases
from kgwf.handlers.jobs import RELAYED, Job
from kgwf.system.isolation import cut_traceback
from kgwf.workers.offers import Offers
from kgwf.workers.pieces import Pieces
from kgwf.workers.protocol import ANSWERS, Report, check_size, named

log = logging.getLogger("kgwf")


@dataclass
class Lease:
    job: Job
    heard_at: float
    claim: Report | None = None  # not known of a lease from before a restart
    pieces: Pieces = field(default_factory=Pieces)


class WorkerLeases:
    def __init__(self, core: Core, offers: Offers, most_bytes: int | None) -> None:
        self._most_bytes = most_bytes  # of an item that is sent
        self._core = core
        self._offers = offers
        self._by_item: dict[str, Lease] = {}
        self.unknown: set[str] = set()  # handlers that the last worker to try did not have

    def adopt(self, now: float) -> None:
        core = self._core
        for _, iri in core.indexes.find("worker", RELAYED):
            for case in core.sound_cases([iri]):
                item = item_view(core, case, case.activities[iri])
                self._by_item[iri] = Lease(Job(item.handler or "", "", iri, item.lease, item), now)

    def take_reports(self, reports: list[Report], now: float) -> list[tuple[str, dict[str, Any]]]:
        """Act on reports, and return the answers, each with its queue.

        Send them only once the commits are on disk.
        """
        given_up = {report.call for report in reports if report.kind == "release"}
        answers = []
        for report in reports:
            if report.kind == "claim" and report.answers.startswith(ANSWERS):
                item = self._grant(report, now, waits=report.call not in given_up)
                answers.append((report.answers, {"call": report.call, "item": item}))
            elif report.kind in ("read", "piece") and report.answers.startswith(ANSWERS):
                answer = None
                if lease := self._lease_of(report):
                    lease.heard_at = now
                    answer = lease.pieces.answer(self._core, lease.job, report)
                answers.append((report.answers, {"call": report.call, "item": answer}))
            elif report.kind == "unknown":
                self._note_unknown(report)
            elif lease := self._lease_of(report):
                self._take_report(lease, report, now)
            elif report.kind == "result":
                log.info("the result of %s comes too late, and is dropped", named(report.item))
        return answers

    def _grant(self, claim: Report, now: float, *, waits: bool) -> Any:
        core, offer = self._core, self._offers.take(claim.item, claim.ticket, now)
        if not (waits and offer and offer.stands(core)):
            return None
        self.unknown.discard(offer.ready.handler)
        if offer.ready.guarded:
            with core.transaction(wait=False) as transaction:
                if breakers.room(transaction, offer.ready.guarded) == 0:
                    return None
        item = leases.take(core, offer.ready.iri, RELAYED, None)
        if item is None:
            return None
        job, frozen = Job(*offer.ready, item.lease, item), codec.freeze(item)
        try:
            if self._most_bytes:  # the broker would close the connection, on which all depend
                check_size(frozen, self._most_bytes, "an item for")
        except DataError as error:
            calling.record(core, job, calling.Outcome(code="ItemTooLarge", message=str(error)))
            return None
        self._by_item[claim.item] = Lease(job, now, claim)
        return frozen

    def _note_unknown(self, report: Report) -> None:
        """Warn that a worker lacks a handler.

        The item's offer stays, and is renewed as if the ticket were lost.
        """
        offer = self._offers.get(report.item)
        if offer and offer.ready.handler not in self.unknown:
            self.unknown.add(handler := offer.ready.handler)
            log.warning("a worker of the queue '%s' has no handler '%s'", offer.queue, handler)

    def _lease_of(self, report: Report) -> Lease | None:
        lease = self._by_item.get(report.item)
        if lease is None or report.lease == lease.job.lease:
            return lease
        # A worker that never got its answer does not know the lease.
        return lease if lease.claim and lease.claim.call == report.call else None

    def _take_report(self, lease: Lease, report: Report, now: float) -> None:
        if report.kind == "beat":
            lease.heard_at = now
        elif report.kind == "result":
            del self._by_item[report.item]
            if outcome := lease.pieces.completed(self._core, lease.job, _outcome(report)):
                calling.record(self._core, lease.job, outcome)
            elif lease.job.is_wanted(self._core):
                leases.lose(self._core, lease.job.iri, inherited=lease.claim is None)
        elif report.kind == "release":
            del self._by_item[report.item]
            if lease.job.is_wanted(self._core):
                leases.give_back(self._core, lease.job)

    def extend_all(self, now: float) -> None:
        """Give every lease its full time again, as no worker could report during an outage."""
        for lease in self._by_item.values():
            lease.heard_at = now

    def review(self, silent_since: float) -> None:
        """Forget the leases that have ended otherwise, and end those of silent workers."""
        core = self._core
        leased = {iri for _, iri in core.indexes.find("worker", RELAYED)}
        for iri, lease in list(self._by_item.items()):
            if iri not in leased:
                del self._by_item[iri]
                self._offers.void += [lease.claim.ticket] if lease.claim else []
            elif lease.heard_at < silent_since:
                del self._by_item[iri]
                if lease.job.is_wanted(core):
                    leases.lose(core, lease.job.iri, inherited=lease.claim is None)


def _outcome(report: Report) -> calling.Outcome:
    if report.code:
        trace = cut_traceback(report.traceback)
        return calling.Outcome(
            code=report.code,
            final=report.retry == "no",
            message=report.message or None,
            traceback=trace,
        )
    try:
        outputs = codec.thaw(report.content)  # it makes only the types that it lists
        if outputs is None or isinstance(outputs, dict):
            return calling.of_outputs(outputs) if outputs else calling.Outcome(outputs)
    except Exception:
        log.debug("the outputs of %s cannot be read", named(report.item), exc_info=True)
    return calling.Outcome(code="InvalidOutput", message="the worker's outputs cannot be read")
