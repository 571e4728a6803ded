"""The terms of docs/control.md, as Turtle authors use them."""

import pytest

from kgwf import SpecError

TWICE = """
:w a wf:Workflow ; wf:termination wf:Implicit ; wf:start :fork .
:fork a wf:RoutingTask ; wf:threads 2 ; wf:next :a .
:a a wf:Task ; wf:concurrent true .
"""


def test_concurrent_items_migrate_with_their_tokens(bench):
    run = bench.launch(TWICE)
    bench.load(TWICE + ":a wf:next :b . :b a wf:Task .")
    bench.engine.migrate("w")
    bench.reopen()
    assert run.open == ["a", "a"]
    assert run.do("a", "a", "b", "b").case.status == "completed"


def test_an_escalation_starts_work_and_an_uncaught_error_is_an_incident(bench):
    run = bench.launch("""
        :w a wf:Workflow ; wf:termination wf:Implicit ; wf:start :sub .
        :sub a wf:Task ; wf:subnet :inner ; wf:onEscalation [ wf:code "late" ; wf:to :tell ] .
        :tell a wf:Task .
        :inner a wf:Net ; wf:start :late .
        :late a wf:RoutingTask ; wf:escalates "late" ; wf:next :a .
        :a a wf:Task ; wf:next :no .
        :no a wf:RoutingTask ; wf:raises "No" ; wf:next wf:end .
    """)
    assert run.open == ["sub/a", "tell"]
    [incident] = run.do("sub/a", "tell").case.incidents
    assert incident.code == "No"
    bench.engine.resolve(incident.id, "skip")
    assert run.case.status == "completed"


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("wf:optional true", "wf:Implicit"),
        ("wf:structural true", "OR-join"),
        ("wf:onEscalation [ wf:to wf:end ]", "within a sub-net"),
        ('wf:flow [ wf:option "x" ; wf:to wf:end ]', "no guard or default"),
        ('wf:calls "other" ; wf:handler "h"', "the workflow that it calls"),
    ],
)
def test_a_misplaced_term_is_refused(bench, terms, words):
    with pytest.raises(SpecError, match=words):
        bench.load(f":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ; {terms} .")


NOTING = """
:w a wf:Workflow ; wf:undeclared true ; wf:termination wf:Implicit ; wf:start :sub .
:sub a wf:Task ; wf:subnet :inner ;
    wf:onError [ wf:to :tell ; wf:codeInto "code" ; wf:messageInto "why" ] .
:tell a wf:Task .
:inner a wf:Net ; wf:start :a .
:a a wf:Task ; wf:next :no .
:no a wf:RoutingTask ; wf:raises "late" ; wf:errorMessage [ wf:value "1 + 2" ] ; wf:next wf:end .
"""


def test_an_error_route_notes_the_code_and_the_message(bench):
    assert bench.launch(NOTING).do("sub/a").case.data == {"code": "late", "why": "3"}
    run = bench.again("w")
    bench.engine.fail(bench.engine.items(run.id)[0].id, "broken", "a wheel came off")
    assert run.case.data == {"code": "broken", "why": "a wheel came off"}
    with pytest.raises(SpecError, match="as an xsd:string"):
        bench.load(NOTING + ':w wf:variable [ wf:name "why" ; wf:type xsd:integer ] .')
