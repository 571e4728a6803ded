"""Adds event sub-processes to the net of the process or sub-process that they are in."""

from collections.abc import Callable, Iterable

from kgwf.formats.bpmn import boundaries, events, mappings
from kgwf.formats.bpmn.document import Document, flag, get
from kgwf.formats.bpmn.nets import Net, Node
from kgwf.formats.xml import Element


def _definitions(document: Document, handler: Element) -> list[tuple[str, Element]]:
    return [d for event in handler.all("startEvent") for d in events.definitions(document, event)]


def triggers(document: Document, handler: Element) -> list[str]:
    return [kind for kind, _ in _definitions(document, handler)]


def _in_order(document: Document, handlers: Iterable[Element]) -> list[Element]:
    """Order event sub-processes so that one with a code comes before one for any code."""

    def rank(handler: Element) -> tuple[bool, int, str]:
        coded = any(events.code_of(document, *d) for d in _definitions(document, handler))
        return not coded, handler.line, get(handler, "id")

    return sorted(handlers, key=rank)


def add(
    document: Document, handlers: Iterable[Element], net: Net, work_of: Callable[[Element], Node]
) -> None:
    """Add event sub-processes to a net.

    Each catches the errors and escalations of the flow, and of the others that run beside the flow.
    """
    flow = net.nodes()
    works = {h: work_of(h) for h in _in_order(document, handlers) if _is_triggered(document, h)}
    beside = [work for handler, work in works.items() if not _interrupts(document, handler)]
    for handler, work in works.items():
        _add(document, handler, work, net, flow + [each for each in beside if each is not work])


def _interrupts(document: Document, handler: Element) -> bool:
    said = flag(handler.find("startEvent"), "isInterrupting", True)
    return said or "error" in triggers(document, handler)


def _is_triggered(document: Document, handler: Element) -> bool:
    """Tell whether a trigger can start it. If none can, it is reported as never running."""
    if len(list(handler.all("startEvent"))) > 1:
        document.refuse(handler, "it has several start events; draw an event sub-process for each")
        return False
    return any(kind != "compensate" for kind in triggers(document, handler))


def _add(document: Document, handler: Element, work: Node, net: Net, throwers: list[Node]) -> None:
    event = next(iter(handler.all("startEvent")))
    definitions = [each for each in _definitions(document, handler) if each[0] != "compensate"]
    together = events.needs_all(document, event)
    for number, (kind, definition) in enumerate(definitions[:1] if together else definitions, 1):
        node = events.node_for(event)
        node.name += f".{number}" * (number > 1)
        node.terms += mappings.outputs(document, event)
        node.terms += mappings.published(document, event)
        node.terms += events.caught(document, event, kind, definition)
        node.notes += events.noted(document, kind, definition)
        interrupts = node.cancels_all = kind == "error" or flag(event, "isInterrupting", True)
        node.then(work)
        if together:
            net.start.then(events.listen_to_all(document, node, event, again=not interrupts))
        elif kind in ("error", "escalation"):
            catch = boundaries.catch_errors if kind == "error" else boundaries.catch_escalations
            catch(throwers, events.code_of(document, kind, definition), node)
        else:
            trigger = event, kind, definition
            events.listen(document, node, trigger, net.terms, again=not interrupts)
            net.start.then(node)
