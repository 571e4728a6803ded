"""Undo steps, messages and repairs, when something else has already gone wrong."""

import pytest

from kgwf import TaskError

UNDOABLE = """:w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:undo :refund ; wf:next :b .
    :b a wf:Task ; wf:next :back . :back a wf:RoutingTask ; wf:compensates :w ; wf:next wf:end .
    :refund a wf:Task . """
ACTIONS = [
    f"wf:{verb}{target}"
    for verb in ("Cancel", "Complete", "Restart", "Suspend", "Fail")
    for target in ("Item", "Case")
]


@pytest.mark.parametrize("action", ACTIONS)
def test_rules_for_failures_can_be_asked_about_an_undo_step(bench, action):
    rules = f":w wf:onException [ wf:on wf:Failure ; wf:rules :r ] . :r wf:then {action} ."
    run = bench.launch(UNDOABLE + rules).do("a")
    bench.engine.compensate(run.id)
    run.fail("refund", "down")
    assert len(run.events("RulesConsulted")) == 1
    assert run.case.status == ("compensated" if action == "wf:CompleteItem" else "compensating")
    assert run.why


def test_an_undo_step_that_begins_again_keeps_its_key(bench):
    keys, engine = [], bench.engine

    @engine.handler("refund")
    def refund(item):
        keys.append(item.idempotency_key)
        if len(keys) < 3:
            raise TaskError("no answer")

    run = bench.launch(UNDOABLE + ':refund wf:handler "refund" .').do("a", "b")
    engine.run()
    engine.compensate(run.id)
    engine.run()
    engine.cancel(run.id)
    engine.compensate(run.id)
    bench.reopen().handler("refund")(refund)
    bench.engine.run()
    assert (run.case.status, keys) == ("compensated", [keys[0]] * 3)
    assert len({event.item for event in run.events("TaskStarted") if event.task == "refund"}) == 3


def test_a_message_whose_update_is_refused_is_not_lost(bench):
    engine = bench.engine
    shapes = """@prefix sh: <http://www.w3.org/ns/shacl#> .
        :S sh:targetSubjectsOf :p ; sh:property [ sh:path :p ; sh:maxInclusive 1 ] ."""
    engine.constrain("small", bench.file(shapes, "shapes.ttl"))
    run = bench.launch(""":w a wf:Workflow ; wf:start :a ;
            wf:variable [ wf:name "x" ; wf:type xsd:integer ] .
        :a a wf:Task ; wf:output "x" ; wf:awaits [ wf:message "m" ] ; wf:next wf:end ;
            wf:update "INSERT DATA { :s :p ?x }" .""")
    engine.send("m", data={"x": 2})
    engine.resolve(run.id)
    assert [incident.code for incident in run.case.incidents] == ["Violation"]
    engine.remove_constraint("small")
    engine.resolve(run.id)
    assert (run.case.status, run.case.data) == ("completed", {"x": 2})
    assert len(engine.changes()) == 1


def test_a_skipped_guard_says_what_it_leaves_out(bench):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a . :b a wf:Task ; wf:next wf:end .
        :a a wf:Task ; wf:update "INSERT DATA { :s :p 2 }" ; wf:split wf:XOR ;
            wf:flow [ wf:when "1 / 0 > 0" ; wf:to :b ] ; wf:otherwise wf:end .""").do("a")
    bench.engine.resolve(run.id, "skip")
    [resumed] = run.events("FlowResumed")
    assert resumed.details["reason"] == "its incident was skipped, without its wf:update"
    assert bench.engine.changes() == []


def test_an_exceptions_worklet_is_repaired_while_its_case_is_suspended(bench):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:next wf:end ; wf:onException [ wf:on wf:Failure ; wf:rules :r ] .
        :r wf:then ( wf:SuspendCase :mend wf:RestartItem wf:ContinueCase ) .
        :mend a wf:Workflow ; wf:start :m . :m a wf:Task ; wf:next wf:end .""")
    run.fail("a", "down").fail("mend/m", "down too")
    [incident] = [each for each in run.case.incidents if each.task == "m"]
    bench.engine.resolve(incident.id)
    assert run.case.status == "suspended"
    assert run.do("mend/m", "a").case.status == "completed"


def test_a_handlers_vetoed_item_does_not_wait_for_a_person(bench):
    bench.engine.handler("h")(lambda item: None)
    run = bench.launch(""":w a wf:Workflow ; wf:policy :p ; wf:start :a .
        :p a wf:Policy ; wf:check [ wf:on wf:Starting ; wf:requires "false" ] .
        :a a wf:Task ; wf:handler "h" ; wf:next wf:end .""")
    bench.engine.run()
    assert [reason.kind for reason in bench.engine.why(run.id)] == ["incident"]
