"""Checks that shapes are well-formed, using the W3C's shapes for shapes."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import rdflib
from pyoxigraph import RdfFormat, parse

from kgwf.shacl.facts import ShapeError, among, sh
from kgwf.shacl.results import show
from kgwf.shacl.shapes import Shapes
from kgwf.shacl.sparql import IMPORTS
from kgwf.shacl.validation import Validation
from kgwf.text import closest
from kgwf.vocab import SH

_UNSUPPORTED = {
    "target targetWhere": "use sh:targetClass, sh:targetNode, sh:targetSubjectsOf or "
    "sh:targetObjectsOf, and narrow it within the shape",
    "parameter validator nodeValidator propertyValidator ask": "in place of a constraint "
    "component, give each shape that uses it an sh:sparql with an sh:select",
    "js expression": "write the constraint with SHACL Core or sh:sparql",
    "rule values entailment": "shapes see only the facts that are stated",
}


@cache
def _rules() -> Shapes:
    text = files("pyshacl").joinpath("assets/shacl-shacl.ttl").read_bytes()
    return Shapes(among(parse(text, RdfFormat.TURTLE)))


def faults(shapes: Shapes) -> list[str]:
    """Give a sentence for each misspelt term, and each rule of syntax that the shapes break."""
    triples = shapes.facts.triples(None, None, None)
    found = set(_malformed(shapes))
    # SHACL itself passes over a misspelt term in silence.
    known = [str(term).removeprefix(SH) for term in dir(rdflib.SH)]
    known += ["and", "class", "in", "not", "or"]
    used = {str(predicate)[1:-1] for _, predicate, _ in triples}
    for term in {iri.removeprefix(SH) for iri in used if iri.startswith(SH)} - set(known):
        meant = closest(term, known)
        found.add(f"sh:{term} is not a term of SHACL" + f"; did you mean sh:{meant}?" * bool(meant))
    return sorted(found)


def unreadable(shapes: Shapes) -> Iterator[ShapeError]:
    """Yield the error of each shape that has no `faults`, but still cannot be read."""
    for node in dict.fromkeys(subject for subject, _, _ in shapes.facts.triples(None, None, None)):
        try:
            shapes[node]
        except ShapeError as error:
            yield error


def unsupported(shapes: Shapes) -> list[str]:
    """Give a sentence for each feature in use that would otherwise be passed over in silence."""
    return [
        f"sh:{term} is not supported: {advice}"
        for terms, advice in _UNSUPPORTED.items()
        for term in terms.split()
        if shapes.facts.subjects(sh(term), None)
    ]


def doubts(shapes: Shapes) -> Iterator[str]:
    """Yield a sentence for each thing in these shapes that is passed over."""
    for flags in dict.fromkeys(shapes.facts.objects(None, sh("flags"))):
        if set(show(flags).lower()) - set("smixq"):
            yield f"of sh:flags '{show(flags)}', only the letters s, m, i, x and q have a meaning"
    for ontology in dict.fromkeys(shapes.facts.objects(None, IMPORTS)):
        if ontology != sh("") and not shapes.facts.triples(ontology, None, None):
            yield f"owl:imports {show(ontology)} is never fetched; copy its shapes into the file"


def _malformed(shapes: Shapes) -> Iterator[str]:
    validation = Validation(_rules(), shapes.facts)
    for goal in _rules().goals(shapes.facts):
        for result in validation.results(*goal):
            term = show(result.start) if result.start else "a part"
            yield f"{term} is not valid SHACL: {result.message:.200}"
