"""Compiles and checks the SHACL shape that a task's data must conform to."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from pyoxigraph import Literal, RdfFormat, Triple, parse

from kgwf.spec.graph import Graph, Node
from kgwf.spec.variables import View
from kgwf.text import closest
from kgwf.values import BASE_TYPES
from kgwf.vocab import OWN, RDF, SH, VAR, WF
from kgwf.walks import closure

# Through these properties a shape refers to other shapes, which then belong to the spec too.
_TO_SHAPES = frozenset(
    [RDF + "first", *(SH + link for link in ("node", "property", "not", "qualifiedValueShape"))]
)
# Through these properties a shape refers to lists, which may have IRIs.
_LISTS = ("and", "or", "xone", "in", "languageIn", "ignoredProperties", "alternativePath")
SHAPE_LINKS = _TO_SHAPES | {RDF + "rest", *(SH + link for link in _LISTS)}
# Through these properties a shape refers to shapes for its own focus, or to lists of them.
_SAME_FOCUS = (
    *(SH + link for link in ("property", "node", "not", "and", "or", "xone")),
    *(RDF + link for link in ("first", "rest")),
)
_COMPARED = (SH + "hasValue", RDF + "first")
_AS_WRITTEN = WF + "asWritten"
_NOT_CORE = ("sparql", "js", "rule", "target", "expression", "select", "ask", "validator")


def shape_of(task: Node, view: View) -> str | None:
    """Return a task's wf:shape as N-Triples."""
    if not (shape := task.part("shape")):
        return None
    for path in _paths(shape):
        # A shape about a property that no item has would let everything pass.
        if isinstance(path, Node) and path.iri.startswith(VAR):
            view.require(task, "shape", unquote(path.iri.removeprefix(VAR)))
        elif not isinstance(path, Node) or path.iri:
            task.refuse(
                f"its shape has the path {task.graph.show(path)}, which is no variable; write "
                f"one as var:price, with `@prefix var: <{VAR}> .`"
            )
        elif (step := _first_step(path)) and not step.startswith(VAR):
            task.warn(
                f"its shape has a path that begins with {task.graph.shorten(step)} and so reaches "
                "nothing; begin it with a variable, such as var:price"
            )
    text = _shape(shape, task)
    named = {unquote(name) for name in re.findall(f" <{re.escape(VAR)}([^>]*)> \\.\n", text)}
    refused = {unquote(p.iri.removeprefix(VAR)) for p in _paths(shape) if isinstance(p, Node)}
    for name in sorted(named - refused - view.variables.keys()):
        meant = closest(name, view.variables)
        task.warn(
            f"its shape names var:{name}, which is no variable here and so never has a value"
            + f"; did you mean var:{meant}?" * bool(meant)
        )
    return text


def launch_shape_of(workflow: Node, view: View) -> str | None:
    """Return a workflow's wf:shape, which must not seem to refuse anything."""
    shape = workflow.part("shape")
    for part in _parts(shape) if shape else ():
        severities = part.properties.get(SH + "severity", ())
        in_forms = any(isinstance(each, Node) and each.wf == "InForms" for each in severities)
        if SH + "path" in part.properties and not in_forms:
            workflow.refuse(
                "a workflow's wf:shape only shapes its launch form; give each of its properties "
                "`sh:severity wf:InForms`"
            )
    return shape_of(workflow, view)


def _first_step(path: Node) -> str:
    """Give the IRI that a sequence path begins with, if it begins with one."""
    steps = path.properties.get(RDF + "first", ())
    return next((step.iri for step in steps if isinstance(step, Node)), "")


def check_task_shapes(graph: Graph) -> None:
    """Report what is wrong with the shapes of tasks. A stored version is not checked again."""
    for task in graph.nodes.values():
        for shape in task.values("shape"):
            if isinstance(shape, Node):
                _check(task, _shape(shape, task))


def keep_datatypes(graph: Graph, triples: Iterable[Triple]) -> None:
    """Note as text the literals of shapes that Oxigraph could store with another datatype.

    It stores "5"^^xsd:int as the xsd:integer 5. No other workflow's version changes.
    """
    shapes = (shape for task in graph.nodes.values() for shape in task.values("shape"))
    parts = {node.term for shape in shapes if isinstance(shape, Node) for node in _parts(shape)}
    written: dict[Any, list[Literal]] = {part: [] for part in parts}
    for subject, predicate, value in triples if parts else ():
        if subject in parts and predicate.value in _COMPARED and isinstance(value, Literal):
            written[subject].append(value)
    for part, literals in written.items():
        properties = graph.node(part).properties
        properties.pop(_AS_WRITTEN, None)  # it is not for authors to write
        if any(literal.datatype.value in BASE_TYPES for literal in literals):
            properties[_AS_WRITTEN] = dict.fromkeys(Literal(str(each)) for each in literals)


def _check(task: Node, text: str) -> None:
    from kgwf import shacl

    shapes = shacl.Shapes(shacl.among(parse(text, RdfFormat.N_TRIPLES)))
    for doubt in shacl.doubts(shapes):
        task.warn(f"in its shape, {doubt}")
    faults = shacl.faults(shapes)
    for error in () if faults else shacl.unreadable(shapes):
        if isinstance(error, shacl.PatternError):
            faults.append(str(error))
        else:
            task.warn(f"in its shape, {error}. An item that this applies to is refused")
    for fault in dict.fromkeys(faults):
        task.refuse(f"in its shape, {fault}")


def _paths(shape: Node) -> Iterator[Node | Literal]:
    """Yield the paths of a shape that start at the item.

    Below one of them, the focus is a variable's value.
    """

    def same_focus(node: Node) -> Iterator[Node]:
        links = () if node.properties.get(SH + "path") else _SAME_FOCUS
        return (v for link in links for v in node.properties.get(link, ()) if isinstance(v, Node))

    for node in closure([shape], same_focus):
        yield from node.properties.get(SH + "path", ())


def _shape(shape: Node, task: Node) -> str:
    if not any(predicate.startswith(SH) for predicate in shape.properties):
        task.refuse("wf:shape names no SHACL shape of this file; describe one with sh:property")
    nodes, lines = _parts(shape), list[str]()
    names = {node: f"<{node.iri}>" if node.iri else f"_:n{n}" for n, node in enumerate(nodes)}
    names[shape] = f"<{OWN}shape>"
    for node in nodes:
        noted = node.properties.get(_AS_WRITTEN, ()) if node.graph.stored else ()
        written = [each.value for each in noted if isinstance(each, Literal)]
        for predicate, values in _constraining(node):
            if predicate.removeprefix(SH) in _NOT_CORE:
                term = predicate.removeprefix(SH)
                task.refuse(f"its shape uses sh:{term}; keep to SHACL Core, or write a policy")
            terms = [names.get(v, f"<{v.iri}>") if isinstance(v, Node) else str(v) for v in values]
            if written and predicate in _COMPARED:
                terms = [term for term in terms if not term.startswith('"')] + written
            lines += (f"{names[node]} <{predicate}> {term} .\n" for term in terms)
    return "".join(lines)


def _constraining(node: Node) -> Iterator[tuple[str, Iterable[Node | Literal]]]:
    """Yield a node's properties without its targets, since a shape's one focus is the item."""
    for predicate, values in node.properties.items():
        if not predicate.startswith((SH + "target", _AS_WRITTEN)):
            yield predicate, values


def _parts(shape: Node) -> list[Node]:
    """List a shape, and the shapes, lists and paths that belong to it."""

    def parts(node: Node) -> Iterator[Node]:
        for predicate, values in _constraining(node):
            yield from (v for v in values if isinstance(v, Node) and _follows(predicate, v))

    return list(closure([shape], parts))


def _follows(predicate: str, value: Node) -> bool:
    is_list = predicate in SHAPE_LINKS and RDF + "first" in value.properties
    return not value.iri or predicate in _TO_SHAPES or is_list
