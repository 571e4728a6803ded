"""Compiles the schedule of a start or a timer, and works out when it is due."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from kgwf.expressions.base import World
from kgwf.model import Calendar, Start
from kgwf.names import LaunchedOn
from kgwf.spec import calendars, cron, cycles
from kgwf.spec.graph import Node, as_flag, as_text
from kgwf.values import Value

KINDS: tuple[LaunchedOn, ...] = ("cron", "cycle", "at")  # each is the name of its term too


def schedule_of(node: Node) -> Start | None:
    """Read a node's wf:cron, wf:cycle or wf:at, with its time zone."""
    kind = next((kind for kind in KINDS if node.has(kind)), None)
    if kind is None:
        return None
    zone = node.get_or("timeZone", as_text, "UTC")
    if problem := calendars.problem(Calendar(time_zone=zone)):
        node.refuse(problem)
        zone = "UTC"
    text = node.get(kind, lambda value: checked(kind, as_text(value), zone))
    return Start(kind, text, zone, node.get_or("catchUp", as_flag, False)) if text else None


def checked(kind: LaunchedOn, text: str, zone: str) -> str:
    """Return a schedule in its plain spelling. A ValueError says why it cannot be used."""
    if kind == "cron":
        return cron.checked(text)
    read: Callable[[str, str], object] = cycles.read if kind == "cycle" else cycles.moment
    read(text := text.strip().upper(), zone)
    return text


def following(schedule: Start, began: datetime, moment: datetime) -> datetime | None:
    """Return the first time after `moment`. A cycle without a date counts from when it `began`."""
    text, zone = schedule.text, schedule.time_zone
    if schedule.kind == "cron":
        return cron.following(text, zone, moment)
    if schedule.kind == "cycle":
        return cycles.read(text, zone).around(began, moment)[1]
    return due if (due := cycles.moment(text, zone)) > moment else None


def latest(schedule: Start, began: datetime, first: datetime, until: datetime) -> datetime:
    """Return the last time up to `until`, given a `first` one that is not after it."""
    text, zone = schedule.text, schedule.time_zone
    if schedule.kind == "cron":
        return cron.latest(text, zone, first, until)
    last = cycles.read(text, zone).around(began, until)[0] if schedule.kind == "cycle" else None
    return last or first


@dataclass(frozen=True)
class NextTime:
    """The deadline of a timer that has a schedule, as an expression. None means no more times."""

    schedule: Start

    @property
    def text(self) -> str:
        return f"{self.schedule.text} in {self.schedule.time_zone}"

    def evaluate(self, values: Mapping[str, Value], world: World) -> Value | None:
        return following(self.schedule, world.now, world.now)

    def holds(self, values: Mapping[str, Value], world: World) -> bool:
        return self.evaluate(values, world) is not None
