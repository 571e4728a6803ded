"""Reads the extensions of Camunda 7 and 8, Flowable and SpiffWorkflow."""

import re

from pyoxigraph import NamedNode

from kgwf.formats.bpmn import mappings
from kgwf.formats.bpmn.document import (
    Document,
    extension,
    extensions,
    get,
    is_expression,
    own,
    variable,
)
from kgwf.formats.description import Description, literal
from kgwf.formats.xml import Element
from kgwf.text import brief
from kgwf.values import Duration
from kgwf.values.datatypes import from_text
from kgwf.vocab import XSD

# The extensions that are translated, and those that have no bearing on a run.
_KNOWN = frozenset(
    [
        "taskDefinition",
        "ioMapping",
        "assignmentDefinition",
        "calledElement",
        "calledDecision",
        "loopCharacteristics",
        "subscription",
        "script",
        "taskHeaders",
        "priorityDefinition",
        "inputOutput",
        "in",
        "out",
        "formData",
        "formProperty",
        "field",
        "failedJobRetryTimeCycle",
        "messagePayload",
        "messageVariable",
        "processVariableCorrelation",
        "preScript",
        "postScript",
        "serviceTaskOperator",
        "calledDecisionId",
        "formDefinition",
        "userTaskForm",
        "userTask",
        "properties",
        "versionTag",
        "historyLevel",
        "unitTests",
        "instructionsForEndUser",
        "taskMetadataValues",
    ]
)
_PASSING = ("in", "out", "field")  # which are not read within an event's definition
_UNREAD_PASSING = ("local", "transient", "targetExpression")  # attributes of in and out
_NAMED = ("message", "signal", "error", "escalation")
# The same for the vendors' attributes.
_KNOWN_ATTRIBUTE = re.compile(
    "assignee|candidate(Users|Groups)|priority|initiator|topic|type|class|(delegateE|e)xpression"
    "|resultVariable(Name)?|resource|collection|element(Index)?Variable|scriptsOnInstances|scope"
    "|inheritVariables|calledElement(Version|Binding)|variableMapping.*|terminateAll|decisionRef.*"
    "|(errorCode|escalationCode|errorMessage)Variable|errorMessage|mapDecisionResult|async.*"
    "|exclusive|(job|task)Priority|form(Key|Ref.*|FieldValidation)|historyTimeToLive|versionTag"
    "|isStartableInTasklist|diagramRelationId|modelerTemplate.*|category|sameDeployment"
    "|fallbackToDefaultTenant|completeAsync|isEagerExecutionFetching|noWaitStatesAsyncLeave"
)


def report_unread(document: Document, element: Element) -> None:
    """Warn of all that an element has which bears on a run, and is not translated."""
    inner = [e for e in element.children if e.tag.endswith(("EventDefinition", "Characteristics"))]
    references = (get(e, f"{kind}Ref") for e in (element, *inner) for kind in _NAMED)
    named = filter(None, map(document.find, filter(None, references)))
    sends = element.tag in ("intermediateThrowEvent", "endEvent") and any(
        handler_name(document, element) or handler_name(document, element, each)
        for each in element.all("messageEventDefinition")
    )
    unread = []
    for part in (element, *inner, *named):
        tags = (each.tag for each in extensions(part) if not (sends and each.tag == "field"))
        unread += [tag for tag in tags if tag not in _KNOWN or (tag in _PASSING and part in inner)]
        unread += _unread_attributes(part)
    unread += [
        name for part in inner for each in part.children for name in _unread_attributes(each)
    ]
    for each in extensions(element, "in", "out"):
        given = (name for name in _UNREAD_PASSING if get(each, name) not in ("", "false"))
        unread += [f"{name} of {each.tag}" for name in given]
    if element.tag.endswith("Event") and not sends and mappings.inputs(document, element):
        unread.append("input mapping")
    specification = element.find("ioSpecification")
    if element.tag == "process" and specification and "spiff" in document.vendors:
        unread += [specification.tag] * bool(
            specification.find("dataInput") or specification.find("dataOutput")
        )
    if own(element, "resource"):
        document.warn(
            element,
            f"its script is in another file; register a handler named '{get(element, 'id')}'",
        )
    signals = (document.find(get(each, "signalRef")) for each in inner)
    if any(each and own(each, "scope") == "processInstance" for each in signals):
        document.warn(
            element,
            "its signal reaches all cases, whatever its scope; use a conditional event instead",
        )
    for tag in ("dataInputAssociation", "dataOutputAssociation"):
        computes = (
            each.find("transformation") or each.find("assignment") for each in element.all(tag)
        )
        unread += [tag] * any(computes)
    for name in dict.fromkeys(unread):
        document.warn(
            element, f"its {name} has no effect in kgwf; if it matters, let a task do that"
        )


def _unread_attributes(element: Element) -> list[str]:
    names = (key.rpartition(" ")[2] for key in element.attributes)
    given = (name for name in names if own(element, name) not in ("", "false"))
    return [name for name in given if not _KNOWN_ATTRIBUTE.fullmatch(name)]


def handler_name(document: Document, owner: Element, part: Element | None = None) -> str:
    """Return the name that a tool's worker or delegate would go by, or "" if there is none."""
    element = part or owner
    decision = extension(element, "calledDecisionId")
    names = (
        get(extension(element, "taskDefinition"), "type"),
        own(element, "topic"),
        re.sub(r"^[$#]\{\s*(\w+)\s*\}$", r"\1", own(element, "delegateExpression")),
        own(element, "class"),
        get(extension(element, "serviceTaskOperator"), "id"),
        get(extension(element, "calledDecision"), "decisionId"),
        own(element, "decisionRef"),
        decision.text.strip() if decision else "",
        own(element, "expression"),
        own(element, "type"),
    )
    name = next(filter(None, names), "")
    if is_expression(name):
        id = get(owner, "id")
        document.warn(owner, f"{brief(name)} is not run; register a handler named '{id}'")
        return id
    return name


def retry(document: Document, element: Element) -> Description:
    """Translate retries. An error that a boundary event catches is not tried again."""
    said: Description = []
    cycle = extension(element, "failedJobRetryTimeCycle")
    given = get(extension(element, "taskDefinition"), "retries") or (cycle and cycle.text.strip())
    operator = extension(element, "serviceTaskOperator")
    again = operator.find("retry") if operator else None
    if re.fullmatch(r"[0-9]{1,5}", more := get(again, "retries")):  # those after the first attempt
        given = str(int(more) + 1)
    if get(again, "backoff_base"):
        document.warn(element, "its backoff_base is left out; give its wf:retry a delay in Turtle")
    if not (given := given or more):
        return []
    found = re.fullmatch(r"=?\s*R?(\d{1,6})(?:/(P(?:\d{1,4}D)?(?:T(?:\d{1,6}[HMS])+)?))?", given)
    try:
        if found and found[2]:
            said = [("delay", literal(Duration.parse(found[2]))), ("factor", 1)]
    except ValueError:
        found = None
    if not found:
        document.warn(element, f"its retries {brief(given)} are left out; write 3, or R3/PT5M")
        return []
    return [("retry", [("attempts", max(int(found[1]), 1)), *said, ("unlessCaught", True)])]


def data_objects(document: Document, scope: Element) -> Description:
    """Declare a variable for each data object to which Flowable gives a first value."""
    said: Description = []
    for each in scope.all("dataObject"):
        given, name = extension(each, "value"), get(each, "name") or get(each, "id")
        if given is None or not given.text.strip():
            continue
        type = mappings.TYPES.get(get(each, "itemSubjectRef").rpartition(":")[2], XSD + "string")
        try:
            first = from_text(given.text.strip(), type)
        except ValueError as error:
            document.refuse(each, f"its value does not fit its type: {error}; change one of them")
            continue
        assert first is not None
        typed: Description = [("type", NamedNode(type)), ("default", literal(first))]
        said.append(("variable", [("name", name), *typed]))
    return said


def empty_data_objects(document: Document, scope: Element) -> Description:
    """Let each of Flowable's typed data objects that has no first value begin as null."""
    said: Description = []
    for each in scope.all("dataObject") if "camunda" in document.vendors else ():
        given, name = extension(each, "value"), get(each, "name") or get(each, "id")
        typed = get(each, "itemSubjectRef").startswith("xsd:")
        if typed and name and not (given and given.text.strip()):
            null: tuple[str, Description] = "set", [("name", name), ("value", variable(name))]
            said += [null] if null not in said else []
    return said
