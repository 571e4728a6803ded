"""Finds what keeps the engine from doing its work, and what of it a restart would mend."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from time import monotonic

from kgwf import limits
from kgwf.case.parts import Activity, case_id_of
from kgwf.case.state import Case
from kgwf.core.core import Core, Transaction
from kgwf.core.viewing import item_view
from kgwf.core.vitals import Taken
from kgwf.handlers import breakers
from kgwf.handlers.calling import named
from kgwf.handlers.jobs import THIS_PROCESS, WorkerSlot
from kgwf.services import groups
from kgwf.services.starts import failures
from kgwf.text import suggest, utc_text
from kgwf.values import Iri

_NAMED = 10  # stuck calls; the rest are counted
_LOOKED_AT = 20  # of the oldest items in each queue


def halts(core: Core) -> list[str]:
    """List the problems that a restart would mend. It takes no lock, as one may be the problem."""
    found = list(core.vitals.halted.copy().values())
    if core.store.failed:
        found.append("the store cannot be written; make room and reopen it")
    long_ago = monotonic() - limits.CALLBACK_SECONDS
    stuck = f"has not returned for over {limits.CALLBACK_SECONDS} seconds"
    if (hook := core.vitals.hook) and hook[1] < long_ago:
        found.append(f"the hook '{hook[0]}' {stuck}, and all commands wait for it")
    if (since := core.subscriptions.calling_since) is not None and since < long_ago:
        found.append(f"a subscriber {stuck}, and no further event is told")
    hung = [slot for slot in core.slots.copy() if slot.hung]
    if len(hung) >= limits.HUNG_HANDLERS + core.vitals.workers:
        found.append(f"{_hanging(hung)}, and no worker is left; restart the process")
    return found


def _hanging(hung: list[WorkerSlot]) -> str:
    names = sorted({f"'{job.handler}'" for slot in hung for job in slot.jobs.copy()})
    return f"{len(hung)} calls of {', '.join(names)} hang, though their results are not wanted"


def _has_breaker(core: Core, iri: str) -> bool:
    """Tell whether a current version gives the task a breaker. If not, no trial may ever come."""
    nets = (net for node in core.specs.current.values() for net in core.specs(node).nets.values())
    return any(task.breaker and task.iri == iri for net in nets for task in net.tasks.values())


def find_problems(core: Core, transaction: Transaction) -> list[str]:
    problems = list(core.troubles.values()) if core.store.leads else []
    problems += groups.problems(transaction)
    problems += failures.problems(transaction)
    if core.broken:
        problems.append(f"{len(core.broken)} damaged cases are passed over; the log names them")
    for task, until in breakers.open_breakers(transaction).items():
        if until > transaction.now or _has_breaker(core, task):
            trial = f"a trial from {utc_text(until)}"
            problems.append(f"the circuit breaker of <{task}> is open; {trial}")
    if not core.store.leads:  # only the leader knows who has come for work
        return problems
    hung = [slot for slot in core.slots if slot.hung]
    if (lost := len(hung) - limits.HUNG_HANDLERS) > 0:
        problems.append(f"{_hanging(hung)}; {lost} of their workers cannot be replaced")
    stuck = list(_stuck(core, transaction.now))
    problems += stuck[:_NAMED]
    if len(stuck) > _NAMED:
        problems.append(f"{len(stuck) - _NAMED} more workers are stuck")
    return problems + list(_unattended(transaction))


def _items(core: Core, iris: Iterable[Iri]) -> Iterator[tuple[Case, Activity]]:
    for iri in iris:
        for case in core.sound_cases([iri]) if case_id_of(iri) not in core.broken else ():
            if item := case.activities.get(iri):
                yield case, item


def _stuck(core: Core, now: datetime) -> Iterator[str]:
    """Name each call that has taken very long, unless its item's deadline allows for that."""
    long_ago = now - timedelta(seconds=limits.HANDLER_SECONDS)
    calls = list(core.vitals.taken.items())
    for slot in core.slots:
        if slot.calling and slot.began_at and slot.began_at <= long_ago:
            job = slot.jobs[0]
            if job.is_wanted(core):
                calls.append((job.iri, Taken(job.lease, slot.began_at)))
            else:
                yield (
                    f"the handler '{job.handler}' has been stuck in case {case_id_of(job.iri)} "
                    f"since {utc_text(slot.began_at)}; its result is not wanted, and a restart "
                    "frees its thread"
                )
    for iri, (lease, began) in calls:
        for case, item in _items(core, [iri] if began <= long_ago else []):
            view = item_view(core, case, item)
            if view.lease == lease and not (view.deadline and view.deadline > now):
                worker = item.facts["worker"]
                where = "" if worker == THIS_PROCESS else f" on the worker '{worker}'"
                yield (
                    f"the handler '{view.handler}'{where} seems stuck: it has had {named(view)} "
                    f"since {utc_text(began)}. If it may take so long, give its task a wf:timer"
                )


def _unattended(transaction: Transaction) -> Iterator[str]:
    """Name each handler whose items have long been ready, while no worker has come for any."""
    core = transaction.core
    long_ago = transaction.now - timedelta(seconds=limits.UNATTENDED_SECONDS)
    for queue, entries in sorted(core.indexes["readyFor"].items()):
        handler, _, task = queue.partition("\n")
        here = core.vitals.taken_here if handler in core.handlers else None
        if any(came and came > long_ago for came in (core.vitals.asked.get(handler), here)):
            continue
        if task and "openUntil" in breakers.state(transaction, task):  # that has its own line
            continue
        for case, item in _items(core, [iri for _, iri in islice(entries, _LOOKED_AT)]):
            view = item_view(core, case, item)
            # One that was tried before has been ready at least since its case last changed.
            since = case.updated_at if "released" in item.facts else view.enabled_at
            if since <= long_ago:
                others = f", with {len(entries) - 1:,} more" * (len(entries) > 1)
                yield (
                    f"{named(view)} has waited for the handler '{handler}' since "
                    f"{utc_text(since)}{others}; {_cause(core, handler)}"
                )
                break


def _cause(core: Core, handler: str) -> str:
    if handler in core.handlers:
        if core.slots:
            return "every worker is busy or stuck"
        return "it is registered, but nothing calls `run` or `work`"
    if core.relay:
        return f"it {core.relay.explain(handler)}"
    if handler in core.vitals.asked:
        return f"its workers are stuck or gone since {utc_text(core.vitals.asked[handler])}"
    hint = suggest(handler, core.handlers)
    return f"it is not registered here, and no worker has come for it.{hint}"
