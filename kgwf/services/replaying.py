"""Replays a stored case: a stretch from the checkpoint before it, or all from its launch."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, count

from kgwf.case.earlier_work import EarlierWork, earlier_work
from kgwf.case.events import Event, event_iri, read_event
from kgwf.case.state import Case
from kgwf.core import checkpoints
from kgwf.core.core import Core, Transaction
from kgwf.core.finding import find_case
from kgwf.errors import KgwfError, StoreError
from kgwf.history.receipts import Sealed, step_iri
from kgwf.history.replay import NONSENSE, Record, by_subject
from kgwf.store import Store
from kgwf.values import Iri
from kgwf.vocab import CASE, STEP, WF


@dataclass
class _Stretch(Record):
    """Some steps of a case, which are read from the store only when a replay comes to them."""

    store: Store
    serials: Iterator[int]
    until: datetime | None

    def steps(self, *, leniently: bool = False) -> Iterator[tuple[int, list[Event]]]:
        tasks: dict[str, Iri] = {}
        for serial in self.serials:
            self._read(step_iri(serial))
            events = []
            for id in (event_iri(serial, position) for position in count()):
                if not self._read(id):
                    break
                item = dict(self.said[id]).get(WF + "item")
                if isinstance(item, Iri) and item not in tasks and self._read(item, WF + "task"):
                    tasks[item] = Iri(str(self.said[item][0][1]))
                events.append(read_event(id, self.said[id], tasks))
            if self.until and events[0].at > self.until:
                return
            yield serial, events

    def _read(self, subject: str, predicate: str | None = None) -> bool:
        quads = self.store.match(subject, predicate, None, CASE + self.id)
        self.said |= by_subject(quads)
        return bool(quads)


def _serials(store: Store, graph: str, after: int, last: int, steps: int) -> Iterator[int]:
    """Yield the serials of a case's steps after this one.

    It tries each next serial, and turns to the list of all receipts before that has cost as much.
    """
    tried = min(last, after + max(steps // 4, 2 * checkpoints.EVERY))
    for serial in range(after + 1, tried + 1):
        if store.match(step_iri(serial), WF + "hash", None, graph):
            yield serial
    if tried < last:
        receipts = by_subject(store.match(None, WF + "hash", None, graph))
        serials = (int(iri[len(STEP) :]) for iri in receipts if iri.startswith(STEP))
        yield from sorted(serial for serial in serials if tried < serial <= last)


def from_checkpoint(
    core: Core, case_id: str, first: int | datetime, last: int | datetime | None
) -> tuple[Case, list[Sealed]] | None:
    """Replay from before `first` up to `last`, or to the end, and give the case and those steps.

    None means that the whole history must be replayed, which also reports whatever is wrong.
    """
    try:
        with core.reading():
            live = find_case(core, case_id)
            steps, serial = live.steps, live.serial
            if core.open_transaction or not core.catalogue.is_built:
                return None
            if isinstance(first, int) and not checkpoints.EVERY < first <= steps:
                return None
            start = core.catalogue.ask(True, checkpoints.before, live.id, first)
        if start is None:
            return None
        case, found = start.case(core.specs), []
        case.launcher = live.launcher
        serials = _serials(core.store, live.iri, start.serial, serial, steps)
        until = last if isinstance(last, datetime) else None
        for _, sealed in _Stretch(live.id, {}, core.store, serials, until).replay(core.specs, case):
            found.append(sealed)
            if sealed.step in (last, steps):
                return case, found
        return (case, found) if found and until else None
    except StoreError:
        raise
    except (KgwfError, SyntaxError, *NONSENSE):
        return None


def from_launch(core: Core, record: Record) -> Iterator[tuple[Case, Sealed]]:
    """Replay a whole history, and keep the checkpoints that it passes, which may be missing."""
    for case, sealed in record.replay(core.specs):
        if not sealed.step % checkpoints.EVERY and (checkpoint := checkpoints.of(case)):
            with core.lock:
                # Nothing may come back of a case that has been erased meanwhile.
                if core.store.match(step_iri(sealed.serial), WF + "hash", None, case.iri):
                    core.catalogue.keep(checkpoint)
        yield case, sealed


def work_so_far(transaction: Transaction, case: Case) -> EarlierWork | None:
    """Replay the stored steps of a case, and those that the transaction has added, if it can."""
    core = transaction.core
    added = (step.events for step in transaction.sealed if step.case == case.id)
    try:
        stored = (events for _, events in Record.read(core.store, case.id).steps())
        return earlier_work(case.id, chain.from_iterable(chain(stored, added)), core.specs)
    except NONSENSE:
        return None
