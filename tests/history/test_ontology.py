"""Whatever the engine stores, the ontology defines."""

import random
import re
from contextlib import suppress
from datetime import timedelta

import rdflib
from support import EXAMPLES

from kgwf import Engine, KgwfError
from kgwf.resources import ROOT
from kgwf.runtime import parts
from kgwf.runtime.apply import APPLIERS
from kgwf.spec import language
from kgwf.vocab import WF

HOUR = timedelta(hours=1)
VALUES = {"integer": 2, "decimal": 5000, "boolean": True, "string": "x", "JSON": [1, 2]}
TROUBLE = """
:w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:handler "h" ; wf:next wf:end ;
    wf:retry [ wf:attempts 2 ; wf:delay "PT1S"^^xsd:duration ] ;
    wf:breaker [ wf:failures 1 ; wf:resetAfter "PT1S"^^xsd:duration ] .
"""


def undefined(names):
    return {
        name for name in names if not (name in language.terms() and language.terms()[name].label)
    }


def test_every_type_of_event_is_an_event_of_prov():
    graph = rdflib.Graph()
    for path in (ROOT / "ontology").glob("*.ttl"):
        graph.parse(path)
    events = graph.transitive_subjects(rdflib.RDFS.subClassOf, rdflib.PROV.InstantaneousEvent)
    assert set(APPLIERS) - {str(event).removeprefix(WF) for event in events} == set()


def test_every_status_and_kind_and_each_term_of_a_query_is_defined():
    constants = [v for v in vars(parts).values() if isinstance(v, str) and v.startswith(WF)]
    names = {constant.removeprefix(WF) for constant in constants} - {""}
    for path in (ROOT / "queries").rglob("*.rq"):
        names.update(re.findall(r"\bwf:(\w+)", path.read_text()))
    assert undefined(names) == set()


def values(variables):
    return {each.name: VALUES[each.type] for each in variables if each.type in VALUES}


def meddle(engine, clock, case, chance):
    """Something that a user might do, which may well be refused."""
    item = chance.choice(engine.items(case=case) or [None])
    acts = [
        lambda: engine.suspend(case, "why") and engine.resume(case),
        lambda: engine.resolve(case),
        lambda: clock.advance(HOUR) or engine.run(),
    ]
    if item:
        acts += [lambda: engine.complete(item.id, values(item.outputs), actor="ann")] * 8
        acts += [
            lambda: engine.start(item.id, actor="bob"),
            lambda: engine.fail(item.id, "code", "message"),
            lambda: engine.skip(item.id),
            lambda: engine.add_instance(case, item.task, 1),
        ]
    with suppress(KgwfError):
        chance.choice(acts)()


def test_every_term_that_varied_runs_store_is_defined(bench, clock):
    chance, found = random.Random(7), set()
    telling = "subnet|forEach|timer|awaits|undo|onError|OR|quorum|rules|role|cancels"
    files = [
        p for p in sorted(EXAMPLES.rglob("*.ttl")) if re.search(f"wf:({telling})", p.read_text())
    ]
    with Engine(None, clock) as engine:

        def look():
            for row in engine.query(
                "SELECT DISTINCT ?p (IF(isIRI(?o), ?o, ?p) AS ?v) { ?s ?p ?o }"
            ):
                found.update(iri[len(WF) :] for iri in row.values() if iri.startswith(WF))

        engine.load_data(bench.file(":ann a wf:Participant .", "people.ttl"))
        engine.load(bench.file(TROUBLE))
        engine.once("k").launch("w", key="k", actor="cy")
        engine.launch("w", after=HOUR)
        engine.send("early", keep=HOUR, id="1", actor="cy")
        [leased] = engine.lease(["h"], "worker")
        look()
        engine.fail(leased.id, "code")
        for file in files[::2] + [file for file in files[1::2] if file.parent == EXAMPLES]:
            workflow = engine.load(file)
            for steps in (0, 3, 8):  # cases that stop at different points, to leave state behind
                with suppress(KgwfError):
                    case = engine.launch(workflow.name, values(workflow.variables)).id
                    for _ in range(steps):
                        meddle(engine, clock, case, chance)
        look()
        for case in engine.cases()[::3]:
            with suppress(KgwfError):
                engine.compensate(case.id)
        engine.erase(case.id)
        look()
    assert len(found & set(APPLIERS)) > 25
    assert undefined(found) == set()
