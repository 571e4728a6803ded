"""Translates what events wait for, and what they throw."""

from collections.abc import Iterable

from pyoxigraph import NamedNode

from kgwf.formats.bpmn import mappings, messages, timers
from kgwf.formats.bpmn.document import (
    Document,
    flag,
    get,
    is_expression,
    label_of,
    own,
    text,
    variable,
)
from kgwf.formats.bpmn.nets import Exit, Net, Node, around
from kgwf.formats.description import Description, Term
from kgwf.formats.xml import Element
from kgwf.vocab import XSD

_SUFFIX = "EventDefinition"
WAITS = ("message", "signal", "timer", "conditional")


def node_for(element: Element, kind: str = "RoutingTask") -> Node:
    """Return a node that stands for an element, with its name and its documentation."""
    said = (("label", label_of(element)), ("comment", element.word("documentation")))
    return Node(get(element, "id"), kind, [each for each in said if each[1]], element=element)


def definitions(document: Document, event: Element) -> list[tuple[str, Element]]:
    """Return an event's definitions, each with its kind, such as "timer"."""
    found = [each for each in event.children if each.tag.endswith(_SUFFIX)]
    for reference in event.all("eventDefinitionRef"):
        if (shared := document.find(reference.text)) and shared.tag.endswith(_SUFFIX):
            found.append(shared)
        else:
            document.refuse(event, "its eventDefinitionRef names no event definition; mend it")
    return [(each.tag.removesuffix(_SUFFIX), each) for each in found]


def name_of(document: Document, event: Element, kind: str, definition: Element) -> str:
    """Return the name of a message or a signal, which is the event's id if it has none."""
    name = get(document.find(get(definition, kind + "Ref")), "name").replace("\n", " ")
    if is_expression(name):
        document.warn(event, f"the name of its {kind} is taken as it is written, and not computed")
    return name or get(event, "id")


def code_of(document: Document, kind: str, definition: Element) -> str | None:
    """Return the code of an error or an escalation."""
    reference = get(definition, kind + "Ref")
    declared = document.find(reference)
    if declared is None and "camunda" in document.vendors:  # Flowable takes it for the code
        return reference or None
    return get(declared, kind + "Code") or None


def stand_in_code(document: Document, kind: str, definition: Element) -> str:
    """Return what is thrown for an error or an escalation that has no code, which is its id."""
    return get(document.find(get(definition, kind + "Ref")), "id") or kind.capitalize()


def wait(
    document: Document, node: Node, event: Element, kind: str, definition: Element
) -> int | None:
    """Let a node wait for a trigger. Return how often that can come, or None for no limit."""
    if kind == "timer" and (time := timers.time_of(document, event, definition)):
        node.timer = time.terms
        return time.times
    if kind == "conditional" and (test := document.condition(event, definition.find("condition"))):
        node.terms.append(("until", f"COALESCE({test.text}, false)"))
    elif kind == "signal":
        node.terms.append(("awaits", [("signal", name_of(document, event, kind, definition))]))
    elif kind == "message":
        name = name_of(document, event, kind, definition)
        node.terms.append(
            ("awaits", [("message", name), *messages.awaited(document, event, definition)])
        )
        node.terms += messages.received(document, event, definition)
    elif kind in WAITS:
        _stand_in(document, node, event, "time" if kind == "timer" else "condition")
    else:
        document.refuse(event, f"no {kind} event can stand here; give it another kind")
    return None


def _stand_in(document: Document, node: Node, event: Element, lacking: str) -> None:
    """Let a message stand in for the trigger of an event that is not finished."""
    id = get(event, "id")
    document.warn(
        event,
        f"it does not say when it happens, so it waits for the message '{id}' with the case's id "
        f"as key; give it a {lacking}",
    )
    node.terms.append(("awaits", [("message", id), ("byCase", True)]))


def listen(
    document: Document,
    node: Node,
    trigger: tuple[Element, str, Element],
    variables: Description,
    *,
    again: bool,
) -> None:
    """Let a node wait for a trigger while its net runs, and `again` each time that it has come.

    The net's `variables` get a counter if one is needed. The node's flows must be there already.
    """
    node.terms.append(("optional", True))
    times = wait(document, node, *trigger)
    if not again or times == 1:
        return
    if times:
        count = own_variable(document, "count", node)
        variables.append(counter(count))
        node.terms.append(("set", [("name", count), ("value", f"{variable(count)} + 1")]))
        node.split = "OR"
        node.exits = node.exits or [Exit(None)]
        node.exits.append(Exit(node, [("when", f"{variable(count)} < {times}")]))
    elif test := next((value for term, value in node.terms if term == "until"), None):
        # A condition triggers when it comes to hold, so it must first have ceased to.
        ceased: Description = [("optional", True), ("until", f"!{test}")]
        node.exits = node.exits or [Exit(None)]
        node.then(Node(f"{node.name}.reset", terms=ceased)).then(node)
    else:
        node.exits = node.exits or [Exit(None)]
        node.then(node)


def listen_to_all(document: Document, node: Node, event: Element, *, again: bool) -> Node:
    """Let a node fire once all triggers of an event have come. Return the node that begins that."""
    first, found = Node(f"{node.name}.all_of"), definitions(document, event)
    for number, (kind, definition) in enumerate(found, 1):
        part = first.then(Node(f"{node.name}.{number}", terms=[("optional", True)]))
        wait(document, part, event, kind, definition)
        part.then(node)
    node.join = "AND"
    node.terms.append(("optional", True))
    if again and any(kind in ("message", "signal") for kind, _ in found):
        node.exits = [*(node.exits or [Exit(None)]), *map(Exit, first.targets())]
    return first


def needs_all(document: Document, event: Element) -> bool:
    return flag(event, "parallelMultiple") and len(definitions(document, event)) > 1


def own_variable(document: Document, purpose: str, node: Node) -> str:
    """Name a variable that only the translation needs, apart from any name that a model uses."""
    document.internal.add(name := f"kgwf.{purpose}.{node.name}")
    return name


def counter(name: str) -> tuple[str, Description]:
    return "variable", [("name", name), ("type", NamedNode(XSD + "integer")), ("default", 0)]


def catch(document: Document, event: Element, *, raced: bool) -> Node:
    """Translate a catch event. One that is `raced` by others may be a receive task too."""
    node, found = node_for(event), definitions(document, event)
    if event.tag == "receiveTask":
        found = [("message", event)]
        repeats = any(each.tag.endswith("LoopCharacteristics") for each in event.children)
        if repeats or mappings.inputs(document, event):
            document.warn(
                event,
                "after an event-based gateway it takes one message, and has no inputs; remove "
                "its marker and its input mappings",
            )
    elif raced and not found:
        _stand_in(document, node, event, "trigger")
    if len(found) > 1:
        start = Node(f"{node.name}.start")
        for number, (kind, definition) in enumerate(found, 1):
            part = start.then(Node(f"{node.name}.{number}"))
            part.cancels_all = not flag(event, "parallelMultiple")
            wait(document, part, event, kind, definition)
        node = around(node, "triggers", start)
    elif found and found[0][0] != "link":
        wait(document, node, event, *found[0])
    node.terms += mappings.outputs(document, event)
    node.terms += mappings.published(document, event) if node.has("awaits") else []
    return node


def caught(document: Document, event: Element, kind: str, definition: Element) -> Description:
    """Return the assignment by which a catching event notes the code that it has caught."""
    said: Description = []
    if is_expression(code_of(document, kind, definition) or ""):
        document.warn(
            event, f"it catches only that very text as a code; give it a fixed {kind} code"
        )
    if name := own(definition, kind + "CodeVariable"):
        if code := code_of(document, kind, definition):
            said.append(("set", [("name", name), ("value", text(code))]))
        elif kind != "error":
            document.warn(event, f"it catches any code, so '{name}' is not set; name an {kind}")
    return said


def noted(document: Document, kind: str, definition: Element) -> Description:
    """Return what an error route must note for the event that it leads to."""
    names = {"messageInto": own(definition, "errorMessageVariable")}
    if not code_of(document, kind, definition):  # else `caught` knows the code
        names["codeInto"] = own(definition, "errorCodeVariable")
    return [(term, name) for term, name in names.items() if name]


def _message(document: Document, event: Element, definition: Element) -> Description:
    error = document.find(get(definition, "errorRef"))
    source = own(definition, "errorMessage") or (own(error, "errorMessage") if error else "")
    if "${" not in source and "#{" not in source:
        return [("errorMessage", source)] if source else []
    value = mappings.value(document, event, "errorMessage", source)
    return [("errorMessage", [("value", f"COALESCE({value}, {text(source)})")])] if value else []


def throw(document: Document, event: Element, net: Net, scope: str) -> list[Node]:
    """Translate a throw event or an end event into a row of nodes.

    `net` is the one whose work it compensates, and `scope` the id of what it is in, if that has a
    cancel boundary event.
    """
    row = [node_for(event)]
    row[0].terms += mappings.outputs(document, event)

    def fresh() -> Node:
        last = row[-1]
        busy = last.cancels_all or last.compensates
        if busy or any(map(last.has, ("set", "throws", "raises", "escalates"))) or last.sends:
            row.append(last.then(Node(f"{row[0].name}.{len(row) + 1}")))
        return row[-1]

    ends = ("error", "terminate", "cancel")
    for kind, definition in sorted(definitions(document, event), key=lambda d: d[0] in ends):
        if kind == "signal":
            fresh().terms.append(("throws", name_of(document, event, kind, definition)))
        elif kind in ("error", "escalation"):
            code = code_of(document, kind, definition) or stand_in_code(document, kind, definition)
            thrown = computed(document, event, f"{kind} code", code)
            fresh().terms.append(("raises" if kind == "error" else "escalates", thrown))
            row[-1].terms += _message(document, event, definition) if kind == "error" else []
        elif kind == "terminate":
            fresh().cancels_all = True
            if own(definition, "terminateAll") == "true":
                document.warn(event, "it ends only what it is in; terminateAll is not supported")
        elif kind == "cancel":
            fresh().cancels_all = True
            fresh().compensates = net, None
            if scope:
                fresh().terms.append(("escalates", cancellation(scope)))
        elif kind == "compensate":
            fresh().compensates = net, None
            if not flag(definition, "waitForCompletion", True):
                document.warn(event, "the flow waits for the compensation all the same")
        elif kind == "message":
            if notes := messages.sent(document, event, definition):
                fresh().terms += notes
            if sender := messages.sender(document, event, definition):
                fresh().sends = sender
                row[-1].terms += messages.sender_inputs(document, event, definition)
        elif kind != "link":
            document.refuse(event, f"a {kind} event cannot be thrown; make it a catch event")
    return row


def computed(document: Document, element: Element, what: str, source: str) -> Term:
    """Return a name or a code as it is written, or else the expression that gives it."""
    return [("value", document.value(element, what, source))] if is_expression(source) else source


def cancellation(transaction: str) -> str:
    """Return the code of the escalation by which a transaction says that it is cancelled."""
    return f"{transaction}.cancelled"


def link_target(document: Document, event: Element, beside: Iterable[Element]) -> str | None:
    """Return the id of the catch event that a link throw event leads to."""
    link = dict(definitions(document, event))["link"]
    aimed, name = document.find(link.word("target")), get(link, "name") or label_of(event)
    catches = (each for each in beside if each.tag == "intermediateCatchEvent")
    links = [(e, d) for e in catches for kind, d in definitions(document, e) if kind == "link"]
    found = [each for each, definition in links if definition is aimed]
    found += [each for each, d in links if (get(d, "name") or label_of(each)) == name]
    if not found:
        document.refuse(event, "no link catch event beside it has its name; add one")
    return get(found[0], "id") if found else None
