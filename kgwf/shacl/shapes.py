"""Reads a graph of shapes, one shape at a time as validation needs it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

from pyoxigraph import Literal, NamedNode, Quad, Triple

from kgwf.shacl.constraints import Constraint, ShapesGraph, constraints_of
from kgwf.shacl.facts import FIRST, Facts, Match, ShapeError, Term, among, sh
from kgwf.shacl.paths import ANY, CLASSES, Path, Read, read_path
from kgwf.shacl.sparql import Select
from kgwf.shacl.targets import Target, targets_in
from kgwf.vocab import SH

_TRUE = Literal(True)
_COMPARED = (sh("hasValue"), FIRST)


@dataclass(frozen=True)
class Link:
    """A constraint that checks each value against other shapes."""

    parameter: str  # such as "node" or "xone"
    shapes: tuple[Term, ...]
    # For sh:qualifiedValueShape, the shapes after the first are those a value must not have.
    least: int | None = None
    most: int | None = None


@dataclass(frozen=True)
class Shape:
    path: Path | None = None
    constraints: tuple[Constraint, ...] = ()
    links: tuple[Link, ...] = ()
    severity: Term = sh("Violation")  # noqa: RUF009
    message: str | None = None
    reads: tuple[Read, ...] = ()  # of its own; its links lead to more


class Shapes:
    """The shapes in a source of triples that does not change. Threads may share it.

    `typed` says that the shapes and the data have kept datatypes such as xsd:int. `untyped`
    has the exceptions, each a shape and the name of one of its parameters.
    """

    def __init__(
        self, source: Match, *, typed: bool = False, untyped: Collection[tuple[Term, str]] = ()
    ) -> None:
        self.facts = Facts(source)
        self._graph = ShapesGraph(self.facts, typed=typed)
        self._untyped = dict.fromkeys(untyped, ShapesGraph(self.facts, typed=False))
        self._shapes: dict[Term, Shape] = {}
        self._paths: dict[Term, Path] = {}

    @classmethod
    def as_written(
        cls, triples: Iterable[Triple | Quad], untyped: Collection[tuple[Term, str]] = ()
    ) -> Self:
        """Read shapes in which sh:hasValue and sh:in keep their literals as they were written."""
        written: dict[Term, list[Triple]] = defaultdict(list)
        others = []
        for each in triples:
            if each.predicate in _COMPARED and isinstance(each.object, Literal):
                written[each.subject].append(Triple(each.subject, each.predicate, each.object))
            else:
                others.append(each)
        respelt = among(others)

        def match(subject: Any, predicate: Any, object: Any) -> Iterator[Triple | Quad]:
            yield from respelt(subject, predicate, object)
            for each in chain(*written.values()) if subject is None else written.get(subject, ()):
                if predicate in (None, each.predicate) and object in (None, each.object):
                    yield each

        return cls(match, typed=True, untyped=untyped)

    def __getitem__(self, node: Term) -> Shape:
        if node not in self._shapes:
            try:
                self._shapes[node] = self._read(node)
            except RecursionError:
                raise ShapeError("one of its paths is nested too deeply, or in itself") from None
        return self._shapes[node]

    @cached_property
    def targets(self) -> list[Target]:
        return list(targets_in(self.facts))

    def goals(self, data: Facts) -> list[tuple[Term, Term]]:
        """Give each shape that has targets with each of its focus nodes."""
        return list({(t.shape, node): None for t in self.targets for node in t.nodes(data)})

    def _read(self, node: Term) -> Shape:
        facts = self.facts
        if facts.value(node, sh("deactivated")) == _TRUE:
            return Shape()
        names = {str(predicate)[1:-1] for _, predicate, _ in facts.triples(node, None, None)}
        parameters = sorted(name.removeprefix(SH) for name in names if name.startswith(SH))
        given = facts.value(node, sh("path"))
        path = None if given is None else read_path(facts, given, self._paths)
        message = self._message(node)
        graphs = {name: self._untyped.get((node, name), self._graph) for name in parameters}
        own = [each for name in parameters for each in constraints_of(graphs[name], node, name)]
        queries = [
            Select(facts, each, node, path, self._message(each) or message)
            for each in facts.objects(node, sh("sparql"))
            if facts.value(each, sh("deactivated")) != _TRUE
        ]
        return Shape(
            path,
            (*own, *queries),
            tuple(link for name in parameters for link in self._links(node, name)),
            facts.value(node, sh("severity")) or Shape.severity,
            message,
            (*self._reads(node, path), *(read for query in queries for read in query.reads)),
        )

    def _reads(self, node: Term, path: Path | None) -> Iterator[Read]:
        """Yield the reads of a shape's path, and of its constraints of SHACL Core."""
        steps = () if path is None else (path,)
        if steps:
            yield Read(steps)
        if self.facts.objects(node, sh("class")):
            yield Read((*steps, CLASSES))
        if self.facts.objects(node, sh("closed")):
            yield Read((*steps, ANY))
        for parameter in ("equals", "disjoint", "lessThan", "lessThanOrEquals"):
            others = self.facts.objects(node, sh(parameter))
            yield from (Read((other,)) for other in others if isinstance(other, NamedNode))

    def _links(self, node: Term, parameter: str) -> Iterator[Link]:
        for given in self.facts.objects(node, sh(parameter)):
            if parameter in ("property", "node", "not"):
                yield Link(parameter, (given,))
            elif parameter in ("and", "or", "xone"):
                yield Link(parameter, tuple(self.facts.members(given)))
            elif parameter == "qualifiedValueShape":
                least, most = (self._count(node, f"qualified{end}Count") for end in ("Min", "Max"))
                yield Link(parameter, (given, *self._siblings(node, given)), least, most)

    def _count(self, node: Term, parameter: str) -> int | None:
        count = self.facts.value(node, sh(parameter))
        return int(count.value) if isinstance(count, Literal) else None

    def _siblings(self, node: Term, own: Term) -> list[Term]:
        facts = self.facts
        if facts.value(node, sh("qualifiedValueShapesDisjoint")) != _TRUE:
            return []
        return [
            sibling
            for parent in facts.subjects(sh("property"), node)
            for property in facts.objects(parent, sh("property"))
            for sibling in facts.objects(property, sh("qualifiedValueShape"))
            if sibling != own
        ]

    def _message(self, node: Term) -> str | None:
        """Choose the message without a language, else the English one, else the first."""
        ranked = sorted(
            (bool(message.language), (message.language or "")[:2] != "en", message.value)
            for message in self.facts.objects(node, sh("message"))
            if isinstance(message, Literal)
        )
        return ranked[0][2] if ranked else None
