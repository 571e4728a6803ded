"""Reads a case's history from its graph, and replays it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from kgwf.case.apply import apply
from kgwf.case.events import ENABLING, Event, read_event, serial_of
from kgwf.case.state import Case
from kgwf.case.stored import Statements
from kgwf.errors import KgwfError, NotFoundError, SpecError
from kgwf.history.receipts import Sealed, seal, step_iri
from kgwf.model import Spec
from kgwf.store import Store
from kgwf.values import Iri, decode
from kgwf.vocab import CASE, EVENT, STEP, WF

# What reading and replaying can raise when the quads are not ones that the engine wrote.
NONSENSE = (
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    AssertionError,
    NotFoundError,
    SpecError,
)


class BrokenHistoryError(KgwfError):
    def __init__(self, case: str, step: int, why: str) -> None:
        super().__init__(f"case {case}, step {step}: {why}. A snapshot may hold the case whole.")
        self.step = step
        self.why = why


def by_subject(quads: Iterable[Any]) -> dict[Iri, Statements]:
    said: dict[Iri, Statements] = defaultdict(list)
    for quad in quads:
        said[Iri(quad.subject.value)].append((quad.predicate.value, decode(quad.object)))
    return dict(said)


@dataclass
class Record:
    """A case's graph as it was found in the store, before any verification."""

    id: str
    said: dict[Iri, Statements]

    @classmethod
    def read(cls, store: Store, id: str) -> Self:
        """Read a case's graph in one go, so that it consists of whole commands."""
        return cls(id, by_subject(store.match(None, None, None, CASE + id)))

    def steps(self, *, leniently: bool = False) -> Iterator[tuple[int, list[Event]]]:
        """Yield the serial and the events of each command, oldest first.

        `leniently` leaves out what cannot be read.
        """
        passed_over = NONSENSE if leniently else ()
        tasks: dict[str, Iri] = {
            subject: Iri(value)
            for subject, statements in self.said.items()
            for predicate, value in statements
            if predicate == WF + "task"
        }
        ids: dict[int, list[Iri]] = defaultdict(list)
        for subject in sorted(self.said):
            with suppress(*passed_over):
                if subject.startswith(EVENT):
                    serial = serial_of(subject)
                    ids[serial].append(subject)
                elif subject.startswith(STEP):
                    ids.setdefault(int(subject[len(STEP) :]), [])
        for serial in sorted(ids):
            events = []
            for id in ids[serial]:
                with suppress(*passed_over):
                    events.append(read_event(id, self.said[id], tasks))
            yield serial, events

    def hashes(self) -> list[str]:
        """Return the stored hash of each receipt, oldest first, without verifying it."""
        receipts = sorted(subject for subject in self.said if subject.startswith(STEP))
        return [str(dict(self.said[receipt]).get(WF + "hash", "")) for receipt in receipts]

    def _choose_task(self, case: Case, event: Event) -> None:
        """Find which wf:task an event wrote, if there are several.

        Format 1 wrote a second one for a proposed item whose task a migration then renamed.
        """
        said = self.said.get(event.subject, ())
        if len(tasks := [Iri(str(task)) for term, task in said if term == WF + "task"]) < 2:
            return
        if item := case.activities.get(event.subject):
            event.facts["task"] = item.stored_task
        else:
            known = {task.iri for task in case.layout.tasks.copy().values()}
            event.facts["task"] = next((task for task in tasks if task in known), tasks[0])

    def replay(
        self, specs: Callable[[str], Spec], case: Case | None = None
    ) -> Iterator[tuple[Case, Sealed]]:
        """Yield the case after each command, going on from `case` if one is given.

        It is always the same object, which the next command changes.
        """
        step = case.steps + 1 if case else 1
        try:
            for serial, events in self.steps():
                case = case or Case(self.id, specs(events[0].facts["version"]), specs)
                for event in events:
                    if event.type in ENABLING:
                        self._choose_task(case, event)
                    apply(case, event)
                case.postings.clear()
                sealed = seal(case, serial, events)[0]
                if self.said.get(Iri(step_iri(serial))) != [(WF + "hash", sealed.hash)]:
                    why = "its events do not give the hash on its receipt"
                    raise BrokenHistoryError(self.id, step, why)
                yield case, sealed
                step += 1
        except NONSENSE as error:
            why = f"its events cannot be replayed ({error!r:.200})"
            raise BrokenHistoryError(self.id, step, why) from None
