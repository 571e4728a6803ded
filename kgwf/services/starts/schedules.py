"""Queues a launch for each time at which a schedule is due.

A start's record holds its next time, which only moves forward. So a clock that steps back launches
nothing twice.
"""

from datetime import datetime
from itertools import chain

from kgwf.core.core import Transaction
from kgwf.model import Spec, Start
from kgwf.services.starts import launches, triggers
from kgwf.spec.schedules import KINDS, following, latest
from kgwf.vocab import START_GRAPH

_PER_COMMIT = 200


def next_time(transaction: Transaction) -> datetime | None:
    """Return when the first schedule that is not paused is due."""
    records = transaction.records.find(START_GRAPH, "nextLaunch").values()
    running = (
        each for each in records if not launches.is_paused(transaction, each["workflowName"])
    )
    return min((each["nextLaunch"] for each in running), default=None)


def queue_due(transaction: Transaction, running_since: datetime) -> None:
    if (first := next_time(transaction)) and first <= transaction.now:
        for spec, start, _ in chain.from_iterable(triggers.current(transaction, k) for k in KINDS):
            if not launches.is_paused(transaction, spec.name):
                queue(transaction, spec, start, running_since)


def skip_missed(transaction: Transaction, spec: Spec, start: Start, until: datetime) -> None:
    """Move a schedule on to the last of the times that passed while nothing ran."""
    iri = triggers.record_of(spec, start)
    facts = transaction.records.get(START_GRAPH, iri)
    until = min(until, transaction.now)
    if not start.catch_up and (due := facts.get("nextLaunch")) and due < until:
        last = latest(start, facts.get("countsFrom") or due, due, until)
        transaction.records.put(START_GRAPH, iri, facts | {"nextLaunch": last})


def queue(
    transaction: Transaction,
    spec: Spec,
    start: Start,
    running_since: datetime,
    most: int | None = _PER_COMMIT,
) -> None:
    """Queue the launches of one schedule that are due."""
    skip_missed(transaction, spec, start, running_since)
    iri, queued = triggers.record_of(spec, start), 0
    facts = transaction.records.get(START_GRAPH, iri)
    due = facts.get("nextLaunch")
    while due and due <= transaction.now and queued != most:
        launches.request(transaction, spec.name, start, {"scheduledFor": due})
        facts["lastLaunch"] = due
        due, queued = following(start, facts.get("countsFrom") or due, due), queued + 1
        transaction.records.put(START_GRAPH, iri, facts | {"nextLaunch": due})
