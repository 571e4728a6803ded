"""Shapes and policies."""

import pytest

from kgwf import DataError, ForbiddenError, SpecError

EX = "https://example.org/data#"
NET = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix var: <https://w3id.org/kgwf/var#> .
:w a wf:Workflow ; wf:start :a ;
    wf:variable [ wf:name "n" ; wf:type xsd:decimal ] , [ wf:name "s" ; wf:type rdfs:Resource ] .
:a a wf:Task ; wf:output "n", "s" ; wf:split wf:XOR ;
    wf:flow [ wf:when "false" ; wf:to :audit ] ; wf:otherwise wf:end .
:audit a wf:Task ; wf:next wf:end .
"""
SHAPE = """:a wf:shape :Offer . :Offer sh:property :Price ,
    [ sh:path var:s ; sh:class ex:Supplier ; sh:message "that is no supplier" ] .
:Price sh:path var:n ; sh:minCount 1 ; sh:maxInclusive 9.5 ; sh:message "at most 9.50" ."""


def policy(check, more=""):
    return NET + f":w wf:policy :house . :house wf:check [ wf:appliesTo :a ; {check} ] . {more}"


def vetoes(run):
    events = run.events("TaskVetoed")
    return [(e.actor, e.details["vetoed"], e.details["reason"]) for e in events]


def test_a_shape_refuses_with_its_messages_and_changes_nothing(bench):
    known = (
        "ex:acme a ex:Maker ; ex:said <<( ex:a ex:b 1 )>> . ex:Maker rdfs:subClassOf ex:Supplier ."
    )
    bench.engine.load_data(bench.file(known, "data.ttl"))
    run = bench.launch(NET + SHAPE)
    bench.reopen()
    with pytest.raises(DataError) as refusal:
        run.do("a", n="9.51", s=EX + "zeta")
    assert refusal.value.fields == {"n": "at most 9.50", "s": "that is no supplier"}
    with pytest.raises(DataError, match=r"at most 9\.50"):
        bench.engine.skip(run.item("a").id, {"n": 10}, actor="ann")
    assert (run.case.steps, run.item("a").status) == (1, "enabled")
    assert run.do("a", n="9.5", s=EX + "acme").case.status == "completed"


def test_a_shape_with_no_message_still_says_what_is_wrong(bench):
    run = bench.launch(NET + ":a wf:shape [ sh:property [ sh:path var:n ; sh:minInclusive 5 ] ] .")
    with pytest.raises(DataError, match=r"n: Value is not >= 5$"):
        run.do("a", n=1)


def test_a_handler_is_held_to_the_shape(bench):
    bench.engine.handler("h")(lambda item: {"n": 10})
    run = bench.launch(NET + SHAPE + ':a wf:handler "h" .')
    bench.engine.run()
    assert "at most 9.50" in run.case.incidents[0].message


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (":Nothing", "names no SHACL shape"),
        ("[ sh:property [ sh:path var:m ; sh:minCount 1 ] ]", "wf:shape"),
        ("[ sh:property [ sh:path ex:n ; sh:maxInclusive 1 ] ]", "no variable"),
        ("[ sh:property [ sh:path var:n ; sh:maxInclusiv 1 ] ]", "did you mean sh:maxInclusive"),
        ('[ sh:property [ sh:path var:n ; sh:minCount "1" ] ]', "sh:minCount is not valid SHACL"),
        ("[ sh:path var:m ; sh:maxInclusive 1 ]", 'names "m"'),
        ("[ sh:or ( [ sh:not [ sh:property [ sh:path var:m ; sh:minCount 1 ] ] ] ) ]", 'names "m"'),
        ('[ sh:property [ sh:path var:n ; sh:pattern "(" ] ]', "is no regular expression"),
        ('[ sh:sparql [ sh:select "SELECT $this {}" ] ]', "SHACL Core"),
    ],
)
def test_a_shape_that_could_check_nothing_is_refused(bench, shape, message):
    with pytest.raises(SpecError, match=message):
        bench.load(NET + f":a wf:shape {shape} .")


def test_a_veto_of_completing_is_recorded_and_refused_by_every_way(bench):
    run = bench.launch(policy('wf:on wf:Completing ; wf:requires "?n < 5" ; wf:reason "too much"'))
    engine, id = bench.engine, run.item("a").id
    ways = (
        lambda: engine.complete(id, {"n": 5}, actor="ann"),
        lambda: engine.once("k").complete(id, {"n": 5}, actor="ann"),
        lambda: engine.complete_many({id: {"n": 5}}, actor="ann"),
        lambda: engine.skip(id, {"n": 5}, actor="ann"),
    )
    for way in ways:
        with pytest.raises(ForbiddenError, match="'house' vetoes completing 'a': too much"):
            way()
    bench.reopen()
    assert vetoes(run) == [("ann", "Completing", "too much")] * 4
    assert (run.case.data, run.item("a").status) == ({}, "enabled")
    with pytest.raises(ForbiddenError, match="its check cannot be made"):
        run.do("a")
    assert run.do("a", n=4).case.status == "completed"


def test_a_veto_of_starting_knows_the_actor(bench):
    check = """wf:on wf:Starting ; wf:requires "NOT EXISTS { ?actor wf:name 'eve' }" """
    bench.engine.add_participant("eve")
    run = bench.launch(policy(check))
    id = run.item("a").id
    for act in (bench.engine.start, bench.engine.complete):
        with pytest.raises(ForbiddenError, match="vetoes starting"):
            act(id, actor="eve")
    with pytest.raises(ForbiddenError, match="vetoes starting"):
        bench.engine.fail(id, "no", actor="eve")
    assert run.start("a", "ann").item("a").status == "started"


@pytest.mark.parametrize(
    ("on", "more", "status"),
    [
        ("Enabling", "", "enabled"),
        ("Starting", ":a wf:allocation wf:Random ; wf:starts wf:OnAllocation .", "started"),
    ],
)
def test_a_veto_of_what_the_engine_does_is_an_incident(bench, on, more, status):
    bench.engine.add_participant("ann")
    run = bench.launch(policy(f'wf:on wf:{on} ; wf:requires "?n < 5"', more), {"n": 5})
    [incident] = run.case.incidents
    assert (incident.cause, vetoes(run)) == ("policy", [(None, on, "?n < 5 does not hold")])
    assert run.open == ["a"] * (on == "Starting")
    bench.reopen().resolve(incident.id, "retry")
    [incident] = run.case.incidents
    bench.engine.set_data(run.id, {"n": 4})
    bench.engine.resolve(incident.id, "retry")
    assert (run.item("a").status, run.case.incidents) == (status, [])


def test_a_hook_vetoes_unless_it_agrees(bench):
    run = bench.launch(policy('wf:on wf:Completing ; wf:hook "credit"'))
    engine, asked = bench.engine, []
    with pytest.raises(ForbiddenError, match="not registered"):
        run.do("a")
    for hook, message in [
        (lambda _: "no credit", "no credit"),
        (lambda _: False, "says no"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda proposal: engine.cancel(proposal.case), "not command it"),
    ]:
        engine.hook("credit")(hook)
        with pytest.raises(ForbiddenError, match=message):
            run.do("a")
    engine.hook("credit")(asked.append)
    assert run.do("a", actor="ann", n=1).case.status == "completed"
    assert [(p.on, p.task, p.actor, p.data) for p in asked] == [
        ("Completing", "a", "ann", {"n": 1})
    ]


def test_a_vetoed_handler_has_failed(bench):
    bench.engine.handler("h")(lambda item: {"n": 10})
    run = bench.launch(policy('wf:on wf:Completing ; wf:requires "?n < 5"', ':a wf:handler "h" .'))
    bench.engine.run()
    [incident] = run.case.incidents
    assert (incident.code, "?n < 5 does not hold" in incident.message) == ("Vetoed", True)


def test_a_policy_chooses_among_the_flows(bench):
    run = bench.launch(policy('wf:on wf:Routing ; wf:when "?n > 5" ; wf:to :audit')).do("a", n=6)
    assert (run.open, run.events("TaskCompleted")[0].details["policyName"]) == (["audit"], "house")
    assert bench.again("w").do("a", n=5).case.status == "completed"


def test_a_hook_chooses_only_among_the_tasks_own_flows(bench):
    bench.load(policy('wf:on wf:Routing ; wf:hook "way"'))
    bench.engine.hook("way")(lambda proposal: ["audit", None, "a"][int(proposal.data["n"])])
    runs = [bench.again("w").do("a", n=n) for n in range(3)]
    assert (runs[0].open, runs[1].case.status) == (["audit"], "completed")
    assert "None or one of audit, end" in runs[2].case.incidents[0].message


def test_a_hook_chooses_a_condition_that_leads_to_another_by_its_name(bench):
    detour = """:a wf:flow [ wf:when "1 = 2" ; wf:order 2 ; wf:to :held ] .
        :held a wf:Condition ; wf:next :free . :free a wf:Condition ; wf:next :b .
        :b a wf:Task ; wf:next wf:end ."""
    net = policy('wf:on wf:Routing ; wf:hook "way"', detour)
    bench.engine.hook("way")(lambda proposal: "held")
    assert bench.launch(net.replace('"false" ;', '"false" ; wf:order 1 ;')).do("a").open == ["b"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ('wf:requires "true"', "say when"),
        ("wf:on wf:Starting", "either wf:requires"),
        ('wf:on wf:Enabling ; wf:requires "BOUND(?actor)"', "no one is .actor yet"),
        ('wf:on wf:Routing ; wf:when "true" ; wf:to :a', "has no flow to"),
        ('wf:on wf:Starting ; wf:requires "true" ; wf:appliesTo :nothing', "wf:appliesTo names"),
        ('wf:on wf:Starting ; wf:requires "true" ; wf:when "?n > 1"', "only for wf:Routing"),
        ('wf:on wf:Routing ; wf:hook "h" ; wf:requires "false"', "does nothing else"),
        ('wf:on wf:Routing ; wf:hook "h" ; wf:when "false"', "either wf:when and wf:to"),
    ],
)
def test_a_faulty_check_is_explained(bench, check, message):
    with pytest.raises(SpecError, match=message):
        bench.load(policy(check))


def test_a_check_cannot_name_the_task_of_a_sub_net_which_it_would_never_see(bench):
    subnet = ":audit wf:subnet :n . :n a wf:Net ; wf:start :b . :b a wf:Task ; wf:next wf:end ."
    with pytest.raises(SpecError, match=":audit, which is not a task that makes work items"):
        bench.load(policy('wf:on wf:Enabling ; wf:requires "false" ; wf:appliesTo :audit', subnet))


def test_a_shape_may_go_on_from_a_variable_into_the_knowledge_graph(bench):
    rated = "[ sh:path var:s ; sh:node [ sh:property [ sh:path ex:rating ; sh:minCount 1 ] ] ]"
    run = bench.launch(NET + f":a wf:shape [ sh:property {rated} ] .")
    with pytest.raises(DataError, match="s: "):
        run.do("a", s=EX + "acme")


def test_a_hook_may_ask_what_the_engine_waits_for(bench):
    run = bench.launch(policy('wf:on wf:Completing ; wf:hook "look"'))
    engine, seen = bench.engine, []

    @engine.hook("look")
    def look(proposal):
        seen.extend([engine.why(proposal.case)[0].path, engine.health().ok, engine.messages()])

    assert (run.do("a").case.status, seen) == ("completed", ["a", True, []])
