"""Reads a case's state back from its quads."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args
from urllib.parse import unquote

from kgwf.case.notes import as_written
from kgwf.case.parts import Activity, Part
from kgwf.case.spec_tables import spec_node
from kgwf.case.state import Case
from kgwf.model import Spec
from kgwf.names import Mark
from kgwf.values import Iri, Value
from kgwf.vocab import CASE, VAR, WF

Statements = list[tuple[str, Value]]

MARKS = get_args(Mark)
_NO_FACTS = frozenset({"parent", "node", "net", "head", "steps", "stateHash", *MARKS})


def read_case(id: str, parts: Mapping[Iri, Statements], specs: Callable[[str], Spec]) -> Case:
    """Rebuild a case from the statements about it and about each subject with a `wf:parent`."""
    said = {part: dict(statements) for part, statements in parts.items()}
    case = Case(id, specs(str(said[Iri(CASE + id)][WF + "spec"])), specs)
    for about in said.values():  # a worklet's parts are in a spec of its own
        if WF + "node" in about:
            case.layout.adopt(specs(spec_node(str(about[WF + "node"]))))
        if WF + "runs" in about:
            case.layout.adopt(specs(str(about[WF + "runs"])))
    ages = {part: str(about[WF + "since"]) for part, about in said.items()}

    def age(part: Iri) -> tuple[str, bool]:
        """Put a parent first. It is older than its children, or as old if a migration made it."""
        return ages[part], ages.get(Iri(said[part].get(WF + "parent", ""))) == ages[part]

    for iri in sorted(parts, key=age):
        about = said[iri]
        if iri == case.iri:
            _fill(case, case.root, parts[iri])
            continue
        parent = case.activities[Iri(about[WF + "parent"])]
        task = case.layout.tasks[str(about[WF + "node"])] if WF + "node" in about else None
        if WF + "kind" in about:
            part = Part(iri, parent, task)
        else:
            index = about.get(WF + "index")
            number = index if isinstance(index, int) else None
            part = Activity(
                iri, parent, task, number, WF + "undoes" in about, WF + "handles" in about
            )
        _fill(case, part, parts[iri])
        if isinstance(part, Activity) and "runs" in part.facts and not part.task.calls:
            part.kind = "subnet"  # a worklet does it
        case.link(part)
    return case


def _fill(case: Case, part: Part, statements: Iterable[tuple[str, Value]]) -> None:
    layout = case.layout
    for predicate, value in as_written(statements):
        term: Any = predicate[len(WF) :] if predicate.startswith(WF) else None
        if predicate.startswith(VAR):
            part.data[unquote(predicate[len(VAR) :])] = value
        elif term and term not in _NO_FACTS and term not in ("case", "task"):
            part.facts[term] = value
        elif not isinstance(part, Activity):
            continue
        elif term == "net":
            part.net = layout.nets[str(value)]
        elif term in MARKS:
            part.marks.add((term, layout.tasks[str(value)].name))
        elif predicate in layout.places and isinstance(value, int):
            part.marking[layout.places[predicate]] = value
