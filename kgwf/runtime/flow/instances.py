"""Runs multi-instance tasks. The activity of the task as a whole is called the group."""

import re
from decimal import Decimal
from typing import Any

from kgwf import limits
from kgwf.case import scopes
from kgwf.case.events import Writes
from kgwf.case.parts import DETACHED, ENABLED, INCIDENT, RESULT, STALLED, Activity
from kgwf.errors import ConflictError, DataError, ExpressionError
from kgwf.expressions.base import Expression
from kgwf.model import Flow, ForEach
from kgwf.names import EventFacts, PartFact
from kgwf.runtime.evaluate import data
from kgwf.runtime.flow import ballots, starting
from kgwf.runtime.flow.cancelling import cancel_children
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.flow.failures import escalate
from kgwf.runtime.flow.firing import fire, runs_away
from kgwf.runtime.flow.routing import Way
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.values import Json


def _for_each(group: Activity) -> ForEach:
    assert group.task.for_each is not None
    return group.task.for_each


def review(step: Step, group: Activity) -> None:
    """Make the instances when it is time, and end the group when enough of them have ended."""
    facts, status = group.facts, group.status
    if status == DETACHED and not group.children:
        step.emit("InstancesFinished", group)
        step.touch(group.scope)
    if status in (DETACHED, STALLED) or not ("instances" in facts or _create(step, group)):
        return
    each = _for_each(group)
    if not each.sequential:
        ballots.dissolve_line(step, group)
    reached = "needed" in facts and facts.get("finished", 0) >= facts["needed"]
    decided = not reached and ballots.is_decided(step, group, each)
    if decided is None:
        return
    if decided:
        step.emit("ConditionMet", group)
        if not each.finish_rest:
            cancel_children(step, group, "the results so far have decided it", withdrawn=True)
    elif group.children and not reached:
        ballots.give_turn(step, next(iter(group.children.values())))
        return
    if "errorCode" in facts and not (reached or decided):
        escalate(step, group, facts["errorCode"], facts["reason"])
    else:
        # A task that never waits would otherwise cancel each instance as soon as it is made.
        finish(step, group, {}, keep_rest=each.finish_rest or each.threshold == 0)


def _create(step: Step, group: Activity) -> bool:
    each = _for_each(group)
    if group.is_item or group.having(INCIDENT):
        return False
    # With no elements, or none to wait for, it ends at once, and so can be an endless loop.
    if not group.task.eager:
        runs_away(step, group.scope, group.task)
    if step.runaway:
        open_incident(step, group, "limit", "prepare", step.runaway)
        return False
    try:
        elements = [_element(step, group, element) for element in _elements(step, group)]
        minimum = _number(step, group, each.minimum, "wf:minimum") or 0
        maximum = _number(step, group, each.maximum, "wf:maximum")
        threshold = _number(step, group, each.threshold, "wf:threshold")
        if not minimum <= len(elements) <= (len(elements) if maximum is None else maximum):
            bound = f"at least {minimum}" if len(elements) < minimum else f"at most {maximum}"
            raise ExpressionError(f"it takes {bound} instances, and there are {len(elements)}")
    except ExpressionError as error:
        open_incident(step, group, "expression", "prepare", str(error))
        return False
    facts: EventFacts = {"needed": threshold, "allowed": maximum}
    step.emit("InstancesPlanned", group, {f: n for f, n in facts.items() if n is not None})
    for element in elements:
        _add(step, group, element)
    return True


def _elements(step: Step, group: Activity) -> list[Any]:
    each = _for_each(group)
    with data.explained(
        f"the list '{each.source}'" if each.source else "wf:forEach", each.elements
    ):
        found: Any = each.count
        if each.source:
            seen = scopes.defaults(group.task.variables)
            found = (seen | dict(scopes.visible(step.case, group.scope))).get(each.source)
        elif each.elements:
            found = data.evaluate(step, group, each.elements)
        if isinstance(found, Json):
            found = found.parse()
        if not each.source and (count := _count(found)) is not None:
            found = range(1, count + 1)
        if not isinstance(found, list | range):
            reason = "it is unset" if found is None else f"{found!r:.60} is not a list"
            raise ValueError(f"{reason}. Give it a list, which may be empty, then resolve this.")
        if len(found[: limits.INSTANCES + 1]) > limits.INSTANCES:
            raise ValueError(f"a task may have at most {limits.INSTANCES:,} instances")
        return list(found)


def _count(value: object) -> int | None:
    """Return the whole number that a value stands for, such as 2, 2.0 or "2"."""
    is_scalar = type(value) in (Decimal, float, str)
    if is_scalar and (whole := re.fullmatch(r"([0-9]{1,18})(?:\.0*)?", str(value))):
        return int(whole[1])
    return value if type(value) is int and value >= 0 else None


def _element(step: Step, group: Activity, element: Any) -> Writes:
    task, name = group.task, _for_each(group).name
    if name is None:
        return {}
    variable = task.variables.get(name)
    if variable is None and task.subnet:
        variable = step.case.layout.called(task).variables.get(name)
    with data.explained(f"the element '{name}'"):
        # A computed input of the same name takes the element as it comes.
        fitted = data.fit(element, None if name in task.computed_inputs else variable)
    return data.with_nulls({name: fitted}, group.scope.running_net)


def _number(step: Step, group: Activity, given: int | Expression | None, term: str) -> int | None:
    if given is None or isinstance(given, int):
        return given
    with data.explained(term, given):
        value = data.evaluate(step, group, given)
        if isinstance(value, bool) or not isinstance(value, int | Decimal | float | str):
            raise ValueError("it must be a whole number")
        number = int(value)
        if number < 0 or not (isinstance(value, str) or number == value):
            raise ValueError(f"it must be a whole number from 0 up, not {value}")
        return min(number, limits.INSTANCES + 1)  # the store compares no number past 64 bits


def _add(step: Step, group: Activity, element: Writes) -> Activity:
    index = group.facts["instances"] + 1
    if numbering := _for_each(group).numbering:
        element = {**element, **{name: first + index - 1 for name, first in numbering}}
    if _for_each(group).sequential and index > 1:
        step.touch(group)
        return starting.enable(step, group, group.task, element, {"index": index, "queued": True})
    instance = starting.enable(step, group, group.task, element, {"index": index})
    if group.task.eager:
        fire(step, instance)
    return instance


def add_instance(step: Step, group: Activity, element: Any) -> Activity:
    count, each = group.facts.get("instances"), _for_each(group)
    if not each.dynamic:
        raise ConflictError(f"'{group.path}' takes no more instances, as it says wf:dynamic false")
    if count is None or group.status in (DETACHED, STALLED):
        raise ConflictError(f"'{group.path}' is not running instances now, so none can be added")
    if count >= min(group.facts.get("allowed", limits.INSTANCES), limits.INSTANCES):
        raise ConflictError(f"'{group.path}' already has its maximum of {count:,} instances")
    if element is None and each.source and each.name:
        raise DataError(f"an instance of '{group.path}' needs an element, for its '{each.name}'")
    try:
        fitted = _element(step, group, count + 1 if element is None else element)
    except ExpressionError as error:
        raise DataError(str(error)) from None
    step.emit("InstanceAdded", group, step.by_actor())
    return _add(step, group, fitted)


def finish(
    step: Step,
    group: Activity,
    facts: EventFacts,
    *,
    keep_rest: bool = False,
    by: Flow | None = None,
) -> None:
    """Complete the task with the results that it has."""
    each = _for_each(group)
    outputs = {}
    if each.into:
        order: PartFact = "since" if each.completion_order else "index"
        results = sorted(group.having(RESULT), key=lambda result: result.facts[order])
        outputs[each.into] = Json(f"[{','.join(r.facts['result'].text for r in results)}]")
        if len(outputs[each.into].text.encode()) > limits.VALUE_BYTES:
            reason = (
                f"its results are larger than {limits.VALUE_BYTES:,} bytes, the limit of a value"
            )
            if not group.having(INCIDENT):
                open_incident(step, group, "limit", "prepare", reason)
            return
    if group.status == ENABLED:
        starting.take_tokens(step, group)
    if not keep_rest:
        cancel_children(step, group, facts.get("reason", "enough instances had completed"))
    complete(step, group, outputs, facts, way=Way([by], normal=False) if by else None)
