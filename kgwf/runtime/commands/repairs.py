"""Resolves an incident by trying again, skipping what failed, or cancelling it."""

from typing import Literal

from kgwf.case import parts, scopes
from kgwf.case.apply import is_suspended
from kgwf.case.parts import ENABLED, Activity, Part
from kgwf.errors import ConflictError, ExpressionError
from kgwf.expressions.budget import OverrunError
from kgwf.names import Stage
from kgwf.runtime.commands import cases, items
from kgwf.runtime.evaluate import data, worklets
from kgwf.runtime.flow import starting
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.flow.firing import fire
from kgwf.runtime.incidents import close_incident, postpone
from kgwf.runtime.step import PostponedError, Step
from kgwf.values import Value

Repair = Literal["retry", "skip", "cancel"]


def resolve(step: Step, incident: Part, repair: Repair) -> None:
    activity = incident.parent
    if step.case.status != parts.SUSPENDED or is_suspended(step.case, activity):
        cases.expect(step, "repaired", parts.RUNNING, parts.COMPENSATING)
    if repair == "retry":
        close_incident(step, incident, "retried")
        retry(step, activity, incident.facts["stage"])
    elif activity is step.case.root and repair == "cancel":
        cases.cancel(step, incident.facts["reason"])
    elif activity is step.case.root:
        raise ConflictError("a deadlock cannot be skipped; migrate the case, or cancel it")
    elif repair == "skip":
        items.skip(step, activity, None, "its incident was skipped")
    else:
        items.cancel_item(step, activity, "its incident was cancelled")


def retry(step: Step, activity: Activity, stage: Stage | Literal["check"]) -> None:
    if stage == "work" and activity.kind == "item":
        if activity.in_flow or activity.is_instance:  # an undo step keeps the data that it undoes
            _refresh_inputs(step, activity)
        step.emit("TaskRetried", activity, step.by_actor())
    elif stage in ("route", "check"):
        if stage == "check" and not worklets.check_completion(step, activity, {}):
            postpone(step, activity, stage)
            return
        complete(step, activity, {}, step.by_actor(), type="FlowResumed")
    elif stage == "prepare":
        starting.prepare(step, activity)
        waits = step.is_live(activity) and activity.status == ENABLED
        if waits and activity.task.eager:
            fire(step, activity)
    else:
        step.touch(activity, activity.net.tasks if activity.net else ())


def _refresh_inputs(step: Step, item: Activity) -> None:
    """Read an item's inputs again, so that a retry sees data corrected since it started."""
    task, around = item.task, scopes.surroundings(step.case, item)
    each = task.for_each
    own = {*task.variables, *(each.names if each else ())}
    passed = item.scope.running_net.variables if task.inputs is None else task.inputs
    if task.undeclared and task.inputs is None:
        passed = (*around, *item.data)
    whole_list = each.source if each and task.inputs is None else None
    fresh = {name: around.get(name) for name in passed if name not in own and name != whole_list}
    seen = dict(around) | scopes.defaults(task.variables)
    seen |= {name: value for name, value in item.data.items() if name in own}
    computed: dict[str, Value | None] = {}
    for name, expression in task.computed_inputs.items():
        if name in task.input_turns:
            seen = dict(data.overlaid(seen, computed))
        if name not in own:
            computed[name] = item.data.get(name)
            try:
                computed[name] = expression.evaluate(seen, step.world(item.scope))
            except OverrunError as error:  # it may well have a new value
                raise OverrunError(f"the input '{name}' has no value: {error}") from None
            except (ExpressionError, PostponedError):
                pass  # it keeps the value that it had
    fresh |= computed
    if changed := {name: value for name, value in fresh.items() if value != item.data.get(name)}:
        step.emit("DataSet", item, {}, changed)
