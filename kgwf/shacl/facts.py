"""Reads a data graph through a function that matches triples, within a deadline."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, Store, Triple

from kgwf.errors import KgwfError
from kgwf.vocab import NODE, RDF, RDFS, SH
from kgwf.walks import closure

TYPE = NamedNode(RDF + "type")
SUBCLASS = NamedNode(RDFS + "subClassOf")
FIRST, REST, NIL = (NamedNode(RDF + name) for name in ("first", "rest", "nil"))

Term = NamedNode | BlankNode | Literal | Triple
# Gives the triples or quads that fit a subject, a predicate and an object, of which any may be
# None. It may repeat a triple.
Match = Callable[[Any, Any, Any], Iterable[Triple | Quad]]


class ShapeError(KgwfError):
    """A shape could not be evaluated, so there is no verdict."""


class PatternError(ShapeError):
    """An sh:pattern is no regular expression."""


class OverrunError(ShapeError):
    """A validation has passed its deadline."""


class Deadline:
    """A time limit that the work checks for itself, between short steps."""

    def __init__(self, seconds: float = math.inf, each: float = 0, most: float = math.inf) -> None:
        self._seconds, self._each, self._most = seconds, each, most
        self._end = time.monotonic() + seconds
        self.granted = 0.0

    def grant(self, things: int) -> None:
        """Allow `each` seconds more for each of so many things to check, up to `most` in all."""
        more = max(min(things * self._each, self._most - self._seconds), 0)
        self.granted += more
        self._seconds += more
        self._end += more

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise OverrunError(f"it takes more than {self._seconds:g} s")

    def remaining(self) -> float:
        return self._end - time.monotonic()


class Facts:
    """The union of some sources of triples, in which each triple counts once."""

    def __init__(
        self, *sources: Match, deadline: Deadline | None = None, now: Literal | None = None
    ) -> None:
        self.now = now  # what NOW() gives in sh:sparql
        self._sources = sources
        self.deadline = deadline or Deadline()

    def triples(
        self, subject: Term | None, predicate: Term | None, object: Term | None
    ) -> list[tuple[Term, Term, Term]]:
        self.deadline.check()
        if isinstance(subject, Literal | Triple) or not isinstance(predicate, NamedNode | None):
            return []
        found: dict[tuple[Term, Term, Term], None] = {}
        for source in self._sources:
            for triple in source(subject, predicate, object):
                self.deadline.check()
                found[triple.subject, triple.predicate, triple.object] = None
        return list(found)

    def objects(self, subject: Term | None, predicate: Term) -> list[Term]:
        return [object for _, _, object in self.triples(subject, predicate, None)]

    def subjects(self, predicate: Term, object: Term | None) -> list[Term]:
        return [subject for subject, _, _ in self.triples(None, predicate, object)]

    def value(self, subject: Term, predicate: Term) -> Term | None:
        return next(iter(self.objects(subject, predicate)), None)

    def members(self, head: Term) -> list[Term]:
        """Give the members of an RDF list."""
        cells: dict[Term, Term] = {}
        while head != NIL:
            first, rest = self.value(head, FIRST), self.value(head, REST)
            if first is None or rest is None or head in cells:
                raise ShapeError("one of its lists does not end in rdf:nil")
            cells[head], head = first, rest
        return list(cells.values())

    def instances(self, of: Term) -> Iterator[Term]:
        for each in closure([of], lambda above: self.subjects(SUBCLASS, above)):
            yield from self.subjects(TYPE, each)

    def is_instance(self, node: Term, of: Term) -> bool:
        return of in closure(self.objects(node, TYPE), lambda below: self.objects(below, SUBCLASS))


def among(triples: Iterable[Triple | Quad]) -> Match:
    """Make a source of these triples, with literals spelt as the store on disk spells them."""
    store = Store()
    store.extend(Quad(triple.subject, triple.predicate, triple.object) for triple in triples)
    # A list, since Oxigraph's iterator must not pass to another thread.
    return lambda *pattern: list(store.quads_for_pattern(*pattern))


def is_blank(term: Term) -> bool:
    """Tell whether a term is a blank node, or the IRI that one was given when it was loaded."""
    if isinstance(term, NamedNode):
        return term.value.startswith(NODE)
    return isinstance(term, BlankNode)


def sh(name: str) -> NamedNode:
    return NamedNode(SH + name)
