"""Validates a spec against the language's shapes, with pySHACL."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import rdflib
from pyoxigraph import Literal
from pyshacl import validate

from kgwf.spec import language
from kgwf.spec.graph import LABEL, TYPE, Finding, Graph, Node, well_formed
from kgwf.vocab import OWN, RDF, SH, WF, XSD
from kgwf.walks import closure

_TARGETS = [SH + target for target in ("targetClass", "targetSubjectsOf", "targetObjectsOf")]
_BLANK = OWN + "blank:"
_SH = rdflib.SH
_LOCK = Lock()  # pySHACL writes to the graph of shapes, which is kept between calls


def check_shapes(graph: Graph) -> list[Finding]:
    data = rdflib.Graph(bind_namespaces="none")
    # pySHACL's report spells a blank node out with all that it reaches, so each gets an IRI.
    names = {
        node: rdflib.URIRef(node.iri or f"{_BLANK}{n}")
        for n, node in enumerate(graph.nodes.values())
    }
    written: dict[Any, Node | Literal] = {name: node for node, name in names.items()}
    used = set()
    for node in graph.nodes.values():
        for predicate, values in node.properties.items():
            if not predicate.startswith(WF) and predicate not in (TYPE, LABEL):
                continue
            used.add(predicate)
            for value in values:
                term = names[value] if isinstance(value, Node) else _literal(value)
                written[term] = value
                data.add((names[node], rdflib.URIRef(predicate), term))
        used.update(kind.iri for kind in node.classes)
    relevant = frozenset(shape for iri in used for shape in _by_target().get(iri, ()))
    # Both are parsed graphs: given text, pySHACL fetches whatever looks like a URL.
    with _LOCK:
        _, report, _ = validate(data, shacl_graph=_shapes(relevant))
    order = {node: position for position, node in enumerate(graph.nodes.values())}
    findings = set(_findings(report, written))
    return sorted(findings, key=lambda each: (order[each.node], each.message, str(each.value)))


def _findings(report: rdflib.Graph, written: dict[Any, Node | Literal]) -> Iterator[Finding]:
    for result in report.objects(None, _SH.result):
        node = written[report.value(result, _SH.focusNode)]
        # A literal where a part belongs lacks what parts need. Its owner has the better message.
        if not isinstance(node, Node) or node.is_list:
            continue
        message = str(report.value(result, _SH.resultMessage))
        path = str(report.value(result, _SH.resultPath))
        value = written.get(report.value(result, _SH.value))
        values = list(node.properties.get(path, ())) if value is None else [value]
        if message.startswith(f"wf:{path.removeprefix(WF)} takes "):
            message += f" (found {', '.join(sorted(map(node.graph.show, values[:5])))})"
        warning = report.value(result, _SH.resultSeverity) != _SH.Violation
        # Where there are too many values, the last is the one too many.
        last = values[-1] if values else None
        yield Finding(node, message, warning, path.removeprefix(WF), value=last)


def _literal(literal: Literal) -> rdflib.Literal:
    datatype = literal.datatype.value
    if literal.language or datatype == XSD + "string":
        return rdflib.Literal(literal.value, lang=literal.language)
    # rdflib parses XML literals, and logs a traceback for each literal that is ill-formed.
    if datatype.startswith(RDF) or (datatype.startswith(XSD) and not well_formed(literal)):
        datatype = OWN + "opaque"
    return rdflib.Literal(literal.value, datatype=rdflib.URIRef(datatype), normalize=False)


@cache
def _by_target() -> dict[str, list[Node]]:
    """Index the shapes by the class or property whose use makes them apply."""
    shapes = defaultdict(list)
    for shape in language.shipped("shapes").nodes.values():
        for target in (value for key in _TARGETS for value in shape.properties.get(key, ())):
            if isinstance(target, Node):
                shapes[target.iri].append(shape)
    return shapes


@lru_cache(maxsize=64)
def _shapes(relevant: frozenset[Node]) -> rdflib.Graph:
    """Build a graph of only these shapes.

    For a small spec, pySHACL's time depends on the number of shapes.
    """

    def term(value: Node | Literal) -> rdflib.term.Node:
        if isinstance(value, Literal):
            return _literal(value)
        return rdflib.URIRef(value.iri) if value.iri else rdflib.BNode(value.term.value)

    def linked(node: Node) -> Iterator[Node]:
        return (v for values in node.properties.values() for v in values if isinstance(v, Node))

    shapes = rdflib.Graph(bind_namespaces="none")
    for node in closure(relevant, linked):
        for predicate, values in node.properties.items():
            for value in values:
                shapes.add((term(node), rdflib.URIRef(predicate), term(value)))
    return shapes
