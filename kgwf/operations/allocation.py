"""Gives items to people as they are enabled, and as people become free."""

from functools import partial

from kgwf.core.core import Core
from kgwf.core.transaction import Transaction
from kgwf.operations import worklists
from kgwf.operations.leases import isolated
from kgwf.runtime import assigning, staffing
from kgwf.runtime.events import Event
from kgwf.runtime.parts import Activity
from kgwf.runtime.step import Step
from kgwf.values import Iri
from kgwf.vocab import ENGINE_GRAPH, OWN, segment

OFFERS = ("TaskEnabled", "TaskReleased", "TaskRetried")


def offer(transaction: Transaction, step: Step, event: Event) -> None:
    item = step.case.activities.get(event.subject)
    if item is None or "listed" not in item.facts or "holder" in item.facts:
        return
    rules = item.task.staffing
    assert rules is not None
    if rules.recruit and not step.stale and not assigning.qualified(step, item):
        assigning.recruit(step, item, rules.recruit)
    if not step.stale and assigning.is_unstaffed(step, item):
        step.emit("TaskUnstaffed", item, {"reason": f"it is for {staffing.wanted(rules)}"})
    elif rules.allocation:
        allocate(transaction, step, item)


def allocate(transaction: Transaction, step: Step, item: Activity) -> None:
    turn = f"{OWN}turn:{segment(item.task.iri)}"

    def last() -> str:
        return str(transaction.records.get(ENGINE_GRAPH, turn).get("lastAllocated", ""))

    chosen = assigning.allocate(step, item, last)
    if chosen and item.task.staffing and item.task.staffing.allocation == "RoundRobin":
        transaction.records.put(ENGINE_GRAPH, turn, {"lastAllocated": chosen.name})


def note_freed(transaction: Transaction, step: Step) -> None:
    """Have the queues served for whoever this step has freed, and for items that it has resumed."""
    core = transaction.core
    for added, fact, value, _, _ in step.case.postings:
        if fact == "holder" and not added:
            person = core.actors.participants.get(value)
            if person and person.capacity is not None:
                transaction.afterwards.append(partial(serve, core, value))
    if step.events[0].type in ("CaseResumed", "TaskResumed", "ParticipantRecruited", "DataSet"):
        for item in [a for a in step.case.activities.values() if "queuedFor" in a.facts]:
            transaction.afterwards.append(partial(_serve_item, core, item.id))


def serve(core: Core, freed: Iri | None) -> None:
    """Allocate queued items, by priority and age, while that person, or anyone, has room."""
    person = core.actors.participants.get(freed) if freed else None
    index = core.indexes["queuedFor"]
    headings = [h for h in index if person is None or worklists.may_be_for(core, h, person)]
    passed: set[Iri] = set()
    while not person or person.capacity is None or core.holdings(person.iri) < person.capacity:
        # Allocating changes the index, so each round starts afresh.
        queue = (iri for iri in worklists.in_order(index, headings) if iri not in passed)
        batch = list(queue) if person is None else [next(queue, None)]
        if not batch or batch[0] is None:
            return
        for iri in filter(None, batch):
            passed.add(iri)
            _serve_item(core, iri)


def _serve_item(core: Core, iri: Iri) -> None:
    for case in core.sound_cases([iri]):
        with isolated(core, iri) as transaction:
            transaction.fire_overdue(case)
            item = case.activities.get(iri)
            if item and "queuedFor" in item.facts:
                transaction.step(case, partial(allocate, transaction, item=item))
