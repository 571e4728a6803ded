"""Takes a case out of the store, with what other records hold about it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from kgwf.core import expiry
from kgwf.core.case_cache import DamagedCaseError
from kgwf.core.core import Core, Transaction
from kgwf.core.lookups import select
from kgwf.core.rules import RULES_GRAPH
from kgwf.errors import KgwfError
from kgwf.history.removals import removals, removing
from kgwf.history.replay import Record
from kgwf.history.views import Removal
from kgwf.runtime.commands.messages import address
from kgwf.runtime.evaluate.keys import family, spells
from kgwf.runtime.step import Step
from kgwf.services.delivery import kept_key
from kgwf.services.starts.launches import keyed_record
from kgwf.store import Delta
from kgwf.values import Iri, Value, lexical
from kgwf.vocab import ACTOR_GRAPH, CASE, MESSAGE_GRAPH, REQUEST_GRAPH, START_GRAPH, WF


def stored_steps(core: Core, id: str) -> int | None:
    quads: list[Any] = core.store.match(CASE + id, WF + "steps", None, CASE + id)
    return int(quads[0].object.value) if quads else None


def remove(transaction: Transaction, removal: Removal) -> None:
    transaction.deltas += removing(removal)
    transaction.deltas += transaction.core.files.release(removal.case)
    transaction.core.cases.drop(removal.case)
    transaction.core.subscriptions.note_removal()
    transaction.core.broken.pop(removal.case, None)


def markers(core: Core, record: Record, now: datetime) -> Iterator[Removal]:
    """Build the markers that a removal leaves.

    Whatever had this id and was pruned counts as erased too, so no snapshot is kept for it.
    """
    earlier = removals(core.store, record.id)
    erased = {removal.hash for removal in earlier if removal.how == "erased"}
    for removal in earlier:
        if removal.hash not in erased:
            yield Removal(record.id, "erased", now, removal.steps, removal.hash)
    if record.said:
        hashes = record.hashes()
        digits = "".join(re.findall("[0-9a-f]", hashes[-1] if hashes else ""))  # it may be damaged
        yield Removal(record.id, "erased", now, len(hashes), digits)


def drop_messages(transaction: Transaction, record: Record) -> int:
    """Drop the messages kept under the case's launch key, or a key that it did or would await."""
    awaited: dict[str, list[Value]] = {}
    for message, held in _awaited(transaction, record):
        awaited.setdefault(family(address(message, lexical(held))), []).append(held)
    key = dict(record.said.get(Iri(CASE + record.id), ())).get(WF + "launchKey")
    waiting = keyed_record(record.id)  # a message that was to launch it
    dropped = int(bool(transaction.records.get(START_GRAPH, waiting)))
    transaction.records.put(START_GRAPH, waiting, {})
    for iri, facts in transaction.records.find(MESSAGE_GRAPH, "keptFor").items():
        its_key, alike = kept_key(facts), awaited.get(family(facts["keptFor"]), ())
        its_own = bool(its_key.text) and (
            its_key.text == key or any(spells(its_key, held) for held in alike)
        )
        if its_own or facts["keptUntil"] <= transaction.now:
            # The rest of the record keeps the message's id from being sent again.
            expiry.drop(transaction, MESSAGE_GRAPH, iri)
            transaction.records.put(MESSAGE_GRAPH, iri, {"expires": facts["expires"]})
            dropped += its_own
    return dropped


def _awaited(transaction: Transaction, record: Record) -> Iterator[tuple[str, Value]]:
    for _, events in record.steps(leniently=True):
        for event in events:
            if "messageKey" in event.facts:
                yield event.facts.get("messageName", ""), event.facts["messageKey"]
    with suppress(DamagedCaseError):
        if (case := transaction.core.case(record.id)) is None:
            return
        world = Step(case, transaction.core, 0, transaction.now).world(case.root)
        for task in (task for net in case.spec.nets.values() for task in net.tasks.values()):
            if task.awaits and task.awaits.by_case:
                yield task.awaits.message, case.id
            if task.awaits and task.awaits.key:
                with suppress(KgwfError):
                    key = task.awaits.key.evaluate(case.root.data, world)
                    if key is not None:
                        yield task.awaits.message, key


def drop_answers(transaction: Transaction, id: str) -> int:
    """Drop the stored answers about the case.

    Their idempotency keys stay used, or a request that is sent again would bring the data back.
    """
    found = select(transaction.core.store, "answers-about", id=id)
    for iri, expires in found:
        transaction.records.put(REQUEST_GRAPH, iri, {"digest": "erased", "expires": expires})
    return len(found)


def drop_cornerstones(transaction: Transaction, id: str) -> int:
    found = transaction.records.find(RULES_GRAPH, "cornerstoneOf", Iri(CASE + id))
    for iri, facts in found.items():
        rest = facts | {"cornerstoneOf": None, "cornerstoneData": None}
        transaction.records.put(RULES_GRAPH, iri, rest)
    return len(found)


def drop_unused_actors(transaction: Transaction) -> int:
    """Drop the actors whom no case names any more.

    This is a commit of its own, as it must see the case gone. If it is lost, erasing again makes up
    for it.
    """
    actors = transaction.core.actors
    unused = [actor for (actor,) in select(transaction.core.store, "unused-actors")]
    for actor in unused:
        quads = transaction.core.store.match(actor, None, None, ACTOR_GRAPH)
        lines = [str(quad.triple) for quad in quads]
        transaction.deltas.append(Delta(ACTOR_GRAPH, removed=lines, exact=False))
        actors.stored.discard(actor)
    return len(unused)
