"""Hands a message to an activity that waits for it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from kgwf.case import scopes
from kgwf.case.parts import ENABLED, TIMER, Activity
from kgwf.errors import ConflictError, ExpressionError
from kgwf.expressions.sparql import SparqlExpression
from kgwf.names import EventFacts, EventType
from kgwf.net.firing import rule_of
from kgwf.runtime.commands import cases
from kgwf.runtime.evaluate import data, four_eyes
from kgwf.runtime.evaluate.keys import Key, spells
from kgwf.runtime.flow import starting
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.flow.firing import fire
from kgwf.runtime.incidents import close_incidents
from kgwf.runtime.step import Step
from kgwf.values.datatypes import from_text, type_of


def address(message: str, key: str | None) -> str:
    return f"{message}\n{key or ''}"


def answers_to_case(activity: Activity) -> bool:
    """Whether the activity is waiting for a message that may have its case's id as the key."""
    awaits = activity.task.awaits if "awaiting" in activity.facts else None
    return awaits is not None and awaits.by_case


def addresses(step: Step, activity: Activity) -> list[str]:
    """List the addresses of the messages that a waiting activity takes."""
    own: str = activity.facts["awaiting"]
    by_case = address(own.partition("\n")[0], step.case.id)
    return [own, by_case] if answers_to_case(activity) and by_case != own else [own]


def takes(step: Step, activity: Activity, key: Key) -> bool:
    """Whether the activity waits for this key. The key must be of the same `family` as its own."""
    awaited = activity.facts["address"].partition("\n")[2]
    if awaited in key or (answers_to_case(activity) and step.case.id in key):
        return True
    try:
        held = from_text(awaited, _key_type(step, activity))
    except (ExpressionError, ValueError):
        return False
    return held is not None and spells(key, held)


def _key_type(step: Step, activity: Activity) -> str:
    """Return the type of the awaited key.

    Only the key's text is stored, so the type comes from its expression.
    """
    awaits = activity.task.awaits
    expression = awaits.key if awaits else None
    name = expression.copied if isinstance(expression, SparqlExpression) else None
    if name and (variable := scopes.declaration(step.case, activity.task, name)):
        return variable.type
    aside = Step(step.case, step.host, 0, step.now)  # a fresh step, which is never postponed
    value = data.evaluate(aside, activity, expression) if expression else None
    if value is None:
        raise ValueError("the key has no value")
    return type_of(value)


def is_too_late(activity: Activity, sent: datetime) -> bool:
    """Whether a timer would have ended the wait by then, but for a suspension.

    That is its own, one around it, or that of a rival for its tokens.
    """
    scope, places = activity.scope, activity.task.preset if activity.in_flow else ()
    readers = (task for place in places for task in rule_of(scope.running_net).readers[place])
    rivals = filter(None, (scope.by_task.get(task.name) for task in readers))
    return any(
        timer.facts["purpose"] == "expiry"
        and activity.facts["enabledAt"] < timer.facts["deadline"] <= sent
        for each in (*activity.lineage(), *(r for r in rivals if r.status == ENABLED))
        for timer in each.having(TIMER)
    )


def receive(step: Step, activity: Activity, content: Mapping[str, Any] | None) -> None:
    """Deliver a message, whose data become the task's outputs."""
    message, _, key = activity.facts["address"].partition("\n")
    facts: EventFacts = {"messageName": message, "messageKey": key or None}
    if activity.task.awaits and (name := activity.task.awaits.payload):
        content = {name: dict(content or {}), **(content or {})}
    take(step, activity, content, "MessageReceived", facts)


def take(
    step: Step,
    activity: Activity,
    content: Mapping[str, Any] | None,
    type: EventType,
    facts: EventFacts,
) -> None:
    """Complete an activity by the message or signal that it waits for.

    A refusal comes before any change.
    """
    four_eyes.check_standing(step, activity)
    outputs = data.checked_outputs(step, activity, content)
    starts = activity.kind == "item" and activity.status == ENABLED
    if starts:
        try:
            data.computed_inputs(step, activity)
        except ExpressionError as error:
            step.postponed = False
            raise ConflictError(f"'{activity.path}' cannot start: {error}") from None
    step.emit(type, activity, step.by_actor(facts))
    close_incidents(step, activity, "its message came")
    if starts:
        starting.start(step, activity)
    if activity.kind == "item":
        complete(step, activity, outputs, step.by_actor())
    elif activity.status == ENABLED:
        if outputs and activity.task.compensates is not None:  # it ends only in a later step
            cases.set_data(step, activity, outputs)
        fire(step, activity, outputs)
