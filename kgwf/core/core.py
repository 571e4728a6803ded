"""An open store, with the lock and the caches that every operation goes through."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from kgwf.clock import Clock
from kgwf.core.actors import Actors
from kgwf.core.cases import Cases, DamagedCaseError
from kgwf.core.indexes import Indexes
from kgwf.core.specs import Specs
from kgwf.core.subscriptions import Subscriptions
from kgwf.core.transaction import Transaction
from kgwf.runtime.parts import Part, case_id_of
from kgwf.runtime.state import Case
from kgwf.runtime.step import Step
from kgwf.store import Result, Store
from kgwf.values import Duration, decode
from kgwf.views import Item
from kgwf.vocab import ENGINE_GRAPH, WF

Handler = Callable[[Item], object]
# Runs after each step has settled, and may add to it.
FollowUp = Callable[[Transaction, Step], None]


class Core:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        *,
        follow_ups: tuple[FollowUp, ...],
        snapshots: Path,
        default_timeout: Duration | None,
        max_open_cases: int | None,
    ) -> None:
        self.store = store
        self.clock = clock
        self.follow_ups = follow_ups
        self.snapshots = snapshots
        self.default_timeout = default_timeout
        self.max_open_cases = max_open_cases
        # One lock across read, decide and write, since Oxigraph has no transactions to offer.
        self.lock = threading.RLock()
        self.specs = Specs(store)
        self.cases = Cases(store, self.specs)
        self.indexes = Indexes(store)
        self.actors = Actors(store)
        self.subscriptions = Subscriptions(store, self.actors.name)
        self.handlers: dict[str, Handler] = {}
        self.sleepers: set[threading.Event] = set()
        self.closing = False
        self.troubles: dict[str, str] = {}  # for `health`, by who reports them
        self.swept_at: datetime | None = None  # when expired records were last removed
        self.broken: dict[str, str] = {}  # the cases that background work passes over, and why
        counted = store.match(ENGINE_GRAPH, WF + "serial", None, ENGINE_GRAPH)
        self.serial = int(str(decode(counted[0].object))) if counted else 0
        self.open_transaction: Transaction | None = None
        self._writer: int | None = None  # the thread that has it open

    def now(self) -> datetime:
        now = self.clock.now()
        if now.tzinfo is UTC:
            return now
        return now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)

    def answer(self, query: str) -> Result:
        return self.store.query(query)

    def intercepts(self, step: Step, timer: Part) -> bool:
        return False

    def catch_up(self) -> None:
        pass

    def case(self, id: str) -> Case | None:
        """Call it with the lock held."""
        changed = self.open_transaction.cases.get(id) if self.open_transaction else None
        return changed or self.cases.get(id)

    def sound_cases(self, iris: Iterable[str]) -> Iterator[Case]:
        """The case of each of these cases or parts. A damaged one must not hide the others."""
        for iri in iris:
            try:
                if case := self.case(case_id_of(iri)):
                    yield case
            except DamagedCaseError as error:
                self.set_aside(case_id_of(iri), error)

    def set_aside(self, case_id: str, error: Exception) -> None:
        if case_id not in self.broken:
            logging.getLogger("kgwf").error("case %s is passed over", case_id, exc_info=error)
        self.broken[case_id] = str(error) or repr(error)

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator[Transaction]:
        """One atomic commit; within another it is part of that. Without `wait`, `finish` later."""
        self.lock.acquire()
        if outer := self.open_transaction:
            outer.nesting += 1
            try:
                yield outer
            finally:
                outer.nesting -= 1
                self.lock.release()
            return
        transaction = None
        try:
            transaction = self.open_transaction = Transaction(self, self.now())
            self._writer = threading.get_ident()
            yield transaction
            transaction.commit()
        except BaseException:
            if transaction:
                transaction.roll_back()
            raise
        finally:
            self.open_transaction = self._writer = None
            self.lock.release()
            # Even a refusal may rest on what others have committed and not yet synced.
            if wait:
                self.finish()

    def finish(self) -> None:
        """Wait for the disk outside the lock, so that threads share an fsync."""
        if self._writer != threading.get_ident():  # else an outer transaction will do it
            self.store.sync()
            self.subscriptions.tell()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """What is read from the caches within is on disk by the end."""
        with self.lock:
            yield
        self.store.sync()

    @contextmanager
    def wakeful(self) -> Iterator[threading.Event]:
        """An event that each commit sets, so that no one who waits for work has to poll."""
        wake = threading.Event()
        with self.lock:
            self.sleepers.add(wake)
        try:
            yield wake
        finally:
            with self.lock:
                self.sleepers.discard(wake)

    def wake(self) -> None:
        for sleeper in list(self.sleepers):
            sleeper.set()
