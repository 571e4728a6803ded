"""Exception rules that read what the same command has written to the knowledge graph."""

from datetime import timedelta

import pytest

WRITE = 'wf:update "INSERT DATA { ex:a ex:p 1 }"'
NET = f""":main a wf:Workflow ; wf:start :first .
:first a wf:Task ; {WRITE} ; wf:next :second .
:fix a wf:Workflow ; wf:start :mend . :mend a wf:Task ; wf:next wf:end .
"""
SECOND = ":second a wf:Task ; wf:next wf:end ."
SUBNET = f""":second a wf:Task ; wf:subnet :sub ; wf:next :last . :sub a wf:Net ; wf:start :inner .
:inner a wf:RoutingTask ; {WRITE} ; wf:next wf:end . :last a wf:Task ; wf:next wf:end ."""


def launch(bench, net, on, kind, holds, then=":fix"):
    rules = f"""{on} wf:onException [ wf:on wf:{kind} ; wf:rules :r ] .
        :r wf:when "EXISTS {{ ex:a ex:p {1 if holds else 2} }}" ; wf:then ( {then} ) ."""
    bench.engine.load(bench.file(net + rules, "main.ttl"))
    return bench.again("main")


def consultations(run):
    assert run.events("ActionRefused") == []
    return len(run.events("RulesConsulted"))


@pytest.mark.parametrize("holds", [True, False])
@pytest.mark.parametrize(
    ("second", "on", "kind", "rest"),
    [
        (SECOND, ":second", "Before", ["second"]),
        (SUBNET, ":second", "After", ["last"]),
        (":second a wf:RoutingTask ; wf:next wf:end .", ":main", "After", []),
    ],
)
def test_a_rule_sees_the_update_before_it(bench, second, on, kind, rest, holds):
    run = launch(bench, NET + second, on, kind, holds).do("first")
    assert (run.open, consultations(run)) == (["fix/mend"] * holds + rest, 1)
    assert run.do(*run.open).case.status == "completed"


@pytest.mark.parametrize(("holds", "status"), [(True, "cancelled"), (False, "completed")])
def test_a_case_does_not_end_before_its_first_rules_are_asked(bench, holds, status):
    net = (NET + SECOND).replace("a wf:Task", "a wf:RoutingTask", 1)
    net = net.replace(":second a wf:Task", ":second a wf:RoutingTask")
    run = launch(bench, net, ":main", "Before", holds, "wf:CancelCase")
    assert (run.case.status, consultations(run)) == (status, 1)


@pytest.mark.parametrize("holds", [True, False])
def test_a_completion_in_a_batch_waits_for_its_rules(bench, holds):
    net = f""":main a wf:Workflow ; wf:start :fork . :fork a wf:RoutingTask ; wf:next :a , :b .
        :a a wf:Task ; {WRITE} ; wf:next :join . :b a wf:Task ; wf:next :join .
        :join a wf:Task ; wf:join wf:AND ; wf:next wf:end . :fork wf:split wf:AND ."""
    run = launch(bench, net, ":b", "After", holds, "wf:CancelCase")
    bench.engine.complete_many({run.item(path).id: None for path in "ab"})
    assert (run.open, consultations(run)) == ([] if holds else ["join"], 1)


@pytest.mark.parametrize(("holds", "status"), [(True, "cancelled"), (False, "completed")])
def test_a_timeout_in_a_batch_waits_for_its_rules(bench, clock, holds, status):
    net = """:main a wf:Workflow ; wf:start :fork .
        :fork a wf:RoutingTask ; wf:split wf:AND ; wf:next :a , :b .
        :a a wf:Task ; wf:next :join . :join a wf:RoutingTask ; wf:join wf:AND ; wf:next wf:end .
        :b a wf:Task ; wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry wf:continue ] ;
            wf:next :join ."""
    writer = bench.launch(
        f":writer a wf:Workflow ; wf:start :w . :w a wf:Task ; {WRITE} ; wf:next wf:end ."
    )
    run = launch(bench, net, ":b", "Timeout", holds, "wf:CancelCase")
    batch = {writer.item("w").id: None, run.item("a").id: None}
    clock.advance(timedelta(hours=2))
    bench.engine.complete_many(batch)
    assert (run.case.status, consultations(run)) == (status, 1)
