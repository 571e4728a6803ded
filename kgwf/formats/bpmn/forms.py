"""Translates the form fields of Camunda 7 and Flowable into a shape for the item's form.

Those engines check a form, and not a completion by other means, so the shape is `wf:InForms`.
"""

import re

from pyoxigraph import NamedNode

from kgwf.formats.bpmn.document import get, is_expression
from kgwf.formats.bpmn.mappings import form_fields
from kgwf.formats.bpmn.nets import NOTHING
from kgwf.formats.description import Description, Term, wf
from kgwf.formats.xml import Element
from kgwf.vocab import RDF, SH, VAR, XSD, segment

_TYPES = {"boolean": "boolean", "string": "string", "enum": "string"}
_TYPES |= {"long": "integer", "double": "double"}
_MOST_CHOICES = 250  # a longer list is nested too deep to write, and is typed instead


def shape(element: Element) -> Description:
    fields = enumerate(form_fields(element).items(), 1)
    said: Description = [(SH + "property", _field(n, name, each)) for n, (name, each) in fields]
    return [("shape", said)] if said and element.tag == "userTask" else []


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
