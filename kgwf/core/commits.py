"""Gathers the changes of one atomic commit, and hands them to the store and then to the caches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime

from kgwf.case.state import Case
from kgwf.core import checkpoints
from kgwf.core.open_store import OpenStore
from kgwf.core.records import Records
from kgwf.history.receipts import Sealed, head_lines, seal
from kgwf.knowledge.draft import Draft
from kgwf.runtime.step import Step
from kgwf.store import Delta
from kgwf.values import Iri
from kgwf.vocab import ENGINE_GRAPH, START_GRAPH, WF, XSD

_TOLD_FACTS = 50_000  # with more changed facts than this, it is quicker to look at everything
_SERIAL, _INTEGER = f'<{ENGINE_GRAPH}> <{WF}serial> "', f'"^^<{XSD}integer>'


class Commit(ABC):
    """The changes that the store has yet to see. It exists only while the engine's lock is held."""

    core: OpenStore
    now: datetime
    ticket: int | None = None

    def _begin(self) -> None:
        self.serial = self.core.serial
        self.sealed: list[Sealed] = []
        self.deltas: list[Delta] = []
        self.cases: dict[str, Case] = {}  # changed in memory, and not yet in the store
        self.stale = False  # it changes the knowledge graph
        self.afterwards: list[Callable[[], object]] = []  # to do once it has committed
        self._checkpoints: tuple[checkpoints.Checkpoint, ...] = ()
        self._actors: tuple[Iri, ...] = ()  # those that it introduces
        self._records: Records | None = None
        self._knowledge: Draft | None = None

    @property
    def knowledge(self) -> Draft:
        if self._knowledge is None:
            self._knowledge = Draft(self.core.store, self.core.last_change)
        return self._knowledge

    @property
    def records(self) -> Records:
        if self._records is None:
            self._records = Records(self.core.store)
        return self._records

    def _seal(self, step: Step) -> Sealed:
        """Give a step its receipt, and add its quads to the commit."""
        core, case = self.core, step.case
        old_head = case.head or (head_lines(case) if case.steps else ())
        self.serial += 1
        sealed, added, removed = seal(case, self.serial, step.events)
        self.sealed.append(sealed)
        case.head = head_lines(case)
        added.update(case.head)
        removed.update(old_head)
        moving = "open" in case.root.facts
        self.deltas.append(Delta(case.iri, added, removed, True, False, sealed.lines, moving))
        if step.via or (step.actor and step.actor not in core.actors.stored):
            for who in (step.actor, step.via):
                if who and who not in core.actors.stored and who not in self._actors:
                    self._actors += (who,)
                    self.deltas.append(core.actors.introduce(who))
        if case.postings:
            core.indexes.post(case.take_postings())
        if not case.steps % checkpoints.EVERY and (checkpoint := checkpoints.of(case)):
            self._checkpoints += (checkpoint,)
        return sealed

    def commit(self) -> None:
        """Commit the changes so far, and begin to gather the next."""
        if self.write():
            self._begin()

    def write(self) -> bool:
        """Commit the changes, and tell whether there were any."""
        core, deltas = self.core, self.deltas
        if self._records is not None:
            deltas += self._records.deltas()
            if any(graph == START_GRAPH for graph, _ in self._records.changed):
                core.no_start_before = None
        if self.stale:
            deltas += self.knowledge.deltas()
        if not deltas:
            return False
        if len(deltas) > len(self.sealed):  # a step's own delta never removes its case
            core.catalogue.committing(deltas)
        if self.sealed:
            old = (f"{_SERIAL}{core.serial}{_INTEGER}",) if core.serial else ()
            deltas.append(Delta(ENGINE_GRAPH, (f"{_SERIAL}{self.serial}{_INTEGER}",), old))
        deltas += core.files.holdings(deltas)
        if self.stale and self.knowledge.staging:
            self.ticket = core.store.adopt(self.knowledge.staging, deltas)
        else:
            self.ticket = core.store.append(deltas)
        self._update_caches(self.ticket)
        return True

    def _update_caches(self, ticket: int) -> None:
        core = self.core
        core.serial = self.serial
        core.indexes.commit()
        if self._actors:
            core.actors.stored.update(self._actors)
        for case in self.cases.values():
            core.cases.keep(case)
        core.subscriptions.queue(ticket, self.sealed)
        if self.afterwards:
            core.afterwards += self.afterwards
        if self.stale:
            core.last_change = self.knowledge.last
            self._note_changed_facts()
            core.afterwards.append(self._after_knowledge())
        core.catalogue.committed(self.cases, self.deltas, self.serial)
        for checkpoint in self._checkpoints:
            core.catalogue.keep(checkpoint)
        if core.sleepers:
            core.wake()
        core.waiters.note_commit(self.cases.values(), core.indexes, self.now)

    @abstractmethod
    def _after_knowledge(self) -> Callable[[], object]:
        """Give the work that follows a change of the knowledge graph."""

    def _note_changed_facts(self) -> None:
        core, facts = self.core, self.knowledge.edit.facts()
        if core.actors.update(facts):
            core.watches.queues.forget()
        if core.changed_facts is None or len(core.changed_facts) + len(facts) > _TOLD_FACTS:
            core.changed_facts = None
        else:
            core.changed_facts |= facts

    def roll_back(self) -> None:
        """Drop the changes from the caches. The store has not seen them."""
        for id in self.cases:
            self.core.cases.drop(id)
        self.core.indexes.roll_back()
        self.core.watches.settle(committed=False)
        if self.deltas or self._records is not None:
            self.core.specs.forget_current()
            self.core.rules.forget()
        self._begin()
