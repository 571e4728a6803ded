"""Decides which work is compensated, and what its handler sees.

The work in a sub-net can be compensated from outside only once that has completed. So whatever must
complete as a whole runs in a sub-net.
"""

from collections.abc import Iterable

from kgwf.formats.bpmn import mappings, repetition
from kgwf.formats.bpmn.document import Document, extension, variable
from kgwf.formats.bpmn.nets import Node, around, within
from kgwf.formats.xml import Element


def _is_undoable(work: Node) -> bool:
    inside = (node for _, nodes in within(work.subnet) for node in nodes) if work.subnet else ()
    return any(node.undo for node in (work, *inside))


def repeated(document: Document, element: Element, work: Node, handler: Node | None) -> Node:
    """Return the node that does an activity's work as often as its marker says, with its handler.

    The handler runs for each pass, but in Camunda 8 once for all instances.
    """
    marker = element.find("multiInstanceLoopCharacteristics")
    if handler and marker and extension(marker, "loopCharacteristics"):
        node = around(repetition.repeated(document, element, work), "instances")
        node.undo = handler
        return node
    if handler:
        work = work if work.kind == "Task" else around(work, "undone")
        work.undo = handler
    node = repetition.repeated(document, element, work)
    return around(node, "instances") if node.has("forEach") and _is_undoable(node) else node


def show_locals(document: Document, handler: Node, activities: Iterable[Element]) -> None:
    """Let a handler that has steps of its own see the variables that were these activities' own."""
    for activity in activities if handler.subnet else ():
        mapped = mappings.input_names(mappings.inputs(document, activity))
        for name in (*repetition.own_names(activity), *mapped):
            if name not in mappings.input_names(handler.terms):
                handler.terms.append(("input", [("name", name), ("value", variable(name))]))
