"""Holds what an open store keeps in memory: its locks and its caches.

The order of all locks is in docs/architecture.md.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from kgwf import limits
from kgwf.core.actors import Actors
from kgwf.core.case_cache import Cases
from kgwf.core.catalogue import Catalogue
from kgwf.core.files import Files
from kgwf.core.indexes import Indexes
from kgwf.core.rules import Rulebooks
from kgwf.core.sessions import Sessions
from kgwf.core.specs import Specs
from kgwf.core.subscriptions import Subscriptions
from kgwf.core.vitals import Vitals
from kgwf.core.waiters import Waiters
from kgwf.core.watches import Watches
from kgwf.errors import ConflictError, NotFoundError
from kgwf.expressions.budget import Budget
from kgwf.expressions.querying import QueryRunner
from kgwf.knowledge.changes import Record
from kgwf.model import Spec
from kgwf.runtime.host import Hook
from kgwf.store import Result, Store
from kgwf.store.forking import refuse_child
from kgwf.system.clock import Clock
from kgwf.values import Duration, Iri, decode
from kgwf.views import Proposal
from kgwf.vocab import ENGINE_GRAPH, WF


class Relay(Protocol):
    """Passes items on to other processes.

    It watches their leases itself, so these have no timer.
    """

    def explain(self, handler: str) -> str:
        """Say what a ready item waits for, as a sentence without its subject."""


class OpenStore:
    """The locks and caches of an open store. It is the `Host` that the runtime asks."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        *,
        snapshots: Path,
        default_timeout: Duration | None,
        max_open_cases: int | None,
    ) -> None:
        self.store = store
        self.clock = clock
        self.snapshots = snapshots
        self.default_timeout = default_timeout
        self.max_open_cases = max_open_cases
        # One lock across read, decide and write, since Oxigraph has no transactions to offer.
        self.lock = threading.RLock()
        # Keeps long work on the archive apart, while commands go on. See `archive`.
        self._archiving = threading.RLock()
        self._archivist: int | None = None  # the thread that has it
        self.specs = Specs(store)
        self.cases = Cases(store, self.specs)
        self.indexes = Indexes(store)
        self.sessions = Sessions(store, self.now)
        self.actors = Actors(store, self.sessions)
        self.files = Files(store, store.content, self.lock, clock.now)
        self.watches = Watches(store)
        self.subscriptions = Subscriptions(store, self.actors.name)
        self.hooks: dict[str, Hook] = {}
        self.rules = Rulebooks(store)
        self.budget, self.asker = Budget(), QueryRunner()
        self._hooked: int | None = None  # the thread that is in a hook
        self.reviewed: int | None = None  # `actors.changes` when conditions were last asked
        self.slots: set[Any] = set()  # see `handlers.jobs`
        self.relay: Relay | None = None
        self.sleepers: set[threading.Event] = set()
        store.alarms.append(partial(_wake, self.sleepers))  # so that `work` ends with the error
        self.waiters = Waiters()  # unlike sleepers, they hear only of what concerns them
        store.alarms.append(self.waiters.ring)
        self.closing = False
        self.troubles: dict[str, str] = {}  # for `health`, by who reports them
        self.journal_problems: Callable[[], list[str]] = list
        self.resumed_at: datetime | None = None  # after the loss of a leader or of the database
        self.vitals = Vitals()
        self.afterwards: deque[Callable[[], object]] = deque()  # the work that follows commits
        self.no_start_before: datetime | None = None  # None if the next start must be looked up
        self.swept_at: datetime | None = None  # when expired records were last removed
        self.broken: dict[str, str] = {}  # the cases that background work passes over, and why
        self.last_change: Record | None = None  # of the knowledge graph, once it has been read
        # The facts that have changed since these were last taken. None stands for any.
        self.changed_facts: set[str] | None = None
        self.serial = self.stored_serial()
        self.catalogue = Catalogue(store, self.cases, self.serial, self.broken)

    def stored_serial(self) -> int:
        counted = self.store.match(ENGINE_GRAPH, WF + "serial", None, ENGINE_GRAPH)
        return int(str(decode(counted[0].object))) if counted else 0

    def now(self) -> datetime:
        now = self.clock.now()
        if now.tzinfo is UTC:
            return now
        return now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)

    def answer(self, query: str) -> Result:
        with self.lock, self.budget:
            asked = [] if self.watches.asked is None else self.watches.asked
            asked.append(None)  # which stays if it fails
            result = self.asker.answer(self.store, query)
            asked[-1] = query
            return result

    def holdings(self, person: Iri) -> int:
        return len(self.indexes.find("holder", person))

    def fell_in_outage(self, deadline: datetime) -> bool:
        # Workers need a moment to find the leader again.
        moment = timedelta(seconds=limits.LEASE_SECONDS)
        return self.resumed_at is not None and deadline <= self.resumed_at + moment

    def workflow(self, name: str) -> Spec:
        return self.specs.named(name)

    def call_hook(self, name: str, proposal: Proposal) -> object:
        if name not in self.hooks:
            raise NotFoundError(f"it is not registered; use `@engine.hook({name!r})`")
        outer, self._hooked = self._hooked, threading.get_ident()
        calling, self.vitals.hook = self.vitals.hook, (name, monotonic())
        try:
            return self.hooks[name](proposal)
        finally:
            self._hooked, self.vitals.hook = outer, calling

    def refuse_in_hook(self) -> None:
        """Refuse a call made from a hook, which runs under the lock in the middle of a command."""
        if self._hooked == threading.get_ident():
            raise ConflictError("a hook may read from the engine, but not command it")

    def refuse_in_archive(self) -> None:
        """Refuse a call made from a progress callback, since that runs under the archive lock."""
        if self._archivist == threading.get_ident():
            raise ConflictError(
                "this thread is in the middle of a snapshot or a removal; call this afterwards"
            )

    @contextmanager
    def archive(self, *, closing: bool = False) -> Iterator[None]:
        """Hold the lock for snapshots, pruning, erasing, compacting and closing.

        It is taken before `lock`. A thread that already holds `lock`, as in a hook, may be keeping
        this lock's holder from finishing, so that thread waits only for a bounded time.
        """
        refuse_child()
        if not closing:
            self.refuse_in_archive()
        out_of_order = self.lock._is_owned()  # type: ignore[attr-defined]
        if not self._archiving.acquire(timeout=limits.LOCK_WAIT_SECONDS if out_of_order else -1):
            raise ConflictError(
                "a snapshot or a removal is under way, and a hook cannot wait for it, since it "
                "holds the engine's lock. Call this from a subscriber or a handler."
            )
        outer, self._archivist = self._archivist, threading.get_ident()
        try:
            yield
        finally:
            self._archivist = outer
            self._archiving.release()

    def set_aside(self, case_id: str, error: Exception) -> None:
        if case_id not in self.broken:
            logging.getLogger("kgwf").error("case %s is passed over", case_id, exc_info=error)
        self.broken[case_id] = str(error) or repr(error)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Hold the lock to read the caches, then wait until what was read is on disk."""
        refuse_child()
        with self.lock, self.budget:
            yield
            self.store.note_seen()
        self.store.sync()

    def wake(self) -> None:
        _wake(self.sleepers)


def _wake(sleepers: set[threading.Event]) -> None:
    for sleeper in sleepers.copy():
        sleeper.set()
