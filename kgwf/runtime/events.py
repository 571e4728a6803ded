"""Events, and the quads that they are stored as. ontology/history.ttl defines each type."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from kgwf.model import Task
from kgwf.values import Iri, Value, encode
from kgwf.vocab import EVENT, GIVEN, RDF, SET, WF, segment

Writes = Mapping[str, Value | None]  # None unsets

_UNSET = Iri(WF + "unset")
ENABLING = frozenset({"TaskEnabled", "ActivityEnabled", "TaskProposed"})


@dataclass(slots=True)
class Event:
    id: Iri
    type: str
    at: datetime
    subject: Iri  # the activity, or the case
    facts: dict[str, Any]  # as a part's; a tuple is several quads
    given: Writes
    set: Writes
    task: Task | None = None  # not stored: `apply` knows it

    def lines(self, case: Iri, at: str) -> list[str]:
        """`at` is the encoded time, which all the events of a step share."""
        start = f"<{self.id}> <{WF}"
        link = "case" if self.subject == case else "item"
        lines = [
            f"<{self.id}> <{RDF}type> <{WF}{self.type}>",
            f"{start}at> {at}",
            f"{start}{link}> <{self.subject}>",
        ]
        for fact, value in self.facts.items():
            if fact == "task":
                # Said once, of the item, so that a query can start from there.
                lines.append(f"<{self.subject}> <{WF}task> <{value}>")
                lines.append(f"<{self.subject}> <{WF}case> <{case}>")
            elif isinstance(value, tuple):
                lines += (f"{start}{fact}> {encode(each)}" for each in value)
            else:
                lines.append(f"{start}{fact}> {encode(value)}")
        for namespace, writes in ((GIVEN, self.given), (SET, self.set)):
            for name, written in writes.items():
                term = encode(_UNSET if written is None else written)
                lines.append(f"<{self.id}> <{namespace}{segment(name)}> {term}")
        return lines


def event_iri(serial: int, position: int) -> Iri:
    return Iri(f"{EVENT}{serial:012}:{position:07}")


def serial_of(event: str) -> int:
    return int(event[len(EVENT) : len(EVENT) + 12])


def read_event(id: Iri, statements: Iterable[tuple[str, Value]], tasks: Mapping[str, Iri]) -> Event:
    """The reverse of `Event.lines`. `tasks` has the `wf:task` of each item."""
    facts: dict[str, Any] = {}
    given: dict[str, Value | None] = {}
    computed: dict[str, Value | None] = {}
    for predicate, value in statements:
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
