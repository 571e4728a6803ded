"""Asks a task's policies. A check that cannot be made is a veto: a policy never fails open."""

from collections.abc import Mapping, Sequence
from typing import Any

from kgwf.case.events import Writes
from kgwf.case.parts import ENABLED, Activity
from kgwf.errors import ConflictError, ExpressionError, ForbiddenError, KgwfError
from kgwf.model import Check, Flow
from kgwf.names import EventFacts
from kgwf.runtime.evaluate import data
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import PostponedError, Step
from kgwf.system.isolation import attempt, text_of
from kgwf.values import Iri, Value, to_python
from kgwf.views import Proposal
from kgwf.vocab import WF


class RecordedRefusalError(KgwfError):
    """Refuses a command, and has the refusal recorded in the case's history."""

    facts: EventFacts  # of the TaskVetoed event


class VetoError(RecordedRefusalError, ForbiddenError):
    def __init__(self, item: Activity, check: Check, reason: str) -> None:
        super().__init__(
            f"the policy '{check.policy}' vetoes {check.on.lower()} '{item.path}': {reason}"
        )
        self.facts = {"vetoed": check.on, "policyName": check.policy, "reason": reason}


def seen_by_checks(step: Step, item: Activity, outputs: Writes) -> Mapping[str, Value]:
    """Return the item's data as checks see it.

    Computed inputs are stored only once it has started.
    """
    if item.status == ENABLED and item.task.computed_inputs and item.kind == "item":
        outputs = data.computed_inputs(step, item) | dict(outputs)
    return data.as_completed(step, item, outputs)


def _values(step: Step, item: Activity, outputs: Writes, asked_by: Iri | None) -> dict[str, Value]:
    values: dict[str, Value] = {"task": Iri(item.task.iri)}
    if asked_by:
        values["actor"] = asked_by
    return values | dict(seen_by_checks(step, item, outputs))


def _ask_hook(
    step: Step, item: Activity, check: Check, values: Mapping[str, Value], actor: Iri | None
) -> object:
    given = {"task": item.task.iri, "actor": actor}
    shown = {n: to_python(v) for n, v in values.items() if n not in given or given[n] != v}
    who = step.host.actors.name(actor) if actor else None
    proposal = Proposal(check.on, step.case.id, step.case.spec.name, item.task.name, who, shown)
    answer, error = attempt(step.host.call_hook, check.hook or "", proposal)
    if error is not None:
        detail = text_of(error, str if isinstance(error, KgwfError) else repr)
        raise ExpressionError(f"the hook '{check.hook}' failed: {detail:.500}")
    return answer


def _objection(step: Step, item: Activity, check: Check, outputs: Writes) -> str | None:
    actor = None if check.on == "Enabling" else step.actor
    try:
        values = _values(step, item, outputs, actor)
        if check.test is None:
            answer = _ask_hook(step, item, check, values, actor)
            if answer is None or answer is True:
                return None
            said = text_of(answer, str.__str__)[:1000] if isinstance(answer, str) else None
            return said or check.reason or f"the hook '{check.hook}' says no"
        if "actor" not in values and "actor" in getattr(check.test, "variables", ()):
            return None  # a call with no actor is the host program's own
        if check.test.holds(values, step.world(item.scope)):
            return None
        return check.reason or f"{check.test.text} does not hold"
    except ExpressionError as error:
        if step.postponed:
            raise PostponedError(step) from None
        return f"its check cannot be made: {error}"


def veto(step: Step, item: Activity, on: str, outputs: Writes) -> VetoError | None:
    for each in item.task.checks:
        if each.on == on and (reason := _objection(step, item, each, outputs)):
            return VetoError(item, each, reason)
    return None


def check(step: Step, item: Activity, on: str, outputs: Writes) -> None:
    try:
        if error := veto(step, item, on, outputs):
            raise error
    except PostponedError:
        raise ConflictError(
            f"a policy of '{item.path}' reads what this batch changes; do the item on its own"
        ) from None


def lets(step: Step, item: Activity, on: str) -> bool:
    """Whether the policies allow something that the engine does by itself.

    There is no caller to refuse, so a veto opens an incident.
    """
    with data.explained("a policy"):
        error = veto(step, item, on, {})
    if error:
        step.emit("TaskVetoed", item, error.facts)
        open_incident(step, item, "policy", "prepare", str(error))
    return error is None


def lets_start(step: Step, item: Activity) -> bool:
    try:
        return lets(step, item, "Starting")
    except ExpressionError as error:
        open_incident(step, item, "expression", "prepare", str(error))
        return False


def choose(
    step: Step, item: Activity, outputs: Writes, assigned: Writes
) -> tuple[str, Sequence[Flow]] | None:
    """Return the first policy that chooses flows in place of the guards, and those flows."""
    for each in item.task.checks:
        if each.on != "Routing":
            continue
        with data.explained(f"the policy '{each.policy}'", each.test):
            values = data.overlaid(_values(step, item, outputs, step.actor), assigned)
            if each.test is None:
                targets = _named(item, _ask_hook(step, item, each, values, step.actor))
            elif "actor" not in values and "actor" in getattr(each.test, "variables", ()):
                continue
            else:
                targets = [each.target] * each.test.holds(values, step.world(item.scope))
        if targets:
            return each.policy, [flow for flow in item.task.flows if flow.target in targets]
    return None


def _named(item: Activity, answer: Any) -> list[str | None]:
    net, task = item.scope.running_net, item.task
    names = {other.iri: other.name for other in net.tasks.values() if not other.absorbs}
    # Last, since the task that the compiler puts between two conditions has the first one's IRI.
    names |= {place.iri: place.name for place in net.places.values() if place.iri}
    own = {(names | {WF + "end": "end"})[flow.target]: flow.target for flow in task.flows}
    chosen = [] if answer is None else answer if isinstance(answer, list | tuple) else [answer]
    strange = any(not isinstance(name, str) or name not in own for name in chosen)
    if strange or (task.split == "XOR" and len(chosen) > 1):
        many = "one" if task.split == "XOR" else "some"
        given = text_of(answer, repr)
        raise ValueError(f"its hook must give None or {many} of {', '.join(own)}, not {given:.60}")
    return [own[name] for name in chosen]
