"""Turns a case into a trace for process mining: what happened to its work items and its data."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from kgwf import views
from kgwf.names import EventType
from kgwf.values import NULL, Value, lexical, with_tag

# The transitions of the standard lifecycle of XES.
_TRANSITIONS: dict[EventType, str] = {
    "TaskEnabled": "schedule",
    "TaskStarted": "start",
    "TaskCompleted": "complete",
    "TaskSuspended": "suspend",
    "TaskResumed": "resume",
    "TaskFailed": "ate_abort",
}


def text_of(value: Value) -> str:
    """Write a value for a log: as XML Schema does, and a text with its language as Stern@de."""
    return with_tag(value) if isinstance(value, str) else lexical(value)


@dataclass
class Entry:
    event: views.Event
    transition: str
    data: dict[str, Value]


@dataclass
class Trace:
    case: str
    facts: dict[str, str] = field(default_factory=dict)  # workflow, version, status and key
    data: dict[str, Value] = field(default_factory=dict)
    changes: list[tuple[datetime, str, Value]] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    _started: dict[str | None, bool] = field(default_factory=dict)  # of each work item so far

    def note_event(self, event: views.Event, data: dict[str, Any]) -> None:
        if event.type in ("TaskEnabled", "TaskStarted"):
            self._started[event.item] = event.type == "TaskStarted"
        if event.item not in self._started:
            return
        transition = _TRANSITIONS.get(event.type)
        if event.type in ("TaskCancelled", "TaskWithdrawn"):
            transition = "ate_abort" if self._started[event.item] else "withdraw"
        elif event.type == "TaskSkipped":
            transition = "manualskip" if event.actor else "autoskip"
        if transition:
            values = {
                name: value for name, value in sorted(data.items()) if value not in (None, NULL)
            }
            self.entries.append(Entry(event, transition, values))

    def note_data(self, at: datetime, data: dict[str, Value]) -> None:
        data = {name: value for name, value in data.items() if value != NULL}  # logs have no null
        self.changes += ((at, n, v) for n, v in sorted(data.items()) if self.data.get(n) != v)
        self.data = dict(sorted(data.items()))
