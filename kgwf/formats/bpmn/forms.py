"""Translates the form fields of Camunda 7 and Flowable into the shape of a form.

Those engines check a form, and not what comes by other means, so the shape is `wf:InForms`.
"""

import re

from pyoxigraph import NamedNode

from kgwf.formats.bpmn.document import Document, extension, get, is_expression
from kgwf.formats.bpmn.mappings import form_fields
from kgwf.formats.bpmn.nets import NOTHING
from kgwf.formats.description import Description, Term, wf
from kgwf.formats.xml import Element
from kgwf.text import brief
from kgwf.vocab import RDF, SH, VAR, XSD, segment

_TYPES = {"boolean": "boolean", "string": "string", "enum": "string"}
_TYPES |= {"long": "integer", "double": "double"}
_MOST_CHOICES = 250  # a longer list is nested too deep to write, and is typed instead


def shape(document: Document, element: Element) -> Description:
    """Return the shape of a user task's form, or for a start event that of the launch form."""
    fields = form_fields(element)
    if not fields or element.tag not in ("userTask", "startEvent"):
        return []
    if key := get(extension(element, "formData"), "businessKey"):
        document.warn(element, f"its field {brief(key)} sets no key; give that as the launch key")
    said: Description = []
    for order, (name, field) in enumerate(fields.items(), 1):
        said.append((SH + "property", _field(order, name, field)))
        if unapplied := _unapplied(field):
            document.warn(
                element,
                f"its field {brief(name)} is asked for without its {', '.join(unapplied)}; if that "
                "matters, let a gateway or a task after it see to that",
            )
    return [("shape", said)]


def no_form(document: Document, event: Element) -> None:
    """Warn of the fields of a start event that the launch form does not stand for."""
    if form_fields(event):
        document.warn(
            event,
            "its form fields give only their defaults, as it is not the one event at which a "
            "launch by hand begins; put them on a user task after it",
        )


def _unapplied(field: Element) -> list[str]:
    rules = (get(each, "name") for each in field.all("validation/constraint"))
    found = [f"constraint {brief(rule)}" for rule in rules if rule != "required"]
    if (type := get(field, "type")) and type not in _TYPES:
        found.append(f"type {brief(type)}")
    found += [f'{name}="false"' for name in ("readable", "writable") if get(field, name) == "false"]
    return found + ["expression"] * bool(get(field, "expression"))


def _field(order: int, name: str, field: Element) -> Description:
    said: Description = [("path", NamedNode(VAR + segment(name))), ("order", order)]
    said.append(("severity", wf("InForms")))
    if label := get(field, "label") or get(field, "name"):
        said += [] if is_expression(label) else [("name", label)]
    if type := _TYPES.get(get(field, "type")):
        said.append(("datatype", NamedNode(XSD + type)))
    rules = {get(each, "name") for each in field.all("validation/constraint")}
    if "required" in rules or get(field, "required") == "true":
        said.append(("minCount", 1))
    if (first := _first_value(field)) is not None:
        said.append(("defaultValue", first))
    return [(SH + term, value) for term, value in said + _choices(field)]


def _first_value(field: Element) -> "Term | None":
    """Return a field's default value, unless that is computed."""
    given, type = get(field, "defaultValue") or get(field, "default"), get(field, "type")
    if not given or is_expression(given):
        return None
    if type == "boolean":
        return given.lower() == "true"
    if type == "long":
        return int(given) if re.fullmatch(r"-?[0-9]{1,18}", given) else None
    return given if type in ("string", "enum") else None


def _choices(field: Element) -> Description:
    values = field.all("value") if get(field, "type") == "enum" else ()
    names = {get(each, "id"): get(each, "name") for each in values if get(each, "id")}
    if not 0 < len(names) <= _MOST_CHOICES:
        return []
    listed: Term = NOTHING
    for id in reversed(names):
        listed = [(RDF + "first", id), (RDF + "rest", listed)]
    legend = "; ".join(f"{id}: {name}" for id, name in names.items() if name not in ("", id))
    said: Description = [("in", listed)]
    return [*said, ("description", legend)] if legend else said
