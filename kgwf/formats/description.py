"""Builds descriptions: lists of properties and values that a reader turns into triples."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from kgwf.formats.xml import Element
from kgwf.values import Duration, Value, encode, lexical
from kgwf.vocab import RDF, RDFS, WF

# A nested description is a blank node. A property is the name of a wf: term, or else an IRI.
Term: TypeAlias = "str | bool | int | Literal | NamedNode | Description"
Description: TypeAlias = list[tuple[str, Term]]

_FOREIGN = {"a": RDF + "type", "label": RDFS + "label", "comment": RDFS + "comment"}


def wf(name: str) -> NamedNode:
    return NamedNode(WF + name)


def literal(value: Value) -> Literal:
    if isinstance(value, str):
        return Literal(str(value))
    text = value.written() if isinstance(value, Duration) else lexical(value)
    return Literal(text, datatype=NamedNode(encode(value).rpartition("^^")[2][1:-1]))


def remarks(name: str, label: str, *documented: Element) -> Description:
    """Return a label, unless it only repeats the name, and the first documentation given."""
    label = " ".join(label.split())
    comments = [text for element in documented if (text := element.word("documentation"))]
    description: Description = [("label", label)] if label not in ("", name) else []
    return description + [("comment", re.sub(r"\n\s+", "\n", text)) for text in comments[:1]]


def triples(subject: NamedNode | BlankNode, description: Description) -> Iterator[Triple]:
    for name, term in description:
        predicate = NamedNode(_FOREIGN.get(name, name if ":" in name else WF + name))
        if isinstance(term, list):
            part = BlankNode()
            yield Triple(subject, predicate, part)
            yield from triples(part, term)
        else:
            yield Triple(subject, predicate, literal(term) if isinstance(term, str | int) else term)
