"""Writes a part's state as the triple lines that the store holds and that receipts hash."""

from collections.abc import Callable
from functools import lru_cache

from kgwf.case.notes import NOTED, notes
from kgwf.case.parts import Activity, Part
from kgwf.names import EventFact, PartFact
from kgwf.values import Value, encode
from kgwf.vocab import RDF, VAR, WF, segment

# These facts have few values, each a text, an IRI or a truth value, so their terms are kept.
_OF_FEW_VALUES: tuple[PartFact | EventFact, ...] = (
    "status", "listed", "readyFor", "worker", "spec", "workflow", "open", "leasedTo", "actor"
)  # fmt: skip
ENCODERS: dict[PartFact | EventFact, Callable[[Value], str]] = dict.fromkeys(
    _OF_FEW_VALUES, lru_cache(maxsize=4096, typed=True)(encode)
)


@lru_cache(maxsize=4096)
def variable_iri(name: str) -> str:
    return VAR + segment(name)


def part_lines(part: Part) -> list[str]:
    subject = f"<{part.id!s}> <"
    start, encoder = subject + WF, ENCODERS.get
    lines = [f"{start}{f}> {encoder(f, encode)(value)}" for f, value in part.facts.items()]
    if part.parent is part:
        lines.append(f"{subject}{RDF}type> <{WF}Case>")
    else:
        lines.append(f"{start}parent> <{part.parent.id!s}>")
    if part.task:
        lines.append(f"{start}node> <{part.task.node}>")
    for name, value in part.data.items():
        lines.append(f"{subject}{variable_iri(name)}> {encode(value)}")
        if type(value) in NOTED:
            for term, note in notes(variable_iri(name), value).items():
                lines.append(f"{subject}{term}> {encode(note)}")
    if (net := part.net) and isinstance(part, Activity):
        lines.append(f"{start}net> <{net.node}>")
        for place, count in part.marking.items():
            lines.append(f"{subject}{net.places[place].node}> {encode(count)}")
        for term, task in part.marks:
            lines.append(f"{start}{term}> <{net.tasks[task].node}>")
    return lines
