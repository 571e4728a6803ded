"""Converts rdflib's terms and graphs. Whoever has one has imported rdflib, so this never does."""

import re
import sys
from typing import Any

from pyoxigraph import Literal, NamedNode

from kgwf.vocab import NODE


def is_term(given: object) -> bool:
    return type(given) is not str and _is_a(given, "Identifier") and isinstance(given, str)


def is_graph(given: object) -> bool:
    return _is_a(given, "Graph")


def _is_a(given: object, name: str) -> bool:
    module = sys.modules.get("rdflib.graph" if name == "Graph" else "rdflib.term")
    return isinstance(given, getattr(module, name, ()))


def known_node(label: str) -> NamedNode | None:
    """Give the IRI of a blank node that `Engine.graph` has labelled, or None for any other."""
    return NamedNode(f"{NODE}{label[1:]}") if re.fullmatch("n[0-9a-f]{32}", label) else None


def term(given: Any) -> NamedNode | Literal:
    """Convert an rdflib term to Oxigraph's, or raise a ValueError that says why it has none."""
    text = str(given)
    if _is_a(given, "BNode") and (node := known_node(text)):
        return node
    if not (_is_a(given, "URIRef") or _is_a(given, "Literal")):
        raise ValueError(
            f"an rdflib.{type(given).__name__} names nothing outside its own graph or query; "
            "give a URIRef or a Literal"
        )
    try:
        if _is_a(given, "URIRef"):
            return NamedNode(text)
        if given.language:
            return Literal(text, language=given.language)
        return Literal(text, datatype=given.datatype and NamedNode(str(given.datatype)))
    except ValueError as error:
        raise ValueError(f"{given!r:.200} is no valid RDF term ({error})") from None


def turtle(graph: Any) -> str:
    """Write a graph with a triple to a line, in order, and each literal spelt as it is."""
    try:
        text = graph.serialize(format="nt")
    except Exception as error:  # rdflib raises the bare class for an IRI that it cannot write
        raise ValueError(f"the rdflib.Graph cannot be written: {error!s:.200}") from None
    return "".join(f"{line}\n" for line in sorted(set(text.split("\n"))) if line)
