"""Reads the facts of a change set, and checks what may go into the knowledge graph."""

from dataclasses import asdict
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from kgwf import limits
from kgwf.errors import DataError, SpecError
from kgwf.knowledge.view import Knowledge
from kgwf.runtime.host import Host
from kgwf.spec.knowledge import reserved
from kgwf.values import Json, Value, from_rdflib
from kgwf.values.datatypes import CHANGE_SET, coerce
from kgwf.vocab import ACTOR, CASE, NODE, OWN, WF


class ChangeSet(NamedTuple):
    """Holds facts to remove, and facts to add after that."""

    remove: frozenset[str] = frozenset()
    add: frozenset[str] = frozenset()


def read(value: Value | None, seed: str = "") -> ChangeSet:
    """Give the facts of a value, with IRIs made from `seed` in place of new blank nodes.

    A ValueError says what is wrong, and where.
    """
    parts = coerce(value, CHANGE_SET)
    if not isinstance(parts, Json):
        raise ValueError("it is not set. Give it a change set, which may be empty: {}")
    texts = parts.parse()
    return ChangeSet(*(_facts(part, texts.get(part, ""), seed) for part in ChangeSet._fields))


def violations(value: Value, host: Host, known: Knowledge) -> Json:
    """List the violations that a change set would add. A ValueError says why it cannot."""
    try:
        found = host.violations(known.effective(known.task_edit(*read(value))), known)
    except DataError as error:
        raise ValueError(str(error)) from None
    return Json.of([asdict(violation) for violation in found])


@lru_cache(maxsize=4)  # a guard often reads the change set that was just given
def _facts(part: str, text: str, seed: str) -> frozenset[str]:
    from kgwf.spec.source import parse_rdf

    try:
        triples = [Triple(*map(_known, triple)) for triple in parse_rdf(text, part).triples]
        if part == "remove" and (blank := next(filter(_has_blank, triples), None)):
            raise ValueError(
                f"a blank node, here with {blank.predicate}, names no node of the knowledge "
                f"graph; take the node from `graph`, or write its IRI, {NODE}…"
            )
        return frozenset(line(triple, seed) for triple in triples)
    except SpecError as error:
        problem = error.problems[0]
        where = f", {problem.node}" if problem.node else ""
        raise ValueError(f"in '{part}'{where}: {problem.message}") from None
    except ValueError as error:
        raise ValueError(f"in '{part}': {error}") from None


def _known(term: Any) -> Any:
    return (isinstance(term, BlankNode) and from_rdflib.known_node(term.value)) or term


def _has_blank(term: Any) -> bool:
    return any(map(_has_blank, term)) if isinstance(term, Triple) else isinstance(term, BlankNode)


def line(triple: Any, seed: str) -> str:
    """Return a triple as a line, with IRIs made from `seed` in place of blank nodes.

    Raises ValueError for a triple that imitates the engine's own. Queries see all graphs as one, so
    such a triple would forge history.
    """
    subject, predicate, value = triple
    if term := reserved(triple):
        raise ValueError(
            f"{term.replace(WF, 'wf:')} is kgwf's own term, said here of {subject}. Knowledge may "
            "use only the terms for participants; a workflow goes in by `load`"
        )
    if isinstance(subject, NamedNode) and not _may_describe(subject.value, predicate.value, value):
        raise ValueError(f"{subject} is kgwf's own, and cannot be described; use an IRI of yours")
    if isinstance(value, Literal) and len(value.value.encode()) > limits.VALUE_BYTES:
        raise ValueError(f"a value of {subject} has more than {limits.VALUE_BYTES:,} bytes")
    return " ".join(_term(term, seed) for term in (subject, predicate, value))


def _may_describe(subject: str, predicate: str, value: Any) -> bool:
    """Whether users may state this of one of the engine's subjects.

    They may add their own facts to a case or an actor.
    """
    if subject.startswith(ACTOR):
        name = unquote(subject.removeprefix(ACTOR))
        return predicate != WF + "name" or value == Literal(name)
    if subject.startswith(CASE):
        return not (predicate.startswith(WF) or str(value).startswith(f"<{WF}"))
    return subject.startswith(NODE) or not subject.startswith((OWN, WF))


def _term(term: Any, seed: str) -> str:
    if isinstance(term, BlankNode):
        return f"<{NODE}{sha256(f'{seed} {term.value}'.encode()).hexdigest()[:32]}>"
    if isinstance(term, NamedNode | Literal):
        return str(term)
    return f"<<( {' '.join(_term(part, seed) for part in term)} )>>"
