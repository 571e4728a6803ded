"""Makes the launches that are queued and spreads the signals, a few at a time."""

import json
from datetime import UTC, datetime
from functools import partial
from time import sleep

from kgwf.case.events import Event
from kgwf.core.codec import freeze
from kgwf.core.core import Core, Transaction
from kgwf.errors import StoreError
from kgwf.model import Start
from kgwf.runtime.step import Step
from kgwf.services.starts import launches, rows, schedules, signals
from kgwf.services.starts.chains import next_generation
from kgwf.values import Json, to_python
from kgwf.vocab import START_GRAPH

AT_A_TIME = 50  # other commands wait for this many steps at most
_NEVER = datetime.max.replace(tzinfo=UTC)


def run_due(core: Core) -> int:
    """Do some of what is due, and count the steps."""
    if _is_calm(core):
        return 0
    with core.lock:
        with core.transaction(wait=False) as transaction:
            schedules.queue_due(transaction, min(core.runs, default=transaction.now))
        done = go_on(core)
    if done >= AT_A_TIME:
        _give_way(core)
    return done


def _is_calm(core: Core) -> bool:
    """Tell whether nothing is due, by what `next_due` last found in the store."""
    until = core.no_start_before
    return until is _NEVER or (until is not None and core.now() < until)


def _give_way(core: Core) -> None:
    """Let a thread that waits for the lock have it. The lock is not fair, so this must sleep."""
    core.finish()
    sleep(0.001)


def next_due(core: Core) -> datetime | None:
    """Return when `run_due` next has something to do. Hold the lock."""
    if _is_calm(core):
        return None if core.no_start_before is _NEVER else core.no_start_before
    with core.transaction(wait=False) as transaction:
        if launches.positions(core, "queuedWith") or launches.positions(core, "spreadWith"):
            return min([*core.runs, transaction.now])
        first = schedules.next_time(transaction)
        if not transaction.nesting:  # else it may have read changes that are never committed
            core.no_start_before = first or _NEVER
        return first


def after_knowledge(core: Core) -> None:
    with core.transaction(wait=False) as transaction:
        if rows.queue_new(transaction):
            follow(transaction)


def go_on(core: Core, most: int = AT_A_TIME) -> int:
    """Spread the oldest signals, make the oldest launches and count the steps. Hold the lock."""
    done = _spread(core, launches.in_order(core, "spreadWith"))
    for iri in launches.in_order(core, "queuedWith")[:most] if most > 0 else ():
        done += _launch(core, iri)
    return done


def _spread(core: Core, iris: list[str]) -> int:
    done = 0
    for iri in iris:  # a signal does not overtake an earlier one
        done += signals.spread(core, iri, AT_A_TIME - done)
    return done


def _launch(core: Core, iri: str) -> bool:
    try:
        with core.transaction(wait=False) as transaction:
            return launches.attempt(transaction, iri) is not None
    except StoreError:
        raise
    except Exception as error:  # one launch must not stop the others
        with core.transaction(wait=False) as transaction:
            if "queuedWith" not in transaction.records.get(START_GRAPH, iri):
                raise  # it was made, and what followed has failed
            launches.fail(transaction, iri, error)
        return False


def finish(core: Core) -> None:
    """Work off the signals and launches that are recorded by now, letting other commands in."""
    with core.lock:
        spreading = launches.in_order(core, "spreadWith")
        queued = launches.in_order(core, "queuedWith")
    while spreading:
        with core.lock:
            if _spread(core, spreading) < AT_A_TIME:
                spreading = []
        _give_way(core)
    for first in range(0, len(queued), AT_A_TIME):
        with core.lock:
            for iri in queued[first : first + AT_A_TIME]:
                _launch(core, iri)
        _give_way(core)


def follow(transaction: Transaction) -> None:
    """Begin on what the transaction has queued, once it has committed. `run` does the rest."""
    transaction.afterwards.append(partial(_follow, transaction.core))


def _follow(core: Core) -> None:
    # The caller's command still holds the lock, so a chain of launches must not go on here.
    left = AT_A_TIME - core.follow_on_steps[START_GRAPH]
    core.follow_on_steps[START_GRAPH] += go_on(core, left)


def throw(transaction: Transaction, step: Step, event: Event, name: str) -> None:
    """Send the signal of a task's `wf:throws`, to those that waited before the task ended."""
    facts = {
        "signalName": name,
        "sentBefore": event.id,
        "content": launches.stored(None),
        "generation": next_generation(step),
    }
    signals.record(transaction, facts)
    follow(transaction)


def queue_launches(transaction: Transaction, step: Step) -> None:
    """Queue the launches that the step's tasks have asked for by `wf:launches`."""
    asked, step.launches = step.launches, []
    for workflow, values in asked:
        # Each value has been within the limit, so their sum is no reason to refuse the step.
        content = json.dumps(freeze({name: to_python(value) for name, value in values.items()}))
        facts = {"content": Json(content), "generation": next_generation(step)}
        launches.request(transaction, workflow, Start("task", step.case.id), facts)
    if asked:
        follow(transaction)
