"""Hands a signal to an activity that waits for it, or holds it there until it can be taken."""

from collections.abc import Mapping
from typing import Any

from kgwf.case.apply.publishing import is_suspended
from kgwf.case.parts import INCIDENT, Activity
from kgwf.errors import ConflictError, DataError, ForbiddenError
from kgwf.runtime.commands import messages
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.values import Json


def receive(step: Step, activity: Activity, data: Mapping[str, Any], stored: Json) -> None:
    """Complete the activity with those of the data that are its outputs.

    If it is suspended, or the data do not fit, it holds the signal in its `stored` form.
    """
    name, refusal = activity.facts["listening"], None
    suspended = is_suspended(step.case, activity)
    if step.runaway and not suspended:
        refusal = step.runaway
    elif not suspended:
        outputs = {key: value for key, value in data.items() if activity.task.gives(key)}
        before = len(step.events)
        try:
            messages.take(step, activity, outputs, "SignalReceived", {"signalName": name})
            return
        except (DataError, ConflictError, ForbiddenError) as error:
            if len(step.events) > before:
                raise
            refusal = f"the signal '{name}' cannot be taken: {error}"
    elif messages.is_too_late(activity, step.now):
        return
    elif "heldSignal" in activity.facts and not activity.having(INCIDENT):
        return  # the first one completes it
    if activity.facts.get("heldSignal") != stored:
        step.emit("SignalHeld", activity, step.by_actor({"signalName": name, "heldSignal": stored}))
    if refusal and not activity.having(INCIDENT):
        open_incident(
            step, activity, "limit" if step.runaway else "failure", "prepare", refusal, "Signal"
        )
