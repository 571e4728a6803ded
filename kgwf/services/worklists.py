"""Tells which open items are for one person. `listing` finds the pages of a worklist."""

import logging
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby

from kgwf.case.parts import Activity
from kgwf.case.plans import ANYONE, NO_ONE
from kgwf.case.spec_tables import layout_of, spec_node
from kgwf.case.state import Case
from kgwf.core.core import Core
from kgwf.core.indexes import Index
from kgwf.runtime.evaluate import four_eyes, staffing
from kgwf.runtime.host import Person
from kgwf.runtime.step import Step
from kgwf.values import Iri
from kgwf.vocab import SPEC

Found = Iterator[tuple[Case, Activity]]


def rank(heading: str) -> int:
    return -int(heading.partition(" ")[0])


def in_order(index: Index, headings: Iterable[str]) -> Iterator[Iri]:
    for _, equals in groupby(sorted(headings, key=rank), rank):
        yield from (iri for _, iri in merge(*(index.get(heading, ()) for heading in equals)))


def audience_of(heading: str) -> str:
    return heading.partition(" ")[2]


def may_be_for(core: Core, heading: str, person: Person) -> bool:
    audience = audience_of(heading)
    if audience in (ANYONE, NO_ONE):
        return audience == ANYONE
    if not audience.startswith(SPEC):
        return core.actors.name(Iri(audience)) == person.name
    rules = layout_of(core.specs(spec_node(audience))).tasks[audience].staffing
    return rules is None or staffing.lacks(rules, person) is None


def holdings(core: Core, person: Person) -> int:
    return sum(map(core.holdings, staffing.aliases(person)))


def has_room(core: Core, person: Person) -> bool:
    return person.capacity is None or holdings(core, person) < person.capacity


def only_for(core: Core, found: Found, who: Iri) -> Found:
    """Keep someone's items, and log the first of those that there was no time to judge."""
    told = False
    for case, item in found:
        theirs, overrun = _judge(core, case, item, who)
        if theirs:
            yield case, item
        elif overrun and not told:
            told = True
            logging.getLogger("kgwf").warning(
                "the worklist of %s leaves out '%s' of case %s, and maybe more: %s",
                core.actors.name(who),
                item.path,
                case.id,
                overrun,
            )


def has_work(core: Core, case: Case, who: Iri) -> bool:
    listed = ((case, item) for item in case.activities.values() if "listed" in item.facts)
    return any(only_for(core, listed, who))


def is_for(core: Core, case: Case, item: Activity, who: Iri) -> bool:
    return _judge(core, case, item, who)[0]


def takers(core: Core, case: Case, item: Activity) -> list[str]:
    """List the names of those on whose worklists an item is, or will be once it is resumed."""
    if holder := item.facts.get("holder"):
        return [core.actors.name(holder)]
    known = {who.iri for who in staffing.considered(Step(case, core, 0, core.now()), item)}
    known.update(map(core.actors.iri, item.task.staffing.people if item.task.staffing else ()))
    return sorted({core.actors.name(who) for who in known if is_for(core, case, item, who)})


def _judge(core: Core, case: Case, item: Activity, who: Iri) -> tuple[bool, str | None]:
    """Tell whether an item is for someone, and why its wf:eligible was stopped, if it was."""
    if holder := item.facts.get("holder"):
        return core.actors.name(holder) == core.actors.name(who), None
    task = item.task
    if task.staffing is None and (task.handler or task.awaits or task.until):
        return False, None
    if task.staffing is None and item.scope is case.root:
        return True, None
    step = Step(case, core, 0, core.now())
    if task.staffing is None:
        return not four_eyes.objection(step, item, core.actors.name(who)), None
    person = staffing.person(step, who)
    theirs = staffing.is_free(step, person) and not staffing.objection(step, item, person)
    return theirs, step.overrun
