"""Defines the results that describe the knowledge graph."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from kgwf.errors import Violation


@dataclass
class Knowledge:
    """One of the users' own graphs."""

    name: str
    iri: str
    triples: int
    warnings: list[str] = field(default_factory=list)  # only `load_data` gives them


@dataclass
class Change:
    """One change of one knowledge graph."""

    id: str
    graph: str
    at: datetime
    actor: str | None
    reason: str | None
    case: str | None
    added: int  # how many facts
    removed: int
    task: str | None
    hash: str
    via: str | None = None  # the program that acted for the actor


@dataclass
class FactChange:
    """That one fact was added or removed, and by which change."""

    subject: str
    predicate: str
    object: Any
    added: bool
    change: str
    graph: str
    at: datetime
    actor: str | None
    reason: str | None
    case: str | None
    task: str | None
    fact: str  # in N-Triples, with its literal's language or datatype, spelt as it was given


@dataclass
class Constraint:
    """A named set of SHACL shapes that all knowledge keeps to."""

    name: str
    shapes: int  # how many of them have targets
    violations: list[Violation] | None  # None where the knowledge was not validated
    warnings: list[str]  # what is passed over, and the results of lesser severity
