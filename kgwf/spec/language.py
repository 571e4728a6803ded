"""Reads the language as ontology/ and shapes/ define it.

Every Turtle file in those folders counts.
"""

from functools import cache

from pyoxigraph import Literal, RdfFormat, parse

from kgwf.spec.graph import Graph, Node
from kgwf.system import resources
from kgwf.vocab import SH, WF

_SCHEMA = "https://schema.org/"
_HIDDEN_LABEL = "http://www.w3.org/2004/02/skos/core#hiddenLabel"


@cache
def shipped(folder: str) -> Graph:
    files = sorted((resources.ROOT / folder).glob("*.ttl"))
    parsers = (parse(path=file, format=RdfFormat.TURTLE, rename_blank_nodes=True) for file in files)
    return Graph((quad.triple for parser in parsers for quad in parser), {})


@cache
def terms() -> dict[str, Node]:
    """Return every term that the ontology defines, by its local name."""
    return {node.wf: node for node in shipped("ontology").nodes.values() if node.wf}


@cache
def authoring_properties() -> frozenset[str]:
    """Return the properties that a spec may use, which are those that a shape checks."""
    shapes = shipped("shapes").nodes.values()
    paths = (path for shape in shapes for path in shape.properties.get(SH + "path", ()))
    return frozenset(path.wf for path in paths if isinstance(path, Node) and path.wf)


@cache
def authoring_classes() -> frozenset[str]:
    return frozenset(kind for term in authoring_properties() for kind in domain(term))


@cache
def authoring_values() -> frozenset[str]:
    """Return the terms that a spec may use as values, such as wf:XOR and wf:end."""
    in_shapes = {node.wf for node in shipped("shapes").nodes.values() if node.wf}
    return frozenset(in_shapes - authoring_properties() - authoring_classes() | {"end", "continue"})


def _classes(term: str, predicate: str) -> tuple[str, ...]:
    values = terms()[term].properties.get(predicate, ()) if term in terms() else ()
    return tuple(value.iri.removeprefix(WF) for value in values if isinstance(value, Node))


@cache
def domain(term: str) -> tuple[str, ...]:
    """Return the classes that may have this property, or none if any node may have it."""
    return _classes(term, _SCHEMA + "domainIncludes")


def part_class(term: str) -> str | None:
    """Return the class that a property's values implicitly have, such as "Timer" for wf:timer."""
    return next(iter(_classes(term, _SCHEMA + "rangeIncludes")), None)


def spellings(names: frozenset[str]) -> dict[str, str]:
    """Map each of these terms, and each word that people try in its place, to the term."""
    return {
        word.value: name
        for name in sorted(names & terms().keys())
        for word in terms()[name].properties.get(_HIDDEN_LABEL, ())
        if isinstance(word, Literal)
    } | {name: name for name in names}
