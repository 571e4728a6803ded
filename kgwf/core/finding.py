"""Finds a case or one of its parts by an id, or by a unique prefix of one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kgwf import limits
from kgwf.case.events import Event, read_event
from kgwf.case.parts import Activity, case_id_of, plain_id, short
from kgwf.case.state import Case
from kgwf.core.case_cache import DamagedCaseError
from kgwf.core.catalogue_tables import ids_from
from kgwf.core.checks import note
from kgwf.core.core import Core
from kgwf.core.lookups import select
from kgwf.errors import ConflictError, NotFoundError
from kgwf.history.removals import removals
from kgwf.history.replay import Record, by_subject
from kgwf.names import EventType
from kgwf.store import Store
from kgwf.text import utc_text
from kgwf.values import Iri, decode
from kgwf.vocab import CASE, EVENT, ITEM, WF

_PRINTED_ID, _CASE_ID, _PART_ID = 8, 16, 28
_HEX = re.compile("[0-9a-f]{1,28}")
_ENDINGS: dict[EventType, str] = {
    "TaskCompleted": "completed",
    "ActivityCompleted": "completed",
    "TaskSkipped": "skipped",
    "TaskWithdrawn": "withdrawn",
    "TaskCancelled": "cancelled",
    "ActivityCancelled": "cancelled",
    "ErrorCaught": "ended by an error",
}
_LISTS = {"case": "cases", "item": "items", "incident": "incidents"}


def with_key(store: Store, key: Any) -> list[str]:
    """Return the ids of the cases that have this launch key. Each workflow may have one."""
    if not isinstance(key, str) or not 0 < len(key) <= limits.NAME_CHARACTERS or key != note(key):
        return []
    quads = store.match(None, WF + "launchKey", "".join(key), None)
    return sorted({case_id_of(str(decode(quad.graph_name))) for quad in quads})


def only_one(ids: list[str], key: str) -> str:
    if len(ids) > 1:
        raise NotFoundError(
            f"{len(ids)} cases have the launch key {key!r:.80}, such as {', '.join(ids[:3])}; "
            "give the id of one"
        )
    return ids[0]


def _with_prefix(core: Core, kinds: Sequence[str], prefix: str) -> list[str]:
    """Ask the catalogue, and search the store for what it lacks, such as sub-nets."""
    if core.catalogue.is_built and len(prefix) >= _PRINTED_ID and "past-item" not in kinds:
        settled = core.open_transaction is None
        if found := core.catalogue.ask(settled, ids_from, prefix, kinds):
            return found
    searches = (select(core.store, f"{kind}-by-prefix", prefix=prefix) for kind in kinds)
    return [short(row[0]) for rows in searches for row in rows]


def is_case_id(core: Core, text: str) -> bool:
    return bool(len(text) == _CASE_ID and _HEX.fullmatch(text) and core.case(text))


def full_id(core: Core, given: Any, *kinds: str, keys: bool = True) -> str:
    """Expand an id, a case's launch key or an id's prefix to a full id, trying them in that order.

    `kinds` are what it may name: "case", "item" or "incident".
    """
    text = plain_id(given)
    is_hex = _HEX.fullmatch(text)
    is_part = is_hex and len(text) == _PART_ID and kinds != ("case",)
    if is_part and ("case" not in kinds or core.case(case_id_of(text))):
        return text
    if "case" in kinds and is_case_id(core, text):
        return text
    if keys and "case" in kinds and (keyed := with_key(core.store, given)):
        return only_one(keyed, given)
    if is_part:
        return text
    if is_hex:
        # Ended items are searched only if nothing live has the prefix.
        for searches in (kinds, ["past-item"] * ("item" in kinds)):
            found = _with_prefix(core, searches, text)
            if len(found) > 1:
                examples = ", ".join(sorted(found)[:3])
                raise NotFoundError(f"several ids begin with {text}, such as {examples}; give more")
            if found:
                return found[0]
    raise _unknown(given, kinds)


def _unknown(given: Any, kinds: tuple[str, ...]) -> NotFoundError:
    what = " or ".join(kinds)
    if hasattr(given, "id"):
        return NotFoundError(f"give the `.id` of the {what}, not the {type(given).__name__} itself")
    hint = ". A task's name or a case's id does not name an item" * (kinds == ("item",))
    listing = _LISTS[kinds[0]]
    return NotFoundError(f"no {what} has the id {given!r:.80}; `{listing}` lists them{hint}")


def find_case(core: Core, given: Any) -> Case:
    if type(given) is str and core.cases.glance(given) and (case := core.case(given)):
        return case  # the whole id of a cached case needs no expanding
    return locate(core, given, "case")[0]


def locate(core: Core, given: Any, *kinds: str) -> tuple[Case, Iri]:
    id = full_id(core, given, *kinds)
    case = core.case(case_id_of(id))
    if case is None:
        raise _unknown(given, kinds)
    return case, Iri((CASE if len(id) == _CASE_ID else ITEM) + id)


def activity(core: Core, case: Case, iri: Iri) -> Activity:
    """Return a live activity, or raise an error that says how it ended."""
    if found := case.activities.get(iri):
        return found
    events = _events_of(core, case, iri)
    ending = next((event for event in reversed(events) if event.type in _ENDINGS), None)
    if ending is None:
        raise _unknown(short(iri), ("item",))
    written = case.layout.written.copy()  # a replay on another thread may add a worklet's tasks
    tasks = {iri: task.name for (_, iri), task in written.items()}
    task = tasks.get(events[0].facts["task"], events[0].facts["task"])
    who = f" by {core.actors.name(ending.facts['actor'])}" if "actor" in ending.facts else ""
    why = f": {ending.facts['reason']}" if "reason" in ending.facts else ""
    raise ConflictError(
        f"item {short(iri)[:8]} ('{task}') is no longer open. It was {_ENDINGS[ending.type]}{who} "
        f"at {utc_text(ending.at)}",
        private=why,
    )


def _events_of(core: Core, case: Case, item: Iri) -> list[Event]:
    match = core.store.match
    tasks = {str(item): Iri(decode(q.object)) for q in match(item, WF + "task", None, case.iri)}
    ids = sorted(id for id in by_subject(match(None, WF + "item", item, case.iri)))
    events = [
        read_event(id, by_subject(match(id, None, None, case.iri))[id], tasks)
        for id in ids
        if id.startswith(EVENT)
    ]
    pending = core.open_transaction.sealed if core.open_transaction else []
    return events + [e for sealed in pending for e in sealed.events if e.subject == item]


@contextmanager
def explaining_removal(core: Core, case_id: str) -> Iterator[None]:
    """Add to a NotFoundError what became of the case, if it was erased or pruned."""
    try:
        yield
    except NotFoundError:
        if not (markers := removals(core.store, plain_id(case_id))):
            raise
        last = markers[-1]
        where = "; restore a snapshot that holds it to see it" if last.how == "pruned" else ""
        when = utc_text(last.at)
        raise NotFoundError(f"case {last.case} was {last.how} at {when}{where}") from None


def find_history(core: Core, case_id: str) -> Record:
    """Return a case's history, even if its state is damaged."""
    with explaining_removal(core, case_id):
        try:
            with core.reading():
                return Record.read(core.store, full_id(core, case_id, "case"))
        except (DamagedCaseError, NotFoundError) as error:
            record = Record.read(core.store, plain_id(case_id))
            if not record.said:
                raise error from None
            return record
