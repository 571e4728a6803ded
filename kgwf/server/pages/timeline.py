"""Groups a case's events into the steps that people read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from kgwf.case.state import Case
from kgwf.names import EventFact, EventType
from kgwf.server.pages import showing
from kgwf.text import local_name
from kgwf.values.user_input import as_typed
from kgwf.views import Event

_LINES = 12  # of a step; launching a thousand instances is one step
# The engine's bookkeeping. It is shown only where a step has nothing else.
_QUIET: frozenset[EventType] = frozenset(
    {
        "ActivityEnabled",
        "DeedRecalled",
        "InstancesPlanned",
        "JoinHeld",
        "JoinReleased",
        "LeaseEnded",
        "TaskProposed",
        "TaskRenamed",
        "TimerSet",
        "TokensAdded",
        "TokensRemoved",
        "TokensTaken",
        "UndoRecorded",
    }
)
# A line's reason is the first of these facts that its event has.
_TOLD: tuple[EventFact, ...] = ("reason", "errorCode", "resolution")
# The facts that hold IRIs, with the words that lead to their names.
_NAMED: dict[EventFact, str] = {"chose": " to ", "assignee": " to ", "worklet": ": "}


@dataclass
class Line:
    task: str | None
    what: str
    why: str
    data: dict[str, Any]
    trouble: bool
    unset: list[str]


@dataclass
class Moment:
    step: int
    at: datetime
    actor: str | None
    lines: list[Line]
    more: int


def labels(case: Case | None) -> dict[str, str]:
    """Return the labels by task name, if the case's diagram shows those in place of the names."""
    if case is None or not case.spec.root.diagram:
        return {}
    found: dict[str, str] = {}
    for task in case.layout.tasks.copy().values():  # another thread may add a called workflow's
        label = task.label or task.name
        found[task.name] = label if found.get(task.name, label) == label else task.name
    return found


def moments(events: Iterable[Event], labels: Mapping[str, str]) -> list[Moment]:
    found = []
    for step, group in groupby(events, lambda event: event.step):
        whole = list(group)
        finished = {event.item for event in whole if event.type == "TaskCompleted"}
        stalled = {event.item for event in whole if event.type == "IncidentOpened"}
        told = [
            event
            for event in whole
            if event.type not in _QUIET
            and not (event.type == "TaskStarted" and event.item in finished)
            and not (event.type == "TaskFailed" and event.item in stalled)
        ] or whole
        actor = next((event.actor for event in whole if event.actor), None)
        lines = [_line(event, labels) for event in told[:_LINES]]
        found.append(Moment(step, whole[0].at, actor, lines, len(told) - len(lines)))
    return found


def _line(event: Event, labels: Mapping[str, str]) -> Line:
    what = showing.words(event.type)
    if event.task:
        what = what.removeprefix("Task ").removeprefix("Activity ").lower()
    for fact, link in _NAMED.items():
        if fact in event.details and event.type != "TaskClaimed":
            what += link + _names(event.details[fact])
    why = next((as_typed(event.details[fact]) for fact in _TOLD if fact in event.details), "")
    trouble = event.type in ("IncidentOpened", "TaskFailed") or "unverified" in event.details
    if "unverified" in event.details:
        what += " (unverified)"
    nulls = event.details.get("nulls", ())
    unset = [name for name, value in event.data.items() if value is None and name not in nulls]
    return Line(labels.get(event.task or "", event.task), what, why, event.data, trouble, unset)


def _names(iris: str | list[str]) -> str:
    each = iris if isinstance(iris, list) else [iris]
    return ", ".join(local_name(str(iri)) for iri in each)
