"""Resolves an incident by trying again, skipping what failed, or cancelling it."""

from typing import Literal

from kgwf.errors import ConflictError
from kgwf.runtime import cases, items, parts, starting
from kgwf.runtime.completing import complete
from kgwf.runtime.firing import fire
from kgwf.runtime.incidents import close_incident
from kgwf.runtime.parts import ENABLED, Activity, Part
from kgwf.runtime.step import Step

Repair = Literal["retry", "skip", "cancel"]


def resolve(step: Step, incident: Part, repair: Repair) -> None:
    cases.expect(step, "repaired", parts.RUNNING, parts.COMPENSATING)
    activity = incident.parent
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


def retry(step: Step, activity: Activity, stage: str) -> None:
    if stage == "work" and activity.kind == "item":
        step.emit("TaskRetried", activity, step.by_actor())
    elif stage == "route":
        complete(step, activity, {}, step.by_actor(), type="FlowResumed")
    elif stage == "prepare":
        starting.prepare(step, activity)
        waits = step.is_live(activity) and activity.status == ENABLED
        if waits and starting.fires_by_itself(activity.task):
            fire(step, activity)
    else:
        step.touch(activity, activity.net.tasks if activity.net else ())
