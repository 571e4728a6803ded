"""Computes a workflow's version and its graph in the store, and compiles it back from there.

The content of a version is whatever the workflow reaches. A blank node is known by a hash of its
own content, so neither labels, order, layout nor syntax matter.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from kgwf.errors import SpecError, StoreError
from kgwf.model import Spec
from kgwf.spec.compiler import UNVERSIONED, Compiled, compile_workflow
from kgwf.spec.graph import LABEL, TYPE, Graph, Node, quoted
from kgwf.spec.task_shapes import SHAPE_LINKS
from kgwf.vocab import PREFIXES, SPEC, WF
from kgwf.walks import closure

# Their values are data, or have versions of their own, and so are not part of the content.
_OUTSIDE = {WF + term for term in ("default", "namespace", "type", "rules")}
_PREFIX = WF + "prefix"
_DEFINED_AS = WF + "definedAs"
_UNVERSIONED = SPEC + UNVERSIONED


def draft(workflow: Node) -> Compiled:
    """Compile a workflow before its version is known."""
    return compile_workflow(workflow, UNVERSIONED)


def content(roots: Iterable[Node]) -> list[Node]:
    """Return the roots, and every node that they reach."""

    def parts(node: Node) -> Iterable[Node]:
        return (v for p, v in _statements(node) if isinstance(v, Node) and _is_part(p, v))

    return list(closure(roots, parts))


def _is_part(predicate: str, value: Node) -> bool:
    if not value.iri:
        return predicate != _PREFIX
    inside = predicate.startswith(WF) and predicate not in (*_OUTSIDE, _PREFIX)
    inside = inside or predicate in SHAPE_LINKS
    return inside and bool(value.properties) and value.wf is None


def _statements(node: Node) -> Iterable[tuple[str, Node | Literal]]:
    for predicate, values in node.properties.items():
        if predicate != _PREFIX:
            yield from ((predicate, value) for value in values)


def _literal(literal: Literal) -> str:
    # Written here, since the library's own way of escaping may change between its releases.
    if literal.language:
        return f"{quoted(literal.value)}@{literal.language}"
    plain = literal.datatype == Literal("").datatype
    return quoted(literal.value) + ("" if plain else f"^^<{literal.datatype.value}>")


def _digest(lines: Iterable[str]) -> str:
    return sha256("\n".join(sorted(set(lines))).encode()).hexdigest()


def _identities(nodes: list[Node]) -> dict[Node, str]:
    """Return a hash for each node: of its IRI, or of a blank node's content."""
    known = {node: _digest([node.iri]) for node in nodes if node.iri}

    def spell(value: Node | Literal) -> str:
        return _literal(value) if isinstance(value, Literal) else value.iri or known.get(value, "")

    entered = set()
    stack = [(node, False) for node in nodes if not node.iri]
    while stack:
        node, ready = stack.pop()
        if ready:
            known[node] = _digest(
                f"{predicate} {spell(value)}" for predicate, value in _statements(node)
            )
        elif node not in entered:
            entered.add(node)
            stack.append((node, True))
            values = (value for _, value in _statements(node) if isinstance(value, Node))
            stack += ((value, False) for value in values if not value.iri)
        elif node not in known:
            node.refuse("these blank nodes refer to one another in a circle; give one an IRI")
    return known


def identify(compiled: Compiled) -> tuple[str, list[str]]:
    """Return the version of a drafted workflow, and the triple lines of its graph."""
    workflow = compiled.layouts[0].net
    nodes = content([workflow, *compiled.regions])
    identities = _identities(nodes)
    # Paths below the spec's own IRI. A task that two nets share has one in each.
    paths: dict[Node, list[str]] = {}
    for layout in compiled.layouts:
        scoped = [(layout.net, layout.node)]
        scoped += [(task, layout.node_of("task", task.name)) for task in layout.tasks]
        scoped += [(place, layout.node_of("place", place.name)) for place in layout.conditions]
        for node, iri in scoped:
            paths.setdefault(node, []).append(iri.removeprefix(_UNVERSIONED))
    for node in nodes:
        paths.setdefault(node, [f"#{identities[node][:24]}"])
    prefixes = {
        name: iri for name, iri in compiled.spec.prefixes.items() if PREFIXES.get(name) != iri
    }

    def lines(spec: str) -> Iterable[str]:
        yield f"<{spec}> <{TYPE}> <{WF}Spec>"
        yield f"<{spec}> <{WF}workflow> <{workflow.iri}>"
        for name, namespace in prefixes.items():
            part = f"<{spec}#{_digest([_PREFIX + name])[:24]}>"
            yield f"<{spec}{paths[workflow][0]}> <{_PREFIX}> {part}"
            yield f"{part} <{WF}name> {quoted(name)}"
            yield f"{part} <{WF}namespace> {quoted(namespace)}"
        for node in nodes:
            for path in paths[node]:
                if node.iri:
                    yield f"<{spec}{path}> <{_DEFINED_AS}> <{node.iri}>"
                for predicate, value in _statements(node):
                    if isinstance(value, Literal):
                        yield f"<{spec}{path}> <{predicate}> {_literal(value)}"
                    elif _is_part(predicate, value):
                        yield f"<{spec}{path}> <{predicate}> <{spec}{paths[value][0]}>"
                    else:
                        yield f"<{spec}{path}> <{predicate}> <{value.iri}>"

    version = _digest(lines(_UNVERSIONED))[:16]
    return version, sorted(set(lines(SPEC + version)))


def labels(compiled: Compiled) -> list[str]:
    """Return names and labels on the author's own IRIs, as triple lines."""
    lines = set()
    for layout in compiled.layouts:
        for node in (layout.net, *layout.tasks):
            lines.add(f"<{node.iri}> <{WF}name> {quoted(node.name)}")
            if node.label is not None:
                lines.add(f"<{node.iri}> <{LABEL}> {quoted(node.label)}")
    return sorted(lines)


def restore(version: str, quads: Iterable[Quad]) -> Spec:
    """Compile a version again from its stored graph, without validating it again."""
    workflow = workflow_of(version, quads)
    spec = compile_workflow(workflow, version).spec
    # A value that cannot be read is left out, and a task must not run without its guard.
    if unread := [finding.problem() for finding in workflow.graph.findings if finding.term]:
        raise SpecError(f"the stored version {version} of '{spec.name}'", unread)
    return spec


def workflow_of(version: str, quads: Iterable[Quad]) -> Node:
    spec = SPEC + version
    triples = [(quad.subject, quad.predicate, quad.object) for quad in quads]
    authored: dict[Any, Any] = {s: o for s, p, o in triples if p.value == _DEFINED_AS}
    for term in (term for s, _, o in triples for term in (s, o)):
        if isinstance(term, NamedNode) and term.value.startswith(spec + "#"):
            authored.setdefault(term, BlankNode("b" + term.value.rpartition("#")[2]))
    graph = Graph(
        ((authored[s], p, authored.get(o, o)) for s, p, o in triples if s in authored), {}
    )
    graph.stored = True
    roots = [o for s, p, o in triples if p.value == WF + "workflow" and s == NamedNode(spec)]
    if not roots or not isinstance(roots[0], NamedNode):
        raise StoreError(f"the store holds no version {version} of any workflow")
    return graph.node(roots[0])
