"""Facts as lines of text, and edits of them.

A fact is a triple in N-Triples without the final dot. Its literal is spelt as it was given, and
its blank nodes have become IRIs. A knowledge graph is known here by its plain name.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from pyoxigraph import Quad, RdfFormat, Triple, parse, serialize

_CHUNK = 20_000


def fact(triple: Triple) -> str:
    return str(triple)


def triples(facts: Iterable[str]) -> list[Triple]:
    """Parse facts, in their order."""
    return [quad.triple for quad in parse(" .\n".join([*facts, ""]), RdfFormat.N_TRIPLES)]


def facts_of(statements: Iterable[Triple] | Iterable[Quad]) -> Iterator[list[str]]:
    """Write triples as facts, some thousands at a time. Oxigraph leaves out a quad's graph."""
    remaining: Iterator[Any] = (each.triple if type(each) is Quad else each for each in statements)
    while text := serialize(islice(remaining, _CHUNK), format=RdfFormat.N_TRIPLES):
        yield text.decode().split(" .\n")[:-1]


def subject_of(fact: str) -> str:
    """Give the IRI of a fact's subject."""
    return fact[1 : fact.index(">")]


@dataclass
class Edit:
    """The facts to add to each graph and to remove from it. The later call wins for a fact."""

    added: dict[str, set[str]] = field(default_factory=dict)
    removed: dict[str, set[str]] = field(default_factory=dict)

    def add(self, name: str, facts: Iterable[str]) -> None:
        _move(set(facts), name, self.removed, self.added)

    def remove(self, name: str, facts: Iterable[str]) -> None:
        _move(set(facts), name, self.added, self.removed)

    def update(self, later: "Edit") -> None:
        for name, facts in later.removed.items():
            self.remove(name, facts)
        for name, facts in later.added.items():
            self.add(name, facts)

    def names(self) -> list[str]:
        """List the graphs that it changes."""
        return sorted(
            {name for name, facts in chain(self.added.items(), self.removed.items()) if facts}
        )

    def facts(self) -> set[str]:
        return set().union(*self.added.values(), *self.removed.values())

    def __bool__(self) -> bool:
        return any(self.added.values()) or any(self.removed.values())


def _move(facts: set[str], name: str, out: dict[str, set[str]], into: dict[str, set[str]]) -> None:
    if name in out:
        out[name] -= facts
    if facts:
        into.setdefault(name, set()).update(facts)
