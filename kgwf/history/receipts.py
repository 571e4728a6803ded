"""Chains each command's hash to the one before. docs/receipts.md gives the encoding."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from itertools import repeat
from typing import Any, NamedTuple

from kgwf import views
from kgwf.case.events import Event, event_lines
from kgwf.case.parts import short
from kgwf.case.state import Case
from kgwf.names import Detail, EventType
from kgwf.values import NULL, Iri, to_python
from kgwf.vocab import STEP, WF, XSD

ActorNames = Callable[[Iri], str]

_digest = type(sha256()).digest
_MODULUS = 2**256
_KEPT_HASHES = 24  # of one case
_ZEROS = repeat(0)

_ACTIONS: dict[EventType, str] = {
    "CaseLaunched": "launch",
    "CaseScheduled": "schedule",
    "CaseCancelled": "cancel",
    "CompensationStarted": "compensate",
    "CaseMigrated": "migrate",
    "RegionCancelled": "cancel_region",
    "TimerFired": "timer",
    "ReminderDue": "remind",
    "MessageReceived": "send",
    "SignalReceived": "signal",
    "SignalHeld": "signal",
    "InstanceAdded": "add_instance",
    "DataSet": "set_data",
    "CaseSuspended": "suspend",
    "TaskSuspended": "suspend",
    "CaseResumed": "resume",
    "TaskResumed": "resume",
    "TaskClaimed": "claim",
    "TaskReleased": "release",
    "TaskDelegated": "delegate",
    "TaskReassigned": "reassign",
    "TaskAllocated": "allocate",
    "PrioritySet": "set_priority",
    "TaskVetoed": "veto",
    "ConditionMet": "wake",
    "ExceptionRaised": "trigger",
    "TaskFailed": "fail",
    "TaskCompleted": "complete",
    "TaskSkipped": "skip",
    "TaskStarted": "start",
    "TaskLeased": "lease",
    "IncidentResolved": "resolve",
    "TaskCancelled": "cancel_item",
    "ActivityCancelled": "cancel_item",
}


class Sealed(NamedTuple):
    """A command as history records it, with its events and its hash."""

    case: str
    step: int
    serial: int
    events: Sequence[Event]
    state_before: str
    state_after: str
    previous: str
    hash: str
    lines: list[str]  # of its events and its receipt


def step_iri(serial: int) -> str:
    return STEP + str(serial).zfill(12)


def hash_of_lines(lines: Iterable[str]) -> int:
    """Hash a set of lines as a sum, so that a step's cost depends only on what it changes."""
    return sum(map(int.from_bytes, map(_digest, map(sha256, map(str.encode, lines)))))


def _next_state_hash(case: Case, added: set[str], removed: set[str]) -> str:
    """Give the hash of the case's state after these changes.

    Most lines that a step removes were added by the step before, so their hashes are kept.
    """
    if not (added or removed):
        return case.state_hash
    kept, total = case.line_hashes, int(case.state_hash, 16)
    total -= sum(map(kept.get, removed, _ZEROS))
    if unknown := removed.difference(kept):
        total -= hash_of_lines(unknown)
    hashes = list(map(int.from_bytes, map(_digest, map(sha256, map(str.encode, added)))))
    keeps = len(added) <= _KEPT_HASHES and "open" in case.root.facts
    case.line_hashes = dict(zip(added, hashes)) if keeps else {}  # noqa: B905
    return ((total + sum(hashes)) % _MODULUS).to_bytes(32).hex()


def seal(case: Case, serial: int, events: Sequence[Event]) -> tuple[Sealed, set[str], set[str]]:
    """Make the receipt for events that the case has applied, and advance its head.

    The state lines that were added and removed are returned with it.
    """
    added, removed = case.take_changes()
    before, previous = case.state_hash, case.receipt_hash
    after = _next_state_hash(case, added, removed)
    lines = event_lines(events, case.iri)
    lines.sort()
    case.steps += 1
    header = f"kgwf receipt 1\n{case.iri!s}\n{case.steps}\n{previous}\n{before}\n{after}\n"
    digest = sha256((header + "\n".join(lines)).encode()).hexdigest()
    case.serial, case.updated_at = serial, events[0].at
    case.state_hash, case.receipt_hash = after, digest
    lines.append(f'<{step_iri(serial)}> <{WF}hash> "{digest}"')
    sealed = Sealed(case.id, case.steps, serial, events, before, after, previous, digest, lines)
    return sealed, added, removed


def head_lines(case: Case) -> list[str]:
    start = f"<{case.iri!s}> <{WF}"
    return [
        f"{start}head> <{step_iri(case.serial)}>",
        f'{start}steps> "{case.steps}"^^<{XSD}integer>',
        f'{start}stateHash> "{case.state_hash}"',
    ]


def receipt(sealed: Sealed, names: ActorNames) -> views.Receipt:
    events = sealed.events
    main = _main_event(events)
    actor = next((event.facts["actor"] for event in events if "actor" in event.facts), None)
    given = next((e.given for e in events if e.given and e.subject == main.subject), {})
    return views.Receipt(
        sealed.case,
        sealed.step,
        _ACTIONS.get(main.type, main.type),
        main.task.name if main.task else None,
        names(actor) if actor else None,
        main.at,
        {name: to_python(value) for name, value in given.items()},
        [event.task.name for event in events if event.type == "TaskEnabled" and event.task],
        sealed.state_before,
        sealed.state_after,
        sealed.previous,
        sealed.hash,
        sealed.serial,
    )


def _main_event(events: Sequence[Event]) -> Event:
    """Return the event that the command asked for, and not one that leads up to it or follows."""
    for event in events:
        if event.type in ("CaseCancelled", "CompensationStarted", "CaseMigrated"):
            return event
    first = events[0]
    if first.type != "TaskStarted":
        first = next((e for e in events if e.type in _ACTIONS and not _closes_in_passing(e)), first)
    for event in events if first.type == "TaskStarted" else ():
        if event.type in ("TaskCompleted", "TaskFailed") and event.subject == first.subject:
            return event
    return first


def _closes_in_passing(event: Event) -> bool:
    return event.type == "IncidentResolved" and event.facts["resolution"] != "retried"


def event_view(event: Event, case: str, step: int, names: ActorNames) -> views.Event:
    details: dict[Detail, Any] = {
        fact: list(value) if isinstance(value, tuple) else to_python(value)
        for fact, value in sorted(event.facts.items())
        if fact not in ("actor", "task", "router")
    }
    if "via" in details:
        details["via"] = names(event.facts["via"])
    written = sorted({**event.given, **event.set}.items())
    if nulls := [name for name, value in written if value is NULL]:  # None also stands for unset
        details["nulls"] = nulls
    item = short(event.subject)
    return views.Event(
        event.id,
        event.type,
        case,
        step,
        event.at,
        None if item == case else item,
        event.task.name if event.task else None,
        names(event.facts["actor"]) if "actor" in event.facts else None,
        {name: to_python(value) for name, value in written},
        details,
    )
