"""Notes what waiting conditions and queued items read, and says which a change concerns."""

from collections.abc import Iterator
from contextlib import contextmanager
from heapq import heapify, heappop, heappush

from kgwf.case.parts import Activity, case_id_of
from kgwf.core.core import Core
from kgwf.core.watches import is_steady
from kgwf.expressions.base import Expression
from kgwf.runtime.flow import conditions
from kgwf.runtime.step import Step
from kgwf.services import worklists


def _is_steady(activity: Activity, test: Expression | None) -> bool:
    return test is None or all(map(is_steady, (test, *activity.task.computed_inputs.values())))


def review(core: Core, step: Step) -> None:
    """Ask the conditions of the step's case, and note what they read."""
    waiting = [each for each in step.case.activities.values() if "watching" in each.facts]
    if waiting:
        steady = not step.stale and all(_is_steady(each, each.task.until) for each in waiting)
        watchers = core.watches.conditions
        watchers.ranks[step.case.id] = min((each.facts["since"], each.id) for each in waiting)
        with core.watches.noting(watchers, step.case.id, steady=steady):
            conditions.review(step)
    else:
        core.watches.conditions.drop(step.case.id)


@contextmanager
def staffing(core: Core, step: Step, item: Activity) -> Iterator[None]:
    """Note what is read to find who may have a queued item."""
    rules = item.task.staffing
    steady = not step.stale and _is_steady(item, rules.eligible if rules else None)
    with core.watches.noting(core.watches.queues, item.id, steady=steady):
        yield
    if step.overrun:
        core.watches.queues.doubt(item.id)


def track_queues(core: Core, step: Step) -> None:
    """Keep up with the items that a step has put into queues, or taken out of them."""
    queues = core.watches.queues
    for iri in {posting[4] for posting in step.case.postings if posting[1] == "queuedFor"}:
        item = step.case.activities.get(iri)
        if item and "queuedFor" in item.facts:
            queues.ranks[iri] = (worklists.rank(item.facts["queuedFor"]), item.facts["since"], iri)
            if iri not in queues:
                queues.doubt(iri)
        else:
            queues.drop(iri)


def stir(core: Core) -> set[str]:
    """Take the facts that have changed, and give the cases that this makes due."""
    due = core.watches.stir(core.changed_facts)
    core.changed_facts = set()
    return due


def due_cases(core: Core) -> Iterator[str]:
    """Give the waiting cases that are due, oldest first.

    If one of them changes the graph, the younger ones that this concerns have their turn too.
    """
    watchers = core.watches.conditions
    if not watchers.complete:
        entries = reversed([*core.indexes.find("watching")])
        watchers.enrol({case_id_of(entry[1]): entry for entry in entries})
    turns = [(watchers.ranks.get(id, ()), id) for id in watchers.due]
    heapify(turns)
    while turns:
        turn = heappop(turns)
        yield turn[1]
        for id in stir(core):
            if (later := (watchers.ranks.get(id, ()), id)) > turn:
                heappush(turns, later)


def due_items(core: Core) -> list[str]:
    """Give the queued items that are due, by priority and age."""
    queues = core.watches.queues
    if not queues.complete:
        index = core.indexes["queuedFor"].items()
        queues.enrol({e[1]: (worklists.rank(key), *e) for key, entries in index for e in entries})
    return sorted(queues.due, key=lambda iri: queues.ranks.get(iri, ()))
