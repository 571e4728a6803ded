"""Decides the commands that people and workers give on a work item."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from kgwf.case.apply import is_suspended
from kgwf.case.events import Writes
from kgwf.case.parts import DETACHED, ENABLED, INCIDENT, STALLED, STARTED, Activity, short
from kgwf.errors import ConflictError, ExpressionError
from kgwf.runtime.evaluate import data, four_eyes, policies, shapes, staffing
from kgwf.runtime.flow import completing, failures, instances, starting
from kgwf.runtime.flow.cancelling import cancel, cancel_children
from kgwf.runtime.flow.deadlines import set_timer
from kgwf.runtime.flow.routing import default_way
from kgwf.runtime.incidents import close_incidents, open_incident
from kgwf.runtime.step import Step
from kgwf.text import utc_text

_LONGEST_ATTEMPT = timedelta(days=36500)  # more could pass the last date that there is


def named(item: Activity) -> str:
    return f"item {short(item.id)[:8]} ('{item.path}')"


def lease_token(item: Activity) -> str | None:
    lease = item.facts.get("lease")
    return lease.rsplit(":", 2)[1].lstrip("0") if lease else None


def _check_open(step: Step, item: Activity, lease: str | None = None) -> None:
    if lease is not None and lease != lease_token(item):
        raise ConflictError(f"the lease on {named(item)} has ended, so this result comes too late")
    if "listed" not in item.facts or "pending" in item.facts:
        check_workable(item)
        check_active(step, item)


def check_active(step: Step, item: Activity) -> None:
    if "listed" not in item.facts and is_suspended(step.case, item):
        raise ConflictError(f"{named(item)} is suspended; resume it, or its case, first")


def check_workable(item: Activity) -> None:
    if "pending" in item.facts:
        raise ConflictError(f"{named(item)} is held back; `why` gives the reason")
    if not item.is_item:
        raise ConflictError(f"'{item.path}' is not a work item; the engine runs it")
    if item.status == STALLED and not item.having(INCIDENT):
        raise ConflictError(f"{named(item)} was completed")
    if item.status == STALLED:
        incident = item.having(INCIDENT)[0].facts
        what = "has failed" if incident["stage"] == "work" else "was completed"
        when = utc_text(incident["openedAt"])
        raise ConflictError(
            f"{named(item)} {what} at {when}, and has an incident to resolve",
            private=f": {incident['reason']}",
        )


def start(step: Step, item: Activity) -> None:
    _check_open(step, item)
    if item.status != ENABLED:
        raise ConflictError(f"{named(item)} is already started")
    staffing.check_actor(step, item)
    policies.check(step, item, "Starting", {})
    _start(step, item)


def _start(step: Step, item: Activity) -> None:
    if item.facts["status"] != ENABLED:
        return
    try:
        starting.start(step, item, step.by_actor())
    except ExpressionError as error:
        raise ConflictError(f"{named(item)} cannot start: {error}. Use set_data first.") from None


def _check_single(item: Activity) -> None:
    if item.kind == "instances":
        raise ConflictError(f"{named(item)} stands for several instances; start it to get them")


def complete(
    step: Step, item: Activity, outputs: Mapping[str, Any] | None, lease: str | None = None
) -> None:
    _check_open(step, item, lease)
    _check_single(item)
    staffing.check_actor(step, item)
    checked = data.checked_outputs(step, item, outputs) if outputs or item.task.outputs else {}
    if item.task.shape:
        shapes.check(step, item, checked)
    if item.task.checks:
        _ask_policies(step, item, checked)
    _start(step, item)
    completing.complete(step, item, checked, step.by_actor())


def _ask_policies(step: Step, item: Activity, outputs: Writes) -> None:
    if item.status == ENABLED:
        policies.check(step, item, "Starting", {})
    policies.check(step, item, "Completing", outputs)


def check_skip(step: Step, item: Activity, outputs: Mapping[str, Any] | None) -> None:
    """Check a skip as a completion is checked, so that an actor cannot skip to evade the checks."""
    if step.actor is None or not item.is_item or item.status not in (ENABLED, STARTED):
        return
    check_active(step, item)
    staffing.check_actor(step, item)
    checked = data.checked_outputs(step, item, outputs, forced=True)
    if item.task.shape and checked:
        shapes.check(step, item, checked)
    _ask_policies(step, item, checked)


def fail(
    step: Step,
    item: Activity,
    code: str,
    message: str | None,
    lease: str | None = None,
    traceback: str | None = None,
    final: bool = False,
) -> None:
    _check_open(step, item, lease)
    _check_single(item)
    staffing.check_actor(step, item)
    if item.status == ENABLED:
        policies.check(step, item, "Starting", {})
    _start(step, item)
    failures.fail(step, item, code, message, traceback=traceback, final=final)


def lease(step: Step, item: Activity, worker: str, duration: timedelta | None) -> bool:
    """Lease a ready item to a worker.

    Without a duration, the lease lasts as long as this process.
    """
    if item.kind == "instances":
        starting.start(step, item)
        return False
    if item.task.checks and item.status == ENABLED and not policies.lets_start(step, item):
        return False
    if item.facts["status"] != ENABLED:
        step.emit("TaskLeased", item, {"leasedTo": worker})
    else:
        try:
            starting.start(step, item, {"leasedTo": worker})
        except ExpressionError as error:
            open_incident(step, item, "expression", "prepare", str(error))
            return False
    if duration:
        set_timer(step, item, "lease", step.now + duration)
    if limit := item.task.attempt_timeout:
        set_timer(step, item, "attempt", step.now + min(limit, _LONGEST_ATTEMPT))
    return True


def extend_lease(step: Step, item: Activity, lease: str, duration: timedelta) -> None:
    _check_open(step, item, lease)
    set_timer(step, item, "lease", step.now + duration)


def end_lease(step: Step, item: Activity, lease: str) -> None:
    _check_open(step, item, lease)
    step.emit("LeaseEnded", item)


def skip(step: Step, activity: Activity, outputs: Mapping[str, Any] | None, reason: str) -> None:
    """Skip the activity, so that the flow goes on as if it were done."""
    check_active(step, activity)
    if activity.status == DETACHED:
        raise ConflictError(f"the flow has already gone on from '{activity.path}'")
    four_eyes.check_skipper(step, activity)
    facts = step.by_actor({"reason": reason})
    stalled = any(incident.facts["stage"] == "route" for incident in activity.having(INCIDENT))
    close_incidents(step, activity, "skipped")
    if stalled:
        task, way = activity.task, default_way(activity.task)
        effects = {"set": task.assignments, "update": task.update, "commits": task.commits}
        if lost := [f"wf:{term}" for term, effect in effects.items() if effect]:
            facts["reason"] = f"{reason}, without its {' and '.join(lost)}"
        completing.complete(step, activity, {}, facts, type="FlowResumed", way=way)
    elif activity.kind == "instances":
        instances.finish(step, activity, facts)
    else:
        checked = data.checked_outputs(step, activity, outputs, forced=True)
        starting.take_tokens(step, activity)
        cancel_children(step, activity, f"'{activity.task.name}' was skipped")
        completing.complete(step, activity, checked, facts, type="TaskSkipped")


def cancel_item(step: Step, activity: Activity, reason: str) -> None:
    """Cancel an item and remove its tokens, which would otherwise enable the task again."""
    if "undoes" in activity.facts:
        raise ConflictError(f"{named(activity)} is an undo step; skip it, or cancel the case")
    if activity.in_flow:
        starting.take_tokens(step, activity)
    else:  # its task goes on without it
        four_eyes.check_skipper(step, activity)
    cancel(step, activity, reason, asked=True)
