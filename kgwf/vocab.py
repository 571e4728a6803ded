"""Defines the namespaces, and the IRIs that the engine makes."""

from functools import lru_cache
from urllib.parse import quote, unquote

WF = "https://w3id.org/kgwf#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
OWL = "http://www.w3.org/2002/07/owl#"
SH = "http://www.w3.org/ns/shacl#"
PROV = "http://www.w3.org/ns/prov#"
# A variable's name is the local part of a predicate, so that a value takes one quad.
VAR = "https://w3id.org/kgwf/var#"  # its present value, on a case or a sub-net
GIVEN = "https://w3id.org/kgwf/given#"  # on an event: the value that the command gave
SET = "https://w3id.org/kgwf/set#"  # on an event: the value that the workflow computed
# Of relative IRIs. A file's own address would make its version depend on where it lies.
BASE = "https://w3id.org/kgwf/local/"
BPMN = "https://w3id.org/kgwf/bpmn/"  # + process: the nodes that a BPMN file is translated into
XQUERY = WF + "XQuery"  # the datatype of an expression in that language

# Known to every query and expression without a PREFIX line.
PREFIXES = {
    "wf": WF,
    "rdf": RDF,
    "rdfs": RDFS,
    "xsd": XSD,
    "prov": PROV,
    "var": VAR,
    "given": GIVEN,
    "set": SET,
}

OWN = "urn:kgwf:"
CASE = OWN + "case:"  # + id: a case, and its graph
ITEM = OWN + "item:"  # + id: a work item, or any other part of a case
STEP = OWN + "step:"  # + serial: the receipt of a command
EVENT = OWN + "event:"  # + serial and position, so that events sort by their IRIs
ACTOR = OWN + "actor:"  # + name: an actor who is not a participant
SPEC = OWN + "spec:"  # + version: a version of a workflow, and its graph
KNOWLEDGE = OWN + "knowledge:"  # + name: a graph of the users' own
NODE = OWN + "node:"  # + 32 hexadecimal digits: a blank node of the knowledge graph
SHARED = OWN + "shared:"  # + names: the facts that just these knowledge graphs all state
SPELLINGS = OWN + "spellings:"  # + name: how a knowledge graph spells what the store respells
CHANGE = OWN + "change:"  # + number: a change of a knowledge graph
CHANGE_GRAPH = OWN + "changes"  # the records of those changes
FILE = OWN + "file:"  # + hash: the content of a file
FILE_GRAPH = OWN + "files"  # the cases and records that hold each content
SHARED_GRAPH = OWN + "shared"  # lists the graphs of shared facts
ENGINE_GRAPH = OWN + "engine"  # the engine's own records
ACTOR_GRAPH = OWN + "actors"  # the names of actors who are not participants
MESSAGE_GRAPH = OWN + "messages"  # kept messages, and the ids of sent ones
START_GRAPH = OWN + "starts"  # how far each start has come, and launches and signals under way
REQUEST_GRAPH = OWN + "requests"  # idempotency keys, with what their commands returned
CONSTRAINT_GRAPH = OWN + "constraints"  # the shapes that all knowledge keeps to
LABEL_GRAPH = OWN + "labels"  # names and labels of the authors' IRIs, from the current versions


@lru_cache(maxsize=4096)
def segment(name: str) -> str:
    """Percent-encode any text as one segment of an IRI."""
    return quote(name, safe="")


def as_stored(iri: str) -> str:
    """Spell the property of a variable as the store has it, so `var:größe` is percent-encoded.

    Any other IRI stays as it is.
    """
    for namespace in (VAR, GIVEN, SET):
        if iri.startswith(namespace):
            return namespace + segment(unquote(iri[len(namespace) :]))
    return iri
