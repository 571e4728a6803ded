"""Decides the commands on a case as a whole, such as launching, cancelling and suspending it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from kgwf.case import parts, scopes
from kgwf.case.events import Writes
from kgwf.case.parts import Activity
from kgwf.case.state import Case
from kgwf.errors import ConflictError, NotFoundError
from kgwf.model import Spec, Variable
from kgwf.names import EventFacts, EventType
from kgwf.runtime.evaluate import data
from kgwf.runtime.flow import cancelling
from kgwf.runtime.flow.deadlines import set_timer
from kgwf.runtime.flow.nets import begin_case
from kgwf.runtime.incidents import close_incidents
from kgwf.runtime.step import Step
from kgwf.text import suggest, utc_text
from kgwf.values import Iri


def launch_data(spec: Spec, given: Mapping[str, Any] | None) -> Writes:
    variables = spec.root.variables
    required = [name for name, v in variables.items() if v.required and v.default is None]
    owner = f"workflow '{spec.name}'"
    noun = "variable" if spec.inputs is None else "input"
    allowed: Mapping[str, Variable | None] = spec.launch_variables
    if spec.root.undeclared and spec.inputs is None:
        allowed = data.with_undeclared(allowed, given)
    values = data.checked(given, allowed, owner, noun, required, spec.prefixes)
    return {
        name: value
        for name, value in data.with_nulls(values, spec.root).items()
        if value is not None
    }


def launch(
    step: Step, values: Writes, key: str | None, at: datetime | None, origin: EventFacts
) -> None:
    root = step.case.root
    facts = step.by_actor({"version": Iri(step.case.spec.node), "keyedBy": key, **origin})
    for start in step.case.spec.starts if origin else ():
        if (start.kind, start.text) != (origin["launchedOn"], origin["launchedFor"]):
            continue
        if name := start.payload:
            declared = {name: step.case.spec.root.variables.get(name)}
            whole = data.checked({name: dict(values)}, declared, "the message", "variable")
            values = {**whole, **values}
        if start.into:
            values = {**values, start.into: start.text}
    if at and at > step.now:
        step.emit("CaseScheduled", root, facts, values)
        set_timer(step, root, "launch", at)
    else:
        begin_case(step, facts, values)


def expect(step: Step, verb: str, *statuses: Iri) -> None:
    case = step.case
    if case.status not in statuses:
        since = f" since {utc_text(case.updated_at)}" * (case.status in parts.ENDED)
        found = parts.word(case.status)
        raise ConflictError(f"case {case.id} cannot be {verb}: it is {found}{since}")


def expect_open(step: Step, verb: str) -> None:
    expect(step, verb, parts.RUNNING, parts.SUSPENDED, parts.SCHEDULED, parts.COMPENSATING)


def cancel(step: Step, reason: str | None) -> None:
    expect_open(step, "cancelled")
    _stop(step, "CaseCancelled", reason, "the case was cancelled")


def compensate(step: Step, reason: str | None) -> None:
    expect(step, "compensated", parts.RUNNING, parts.SUSPENDED, parts.COMPLETED, parts.CANCELLED)
    _stop(step, "CompensationStarted", reason, "the case is being compensated")
    step.touch(step.case.root)


def _stop(step: Step, type: EventType, reason: str | None, otherwise: str) -> None:
    root = step.case.root
    cancelling.cancel_children(step, root, reason or otherwise)
    close_incidents(step, root, "cancelled")
    step.emit(type, root, step.by_actor({"reason": reason}))


def cancel_region(step: Step, name: str, reason: str | None) -> None:
    """Cancel the named region in every running instance of a net that has it."""
    expect(step, "changed", parts.RUNNING)
    known = {region for net in step.case.spec.nets.values() for region in net.regions}
    if name not in known:
        raise NotFoundError(
            f"'{step.case.spec.name}' has no region '{name}'.{suggest(name, known)}"
        )
    why = reason or f"the region '{name}' was cancelled"
    step.emit(
        "RegionCancelled", step.case.root, step.by_actor({"regionName": name, "reason": reason})
    )
    for scope in list(step.case.activities.values()):
        if scope.net and step.is_live(scope) and (region := scope.net.regions.get(name)):
            cancelling.cancel_region(step, scope, region, why)


def _scope_of(activity: Activity) -> Activity:
    return activity if activity.net or activity.kind == "case" else activity.scope


def checked_settings(case: Case, activity: Activity, given: Mapping[str, Any]) -> Writes:
    scope = _scope_of(activity)
    declared = (scope.net or case.spec.root).variables
    own = activity.task.variables if activity is not scope else {}
    owner = f"'{activity.path}'" if activity.path else f"workflow '{case.spec.name}'"
    required = [n for n, v in declared.items() if v.required and isinstance(given, Mapping)]
    required = [name for name in required if name in given and name not in own]
    allowed: Mapping[str, Variable | None] = declared | own
    if (scope.net or case.spec.root).undeclared:
        allowed = data.with_undeclared(allowed, given)
    values = data.checked(given, allowed, owner, "variable", required, case.spec.prefixes)
    return data.with_nulls(values, scope.net or case.spec.root)


def set_data(step: Step, activity: Activity, given: Mapping[str, Any]) -> None:
    """Set variables from outside.

    On a task's activity, a name means the activity's own variable if it has one, and otherwise its
    net's.
    """
    expect_open(step, "changed")
    scope, values = _scope_of(activity), checked_settings(step.case, activity, given)
    own = activity.task.variables if activity is not scope else {}
    if local := {name: value for name, value in values.items() if name in own}:
        step.emit("DataSet", activity, step.by_actor(), local)
    if shared := {name: value for name, value in values.items() if name not in own}:
        step.emit("DataSet", scope, step.by_actor(), shared)
    if scope is not activity and activity.kind == "item" and activity.status != parts.ENABLED:
        # A started item has its own copy of its inputs, and a retry should see the correction.
        seen = scopes.copied_inputs(step.case, activity)
        if copies := {name: value for name, value in shared.items() if name in seen}:
            step.emit("DataSet", activity, step.by_actor(), copies)


def suspend(step: Step, activity: Activity, reason: str | None) -> None:
    expect(step, "suspended", parts.RUNNING)
    if "suspended" in activity.facts:
        raise ConflictError(f"'{activity.path}' is already suspended")
    whole = activity is step.case.root
    step.emit(
        "CaseSuspended" if whole else "TaskSuspended", activity, step.by_actor({"reason": reason})
    )
    for item in list(step.case.activities.values()):
        if "lease" in item.facts and "listed" not in item.facts:
            step.emit("LeaseEnded", item)


def resume(step: Step, activity: Activity) -> None:
    if activity is step.case.root:
        expect(step, "resumed", parts.SUSPENDED)
    elif "suspended" not in activity.facts:
        raise ConflictError(f"'{activity.path}' cannot be resumed: it is not suspended itself")
    whole = activity is step.case.root
    step.emit("CaseResumed" if whole else "TaskResumed", activity, step.by_actor())
