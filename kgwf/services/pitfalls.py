"""Warns of knowledge that loads, but does not have the effect that its author expects."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pyoxigraph import NamedNode, Triple

from kgwf.text import first_few
from kgwf.vocab import RDF, RDFS, WF, XSD
from kgwf.walks import closure

_TYPE, _SUBCLASS = NamedNode(RDF + "type"), NamedNode(RDFS + "subClassOf")
_PEOPLE = {NamedNode(WF + "Participant"), NamedNode(WF + "System")}
_OF_PEOPLE = {NamedNode(WF + term) for term in ("hasRole", "hasCapability", "capacity", "email")}
_DATE = f"^^<{XSD}date>"
_ZONED = re.compile(rf'"-?[\d-]{{10,}}(?:Z|[+-]\d\d:\d\d)"{re.escape(_DATE)}')
_LARGE = re.compile(rf'"[+-]?(?:1[7-9]\d{{19}}|[2-9]\d{{20}}|[1-9]\d{{21,}})[.\d]*+"\^\^<{XSD}\w+>')


def of_people(triples: list[Triple], participants: Collection[str]) -> Iterator[str]:
    """Warn of those who are meant to be participants. `participants` are the IRIs that are."""
    if missed := _missed_people(triples, participants):
        yield (
            f"{first_few(missed, 1)}: not a participant, and so offered no work. Nothing is "
            "inferred from a role or a subclass: add `a wf:Participant`"
        )


def of_literals(pieces: list[str]) -> Iterator[str]:
    """Give one warning for each kind of awkward literal in these pieces of N-Triples."""
    if zoned := [found for piece in pieces if _DATE in piece for found in _ZONED.findall(piece)]:
        yield (
            f"{first_few(zoned, 1)}: in a pattern, a date with a time zone does not equal the "
            "plain day that a variable holds. Drop the zone, or compare "
            "xsd:date(SUBSTR(STR(?x), 1, 10))"
        )
    if large := [found for piece in pieces for found in _LARGE.findall(piece)]:
        yield (
            f"{first_few(large, 1)}: queries see a number of this size as an xsd:double, with "
            "about 16 digits. If it is an identifier, make it a string"
        )


def _missed_people(triples: list[Triple], participants: Collection[str]) -> list[Any]:
    """List those who have a role, or a subclass of participants, but not the class itself."""
    below: dict[Any, list[Any]] = {}
    for triple in triples:
        if triple.predicate == _SUBCLASS:
            below.setdefault(triple.object, []).append(triple.subject)
    classes = set(closure(_PEOPLE, lambda each: below.get(each, ())))
    known: set[Any] = set()
    meant = {}
    for subject, predicate, value in triples:
        if predicate == _TYPE and value in _PEOPLE:
            known.add(subject)
        elif predicate in _OF_PEOPLE or (predicate == _TYPE and value in classes):
            meant[subject] = True
    missed = (who for who in meant if who not in known and who.value not in participants)
    return sorted(missed, key=str)
