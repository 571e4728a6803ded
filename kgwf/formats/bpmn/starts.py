"""Translates the start events of a process: what launches it, and where each launch begins."""

from kgwf.formats.bpmn import events, timers
from kgwf.formats.bpmn.document import Document, flag, label_of, text
from kgwf.formats.bpmn.nets import Exit, Net, Node
from kgwf.formats.description import Description
from kgwf.formats.xml import Element

_TRIGGER = "launchedBy"  # the variable that tells several start events apart


def entry(document: Document, net: Net, starts: list[tuple[Element, Node]]) -> Node:
    """Give a workflow its wf:launchOn, and return the node at which each of its cases begins."""
    plain = [each for each in starts if not events.definitions(document, each[0])]
    into: Description = [("into", _TRIGGER)] if len(starts) > 1 else []
    triggers: dict[str, Node] = {}  # by the text that a launch gives to _TRIGGER
    for event, node in starts:
        for trigger in _triggers(document, event):
            if triggers.setdefault(str(trigger[0][1]), node) is not node:
                document.refuse(
                    event, "another start event has a trigger of the same name; join the two"
                )
            elif ("launchOn", trigger + into) not in net.terms:
                net.terms.append(("launchOn", trigger + into))
    by_hand = _one_of(net, plain or starts)
    if not (into and triggers):
        return by_hand
    guards = {f'COALESCE(?{_TRIGGER}, "") = {text(t)}': node for t, node in triggers.items()}
    exits = [Exit(node, [("when", guard)]) for guard, node in guards.items()]
    return Node(f"{net.name}.launched", split="XOR", exits=[*exits, Exit(by_hand, default=True)])


def _one_of(net: Net, starts: list[tuple[Element, Node]]) -> Node:
    if len(starts) == 1:
        return starts[0][1]
    choice = Node(f"{net.name}.choose", "Task", [("label", "Choose a start event")], split="XOR")
    for event, node in starts:
        choice.exits.append(
            Exit(node, [("option", node.name), ("label", label_of(event) or node.name)])
        )
    return choice


def _triggers(document: Document, event: Element) -> list[Description]:
    found: list[Description] = []
    definitions = events.definitions(document, event)
    if flag(event, "parallelMultiple") and len(definitions) > 1:
        document.refuse(
            event, "it waits for several triggers together; start by one, and catch the others next"
        )
    for kind, definition in definitions:
        if kind in ("message", "signal"):
            found.append([(kind, events.name_of(document, event, kind, definition))])
        elif kind == "timer":
            try:
                found.append(timers.schedule(document, definition))
            except ValueError as error:
                reason = (
                    str(error) if timers.written(definition)[1] else "give it a date or a cycle"
                )
                document.warn(event, f"its time launches no case: {reason}")
        else:
            document.warn(event, f"a {kind} start launches no case; launch the process by hand")
    return found
