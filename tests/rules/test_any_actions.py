"""Whatever rules conclude, and whenever, no command crashes and no case hangs in silence."""

import random
from contextlib import suppress
from datetime import timedelta

from kgwf import KgwfError
from kgwf.rules.tree import ACTIONS, EXCEPTIONS

SEEDS = 25
HOUR = 'wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry wf:continue ]'
KINDS = ("Before", "After", "Failure", "Suspension", "Timeout", "Trigger")
HANDLERS = ", ".join(f"[ wf:on wf:{kind} ; wf:rules :{kind} ]" for kind in EXCEPTIONS)
NET = f"""
:main a wf:Workflow ; wf:variable :n ; wf:start :fork ; wf:onException {HANDLERS} .
:n wf:type xsd:integer ; wf:default 0 .
:fork a wf:RoutingTask ; wf:next :plain, :many, :nested, :chosen .
:plain  a wf:Task ; wf:output "n" ; {HOUR} ; wf:onException {HANDLERS} ; wf:next :last .
:many   a wf:Task ; wf:forEach [ wf:count 2 ] ; {HOUR} ; wf:onException {HANDLERS} ; wf:next :last .
:nested a wf:Task ; wf:subnet :slow ; {HOUR} ; wf:onException {HANDLERS} ; wf:next :last .
:chosen a wf:Task ; wf:rules :pick ; {HOUR} ; wf:onException {HANDLERS} ; wf:next :last .
:last   a wf:Task ; wf:join wf:AND ; wf:onException {HANDLERS} ; wf:next wf:end .
:pick wf:then :slow .
:slow a wf:Workflow ; wf:variable :n ; wf:start :work .
:work a wf:Task ; wf:output "n" ; wf:next wf:end .
:quick a wf:Workflow ; wf:variable :n ; wf:start :count .
:count a wf:RoutingTask ; wf:set [ wf:name "n" ; wf:value "?n + 1" ] ; wf:next wf:end .
""" + "".join(f":{kind} wf:when 'false' ." for kind in EXCEPTIONS)


def command(bench, run, chance):
    engine = bench.engine
    id = chance.choice([run.id, *(item.id for item in engine.items(case=run.id))])

    def wait(_):
        bench.clock.advance(timedelta(minutes=40))
        engine.run()

    choices = [engine.complete] * 5 + [engine.start, engine.suspend, engine.resume, wait]
    choices += [lambda id: engine.fail(id, "no"), lambda id: engine.trigger(id, "news")]
    with suppress(KgwfError):
        chance.choice(choices)(id)


def test_random_conclusions(bench):
    bench.load(NET)
    words = [*ACTIONS, *(word for word in ACTIONS if "Item" in word), *["slow", "quick"] * 3]
    acted = set()
    for seed in range(SEEDS):
        chance, engine = random.Random(seed), bench.engine
        kinds = chance.sample(KINDS, 2)
        for kind in kinds:
            when = chance.choice(["?restarts < 2", "?task != '' && ?restarts < 2"])
            then = chance.choices(words, k=chance.randint(1, 4))
            engine.add_rule(kind, when, then, at=kind, if_true=False)
        run = bench.again("main")
        for _ in range(20):
            command(bench, run, chance)
            case = run.case
            if case.status not in ("running", "suspended"):
                break
            assert run.open or case.incidents or "suspended" in run.why, seed
        consulted = run.events("RulesConsulted")
        acted |= {event.details["exception"] for event in consulted if "actions" in event.details}
        with suppress(KgwfError):
            engine.cancel(run.id)
        for kind in kinds:
            engine.roll_back_rules(kind)
    assert acted == set(KINDS)
