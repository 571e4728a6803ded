"""Reads and follows SHACL's property paths. pySHACL's own walk gives up on a path that is nested or
very long.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pyoxigraph import NamedNode

from kgwf import limits
from kgwf.shacl.facts import FIRST, SUBCLASS, TYPE, Facts, ShapeError, Term, sh
from kgwf.walks import closure

_UNARY = ("inversePath", "zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath")


@dataclass(frozen=True, eq=False, repr=False)
class Compound:
    kind: str  # "sequence", "any", or the local name of a property such as sh:inversePath
    parts: tuple["Path", ...]


Path = NamedNode | Compound

ANY = Compound("any", ())  # one step by any property
CLASSES = Compound("sequence", (TYPE, Compound("zeroOrMorePath", (SUBCLASS,))))
_MARKS = {"zeroOrMorePath": "*", "oneOrMorePath": "+", "zeroOrOnePath": "?"}


class Read(NamedTuple):
    """The triples along some steps, on which a verdict rests."""

    steps: tuple[Path, ...]
    start: NamedNode | None = None  # where they begin, if not at the focus node
    anywhere: bool = False  # whether they begin at every node


def inverse(path: Path) -> Path:
    return Compound("inversePath", (path,))


def sequence(*steps: Path) -> Path:
    return Compound("sequence", steps)


def read_path(shapes: Facts, node: Term, known: dict[Term, Path]) -> Path:
    """Read the path at a node. `known` keeps a part that is used many times from being reread."""
    if isinstance(node, NamedNode):
        return node
    if node not in known:
        if shapes.value(node, FIRST) is not None:
            kind, parts = "sequence", shapes.members(node)
        elif (choices := shapes.value(node, sh("alternativePath"))) is not None:
            kind, parts = "alternativePath", shapes.members(choices)
        else:
            kind = next((kind for kind in _UNARY if shapes.objects(node, sh(kind))), "")
            parts = shapes.objects(node, sh(kind))
        if not parts:
            raise ShapeError("one of its values of sh:path is no path")
        known[node] = Compound(kind, tuple(read_path(shapes, part, known) for part in parts))
    return known[node]


def follow(data: Facts, path: Path, start: Iterable[Term], backwards: bool = False) -> list[Term]:
    """Give the nodes that a path reaches from any of these, each once."""
    data.deadline.check()
    nodes = list(start)
    if isinstance(path, NamedNode):
        steps = (data.subjects(path, n) if backwards else data.objects(n, path) for n in nodes)
        return list(dict.fromkeys(node for step in steps for node in step))
    if path is ANY:
        ends = ((None, None, n) if backwards else (n, None, None) for n in nodes)
        return list({t[0 if backwards else 2]: None for end in ends for t in data.triples(*end)})
    inner = path.parts[0]
    match path.kind:
        case "sequence":
            for part in reversed(path.parts) if backwards else path.parts:
                nodes = follow(data, part, nodes, backwards)
            return nodes
        case "inversePath":
            return follow(data, inner, nodes, not backwards)
        case "alternativePath":
            nodes = [node for part in path.parts for node in follow(data, part, nodes, backwards)]
            return list(dict.fromkeys(nodes))
        case "zeroOrOnePath":
            return list(dict.fromkeys([*nodes, *follow(data, inner, nodes, backwards)]))
        case "oneOrMorePath":
            nodes = follow(data, inner, nodes, backwards)
    return list(closure(nodes, lambda node: follow(data, inner, [node], backwards)))


def first_step(path: Path | None) -> NamedNode | None:
    """Give the property that a path, or a sequence of them, begins with."""
    while isinstance(path, Compound) and path.kind == "sequence":
        path = path.parts[0]
    return path if isinstance(path, NamedNode) else None


def properties(path: Path) -> set[NamedNode | None]:
    """Give the properties that decide which nodes a path joins. None stands for all of them."""

    def named(part: Path) -> set[NamedNode | None]:
        if isinstance(part, NamedNode):
            return {part}
        return {None} if part is ANY else {name for each in part.parts for name in named(each)}

    return {None} if may_be_empty(path) else named(path)


def may_be_empty(path: Path) -> bool:
    if isinstance(path, NamedNode):
        return False
    test = all if path.kind == "sequence" else any
    return path.kind.startswith("zeroOr") or test(map(may_be_empty, path.parts))


def path_text(path: Path) -> str:
    """Write a path as SPARQL does."""
    if isinstance(path, NamedNode):
        return str(path)
    parts = [str(p) if isinstance(p, NamedNode) else f"({path_text(p)})" for p in path.parts]
    text = ("/" if path.kind == "sequence" else "|").join(parts)
    if len(text) > limits.EXPRESSION_CHARACTERS:  # a part that is used twice doubles it
        raise ShapeError("one of its paths is too long")
    return "^" * (path.kind == "inversePath") + text + _MARKS.get(path.kind, "")
