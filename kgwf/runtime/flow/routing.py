"""Carries out what follows a task's work, in this order: assignments, cancellation set, split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from kgwf.case import scopes
from kgwf.case.events import Writes, usual_tokens
from kgwf.case.parts import Activity
from kgwf.case.plans import plan_of
from kgwf.errors import ExpressionError
from kgwf.expressions.graphs import Column
from kgwf.model import CHOICE, Flow, Task
from kgwf.names import EventFacts
from kgwf.net.firing import rule_of
from kgwf.runtime import coverage
from kgwf.runtime.evaluate import data
from kgwf.runtime.flow.cancelling import cancel_tasks, tokens_moved
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json, Value

_ENDS = attrgetter("place", "target")
_KNOWN_WAYS = 16  # of one task; an OR-split has very many


@dataclass(slots=True)
class Way:
    """The route by which the flow leaves a task. Working it out changes nothing, so it may fail."""

    flows: Sequence[Flow]
    assigned: Writes = field(default_factory=dict)
    normal: bool = True  # not an error or expiry route, on which nothing is cancelled


def default_way(task: Task) -> Way:
    return Way([flow for flow in task.flows if flow.guard is None and flow.option is None])


def choose_way(
    step: Step, scope: Activity, task: Task, written: Writes, own: Mapping[str, Value]
) -> Way:
    """Evaluate the task's assignments and guards to find its route.

    `written` are the outputs that go to the net, and `own` are the task's local values.
    """
    if task.split == "AND" and not task.assignments:
        return Way(task.flows)
    declared = scope.running_net.variables
    world = step.world(scope, task.name)
    values = data.overlaid(scopes.visible(step.case, scope), written)
    assigned: dict[str, Value | None] = {}
    if task.assignments:
        seen = {n: v for n, v in values.items() if n not in task.variables} | dict(own)
        for name, expression in task.assignments.items():
            if name in task.set_turns:
                seen = dict(data.overlaid(seen, assigned))
            term = "wf:select" if isinstance(expression, Column) else "wf:set"
            with data.explained(f"{term} '{name}'", expression):
                variable = declared.get(name) or task.variables.get(name)
                assigned[name] = data.fit(expression.evaluate(seen, world), variable)
    if own or assigned:
        values = {n: v for n, v in own.items() if n not in declared} | dict(values)
        values = data.overlaid(values, assigned)
    chosen: list[Flow] = []
    for flow in task.flows:
        if flow.default and chosen:
            break
        if flow.option is not None and flow.option != own.get(CHOICE):
            continue
        with data.explained("the guard", flow.guard):
            if flow.guard and not flow.guard.holds(values, world):
                continue
        chosen.append(flow)
        if task.split == "XOR":
            break
    if task.flows and not chosen:
        if task.flows[0].option is not None:
            raise ExpressionError(f"no option was chosen; set its '{CHOICE}', then resolve this")
        raise ExpressionError("no guard holds, and there is no default flow (wf:otherwise)")
    written = {n: v for n, v in assigned.items() if n in declared or n not in task.variables}
    return Way(chosen, written)


def way_facts(
    step: Step, scope: Activity, task: Task, way: Way, taken: Mapping[str, int] | None = None
) -> tuple[EventFacts, dict[str, int]]:
    """Return the event facts that record a route, and the change of the marking.

    `taken` is as in `route`. The caller must not change what it gets.
    """
    if taken is not None or task.empties:  # then it depends on the marking
        return _way_facts(scope, task, way, taken)
    known, key = plan_of(task).ways, (way.normal, *map(_ENDS, way.flows))
    if (found := known.get(key)) is None:
        if len(known) >= _KNOWN_WAYS:
            known.clear()
        found = known[key] = _way_facts(scope, task, way, None)
    return found


def _way_facts(
    scope: Activity, task: Task, way: Way, taken: Mapping[str, int] | None
) -> tuple[EventFacts, dict[str, int]]:
    rule = rule_of(scope.running_net)
    tokens = dict(taken or {})
    if way.normal:
        tokens |= {p: -scope.marking.get(p, 0) for p in rule.cancels(task)[0]}
    for place, count in rule.gives(task, way.flows, by_split=way.normal).items():
        tokens[place] = tokens.get(place, 0) + count
    facts: EventFacts = {}
    if way.flows and (task.split != "AND" or not way.normal):
        facts["chose"] = tuple(sorted({Iri(flow.target) for flow in way.flows}))
    before = None if taken is None else scope.marking
    if task.absorbs or tokens != usual_tokens(task, facts, before, ends=True):
        facts["tokens"] = Json.of({place: count for place, count in tokens.items() if count})
    return facts, tokens


def follow(
    step: Step, scope: Activity, task: Task, way: Way, tokens: dict[str, int], but: Activity | None
) -> None:
    """Carry out the consequences of a route, once the event that records it has been emitted."""
    if coverage.measuring:
        coverage.note_way(step.case.spec, task, way.flows)
    reason = f"'{task.name}' cancelled it"
    if way.normal and (tasks := rule_of(scope.running_net).cancels(task)[1]):
        cancel_tasks(step, scope, tasks, reason, but)
    tokens_moved(step, scope, tokens, reason)
    step.touched[scope].add(task.name)  # a second token may have been waiting for it


def route(step: Step, scope: Activity, task: Task, taken: Mapping[str, int]) -> None:
    """Fire a plain routing task in one event. An ExpressionError comes before any change."""
    way = choose_way(step, scope, task, {}, scopes.defaults(task.variables))
    facts, tokens = way_facts(step, scope, task, way, taken)
    if task.absorbs:
        step.emit("TokensRemoved", scope, facts | {"reason": "its partial join had fired"})
    else:
        step.emit("TaskRouted", scope, facts | {"router": Iri(task.iri)}, set=way.assigned)
    tokens_moved(step, scope, dict(taken), f"'{task.name}' was chosen instead")
    follow(step, scope, task, way, tokens, None)
