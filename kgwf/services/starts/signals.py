"""Records a signal, and then takes it to each task that waited for it, in a commit of its own.

A signal is for the tasks that were enabled before it. One that takes it leaves the index of
listeners, and the signal's record passes over one that holds it. So after a kill it goes on where
it was.
"""

import os
from collections.abc import Iterator

from kgwf import limits
from kgwf.case.apply.publishing import is_suspended
from kgwf.case.events import Event
from kgwf.case.parts import Activity, case_id_of
from kgwf.core.core import Core, Transaction
from kgwf.core.indexes import LAST_PART, Entry
from kgwf.core.records import Facts
from kgwf.handlers.leases import isolated
from kgwf.runtime.commands import signals as decide
from kgwf.runtime.flow.settle import settle
from kgwf.runtime.step import Step
from kgwf.services.starts import launches, triggers
from kgwf.values import Iri
from kgwf.vocab import OWN, START_GRAPH

_BY = "\nby"  # the key of the sender among the data of a held signal; no variable has this name


def record(transaction: Transaction, facts: Facts) -> list[str]:
    """Record a signal, and return the launches that it has queued."""
    iri, position = f"{OWN}signal:{os.urandom(14).hex()}", launches.next_position(transaction)
    transaction.records.put(START_GRAPH, iri, facts | {"spreadWith": position})
    if who := facts.get("sentBy"):
        transaction.deltas.append(transaction.core.actors.introduce(who))
    if facts.get("sentTo"):
        return []
    passed = {name: facts.get(name) for name in ("content", "sentBy", "generation")}
    starts = triggers.current(transaction, "signal", facts["signalName"])
    return [launches.request(transaction, s.name, start, passed) for s, start, _ in starts]


def waiters(core: Core, signal: Facts) -> Iterator[Entry]:
    entries = core.indexes.find("listening", signal["signalName"])
    for since, part in entries.after((signal.get("reached", ""), LAST_PART)):
        if since >= signal["sentBefore"]:
            return
        case = case_id_of(part)
        if case not in core.broken and signal.get("sentTo") in (None, case):
            yield since, part


def spread(core: Core, iri: str, most: int) -> int:
    """Take a signal to some of those that still wait for it, and count them. Hold the lock."""
    for count in range(most):
        with core.transaction(wait=False) as transaction:
            signal = transaction.records.get(START_GRAPH, iri)
            entry = next(waiters(core, signal), None) if signal else None
            if entry is None:
                transaction.records.put(START_GRAPH, iri, {})
                return count
        with isolated(core, entry[1]) as transaction:
            _reach(transaction, iri, signal, entry)
    return most


def _reach(transaction: Transaction, iri: str, signal: Facts, entry: Entry) -> None:
    case = transaction.core.case(case_id_of(entry[1]))
    if case is None:
        raise LookupError("only parts of it are left")
    transaction.fire_overdue(case)
    activity = case.activities.get(entry[1])
    if activity and "listening" in activity.facts:
        data, who = launches.data_of(signal["content"]), signal.get("sentBy")
        own = {name: value for name, value in data.items() if activity.task.gives(name)}
        held = launches.stored(own | {_BY: who and str(who)})
        moves = transaction.core.follow_on_steps
        moves[case.id] += "generation" in signal  # a task has thrown it

        def take(step: Step) -> None:
            if moves[case.id] > limits.FOLLOW_ON_STEPS:
                step.runaway = (
                    f"signals have moved the case {limits.FOLLOW_ON_STEPS:,} times with nothing to "
                    "wait for, so this looks like an endless loop. Resolve the incident to go on, "
                    "or cancel the case."
                )
            decide.receive(step, activity, own, held)

        transaction.step(case, take, who)
        if entry[1] in case.activities and "listening" in activity.facts:
            transaction.records.put(START_GRAPH, iri, signal | {"reached": entry[0]})


def deliver_held(step: Step, event: Event) -> None:
    """Let tasks take the signals that they hold, once they are resumed or retried."""
    holders: list[Activity | None] = [step.case.activities.get(event.subject)]
    if event.type != "IncidentResolved":
        holders = list(step.case.activities.values())
    elif event.facts["resolution"] != "retried":
        return
    for activity in holders:
        held = activity and step.is_live(activity) and activity.facts.get("heldSignal")
        if activity and held and not is_suspended(step.case, activity):
            data = launches.data_of(held)
            sender = data.pop(_BY)
            commander, step.actor = step.actor, sender and Iri(sender)
            try:
                decide.receive(step, activity, data, held)
            finally:
                step.actor = commander
            settle(step)
