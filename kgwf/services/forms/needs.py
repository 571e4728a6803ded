"""Finds out whether the flow will need a variable that a person may leave unanswered."""

import re
from collections.abc import Iterable

from kgwf.expressions.base import Expression
from kgwf.model import COUNTERS, START, Net, Spec, Task


def is_needed(net: Net, after: Task | None, name: str) -> bool:
    """Whether a guard can read the variable before anything else sets it.

    The search begins as a task is completed, or without one, at the net's start.
    """
    if after:
        guards = (flow.guard for flow in after.flows if name not in after.assignments)
        if any(_reads(each, name) for each in (*after.assignments.values(), *guards)):
            return True
        if name in after.variables or name in after.assignments:
            return False
    places = [flow.place for flow in after.flows] if after else [START]
    for place in places:  # the list grows during the loop
        for task in net.tasks.values():
            writes = name in task.outputs and name not in task.variables
            if place not in task.preset or writes or name in task.assignments or task.subnet:
                continue
            if any(_reads(flow.guard, name) for flow in task.flows):
                return True
            places += {flow.place for flow in task.flows} - {*places}
    return False


def open_names(spec: Spec) -> list[str]:
    """List the undeclared variables that a workflow reads, and neither sets nor asks for."""
    read: set[str] = set()
    given = {"case", *COUNTERS, *(start.into for start in spec.starts)}
    for net in spec.nets.values():
        given.update(net.variables)
        for task in net.tasks.values():
            each = task.for_each
            own = {*task.variables}
            if each:
                given.update((each.name, each.into, *dict(each.numbering)))
                read.update([each.source] if each.source else ())
            before = [
                *task.computed_inputs.values(),
                *(flow.guard for flow in task.flows),
                task.priority,
                task.timer and task.timer.when,
                task.awaits and not task.awaits.by_case and task.awaits.key,
                each and each.elements,
            ]
            read.update(_names(before) - own)
            if task.routing and not task.awaits:  # other assignments read the work's results
                read.update(_names(task.assignments.values()) - own)
            is_script = task.routing and not task.awaits  # other tasks may add results to an object
            given.update(
                n for n, e in task.assignments.items() if not (is_script and n in _names([e]))
            )
            given.update(() if task.handler else task.outputs)
    return sorted(read - given)


def _names(expressions: Iterable[object]) -> set[str]:
    return {name for each in expressions for name in getattr(each, "wanted", ())}


def _reads(expression: Expression | None, name: str) -> bool:
    """Whether an expression uses the variable, without allowing for its being unset."""
    if expression is None or name not in getattr(expression, "variables", ()):
        return False
    return not re.search(rf"(?i:BOUND|COALESCE)\s*\(\s*[?$]{re.escape(name)}\b", expression.text)
