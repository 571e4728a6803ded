"""Validates an item's data against its task's SHACL shape, over the whole knowledge graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from pyoxigraph import NamedNode, RdfFormat, Triple, parse

from kgwf import limits
from kgwf.case.events import Writes
from kgwf.case.parts import Activity
from kgwf.errors import ConflictError, DataError, ExpressionError
from kgwf.expressions import budget
from kgwf.runtime.evaluate.policies import RecordedRefusalError, seen_by_checks
from kgwf.runtime.step import Step
from kgwf.store.reading import term
from kgwf.values import NULL, Value
from kgwf.vocab import OWN, RDF, VAR, as_stored, segment
from kgwf.walks import closure

if TYPE_CHECKING:
    from kgwf import shacl

_SHAPE = NamedNode(OWN + "shape")
_FOCUS = NamedNode(OWN + "outputs")
_MESSAGES = 10  # for one variable, as a path may reach any number of wrong values


class ShapeRefusalError(RecordedRefusalError, DataError):
    pass


def check(step: Step, item: Activity, outputs: Writes) -> None:
    """Raise unless the item conforms. It is the focus, with a `var:` property for each variable."""
    try:
        values = seen_by_checks(step, item, outputs)
    except ExpressionError as error:
        raise ConflictError(f"'{item.path}' cannot start: {error}. Use set_data first.") from None
    values = {name: value for name, value in values.items() if value != NULL}
    if fields := _objections(step, item, values):
        said = "; ".join(f"{name}: {why}".removeprefix(": ") for name, why in fields.items())
        violation = ShapeRefusalError(f"task '{item.task.name}': {said}", fields)
        violation.facts = {"vetoed": "Completing", "reason": said}
        raise violation


def _objections(step: Step, item: Activity, values: Mapping[str, Value]) -> dict[str, str]:
    from kgwf import shacl

    def known(subject: Any, predicate: Any, object: Any) -> Iterable[Triple]:
        if subject == _FOCUS or (predicate and predicate.value.startswith(VAR)):
            return ()  # the knowledge graph has no facts about these
        if step.stale:
            raise ConflictError(
                f"the shape of '{item.path}' reads what this batch changes; do the item on its own"
            )
        return step.host.known().match(subject, predicate, object)

    text, account, inputs = item.task.shape or "", budget.current(), tuple(values.items())
    shapes = _shapes(text)
    own = shacl.among(Triple(_FOCUS, _property(n), term(v)) for n, v in values.items())
    began = monotonic()
    try:
        deadline = shacl.Deadline(account.allowance(text, inputs, limits.EVALUATION_SECONDS))
        validation = shacl.Validation(shapes, shacl.Facts(own, known, deadline=deadline))
        return _by_variable(validation.results(_SHAPE, _FOCUS))
    except shacl.OverrunError:
        advice = "Narrow its paths, or simplify its patterns."
        limit = f"the limit is {limits.EVALUATION_SECONDS:g} seconds. {advice}"
        reason = str(account.stopped(text, inputs, limit))
    except (shacl.ShapeError, budget.OverrunError) as error:
        reason = str(error)
    finally:
        account.charge(text, monotonic() - began)
    raise DataError(f"the shape of '{item.task.name}' cannot be used: {reason}")


def _by_variable(results: "Iterable[shacl.Result]") -> dict[str, str]:
    """Join the messages of violations. Those that concern no one variable go by the name ""."""
    messages: dict[str, set[str]] = defaultdict(set)
    for result in results:
        if result.is_violation and len(said := messages[_name(result.start)]) < _MESSAGES:
            said.add(result.message)
    return {name: "; ".join(sorted(said)) for name, said in sorted(messages.items())}


def _property(name: str) -> NamedNode:
    return NamedNode(VAR + segment(name))


def _name(node: object) -> str:
    is_variable = isinstance(node, NamedNode) and node.value.startswith(VAR)
    return unquote(str(node)[1:-1].removeprefix(VAR)) if is_variable else ""


@lru_cache(maxsize=256)
def _shapes(text: str) -> "shacl.Shapes":
    from kgwf import shacl

    def stored(node: Any) -> Any:
        return NamedNode(as_stored(node.value)) if isinstance(node, NamedNode) else node

    quads = parse(text, RdfFormat.N_TRIPLES)
    triples = [Triple(*map(stored, quad.triple)) for quad in quads]
    return shacl.Shapes.as_written(triples, set(_on_variables(shacl.Facts(shacl.among(triples)))))


def _on_variables(shapes: "shacl.Facts") -> "Iterator[tuple[shacl.Term, str]]":
    """Yield the parameters that compare a variable's own value, each with its shape.

    A variable cannot be an xsd:int, so its 5 stands for the 5 of any integer datatype.
    """
    from kgwf.shacl.facts import sh

    def is_variable(node: "shacl.Term") -> bool:
        return bool(_name(node))

    def same_values(node: "shacl.Term") -> "Iterator[shacl.Term]":
        links = [sh(name) for name in ("node", "not", "and", "or", "xone", "qualifiedValueShape")]
        for link in (*links, NamedNode(RDF + "first"), NamedNode(RDF + "rest")):
            yield from (n for n in shapes.objects(node, link) if not shapes.value(n, sh("path")))

    direct = [node for node, _, path in shapes.triples(None, sh("path"), None) if is_variable(path)]
    for node in closure(direct, same_values):
        yield from ((node, name) for name in ("in", "hasValue", "equals", "disjoint"))
    for name in ("equals", "disjoint"):
        pairs = shapes.triples(None, sh(name), None)
        yield from ((node, name) for node, _, other in pairs if is_variable(other))
