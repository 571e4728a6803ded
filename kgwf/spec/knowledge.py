"""What a task asks of the knowledge graph, what it changes there, and the shape of its outputs."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from pyoxigraph import Literal

from kgwf.errors import ExpressionError
from kgwf.expressions.base import Expression
from kgwf.expressions.graphs import Column, GraphUpdate, Select
from kgwf.model import Task
from kgwf.spec.data import own_names
from kgwf.spec.graph import Graph, Node, as_text, quoted
from kgwf.spec.variables import View
from kgwf.text import closest
from kgwf.vocab import OWN, RDF, VAR

_SH = "http://www.w3.org/ns/shacl#"
# By these a shape refers to other shapes, which then belong to the spec too.
SHAPE_LINKS = frozenset(
    [RDF + "first", *(_SH + link for link in ("node", "property", "not", "qualifiedValueShape"))]
)
_NOT_CORE = ("sparql", "js", "rule", "target", "expression", "select", "ask", "validator")


def with_knowledge(task: Task, node: Node, net_view: View) -> Task:
    view = net_view.plus(task.variables).plus_names(*own_names(node))

    def update(value: Node | Literal) -> GraphUpdate:
        try:
            compiled = GraphUpdate(as_text(value), view.prefixes, view.variables)
        except ExpressionError as error:
            raise ValueError(error) from None
        view.used_prefixes.update(compiled.prefixes)
        return compiled

    selected = {
        n: c for columns in node.read("select", lambda v: _columns(v, view)) for n, c in columns
    }
    for name in selected:
        view.require(node, "select", name)
        if name in task.assignments:
            node.refuse(f"both wf:select and wf:set give {quoted(name)} a value; keep one of them")
    if shape := node.part("shape"):
        _check_paths(shape, node, view)
    return replace(
        task,
        assignments=dict(sorted(selected.items())) | task.assignments,
        update=node.get("update", update),
        until=view.expression(node, "until"),
        shape=_shape(shape, node) if shape else None,
    )


def _columns(value: Node | Literal, view: View) -> list[tuple[str, Expression]]:
    try:
        select = Select(as_text(value), view.prefixes, view.variables)
    except ExpressionError as error:
        raise ValueError(error) from None
    view.used_prefixes.update(select.prefixes)
    lists = {name for name, v in view.variables.items() if v and v.type == RDF + "JSON"}
    return [(name, Column(select, n, name in lists)) for n, name in enumerate(select.columns)]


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
    known = [str(term).removeprefix(_SH) for term in dir(rdflib.SH)] + ["and", "in", "not", "or"]
    for term in {str(p).removeprefix(_SH) for p in shapes.predicates() if str(p).startswith(_SH)}:
        if term not in (*known, "class"):
            meant = closest(term, known)
            yield f"sh:{term} is not a term of SHACL" + f"; did you mean sh:{meant}?" * bool(meant)
    _, report, _ = meta_validate(shapes, inference=None)
    for result in report.objects(None, rdflib.SH.result):
        path = str(report.value(result, rdflib.SH.resultPath))
        term = path.replace(_SH, "sh:") if path.startswith(_SH) else "a part"
        yield f"{term} is not valid SHACL: {report.value(result, rdflib.SH.resultMessage)!s:.200}"


def _check_paths(shape: Node, task: Node, view: View) -> None:
    """A shape about a property that no item has would let everything pass."""
    for part in shape.properties.get(_SH + "property", ()):
        for path in part.properties.get(_SH + "path", ()) if isinstance(part, Node) else ():
            if isinstance(path, Node) and path.iri.startswith(VAR):
                view.require(task, "shape", unquote(path.iri.removeprefix(VAR)))
            elif not isinstance(path, Node) or path.iri:
                task.refuse(
                    f"its shape has the path {task.graph.show(path)}, which is no variable; write "
                    f"one as var:price, with `@prefix var: <{VAR}> .`"
                )


def _shape(shape: Node, task: Node) -> str:
    if not any(predicate.startswith(_SH) for predicate in shape.properties):
        task.refuse("wf:shape names no SHACL shape of this file; describe one with sh:property")
    names = {shape: f"<{OWN}shape>"}
    nodes, lines = [shape], []
    for node in nodes:  # grows
        for predicate, values in node.properties.items():
            if predicate.removeprefix(_SH) in _NOT_CORE:
                term = predicate.removeprefix(_SH)
                task.refuse(f"its shape uses sh:{term}; keep to SHACL Core, or write a policy")
            if predicate.startswith(_SH + "target"):
                continue  # its one focus is the item
            for value in values:
                follows = isinstance(value, Node) and (not value.iri or predicate in SHAPE_LINKS)
                if isinstance(value, Node) and follows and value not in names:
                    names[value] = f"<{value.iri}>" if value.iri else f"_:n{len(names)}"
                    nodes.append(value)
                term = names.get(value, f"<{value.iri}>") if isinstance(value, Node) else str(value)
                lines.append(f"{names[node]} <{predicate}> {term} .\n")
    return "".join(lines)
