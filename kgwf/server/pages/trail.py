"""Shades the shapes of an author's diagram that a case has been through."""

import re
from collections.abc import Iterable, Iterator
from html import unescape

from markupsafe import Markup

from kgwf.case.parts import short
from kgwf.names import EventType
from kgwf.spec.diagram import pages_of
from kgwf.views import Event

_PASSING: frozenset[EventType] = frozenset(
    {
        "TaskRouted",
        "TaskStarted",
        "TaskCompleted",
        "TaskSkipped",
        "ActivityStarted",
        "ActivityCompleted",
    }
)
_NODE = re.compile(r'(<g id="[^"]*" class="node)([^"]*)(" data-name="([^"]*)")')


def _own(events: Iterable[Event]) -> Iterator[Event]:
    """Leave out what happens within called workflows, whose elements may have the same ids."""
    calls: set[str | None] = set()
    inside: set[str | None] = set()
    for event in events:
        parent = short(event.details.get("within", ""))
        if parent in calls or parent in inside:
            inside.add(event.item)
        if event.type == "WorkflowCalled":
            calls.add(event.item)
        if not (event.item in inside or (event.type == "TaskRouted" and event.item in calls)):
            yield event


def shaded(picture: Markup, diagram: str, events: Iterable[Event]) -> Markup:
    """Give the class "passed" to each shape that these events reach, unless it has a status."""
    figures = [figure for page in pages_of(diagram) for figure in page.figures]
    passed = {event.task for event in _own(events) if event.type in _PASSING}
    passed &= {figure.id for figure in figures}
    races = {figure.id for figure in figures if figure.kind == "eventBasedGateway"}
    passed |= {flow.source for flow in figures if flow.source in races and flow.target in passed}

    def marked(node: re.Match[str]) -> str:
        start, status, rest, name = node.groups()
        if unescape(name) not in passed:
            return node[0]
        passed.remove(unescape(name))  # the pages of called workflows come after the case's own
        return start + (status or " passed") + rest

    return Markup(_NODE.sub(marked, str(picture)))
