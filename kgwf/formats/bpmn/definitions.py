"""Translates a BPMN file: each of its processes becomes a workflow."""

from collections.abc import Iterator
from functools import partial
from os import PathLike

from kgwf.errors import SpecError
from kgwf.formats.bpmn import event_sub_processes, events, mappings, starts, vendors
from kgwf.formats.bpmn.diagram import diagram
from kgwf.formats.bpmn.document import SUB_PROCESSES, Document, flag, get, label_of
from kgwf.formats.bpmn.findings import reworded
from kgwf.formats.bpmn.nets import Net, Writer, within
from kgwf.formats.bpmn.scopes import Scope, flow_nodes
from kgwf.formats.description import Description
from kgwf.formats.xml import Element, read_xml, reading
from kgwf.spec.source import Source
from kgwf.vocab import BPMN, PREFIXES, SH, segment


def read_bpmn(path: str | PathLike[str]) -> Source:
    """Read a BPMN 2.0 file as triples. A SpecError has all that cannot be translated."""
    with reading(path):
        root = read_xml(path, "BPMN", ("definitions",))
        if root.tag != "definitions" or "/DMN/" in root.namespace or "/CMMN/" in root.namespace:
            raise root.fault("this is no BPMN 2.0 model; save the process as BPMN 2.0 XML")
        document = Document(root)
        processes = [each for each in root.all("process") if flow_nodes(each)]
        if not processes:
            raise root.fault("no process in this file has a task or an event; draw one in a pool")
    _check_ids(document, processes)
    _raise_errors(document, path)
    source = Source(str(path), [], PREFIXES | {"sh": SH}, translated=True)
    # The first that no other calls is the main one.
    processes.sort(key=lambda process: not flag(process, "isExecutable"))
    workflows = [_workflow(document, process) for process in processes]
    workflows += [sender for workflow in workflows for sender in _senders(document, workflow)]
    _raise_errors(document, path)
    for number, workflow in enumerate(workflows, 1):
        namespace = f"{BPMN}{segment(workflow.name)}#"
        source.prefixes["" if number == 1 else f"p{number}"] = namespace
        source.triples += Writer(namespace).write(workflow)
    if flow := root.find("collaboration/messageFlow"):
        document.warn(flow, "message flows are not followed; deliver each message with `send`")
    source.warnings = sorted(dict.fromkeys(document.problems), key=lambda each: each.line or 0)
    source.reword = partial(reworded, document)
    return source


def _workflow(document: Document, process: Element) -> Net:
    vendors.report_unread(document, process)
    earlier = set(document.internal)  # of the file's other processes
    net = Scope(document, process).translate()
    named = events.node_for(process)
    pools = document.root.all("collaboration/participant")
    pool = next((p for p in pools if document.find(get(p, "processRef")) is process), None)
    if pool and label_of(pool) and not named.has("label"):
        named.terms.insert(0, ("label", label_of(pool)))
    net.terms = [*named.terms, *net.terms, *diagram(document.root, process)]
    if any(node.undo for _, nodes in within(net) for node in nodes):
        net.terms.append(("nestedUndo", True))
    net.terms += [("internal", name) for name in sorted(document.internal - earlier)]
    _keep_trigger_from_calls(net)
    used = {node.element for _, nodes in within(net) for node in nodes}
    for element in _unused(document, process, used):
        document.warn(element, _why_unused(document, element, used))
    for each, _ in within(net):
        if trapped := next((node.element for node in each.endless() if node.element), None):
            document.warn(trapped, "no way leads from here to an end; if one should, add it")
    return net


def _keep_trigger_from_calls(workflow: Net) -> None:
    """Let no called process begin at the start event of its caller's trigger."""
    starting = (each for term, each in workflow.terms if term == "launchOn")
    if not any(isinstance(each, list) and "into" in dict(each) for each in starting):
        return
    for node in (node for _, nodes in within(workflow) for node in nodes):
        if node.has("calls") and starts.TRIGGER not in mappings.input_names(node.terms):
            node.terms.append(("input", [("name", starts.TRIGGER), ("value", '""')]))


def _senders(document: Document, workflow: Net) -> Iterator[Net]:
    """Yield a workflow for each throw event that names a handler.

    So the message is kept until a handler takes it, even if its thrower's case has ended by then.
    """
    for node in (node for _, nodes in within(workflow) for node in nodes):
        if node.sends and (event := node.sends.element):
            name = f"{workflow.name}.{node.name}"
            node.terms.append(("launches", name))
            document.warn(
                event,
                f"its handler runs in a case of '{name}', so the flow neither waits for it nor "
                "gets its results; if it should, use a send task",
            )
            labels: Description = [("label", label_of(event))] * bool(label_of(event))
            node.sends.terms += labels
            yield Net(name, node.sends, list(labels))


def _unused(document: Document, scope: Element, used: set[Element | None]) -> Iterator[Element]:
    for element in flow_nodes(scope):
        if element in used:
            yield from _unused(document, element, used) if element.tag in SUB_PROCESSES else ()
        elif not any(kind == "compensate" for kind, _ in events.definitions(document, element)):
            yield element


def _why_unused(document: Document, element: Element, used: set[Element | None]) -> str:
    if element.tag == "boundaryEvent" and document.find(get(element, "attachedToRef")) in used:
        if not events.definitions(document, element):
            return "it has no trigger, so it never happens; give it one"
        return (
            "its activity cannot have this event, or another catches it first, so it never "
            "happens; move it to a sub-process around the activity, or remove it"
        )
    if "compensate" in event_sub_processes.triggers(document, element):
        return "only a sub-process can have it, and as its only compensation handler; remove it"
    if flag(element, "triggeredByEvent"):
        return "nothing starts it, so it never runs; give it a start event whose trigger can come"
    return "nothing leads to it, so it never runs; connect it, or remove it"


def _check_ids(document: Document, elements: list[Element]) -> None:
    for element in elements:
        if not get(element, "id") and element.tag == "sequenceFlow":
            _give_id(document, element)
        elif not get(element, "id"):
            document.refuse(element, "it has no id; give it one")
        elif (other := document.by_id[get(element, "id")]) is not element:
            document.refuse(
                element, f"the element in line {other.line} has this id too; change one"
            )
        _check_ids(document, [*flow_nodes(element), *element.all("sequenceFlow")])


def _give_id(document: Document, flow: Element) -> None:
    """Name a flow by its ends, since the standard lets it go without an id."""
    name = f"{get(flow, 'sourceRef')}.to.{get(flow, 'targetRef')}"
    free = name if name not in document.by_id else f"{name}.{len(document.by_id)}"
    flow.attributes["id"], document.by_id[free] = free, flow


def _raise_errors(document: Document, path: str | PathLike[str]) -> None:
    if errors := [problem for problem in dict.fromkeys(document.problems) if not problem.warning]:
        raise SpecError(str(path), sorted(errors, key=lambda each: each.line or 0))
