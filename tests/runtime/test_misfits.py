"""A migration that would end in a wrong result is refused, and one that would not goes through."""

from datetime import timedelta

import pytest
from support import PREFIXES, Run

from kgwf import Engine
from kgwf.store import Delta
from kgwf.vocab import WF

HEAD = ":w a wf:Workflow ; wf:start :a . "
PAY = ":pay a wf:Task ; wf:next wf:end . "
PARALLEL = f"""{HEAD} {PAY} :a a wf:Task ; wf:next :x, :y . :pay wf:join wf:AND .
    :x a wf:Task ; wf:next :pay . :y a wf:Task ; wf:next :pay ."""
SEQUENCE = f"""{HEAD} {PAY} :a a wf:Task ; wf:next :x .
    :x a wf:Task ; wf:next :y . :y a wf:Task ; wf:next :pay ."""
CALLS = f"{HEAD} :a a wf:Task ; wf:subnet :s ; wf:next wf:end . :s a wf:Net ; wf:start :i . "


def variable(owner, name, more=""):
    return f':{owner} wf:variable [ wf:name "{name}" ; wf:type xsd:integer ; {more} ] . '


def reasons(bench, source, **options):
    """Why each case has not moved, in the order of their launch; None for one that has."""
    bench.load(source)
    found = bench.engine.migrate("w", cases=[run.id for run in bench.runs], **options)
    return [each.reason for each in found]


def test_parallel_branches_do_not_move_into_a_sequence(bench):
    bench.launch(PARALLEL)
    both = bench.again("w").do("a")
    bench.again("w").do("a", "y")
    bench.again("w").do("a").start("x")
    bench.again("w").do("a", "x", "y").start("pay")
    before, *split, joined = reasons(bench, SEQUENCE)
    assert before is joined is None
    assert all("could be done twice" in reason for reason in split)
    assert both.do("x", "y", "pay").case.status == "completed"


def test_parallel_branches_move_into_longer_ones(bench):
    run = bench.launch(PARALLEL).do("a")
    longer = PARALLEL.replace(":y a wf:Task ; wf:next :pay", ":y a wf:Task ; wf:next :z")
    assert reasons(bench, longer + ":z a wf:Task ; wf:next :pay .") == [None]
    assert run.do("y", "z", "x", "pay").case.status == "completed"


def test_a_branch_that_can_end_does_not_hide_one_that_cannot(bench):
    net = PARALLEL + ":w wf:termination wf:Implicit . :a wf:next :aside . :aside a wf:Task . "
    bench.launch(net).do("a")
    [reason] = reasons(bench, net + ":a wf:next :z . :z a wf:Task ; wf:next :pay .")
    assert "can never end" in reason


@pytest.mark.parametrize(
    ("passing", "unset"), [("", None), (':a wf:input [ wf:name "n" ; wf:value "7" ] .', "without")]
)
def test_a_running_sub_net_cannot_gain_an_input(bench, passing, unset):
    net = CALLS + variable("w", "n") + ":i a wf:Task ; wf:next wf:end . "
    bench.launch(net, {"n": 5000})
    bench.again("w")
    given, not_given = reasons(bench, net + variable("s", "n", "wf:default 0") + passing)
    assert "'a' has begun without 'n'" in given
    assert unset in not_given if unset else not_given is None


def test_a_value_of_a_sub_net_is_not_lost_by_sharing_its_variable(bench):
    net = CALLS + ':i a wf:Task ; wf:output "n" ; wf:next :j . :j a wf:Task ; wf:next wf:end . '
    bench.launch(net + variable("w", "n") + variable("s", "n"), {"n": 5}).do("a/i", n=9)
    bench.again("w", {"n": 5})
    changed, same = reasons(bench, net + variable("w", "n", "wf:shared true"))
    assert ("changes its wf:shared" in changed, same) == (True, None)


def vote(each):
    return f"""{HEAD} {variable("a", "yes")} {variable("a", "no")}
        :w wf:variable [ wf:name "all" ; wf:type rdf:JSON ] .
        :a a wf:Task ; wf:output "yes", "no" ; wf:next wf:end ;
            wf:forEach [ wf:count 2 ; wf:into "all" ; {each} ] ."""


def test_results_of_two_kinds_are_not_mixed(bench):
    bench.launch(vote('wf:collect "yes"')).do("a[1]", yes=1, no=0)
    fresh = bench.again("w")
    voted, not_yet = reasons(bench, vote('wf:collect "no"'))
    assert ("wf:collect" in voted, not_yet) == (True, None)
    assert fresh.do("a[1]", "a[2]", yes=1, no=0).case.data == {"all": [0, 0]}


def test_a_faulty_collect_can_be_mended(bench):
    run = bench.launch(vote('wf:collect [ wf:value "?yes / ?no" ]'))
    run.do("a[1]", yes=1, no=1).do("a[2]", yes=1, no=0)
    assert reasons(bench, vote('wf:collect [ wf:value "?yes" ]')) == [None]
    bench.engine.resolve(run.id)
    assert run.case.data == {"all": [1, 1]}


def test_instances_cannot_gain_a_name_for_their_elements(bench):
    bench.launch(vote('wf:collect "yes" ; wf:as "n"'))
    [reason] = reasons(bench, vote('wf:collect "yes" ; wf:as "m"'))
    assert "made without 'm'" in reason


def test_work_that_may_be_compensated_by_name_needs_its_new_name(bench):
    net = """:w a wf:Workflow ; wf:start :{0} . :{0} a wf:Task ; wf:undo :refund ; wf:next :b .
        :b a wf:Task ; wf:next :c . :c a wf:Task ; wf:next :r . :refund a wf:Task .
        :r a wf:RoutingTask ; wf:compensates :{0} ; wf:next wf:end ."""
    run = bench.launch(net.format("charge")).do("charge", "b")
    [reason] = reasons(bench, net.format("bill"))
    assert "has no task 'charge'" in reason
    assert reasons(bench, net.format("bill"), rename={"charge": "bill"}) == [None]
    assert run.do("c").open == ["refund"]


def staffed(rule):
    return f"{HEAD} :a a wf:Task ; {rule} ; wf:next wf:end ."


@pytest.mark.parametrize("begun", [False, True])
def test_an_item_goes_to_another_if_the_new_version_rules_its_holder_out(bench, begun):
    for name, role in (("ann", "clerk"), ("cy", "boss")):
        bench.engine.add_participant(name, [role])
    run = bench.launch(staffed('wf:role "clerk" ; wf:allocation wf:RoundRobin'))
    if begun:
        run.start("a", "ann")
    assert reasons(bench, staffed('wf:role "clerk", "boss"')) == [None]
    assert run.item("a").actor == "ann"
    assert reasons(bench, staffed('wf:role "boss" ; wf:allocation wf:RoundRobin')) == [None]
    assert run.item("a").actor == "cy"
    assert run.do("a", actor="cy").case.status == "completed"


def test_why_says_that_a_holder_has_lost_their_role(bench):
    bench.engine.add_participant("ann", ["clerk"])
    run = bench.launch(staffed('wf:role "clerk" ; wf:allocation wf:RoundRobin'))
    assert "waits for them" in run.why
    bench.engine.add_participant("ann", ["boss"])
    assert "ann, who may not do it now, as it is for the role 'clerk'" in run.why
    bench.engine.remove_participant("ann")
    assert "ann, who may not do it now" in run.why


def test_a_new_recruit_acts_for_an_open_item(bench):
    run = bench.launch(staffed('wf:role "guest"'))
    assert reasons(bench, staffed('wf:role "guest" ; wf:recruit [ wf:hasRole "guest" ]')) == [None]
    assert bench.engine.candidates(run.item("a").id) == [f"guest-{run.id[:8]}"]


def test_a_breaker_that_no_version_in_use_has_is_no_lasting_problem(bench, clock):
    plain = 'wf:handler "h" ; wf:retry [ wf:attempts 9 ]'
    bench.launch(staffed(plain + ' ; wf:breaker [ wf:failures 1 ; wf:resetAfter "PT1H" ]'))
    [item] = bench.engine.lease(["h"], "worker")
    bench.engine.fail(item.id, "down", lease=item.lease)
    clock.advance(timedelta(hours=2))
    assert "circuit breaker" in bench.engine.health().problems[0]
    assert reasons(bench, staffed(plain)) == [None]
    bench.engine.handler("h")(lambda item: None)
    bench.engine.run()
    assert bench.engine.health().problems == []


def test_branches_that_an_or_join_takes_together_may_have_become_a_choice(bench):
    net = PARALLEL.replace("wf:AND", "wf:OR")
    run = bench.launch(net).do("a")
    choice = 'wf:split wf:XOR ; wf:flow [ wf:when "true" ; wf:to :x ] ; wf:otherwise :y'
    assert reasons(bench, net.replace("wf:next :x, :y", choice)) == [None]
    assert run.do("x", "y", "pay").case.status == "completed"


def test_a_suspended_item_is_released_too(bench):
    for name, role in (("ann", "clerk"), ("cy", "boss")):
        bench.engine.add_participant(name, [role])
    run = bench.launch(staffed('wf:role "clerk" ; wf:allocation wf:RoundRobin'))
    item = run.item("a").id
    bench.engine.suspend(item)
    assert reasons(bench, staffed('wf:role "boss" ; wf:allocation wf:RoundRobin')) == [None]
    bench.engine.resume(item)
    assert run.item("a").actor == "cy"


def test_a_case_whose_history_is_damaged_keeps_no_other_from_moving(tmp_path):
    (file := tmp_path / "w.ttl").write_text(PREFIXES + SEQUENCE)
    with Engine() as engine:
        engine.load(file)
        cases = [Run(engine, engine.launch("w").id).do("a") for _ in range(2)]
        store, graph = engine._core.store, f"urn:kgwf:case:{cases[0].id}"
        lines = [str(q.triple) for q in store.match(None, WF + "version", None, graph)]
        store.append([Delta(graph, removed=lines)])
        file.write_text(PREFIXES + SEQUENCE.replace(":y ", ":z "))
        engine.load(file)
        damaged, sound = engine.migrate("w", cases=[c.id for c in cases], rename={"y": "z"})
    assert ("cannot be replayed" in damaged.reason, sound.migrated) == (True, True)
