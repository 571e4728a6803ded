"""Reads what a task's SHACL shape says about the field for each variable."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from kgwf.model import Wording
from kgwf.spec.graph import LAST, by_language
from kgwf.values import decode, to_python
from kgwf.vocab import OWN, RDF, RDFS, SH, VAR

_DASH = "http://datashapes.org/dash#"
_LONG = 200  # characters, from which a sh:maxLength means long text


@dataclass
class Hint:
    wording: Wording = field(default_factory=Wording)
    order: Decimal = LAST
    required: bool = False
    long: bool = False
    choices: list[Any] | None = None  # sh:in
    kind: str | None = None  # sh:class
    datatype: str | None = None  # sh:datatype, which types the field of an undeclared variable
    default: Any = None  # sh:defaultValue, with which such a field begins


class _Shapes:
    def __init__(self, text: str) -> None:
        self._said: dict[tuple[Any, str], list[Any]] = defaultdict(list)
        for quad in parse(text, RdfFormat.N_TRIPLES):
            self._said[quad.subject, quad.predicate.value].append(quad.object)

    def terms(self, shapes: list[Any], *predicates: str) -> list[Any]:
        return [t for shape in shapes for p in predicates for t in self._said.get((shape, p), ())]

    def values(self, shapes: list[Any], predicate: str) -> list[Any]:
        return [decode(term) for term in self.terms(shapes, predicate)]

    def numbers(self, shapes: list[Any], predicate: str) -> list[Decimal]:
        return [Decimal(v) for v in self.values(shapes, predicate) if isinstance(v, int | Decimal)]

    def members(self, cell: Any) -> Iterator[Any]:
        seen = set()
        while cell not in seen and (first := self.terms([cell], RDF + "first")):
            seen.add(cell)
            yield first[0]
            cell = next(iter(self.terms([cell], RDF + "rest")), None)

    def with_parts(self, shape: Any) -> list[Any]:
        """List a shape and those that must hold with it, unless they are deactivated."""
        found, waiting, seen = [], [shape], {shape}
        for each in waiting:  # the list grows during the loop
            if True not in self.values([each], SH + "deactivated"):
                found.append(each)
                listed = (m for cell in self.terms([each], SH + "and") for m in self.members(cell))
                parts = [p for p in (*self.terms([each], SH + "node"), *listed) if p not in seen]
                seen.update(parts)
                waiting += parts
        return found


@lru_cache(maxsize=256)
def hints(shape: str | None) -> dict[str, Hint]:
    """Give the hints of a `Task.shape`, by the name of their variable."""
    shapes = _Shapes(shape or "")
    whole = shapes.with_parts(NamedNode(OWN + "shape"))
    about: dict[str, list[Any]] = defaultdict(list)
    for each in (*whole, *shapes.terms(whole, SH + "property")):
        for path in shapes.terms([each], SH + "path"):
            if isinstance(path, NamedNode) and path.value.startswith(VAR):
                about[unquote(path.value.removeprefix(VAR))] += shapes.with_parts(each)
    return {name: _hint(shapes, nodes) for name, nodes in about.items()}


def _hint(shapes: _Shapes, nodes: list[Any]) -> Hint:
    lesser = {SH + "Warning", SH + "Info"}
    binding = [n for n in nodes if lesser.isdisjoint(shapes.values([n], SH + "severity"))]
    lists = [
        [to_python(decode(m)) for m in shapes.members(cell) if isinstance(m, NamedNode | Literal)]
        for cell in shapes.terms(binding, SH + "in")
    ]
    classes = (c.value for c in shapes.terms(binding, SH + "class") if isinstance(c, NamedNode))
    return Hint(
        Wording(
            by_language(shapes.terms(nodes, SH + "name", RDFS + "label")),
            by_language(shapes.terms(nodes, SH + "description", RDFS + "comment")),
        ),
        order=min(shapes.numbers(nodes, SH + "order"), default=LAST),
        required=any(shapes.numbers(binding, SH + "minCount")),
        long=any(most >= _LONG for most in shapes.numbers(nodes, SH + "maxLength"))
        or False in shapes.values(nodes, _DASH + "singleLine"),
        choices=[c for c in lists[0] if all(c in other for other in lists)] if lists else None,
        kind=min(classes, default=None),
        datatype=min((str(t) for t in shapes.values(binding, SH + "datatype")), default=None),
        default=next(map(to_python, shapes.values(nodes, SH + "defaultValue")), None),
    )
