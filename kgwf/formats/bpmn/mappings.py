"""Translates the vendors' input and output mappings into assignments."""

import json
import re
from contextlib import suppress
from typing import TypeAlias

from kgwf.expressions import compile_expression
from kgwf.formats.bpmn import expressions
from kgwf.formats.bpmn.document import Document, extensions, get, is_expression, text, variable
from kgwf.formats.bpmn.expressions import Translation, UntranslatableError
from kgwf.formats.bpmn.nets import NOTHING
from kgwf.formats.description import Description
from kgwf.formats.xml import Element
from kgwf.text import brief
from kgwf.vocab import RDF, XSD

_Tree: TypeAlias = "dict[str, str | _Tree]"
_Found: TypeAlias = dict[str, str | None]  # by target; None if it cannot be translated

# The types of Flowable's data objects, and of form fields.
TYPES = {
    **dict.fromkeys(("int", "long"), XSD + "integer"),
    **{name: XSD + name for name in ("boolean", "double", "string")},
    "datetime": XSD + "dateTime",
    "json": RDF + "JSON",
}
_ONE_VARIABLE = re.compile(r"[$#]\{\s*([A-Za-z_]\w*)\s*\}", re.ASCII)

ONE_PATH = re.compile(r'\?(\w+)|wf:feel\("(\w+)(?:\.\w+)*"\)', re.ASCII)  # when translated


def form_fields(element: Element) -> dict[str, Element]:
    fields = [field for form in extensions(element, "formData") for field in form.all("formField")]
    fields += extensions(element, "formProperty")
    return {name: each for each in fields if (name := get(each, "variable") or get(each, "id"))}


def inputs(document: Document, element: Element) -> Description:
    found: _Found = {}
    for headers in extensions(element, "taskHeaders"):
        pairs = ((get(each, "key"), get(each, "value")) for each in headers.all("header"))
        found["headers"] = as_object({key: text(given) for key, given in pairs})
    for field in extensions(element, "field"):
        source = get(field, "stringValue") or get(field, "expression")
        source = source or field.word("string") or field.word("expression")
        found[get(field, "name")] = value(document, element, get(field, "name"), source)
    for operator in extensions(element, "serviceTaskOperator"):
        for each in operator.all("parameters/parameter"):
            name, source = get(each, "id"), get(each, "value")
            found[name] = _computed(document, element, name, source) if source else None
    found |= _zeebe(document, element, "input")
    parameters = _parameters(document, element, "inputParameter")
    passed = _passed(document, element, "in")
    for name in parameters.keys() & passed.keys():  # the call gets one value under a name
        if passed[name] == variable(name):
            del passed[name]
        elif name in _reads(passed[name]):
            document.warn(
                element,
                f"what it passes in as {brief(name)} does not see the parameter of that name; "
                "rename the parameter",
            )
    steps = [{name: source} for name, source in parameters.items()]
    return _assignments("input", [*steps, found | passed], ordered=bool(parameters))


def input_names(terms: Description) -> list[str]:
    """Return the names of the computed inputs among a node's terms."""
    said = (each for term, each in terms if term == "input" and isinstance(each, list))
    return [str(dict(each)["name"]) for each in said]


def outputs(document: Document, element: Element) -> Description:
    found = _defaults(document, element) | _zeebe(document, element, "output")
    found |= _passed(document, element, "out")
    parameters = _parameters(document, element, "outputParameter")
    steps = [found, *({name: source} for name, source in parameters.items())]
    return _assignments("set", steps, ordered=bool(parameters), kept=document.steering)


def published(document: Document, element: Element) -> Description:
    """Keep the outputs of what has output mappings to itself, as Camunda 8 does.

    A target by which the model steers can be given directly, so that a model can be tried by hand.
    """
    if not (targets := _targets(element)):
        return []
    names: Description = [("publishes", name) for name in sorted(targets & document.steering)]
    return names or [("publishes", NOTHING)]


def results(document: Document, element: Element, asked: list[str]) -> list[str]:
    """Return what a task should give: what its output mappings read, or else what is `asked`."""
    if not (targets := _targets(element)):
        return asked
    read: set[str] = set()
    for source in (get(each, "source") for each in _mapped(element, "output")):
        with suppress(UntranslatableError):  # which is reported with the mapping
            if source.startswith("="):
                read |= document.translate(expressions.value, source[1:], "feel").wanted
    return sorted(read - targets)


def _mapped(element: Element, tag: str) -> list[Element]:
    return [each for holder in extensions(element, "ioMapping") for each in holder.all(tag)]


def _targets(element: Element) -> set[str]:
    return {get(each, "target").partition(".")[0] for each in _mapped(element, "output")}


def _defaults(document: Document, element: Element) -> _Found:
    """Give each form field that has been left empty its default value, or else null."""
    found: _Found = {}
    for name, field in form_fields(element).items():
        source, type = get(field, "defaultValue") or get(field, "default"), get(field, "type")
        if type == "boolean" and source and not is_expression(source):
            source = "${true}" if source.lower() == "true" else "${false}"
        elif type in ("long", "double") and source and not is_expression(source):
            source = f"${{{source}}}"
        if source and (default := value(document, element, name, source)):
            found[name] = f"COALESCE({variable(name)}, {default})"
        elif element.tag in ("userTask", "startEvent"):
            found[name] = variable(name)
    return found


def _zeebe(document: Document, element: Element, tag: str) -> _Found:
    """Translate the mappings of Camunda 8, which are the entries of one FEEL context.

    So each sees those before it, and targets such as a.b and a.c make one object.
    """
    tree: _Tree = {}
    reads: dict[str, frozenset[str]] = {}
    for each in _mapped(element, tag):
        target, source = get(each, "target"), get(each, "source")
        source = source[1:] if source.startswith("=") else _quoted(source) if source else "null"
        *path, last = keys = target.split(".", 16)
        if not all(keys) or not (known := _translated(document, element, target, source, "feel")):
            continue
        reads[keys[0]] = reads.get(keys[0], frozenset()) | known.variables
        level = tree
        for key in path:
            inner = level.get(key)
            level[key] = inner = inner if isinstance(inner, dict) else {}
            level = inner
        level[last] = source.strip() + "\n" * ("//" in source)  # which may begin a comment
    found: _Found = {}
    entries: dict[str, str] = {}
    for name, part in tree.items():
        source = entries[name] = _context(part, f"`{name}`" if tag == "output" else "")
        needed = reads[name] & entries.keys() - {name}
        needed = reads[name] = needed.union(*(reads[each] for each in needed))
        if needed:
            used = {n: entry for n, entry in entries.items() if n in needed or n == name}
            source = f"get value({_context(dict(used))}, {_quoted(name)})"
        found[name] = _computed(document, element, name, source, "feel")
    return found


def _context(part: "str | _Tree", old: str = "") -> str:
    """Write a value in FEEL. An object keeps the other entries of the one at the path `old`."""
    if isinstance(part, str):
        return part
    entries = (f"{_quoted(k)}: {_context(v, old and f'{old}.`{k}`')}" for k, v in part.items())
    new = f"{{{', '.join(entries)}}}"
    merged = f"if {old} instance of context then context merge([{old}, {new}]) else {new}"
    return merged if old else new


def _quoted(source: str) -> str:
    return json.dumps(source, ensure_ascii=False)


def _parameters(document: Document, element: Element, tag: str) -> _Found:
    listed = (each for holder in extensions(element, "inputOutput") for each in holder.all(tag))
    return {get(e, "name"): _parameter(document, element, get(e, "name"), e) for e in listed}


def _passed(document: Document, element: Element, tag: str) -> _Found:
    """Translate what a call activity of Camunda 7 passes in or out."""
    found: _Found = {}
    for each in extensions(element, tag):
        target, source = get(each, "target"), get(each, "source")
        if computed := get(each, "sourceExpression"):
            found[target] = value(document, element, target, computed)
        elif source:
            found[target] = variable(source)
    return found


def _parameter(document: Document, element: Element, name: str, holder: Element) -> str | None:
    """Translate the value of a parameter of Camunda 7, which may be a script, a list or a map."""
    if script := holder.find("script"):
        return _computed(document, element, name, script.text, get(script, "scriptFormat"))
    if not (inner := holder.find("list") or holder.find("map")):
        return value(document, element, name, holder.text.strip() or "${null}")
    values = [_parameter(document, element, name, each) or "" for each in inner.children]
    if not all(values):
        return None
    # An expression that gives null is an error to wf:list and wf:object, which would lose the rest.
    values = [v if v.startswith('"') else f'COALESCE({v}, "null"^^rdf:JSON)' for v in values]
    if inner.tag == "list":
        return f"wf:list({', '.join(values)})"
    keys = [value(document, element, name, get(each, "key")) for each in inner.children]
    pairs = (f"{key}, {member}" for key, member in dict(zip(keys, values, strict=True)).items())
    return f"wf:object({', '.join(pairs)})" if all(keys) else None


def value(document: Document, element: Element, name: str, source: str) -> str | None:
    if not is_expression(source):
        return text(source)
    known = _translated(document, element, name, source)
    if known and known.variables and (plain := _ONE_VARIABLE.fullmatch(source)):
        return variable(plain[1])  # which, unlike JUEL, keeps a decimal exact
    return known.text if known else None


def _computed(
    document: Document, element: Element, name: str, source: str, language: str = ""
) -> str | None:
    known = _translated(document, element, name, source, language)
    return known.text if known else None


def _translated(
    document: Document, element: Element, name: str, source: str, language: str = ""
) -> Translation | None:
    try:
        return document.translate(expressions.value, source, language)
    except UntranslatableError as error:
        document.warn(
            element,
            f"{brief(name)} gets no value from {brief(source)}, which cannot be translated: "
            f"{error}; simplify that, or let a handler compute it",
        )
        return None


def _assignments(
    term: str, steps: list[_Found], *, ordered: bool, kept: frozenset[str] = frozenset()
) -> Description:
    """Write mappings. If they are `ordered`, those of each step see those of the steps before.

    A target that is to be `kept` stays as it is if its source is a path into no variable at all.
    """
    found = {n: (rank, s) for rank, step in enumerate(steps) for n, s in step.items() if n and s}
    ordered = ordered and any(
        other in found and found[other][0] < rank
        for rank, source in found.values()
        for other in _reads(source)
    )
    said: Description = [("inOrder", True)] if ordered else []
    for name, (rank, source) in found.items():
        each: Description = [("name", name), ("value", source)]
        each += [("order", rank)] * ordered + [("optional", True)] * _may_fail(source)
        if name in kept and (path := ONE_PATH.fullmatch(source)) and source != variable(name):
            exists = f"${{execution.hasVariable('{path[1] or path[2]}')}}"
            each += [("when", f'wf:juel("{exists}") || !BOUND({variable(name)})')] * bool(
                _reads(source)
            )
        said.append((term, each))
    return said


def _reads(source: str | None) -> frozenset[str]:
    return compile_expression(source).variables if source else frozenset()


def _may_fail(source: str) -> bool:
    """Tell whether an expression may have no value just because a variable is unset."""
    copies = compile_expression(source).copied or source.startswith("wf:feel(")
    return not copies and bool(_reads(source))


def as_object(members: dict[str, str]) -> str:
    return f"wf:object({', '.join(f'{text(k)}, {v}' for k, v in members.items())})"
