"""Reads a case's history from its graph, and plays it again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kgwf.errors import KgwfError, NotFoundError, SpecError
from kgwf.history.receipts import Sealed, seal, step_iri
from kgwf.model import Spec
from kgwf.runtime.apply import apply
from kgwf.runtime.events import Event, read_event, serial_of
from kgwf.runtime.state import Case
from kgwf.runtime.stored import Statements
from kgwf.values import Iri, decode
from kgwf.vocab import EVENT, STEP, WF

# What reading and replaying can raise when the quads are not ones that the engine wrote.
_NONSENSE = (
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
    """A case's graph, as found."""

    id: str
    said: dict[Iri, Statements]

    def steps(self) -> Iterator[tuple[int, list[Event]]]:
        """The serial and the events of each command, oldest first."""
        tasks: dict[str, Iri] = {
            subject: Iri(value)
            for subject, statements in self.said.items()
            for predicate, value in statements
            if predicate == WF + "task"
        }
        ids: dict[int, list[Iri]] = defaultdict(list)
        for subject in sorted(self.said):
            if subject.startswith(EVENT):
                ids[serial_of(subject)].append(subject)
            elif subject.startswith(STEP):
                ids.setdefault(int(subject[len(STEP) :]), [])
        for serial in sorted(ids):
            yield serial, [read_event(id, self.said[id], tasks) for id in ids[serial]]

    def replay(self, specs: Callable[[str], Spec]) -> Iterator[tuple[Case, Sealed]]:
        """The case after each command. It is one object, which the next command changes."""
        case, step = None, 1
        try:
            for serial, events in self.steps():
                case = case or Case(self.id, specs(events[0].facts["version"]), specs)
                for event in events:
                    apply(case, event)
                case.postings.clear()
                sealed = seal(case, serial, events)[0]
                if self.said.get(Iri(step_iri(serial))) != [(WF + "hash", sealed.hash)]:
                    why = "its events do not give the hash on its receipt"
                    raise BrokenHistoryError(self.id, step, why)
                yield case, sealed
                step += 1
        except _NONSENSE as error:
            why = f"its events cannot be replayed ({error!r:.200})"
            raise BrokenHistoryError(self.id, step, why) from None
