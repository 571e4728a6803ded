"""Works out whom a computed wf:participant names for an item."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

from kgwf.case.parts import RECRUIT, Activity
from kgwf.expressions.base import Expression
from kgwf.names import EventFacts
from kgwf.runtime.evaluate import data
from kgwf.runtime.evaluate.policies import seen_by_checks
from kgwf.runtime.step import PostponedError, Step
from kgwf.text import brief
from kgwf.values import Iri, Json, json_text
from kgwf.vocab import ACTOR


def address(step: Step, item: Activity) -> None:
    """Record whom the item is for, unless it is for them already. Raises ExpressionError."""
    rules = item.task.staffing
    if not (rules and rules.computes):
        return
    names = _listed(step, item, "wf:participant", rules.computed, partial(_name, step))
    wanted = _listed(step, item, "wf:role", rules.computed_roles, _role)
    if (names, wanted) != (addressees(item), roles(item)):
        facts: EventFacts = {"addressees": Json.of(sorted(names))}
        if wanted or "addressedRoles" in item.facts:
            facts["addressedRoles"] = Json.of(sorted(wanted))
        step.emit("TaskAddressed", item, facts)


def addressees(item: Activity) -> frozenset[str]:
    """Return the names that were recorded for the item, if its task computes any."""
    rules, recorded = item.task.staffing, item.facts.get("addressees")
    return _parsed(recorded) if rules and rules.computed and recorded else frozenset()


def roles(item: Activity) -> frozenset[str]:
    """Return the roles that were recorded for the item, if its task computes any."""
    rules, recorded = item.task.staffing, item.facts.get("addressedRoles")
    return _parsed(recorded) if rules and rules.computed_roles and recorded else frozenset()


@lru_cache(maxsize=16)  # an item is asked about once for each person
def _parsed(recorded: Json) -> frozenset[str]:
    return frozenset(recorded.parse())


def _listed(
    step: Step,
    item: Activity,
    term: str,
    expressions: Iterable[Expression],
    read: Callable[[Any], str],
) -> frozenset[str]:
    names: set[str] = set()
    for expression in expressions:
        values = dict(seen_by_checks(step, item, {}))
        for name in item.task.for_each.names if item.task.for_each else ():
            if name in item.data and name not in item.task.computed_inputs:
                values[name] = item.data[name]  # it hides a net's variable of its name
        with data.explained(term, expression):
            value: Any = expression.evaluate(values, step.world(item.scope))
            found = value.parse() if isinstance(value, Json) else value
            if found is None or found == []:
                raise ValueError("it names no one. Mend the data, then resolve this.")
            names.update(map(read, found if isinstance(found, list) else [found]))
    return frozenset(names)


def _role(given: Any) -> str:
    if not isinstance(given, str) or not given:
        raise ValueError(f"{json_text(given):.60} is not the name of a role.")
    return str(given)


def _name(step: Step, given: Any) -> str:
    if not isinstance(given, str):
        raise ValueError(f"{json_text(given):.60} is neither a name nor an IRI.")
    actors, text = step.host.actors, str(given)
    # Someone who acted before they became a participant had an IRI of kgwf's own then.
    name = actors.name(Iri(text)) if text.startswith(ACTOR) else text
    if found := actors.participants.get(Iri(text)):
        return found.name
    if actors.named(name):
        return name
    of_case = [part.facts["recruited"] for part in step.case.root.having(RECRUIT)]
    for iri in filter(None, [*of_case, step.case.launcher]):
        if text in (iri, actors.name(iri)):
            return actors.name(iri)
    recruiting = step.case.spec.recruits and any(e.type == "CaseLaunched" for e in step.events)
    if step.stale or recruiting:  # this very command may be adding them
        raise PostponedError(step)
    remedy = "Add them or mend the data, then resolve this."
    raise ValueError(f"{brief(text)} is no participant. {remedy}")
