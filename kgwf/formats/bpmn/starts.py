"""Translates the start events of a process: what launches it, and where each launch begins."""

from kgwf.formats.bpmn import events, forms, messages, timers
from kgwf.formats.bpmn.document import Document, label_of, text
from kgwf.formats.bpmn.nets import Exit, Net, Node
from kgwf.formats.description import Description
from kgwf.formats.xml import Element

TRIGGER = "launchedBy"  # the variable that tells several start events apart


def entry(document: Document, net: Net, starts: list[tuple[Element, Node]]) -> Node:
    """Give a workflow its wf:launchOn, and return the node at which each of its cases begins."""
    plain = [each for each in starts if not events.definitions(document, each[0])]
    tells = len(starts) > 1 or events.needs_all(document, starts[0][0])
    into: Description = [("into", TRIGGER)] if tells else []
    triggers: dict[str, Node] = {}  # by the text that a launch gives to TRIGGER
    for event, start in starts:
        found = events.definitions(document, event)
        notes = (messages.received(document, event, d) for kind, d in found if kind == "message")
        start.terms += next(filter(None, notes), [])
        for number, (definition, trigger) in enumerate(_triggers(document, event), 1):
            node = start
            if events.needs_all(document, event):
                others = [each for each in found if each[1] is not definition]
                node = _rest(document, event, f"{start.name}.{number}", others)
                node.then(start)
            if triggers.setdefault(str(trigger[0][1]), node) is not node:
                document.refuse(
                    event, "another start event has a trigger of the same name; join the two"
                )
            elif ("launchOn", trigger + into) not in net.terms:
                net.terms.append(("launchOn", trigger + into))
    by_hand = _one_of(net, plain or starts)
    for event, start in starts:
        if start is by_hand:
            net.terms += forms.shape(document, event)
        else:
            forms.no_form(document, event)
    if not (into and triggers):
        return by_hand
    guards = {f'COALESCE(?{TRIGGER}, "") = {text(t)}': node for t, node in triggers.items()}
    exits = [Exit(node, [("when", guard)]) for guard, node in guards.items()]
    return Node(f"{net.name}.launched", split="XOR", exits=[*exits, Exit(by_hand, default=True)])


def _rest(document: Document, event: Element, name: str, others: list[tuple[str, Element]]) -> Node:
    """Return a task that waits for an event's other triggers, after one has launched the case."""
    first = Node(f"{name}.start")
    for number, (kind, definition) in enumerate(others, 1):
        events.wait(document, first.then(Node(f"{name}.{number}")), event, kind, definition)
    return Node(name, "Task", element=event, subnet=Net(f"{name}.rest", first, suffix=".net"))


def _one_of(net: Net, starts: list[tuple[Element, Node]]) -> Node:
    if len(starts) == 1:
        return starts[0][1]
    choice = Node(f"{net.name}.choose", "Task", [("label", "Choose a start event")], split="XOR")
    for event, node in starts:
        choice.exits.append(
            Exit(node, [("option", node.name), ("label", label_of(event) or node.name)])
        )
    return choice


def _triggers(document: Document, event: Element) -> list[tuple[Element, Description]]:
    """Return each definition of an event that can launch a case, with its wf:launchOn."""
    found: list[tuple[Element, Description]] = []
    for kind, definition in events.definitions(document, event):
        if kind in ("message", "signal"):
            name = events.name_of(document, event, kind, definition)
            payload = messages.payload_variable(document, definition)
            found.append((definition, [(kind, name), *payload]))
        elif kind == "timer":
            try:
                found.append((definition, timers.schedule(document, definition)))
            except ValueError as error:
                reason = (
                    str(error) if timers.written(definition)[1] else "give it a date or a cycle"
                )
                document.warn(event, f"its time launches no case: {reason}")
        else:
            document.warn(event, f"a {kind} start launches no case; launch the process by hand")
    return found
