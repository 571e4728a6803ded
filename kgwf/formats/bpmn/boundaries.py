"""Attaches boundary events to their activities.

An error, an escalation and one interrupting timer are routes of the activity itself. For any other
trigger, the activity runs in a net beside a task that waits for it and then escalates.
"""

from collections.abc import Container

from kgwf.formats.bpmn import events, timers
from kgwf.formats.bpmn.document import Document, flag
from kgwf.formats.bpmn.nets import Net, Node, around
from kgwf.formats.description import Description
from kgwf.formats.xml import Element


def attach(document: Document, work: Node, boundaries: list[tuple[Element, Node]]) -> Node:
    """Return the node that stands in the flow for an activity with its boundary events."""
    triggers = [
        (event, node, kind, definition)
        for event, node in boundaries
        for kind, definition in events.definitions(document, event)
    ]
    for event, _, kind, _ in triggers:
        if events.needs_all(document, event) and kind not in events.WAITS:
            document.refuse(event, f"its {kind} cannot wait for other triggers; give it an event")
    waits = [trigger for trigger in triggers if trigger[2] in events.WAITS]
    has_inside = work.subnet is not None or work.has("calls")
    if len(waits) == 1 and _is_deadline(work, waits[0][0], *waits[0][2:]):
        event, node, kind, definition = waits[0]
        events.wait(document, work, event, kind, definition)
        work.expiry = node if work.timer else None
    elif waits:
        work = _beside(document, work, waits)
    for event, node, kind, definition in triggers:
        node.terms += events.caught(document, event, kind, definition)
        node.notes += events.noted(document, kind, definition)
        if kind == "error" and work.kind == "Task":
            work.errors.setdefault(_code(document, kind, definition, work.errors), node)
        elif kind == "escalation" and has_inside:
            route = node, flag(event, "cancelActivity", True)
            work.escalations.setdefault(_code(document, kind, definition, work.escalations), route)
        elif kind == "cancel" and has_inside:
            work.escalations.setdefault(events.cancellation(work.name), (node, True))
    return work


def _code(
    document: Document, kind: str, definition: Element, taken: Container[str | None]
) -> str | None:
    """Return a route's code. The first without one catches any, and others only their own."""
    code = events.code_of(document, kind, definition)
    return code or (events.stand_in_code(document, kind, definition) if None in taken else None)


def _is_deadline(work: Node, event: Element, kind: str, definition: Element) -> bool:
    lasts = work.kind == "Task" or work.has("awaits")
    timed = kind == "timer" and timers.written(definition)[1]
    return bool(lasts and timed and flag(event, "cancelActivity", True))


def _beside(
    document: Document, work: Node, waits: list[tuple[Element, Node, str, Element]]
) -> Node:
    start = Node(f"{work.name}.listen")
    start.then(work)
    outer = around(work, "events", start)
    assert outer.subnet is not None
    for number, (event, node, kind, definition) in enumerate(waits, 1):
        interrupts = flag(event, "cancelActivity", True)
        together = events.needs_all(document, event)
        if together and node.name + ".wait" in outer.escalations:
            continue
        name = f"{node.name}.wait{number if node.name + '.wait' in outer.escalations else ''}"
        said: Description = [("escalates", name)]
        listener, trigger = Node(name, terms=said), (event, kind, definition)
        if together:
            listener = events.listen_to_all(document, listener, event, again=not interrupts)
        else:
            events.listen(document, listener, trigger, outer.subnet.terms, again=not interrupts)
        start.then(listener)
        outer.escalations[name] = node, interrupts
    return outer


def catch_errors(flow: list[Node], code: str | None, start: Node) -> None:
    """Lead the errors that no boundary event catches to the start of an event sub-process."""
    for node in flow:
        raised = dict(node.terms).get("raises")
        may_raise = isinstance(raised, list) or (raised and code in (raised, None))
        if (node.kind == "Task" or may_raise) and None not in node.errors:
            node.errors.setdefault(code, start)


def catch_escalations(flow: list[Node], code: str | None, start: Node) -> None:
    """Do the same for escalations. One that is thrown in this very net just flows there."""
    for node in flow:
        thrown = dict(node.terms).get("escalates")
        if isinstance(thrown, list):  # only a route can tell whether a computed code is this one
            node.terms.remove(("escalates", thrown))
            thrower = Node(f"{node.name}.throw", terms=[("escalates", thrown)])
            node.kind, node.subnet = "Task", Net(f"{node.name}.thrown", thrower, suffix=".net")
            node.escalations[code] = start, start.cancels_all
        elif thrown and code in (thrown, None) and node.element:
            node.terms.remove(("escalates", thrown))
            node.exits = [] if start.cancels_all else node.exits
            node.then(start)
        elif (node.subnet or node.has("calls")) and None not in node.escalations:
            node.escalations.setdefault(code, (start, start.cancels_all))
