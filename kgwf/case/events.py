"""Defines an event and the quads that it is stored as. `kgwf.names` lists the types and facts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from kgwf.case.lines import ENCODERS
from kgwf.case.notes import as_written, notes
from kgwf.model import Task
from kgwf.names import EventFacts, EventType
from kgwf.values import Iri, Value, encode
from kgwf.vocab import EVENT, GIVEN, RDF, SET, WF, segment

Writes = Mapping[str, Value | None]  # None unsets

_START, _TYPE, _TASK, _CASE = f" <{WF}", f" <{RDF}type> <{WF}", f" <{WF}task> <", f" <{WF}case> <"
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

    def lines(self, case: Iri, at: str) -> list[str]:
        """Return the event as triple lines. `at` is the encoded time of its step."""
        id, subject = f"<{self.id!s}>", f"<{self.subject!s}>"  # !s is quicker for an Iri
        start = id + _START
        lines = [
            f"{id}{_TYPE}{self.type}>",
            f"{start}at> {at}",
            f"{start}{'case> ' if self.subject == case else 'item> '}{subject}",
        ]
        for fact, value in self.facts.items():
            if fact == "task":
                # Stored once, on the item, so that a query can start from the item.
                lines += f"{subject}{_TASK}{value!s}>", f"{subject}{_CASE}{case!s}>"
            elif isinstance(value, tuple):
                lines += [f"{start}{fact}> {encode(each)}" for each in value]
            else:
                lines.append(f"{start}{fact}> {ENCODERS.get(fact, encode)(value)}")
        if self.given or self.set:
            for namespace, writes in ((GIVEN, self.given), (SET, self.set)):
                for name, written in writes.items():
                    term = encode(_UNSET if written is None else written)
                    predicate = namespace + segment(name)
                    lines.append(f"{id} <{predicate}> {term}")
                    for about, note in notes(predicate, written).items():
                        lines.append(f"{id} <{about}> {encode(note)}")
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


def event_iri(serial: int, position: int) -> Iri:
    return Iri(f"{EVENT}{str(serial).zfill(12)}:{str(position).zfill(7)}")  # quicker than :012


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
        elif name == "chose":
            facts[name] = tuple(sorted((*facts.get(name, ()), value)))
        else:
            facts[name] = value
    kind = facts.pop("type")[len(WF) :]
    subject = facts.pop("item", None) or facts.pop("case")
    if kind in ENABLING:
        facts["task"] = tasks[subject]
    return Event(id, kind, facts.pop("at"), subject, facts, given, computed)
