"""Defines the results of a validation."""

from dataclasses import dataclass
from typing import NamedTuple

from pyoxigraph import Literal, NamedNode, Triple

from kgwf.shacl.facts import Term, is_blank
from kgwf.shacl.paths import Path
from kgwf.vocab import PREFIXES, SH

_SHOWN = 80  # characters of a term in a message


class Fault(NamedTuple):
    """One way in which the values of a shape break one of its constraints."""

    parameter: str  # the constraint's parameter, such as "minCount"
    message: str  # for a shape that has none of its own
    value: Term | None = None
    # replaces the shape's path: the property that sh:closed does not allow
    path: NamedNode | None = None
    extent: int = 1  # for a constraint on a count, by how many values it is missed


@dataclass(frozen=True)
class Result:
    """A validation result, as SHACL defines it."""

    focus: Term
    path: Path | None
    value: Term | None
    shape: Term
    parameter: str  # the local name of the broken constraint's property, such as "minCount"
    severity: Term
    message: str
    start: NamedNode | None  # the property that leads towards it from the validated node
    detail: str = ""  # tells apart the results that one constraint has for one value
    extent: int = 1

    @property
    def is_violation(self) -> bool:
        return self.severity == NamedNode(SH + "Violation")


def show(term: Term | None) -> str:
    """Write a term briefly, for a message."""
    if isinstance(term, Literal | Triple):
        text = term.value if isinstance(term, Literal) else f"<<( {term} )>>"
        return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"
    if term is None or is_blank(term):
        return "[ … ]"
    for prefix, namespace in (*PREFIXES.items(), ("sh", SH)):
        if term.value.startswith(namespace):
            return f"{prefix}:{term.value.removeprefix(namespace)}"
    return str(term)


def show_all(terms: list[Term]) -> str:
    return ", ".join([*map(show, terms[:10]), *["…"] * (len(terms) > 10)])
