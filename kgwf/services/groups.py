"""Keeps the position of each group of durable subscribers, and reads the events that it is owed.

History is the queue, so a group costs a command nothing. Its record has a position for each type
of event, so that a program which subscribes to one type skips no event of another.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from time import monotonic

from kgwf import limits, views
from kgwf.case.events import event_iri, serial_of
from kgwf.core import codec
from kgwf.core.checks import checked_text
from kgwf.core.core import Core, Transaction
from kgwf.core.records import Facts
from kgwf.core.subscriptions import checked_type
from kgwf.errors import DataError, NotFoundError
from kgwf.services.event_feed import end_of_step, events_of_steps
from kgwf.text import suggest, utc_text
from kgwf.values import Json, decode
from kgwf.vocab import CASE, ENGINE_GRAPH, OWN, STEP, WF, segment

_STEPS_AT_ONCE = 200


@dataclass
class Batch:
    """The next events of a group, each with the subscribed types that have yet to hear of it."""

    events: list[views.Event]
    types: list[list[str]]
    cursor: str | None  # how far it has looked; None if nothing is due
    retry_at: datetime | None
    removals: int  # if this count changes, the batch may hold events that were erased


codec.register(Batch)


@dataclass
class Progress:
    """What is stored of a group. A position is the id of the last event that is done with."""

    start: str
    moved_at: str
    types: list[str] = field(default_factory=list)  # those that were last subscribed to
    positions: dict[str, str] = field(default_factory=dict)
    failures: int = 0
    error: str | None = None  # the class alone, since a message may hold a case's data
    retry_at: str | None = None

    def of(self, type: str) -> str:
        return self.positions.get(type, self.start)

    @property
    def done(self) -> int:
        """The serial of the last step of which nothing is owed."""
        position = min(map(self.of, self.types))
        serial = serial_of(position)
        return serial if position == end_of_step(serial) else serial - 1


def back_off(failures: int) -> timedelta:
    """Give the pause after this many failures in a row: a second, doubling up to a limit."""
    return timedelta(seconds=min(2 ** min(failures - 1, 30), limits.GROUP_RETRY_SECONDS))


def is_due(retry_at: datetime, now: datetime) -> bool:
    """Tell whether a pause is over, or is too long because the clock has been set back."""
    return not timedelta() < retry_at - now <= timedelta(seconds=limits.GROUP_RETRY_SECONDS)


def record_of(name: str) -> str:
    return f"{OWN}group:{segment(checked_text(name, 'the name of a group'))}"


def _progress(facts: Facts) -> Progress:
    return Progress(**facts["progress"].parse())


def all_groups(transaction: Transaction) -> dict[str, Progress]:
    found = transaction.records.find(ENGINE_GRAPH, "groupName").values()
    return {facts["groupName"]: _progress(facts) for facts in found}


def find(transaction: Transaction, name: str) -> Progress:
    # Reading a record that has just changed would wait for Oxigraph, with the engine's lock held.
    if kept := transaction.core.subscriptions.group_records.get(record_of(name)):
        transaction.records.known[ENGINE_GRAPH, record_of(name)] = kept
    if facts := transaction.records.get(ENGINE_GRAPH, record_of(name)):
        return _progress(facts)
    raise NotFoundError(f"no group is named '{name}'.{suggest(name, all_groups(transaction))}")


def _put(transaction: Transaction, name: str, progress: Progress) -> None:
    facts: Facts = {"groupName": name, "progress": Json(json.dumps(asdict(progress)))}
    iri, kept = record_of(name), transaction.core.subscriptions.group_records
    kept.pop(iri, None)
    transaction.records.put(ENGINE_GRAPH, iri, facts)
    transaction.afterwards.append(lambda: kept.update({iri: facts}))


def _checked_types(types: Sequence[str]) -> list[str]:
    if isinstance(types, str) or not types:
        raise DataError("`types` must list at least one type of event, or '*'")
    return sorted(set(map(checked_type, types)))


def join_group(core: Core, group: str, types: Sequence[str]) -> None:
    """Make a group that begins now, unless it exists. One that is pausing is tried at once."""
    join_since(core, group, types, None)


def join_since(core: Core, group: str, types: Sequence[str], serial: int | None) -> None:
    """Join a group. If it is new, it begins after the step with that serial, or else now."""
    listed = _checked_types(types)
    with core.transaction() as transaction:
        start = core.serial if serial is None else min(serial, core.serial)
        facts = transaction.records.get(ENGINE_GRAPH, record_of(group))
        new = Progress(end_of_step(start), transaction.now.isoformat())
        progress = _progress(facts) if facts else new
        progress.types, progress.retry_at = listed, None
        _put(transaction, group, progress)


def group_events(core: Core, group: str, types: Sequence[str]) -> Batch:
    """Give the next events of these types that a group has not acknowledged."""
    listed = _checked_types(types)
    with core.inspecting() as transaction:  # on leaving it, all that was seen is on disk
        progress = find(transaction, group)
        progress.types, removals = listed, core.subscriptions.removals
        retry_at = datetime.fromisoformat(progress.retry_at) if progress.retry_at else None
        if retry_at and not is_due(retry_at, transaction.now):
            return Batch([], [], None, retry_at, removals)
        serials = range(progress.done + 1, min(progress.done + _STEPS_AT_ONCE, core.serial) + 1)
    events = events_of_steps(core, serials, listed)  # even of none, so that later steps are kept
    if not serials:
        return Batch([], [], None, None, removals)
    batch = Batch([], [], end_of_step(serials[-1]), None, removals)
    for event in events:
        if owed := [t for t in listed if t in ("*", event.type) and event.id > progress.of(t)]:
            batch.events.append(event)
            batch.types.append(owed)
    return batch


def acknowledge(
    core: Core, group: str, types: Sequence[str], cursor: str, error: str | None = None
) -> int:
    """Move a group on to an event or a batch's cursor, or note the class of an error there.

    The answer is the count of `removals`. If it differs from the batch's, read the batch again.
    """
    listed = _checked_types(types)
    with core.transaction() as transaction:
        progress = find(transaction, group)
        if not event_iri(0, 0) <= str(cursor) <= end_of_step(core.serial) or not _is_id(cursor):
            raise DataError(f"`cursor` must come from `group_events`, unlike {cursor!r:.60}")
        progress.types = listed
        if error is None:
            progress.positions |= {type: max(progress.of(type), cursor) for type in listed}
            progress.failures, progress.error, progress.retry_at = 0, None, None
            progress.moved_at = transaction.now.isoformat()
        else:
            progress.failures += 1
            progress.error = checked_text(error, "`error`")
            progress.retry_at = (transaction.now + back_off(progress.failures)).isoformat()
        _put(transaction, group, progress)
        return core.subscriptions.removals


def _is_id(cursor: str) -> bool:
    try:
        return len(cursor) == len(event_iri(serial_of(cursor), 0))
    except ValueError:
        return False


def undelivered(core: Core, case_ids: Sequence[str]) -> set[str]:
    """Give those of these cases that have a step which some group has not passed."""
    with core.inspecting() as transaction:
        done = min((each.done for each in all_groups(transaction).values()), default=core.serial)
        if done == core.serial:
            return set()

    def last_step(id: str) -> int:
        subjects = (
            str(decode(q.subject)) for q in core.store.match(None, WF + "hash", None, CASE + id)
        )
        return max((int(s.removeprefix(STEP)) for s in subjects if s.startswith(STEP)), default=0)

    return {id for id in case_ids if last_step(id) > done}


def problems(transaction: Transaction) -> Iterator[str]:
    """Name each group whose subscriber fails, hangs, or has long been away."""
    core = transaction.core
    long_ago = transaction.now - timedelta(seconds=limits.UNATTENDED_SECONDS)
    for name, progress in all_groups(transaction).items():
        began, moved_at = core.subscriptions.group_calls.get(name), progress.moved_at
        stuck = f"the group '{name}' is stuck"
        if began is not None and monotonic() - began > limits.CALLBACK_SECONDS:
            yield f"{stuck}: its subscriber has not returned for {limits.CALLBACK_SECONDS} seconds"
        elif progress.failures:
            yield (
                f"{stuck}: its subscriber raised {progress.error} on attempt {progress.failures}; "
                "it is tried again, and the log has the cause"
            )
        elif progress.done < core.serial and datetime.fromisoformat(moved_at) <= long_ago:
            since = _time_of_step(core, progress.done + 1) or datetime.fromisoformat(moved_at)
            if since <= long_ago:
                yield (
                    f"{stuck}: no subscriber has come for its events since {utc_text(since)}; "
                    "start one, or drop the group"
                )


def _time_of_step(core: Core, serial: int) -> datetime | None:
    quads = core.store.match(event_iri(serial, 0), WF + "at", None, None)
    at = decode(quads[0].object) if quads else None
    return at if isinstance(at, datetime) else None
