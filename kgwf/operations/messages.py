"""Sending messages to cases, and keeping those that come early."""

import json
import logging
import os
from collections.abc import Mapping
from datetime import timedelta
from hashlib import sha256
from typing import Any

from kgwf import limits, views
from kgwf.core.codec import freeze, thaw
from kgwf.core.core import Core
from kgwf.core.texts import checked_text, later
from kgwf.core.transaction import Transaction
from kgwf.errors import ConflictError, DataError
from kgwf.runtime import data as values
from kgwf.runtime import messages as decide
from kgwf.runtime.parts import Activity, short
from kgwf.runtime.settle import settle
from kgwf.runtime.state import Case
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json, lexical
from kgwf.vocab import MESSAGE_GRAPH, OWN

_MESSAGE = OWN + "message:"


def send(
    core: Core,
    message: str,
    key: Any = None,
    data: Mapping[str, Any] | None = None,
    *,
    keep: timedelta | None = None,
    id: str | None = None,
    actor: str | None = None,
) -> views.Delivery:
    """Complete the task that has waited longest for this message and key; `data` are its outputs.

    If none waits, the message is dropped, or kept for `keep`. Sending an `id` again does nothing.
    """
    address = decide.address(checked_text(message, "a message's name"), _key_text(key))
    who = None if actor is None else core.actors.iri(actor)
    if data is not None and not isinstance(data, Mapping):
        raise DataError(f"a message's data are a mapping of names to values, not {data!r:.60}")
    seed = os.urandom(16) if id is None else checked_text(id, "a message's id").encode()
    iri = _MESSAGE + sha256(message.encode() + b"\n" + seed).hexdigest()[:32]
    with core.transaction() as transaction:
        now = transaction.now
        until = None if keep is None else later(now, keep, "`keep`")
        waiter = _waiter(transaction, address)
        records = transaction.records
        if id is not None and (sent := records.get(MESSAGE_GRAPH, iri)) and sent["expires"] > now:
            to = short(sent["deliveredTo"]) if "deliveredTo" in sent else None
            kept = "keptFor" in sent and sent["keptUntil"] > now
            return views.Delivery(to is not None, to, kept, duplicate=True)
        remembered = now + timedelta(days=limits.REMEMBERED_DAYS)
        if waiter:
            case, activity = waiter
            transaction.step(case, lambda step: decide.receive(step, activity, data), who)
            if id is not None:
                records.put(MESSAGE_GRAPH, iri, {"deliveredTo": case.iri, "expires": remembered})
            return views.Delivery(True, case.id)
        if until is None:
            return views.Delivery(False)
        content = json.dumps(freeze(data or {}))
        if len(content) > limits.VALUE_BYTES:
            raise DataError(f"a kept message may have at most {limits.VALUE_BYTES:,} bytes of data")
        earlier = records.find(MESSAGE_GRAPH, "keptFor", address).values()
        facts: dict[str, Any] = {
            "keptFor": address,
            "keptUntil": until,
            "index": 1 + max((other["index"] for other in earlier), default=0),
            "content": Json(content),
            "sentBy": who,
            "expires": until if id is None else max(until, remembered),
        }
        records.put(MESSAGE_GRAPH, iri, facts)
        if who:
            transaction.deltas.append(core.actors.introduce(who))
        return views.Delivery(False, kept=True)


def _key_text(key: Any) -> str | None:
    """Keys match by their text, so 7 and "7" are one key."""
    if key is None or key == "":
        return None
    if isinstance(key, str):
        return checked_text(key, "a message's key")
    try:
        value = values.fit(key, None)
    except ValueError as error:
        raise DataError(f"a message's key: {error}") from None
    return lexical(value).strip('"') if value is not None else None


def _waiter(transaction: Transaction, address: str) -> tuple[Case, Activity] | None:
    core = transaction.core
    for _, iri in list(core.indexes.find("awaiting", address)):
        for case in core.sound_cases([iri]):
            transaction.fire_overdue(case)
            for activity in case.activities.values() if iri not in case.activities else ():
                if activity.facts.get("awaiting") == address:  # a timer has led it to wait anew
                    return case, activity
            if (found := case.activities.get(iri)) and "awaiting" in found.facts:
                return case, found
    return None


def deliver_kept(transaction: Transaction, step: Step) -> None:
    """Give each task that has begun to wait in this step the oldest message kept for it."""
    for added, fact, address, _, iri in step.case.postings:  # it grows as messages are received
        activity = step.case.activities.get(iri) if added and fact == "awaiting" else None
        if activity and "awaiting" in activity.facts:
            _deliver(transaction, step, activity, address)


def _deliver(transaction: Transaction, step: Step, activity: Activity, address: str) -> None:
    kept = transaction.records.find(MESSAGE_GRAPH, "keptFor", address)
    for iri, facts in sorted(kept.items(), key=lambda record: record[1]["index"]):
        if facts["keptUntil"] <= step.now:
            continue
        commander, step.actor = step.actor, facts.get("sentBy")
        try:
            decide.receive(step, activity, thaw(json.loads(facts["content"].text)))
        except (DataError, ConflictError) as error:
            logging.getLogger("kgwf").warning("a kept message does not fit, and stays: %s", error)
            continue
        finally:
            step.actor = commander
        done = {"deliveredTo": Iri(step.case.iri), "expires": facts["expires"]}
        transaction.records.put(MESSAGE_GRAPH, iri, done)
        settle(step)
        return


def messages(core: Core) -> list[views.Message]:
    """List the messages that are kept for cases to come."""
    with core.transaction() as transaction:
        kept = transaction.records.find(MESSAGE_GRAPH, "keptFor").values()
        found = []
        for facts in sorted(kept, key=lambda facts: (facts["keptFor"], facts["index"])):
            name, _, key = facts["keptFor"].partition("\n")
            if facts["keptUntil"] > transaction.now:
                content = thaw(json.loads(facts["content"].text))
                found.append(views.Message(name, key or None, content, facts["keptUntil"]))
        return found
