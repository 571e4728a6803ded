"""Operations that send signals, and pause and resume the starts of a workflow."""

from collections.abc import Mapping
from typing import Any

from kgwf import views
from kgwf.case.events import event_iri
from kgwf.core.checks import checked_text
from kgwf.core.core import Core, Transaction
from kgwf.core.finding import find_case
from kgwf.core.records import Facts
from kgwf.errors import ConflictError, DataError
from kgwf.model import Spec
from kgwf.services import screening
from kgwf.services.delivery import fire_overdue_timers
from kgwf.services.starts import launches, schedules, signals
from kgwf.vocab import START_GRAPH


def signal(
    core: Core,
    name: str,
    data: Mapping[str, Any] | None = None,
    case: str | None = None,
    *,
    actor: str | None = None,
) -> views.Broadcast:
    """Complete every task that waits for this signal, and launch every workflow that starts on it.

    Each takes those of `data` that it knows. With `case`, only that case's tasks get the signal.
    """
    if "\n" in (name := checked_text(name, "a signal's name")):
        raise DataError(f"a signal's name must be one line, not {name!r:.60}")
    who = None if actor is None else core.actors.iri(actor)
    if data is not None and not isinstance(data, Mapping):
        raise DataError(f"a signal's data are a mapping of names to values, not {data!r:.60}")
    screening.sizes("the signal", data)
    facts: Facts = {"signalName": name, "content": launches.stored(data), "sentBy": who}
    fire_overdue_timers(core)  # a task that waits for it may stand behind one
    with core.transaction() as transaction:
        facts["sentTo"] = None if case is None else find_case(core, case).id
        facts["sentBefore"] = event_iri(transaction.serial + 1, 0)
        waiting = sum(1 for _ in signals.waiters(core, facts))
        made = [launches.attempt(transaction, iri) for iri in signals.record(transaction, facts)]
        return views.Broadcast(waiting, [each.id for each in made if each], made.count(None))


def pause_starts(core: Core, workflow: str) -> None:
    """Keep a workflow's `wf:launchOn` from launching cases. What asks for one meanwhile is kept."""
    with core.transaction() as transaction:
        spec = core.specs.named(workflow)
        if not spec.starts:
            raise ConflictError(f"'{workflow}' has no wf:launchOn, so there is nothing to pause")
        record = launches.pause_record(spec.name)
        transaction.records.put(START_GRAPH, record, {"startsPaused": True})
        _move(transaction, spec, "queuedWith", "pausedWith")


def resume_starts(core: Core, workflow: str) -> None:
    """Let a workflow's starts go on, and make the launches that were kept.

    The times of a schedule that fell in the pause count as having passed while nothing ran.
    """
    with core.transaction() as transaction:
        spec = core.specs.named(workflow)
        if launches.is_paused(transaction, spec.name):
            transaction.records.put(START_GRAPH, launches.pause_record(spec.name), {})
            _move(transaction, spec, "pausedWith", "queuedWith")
            for start in spec.starts:
                schedules.skip_missed(transaction, spec, start, transaction.now)


def _move(transaction: Transaction, spec: Spec, old: str, new: str) -> None:
    for iri, facts in transaction.records.find(START_GRAPH, old).items():
        if facts["workflowName"] == spec.name:
            transaction.records.put(START_GRAPH, iri, facts | {old: None, new: facts[old]})
