"""Translates the work of tasks and call activities."""

from kgwf.formats.bpmn import events, forms, mappings, messages, scripts, staffing, vendors
from kgwf.formats.bpmn.document import (
    Document,
    extension,
    extensions,
    flag,
    get,
    is_expression,
    own,
)
from kgwf.formats.bpmn.nets import NOTHING, Node, around
from kgwf.formats.description import Description, Term
from kgwf.formats.xml import Element

_FOR_PEOPLE = ("task", "userTask", "manualTask")


def work_of(document: Document, element: Element, lane: str, asked: list[str]) -> Node:
    """Translate a task or a call activity. The variables `asked` decide what follows it."""
    node = events.node_for(element, "Task")
    if element.tag == "receiveTask":
        node.kind = "RoutingTask"
        events.wait(document, node, element, "message", element)
        return node
    if element.tag == "callActivity" and (called := _called(document, element)):
        node.terms += [("calls", called), *_withheld(document, element)]
        return node
    if element.tag == "scriptTask" and (scripted := scripts.task(document, element, node)):
        return scripted
    if element.tag == "serviceTask" and (computed := scripts.expression(document, element, node)):
        return computed
    handler = vendors.handler_name(document, element)
    if element.tag in (*_FOR_PEOPLE, "callActivity") and not handler:
        in_lane: Description = [("role", lane)] if lane else []
        node.terms += (staffing.people(document, element) or in_lane) + staffing.priority(
            document, element
        )
    else:
        node.terms += [("handler", handler or node.name), *vendors.retry(document, element)]
    if element.tag == "sendTask":
        node.terms += messages.payload(document, element, element)
        node.terms += messages.sent(document, element, element)
    result = own(element, "resultVariable") or own(element, "resultVariableName")
    results = [result, *(get(each, "resultVariable") for each in extensions(element))]
    names = [*mappings.form_fields(element), *filter(None, results)]
    names += mappings.results(document, element, asked)
    node.terms += forms.shape(document, element)
    node.terms += [("output", name) for name in dict.fromkeys(names)]
    return node


def with_data(document: Document, element: Element, work: Node) -> Node:
    """Give the work its mappings, and the scripts that run before and after it."""
    inputs = mappings.inputs(document, element)
    outputs = mappings.outputs(document, element)
    if work.kind != "Task" and (inputs or (outputs and work.has("set"))):
        work = around(work, "mapped")
    work.terms += inputs + [term for term in outputs if term not in inputs]
    if work.subnet is None and not work.has("calls"):
        work.terms += mappings.published(document, element)
    return scripts.around_work(document, element, work) if scripts.on_instances(element) else work


def _called(document: Document, element: Element) -> "Term | None":
    """Return the process that a call activity names. Without one, it is a work item."""
    zeebe = extension(element, "calledElement")
    name = get(zeebe, "processId") or get(element, "calledElement")
    target = document.find(name)
    if not name:
        document.warn(element, "it names no process, so it is a work item; name one")
    if not name or (target and target.tag.startswith("global")):
        return None
    binding = get(zeebe, "bindingType") or own(element, "calledElementBinding")
    if binding not in ("", "latest") or own(element, "calledElementVersion"):
        document.warn(element, "it calls the version that is current; load the one that is meant")
    if is_expression(name):
        return events.computed(document, element, "called element", name)
    return name.rpartition(":")[2]


def _withheld(document: Document, call: Element) -> Description:
    """Say in which directions a call passes only what it maps."""
    if zeebe := extension(call, "calledElement"):
        maps_back = any(each.find("output") for each in extensions(call, "ioMapping"))
        gives = flag(zeebe, "propagateAllParentVariables", True)
        takes = flag(zeebe, "propagateAllChildVariables", True) and not maps_back
    elif own(call, "inheritVariables") or any(
        not get(each, "businessKey") for each in extensions(call, "in", "out")
    ):
        gives, takes = (
            any(get(each, "variables") == "all" for each in extensions(call, tag))
            for tag in ("in", "out")
        )
        gives = gives or own(call, "inheritVariables") == "true"
    else:
        gives = takes = True
        if "camunda" in document.vendors:
            document.warn(
                call,
                "it maps no variables, so all pass both ways, where Camunda 7 and Flowable pass "
                "none; map those that should pass",
            )
    for name in ("variableMappingClass", "variableMappingDelegateExpression"):
        if own(call, name):
            document.warn(call, f"its {name} is not run; map the variables with in and out")
    return [(term, NOTHING) for term, passes in (("input", gives), ("output", takes)) if not passes]
