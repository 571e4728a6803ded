"""Holds an item's data to its task's SHACL shape."""

import re
import threading
from functools import lru_cache
from string import Template
from typing import TYPE_CHECKING

from pyoxigraph import Triple

from kgwf import resources
from kgwf.errors import ConflictError, DataError, ExpressionError
from kgwf.runtime.events import Writes
from kgwf.runtime.parts import Activity
from kgwf.runtime.policies import RecordedRefusalError, seen_by_checks
from kgwf.runtime.step import Step
from kgwf.values import Iri, encode
from kgwf.vocab import OWN, VAR, segment

if TYPE_CHECKING:
    import rdflib

_FOCUS = OWN + "outputs"
_LITERAL = re.compile(r'Literal\("([^"]*)"[^()]*\)')  # as pySHACL's own messages show a value
_VALIDATING = threading.Lock()  # pySHACL writes to the graph of shapes


class ViolationError(RecordedRefusalError, DataError):
    pass


@lru_cache(maxsize=256)
def _shapes(text: str) -> "rdflib.Graph":
    import rdflib

    target = f"<{OWN}shape> <{rdflib.SH.targetNode}> <{_FOCUS}> .\n"
    return rdflib.Graph().parse(data=text + target, format="nt")


def check(step: Step, item: Activity, outputs: Writes) -> None:
    """The focus has a `var:` property for each variable. An IRI brings what is known of it."""
    import rdflib
    from pyshacl import validate

    try:
        values = seen_by_checks(step, item, outputs)
    except ExpressionError as error:
        raise ConflictError(f"'{item.path}' cannot start: {error}. Use set_data first.") from None
    lines = [f"<{_FOCUS}> <{VAR}{segment(n)}> {encode(v)} ." for n, v in values.items()]
    if iris := " ".join(encode(value) for value in values.values() if isinstance(value, Iri)):
        if step.stale:
            raise ConflictError(
                f"the shape of '{item.path}' reads what this batch changes; do the item on its own"
            )
        query = Template(resources.read("queries/engine/known-of.rq")).substitute(things=iris)
        known = step.host.answer(query).triples  # rdflib cannot parse a quoted triple
        lines += (f"{triple} ." for triple in known if not isinstance(triple.object, Triple))
    # Parsed graphs: given text, pySHACL fetches whatever looks like a URL.
    graph = rdflib.Graph().parse(data="\n".join(lines), format="nt")
    try:
        with _VALIDATING:
            _, report, _ = validate(graph, shacl_graph=_shapes(item.task.shape or ""))
        results = list(report.objects(None, rdflib.SH.result))
    except Exception as error:  # pySHACL has no one class for a shape that makes no sense
        raise DataError(f"the shape of '{item.task.name}' cannot be used: {error!s:.300}") from None
    names = {VAR + segment(name): name for name in (*values, *item.task.outputs)}
    fields: dict[str, str] = {}
    for result in results:
        if report.value(result, rdflib.SH.resultSeverity) == rdflib.SH.Violation:
            name = names.get(str(report.value(result, rdflib.SH.resultPath)), "")
            message = _LITERAL.sub(r"\1", str(report.value(result, rdflib.SH.resultMessage)))
            fields[name] = "; ".join(sorted(filter(None, [fields.get(name), message])))
    if fields:
        said = "; ".join(
            f"{name}: {why}".removeprefix(": ") for name, why in sorted(fields.items())
        )
        violation = ViolationError(f"task '{item.task.name}': {said}", fields)
        violation.facts = {"vetoed": "Completing", "reason": said}
        raise violation
