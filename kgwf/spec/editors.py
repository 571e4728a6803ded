"""Sets aside what an ontology editor such as Protégé adds to the file that it saves.

Such an editor declares each term that the file uses, kgwf's own included, and calls each thing an
owl:NamedIndividual. None of that says anything about a workflow or a participant.
"""

from collections.abc import Iterable

from pyoxigraph import Literal, NamedNode, Triple

from kgwf.spec.graph import TYPE
from kgwf.spec.knowledge import reserved
from kgwf.vocab import OWL, RDF, RDFS, VAR, WF

_DECLARED_AS = frozenset(
    NamedNode(iri)
    for iri in (
        *(OWL + kind for kind in ("Class", "NamedIndividual", "Thing")),
        *(OWL + kind + "Property" for kind in ("Object", "Datatype", "Annotation")),
        *(RDFS + "Class", RDFS + "Datatype", RDF + "Property"),
    )
)
_ONTOLOGY = NamedNode(OWL + "Ontology")
_WF_TYPE, _DEFAULT = NamedNode(WF + "type"), NamedNode(WF + "default")
_LANG_STRING = NamedNode(RDF + "langString")
# What the editor's list of datatypes offers for text, besides xsd:string.
_TEXTS = (RDF + "langString", RDF + "PlainLiteral", RDFS + "Literal")


def _is_declaration(triple: Triple) -> bool:
    return triple.object in _DECLARED_AS and triple.predicate.value == TYPE


def without_own_terms(triples: list[Triple]) -> list[Triple]:
    """Leave out the declarations of kgwf's terms, with their labels, domains and the like."""
    declared = {
        triple.subject
        for triple in triples
        if isinstance(triple.subject, NamedNode)
        and triple.subject.value.startswith((WF, VAR))
        and _is_declaration(triple)
    }
    if not declared:
        return triples
    return [triple for triple in triples if triple.subject not in declared or _uses_terms(triple)]


def _uses_terms(triple: Triple) -> bool:
    """Tell whether a statement uses kgwf's terms.

    Such a statement is kept, so that validation refuses it on such a subject.
    """
    return triple.predicate.value.startswith(WF) or reserved(triple) is not None


def has_facts(triples: Iterable[Triple]) -> bool:
    """Tell whether there is more than an ontology's header and declarations."""
    stated = [triple for triple in triples if not _is_declaration(triple)]
    headers = {triple.subject for triple in stated if triple.object == _ONTOLOGY}
    return any(triple.subject not in headers for triple in stated)


def as_authored(triples: list[Triple]) -> list[Triple]:
    """Give a spec's triples without declarations, and with plain text as its terms' values."""
    tagged = {t.subject for t in triples if t.predicate == _WF_TYPE and t.object == _LANG_STRING}
    return [
        triple if triple.predicate == _DEFAULT and triple.subject in tagged else plain(triple)
        for triple in without_own_terms(triples)
        if not _is_declaration(triple)
    ]


def plain(triple: Triple) -> Triple:
    value = triple.object
    is_text = isinstance(value, Literal) and value.datatype.value in _TEXTS
    if isinstance(value, Literal) and is_text and triple.predicate.value.startswith(WF):
        return Triple(triple.subject, triple.predicate, Literal(value.value))
    return triple
