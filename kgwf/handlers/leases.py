"""Hands automated items to workers, and fires the timers that are due."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from kgwf import limits, views
from kgwf.case.parts import case_id_of
from kgwf.core import finding
from kgwf.core.core import Core, Transaction
from kgwf.core.indexes import Entry
from kgwf.core.viewing import item_view
from kgwf.core.vitals import Taken
from kgwf.errors import StoreError
from kgwf.handlers import breakers
from kgwf.handlers.jobs import RELAYED, THIS_PROCESS, Job
from kgwf.runtime.commands import items as decide
from kgwf.runtime.flow import failures
from kgwf.system.clock import Wake
from kgwf.values import Iri


class Ready(NamedTuple):
    handler: str
    guarded: str  # its task's IRI, if that has a breaker
    iri: Iri


@contextmanager
def wakeful(core: Core) -> Iterator[threading.Event]:
    """Give an event that each commit sets, so that no one who waits for work has to poll."""
    wake = Wake()
    core.sleepers.add(wake)
    try:
        yield wake
    finally:
        core.sleepers.discard(wake)


@contextmanager
def isolated(core: Core, part: str) -> Iterator[Transaction]:
    """Open a transaction for background work, in which one broken case stops no other."""
    try:
        with core.transaction(wait=False) as transaction:
            yield transaction
    except StoreError:
        raise
    except Exception as error:
        core.set_aside(case_id_of(part), error)


def first_sound(core: Core, entries: Iterable[Entry]) -> Entry | None:
    for entry in entries:
        if case_id_of(entry[1]) not in core.broken:
            return entry
    return None


def fire_due_timers(core: Core, most: int | None = None) -> int:
    """Fire due timers by their deadlines, across all cases. The caller waits for the disk."""
    fired, now = 0, core.now()
    while fired != most:
        with core.lock:
            entry = first_sound(core, core.indexes.find("due", None))
            if entry is None or entry[0][0] > now:
                break
            with isolated(core, entry[1]) as transaction:
                case = finding.find_case(core, case_id_of(entry[1]))
                transaction.fire(case, case.timers[entry[1]])
                fired += 1
    return fired


def next_deadline(core: Core, looked: datetime) -> datetime | None:
    """Return when a timer is next due, or a breaker next allows a trial.

    A trial counts only if it was not allowed when the caller `looked`.
    """
    with core.transaction(wait=False) as transaction:
        entry = first_sound(core, core.indexes.find("due", None))
        moments = [entry[0][0]] if entry else []
        for queue in core.indexes["readyFor"]:
            if task := queue.partition("\n")[2]:
                until = breakers.state(transaction, task).get("openUntil")
                moments += [until] if until and until > looked else []
        return min(moments, default=None)


def next_ready(
    core: Core, handlers: Collection[str], doubtful: Mapping[str, int] | None = None
) -> Ready | None:
    """Find the item that has been ready longest.

    `doubtful` counts the calls under way, by task. Hold the lock.
    """
    best: tuple[Entry, Ready] | None = None
    for queue, entries in core.indexes["readyFor"].items():
        handler, _, task = queue.partition("\n")
        entry = first_sound(core, entries) if handler in handlers else None
        if entry is None or (best and best[0] < entry):
            continue
        if task:
            with core.transaction(wait=False) as transaction:
                if not breakers.admits(transaction, task, entry[1], (doubtful or {}).get(task, 0)):
                    continue
        best = entry, Ready(handler, task, entry[1])
    return best[1] if best else None


def take(core: Core, iri: Iri, worker: str, duration: timedelta | None) -> views.Item | None:
    """Lease a ready item, unless a timer or incident comes first. The caller waits for the disk."""
    taken = None
    with isolated(core, iri) as transaction:
        case = finding.find_case(core, case_id_of(iri))
        transaction.fire_overdue(case)
        item = case.activities.get(iri)
        if item and "readyFor" in item.facts:
            transaction.step(case, lambda step: decide.lease(step, item, worker, duration))
            if "lease" in item.facts and iri in case.activities:
                if item.task.breaker:
                    breakers.note_lease(transaction, item.task.iri, item.id)
                transaction.conclude()
                taken = item_view(core, case, item)
                core.vitals.asked[str(taken.handler)] = transaction.now
                if worker == THIS_PROCESS:
                    core.vitals.taken_here = transaction.now
                elif not duration or duration.total_seconds() <= limits.HANDLER_SECONDS:
                    _note_taken(core, iri, Taken(taken.lease, transaction.now))
    return taken


def _note_taken(core: Core, iri: Iri, taken: Taken) -> None:
    """Note when a remote worker began, and now and then forget the leases that have ended."""
    known, leased = core.vitals.taken, core.indexes["worker"].values()
    known[iri] = taken
    if len(known) > 2 * sum(map(len, leased)):
        core.vitals.taken = {i: known[i] for entries in leased for _, i in entries if i in known}


def give_back(core: Core, job: Job) -> None:
    with isolated(core, job.iri) as transaction:
        case = finding.find_case(core, case_id_of(job.iri))
        transaction.step(case, lambda step: step.emit("LeaseEnded", case.activities[job.iri]))


def lose(core: Core, iri: Iri, *, inherited: bool = False) -> None:
    """Record that the worker that has this item has vanished.

    An `inherited` lease is from before this process led, so the change of leader may be the cause.
    """
    end = failures.interrupt if inherited and core.store.is_shared else failures.lose_lease
    if case_id_of(iri) not in core.broken:
        with isolated(core, iri) as transaction:
            case = finding.find_case(core, case_id_of(iri))
            if (item := case.activities.get(iri)) and "lease" in item.facts:
                transaction.step(case, lambda step: end(step, item))


def take_up_orphans(core: Core) -> None:
    """Free the items of a process before this one, or of an interrupted run. Hold the lock."""
    leased = list(core.indexes.find("worker", THIS_PROCESS))
    if not core.relay:
        leased += core.indexes.find("worker", RELAYED)
    in_hand = {job.iri for slot in core.slots for job in slot.jobs}
    for iri in [iri for _, iri in leased if iri not in in_hand]:
        lose(core, iri, inherited=True)
