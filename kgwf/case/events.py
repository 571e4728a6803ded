"""Defines an event and the quads that it is stored as. `kgwf.names` lists the types and facts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args
from urllib.parse import unquote

from kgwf.case.lines import ENCODERS
from kgwf.case.notes import NOTED, as_written, notes
from kgwf.model import Task
from kgwf.names import EventFacts, EventType
from kgwf.values import Iri, Value, encode
from kgwf.vocab import EVENT, GIVEN, RDF, SET, WF, segment

Writes = Mapping[str, Value | None]  # None unsets

POSITION_DIGITS = 7  # of an event's place in its step

_START = f" <{WF}"
_CASE, _ITEM, _TASK = (f"{_START}{name}> <" for name in ("case", "item", "task"))
_TYPES: dict[EventType, str] = {t: f" <{RDF}type> <{WF}{t}>" for t in get_args(EventType)}
_UNSET = Iri(WF + "unset")
ENABLING: frozenset[EventType] = frozenset({"TaskEnabled", "ActivityEnabled", "TaskProposed"})


@dataclass(slots=True)
class Event:
    id: Iri
    type: EventType
    at: datetime
    subject: Iri  # the activity, or the case
    facts: EventFacts  # one quad each, or one for each member of a tuple
    given: Writes
    set: Writes
    task: Task | None = None  # set by `apply`, and not stored


def event_lines(events: Sequence[Event], case: Iri) -> list[str]:
    """Return the events of one step as triple lines."""
    lines: list[str] = []
    at = f"{_START}at> {encode(events[0].at)}"
    for event in events:
        id, subject = f"<{event.id!s}>", event.subject  # !s is quicker for an Iri
        link = _CASE if subject == case else _ITEM
        lines += id + _TYPES[event.type], id + at, f"{id}{link}{subject!s}>"
        for fact, value in event.facts.items():
            if fact == "task":
                # Stored once, on the item, so that a query can start from the item.
                lines += f"<{subject!s}>{_TASK}{value!s}>", f"<{subject!s}>{_CASE}{case!s}>"
            elif type(value) is tuple:
                lines += [f"{id}{_START}{fact}> {encode(each)}" for each in value]
            else:
                lines.append(f"{id}{_START}{fact}> {ENCODERS.get(fact, encode)(value)}")
        if event.given:
            lines += _written(id, GIVEN, event.given)
        if event.set:
            lines += _written(id, SET, event.set)
    return lines


def _written(event: str, namespace: str, writes: Writes) -> list[str]:
    lines = []
    for name, value in writes.items():
        predicate = namespace + segment(name)
        lines.append(f"{event} <{predicate}> {encode(_UNSET if value is None else value)}")
        if type(value) in NOTED:
            lines += [
                f"{event} <{p}> {encode(note)}" for p, note in notes(predicate, value).items()
            ]
    return lines


def usual_tokens(
    task: Task, facts: EventFacts, marking: Mapping[str, int] | None, *, ends: bool
) -> dict[str, int]:
    """Return the change of marking that an event implies when it has no `wf:tokens`.

    Given the `marking` before the event, the task starts, and a token leaves each marked input. If
    the task `ends`, a token goes along each flow that it chose, or else along all of them. This
    default only saves a quad: any other change is stored in `wf:tokens`.
    """
    tokens = {}
    if marking is not None:
        for place in task.preset:
            if place in marking:
                tokens[place] = -1
    if ends:
        chose = facts.get("chose")
        for flow in task.flows:
            if chose is None or flow.target in chose:
                tokens[flow.place] = tokens.get(flow.place, 0) + 1
    return tokens


def event_stem(serial: int) -> str:
    """Return how the IRIs of a step's events begin."""
    return f"{EVENT}{serial:012}:"


def event_iri(serial: int, position: int) -> Iri:
    return Iri(event_stem(serial) + str(position).zfill(POSITION_DIGITS))


def serial_of(event: str) -> int:
    return int(event[len(EVENT) : len(EVENT) + 12])


def read_event(id: Iri, statements: Iterable[tuple[str, Value]], tasks: Mapping[str, Iri]) -> Event:
    """Rebuild an event from its stored statements. `tasks` has the `wf:task` of each item."""
    facts: dict[Any, Any] = {}  # as stored, so mypy cannot check the names
    given: dict[str, Value | None] = {}
    computed: dict[str, Value | None] = {}
    for predicate, value in as_written(statements):
        namespace, _, name = predicate.rpartition("#")
        if namespace + "#" in (GIVEN, SET):
            writes = given if namespace + "#" == GIVEN else computed
            writes[unquote(name)] = None if isinstance(value, Iri) and value == _UNSET else value
        elif name in ("chose", "renamedItem"):
            facts[name] = tuple(sorted((*facts.get(name, ()), value)))
        else:
            facts[name] = value
    kind = facts.pop("type")[len(WF) :]
    subject = facts.pop("item", None) or facts.pop("case")
    if kind in ENABLING:
        facts["task"] = tasks[subject]
    return Event(id, kind, facts.pop("at"), subject, facts, given, computed)
