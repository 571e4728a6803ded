"""Many of the examples, driven at random, so that a store holds a bit of everything."""

import random
import re
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace

from support import EXAMPLES, PREFIXES

from kgwf import KgwfError
from kgwf.vocab import WF

HOUR = timedelta(hours=1)
VALUES = {"integer": 2, "decimal": 5000, "boolean": True, "string": "x", "JSON": [1, 2]}
TROUBLE = """
:w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:handler "h" ; wf:next wf:end ;
    wf:retry [ wf:attempts 2 ; wf:delay "PT1S"^^xsd:duration ] ;
    wf:breaker [ wf:failures 1 ; wf:resetAfter "PT1S"^^xsd:duration ] .
"""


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


def play(engine, clock, folder):
    """Gives the engine, and the wf: terms that its store held at one time or another."""
    chance, terms = random.Random(7), set()
    telling = "wf:(subnet|forEach|timer|awaits|undo|onError|OR|quorum|rules|role|cancels)"
    files = [p for p in sorted(EXAMPLES.rglob("*.ttl")) if re.search(telling, p.read_text())]

    def look():
        for row in engine.query("SELECT DISTINCT ?p (IF(isIRI(?o), ?o, ?p) AS ?v) { ?s ?p ?o }"):
            terms.update(iri[len(WF) :] for iri in row.values() if iri.startswith(WF))

    (folder / "people.ttl").write_text(PREFIXES + ":ann a wf:Participant .")
    (folder / "trouble.ttl").write_text(PREFIXES + TROUBLE)
    engine.load_data(folder / "people.ttl")
    engine.load(folder / "trouble.ttl")
    engine.once("k").launch("w", key="k", actor="cy")
    engine.launch("w", after=HOUR)
    engine.send("early", keep=HOUR, id="1", actor="cy")
    [leased] = engine.lease(["h"], "worker")
    look()
    engine.fail(leased.id, "code")
    for file in files[::2] + [file for file in files[1::2] if file.parent == EXAMPLES]:
        if "wf:Workflow" not in file.read_text():
            continue
        workflow = engine.load(file)
        for steps in (0, 3, 8):  # cases that stop at different points, to leave state behind
            with suppress(KgwfError):
                case = engine.launch(workflow.name, values(workflow.variables)).id
                for _ in range(steps):
                    meddle(engine, clock, case, chance)
    look()
    for case in engine.cases()[::5]:
        with suppress(KgwfError):
            engine.compensate(case.id)
    engine.erase(engine.cases()[-1].id)
    look()
    return SimpleNamespace(engine=engine, terms=terms)
