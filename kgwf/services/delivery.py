"""Finds the task that waits for a message, and delivers kept messages once a task waits."""

import json
import logging
import re
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from heapq import merge
from itertools import takewhile
from typing import Any
from uuid import UUID

from kgwf.case.parts import Activity, case_id_of
from kgwf.case.state import Case
from kgwf.core import expiry
from kgwf.core.checks import checked_text
from kgwf.core.codec import thaw
from kgwf.core.core import Core, Transaction
from kgwf.core.indexes import Entry
from kgwf.core.records import Facts
from kgwf.errors import ConflictError, DataError, ForbiddenError
from kgwf.handlers.leases import fire_due_timers, first_sound
from kgwf.runtime.commands import messages as decide
from kgwf.runtime.evaluate import data as values
from kgwf.runtime.evaluate.keys import Key
from kgwf.runtime.flow.settle import settle
from kgwf.runtime.step import Step
from kgwf.values import Iri, lexical, sparql_text
from kgwf.values.datatypes import canonical
from kgwf.vocab import CASE, MESSAGE_GRAPH

_CASE_ID = re.compile("[0-9a-f]{16}")


def catch_up(core: Core, message: str, key: Key) -> None:
    """Fire overdue timers, as a task that will wait for the message may stand behind one."""
    with core.transaction(wait=False) as transaction:
        if find_waiter(transaction, message, key):
            return
    fire_overdue_timers(core)


def fire_overdue_timers(core: Core) -> None:
    with core.transaction(wait=False) as transaction:
        if transaction.nesting:  # part of a larger commit, in which no case can fail by itself
            due = takewhile(lambda at: at[0][0] <= transaction.now, core.indexes.find("due", None))
            timers = [iri for _, iri in due if case_id_of(iri) not in core.broken]
            for case in core.sound_cases(timers):
                transaction.fire_overdue(case)
            return
    fire_due_timers(core)


def note_delivery(transaction: Transaction, iri: str, case: Case, expires: datetime) -> None:
    expiry.drop(transaction, MESSAGE_GRAPH, iri)
    facts = {"deliveredTo": case.iri, "expires": expires}
    expiry.remember(transaction, MESSAGE_GRAPH, iri, facts)


def message_key(given: Any) -> Key:
    if isinstance(given, Enum):
        given = given.value
    if given is None or given == "":
        return Key("")
    if isinstance(given, str | UUID):
        return Key(checked_text(str(given), "a message's key"))
    try:
        value = canonical(given) if isinstance(given, date | time) else values.fit(given, None)
    except ValueError as error:
        raise DataError(f"a message's key: {error}") from None
    if value is None:
        return Key("")
    text, written = lexical(value), str(given) if type(given) is Decimal else sparql_text(value)
    return Key(text, None if written == text else written)


def find_waiter(transaction: Transaction, message: str, key: Key) -> tuple[Case, Activity] | None:
    """Find the task that waits for a message.

    Its case's overdue timers fire first, as they may end its wait or make it wait anew.
    """
    core, address = transaction.core, decide.address(message, key.text)
    passed: Entry | None = None  # the last of those that wait for another key of the family

    def first() -> Entry | None:
        queue = core.indexes.find("awaiting", address)
        return first_sound(core, queue.after(passed) if passed else queue)

    while entry := first():
        if case := next(core.sound_cases([entry[1]]), None):
            transaction.fire_overdue(case)
            if entry == first():
                activity = case.activities[entry[1]]
                if decide.takes(Step(case, core, 0, transaction.now), activity, key):
                    return case, activity
                passed = entry
        elif case_id_of(entry[1]) not in core.broken:
            core.set_aside(case_id_of(entry[1]), LookupError("only parts of it are left"))
    return _waiter_in_case(transaction, message, key.text)


def _waiter_in_case(
    transaction: Transaction, message: str, id: str
) -> tuple[Case, Activity] | None:
    """Find a task with wf:byCase that waits under another key, in the case that has this id."""
    for case in transaction.core.sound_cases([CASE + id] if _CASE_ID.fullmatch(id) else []):
        transaction.fire_overdue(case)
        for activity in filter(decide.answers_to_case, case.activities.values()):
            if activity.facts["awaiting"].partition("\n")[0] == message:
                return case, activity
    return None


def kept_key(kept: Facts) -> Key:
    return Key(kept["keptFor"].partition("\n")[2], kept.get("messageKey"))


def deliver_kept(transaction: Transaction, step: Step) -> None:
    """Give each task that has begun to wait in this step the oldest message kept for it."""
    for added, fact, address, _, iri in step.case.postings:  # it grows as messages are received
        activity = step.case.activities.get(iri) if added and fact == "awaiting" else None
        if activity and activity.facts.get("awaiting") == address:
            _deliver(transaction, step, activity)


def deliver_again(transaction: Transaction, step: Step, iri: Iri) -> None:
    """Try again to deliver kept messages.

    A message is kept while its task cannot start, as when an input has no value yet.
    """
    activity = step.case.activities.get(iri)
    if activity and "awaiting" in activity.facts:
        _deliver(transaction, step, activity)


def _deliver(transaction: Transaction, step: Step, activity: Activity) -> None:
    indexes, addresses = transaction.core.indexes, decide.addresses(step, activity)
    for _, iri in merge(*(indexes.find("keptFor", address) for address in addresses)):
        facts = transaction.records.get(MESSAGE_GRAPH, iri)
        if facts["keptUntil"] <= step.now:
            expiry.drop(transaction, MESSAGE_GRAPH, iri)
            if facts["expires"] > step.now:  # its id still counts
                transaction.records.put(MESSAGE_GRAPH, iri, {"expires": facts["expires"]})
        elif decide.is_too_late(activity, min(facts["since"], step.now)):
            return
        elif decide.takes(step, activity, kept_key(facts)) and _receive(step, activity, facts):
            note_delivery(transaction, iri, step.case, facts["expires"])
            settle(step)
            return


def _receive(step: Step, activity: Activity, kept: Facts) -> bool:
    commander, step.actor = step.actor, kept.get("sentBy")
    try:
        decide.receive(step, activity, thaw(json.loads(kept["content"].text)))
    except (DataError, ConflictError, ForbiddenError) as error:
        logging.getLogger("kgwf").warning(
            "a kept message does not fit '%s' of case %s, and stays: %s",
            activity.path,
            step.case.id,
            error,
        )
        return False
    finally:
        step.actor = commander
    return True
