"""Operations that prune, erase and compact a store, and report its counts and health."""

from contextlib import suppress
from datetime import datetime, timedelta

from kgwf import views
from kgwf.case.parts import plain_id, short
from kgwf.core import audit
from kgwf.core.core import Core, Transaction
from kgwf.core.finding import find_history
from kgwf.core.lookups import select
from kgwf.errors import DataError, KgwfError, UnavailableError
from kgwf.history.progress import counted
from kgwf.history.removals import removals
from kgwf.history.replay import Record
from kgwf.history.snapshots import Snapshots
from kgwf.history.views import Erasure, Pruning, Removal
from kgwf.operations import cases
from kgwf.services import counting
from kgwf.services.files import clear_away
from kgwf.services.groups import undelivered
from kgwf.services.health import find_problems, halts
from kgwf.services.removing import (
    drop_answers,
    drop_cornerstones,
    drop_messages,
    drop_unused_actors,
    markers,
    remove,
    stored_steps,
)
from kgwf.services.starts import failures
from kgwf.values import Iri
from kgwf.vocab import CASE, WF

_LOCK_SECONDS = 0.25  # how often to check whether the lock's holder is stuck
PRUNED_PER_COMMIT = 200  # commands wait for one commit at most


def prune(
    core: Core, older_than: timedelta, *, dry_run: bool = False, actor: str | None = None
) -> Pruning:
    """Drop the cases that ended longer ago than this, if the latest snapshot holds them."""
    if not isinstance(older_than, timedelta) or older_than < timedelta():
        raise DataError(f"`older_than` must be a timedelta, and not negative: {older_than!r:.60}")
    now, who = core.now(), audit.actor_iri(core, actor)
    before = now - min(older_than, now - datetime.min.replace(tzinfo=now.tzinfo))
    repository = Snapshots(core.snapshots)
    with core.archive():
        old = select(core.store, "ended-before", before=before)
        heads = {short(case): (steps, hash) for case, steps, hash in old}
        latest = next(reversed(repository.list()), None)
        saved = repository.among(latest.id, heads) if latest else []
        held = {id: core.files.of_case(id) for id in saved}
        if latest and (ids := {id for its in held.values() for id in its}):
            lacking = repository.lacking(latest.id, ids)
            saved = [id for id in saved if lacking.isdisjoint(held[id])]
        unsaved = len(heads) - len(saved)
        owed = undelivered(core, saved)
        saved = [id for id in saved if id not in owed]
        if dry_run:
            return Pruning(saved, unsaved, latest, len(owed))
        pruned: list[str] = []
        for start in counted(range(0, len(saved), PRUNED_PER_COMMIT)):
            with core.transaction(wait=False) as transaction:
                earlier = len(pruned)
                for id in saved[start : start + PRUNED_PER_COMMIT]:
                    # It may have been compensated meanwhile.
                    if stored_steps(core, id) == heads[id][0]:
                        remove(transaction, Removal(id, "pruned", now, *heads[id]))
                        pruned.append(id)
                if gone := [Iri(CASE + id) for id in pruned[earlier:]]:
                    audit.record(transaction, "prune", who, *gone)
        clear_away(core, core.files.content.ids())
    core.finish()  # subscribers are told outside every lock
    return Pruning(pruned, unsaved, latest, len(owed))


def erase(core: Core, case_id: str, *, actor: str | None = None) -> Erasure:
    """Remove a case with its data and history, and leave a marker. An open one is cancelled.

    Files that no other case holds are deleted. Its strings stay in the store's files
    until `compact`, and all of it in the snapshots that are named.
    """
    core.refuse_in_hook()
    who = audit.actor_iri(core, actor)
    id = (
        plain_id(case_id)
        if removals(core.store, plain_id(case_id))
        else find_history(core, case_id).id
    )
    repository = Snapshots(core.snapshots)
    repository.list()  # one that cannot be read refuses the command before any change
    # Cancel first, so that subscribers hear of it and its people are freed. No refusal may stop an
    # erasure.
    with suppress(KgwfError):
        cases.cancel(core, id, "it is being erased")
    with core.archive():  # so that no snapshot is under way that it could not name
        repository.sweep()
        erasure = Erasure(id, repository.holding(id))
        held = core.files.of_case(id)
        with core.transaction(wait=False) as transaction:
            record = Record.read(core.store, id)
            erasure.messages = drop_messages(transaction, record)
            erasure.answers = drop_answers(transaction, id)
            erasure.cornerstones = drop_cornerstones(transaction, id)
            for removal in markers(core, record, transaction.now):
                remove(transaction, removal)
            if transaction.deltas:  # else it was erased before
                audit.record(transaction, "erase", who, Iri(CASE + id))
            transaction.commit()
            if any(fact == WF + "open" for fact, _ in record.said.get(Iri(CASE + id), ())):
                core.indexes.forget()
            erasure.actors = drop_unused_actors(transaction)
        clear_away(core, held)
    core.finish()
    return erasure


def compact(core: Core) -> None:
    """Rebuild the store's files, without what was erased or pruned. All other work waits."""
    with core.archive(), core.lock:
        clear_away(core, core.files.content.ids())
        core.store.compact()
        core.catalogue.save()  # so that it moves to the new generation


def stats(core: Core) -> views.Stats:
    """Count the cases by status, the open items, timers and incidents, and each task's work."""
    with core.inspecting() as transaction:
        counted = counting.stats(core)
        counted.incidents += len(failures.incidents(transaction))
        return counted


def health(core: Core) -> views.Health:
    """Say whether the engine can do its work, and if not, why."""
    role = "leader" if core.store.leads else "follower"
    if of_journal := core.journal_problems():
        return views.Health(False, of_journal, role)
    while not (halted := halts(core)) and not core.lock.acquire(timeout=_LOCK_SECONDS):
        pass
    if halted:
        return views.Health(False, halted, role)
    try:
        transaction = core.open_transaction or Transaction(core, core.now())
        problems = find_problems(core, transaction)
    finally:
        core.lock.release()
    try:
        core.store.sync()
    except UnavailableError as error:
        problems.append(str(error))
    return views.Health(not problems, problems, role)
