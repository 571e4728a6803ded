"""Tasks that ask the graph, change it, and wait for it."""

import re
import subprocess
import sys

import pytest

from kgwf import DataError, Engine, SpecError, limits, vocab

EX = "https://example.org/data#"
HEAD = """:w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "n" ; wf:type xsd:integer ] ,
    [ wf:name "all" ; wf:type rdf:JSON ] , [ wf:name "text" ; wf:type xsd:string ] ,
    [ wf:name "s" ; wf:type rdfs:Resource ; wf:default ex:acme ] . """
ONE = HEAD + ":a a wf:Task ; wf:next wf:end ; %s ."
CHOICE = """wf:split wf:XOR ; wf:flow [ wf:when "%s" ; wf:to :yes ] ; wf:otherwise :no .
    :yes a wf:Task ; wf:next wf:end . :no a wf:Task ; wf:next wf:end ."""
COUNT = """wf:update '''DELETE { ?s ex:n ?m } INSERT { ?s ex:n ?k }
    WHERE { ?s ex:n ?m BIND (?m + 1 AS ?k) }''' """


def know(bench, text, name="data"):
    bench.engine.load_data(bench.file(text, f"{name}.ttl"))


def values(engine, predicate="n"):
    return sorted(row["o"] for row in engine.query(f"SELECT ?o {{ ?s <{EX}{predicate}> ?o }}"))


def test_a_guard_asks_the_graph_and_replay_does_not(bench):
    know(bench, "ex:acme a ex:Sanctioned .")
    run = bench.launch(HEAD + ":a a wf:RoutingTask ; " + CHOICE % "EXISTS { ?s a ex:Sanctioned }")
    assert (run.open, bench.again("w", {"s": EX + "zeta"}).open) == (["yes"], ["no"])
    bench.engine.remove_data("data")
    assert bench.reopen().verify()
    assert (run.open, bench.again("w").open) == (["yes"], ["no"])


def test_a_guard_asks_the_cases_history(bench):
    guard = "EXISTS { ?i wf:case ?case . ?e wf:item ?i ; wf:actor/wf:name 'ann' }"
    run = bench.launch(HEAD + ":a a wf:Task ; wf:next :b . :b a wf:Task ; " + CHOICE % guard)
    assert run.do("a", actor="ann").do("b").open == ["yes"]
    assert bench.again("w").do("a", actor="bob").do("b").open == ["no"]


def test_a_select_sets_variables(bench):
    know(bench, "ex:acme ex:n 5 ; ex:tag 'b', 'a' . ex:zeta ex:n 6, 7 .")
    selects = '"SELECT ?n { ?s ex:n ?n }", "SELECT ?all { ?s ex:tag ?all } ORDER BY ?all"'
    data = bench.launch(ONE % f"wf:select {selects}", {"n": 1, "all": []}).do("a").case.data
    assert (data["n"], data["all"]) == (5, ["a", "b"])
    assert "n" not in bench.again("w", {"s": EX + "other", "n": 1}).do("a").case.data
    [incident] = bench.again("w", {"s": EX + "zeta"}).do("a").case.incidents
    assert "gives 2 rows" in incident.message


def test_a_select_of_text_that_only_claims_to_be_json_is_an_incident(bench):
    know(bench, 'ex:acme ex:tag "{"^^rdf:JSON .')
    run = bench.launch(ONE % 'wf:select "SELECT ?all { ?s ex:tag ?all }"').do("a")
    assert "'{' is marked as rdf:JSON, but" in run.case.incidents[0].message
    assert "all" not in run.case.data


def test_an_update_takes_values_as_data(bench):
    text = '" } ; DROP ALL # \n\\u0041'
    bench.launch(ONE % 'wf:update "INSERT DATA { ?s ex:n ?text }"', {"text": text}).do("a")
    assert values(bench.reopen()) == [text]


def test_updates_in_one_command_see_one_another_and_own_guards_do_not(bench):
    know(bench, "ex:acme ex:n 0 .")
    run = bench.launch(
        HEAD + f":a a wf:RoutingTask ; {COUNT} ; wf:next :b ."
        f":b a wf:RoutingTask ; {COUNT} ; " + CHOICE % "EXISTS { ?s ex:n 1 }"
    )
    assert (values(bench.engine), run.open, run.case.incidents) == ([2], ["yes"], [])


def test_a_batch_updates_all_or_nothing(bench):
    know(bench, "ex:acme ex:n 0 .")
    runs = [bench.launch(ONE % COUNT), bench.again("w"), bench.again("w")]
    a, b, c = (run.item("a").id for run in runs)
    with pytest.raises(DataError):
        bench.engine.complete_many({a: {}, b: {"nothing": 1}})
    assert values(bench.engine) == [0]
    for _ in range(2):
        bench.engine.once("k").complete_many({a: {}, b: {}, c: {}})
    assert values(bench.engine) == [3]
    assert {run.case.status for run in runs} == {"completed"}


def test_an_update_waits_for_a_stalled_task_and_is_left_out_of_a_skipped_one(bench):
    know(bench, "ex:acme ex:n 0 .")
    done = bench.launch(HEAD + f":a a wf:Task ; {COUNT} ; " + CHOICE % "?n > 0").do("a")
    skipped = bench.again("w")
    bench.engine.skip(skipped.item("a").id)
    assert values(bench.reopen()) == [0]
    for run in (done, skipped):
        bench.engine.set_data(run.id, {"n": 1})
        bench.engine.resolve(run.case.incidents[0].id, "retry")
        assert (run.open, values(bench.engine)) == (["yes"], [1])


def test_an_update_cannot_write_history(bench):
    forge = 'wf:update "INSERT DATA { ex:acme ex:n 1 ; a ?s }"'
    run = bench.launch(ONE % forge, {"s": vocab.WF + "TaskFailed"}).do("a")
    assert "kgwf's own term" in run.case.incidents[0].message
    assert values(bench.engine) == []
    wipe = 'wf:update "DELETE WHERE { :a rdfs:label ?y }" ; rdfs:label "Kept"'
    assert bench.launch(ONE % wipe).do("a").case.status == "completed"
    assert bench.engine.query("ASK { <https://example.org/test#a> rdfs:label 'Kept' }")


@pytest.mark.parametrize(
    "more",
    [
        'wf:update "DROP ALL"',
        'wf:update "LOAD <urn:example:nothing>"',
        'wf:update "INSERT DATA { GRAPH <urn:kgwf:engine> { ex:a ex:p 1 } }"',
        'wf:update "WITH ex:g INSERT { ex:a ex:p 1 } WHERE {}"',
        'wf:update "INSERT DATA { ex:a ex:p 1 "',
        'wf:update "INSERT { ex:a ex:p ?o } WHERE { SERVICE <urn:example:x> { ?a ?b ?o } }"',
        'wf:select "SELECT ?n { SERVICE <urn:example:x> { ?a ?b ?n } }"',
        'wf:select "SELECT * { ?a ?b ?n }"',
        'wf:select "SELECT ?nothing { ?a ?b ?nothing }"',
        'wf:until "true" ; wf:handler "h"',
    ],
)
def test_what_a_task_may_not_do_is_refused_on_loading(bench, more):
    with pytest.raises(SpecError, match=more.split()[0]):
        bench.load(ONE % more)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ("INSERT DATA { ?s ex:n 1 ; a wf:TaskFailed }", "only kgwf writes wf:TaskFailed"),
        ("INSERT { ?case var:n ?m } WHERE { ?s ex:n ?m }", "only kgwf writes var:n"),
        ("DELETE WHERE { ?s <https://w3id.org/kgwf#status> ?o }", "only kgwf writes wf:status"),
        ("INSERT DATA { ?s ex:n 1 } INSERT DATA { ?s ex:n 2 }", "column 39: put ; between"),
        ("DELETE WHERE { ?s ex:order [ ex:n ?n ] }", "DELETE takes no blank node"),
        ("INSERT DATA { ex:a ex:p ?nothing }", "?nothing is not a declared variable"),
        ("INSERT { ?s ex:n ?k } WHERE { ?s ex:n ?m }", "?k is not a declared variable"),
    ],
)
def test_an_update_that_cannot_do_what_it_says_is_refused_on_loading(bench, update, message):
    with pytest.raises(SpecError, match=re.escape(message)):
        bench.load(ONE % f'wf:update "{update}"')


def test_an_update_may_read_the_engines_terms_and_name_them_as_values(bench):
    update = "INSERT { ?s ex:n ?status, wf:Failed } WHERE { ?case wf:status ?status }"
    bench.launch(ONE % f'wf:update "{update}"').do("a")
    assert values(bench.engine) == [vocab.WF + "Failed", vocab.WF + "Running"]


@pytest.mark.parametrize(
    "more",
    ['wf:update "DELETE WHERE { ?s ex:tag ?txet }"', 'wf:select "SELECT ?n { ?n ex:tag ?txet }"'],
)
def test_a_misspelt_variable_that_would_match_anything_is_warned_of(bench, more):
    [warning] = bench.load(ONE % more).warnings
    assert "?txet is no variable, so it matches anything; did you mean ?text?" in str(warning)


def test_the_case_is_not_taken_for_a_misspelt_variable(bench):
    more = 'wf:variable [ wf:name "caseId" ; wf:type xsd:string ] ; wf:until "EXISTS { ?case a 1 }"'
    assert bench.load(ONE % more).warnings == []


WORKER = """
import sys
from kgwf import Engine
engine = Engine(sys.argv[1])
engine.run()
while True:
    for item in engine.items():
        engine.complete(item.id)
        print(flush=True)
    engine.launch("w")
"""


def test_a_killed_process_has_made_each_update_exactly_once(bench):
    know(bench, "ex:acme ex:n 0 .")
    then = f":b a wf:RoutingTask ; {COUNT} ; wf:next wf:end ."
    bench.load(HEAD + f":a a wf:Task ; {COUNT} ; wf:next :b ." + then)
    bench.engine.close()
    store, told = bench.folder / "store", 0

    def count(engine, pattern):
        return engine.query(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}")[0]["n"]

    for lines in (1, 4, 9):
        with subprocess.Popen([sys.executable, "-c", WORKER, store], stdout=subprocess.PIPE) as run:
            told += sum(bool(run.stdout.readline()) for _ in range(lines))
            run.kill()
        with Engine(store) as engine:
            assert values(engine) == [count(engine, "?e a wf:KnowledgeChanged")]
    with Engine(store) as engine:
        engine.run()
        completions = count(engine, "?e a wf:TaskCompleted")
        assert values(engine) == [2 * completions]
        assert completions >= told == 14
    bench.reopen()


WAITS = HEAD + ':a a wf:RoutingTask ; wf:until "%s" ; wf:next :b . :b a wf:Task ; wf:next wf:end .'


def test_a_waiting_task_is_woken_by_a_load_a_removal_or_its_own_data(bench):
    know(bench, "ex:acme a ex:Blocked .", "blocks")
    until = "?n > 0 && EXISTS { ?s a ex:Ok } && NOT EXISTS { ?s a ex:Blocked }"
    run = bench.launch(WAITS % until, {"n": 1})
    zeta, low = (bench.again("w", {"n": n, "s": EX + "zeta"}) for n in (1, 0))
    assert run.why == f"'a' waits until this holds: {until}"
    bench.reopen()
    know(bench, "ex:acme a ex:Ok . ex:zeta a ex:Ok .")
    assert (run.open, run.case.steps, zeta.open, low.open) == ([], 1, ["b"], [])
    bench.engine.suspend(run.id)
    bench.engine.remove_data("blocks")
    assert run.events("ConditionMet") == []
    bench.engine.resume(run.id)
    bench.engine.set_data(low.id, {"n": 1})
    assert run.open == low.open == bench.again("w", {"n": 1}).open == ["b"]


def test_an_update_wakes_another_case(bench, monkeypatch):
    monkeypatch.setattr(limits, "FOLLOW_ON_STEPS", 3)  # looking and waiting on counts for nothing
    know(bench, "ex:acme ex:n 0 .")
    waiting = bench.launch(WAITS % "EXISTS { ?s ex:n 8 }")
    bench.launch(ONE % COUNT)
    bench.engine.launch_many("w", [{}] * 7)
    bench.engine.complete_many({item.id: {} for item in bench.engine.items()})
    assert (waiting.open, waiting.case.incidents) == (["b"], [])


@pytest.mark.parametrize("waits", ["", '; wf:until "EXISTS { ?s ex:n [] }"'])
def test_updates_that_keep_a_case_going_end_in_an_incident(bench, monkeypatch, waits):
    monkeypatch.setattr(limits, "FOLLOW_ON_STEPS", 20)
    know(bench, "ex:acme ex:n 0 .")
    run = bench.launch(
        HEAD + f":a a wf:RoutingTask ; wf:join wf:XOR ; {COUNT} {waits} ; wf:split wf:XOR ;"
        'wf:flow [ wf:when "EXISTS { ?s ex:n 30 }" ; wf:to wf:end ] ; wf:otherwise :a .'
    )
    [incident] = run.case.incidents
    assert (incident.cause, "20 times" in incident.message) == ("limit", True)
    bench.engine.resolve(incident.id, "retry")
    assert (run.case.status, values(bench.engine)) == ("completed", [31])


def test_a_prefixed_name_is_not_taken_for_an_iri(bench):
    bench.load(
        """:w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "s" ; wf:type rdfs:Resource ] .
        :a a wf:Task ; wf:output "s" ; """
        + CHOICE % "EXISTS { ?s a ex:Sanctioned }"
    )
    run = bench.again("w", {"s": "urn:example:acme"})
    engine = bench.reopen()
    for give in (
        lambda data: engine.launch("w", data),
        lambda data: engine.set_data(run.id, data),
        lambda data: run.do("a", **data),
    ):
        with pytest.raises(DataError, match=r"as https://example\.org/data#shady"):
            give({"s": "ex:shady"})
