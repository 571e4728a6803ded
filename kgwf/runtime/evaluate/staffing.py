"""Says who may do an item, and who is free to."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from kgwf.case.parts import RECRUIT, Activity
from kgwf.errors import ConflictError, ExpressionError, ForbiddenError
from kgwf.expressions.budget import OverrunError
from kgwf.model import Staffing
from kgwf.runtime.evaluate import four_eyes
from kgwf.runtime.evaluate.addressees import addressees, roles
from kgwf.runtime.evaluate.four_eyes import holds
from kgwf.runtime.evaluate.policies import seen_by_checks
from kgwf.runtime.host import Person
from kgwf.runtime.step import PostponedError, Step
from kgwf.text import first_few
from kgwf.values import Iri
from kgwf.vocab import ACTOR, segment


def person(step: Step, iri: Iri) -> Person:
    """Return a participant, with any roles that they have in this case alone."""
    actors = step.host.actors
    found = actors.person(iri)
    for recruit in step.case.root.having(RECRUIT):
        if actors.name(recruit.facts["recruited"]) == found.name:
            found = replace(found, roles=found.roles | set(recruit.facts["roles"].parse()))
    return found


def everyone(step: Step) -> Iterator[Person]:
    """Yield the participants, and then this case's recruits and those who are signed in."""
    participants = step.host.actors.participants
    recruits = (part.facts["recruited"] for part in step.case.root.having(RECRUIT))
    passing = dict.fromkeys((*recruits, *step.host.actors.signed_in()))
    for iri, known in participants.items():
        yield person(step, iri) if iri in passing else known
    yield from (person(step, iri) for iri in passing if iri not in participants)


def considered(step: Step, item: Activity) -> Iterator[Person]:
    """Yield those who might qualify. One whom the task names need not be a participant."""
    rules, actors = item.task.staffing, step.host.actors
    names = rules.people | addressees(item) if rules else frozenset()
    if (
        rules and rules.computed and not (rules.roles or rules.computed_roles)
    ):  # so that the others cost nothing
        yield from (person(step, actors.iri(name)) for name in sorted(names))
        return
    yield from everyone(step)
    others = [name for name in sorted(addressees(item)) if not actors.named(name)]
    yield from (who for name in others if not (who := person(step, actors.iri(name))).roles)


def lacks(staffing: Staffing, who: Person, item: Activity | None = None) -> str | None:
    """Return why this person is not whom the task asks for, or None if they are.

    Without an item, a computed wf:participant or wf:role may name anyone.
    """
    named = who.name in staffing.people or not who.roles.isdisjoint(staffing.roles)
    if staffing.computes and not named:
        named = item is None or who.name in addressees(item) or bool(who.roles & roles(item))
    if (staffing.roles or staffing.people or staffing.computes) and not named:
        return f"it is for {wanted(staffing, item, needs=False)}"
    for name, level in staffing.needs:
        if name not in who.capabilities or who.capabilities[name] < level:
            return f"it needs '{name}' at level {level}"
    return None


def wanted(staffing: Staffing, item: Activity | None, *, needs: bool = True) -> str:
    computed = roles(item) if item else frozenset()
    options = [f"the role '{role}'" for role in sorted(staffing.roles | computed)]
    options += sorted(staffing.people)
    if staffing.computed_roles and not computed:
        options.append("whichever role its wf:role will name")
    if staffing.computed:
        names = sorted(addressees(item)) if item else []
        options.append(first_few(names) or "whomever its wf:participant will name")
    skills = " and ".join(f"'{name}' at level {level}" for name, level in staffing.needs)
    return (" or ".join(options) or "someone") + (f" with {skills}" if skills and needs else "")


def objection(step: Step, item: Activity, who: Person) -> str | None:
    """Return why this person does not qualify for this item, or None if they do."""
    staffing = item.task.staffing
    if staffing and (lacking := lacks(staffing, who, item)):
        return lacking
    if past := four_eyes.objection(step, item, who.name):
        return past
    if staffing and staffing.eligible:
        try:
            values = {"actor": who.iri, **seen_by_checks(step, item, {})}
            if not staffing.eligible.holds(values, step.world(item.scope)):
                return f"{' '.join(staffing.eligible.text.split())} does not hold"
        except ExpressionError as error:
            step.postponed = False
            reason = f"wf:eligible has no value: {error}"
            if isinstance(error, OverrunError):
                step.overrun = reason
            return reason
        except PostponedError:
            return "wf:eligible reads a graph that this command is changing"
    return None


def holder_objection(step: Step, item: Activity) -> str | None:
    """Return why the holder could not do the item now. wf:eligible may fail, so it is not asked."""
    if "holder" not in item.facts or not (rules := item.task.staffing):
        return None
    actors = step.host.actors
    who = person(step, actors.iri(actors.name(item.facts["holder"])))
    return lacks(rules, who, item) or four_eyes.objection(step, item, who.name)


def gains(step: Step) -> Counter[Iri]:
    """Count how many more items each person holds than before this step."""
    counted, tally = step.tally or (0, Counter())
    for added, fact, value, _, _ in step.case.postings[counted:]:
        if fact == "holder":
            tally[value] += 1 if added else -1
    step.tally = len(step.case.postings), tally
    return tally


def aliases(who: Person) -> set[Iri]:
    """Return the person's IRI, and the one that they had before they became a participant."""
    return {who.iri, Iri(ACTOR + segment(who.name))}


def holdings(step: Step, who: Person) -> int:
    gained = gains(step)
    return sum(step.host.holdings(iri) + gained[iri] for iri in aliases(who))


def is_free(step: Step, who: Person) -> bool:
    return who.capacity is None or holdings(step, who) < who.capacity


def check_fit(step: Step, item: Activity, iri: Iri) -> None:
    who = person(step, iri)
    if reason := objection(step, item, who):
        raise ForbiddenError(f"{who.name} may not do '{item.path}': {reason}")
    if not holds(step, item, who.name) and not is_free(step, who):
        raise ConflictError(
            f"{who.name} holds as many items as their capacity allows ({who.capacity}); "
            "they must complete or release one first"
        )


def check_actor(step: Step, item: Activity) -> None:
    """Refuse an actor who may not work on the item.

    A call with no actor comes from the host program and is allowed, as is the worker that has
    leased the item, unless they launched the case and it is not for the launcher.
    """
    if step.actor is None:
        return
    if item.scope is step.case.root and not (item.task.staffing or "exclusive" in item.facts):
        return  # no rule can concern it
    workers = (item.facts.get("worker"), f"handler:{item.task.handler}")
    leased = "lease" in item.facts and step.host.actors.name(step.actor) in workers
    if leased or not (item.task.staffing or "exclusive" in item.facts):
        four_eyes.check_standing(step, item)
        return
    check_unheld(step, item, step.actor)
    check_fit(step, item, step.actor)


def check_unheld(step: Step, item: Activity, but_by: Iri | None) -> None:
    name_of, holder = step.host.actors.name, item.facts.get("holder")
    if holder and not (but_by and holds(step, item, name_of(but_by))):
        raise ConflictError(
            f"'{item.path}' is held by {name_of(holder)}, who can release or delegate it"
        )
