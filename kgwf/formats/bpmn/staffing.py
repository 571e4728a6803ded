"""Translates whom a task is for, and how urgent it is."""

import re

from kgwf.formats.bpmn import mappings
from kgwf.formats.bpmn.document import Document, extension, get, is_expression, label_of, own
from kgwf.formats.description import Description
from kgwf.formats.xml import Element

_LAUNCHER = "wf:launcherName()"
_LISTED = re.compile(r"(?:[$#]\{[^{}]*\}|[^,])+")  # a comma within an expression parts nothing
_CONSTANTS = re.compile(r'=\s*\[?((?:\s*"[^",]*"\s*,?)+)\]?')


def people(document: Document, element: Element) -> Description:
    """Translate the assignee and the candidates of a person's task."""
    assignment = extension(element, "assignmentDefinition")

    def given(name: str) -> str:
        return get(assignment, name) or own(element, name)

    # As in those engines, an assignee has the task to themselves.
    if assignee := given("assignee"):
        return [_named(document, element, "participant", each) for each in _parts(assignee)]
    found = [("participant", each) for each in _parts(given("candidateUsers"))]
    found += [("role", each) for each in _parts(given("candidateGroups"))]
    found = found or _resources(document, element)
    return [_named(document, element, *each, several=True) for each in found]


def _parts(source: str) -> list[str]:
    if constant := _CONSTANTS.fullmatch(source):
        source = constant[1].replace('"', "")
    parts = [source] if source.startswith("=") else _LISTED.findall(source)
    return [each.strip() for each in parts if each.strip()]


def _resources(document: Document, element: Element) -> list[tuple[str, str]]:
    """Return the roles and participants that the standard's own elements name."""
    found = []
    for role in ("potentialOwner", "humanPerformer", "performer"):
        for each in element.all(role):
            resource = document.find(each.word("resourceRef"))
            found += [("role", label_of(resource))] if resource and label_of(resource) else []
            for part in _parts(each.word("resourceAssignmentExpression/formalExpression")):
                said = re.fullmatch(r"(user|group)\((.+)\)", part)
                is_person = said[1] == "user" if said else role == "humanPerformer"
                found.append(("participant" if is_person else "role", said[2] if said else part))
    return found


def _named(
    document: Document, element: Element, term: str, source: str, *, several: bool = False
) -> tuple[str, str | Description]:
    """Translate a name or an expression. One that cannot be translated stays as it is written."""
    if source == "$INITIATOR":  # as Flowable's modeler writes it
        return term, [("value", _LAUNCHER)]
    if several and (plain := re.fullmatch(r"[$#]\{\s*([A-Za-z_]\w*)\s*\}", source, re.ASCII)):
        name = f"`{plain[1]}`"  # Camunda 7 and Flowable also take a text with commas
        source = f'=if {name} instance of string then split(trim({name}), " *, *") else {name}'
    value = is_expression(source) and mappings.value(document, element, term, source)
    return (
        (term, [("value", value)]) if value else ("role" if is_expression(source) else term, source)
    )


def initiator(event: Element) -> Description:
    """Let a start event keep the name of whoever launched the case, if it asks for that."""
    name = own(event, "initiator")
    return [("set", [("name", name), ("value", _LAUNCHER), ("optional", True)])] if name else []


def priority(document: Document, element: Element) -> Description:
    given = get(extension(element, "priorityDefinition"), "priority") or own(element, "priority")
    if re.fullmatch(r"-?[0-9]{1,9}", given):
        return [("priority", int(given))]
    computed = mappings.value(document, element, "priority", given) if is_expression(given) else ""
    return [("priority", f"COALESCE({computed}, 0)")] if computed else []
