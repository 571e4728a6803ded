"""Runs a command as a transaction: decide, apply, seal with a receipt, commit all or nothing."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from kgwf.case.parts import Part, case_id_of
from kgwf.case.state import Case
from kgwf.case.timer_loop import TimerLoop
from kgwf.core import acting, constraints
from kgwf.core.case_cache import DamagedCaseError
from kgwf.core.commits import Commit
from kgwf.core.open_store import OpenStore
from kgwf.errors import Violation
from kgwf.history.receipts import Sealed
from kgwf.knowledge.facts import Edit
from kgwf.knowledge.view import Knowledge
from kgwf.runtime.flow.settle import settle
from kgwf.runtime.flow.timers import fire_timer
from kgwf.runtime.step import Step
from kgwf.store import Store
from kgwf.store.forking import refuse_child
from kgwf.system import tracing
from kgwf.system.clock import Clock
from kgwf.values import Duration, Iri
from kgwf.views import Item

Handler = Callable[[Item], object]

Decision = Callable[[Step], object]


class Reactions(NamedTuple):
    """The callbacks for effects that reach beyond one case. `services.reactions` supplies them."""

    step: Callable[["Transaction", Step], None]  # after each step has settled; may add to it
    timer: Callable[["Core", Step, Part], bool]  # True if it acts in place of the runtime
    knowledge: Callable[["Core"], None]  # after a commit that changed the knowledge graph
    starts: Callable[["Core"], int]  # makes some launches that are due, and spreads signals
    next_start: Callable[["Core"], datetime | None]  # when `starts` next has something to do


class Core(OpenStore):
    """An open store that runs transactions. Each operation takes it as its first argument."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        *,
        reactions: Reactions,
        snapshots: Path,
        default_timeout: Duration | None,
        max_open_cases: int | None,
    ) -> None:
        super().__init__(
            store,
            clock,
            snapshots=snapshots,
            default_timeout=default_timeout,
            max_open_cases=max_open_cases,
        )
        self.reactions = reactions
        self.runs: list[datetime] = []  # when each `run` or `work` that is under way began
        self.handlers: dict[str, Handler] = {}
        self.follow_on_steps: Counter[str] = Counter()  # by case, since a caller's command
        self._following = self._caught_up = False
        self.open_transaction: Transaction | None = None
        self._writer: int | None = None  # the thread that has it open

    @property
    def in_transaction(self) -> bool:
        """Whether this thread has a transaction open."""
        return self._writer == threading.get_ident()

    def known(self) -> Knowledge:
        """Give the knowledge with the open transaction's edits. Call it with the lock held."""
        transaction = self.open_transaction
        return transaction.knowledge.known if transaction else Knowledge(self.store)

    def violations(self, edit: Edit, before: Knowledge | None = None) -> list[Violation]:
        """Give the violations that an edit would add. Call it with the lock held."""
        now = self.open_transaction.now if self.open_transaction else self.now()
        return constraints.added_by(self.store, before or self.known(), edit, now)

    def begin_anew(self) -> None:
        """Have the next `catch_up` look at everything, as another process may have led."""
        self._caught_up = False
        self.afterwards.clear()

    def catch_up(self) -> None:
        """Do the work that follows a commit, in case an earlier process died before doing it."""
        with self.lock, self.budget:
            if not self._caught_up:
                self._caught_up = True
                self.afterwards.append(lambda: self.reactions.knowledge(self))
                self._do_afterwards()

    def _do_afterwards(self) -> None:
        """Run the work that follows a commit, in commits of its own.

        Such work concerns other cases, or needs to see the commit.
        """
        if self._following or self.open_transaction:
            return
        self._following = True
        try:
            while self.afterwards:
                self.afterwards.popleft()()
        finally:
            self._following = False
            self.follow_on_steps.clear()

    def case(self, id: str) -> Case | None:
        """Return the case with this id, or None. Call it with the lock held."""
        changed = self.open_transaction.cases.get(id) if self.open_transaction else None
        return changed or self.cases.get(id)

    def sound_case(self, iri: str) -> Case | None:
        """Return the case of this case or part, or None if it is gone or damaged."""
        try:
            return self.case(case_id_of(iri))
        except DamagedCaseError as error:
            self.set_aside(case_id_of(iri), error)
            return None

    def sound_cases(self, iris: Iterable[str]) -> Iterator[Case]:
        """Give the case of each of these cases or parts, skipping any that is damaged."""
        return filter(None, map(self.sound_case, iris))

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator["Transaction"]:
        """Open a transaction that commits atomically, or join the one that is open.

        Without `wait`, call `finish` later.
        """
        refuse_child()
        self.refuse_in_hook()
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
        self.budget.begin()
        try:
            transaction = self.open_transaction = Transaction(self, self.now())
            self._writer = threading.get_ident()
            yield transaction
            transaction.write()
            self.watches.settle(committed=True)
        except BaseException as error:
            if transaction:
                transaction.roll_back()
            if not isinstance(error, Exception) and not self.store.failed:
                # Ctrl-C may have come between the store taking a commit and the caches noting it.
                self.indexes.forget()
                self.last_change = self.changed_facts = self.no_start_before = None
                self.serial = self.stored_serial()
                self.catalogue.lose_track(self.serial)
            raise
        finally:
            self.open_transaction = self._writer = None
            try:
                if self.afterwards:
                    self._do_afterwards()
            finally:
                try:
                    self.store.note_seen()
                    self.budget.end()
                finally:
                    self.lock.release()
            # Even a refusal may rest on what others have committed and not yet synced.
            if wait:
                self.finish()

    def finish(self) -> None:
        """Wait for the disk outside the lock, so that threads share an fsync."""
        if threading.get_ident() not in (self._writer, self._hooked):  # else its caller will
            self.store.sync()
            self.subscriptions.tell()

    @contextmanager
    def inspecting(self) -> Iterator["Transaction"]:
        """Open a transaction for a view that reads the engine's records.

        It commits nothing, so a hook may use it.
        """
        with self.reading():
            yield self.open_transaction or Transaction(self, self.now())


class Transaction(Commit):
    """Runs steps, and gathers them into one atomic commit."""

    core: Core

    def __init__(self, core: Core, now: datetime) -> None:
        self.core = core
        self.now = now
        self.nesting = 0
        self._begin()

    def conclude(self) -> None:
        """Commit unless part of a larger command, so that the answer is made during the wait."""
        if not self.nesting:
            self.commit()

    def fire(self, case: Case, timer: Part) -> None:
        """Fire one timer, as a step of its own."""
        intercepts = partial(self.core.reactions.timer, self.core)
        self.step(case, lambda step: fire_timer(step, timer, intercepts))

    def fire_overdue(self, case: Case) -> None:
        """Fire the case's overdue timers.

        They come before any command, and stay fired even if that command is refused.
        """
        if not case.timers:
            return
        alone = not (self.nesting or self.deltas or self.stale or self._records is not None)
        while (timer := case.next_timer()) and timer.facts["due"] <= max(self.now, case.updated_at):
            self.fire(case, timer)
            if alone:
                self.commit()
            elif self.stale:
                return  # work that waits for the commit would be postponed for ever

    def step(self, case: Case, decide: Decision, actor: Iri | None = None) -> Sealed | None:
        """Run one command on one case, with all that follows from it.

        Return None if it emitted no event.
        """
        core, began = self.core, perf_counter()
        step = Step(case, core, self.serial + 1, self.now, actor)
        step.stale, step.via = self.stale, acting.via(core.actors, actor)
        if (touched := tracing.touched.get()) is not None:
            touched[case.id] = case.spec.name
        try:
            decide(step)
            if step.touched:
                settle(step)
            core.reactions.step(self, step)
        finally:
            if step.events:
                self.cases[case.id] = case
        if not step.events:
            return None
        sealed = self._seal(step)
        if step.events[0].type in ("TimerFired", "ReminderDue"):
            case.timer_loop = case.timer_loop or TimerLoop()
            case.timer_loop.note(step.events, step.now, perf_counter() - began)
        if case.timer_loop and not case.timer_loop.goes_on(case.timers):
            case.timer_loop = None
        return sealed

    def _after_knowledge(self) -> Callable[[], object]:
        return partial(self.core.reactions.knowledge, self.core)
