"""Gives facts as an rdflib graph. It is imported late, as rdflib is slow to load."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import rdflib
from pyoxigraph import NamedNode

from kgwf.errors import DataError
from kgwf.knowledge.facts import triples
from kgwf.vocab import NODE, XSD

_NODE = re.compile(rf"{NODE}([0-9a-f]{{32}})")


def to_graph(facts: Iterable[str]) -> rdflib.Graph:
    """Make a graph of facts. Each literal is spelt as in its fact, and each blank node is one."""
    graph, facts = rdflib.Graph(), list(facts)
    node = cache(_node)
    for fact, triple in zip(facts, triples(facts), strict=True):
        subject, predicate, value = triple
        if fact.endswith(">>"):
            raise DataError(
                f"rdflib cannot hold the triple term in {fact:.200}; use `graph_text` to get it"
            )
        term = node(value.value) if type(value) is NamedNode else _literal(value, fact)
        graph.add((node(subject.value), node(predicate.value), term))
    return graph


def _node(iri: str) -> rdflib.term.IdentifiedNode:
    blank = _NODE.fullmatch(iri)
    return rdflib.BNode(f"n{blank[1]}") if blank else rdflib.URIRef(iri)


def _literal(value: Any, fact: str) -> rdflib.Literal:
    if not value.language:
        datatype = None if value.datatype.value == XSD + "string" else value.datatype.value
        return rdflib.Literal(value.value, datatype=datatype, normalize=False)
    literal = rdflib.Literal(value.value, value.language)
    # The tag as it was written. rdflib knows no directions, but writes one that is in the tag.
    literal._language = fact.rpartition("@")[2]
    return literal


def iri_of(node: Any) -> str:
    """Give the IRI of a named node, or of a blank node from `to_graph`."""
    return NODE + node[1:] if isinstance(node, rdflib.BNode) else str(node)
