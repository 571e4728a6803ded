"""Checks the constraints that depend on values and data, but on no other shape.

pySHACL decides those in `_BY_PYSHACL`. The others are decided here, since it orders durations and
years as text, takes NaN to be within any bounds, gives patterns to Python's `re`, recurses along
rdfs:subClassOf, and does not take de-CH-1996 to be in the language de-CH.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import pyshacl
import rdflib
from pyoxigraph import Literal, NamedNode, Triple
from pyshacl.constraints import CONSTRAINT_PARAMETERS_MAP
from pyshacl.errors import ReportableRuntimeError
from pyshacl.pytypes import SHACLExecutor

from kgwf.expressions.matching import Regex
from kgwf.shacl.facts import Deadline, Facts, PatternError, ShapeError, Term, is_blank, sh
from kgwf.shacl.literals import ordered, well_formed
from kgwf.shacl.results import Fault, show, show_all
from kgwf.shacl.view import as_graph, from_rdflib, to_rdflib
from kgwf.system.child import StoppedError
from kgwf.text import brief
from kgwf.vocab import SH

# takes the data, a focus node and its values
Constraint = Callable[[Facts, Term, list[Term]], Iterator[Fault]]

_BOUNDS = {"minExclusive": ">", "minInclusive": ">=", "maxExclusive": "<", "maxInclusive": "<="}
_PAIRS = {"lessThan": "<", "lessThanOrEquals": "<="}
# Each has a message of ours. pySHACL's own spell out whole shapes, and keep them in a global cache.
_BY_PYSHACL = {
    "minCount": "Less than {given} values",
    "maxCount": "More than {given} values",
    "minLength": "String length not >= {given}",
    "maxLength": "String length not <= {given}",
    "nodeKind": "Value is not of Node Kind {given}",
    "equals": "Value {value} is not shared with {given}",
    "disjoint": "Value {value} is also a value of {given}",
    "hasValue": "A required value is missing: {given}",
    "in": "Value {value} not in list {given}",
    "closed": "The shape is closed, and does not allow {path}",
}


class ShapesGraph(pyshacl.ShapesGraph):
    """pySHACL's graph of shapes, which here is never written to or searched as a whole."""

    system_triples = []  # noqa: RUF012

    def __init__(self, facts: Facts, *, typed: bool) -> None:
        super().__init__(as_graph(facts, typed=typed))
        self.facts, self.typed = facts, typed

    def lookup_shape_from_node(self, node: Any) -> pyshacl.Shape:
        path: Any = self.graph.value(node, rdflib.SH.path)
        return pyshacl.Shape(self, node, p=path is not None, path=path)


def constraints_of(graph: ShapesGraph, shape: Term, parameter: str) -> Iterator[Constraint]:
    """Yield the constraints that one parameter gives a shape.

    A property that is not a known parameter gives none.
    """
    shapes = graph.facts
    if parameter in _BY_PYSHACL:
        yield _by_pyshacl(graph, shape, parameter)
        return
    for given in shapes.objects(shape, sh(parameter)):
        if parameter in _PAIRS:
            yield _pairs(parameter, given)
        elif parameter == "uniqueLang" and given == Literal(True):
            yield _unique_languages
        elif test := _test(shapes, shape, parameter, given):
            yield _for_each_value(parameter, *test)


def _test(
    shapes: Facts, shape: Term, parameter: str, given: Term
) -> tuple[str, Callable[[Facts, Term], bool]] | None:
    """Give the message and the test of a constraint that each value must meet by itself."""
    if sign := _BOUNDS.get(parameter):
        return f"Value is not {sign} {show(given)}", lambda _, value: ordered(sign, value, given)
    match parameter:
        case "class":
            message = f"Value does not have class {show(given)}"
            return message, lambda data, value: data.is_instance(value, given)
        case "datatype":
            message = f"Value is not Literal with datatype {show(given)}"
            return message, lambda _, value: _has_datatype(value, given)
        case "pattern":
            flags = shapes.value(shape, sh("flags"))
            matches = _matcher(_text(given), "" if flags is None else _text(flags))
            message = f"Value does not match pattern '{show(given)}'"
            return (
                message,
                lambda data, value: _has_text(value) and matches(_text(value), data.deadline),
            )
        case "languageIn":
            members = shapes.members(given)
            ranges = [_text(member).lower() for member in members]
            message = f"String language is not in {show_all(members)}"
            return message, lambda _, value: _in_language(value, ranges)
    return None


def _matcher(pattern: str, flags: str) -> Callable[[str, Deadline], bool]:
    """Give the test of an sh:pattern. A letter that is no flag is passed over."""
    regex = Regex(pattern, "".join(set(flags.lower()) & set("smixq")))

    def matches(text: str, deadline: Deadline) -> bool:
        try:
            return regex.matches(text, deadline.remaining())
        except ValueError as error:
            raise PatternError(f"sh:pattern {brief(pattern)} cannot be used: {error}") from None
        except StoppedError:
            deadline.check()
            raise ShapeError(f"matching sh:pattern {brief(pattern)} was stopped") from None

    matches("", Deadline())  # so that a fault shows when the shape is read
    return matches


def _for_each_value(
    parameter: str, message: str, test: Callable[[Facts, Term], bool]
) -> Constraint:
    def check(data: Facts, focus: Term, values: list[Term]) -> Iterator[Fault]:
        for value in values:
            data.deadline.check()
            if not test(data, value):
                yield Fault(parameter, message, value)

    return check


def _pairs(parameter: str, property: Term) -> Constraint:
    sign = _PAIRS[parameter]
    message = f"Value is not {sign} that of {show(property)}"

    def check(data: Facts, focus: Term, values: list[Term]) -> Iterator[Fault]:
        for other in data.objects(focus, property) if values else ():
            for value in values:
                data.deadline.check()
                if not ordered(sign, value, other):
                    yield Fault(parameter, message, value)

    return check


def _unique_languages(data: Facts, focus: Term, values: list[Term]) -> Iterator[Fault]:
    tags = Counter(value.language for value in values if isinstance(value, Literal))
    for tag, count in tags.items():
        if tag and count > 1:
            message = f"More than one String shares the same Language: {tag}"
            yield Fault("uniqueLang", message, extent=count - 1)


def _has_datatype(value: Term, datatype: Term) -> bool:
    return isinstance(value, Literal) and value.datatype == datatype and well_formed(value)


def _has_text(term: Term) -> bool:
    return not (isinstance(term, Triple) or is_blank(term))


def _text(term: Term) -> str:
    return str(term) if isinstance(term, Triple) else term.value


def _in_language(value: Term, ranges: list[str]) -> bool:
    """Tell whether a value's language is in one of the ranges, as SPARQL's langMatches does."""
    tag = value.language if isinstance(value, Literal) else None
    return bool(tag) and any(each == "*" or f"{tag}-".startswith(f"{each}-") for each in ranges)


@cache
def _component(parameter: str) -> Any:
    """Subclass one of pySHACL's components, so that it gives terms where it would give a report."""

    def make_v_result(
        self: Any, graph: Any, focus: Any, value_node: Any = None, result_path: Any = None
    ) -> tuple[Any, ...]:
        return tuple(n if n is None else from_rdflib(n) for n in (value_node, result_path))

    base = CONSTRAINT_PARAMETERS_MAP[rdflib.URIRef(SH + parameter)]
    # By ALWAYS_IGNORE, its sh:closed would allow `a rdfs:Resource`.
    return type(base.__name__, (base,), {"make_v_result": make_v_result, "ALWAYS_IGNORE": ()})


def _by_pyshacl(graph: ShapesGraph, shape: Term, parameter: str) -> Constraint:
    try:
        component = _component(parameter)(graph.lookup_shape_from_node(to_rdflib(shape)))
    except ReportableRuntimeError as error:
        raise ShapeError(f"sh:{parameter} is not valid SHACL: {error.message}") from None
    given = graph.facts.objects(shape, sh(parameter))
    shown = show_all(graph.facts.members(given[0]) if parameter == "in" else given)

    bound = int(_text(given[0])) if parameter in ("minCount", "maxCount") else None

    def fault(value: Term | None, path: NamedNode | None, count: int) -> Fault:
        message = _BY_PYSHACL[parameter].format(given=shown, value=show(value), path=show(path))
        return Fault(parameter, message, value, path, 1 if bound is None else abs(count - bound))

    def check(data: Facts, focus: Term, values: list[Term]) -> Iterator[Fault]:
        nodes = []
        for value in values:
            data.deadline.check()
            if parameter == "nodeKind" and isinstance(value, Triple):  # it would pass for blank
                yield fault(value, None, len(values))
            else:
                nodes.append(to_rdflib(value, typed=graph.typed))
        reads = parameter in ("equals", "disjoint", "closed")
        view = as_graph(data, typed=graph.typed) if reads else None
        _, found = component.evaluate(SHACLExecutor(), view, {to_rdflib(focus): nodes}, [])
        for value, path in found:
            data.deadline.check()
            yield fault(value, path, len(values))

    return check
