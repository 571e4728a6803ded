"""Gives items to people as they are enabled, and as people become free."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import islice
from operator import itemgetter

from kgwf.case.parts import INCIDENT, Activity
from kgwf.case.state import Posting
from kgwf.core.core import Core, Transaction
from kgwf.handlers.leases import isolated
from kgwf.names import EventType, IndexedFact, Purpose
from kgwf.runtime.commands import assigning
from kgwf.runtime.evaluate import staffing
from kgwf.runtime.flow import deadlines
from kgwf.runtime.host import Person
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.services import watching, worklists
from kgwf.values import Iri
from kgwf.vocab import ENGINE_GRAPH, OWN, segment

OFFERS: tuple[EventType, ...] = ("TaskEnabled", "TaskReleased", "TaskRetried", "TaskAddressed")
LATER: Purpose = "resume offer"
_FACT: Callable[[Posting], IndexedFact] = itemgetter(1)
_WIDEN: tuple[EventType, ...] = (
    "CaseResumed",
    "TaskResumed",
    "ParticipantRecruited",
    "CaseMigrated",
)


def offer(transaction: Transaction, step: Step, item: Activity, *, again: bool = False) -> None:
    rules = item.task.staffing
    if rules is None or "listed" not in item.facts or "holder" in item.facts:
        return
    # wf:eligible may ask about history, in which this command is not yet.
    if step.stale or (rules.eligible and (rules.allocation or rules.recruit) and not again):
        deadlines.set_timer(step, item, LATER, step.now)
        return
    step.overrun = None
    if rules.recruit and not assigning.qualified(step, item) and not step.overrun:
        assigning.recruit(step, item, rules.recruit)
    with watching.staffing(transaction.core, step, item) if rules.allocation else nullcontext():
        unstaffed = assigning.is_unstaffed(step, item)
    if step.overrun:
        _report_overrun(step, item)
    elif unstaffed:
        step.emit("TaskUnstaffed", item, {"reason": f"it is for {staffing.wanted(rules, item)}"})
    elif rules.allocation:
        allocate(transaction, step, item)


def _report_overrun(step: Step, item: Activity) -> None:
    if step.overrun and not item.having(INCIDENT):
        open_incident(step, item, "expression", "prepare", step.overrun)


def _freed(core: Core, step: Step) -> list[Person]:
    """Find the people with a capacity whom this step has left with fewer items."""
    actors = core.actors
    names = (actors.name(iri) for iri, gain in staffing.gains(step).items() if gain < 0)
    people = (actors.participants.get(actors.iri(name)) for name in names)
    return [person for person in people if person and person.capacity is not None]


def allocate(transaction: Transaction, step: Step, item: Activity) -> None:
    core, turn = transaction.core, f"{OWN}turn:{segment(item.task.iri)}"

    def last() -> str:
        return str(transaction.records.get(ENGINE_GRAPH, turn).get("lastAllocated", ""))

    # A new item jumps no queue: `serve` is about to give them whichever comes first.
    awaited = [person.name for person in _freed(core, step) if _queues_of(core, person)]
    step.overrun = None
    with watching.staffing(core, step, item):
        chosen = assigning.allocate(step, item, last, awaited)
    _report_overrun(step, item)
    if chosen and item.task.staffing and item.task.staffing.allocation == "RoundRobin":
        transaction.records.put(ENGINE_GRAPH, turn, {"lastAllocated": chosen.name})


def follow_up(transaction: Transaction, step: Step) -> None:
    """Have the queues served for whoever this step has freed, and for what it may have changed."""
    core, case, first = transaction.core, step.case, step.events[0]
    if "holder" in map(_FACT, case.postings) and core.actors.participants:
        transaction.afterwards += (partial(serve, core, each) for each in _freed(core, step))
    if first.type == "TaskAllocated" or first.facts.get("purpose") == LATER:
        return  # serving one item is no reason to try all the others again
    queues = core.indexes["queuedFor"]
    if first.type in _WIDEN or (queues and any(_varies(step, heading) for heading in queues)):
        for item in [a for a in case.activities.values() if "queuedFor" in a.facts]:
            core.watches.queues.doubt(item.id)
            transaction.afterwards.append(partial(_serve_item, core, item.id))


def _varies(step: Step, heading: str) -> bool:
    """Tell whether this is a queue of the workflow in which who qualifies depends on the case."""
    task = step.case.layout.tasks.get(worklists.audience_of(heading))
    rules = task.staffing if task else None
    return bool(rules and (rules.eligible or rules.same_as or rules.not_by))


def _queues_of(core: Core, person: Person) -> list[str]:
    recruited = core.indexes.find("recruited", person.iri)  # and so has further roles
    headings = core.indexes["queuedFor"]
    return [each for each in headings if recruited or worklists.may_be_for(core, each, person)]


def serve(core: Core, person: Person) -> None:
    """Allocate queued items, by priority and age, while that person has room."""
    index = core.indexes["queuedFor"]
    headings = _queues_of(core, person)
    tried: set[Iri] = set()
    while True:
        # Allocating changes the index, so it is read in stretches, each twice as long.
        queue = (iri for iri in worklists.in_order(index, headings) if iri not in tried)
        if not (stretch := list(islice(queue, len(tried) + 1))):
            return
        for iri in stretch:
            if not worklists.has_room(core, person):
                return
            tried.add(iri)
            _serve_item(core, iri)


def serve_due(core: Core) -> None:
    """Allocate the queued items that a change of the knowledge graph may concern."""
    for iri in watching.due_items(core):
        _serve_item(core, Iri(iri))


def _is_queued(item: Activity) -> bool:
    """Whether it waits to be allocated. A migration that ends allocation leaves its `queuedFor`."""
    rules = item.task.staffing
    return "queuedFor" in item.facts and bool(rules and rules.allocation)


def _serve_item(core: Core, iri: Iri) -> None:
    for case in core.sound_cases([iri]):
        with isolated(core, iri) as transaction:
            transaction.fire_overdue(case)
            item = case.activities.get(iri)
            if item and _is_queued(item):
                transaction.step(case, partial(allocate, transaction, item=item))
            else:
                core.watches.queues.drop(iri)
