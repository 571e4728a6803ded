"""Assigns items to people: claiming, releasing, delegating and allocating."""

import random
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import chain

from kgwf.case import scopes
from kgwf.case.parts import ENABLED, INCIDENT, Activity
from kgwf.errors import ConflictError, DataError, ExpressionError
from kgwf.model import Recruit
from kgwf.names import EventFacts, EventType
from kgwf.runtime.commands import items
from kgwf.runtime.evaluate import addressees, data, four_eyes, policies, staffing
from kgwf.runtime.flow import starting
from kgwf.runtime.host import Person
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json, lexical


def _check_workable(step: Step, item: Activity) -> None:
    items.check_workable(item)
    items.check_active(step, item)
    if "lease" in item.facts:
        raise ConflictError(f"'{item.path}' is with the worker '{item.facts['worker']}'")


def claim(step: Step, item: Activity) -> None:
    _check_workable(step, item)
    assert step.actor is not None
    staffing.check_unheld(step, item, None)
    staffing.check_fit(step, item, step.actor)
    _give(step, item, "TaskClaimed", step.actor)


def release(step: Step, item: Activity) -> None:
    _check_workable(step, item)
    _check_held(step, item)
    step.emit("TaskReleased", item, step.by_actor())


def delegate(step: Step, item: Activity, to: Iri) -> None:
    _check_held(step, item)
    reassign(step, item, to, "TaskDelegated")


def reassign(step: Step, item: Activity, to: Iri, type: EventType = "TaskReassigned") -> None:
    _check_workable(step, item)
    if four_eyes.holds(step, item, step.host.actors.name(to)):
        raise ConflictError(f"{step.host.actors.name(to)} holds '{item.path}' already")
    if step.host.actors.name(to) not in addressees.addressees(item):
        with suppress(ExpressionError):  # the data may name someone else by now
            addressees.address(step, item)
    staffing.check_fit(step, item, to)
    _give(step, item, type, to)


def _check_held(step: Step, item: Activity) -> None:
    if "holder" not in item.facts:
        raise ConflictError(f"no one holds '{item.path}'; it can be claimed or reassigned")
    if step.actor:
        staffing.check_unheld(step, item, step.actor)


def _give(step: Step, item: Activity, type: EventType, to: Iri) -> None:
    by_engine = type == "TaskAllocated"
    step.emit(type, item, {"assignee": to} if by_engine else step.by_actor({"assignee": to}))
    start_if_due(step, item)


def start_if_due(step: Step, item: Activity) -> None:
    """Start the item in its holder's name, if its task says that it starts by itself."""
    rules, facts = item.task.staffing, item.facts
    due = rules is not None and (rules.starts_on_allocation or "startsWhenHeld" in facts)
    if not due or item.status != ENABLED or "holder" not in facts or item.having(INCIDENT):
        return
    if "listed" not in facts:
        return
    commander, step.actor = step.actor, facts["holder"]
    try:
        if policies.lets(step, item, "Starting"):
            starting.start(step, item, step.by_actor())
    except ExpressionError as error:
        open_incident(step, item, "expression", "prepare", str(error))
    finally:
        step.actor = commander


def qualified(step: Step, item: Activity) -> list[Person]:
    people = staffing.considered(step, item)
    found = (who for who in people if not staffing.objection(step, item, who))
    return sorted(found, key=lambda who: (who.name, who.iri))


def is_unstaffed(step: Step, item: Activity) -> bool:
    """Whether the item is restricted to certain participants, and none qualifies."""
    rules = item.task.staffing
    if not rules:
        return False
    people = staffing.considered(step, item)
    if rules.people and not rules.allocation:  # whoever gives that name may do it
        if not rules.not_by_launcher:
            return False
        named = (staffing.person(step, step.host.actors.iri(name)) for name in rules.people)
        people = chain(named, people)
    elif not (rules.roles or rules.needs or rules.eligible or rules.allocation or rules.computes):
        if (deed := four_eyes.binding_deed(step, item)) is None:
            return False
        people = iter([staffing.person(step, deed.facts["performer"])])
    return all(staffing.objection(step, item, who) for who in people)


def allocate(
    step: Step, item: Activity, last: Callable[[], str], passed_over: Collection[str]
) -> Person | None:
    """Allocate the item to a participant who qualifies and is free.

    `last` is who got the task's previous item.
    """
    rules = item.task.staffing
    assert rules is not None
    free = [who for who in qualified(step, item) if staffing.is_free(step, who)]
    if "releasedBy" in item.facts:
        passed_over = {*passed_over, step.host.actors.name(item.facts["releasedBy"])}
    free = sorted((who for who in free if who.name not in passed_over), key=lambda who: who.name)
    if not free or step.overrun:  # someone who was not evaluated might qualify
        return None
    if rules.allocation == "Random":
        chosen = random.choice(free)  # the event records the choice, for replay
    elif rules.allocation == "RoundRobin":
        previous = last()
        chosen = next((who for who in free if who.name > previous), free[0])
    else:
        needs = rules.needs if rules.allocation == "BestFit" else ()
        chosen = min(
            free,
            key=lambda w: (-sum(w.capabilities[n] for n, _ in needs), staffing.holdings(step, w)),
        )
    _give(step, item, "TaskAllocated", chosen.iri)
    return chosen


def recruit(step: Step, activity: Activity, wanted: Recruit, number: int = 1) -> None:
    """Add participants who belong to this case alone.

    `activity` is the item that needs someone, or the case as it starts.
    """
    roles = wanted.roles
    if not roles and activity.task and activity.task.staffing:
        roles = activity.task.staffing.roles | addressees.roles(activity)
    name = f"{min(roles, default='participant')}-{step.case.id[:8]}" + f"-{number}" * (number > 1)
    try:
        if wanted.name:
            with data.explained("the name in wf:recruit", wanted.name):
                values = scopes.visible(step.case, activity.scope)
                found = wanted.name.evaluate(
                    {**values, **activity.data}, step.world(activity.scope)
                )
                if found is None:
                    raise ValueError("the variable is unset")
            name = step.host.actors.name(found) if isinstance(found, Iri) else lexical(found)
        iri = step.host.actors.iri(name)
    except (ExpressionError, DataError) as error:
        step.postponed = False
        step.emit("TaskUnstaffed", activity, {"reason": str(error)})
        return
    recruit_as(step, activity, iri, roles)


def recruit_as(
    step: Step, activity: Activity, iri: Iri, roles: frozenset[str], *, asked: bool = False
) -> None:
    facts: EventFacts = {"record": step.new_id(), "assignee": iri, "roles": Json.of(sorted(roles))}
    step.emit("ParticipantRecruited", activity, step.by_actor(facts) if asked else facts)
