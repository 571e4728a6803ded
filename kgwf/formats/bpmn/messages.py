"""Translates the keys and payloads of messages, and the handlers that send them.

A case notes the value of each correlation property in a variable, whenever it sends or receives a
message that has it. A wait takes its key from there.
"""

import ast
import re

from kgwf.formats.bpmn import expressions, mappings, vendors
from kgwf.formats.bpmn.document import Document, extension, extensions, get, own, text, variable
from kgwf.formats.bpmn.expressions import Translation, UntranslatableError
from kgwf.formats.bpmn.nets import Node
from kgwf.formats.description import Description
from kgwf.formats.xml import Element
from kgwf.text import brief
from kgwf.vocab import CASE

_CASE_ID = f"STRAFTER(STR(?case), {text(CASE)})"


def awaited(document: Document, event: Element, definition: Element) -> Description:
    """Return the terms of a wf:awaits that say which messages it takes, and where their data go."""
    message = _message(document, definition)
    subscriptions = (each and extension(each, "subscription") for each in (message, event))
    if key := next(filter(None, (get(each, "correlationKey") for each in subscriptions)), ""):
        return [("key", document.value(event, "correlation key", key))]
    said: Description = [("byCase", True), *payload_variable(document, definition)]
    stated = {
        each.word("propertyId"): _python(document, event, each.word("expression"))
        for each in extensions(definition, "processVariableCorrelation")
    }
    retrieved = {
        id: _python(document, event, source)
        for id, source in _retrievals(document, definition).items()
    }
    parts = {}
    for id in retrieved or stated:
        first, last = stated.get(id), retrieved.get(id)
        sources = [first.text if first else "", variable(_noted(id)), last.text if last else ""]
        parts[id] = f"COALESCE({', '.join(filter(None, sources))})"
    if len(parts) > 1:
        return [("key", mappings.as_object(parts)), *said]
    return [*(("key", part) for part in parts.values()), *said]


def payload_variable(document: Document, definition: Element) -> Description:
    name = _said(document, definition, "messageVariable")
    return [("payload", name)] if name else []


def received(document: Document, event: Element, definition: Element) -> Description:
    """Return the assignments that note the correlation properties of a message that has come."""
    return _notes(document, event, _retrievals(document, definition))


def sent(document: Document, element: Element, definition: Element) -> Description:
    """Return the assignments that note the correlation properties of a message that is sent."""
    sources = _retrievals(document, definition)
    if payload := _said(document, definition, "messagePayload"):
        if not _python(document, element, payload):
            return []
        sources = {
            id: _within(source, payload)
            for id, source in sources.items()
            if _python(document, element, source)
        }
    return _notes(document, element, sources)


def payload(document: Document, element: Element, definition: Element) -> Description:
    """Return the input by which a handler gets the payload that it is to send."""
    source = _said(document, definition, "messagePayload")
    found = _python(document, element, source) if source else None
    return [("input", _optional("payload", found))] if found else []


def sender(document: Document, event: Element, definition: Element) -> Node | None:
    """Return the task of the handler that a throw event names, if it names one."""
    name = vendors.handler_name(document, event) or vendors.handler_name(
        document, event, definition
    )
    if not name or name == own(definition, "expression"):  # SpiffWorkflow has a payload there
        return None
    terms: Description = [("handler", name), *vendors.retry(document, event)]
    return Node(get(event, "id"), "Task", terms, element=event)


def sender_inputs(document: Document, event: Element, definition: Element) -> Description:
    """Return what the case of a `sender` gets, besides the variables."""
    said = mappings.inputs(document, event) + mappings.inputs(document, definition)
    return [*said, ("input", [("name", "thrownBy"), ("value", _CASE_ID)])]


def _message(document: Document, definition: Element) -> Element | None:
    return document.find(get(definition, "messageRef"))


def _said(document: Document, definition: Element, tag: str) -> str:
    """Return an extension of SpiffWorkflow's, which its older files have on the message."""
    holders = filter(None, (_message(document, definition), definition))
    return next((e.text.strip() for holder in holders for e in extensions(holder, tag)), "")


def _retrievals(document: Document, definition: Element) -> dict[str, str]:
    """Return how each correlation property is read from the message, by the property's id."""
    message = _message(document, definition)
    return {
        get(property, "id"): each.children[0].text.strip()
        for property in document.root.all("correlationProperty")
        for each in property.all("correlationPropertyRetrievalExpression")
        if message and _message(document, each) is message and each.children
    }


def _noted(id: str) -> str:
    return "correlation_" + re.sub(r"\W", "_", id, flags=re.ASCII)


def _notes(document: Document, element: Element, sources: dict[str, str]) -> Description:
    found = {_noted(id): _python(document, element, source) for id, source in sources.items()}
    return [("set", _optional(name, value)) for name, value in found.items() if value]


def _optional(name: str, value: Translation) -> Description:
    return [("name", name), ("value", value.text), ("optional", True)]


def _python(document: Document, element: Element, source: str) -> Translation | None:
    try:
        return expressions.value(source, "python")
    except UntranslatableError as error:
        document.warn(
            element,
            f"{brief(source)}, of its message, cannot be translated: {error}; write it in plain "
            "Python, or send with the case's id as key",
        )
        return None


def _within(source: str, payload: str) -> str:
    """Rewrite an expression over the members of a payload as one over the variables."""
    members = expressions.value(source, "python").variables
    whole, tree = (ast.parse(f"({each}\n)", mode="eval").body for each in (payload, source))

    class Members(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Subscript(whole, ast.Constant(node.id)) if node.id in members else node

    return ast.unparse(Members().visit(tree))
