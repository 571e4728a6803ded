"""Builds a sketch: what a picture of a net shows, whatever its format.

Its text is plain, and the writers escape it.
"""

import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from kgwf.expressions.base import Expression
from kgwf.model import END, START, Flow, ForEach, Net, Start, Task, Timer
from kgwf.spec.schedules import KINDS
from kgwf.values import Duration, lexical

Shape = Literal["start", "end", "condition", "task", "routing", "subnet"]
Stroke = Literal["flow", "error", "timer", "cancel", "undo"]

# Fill and outline, by a node's status or else its shape.
COLOURS = {
    "task": ("#eef4ff", "#4a6fb5"),
    "subnet": ("#eef4ff", "#4a6fb5"),
    "routing": ("#f4f5f7", "#7b8494"),
    "condition": ("#ffffff", "#7b8494"),
    "start": ("#d9f2e0", "#2e8b57"),
    "end": ("#d5d9e0", "#39414f"),
    "enabled": ("#d9f2e0", "#2e8b57"),
    "started": ("#fff1c2", "#b8860b"),
    "incident": ("#fde0de", "#c0392b"),
}
STROKES = {
    "flow": "#5b6575",
    "error": "#c0392b",
    "timer": "#a86a00",
    "cancel": "#8e44ad",
    "undo": "#7b8494",
}
INK = "#1c2330"

_EDGE_WIDTH = 26
_NOTE_LINES = 6
_CANCEL_ARROWS = 5  # more would hide the flow, so they are listed in the task instead


@dataclass(frozen=True)
class NetState:
    """Where a case stands in one net, by the names of places and tasks."""

    tokens: Mapping[str, int] = field(default_factory=dict)
    enabled: Collection[str] = ()
    started: Collection[str] = ()
    incidents: Collection[str] = ()


@dataclass
class Node:
    id: str  # made here, never from a name
    shape: Shape
    title: list[str]
    details: list[str] = field(default_factory=list)
    join: str = ""
    split: str = ""
    status: str = ""
    tokens: str = ""
    task: Task | None = None


@dataclass
class Edge:
    source: str
    target: str
    stroke: Stroke
    lines: list[str] = field(default_factory=list)
    tokens: str = ""


@dataclass
class Sketch:
    id: str
    title: str
    nodes: list[Node]
    edges: list[Edge]


def sketch(net: Net, id: str, state: NetState, notes: Mapping[tuple[str, str], str]) -> Sketch:
    shown = [p for p in net.places.values() if not (p.between or p.debt_of)]
    places = {place.name: f"{id}c{n}" for n, place in enumerate(shown)}
    written = [task for task in net.tasks.values() if not task.absorbs]
    tasks = {t.name: f"{id}t{n}" for n, t in enumerate(written) if not _is_bridge(net, t)}

    ends: dict[str, Shape] = {START: "start", END: "end"}
    nodes = [
        Node(
            places[place.name],
            ends.get(place.name, "condition"),
            [] if place.name in ends else _wrap(place.label or place.name, 16),
            tokens=_dots(state.tokens.get(place.name, 0)),
        )
        for place in shown
    ]
    edges: list[Edge] = []
    for task in written:
        if task.name not in tasks:
            edges.append(Edge(places[task.preset[0]], places[task.flows[0].place], "flow"))
            continue
        here = tasks[task.name]
        node = _node(net, task, here, state)
        nodes.append(node)
        edges += [Edge(places[place], here, "flow") for place in task.preset if place in places]
        edges += _flows(net, task, tasks, places, state)

        cancelled = {tasks[name]: name for name in task.withdraws if name in tasks}
        cancelled |= {places[name]: name for name in task.empties if name in places}
        listed = [
            name
            for name in task.empties
            if (between := net.places[name].between) and between[1] not in task.withdraws
        ]
        if len(cancelled) > _CANCEL_ARROWS or here in cancelled:
            listed += cancelled.values()
        else:
            edges += [Edge(here, target, "cancel", ["cancels"]) for target in cancelled]
        if listed:
            node.details += _wrap("cancels " + ", ".join(listed), 30)
        if task.undo:
            edges.append(Edge(here, tasks[task.undo], "undo", ["undo"]))
        for line in notes.get((net.name, task.name), "").splitlines()[:_NOTE_LINES]:
            node.details += _wrap(line, 36)
    return Sketch(id, " ".join(_wrap(net.label or net.name, 80)), nodes, edges)


def add_starts(drawn: Sketch, starts: Collection[Start]) -> None:
    """Draw what launches a workflow, with an arrow to the start of its net."""
    first = next(node.id for node in drawn.nodes if node.shape == "start")
    for n, start in enumerate(starts):
        zone = [start.time_zone] if start.kind in KINDS else []
        details = [*_wrap(start.text, 30), *zone]
        drawn.nodes.append(Node(f"{drawn.id}s{n}", "routing", [f"on {start.kind}"], details))
        drawn.edges.append(Edge(f"{drawn.id}s{n}", first, "timer"))


def _flows(
    net: Net, task: Task, tasks: Mapping[str, str], places: Mapping[str, str], state: NetState
) -> list[Edge]:
    """Return the arrows out of a task.

    The first one through an implied condition shows its tokens.
    """
    edges: dict[tuple[str, Stroke], Edge] = {}
    drawn = set(places)
    for flow, stroke, text in _exits(task):
        between = net.places[flow.place].between
        target = tasks[between[1]] if between else places[flow.place]
        edge = edges.setdefault((flow.place, stroke), Edge(tasks[task.name], target, stroke))
        edge.lines += _wrap_guard(f"or {text}" if edge.lines and text else text)
        if flow.place not in drawn:
            drawn.add(flow.place)
            edge.tokens = _dots(state.tokens.get(flow.place, 0))
    return list(edges.values())


def _is_bridge(net: Net, task: Task) -> bool:
    """Tell whether the compiler put this task between two conditions.

    The author drew only an arrow there.
    """
    if not task.routing or len(task.preset) != 1:
        return False
    return task.iri == (net.iri if task.preset[0] == START else net.places[task.preset[0]].iri)


def _node(net: Net, task: Task, id: str, state: NetState) -> Node:
    statuses = {"incident": state.incidents, "started": state.started, "enabled": state.enabled}
    status = next((status for status, names in statuses.items() if task.name in names), "")
    details = list(_details(task))
    if owed := sum(state.tokens.get(debt, 0) for debt in task.debts):
        details.append(f"{owed} late to come")
    join: str = task.join if len(task.preset) > 1 else ""
    return Node(
        id,
        "subnet" if task.subnet else "routing" if task.routing else "task",
        _wrap(task.label or task.name, 22),
        [line for detail in details for line in _wrap(detail, 30)],
        join=f"{task.quorum} of {len(task.preset)}" if task.quorum else join,
        split=task.split if len({flow.place for flow in task.flows}) > 1 else "",
        status=status,
        task=task,
    )


def _details(task: Task) -> Iterator[str]:
    if task.label and task.label.casefold() != task.name.casefold():
        yield task.name  # commands refer to the task by its name
    if task.subnet:
        yield f"{'calls' if task.calls else 'sub-net'} {task.subnet}"
    if task.for_each:
        yield _instances(task.for_each)
    if task.staffing:
        yield from (f"for {each.text}" for each in task.staffing.computed)
        yield from (f"for the role {each.text}" for each in task.staffing.computed_roles)
        if task.staffing.not_by_launcher:
            yield "not by the launcher"
    if task.handler:
        yield f"handler {task.handler}"
    if task.awaits:
        signal = task.awaits.signal
        yield f"awaits signal {signal}" if signal else f"awaits {task.awaits.message}"
    if task.throws:
        yield f"throws signal {task.throws}"
    for verb in ("raises", "escalates", "launches"):
        if what := getattr(task, verb):
            yield f"{verb} {getattr(what, 'text', what)}"
    if task.optional:
        yield "optional"
    if task.timer and not task.timer.on_expiry:
        yield f"{'waits' if task.routing else 'goes on'} {_when(task.timer, task.routing)}"
    for reminder in task.reminders:
        yield f"reminder {_when(reminder)}"
    if task.retry:
        yield f"{task.retry.attempts} attempts"
    if task.merges > 1:
        yield f"merges {task.merges} threads"
    if task.threads > 1:
        yield f"starts {task.threads} threads"
    if task.compensates is not None:
        yield f"compensates {', '.join(task.compensates) or 'all'}"


def _instances(each: ForEach) -> str:
    if each.count is not None:
        text = f"{each.count} instances"
    else:
        source = each.elements.text if each.elements else each.source
        text = f"for each {each.name} in {source}" if each.name else f"for each of {source}"
    text += ", in turn" * each.sequential
    text += f", until {each.complete_when.text}" if each.complete_when else ""
    return text if each.threshold is None else f"{text}, waits for {_text(each.threshold)}"


def _exits(task: Task) -> Iterator[tuple[Flow, Stroke, str]]:
    ordered = task.split == "XOR" and sum(bool(flow.guard) for flow in task.flows) > 1
    for n, flow in enumerate(task.flows, 1):
        if flow.guard:
            yield flow, "flow", f"({n}) {flow.guard.text}" if ordered else flow.guard.text
        elif flow.option:
            options = (pair for variable in task.variables.values() for pair in variable.options)
            yield flow, "flow", dict(options).get(flow.option) or flow.option
        else:
            yield flow, "flow", "otherwise" if flow.default else ""
    for route in task.error_routes:
        yield route.flow, "error", f"on error {route.code or ''}"
    for escalation in task.escalation_routes:
        yield escalation.flow, "error", f"on escalation {escalation.code or ''}"
    if task.timer and task.timer.on_expiry:
        yield task.timer.on_expiry, "timer", _when(task.timer)


def _when(timer: Timer, delay: bool = False) -> str:
    if isinstance(timer.when, Duration):
        text = f"{'' if delay else 'after '}{_span(timer.when, timer)}"
    elif isinstance(timer.when, date):
        text = f"{'until' if delay else 'at'} {lexical(timer.when)}"
    else:
        text = f"as of {timer.when.text}"
    text += " of working time" if timer.calendar and isinstance(timer.when, Duration) else ""
    return text + (" from its start" if timer.start == "started" else "")


def _span(duration: Duration, timer: Timer) -> str:
    rest = duration.rest
    days = duration.day_part.days if timer.calendar and timer.calendar.hours else rest.days
    parts = {
        "mo": duration.months,
        "d": days,
        "h": (rest.days - days) * 24 + rest.seconds // 3600,
        "min": rest.seconds // 60 % 60,
        "s": rest.seconds % 60 + rest.microseconds / 10**6,
    }
    return " ".join(f"{n:g} {unit}" for unit, n in parts.items() if n) or "0 s"


def _text(number: int | Expression) -> str:
    return str(number) if isinstance(number, int) else number.text


def _dots(tokens: int) -> str:
    return "●" * tokens if tokens < 4 else f"● ×{tokens}"


def _wrap_guard(text: str) -> list[str]:
    """Wrap a guard, breaking lines before || and && if it has few parts."""
    parts = re.split(r" (?=\|\||&&)", text)
    if len(text) <= _EDGE_WIDTH or len(parts) > 3:
        parts = [text]
    return [line for part in parts for line in _wrap(part, _EDGE_WIDTH)]


def printable(text: str) -> str:
    """Replace the characters that a picture cannot show, some of which XML cannot hold."""
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in text)


def _wrap(text: str, width: int) -> list[str]:
    """Wrap text into a few short, printable lines."""
    plain = printable(" ".join(text.split())[: 8 * width])
    # A long name stays whole, as long as it could be one.
    width = max(width, *(min(len(word), 2 * width) for word in plain.split(" ")))
    return textwrap.wrap(plain, width, max_lines=4, placeholder=" …", break_on_hyphens=False)
