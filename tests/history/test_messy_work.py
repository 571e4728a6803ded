"""The named queries and exports, on work that is suspended, skipped or done by a worklet."""

from datetime import timedelta

import pytest
from support import MONDAY

HOUR = timedelta(hours=1)
TIMED = """:w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ;
    wf:timer [ wf:after "P1D" ; wf:onExpiry wf:continue ] ."""
BY_WORKLET = """:w a wf:Workflow ; wf:start :prepare .
    :prepare a wf:Task ; wf:join wf:XOR ; wf:rules :r ; wf:next :choice .
    :choice a wf:Condition ; wf:next :again, :check . :again a wf:Task ; wf:next :prepare .
    :check a wf:Task ; wf:next wf:end .
    :r wf:then :s . :s a wf:Workflow ; wf:start :x .
    :x a wf:Task ; wf:next :y . :y a wf:Task ; wf:next wf:end ."""


def ask(bench, query, *columns, **parameters):
    return [tuple(map(row.get, columns)) for row in bench.engine.query(query, parameters)]


def test_suspended_and_failed_items_are_overdue(bench, clock):
    whole, one, failed = bench.launch(TIMED), bench.again("w"), bench.again("w")
    bench.engine.suspend(whole.id)
    bench.engine.suspend(one.item("a").id)
    failed.fail("a", "down")
    clock.advance(25 * HOUR)
    assert ask(bench, "overdue", "task", "late") == [("a", HOUR)] * 3


def test_an_item_that_stalled_after_its_work_is_not_overdue(bench, clock):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a . :b a wf:Task ; wf:next wf:end .
        :a a wf:Task ; wf:split wf:XOR ; wf:otherwise wf:end ;
            wf:flow [ wf:when "1 / 0 > 1" ; wf:to :b ] .""")
    clock.advance(2 * HOUR)
    assert ask(bench, "overdue", "task", age=HOUR) == [("a",)]
    assert run.do("a").case.incidents
    assert ask(bench, "overdue", "task", age=HOUR) == []


def test_an_incident_says_whether_its_item_was_skipped_or_expired(bench, clock):
    skipped = bench.launch(TIMED).fail("a", "down")
    bench.again("w").fail("a", "down")
    bench.engine.resolve(skipped.id, "skip", actor="ann")
    clock.advance(25 * HOUR)
    bench.engine.run()
    assert ask(bench, "incidents", "resolution", "who") == [("skipped", "ann"), ("expired", None)]


def test_work_in_a_worklet_is_work_on_its_task(bench):
    run = bench.launch(BY_WORKLET).do("prepare/x", "prepare/y", actor="ann").do("again")
    run.do("prepare/x", "prepare/y", actor="bob").do("check", actor="ann")
    assert ask(bench, "rework", "task", "repeats") == [("prepare", 1)]
    pairs = ("who", "earlier", "later")
    assert ask(bench, "four-eyes", *pairs) == []
    assert ask(bench, "four-eyes", *pairs, first="prepare") == [("ann", "prepare", "check")]
    bench.load(BY_WORKLET + ":check wf:notBy :prepare ; wf:bindsWorklets true .")
    assert ask(bench, "four-eyes", *pairs) == [("ann", "prepare", "check")]


def test_a_handler_between_two_people_is_no_hand_over(bench):
    bench.engine.handler("mail")(lambda item: None)
    run = bench.launch(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next :m .
        :m a wf:Task ; wf:handler "mail" ; wf:next :b . :b a wf:Task ; wf:next wf:end .""")
    run.do("a", actor="ann").engine.run()
    run.do("b", actor="bob")
    assert ask(bench, "hand-overs", "from", "to") == [("ann", "bob")]


def test_bottlenecks_can_be_asked_for_a_past_time(bench, clock):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next :b .
        :b a wf:Task ; wf:next wf:end .""")
    clock.advance(10 * HOUR)
    run.do("a")
    columns = ("task", "totalWaiting", "waitingNow")
    assert ask(bench, "bottlenecks", *columns, now=MONDAY + HOUR) == [("a", 3600, 1)]


def test_a_route_that_a_person_chose_names_the_option(bench):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a . :b a wf:Task ; wf:next wf:end .
        :a a wf:Task ; wf:split wf:XOR ; wf:flow [ wf:option "yes" ; wf:to :b ],
            [ wf:option "no" ; rdfs:label "Reject" ; wf:to wf:end ] .""").do("a", choice="no")
    assert ask(bench, "why-route", "because", case=run.id) == [("the option 'Reject' was chosen",)]


@pytest.mark.parametrize("ending", ['wf:completeWhen "wf:size(?votes) >= 1"', "wf:threshold 1"])
def test_a_started_ballot_that_is_not_needed_ends_in_the_exports(bench, ending):
    run = bench.launch(f""":w a wf:Workflow ; wf:start :v ;
            wf:variable [ wf:name "votes" ; wf:type rdf:JSON ] .
        :v a wf:Task ; wf:next wf:end ;
            wf:forEach [ wf:count 2 ; wf:collect "yes" ; wf:into "votes" ; {ending} ] .""")
    item = run.start("v[1]", "ann").item("v[1]").id
    run.do("v[2]", yes=True)
    prov = "".join(bench.engine.export_chunks("prov"))
    assert f"<urn:kgwf:item:{item}> <http://www.w3.org/ns/prov#endedAtTime>" in prov
    assert "ate_abort" in "".join(bench.engine.export_chunks("xes"))
