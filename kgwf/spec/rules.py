"""Compiles the rule trees that tasks and workflows name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kgwf.errors import ExpressionError
from kgwf.expressions import SparqlExpression
from kgwf.expressions.base import Expression
from kgwf.model import Spec, Task, Variable
from kgwf.rules.tree import EXCEPTIONS, SELECTION, Rule
from kgwf.spec.graph import Node, as_term
from kgwf.spec.variables import View
from kgwf.text import closest


def rules_of(node: Node) -> dict[str, str]:
    """Return the IRI of each tree that a task or a workflow names, by what the tree decides."""
    return {kind: root.iri for kind, root in roots_of(node).items()}


def roots_of(node: Node) -> dict[str, Node]:
    named = [(SELECTION, root) for root in node.parts("rules")[:1]]
    for handler in node.parts("onException"):
        for kind in handler.read("on", as_term):
            if kind in EXCEPTIONS:
                named += [(kind, root) for root in handler.parts("rules")[:1]]
            else:
                meant = closest(kind, EXCEPTIONS)
                kinds = ", ".join(f"wf:{other}" for other in EXCEPTIONS)
                remedy = f"did you mean wf:{meant}?" if meant else f"use one of {kinds}"
                handler.refuse(f"wf:{kind} is no kind of exception; {remedy}")
    roots: dict[str, Node] = {}
    for kind, root in named:
        if not root.iri:
            node.refuse("a tree keeps the IRI of its first rule; give that one, such as :large")
        elif roots.setdefault(kind, root) is not root:
            node.refuse(f"it has two trees of rules for wf:{kind}; join them with wf:ifFalse")
    return roots


def seen_by_rules(spec: Spec, task: Task | None, kind: str) -> dict[str, Variable | None]:
    """Return the variables that a tree's conditions can read at a task, with their declarations."""
    seen: dict[str, Variable | None] = {}
    if task:
        own = task.for_each.names if task.for_each else []
        seen |= dict.fromkeys([*task.computed_inputs, *own])
    seen |= spec.root.variables
    if task:
        seen |= spec.nets[task.net].variables | task.variables
    more = ("task", "restarts", *EXCEPTIONS[kind]) if kind in EXCEPTIONS else ()
    return seen | dict.fromkeys(more)


def places(spec: Spec) -> Iterator[tuple[Task | None, str]]:
    """Yield each place for a tree: each task, or None for the workflow, with each kind of tree."""
    yield from ((None, kind) for kind in EXCEPTIONS)
    for net in spec.nets.values():
        for task in net.tasks.values():
            if not task.routing:
                yield from ((task, kind) for kind in (SELECTION, *EXCEPTIONS))


def common(views: Sequence[Mapping[str, Variable | None]]) -> dict[str, Variable | None]:
    """Return the variables that all views share.

    A tree that is used in several places can read only those.
    """
    return {name: v for name, v in views[0].items() if all(name in view for view in views)}


def with_condition(rule: Rule, expression: Expression, view: View) -> Rule:
    if not isinstance(expression, SparqlExpression):
        raise ExpressionError("the condition of a rule is a SPARQL expression")
    return replace(
        rule,
        when=expression.text,
        prefixes=tuple((name, view.prefixes[name]) for name in sorted(expression.prefixes)),
        bound=tuple(sorted(expression.pattern_variables & view.variables.keys())),
    )
