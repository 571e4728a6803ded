"""Fires the tasks that need no person or worker: routing tasks and sub-net tasks."""

from collections import Counter
from time import monotonic

from kgwf import limits
from kgwf.case.events import Writes
from kgwf.case.parts import INCIDENT, Activity
from kgwf.errors import ExpressionError, NotFoundError
from kgwf.model import Task
from kgwf.runtime.evaluate import data
from kgwf.runtime.flow import starting
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.values import Iri


def runs_away(step: Step, scope: Activity, task: Task) -> bool:
    """Count a firing, and say whether this command has gone on for too long."""
    if step.firings is None:
        step.firings, step.firing_since = Counter(), monotonic()
    step.firings[scope.id, task.name] += 1
    if step.firings[scope.id, task.name] > limits.FIRINGS_PER_COMMAND:
        step.runaway = step.runaway or (
            f"'{task.name}' has fired {limits.FIRINGS_PER_COMMAND:,} times with nothing to wait "
            "for, so this looks like an endless loop. Change the data that its guards read, then "
            "resolve the incident; or cancel the case."
        )
    elif len(step.events) > limits.EVENTS_PER_COMMAND:
        step.runaway = step.runaway or (
            f"one command has made more than {limits.EVENTS_PER_COMMAND:,} events, so this looks "
            "like an endless loop. Resolve the incident to go on, or cancel the case."
        )
    elif (
        step.firings[scope.id, task.name] > 1
        and monotonic() - step.firing_since > limits.COMMAND_SECONDS
    ):
        step.runaway = step.runaway or (
            f"'{task.name}' has been firing for {limits.COMMAND_SECONDS:g} seconds with nothing to "
            "wait for, so this looks like an endless loop. Resolve the incident to go on, or "
            "cancel the case."
        )
    return step.runaway is not None


def fire(step: Step, activity: Activity, outputs: Writes | None = None) -> None:
    """Start an enabled activity that is not a work item. A routing task also ends at once."""
    reason = step.runaway or starting.too_deep(activity)
    if reason and not step.runaway:
        step.too_deep |= {activity.task}
    elif activity.task in step.too_deep:  # a branching recursion would hit the limit repeatedly
        reason = (
            reason or f"'{activity.task.name}' has just been nested too deep in another branch."
        )
    if reason:
        open_incident(step, activity, "limit", "prepare", reason)
        return
    if activity.attached and activity.having(INCIDENT):
        return
    # What instances call may depend on their elements.
    calls = activity.task.calls and not (activity.task.callee and activity.kind == "instances")
    try:
        if calls and "runs" not in activity.facts and not _look_up(step, activity):
            return
        starting.start(step, activity)
    except ExpressionError as error:
        open_incident(step, activity, "expression", "prepare", str(error))
        return
    if activity.kind == "routing" and activity.task.compensates is None:
        complete(step, activity, outputs or {})


def _look_up(step: Step, activity: Activity) -> bool:
    """Bind a call to the current version of its workflow, or open an incident if it has none."""
    name = activity.task.subnet or ""
    if callee := activity.task.callee:
        name = data.name_of(
            step, activity, callee, "wf:calls", data.computed_inputs(step, activity)
        )
    try:
        called = step.host.workflow(name)
    except NotFoundError:
        reason = f"'{activity.path}' calls the workflow '{name}'; load that, then resolve this."
        open_incident(step, activity, "failure", "prepare", reason, "NotLoaded")
        return False
    step.emit("WorkflowCalled", activity, {"version": Iri(called.node)})
    return True
