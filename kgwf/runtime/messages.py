"""Hands a message to an activity that waits for it."""

from collections.abc import Mapping
from typing import Any

from kgwf.errors import ConflictError, ExpressionError
from kgwf.runtime import cases, data, starting
from kgwf.runtime.completing import complete
from kgwf.runtime.firing import fire
from kgwf.runtime.incidents import close_incidents
from kgwf.runtime.parts import ENABLED, Activity
from kgwf.runtime.step import Step


def address(message: str, key: str | None) -> str:
    return f"{message}\n{key or ''}"


def receive(step: Step, activity: Activity, content: Mapping[str, Any] | None) -> None:
    """Its data are the task's outputs. A refusal comes before any change."""
    outputs = data.checked_outputs(step, activity, content)
    starts = activity.kind == "item" and activity.status == ENABLED
    if starts:
        try:
            data.computed_inputs(step, activity)
        except ExpressionError as error:
            step.postponed = False
            raise ConflictError(f"'{activity.path}' cannot start: {error}") from None
    message, _, key = activity.facts["address"].partition("\n")
    facts = step.by_actor(messageName=message, messageKey=key or None)
    step.emit("MessageReceived", activity, facts)
    close_incidents(step, activity, "its message came")
    if starts:
        starting.start(step, activity)
    if activity.kind == "item":
        complete(step, activity, outputs, step.by_actor())
    elif activity.status == ENABLED:
        if outputs and activity.task.compensates is not None:  # it ends only in a later step
            cases.set_data(step, activity, outputs)
        fire(step, activity, outputs)
