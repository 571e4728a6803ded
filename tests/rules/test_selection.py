from datetime import timedelta

import pytest
from support import EXAMPLES

from kgwf import ConflictError, NotFoundError, SpecError

EXAMPLE = EXAMPLES / "worklets.ttl"
WORKLET = """
:main a wf:Workflow ; wf:variable :n, :result ; wf:start :t .
:n wf:type xsd:integer . :result wf:type xsd:integer .
:t a wf:Task ; wf:rules :r ; wf:output "result" .
:w a wf:Workflow ; wf:variable :n, :result ; wf:start :a .
:a a wf:Task ; wf:output "result" ; wf:next wf:end .
"""
SIMPLE = WORKLET + ":t wf:next :z . :z a wf:Task ; wf:next wf:end ."
POSITIVE = ":r wf:when '?n > 0' ; wf:then :w ."


def test_the_example_chooses_by_amount(bench):
    runs = [bench.launch(EXAMPLE, {"amount": amount}) for amount in (1000, 1001, 10001)]
    assert [run.open for run in runs] == [
        ["receive"],
        ["approve/managerDecides"],
        ["approve/checkBudget"],
    ]
    assert runs[0].case.data["approved"] is True


def test_inputs_go_in_and_outputs_flow_back_across_a_restart(bench):
    run = bench.launch(SIMPLE + POSITIVE, {"n": 3})
    bench.reopen()
    assert run.item("t/a").data == {"n": 3}
    run.do("t/a", result=9)
    assert (run.open, run.case.data) == (["z"], {"n": 3, "result": 9})


def test_history_has_the_path_and_the_version(bench):
    run = bench.launch(EXAMPLE, {"amount": 5000})
    (event,) = run.events("RulesConsulted")
    assert event.details["tree"] == "approval"
    assert event.details["treeVersion"] == bench.engine.rules("approval").version
    assert event.details["rulePath"] == [["approval", True], ["large", True], ["huge", False]]
    assert event.details["worklet"] == "https://example.org/purchase#manager"


@pytest.mark.parametrize("rules", [POSITIVE, ":r wf:then :w ; wf:ifTrue [ wf:when '?n = 0' ] ."])
def test_without_a_conclusion_it_is_an_ordinary_item(bench, rules):
    assert bench.launch(SIMPLE + rules, {"n": 0}).do("t", result=1).open == ["z"]


def test_a_rule_that_cannot_be_evaluated_is_an_incident_until_it_can(bench):
    run = bench.launch(SIMPLE + POSITIVE)
    (incident,) = run.case.incidents
    assert run.open == []
    assert "rule 'r' of 'r'" in run.why
    bench.engine.set_data(run.id, {"n": 1})
    bench.engine.resolve(incident.id, "retry")
    assert run.open == ["t/a"]


def test_a_worklet_is_cancelled_with_its_task(bench):
    net = """:t wf:next wf:end . :main wf:start :fork . :fork a wf:RoutingTask ; wf:next :t, :stop .
    :stop a wf:Task ; wf:cancels :t ; wf:next :z . :z a wf:Task ; wf:next wf:end ."""
    turtle = WORKLET.replace(" ; wf:start :t", "") + net + POSITIVE
    run = bench.launch(turtle, {"n": 1}, allow_unsound=True)
    assert run.open == ["stop", "t/a"]
    assert run.do("stop").open == ["z"]
    assert [event.task for event in run.events("TaskCancelled")] == ["a"]


def test_a_worklet_is_cancelled_with_its_case(bench):
    run = bench.launch(SIMPLE + POSITIVE, {"n": 1})
    bench.engine.cancel(run.id)
    assert (run.open, len(run.events("TaskCancelled"))) == ([], 1)


def test_the_timer_and_the_error_routes_of_its_task_cover_a_worklet(bench, clock):
    routes = """:t wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry :late ] ;
        wf:onError [ wf:to :broken ] .
    :late a wf:Task ; wf:next wf:end . :broken a wf:Task ; wf:next wf:end ."""
    failing = bench.launch(SIMPLE + POSITIVE + routes, {"n": 1}).fail("t/a", "no")
    slow = bench.again("main", {"n": 1})
    clock.advance(timedelta(hours=1))
    bench.engine.run()
    assert (failing.open, slow.open) == (["broken"], ["late"])


INSTANCES = (
    WORKLET.replace(":n, :result ; wf:start :t", ":ns, :results ; wf:start :t")
    + """
:ns wf:type rdf:JSON . :results wf:type rdf:JSON .
:t wf:forEach [ wf:in "ns" ; wf:as "n" ; wf:collect "result" ; wf:into "results" ] ;
    wf:variable :result ; wf:next wf:end .
"""
)


def test_each_instance_gets_its_own_choice(bench):
    run = bench.launch(INSTANCES + POSITIVE, {"ns": [1, 0, 2]})
    bench.reopen()
    assert run.open == ["t[1]/a", "t[2]", "t[3]/a"]
    assert run.item("t[3]/a").data == {"n": 2}
    run.do("t[3]/a", result=3).do("t[2]", result=2).do("t[1]/a", result=1)
    assert (run.case.status, run.case.data["results"]) == ("completed", [1, 2, 3])


def test_a_rule_may_read_the_position_of_an_instance(bench):
    numbered = INSTANCES.replace('wf:as "n"', 'wf:as "n" ; wf:position "k"')
    run = bench.launch(numbered + ":r wf:when '?k = 2' ; wf:then :w .", {"ns": [1, 1]})
    assert run.open == ["t[1]", "t[2]/a"]


def test_a_worklet_may_have_rules_of_its_own(bench):
    inner = """:a wf:rules :s . :s wf:when '?n > 1' ; wf:then :v .
    :v a wf:Workflow ; wf:variable :result ; wf:start :b .
    :b a wf:Task ; wf:output "result" ; wf:next wf:end ."""
    run = bench.launch(SIMPLE + POSITIVE + inner, {"n": 2})
    bench.reopen()
    assert run.do("t/a/b", result=5).case.data["result"] == 5


def test_rules_that_choose_their_own_workflow_for_ever_end_in_an_incident(bench):
    run = bench.launch(SIMPLE + ":r wf:then :main .", {"n": 1})
    assert "nested more than" in run.why


def test_a_running_worklet_keeps_its_version(bench):
    old = bench.launch(SIMPLE + POSITIVE, {"n": 1})
    new = bench.launch((SIMPLE + POSITIVE).replace(":a ", ":b "), {"n": 1})
    bench.reopen()
    assert (old.open, new.open) == (["t/a"], ["t/b"])


def test_rules_can_ask_the_knowledge_graph(bench):
    bench.load(SIMPLE + ":r wf:when 'EXISTS { ex:list ex:has ?n }' ; wf:then :w .")
    bench.engine.load_data(bench.file("ex:list ex:has 7 .", "data.ttl"))
    assert [bench.again("main", {"n": n}).open for n in (7, 8)] == [["t/a"], ["t"]]


def test_an_added_rule_applies_to_cases_that_are_already_running(bench):
    first = ":main wf:start :y . :y a wf:Task ; wf:next :t ."
    run = bench.launch(SIMPLE.replace(" ; wf:start :t", "") + first + POSITIVE, {"n": 0})
    bench.engine.add_rule("r", "?n = 0", "w", at="r", if_true=False)
    assert run.do("y").open == ["t/a"]


def correct(bench, data, when, then):
    run = bench.launch(EXAMPLE, data)
    return run, bench.engine.correct_rules(run.id[:8], when, then, actor="ann")


@pytest.mark.parametrize(
    ("amount", "then", "place"),
    [
        (5, "manager", "false branch of 'large'"),
        (5000, "executive", "false branch of 'huge'"),
        (50000, "manager", "true branch of 'huge'"),
    ],
)
def test_a_correction_goes_where_the_search_ended(bench, amount, then, place):
    data = {"amount": amount, "category": "art"}
    run, change = correct(bench, data, "?category = 'art'", then)
    assert change.note.endswith(place)
    engine = bench.reopen()
    assert engine.try_rules("approval", data).then == [then]
    assert engine.try_rules("approval", {"amount": amount}).then != [then]
    (rule,) = [rule for rule in engine.rules("approval").rules if rule.name == change.rule]
    # As the rules saw it: for the small amount, the worklet set `approved` in the same step.
    assert (rule.cornerstone_case, rule.cornerstone) == (run.id, data | {"approved": False})


def test_a_correction_must_hold_and_must_change_something(bench):
    with pytest.raises(ConflictError, match=r"does not hold for case .* amount = 5"):
        correct(bench, {"amount": 5}, "?amount = 6", "manager")
    with pytest.raises(ConflictError, match="already concludes 'automatic'"):
        correct(bench, {"amount": 5}, "?amount = 5", "automatic")
    assert len(bench.engine.rule_versions("approval")) == 1


def test_no_rule_may_change_the_outcome_of_a_cornerstone(bench):
    first, change = correct(bench, {"amount": 5, "category": "art"}, "?category = 'art'", "manager")
    later = {"amount": 900, "category": "art"}
    with pytest.raises(ConflictError, match=rf"from 'manager' to 'executive'.*{first.id[:8]}"):
        correct(bench, later, "?amount > 1", "executive")
    with pytest.raises(ConflictError, match="cornerstone"):
        bench.engine.add_rule("approval", None, None, at=change.rule)
    correct(bench, later, "?amount > 500", "executive")
    assert bench.again("purchase", later).open == ["approve/checkBudget"]


def test_a_correction_follows_the_rules_that_were_added_since(bench):
    run = bench.launch(EXAMPLE, {"amount": 5})
    bench.engine.add_rule("approval", "?amount < 9", "manager", at="approval", name="tiny")
    change = bench.engine.correct_rules(run.id, "?amount = 5", "executive")
    assert change.note == "added to the true branch of 'tiny'"


def test_a_correction_follows_the_path_as_it_was_recorded(bench):
    run = bench.launch(SIMPLE + ":r wf:when 'EXISTS { ex:list ex:has ?n }' .", {"n": 7})
    bench.engine.load_data(bench.file("ex:list ex:has 7 .", "data.ttl"))
    assert "false branch" in bench.engine.correct_rules(run.id, "?n = 7", "w").note


def test_of_several_decisions_the_item_must_be_named(bench):
    run = bench.launch(INSTANCES + POSITIVE, {"ns": [0, -1]})
    with pytest.raises(ConflictError, match="name the tree, or the item"):
        bench.engine.correct_rules(run.id, "?n < 0", "w")
    item = run.item("t[2]").id
    run.do("t[1]", "t[2]", result=1)
    bench.engine.correct_rules(item, "?n < 0", "w")
    assert bench.again("main", {"ns": [0, -1]}).open == ["t[1]", "t[2]/a"]
    with pytest.raises(NotFoundError, match="no rules have been consulted"):
        bench.engine.correct_rules(bench.again("w").id, None, "w")


def test_erasing_a_case_takes_its_cornerstone_and_leaves_the_rule(bench):
    data = {"amount": 5, "category": "secret"}
    run, change = correct(bench, data, "?amount = 5", "manager")
    bench.engine.cancel(run.id)
    bench.engine.erase(run.id)
    assert not bench.engine.query('ASK { ?s ?p ?o FILTER CONTAINS(STR(?o), "secret") }')
    rule = bench.engine.rules("approval").rules[-1]
    assert (rule.name, rule.cornerstone, rule.cornerstone_case) == (change.rule, None, None)
    bench.engine.add_rule("approval", None, "executive", at=change.rule)


def test_a_blank_first_rule_is_not_also_called_unreached(bench):
    with pytest.raises(SpecError, match="IRI") as refusal:
        bench.load(""":w a wf:Workflow ; wf:start :a .
            :a a wf:Task ; wf:rules [ wf:then :w ] ; wf:next wf:end .""")
    assert "leads to this rule" not in str(refusal.value)
