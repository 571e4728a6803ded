"""The SHACL shape that a task's data is held to."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from pyoxigraph import Literal

from kgwf.spec.graph import Graph, Node
from kgwf.spec.language import SH
from kgwf.spec.variables import View
from kgwf.text import brief, closest
from kgwf.vocab import OWN, RDF, VAR

# By these a shape refers to other shapes, which then belong to the spec too.
SHAPE_LINKS = frozenset(
    [RDF + "first", *(SH + link for link in ("node", "property", "not", "qualifiedValueShape"))]
)
# By these it refers to shapes for its own focus, or to lists of them.
_SAME_FOCUS = (
    *(SH + link for link in ("property", "node", "not", "and", "or", "xone")),
    *(RDF + link for link in ("first", "rest")),
)
_NOT_CORE = ("sparql", "js", "rule", "target", "expression", "select", "ask", "validator")


def shape_of(task: Node, view: View) -> str | None:
    """Its wf:shape, as N-Triples."""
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
    return _shape(shape, task)


def check_task_shapes(graph: Graph) -> None:
    """Only on loading, as it takes pySHACL, which passes over a misspelt term in silence."""
    for task in graph.nodes.values():
        for shape in task.values("shape"):
            if isinstance(shape, Node):
                for fault in sorted(set(_faults(_shape(shape, task)))):
                    task.refuse(f"in its shape, {fault}")


def _faults(text: str) -> Iterator[str]:
    import rdflib
    from pyshacl.entrypoints import meta_validate

    shapes = rdflib.Graph().parse(data=text, format="nt")
    known = [str(term).removeprefix(SH) for term in dir(rdflib.SH)] + ["and", "in", "not", "or"]
    for term in {str(p).removeprefix(SH) for p in shapes.predicates() if str(p).startswith(SH)}:
        if term not in (*known, "class"):
            meant = closest(term, known)
            yield f"sh:{term} is not a term of SHACL" + f"; did you mean sh:{meant}?" * bool(meant)
    for pattern in map(str, shapes.objects(None, rdflib.SH.pattern)):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            yield f"sh:pattern {brief(pattern)} is no regular expression: {error}"
    _, report, _ = meta_validate(shapes, inference=None)
    for result in report.objects(None, rdflib.SH.result):
        path = str(report.value(result, rdflib.SH.resultPath))
        term = path.replace(SH, "sh:") if path.startswith(SH) else "a part"
        yield f"{term} is not valid SHACL: {report.value(result, rdflib.SH.resultMessage)!s:.200}"


def _paths(shape: Node) -> Iterator[Node | Literal]:
    """Those that start at the item. Below one of them, the focus is a variable's value."""
    nodes, seen = [shape], {shape}
    for node in nodes:  # grows
        if paths := node.properties.get(SH + "path"):
            yield from paths
            continue
        for link in _SAME_FOCUS:
            for value in node.properties.get(link, ()):
                if isinstance(value, Node) and value not in seen:
                    seen.add(value)
                    nodes.append(value)


def _shape(shape: Node, task: Node) -> str:
    if not any(predicate.startswith(SH) for predicate in shape.properties):
        task.refuse("wf:shape names no SHACL shape of this file; describe one with sh:property")
    names = {shape: f"<{OWN}shape>"}
    nodes, lines = [shape], []
    for node in nodes:  # grows
        for predicate, values in node.properties.items():
            if predicate.removeprefix(SH) in _NOT_CORE:
                term = predicate.removeprefix(SH)
                task.refuse(f"its shape uses sh:{term}; keep to SHACL Core, or write a policy")
            if predicate.startswith(SH + "target"):
                continue  # its one focus is the item
            for value in values:
                follows = isinstance(value, Node) and (not value.iri or predicate in SHAPE_LINKS)
                if isinstance(value, Node) and follows and value not in names:
                    names[value] = f"<{value.iri}>" if value.iri else f"_:n{len(names)}"
                    nodes.append(value)
                term = names.get(value, f"<{value.iri}>") if isinstance(value, Node) else str(value)
                lines.append(f"{names[node]} <{predicate}> {term} .\n")
    return "".join(lines)
