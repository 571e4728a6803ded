"""Operations that send messages to cases, and keep those that come early."""

import json
import os
from collections.abc import Mapping
from datetime import timedelta
from hashlib import sha256
from typing import Any

from kgwf import limits, views
from kgwf.case.parts import short
from kgwf.case.state import Posting
from kgwf.core import expiry
from kgwf.core.checks import checked_text, later
from kgwf.core.codec import freeze, thaw
from kgwf.core.core import Core
from kgwf.errors import DataError
from kgwf.runtime.commands import messages as decide
from kgwf.services import screening
from kgwf.services.delivery import (
    catch_up,
    find_waiter,
    message_key,
    note_delivery,
)
from kgwf.services.starts.messages import launch_on
from kgwf.values import Iri, Json
from kgwf.vocab import CASE, MESSAGE_GRAPH, OWN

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

    If none waits, it launches the workflows that start on it. Else it is dropped, or kept for
    `keep`. Sending an `id` again does nothing.
    """
    if "\n" in checked_text(message, "a message's name"):
        raise DataError(f"a message's name must be one line, not {message!r:.60}")
    key = message_key(key)
    address = decide.address(message, key.text)
    who = None if actor is None else core.actors.iri(actor)
    if data is not None and not isinstance(data, Mapping):
        raise DataError(f"a message's data are a mapping of names to values, not {data!r:.60}")
    screening.sizes("the message", data)
    seed = os.urandom(16) if id is None else checked_text(id, "a message's id").encode()
    iri = _MESSAGE + sha256(message.encode() + b"\n" + seed).hexdigest()[:32]
    expiry.forget_expired(core)
    catch_up(core, message, key)
    with core.transaction() as transaction:
        now = transaction.now
        until = None if keep is None else later(now, keep, "`keep`")
        records = transaction.records
        if id is not None and (sent := records.get(MESSAGE_GRAPH, iri)) and sent["expires"] > now:
            to = short(sent["deliveredTo"]) if "deliveredTo" in sent else None
            kept = "keptFor" in sent and sent["keptUntil"] > now
            return views.Delivery(to is not None, to, kept, duplicate=True)
        remembered = now + timedelta(days=limits.REMEMBERED_DAYS)
        if waiter := find_waiter(transaction, message, key):
            case, activity = waiter
            transaction.step(case, lambda step: decide.receive(step, activity, data), who)
            if id is not None:
                note_delivery(transaction, iri, case, remembered)
            return views.Delivery(True, case.id)
        spelt = key.text or None
        launch = launch_on(transaction, message, spelt, data, who, keeps=until is not None)
        if launch is not None:
            if id is not None:
                to = launch.case and Iri(CASE + launch.case)
                expiry.drop(transaction, MESSAGE_GRAPH, iri)
                noted = {"deliveredTo": to, "expires": remembered}
                expiry.remember(transaction, MESSAGE_GRAPH, iri, noted)
            return launch
        if until is None:
            return views.Delivery(False)
        content = json.dumps(freeze(data or {}))
        if len(content) > limits.VALUE_BYTES:
            raise DataError(f"a kept message may have at most {limits.VALUE_BYTES:,} bytes of data")
        earlier = core.indexes.find("keptFor", address).last()
        # The queue is in the order of sending, even where the clock stands still or steps back.
        since = max(now, earlier[0] + timedelta(microseconds=1)) if earlier else now
        facts: dict[str, Any] = {
            "keptFor": address,
            "messageKey": key.written,
            "keptUntil": until,
            "since": since,
            "content": Json(content),
            "sentBy": who,
            "expires": until if id is None else max(until, remembered),
        }
        if id is not None:
            expiry.drop(transaction, MESSAGE_GRAPH, iri)  # its id may have been used long ago
        expiry.remember(transaction, MESSAGE_GRAPH, iri, facts)
        posting: Posting = (True, "keptFor", address, since, Iri(iri))
        core.indexes.post([posting])
        if who:
            transaction.deltas.append(core.actors.introduce(who))
        return views.Delivery(False, kept=True)


def messages(core: Core) -> list[views.Message]:
    """List the messages that are kept for cases to come."""
    with core.inspecting() as transaction:
        found = []
        for queue in core.indexes["keptFor"].values():
            for facts in (transaction.records.get(MESSAGE_GRAPH, iri) for _, iri in queue):
                if facts["keptUntil"] > transaction.now:
                    name, _, key = facts["keptFor"].partition("\n")
                    content = thaw(json.loads(facts["content"].text))
                    found.append(views.Message(name, key or None, content, facts["keptUntil"]))
        return sorted(found, key=lambda kept: (kept.message, kept.key or ""))
