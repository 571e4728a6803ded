"""Compiles what a task reads and writes, its instances, and what it passes to a sub-net."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from pyoxigraph import Literal

from kgwf import limits
from kgwf.expressions.base import Expression
from kgwf.expressions.optional import Assignment
from kgwf.model import COUNTERS, ForEach, Moment, Net, Task, Variable
from kgwf.spec.expression_types import ELEMENTS, WHOLE_NUMBER, Expected
from kgwf.spec.graph import Node, as_flag, as_integer, as_term, as_text, quoted
from kgwf.spec.variables import View, nearest, variables_of
from kgwf.vocab import RDF


def own_names(task: Node) -> list[str]:
    """Return the names that a task's item holds besides the variables of its net."""
    parts = [*task.values("variable"), *task.values("input")]
    names = [part.name for part in parts if isinstance(part, Node) and not part.is_list]
    for each in task.parts("forEach"):
        names += [*_texts(each, "as"), *_texts(each, "collect"), *dict(_numbering(each))]
    return names


def _numbering(each: Node) -> tuple[tuple[str, int], ...]:
    firsts = (("position", 1), ("offset", 0))
    return tuple((name, first) for term, first in firsts for name in _texts(each, term))


def with_data(task: Task, node: Node, net_view: View) -> Task:
    variables = variables_of(node)
    view = net_view.plus(variables)
    each = node.part("forEach")
    element = each.get("as", as_text) if each else None
    collected = _texts(each, "collect") if each else []

    input_view = view.plus_names(element, *dict(_numbering(each) if each else ()))
    copied = _texts(node, "input")
    parts = [part for part in node.values("input") if isinstance(part, Node) and not part.is_list]
    subnet = node.part("subnet")
    called = variables_of(subnet) if subnet and (parts or each) else {}
    takers = {name: variable for name, variable in called.items() if not variable.shared}
    input_turns = _turns(node, parts)
    earlier = [part.name for part in parts] if input_turns else []
    computed = _assignments(parts, input_view.plus_names(*earlier), takers | variables)
    for name in copied:
        input_view.require(node, "input", name)
        if name in computed:
            node.refuse(f"the input {quoted(name)} is both copied and computed; keep one of them")

    outputs = sorted({*_texts(node, "output"), *collected})
    for name in outputs:
        view.plus_names(*collected).require(node, "output", name)

    item_view = view.plus_names(*own_names(node))
    set_view = view if each else item_view.on_completion(node)
    assignments = _assignments(node.parts("set"), set_view, {**variables, **net_view.variables})
    for name in assignments:
        view.require(node, "set", name)

    if subnet:  # a result is computed from the sub-net's variables
        item_view = item_view.plus_names(*own_names(subnet)).unsure_of(view.retyped(called))
    adds = view.any_name and parts and len(parts) == len(node.values("input"))
    return replace(
        task,
        variables=variables,
        inputs=tuple(copied) if node.has("input") and not adds else None,
        computed_inputs=computed,
        outputs=tuple(outputs),
        assignments=assignments,
        input_turns=input_turns,
        set_turns=_turns(node, node.parts("set")),
        publishes=frozenset(_texts(node, "publishes")) if node.has("publishes") else None,
        for_each=_for_each(each, view, item_view.on_completion(node)) if each else None,
    )


def moment(node: Node) -> Moment:
    return "started" if node.get("from", as_term) == "Started" else "enabled"


def _texts(node: Node, term: str) -> list[str]:
    return sorted(value.value for value in node.values(term) if isinstance(value, Literal))


def _assignments(
    parts: list[Node], view: View, targets: Mapping[str, Variable | None]
) -> dict[str, Expression]:
    assignments = {}
    for part in sorted(parts, key=lambda part: (part.rank(), part.name)):
        expression = view.expression(part, "value", targets.get(part.name))
        if part.name in assignments:
            part.refuse("this name is given a value twice; keep one of them")
        if expression and (part.iri or part.has("name")):
            optional, when = part.get_or("optional", as_flag, False), view.expression(part, "when")
            if optional or when or view.nullable:
                expression = Assignment(
                    expression, part.name, when, optional=optional, nullable=view.nullable
                )
            assignments[part.name] = expression
    return assignments


def _turns(node: Node, parts: list[Node]) -> frozenset[str]:
    """Return the assignments with which, by wf:inOrder, the results so far come into view."""
    if not node.get_or("inOrder", as_flag, False):
        return frozenset()
    ranked = pairwise(sorted(parts, key=lambda part: (part.rank(), part.name)))
    return frozenset(part.name for before, part in ranked if before.rank() < part.rank())


def _computed(
    node: Node, term: str, view: View, expected: Expected | None = None
) -> Expression | None:
    """Compile the expression of `term [ wf:value "…" ]`."""
    parts = (part for part in node.values(term) if isinstance(part, Node))
    return next((view.expression(part, "value", expected) for part in parts), None)


def name_or_value(node: Node, term: str, view: View) -> str | Expression | None:
    """Read a name in quotes, or the expression of `term [ wf:value "…" ]` that gives one."""
    if any(isinstance(value, Node) for value in node.values(term)):
        return _computed(node, term, view)
    return node.get(term, as_text)


def _bound(node: Node, term: str, view: View) -> int | Expression | None:
    if any(isinstance(value, Node) for value in node.values(term)):
        return _computed(node, term, view, WHOLE_NUMBER)
    return view.integer(node, term)


def _for_each(node: Node, view: View, item_view: View) -> ForEach:
    counters = node.get_or("counters", as_flag, False)
    each = ForEach(
        counters=counters,
        numbering=_numbering(node),
        source=node.get("in", as_text),
        count=node.get("count", as_integer),
        elements=view.expression(node, "value", ELEMENTS),
        name=node.get("as", as_text),
        collect=next(iter(_texts(node, "collect")), None) or _computed(node, "collect", item_view),
        into=node.get("into", as_text),
        minimum=_bound(node, "minimum", view),
        maximum=_bound(node, "maximum", view),
        threshold=_bound(node, "threshold", view),
        finish_rest=node.get("rest", as_term) == "Finished",
        completion_order=node.get("resultOrder", as_term) == "CompletionOrder",
        fail_fast=node.get_or("failFast", as_flag, False),
        dynamic=node.get_or("dynamic", as_flag, True),
        created=moment(node),
        complete_when=view.plus_names(*(COUNTERS if counters else ())).expression(
            node, "completeWhen"
        ),
        sequential=node.get_or("sequential", as_flag, False),
    )
    names = [each.name, *(name for name, _ in each.numbering)]
    if len(set(names)) < len(names):
        node.refuse("wf:as, wf:position and wf:offset need a name each; rename one of them")
    if each.sequential and (each.finish_rest or each.threshold == 0):
        node.refuse(
            "wf:sequential instances cannot be left to finish after the task; "
            "remove `wf:rest wf:Finished` or `wf:threshold 0`"
        )
    for term, name in (("in", each.source), ("into", each.into)):
        if name is None:
            continue
        view.require(node, term, name)
        if (variable := view.variables.get(name)) and variable.type != RDF + "JSON":
            node.refuse(f"wf:{term} needs a list; declare {quoted(name)} with `wf:type rdf:JSON`")
    if node.has("collect") != node.has("into"):
        node.refuse(
            "wf:collect and wf:into go together; "
            "name both the result of each instance and the list that gathers them"
        )
    if each.count is not None and each.count > limits.INSTANCES:
        node.refuse(f"a task has at most {limits.INSTANCES:,} instances; lower wf:count")
    for low, high in (("minimum", "maximum"), ("minimum", "count"), ("count", "maximum")):
        lower, upper = getattr(each, low), getattr(each, high)
        if isinstance(lower, int) and isinstance(upper, int) and lower > upper:
            node.refuse(f"wf:{low} {lower} is above wf:{high} {upper}; change one of them")
    return each


def check_call(task: Task, node: Node, view: View, called: Mapping[str, Variable]) -> None:
    """Check the values that pass, by name, between a task and its sub-net."""
    subnet = node.part("subnet")
    element = task.for_each.name if task.for_each else None
    computed = [part.name for part in node.values("input") if isinstance(part, Node)]
    named = (("input", [*(task.inputs or ()), *task.computed_inputs]), ("output", task.outputs))
    for term, names in named:
        for name in names:
            if name not in called and not view.any_name:
                remedy = nearest(name, called) or "declare it there with wf:variable"
                node.refuse(f"its {term} {quoted(name)} is no variable of {subnet}; {remedy}")
    if element is not None and element not in called and not view.any_name:
        node.warn(f"{subnet} cannot use the element; declare {quoted(element)} there")
    passed = {*(view.plus(task.variables).variables if task.inputs is None else task.inputs)}
    passed |= {*computed, element or "", *dict(task.for_each.numbering if task.for_each else ())}
    for name, variable in called.items():
        if (
            variable.required
            and variable.default is None
            and not variable.shared
            and name not in passed
        ):
            node.refuse(f"{subnet} requires {quoted(name)}; pass it with wf:input")


def check_results(node: Node, net: Net, nets: Mapping[str, Net]) -> None:
    """Warn if a sub-net's result looks meant for a caller that declares nothing about data."""
    task = net.tasks.get(node.name)
    called = nets.get(task.subnet) if task and task.subnet else None
    if not called or any(map(node.has, ("input", "output", "set", "forEach"))):
        return
    written = {
        name
        for inner in called.tasks.values()
        for name in (*(n for n in inner.outputs if n not in inner.variables), *inner.assignments)
    }
    for name in sorted(written & net.variables.keys() & called.variables.keys()):
        if not called.variables[name].shared:
            node.warn(
                f"its sub-net writes its own {quoted(name)}, and the value does not come back; "
                f"add `wf:output {quoted(name)}`, or `wf:output ()` if that is meant"
            )
