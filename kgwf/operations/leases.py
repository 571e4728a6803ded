"""Hands automated items to workers, and fires the timers that are due."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from time import monotonic

from kgwf import views
from kgwf.clock import sleep
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.core.indexes import Entry
from kgwf.core.texts import checked_text, later
from kgwf.core.transaction import Transaction
from kgwf.core.viewing import item_view
from kgwf.errors import DataError, StoreError
from kgwf.operations import breakers
from kgwf.operations.commands import command
from kgwf.runtime import items as decide
from kgwf.runtime.parts import case_id_of
from kgwf.runtime.timers import fire_timer

THIS_PROCESS = "kgwf"  # the worker's name for handlers that the engine runs itself


@contextmanager
def isolated(core: Core, part: str) -> Iterator[Transaction]:
    """A transaction of background work, in which one broken case stops no other."""
    try:
        with core.transaction(wait=False) as transaction:
            yield transaction
    except StoreError:
        raise
    except Exception as error:
        core.set_aside(case_id_of(part), error)


def _first(core: Core, entries: list[Entry]) -> Entry | None:
    return next((entry for entry in entries if case_id_of(entry[1]) not in core.broken), None)


def fire_due_timers(core: Core) -> int:
    """In the order of their deadlines, across all cases. The caller waits for the disk."""
    fired, now = 0, core.now()
    while True:
        with core.lock:
            entry = _first(core, core.indexes.find("due", None))
            if entry is None or entry[0][0] > now:
                return fired
            with isolated(core, entry[1]) as transaction:
                case = finding.find_case(core, case_id_of(entry[1]))
                timer = case.timers[entry[1]]
                transaction.step(case, lambda step: fire_timer(step, timer))  # noqa: B023
                fired += 1


def next_deadline(core: Core) -> datetime | None:
    """When a timer is due, or a breaker with items behind it allows a trial."""
    with core.transaction(wait=False) as transaction:
        entry = _first(core, core.indexes.find("due", None))
        moments = [entry[0][0]] if entry else []
        for queue in core.indexes["readyFor"]:
            if task := queue.partition("\n")[2]:
                until = breakers.state(transaction, task).get("openUntil")
                moments += [until] if until and until > transaction.now else []
        return min(moments, default=None)


def next_ready(core: Core, handlers: Collection[str]) -> tuple[str, str] | None:
    """The handler and the IRI of the item that has been ready longest. Hold the lock."""
    best: tuple[Entry, str] | None = None
    for queue, entries in core.indexes["readyFor"].items():
        handler, _, task = queue.partition("\n")
        entry = _first(core, entries) if handler in handlers else None
        if entry is None or (best and best[0] < entry):
            continue
        if task:
            with core.transaction(wait=False) as transaction:
                if breakers.room(transaction, task) == 0:
                    continue
        best = entry, handler
    return (best[1], best[0][1]) if best else None


def take(core: Core, iri: str, worker: str, duration: timedelta | None) -> views.Item | None:
    """Lease a ready item, unless a timer or incident comes first. The caller waits for the disk."""
    taken = None
    with isolated(core, iri) as transaction:
        case = finding.find_case(core, case_id_of(iri))
        transaction.fire_overdue(case)
        item = case.activities.get(iri)  # type: ignore[call-overload]
        if item and "readyFor" in item.facts:
            transaction.step(case, lambda step: decide.lease(step, item, worker, duration))
            if "lease" in item.facts:
                if item.task.breaker:
                    breakers.note_lease(transaction, item.task.iri, item.id)
                taken = item_view(core, case, item)
    return taken


def lease(
    core: Core,
    handlers: list[str],
    worker: str,
    *,
    duration: timedelta = timedelta(minutes=5),
    limit: int = 1,
    wait: timedelta = timedelta(),
) -> list[views.Item]:
    """Take up to `limit` ready items of these handlers, waiting up to `wait` for the first.

    Give `item.lease` to `complete` or `fail`. When a lease runs out, the item is offered again,
    and a result with the old lease is refused.
    """
    worker = checked_text(worker, "a worker's name")
    if worker == THIS_PROCESS:
        raise DataError(f"the name '{THIS_PROCESS}' is the engine's own; give the worker another")
    if isinstance(handlers, str) or later(core.now(), duration, "`duration`") <= core.now():
        raise DataError("give a list of handler names, and a duration above zero")
    give_up = monotonic() + wait.total_seconds()
    taken: list[views.Item] = []
    with core.wakeful() as wake:
        while True:
            fire_due_timers(core)
            with core.lock:
                wake.clear()
                while len(taken) < limit and (ready := next_ready(core, handlers)):
                    taken += filter(None, [take(core, ready[1], worker, duration)])
            core.finish()
            if taken or core.closing or monotonic() >= give_up:
                return taken
            sleep(core.clock, wake, next_deadline(core), give_up - monotonic())


def extend_lease(
    core: Core, item_id: str, lease: str, duration: timedelta = timedelta(minutes=5)
) -> views.Receipt:
    """Let a lease run for `duration` from now."""
    later(core.now(), duration, "`duration`")
    return command(
        core, item_id, ("item",), None, lambda s, i: decide.extend_lease(s, i, lease, duration)
    )


def end_lease(core: Core, item_id: str, lease: str) -> views.Receipt:
    """Give a leased item back undone. That uses up no attempt."""
    return command(core, item_id, ("item",), None, lambda s, i: decide.end_lease(s, i, lease))
