"""Reads the targets of shapes, which say what their focus nodes are."""

from collections.abc import Iterator
from typing import NamedTuple

from pyoxigraph import NamedNode

from kgwf.shacl.facts import TYPE, Facts, Term, sh
from kgwf.shacl.paths import CLASSES, Path, inverse
from kgwf.vocab import OWL, RDFS

_KINDS = ("targetNode", "targetClass", "targetSubjectsOf", "targetObjectsOf")


class Target(NamedTuple):
    shape: Term
    kind: str  # the local name of the property, such as "targetClass"
    term: Term

    @property
    def path(self) -> Path | None:
        """The path from a node to the triples that decide whether it is included."""
        if self.kind == "targetClass":
            return CLASSES
        if self.kind == "targetNode" or not isinstance(self.term, NamedNode):
            return None
        return self.term if self.kind == "targetSubjectsOf" else inverse(self.term)

    def nodes(self, data: Facts) -> list[Term]:
        """Give its focus nodes, some perhaps twice."""
        match self.kind:
            case "targetNode":
                return [self.term]
            case "targetClass":
                return list(data.instances(self.term))
            case "targetSubjectsOf":
                return data.subjects(self.term, None)
        return data.objects(None, self.term)

    def includes(self, data: Facts, node: Term) -> bool:
        match self.kind:
            case "targetNode":
                return node == self.term
            case "targetClass":
                return data.is_instance(node, self.term)
            case "targetSubjectsOf":
                return bool(data.objects(node, self.term))
        return any(found == node for _, _, found in data.triples(None, self.term, node))


def targets_in(shapes: Facts) -> Iterator[Target]:
    """Yield the declared targets, and those of shapes that are classes too."""
    for kind in _KINDS:
        yield from (Target(s, kind, term) for s, _, term in shapes.triples(None, sh(kind), None))
    classes = (NamedNode(RDFS + "Class"), NamedNode(OWL + "Class"))
    for kind in ("NodeShape", "PropertyShape"):
        for shape in shapes.subjects(TYPE, sh(kind)):
            if any(shapes.is_instance(shape, each) for each in classes):
                yield Target(shape, "targetClass", shape)
