from datetime import timedelta

import pytest
from support import EXAMPLES

from kgwf import ConflictError, KgwfError, TaskError, limits

NET = """
:n wf:type xsd:integer ; wf:default 0 .
:main a wf:Workflow ; wf:variable :n ; wf:start :t .
:t a wf:Task ; wf:output "n" ; wf:next :z .
:z a wf:Task ; wf:output "n" ; wf:next wf:end .
:fix a wf:Workflow ; wf:variable :n ; wf:start :mend .
:mend a wf:Task ; wf:output "n" ; wf:next wf:end .
"""
TIMER = ':t wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry wf:end ] .'


def rules(kind, then, when="true", on=":t"):
    handler = f"{on} wf:onException [ wf:on wf:{kind} ; wf:rules :r{kind} ] ."
    return f'{handler} :r{kind} wf:when "{when}" ; wf:then ( {then} ) .'


@pytest.fixture
def launch(bench):
    def launch(*parts, **data):
        bench.engine.load(bench.file(NET + "".join(parts), "main.ttl"))
        return bench.again("main", data)

    return launch


def wait(bench, **time):
    bench.clock.advance(timedelta(**time))
    bench.engine.run()


def refusals(run):
    return [event.details["reason"] for event in run.events("ActionRefused")]


def trigger(run, path=None, name="news"):
    run.engine.trigger(run.item(path).id if path else run.id, name)
    return run


# Each action, on a trigger.


@pytest.mark.parametrize(
    ("then", "status", "open", "event"),
    [
        ("wf:SuspendItem", "running", [], "TaskSuspended"),
        ("wf:SuspendItem wf:ContinueItem", "running", ["t"], "TaskResumed"),
        ("wf:CompleteItem", "running", ["z"], "TaskSkipped"),
        ("wf:SuspendItem wf:CompleteItem", "running", ["z"], "TaskSkipped"),
        ("wf:SuspendCase wf:CompleteItem wf:ContinueCase", "running", ["z"], "TaskSkipped"),
        ("wf:FailItem", "running", [], "TaskFailed"),
        ("wf:CancelItem", "running", [], "TaskCancelled"),
        ("wf:SuspendCase", "suspended", [], "CaseSuspended"),
        ("wf:SuspendCase wf:SuspendItem wf:ContinueCase", "running", [], "TaskSuspended"),
        ("wf:SuspendCase wf:ContinueCase", "running", ["t"], "CaseResumed"),
        ("wf:CompleteItem wf:RestartCase", "running", ["t"], "CaseRestarted"),
        ("wf:CompleteCase", "completed", [], "CaseCompleted"),
        ("wf:FailCase", "cancelled", [], "CaseCancelled"),
        ("wf:SuspendCase wf:CancelCase", "cancelled", [], "CaseCancelled"),
    ],
)
def test_each_action(bench, launch, then, status, open, event):
    enabled, started = launch(rules("Trigger", then)), bench.again("main").start("t")
    for run in (enabled, started):
        trigger(run, "t")
        assert (run.case.status, run.open, refusals(run)) == (status, open, [])
        assert len(run.events(event)) == 1


def test_restarting_an_item_takes_it_from_its_worker(bench, launch):
    run = launch(":t wf:handler 'h' .", rules("Trigger", "wf:RestartItem"))
    (first,) = bench.engine.lease(["h"], "a")
    trigger(run, "t")
    (second,) = bench.engine.lease(["h"], "b")
    with pytest.raises(ConflictError, match="too late"):
        bench.engine.complete(first.id, {}, lease=first.lease)
    bench.engine.complete(second.id, {}, lease=second.lease)
    assert run.open == ["z"]


def test_a_failed_item_takes_its_error_route(launch):
    route = ":t wf:onError [ wf:code 'Exception' ; wf:to wf:end ] ."
    assert trigger(launch(route, rules("Trigger", "wf:FailItem")), "t").case.status == "completed"


@pytest.mark.parametrize("target", ["Item", "Case"])
def test_actions_wait_for_a_worklet_whose_results_come_back(bench, launch, target):
    run = launch(rules("Trigger", f"wf:Suspend{target} :fix :fix wf:Continue{target}"), n=1)
    trigger(run.start("t"), "t")
    for n in (1, 2):
        bench.reopen()
        assert (run.open, run.item("fix/mend").data) == (["fix/mend"], {"n": n})
        run.do("fix/mend", n=n + 1)
    assert (run.open, run.item("t").data, run.case.data) == (["t"], {"n": 3}, {"n": 3})


def test_a_case_waits_for_the_worklet_and_for_the_actions_after_it(launch):
    run = trigger(launch(rules("Trigger", ":fix wf:CancelCase", on=":main"))).do("t", "z")
    assert (run.case.status, run.open) == ("running", ["fix/mend"])
    assert run.do("fix/mend").case.status == "cancelled"
    run = trigger(launch(rules("Trigger", ":fix", on=":main"))).do("t", "z", "fix/mend")
    assert run.case.status == "completed"


def test_the_worklet_is_cancelled_with_the_case(bench, launch):
    run = trigger(launch(rules("Trigger", ":fix wf:RestartCase", on=":main")))
    bench.engine.cancel(run.id)
    assert (run.case.status, run.open) == ("cancelled", [])


def test_an_action_that_does_not_fit_is_noted_and_the_next_is_taken(launch):
    run = trigger(launch(rules("Trigger", "wf:CancelItem wf:SuspendCase", on=":main")))
    assert (refusals(run), run.case.status) == (["there is no open item to cancel"], "suspended")


def test_a_rule_that_cannot_be_evaluated_is_noted(launch):
    run = trigger(launch(rules("Trigger", "wf:CancelCase", "1 / ?n > 0", on=":main")))
    assert run.open == ["t"]
    assert "rule 'rTrigger'" in refusals(run)[0]


# Each kind.


def test_trigger(bench):
    run = bench.launch(EXAMPLES / "worklets.ttl", {"amount": 5000})
    assert trigger(run, name="rain").case.status == "running"
    assert trigger(run, "approve/managerDecides", "supplier bankrupt").case.status == "cancelled"
    with pytest.raises(ConflictError, match="it is cancelled"):
        trigger(run)
    with pytest.raises(ConflictError, match="no rules for triggers"):
        trigger(bench.again("chase"))


def test_a_tasks_rules_go_before_the_workflows(launch):
    general = (
        ":main wf:onException [ wf:on wf:Trigger ; wf:rules :all ] . :all wf:then wf:CancelCase ."
    )
    own = rules("Trigger", "wf:CompleteItem", "?trigger = 'done' && ?task = 't'")
    assert trigger(launch(own, general), "t", "done").open == ["z"]
    assert trigger(launch(own, general), "t").case.status == "cancelled"


def test_a_timeout_that_rules_handle_replaces_the_expiry(bench, launch):
    timeout = rules("Timeout", "wf:SuspendItem :fix wf:RestartItem", "?n = 1")
    handled, other = launch(TIMER, timeout, n=1), launch(TIMER, timeout)
    wait(bench, hours=1)
    assert (handled.open, other.case.status) == (["fix/mend"], "completed")
    handled.do("fix/mend", n=2)
    wait(bench, minutes=59)
    assert handled.open == ["t"]
    wait(bench, minutes=1)
    assert handled.case.status == "completed"


def test_a_delay_is_no_timeout(bench, launch):
    delay = """:main wf:start :pause . :pause a wf:RoutingTask ; wf:next wf:end ;
    wf:timer [ wf:after "PT1H"^^xsd:duration ] ."""
    run = launch(delay, rules("Timeout", "wf:CancelCase", on=":main"))
    wait(bench, hours=1)
    assert run.case.status == "completed"


def test_failure_comes_after_retries_and_error_routes(bench, launch):
    failing = """:t wf:retry [ wf:attempts 2 ; wf:delay "PT0S"^^xsd:duration ] ;
    wf:onError [ wf:code "caught" ; wf:to wf:end ] ."""
    failure = rules("Failure", "wf:CompleteItem", "?code != 'fatal'")
    runs = []
    for code in ("caught", "harmless", "fatal"):
        runs.append(launch(failing, failure).fail("t", code))
        assert runs[-1].events("RulesConsulted") == []
        bench.engine.run()
        runs[-1].fail("t", code)
    found = [(run.case.status, run.open, len(run.case.incidents)) for run in runs]
    assert found == [("completed", [], 0), ("running", ["z"], 0), ("running", [], 1)]


@pytest.mark.parametrize("target", ["Item", "Case"])
@pytest.mark.parametrize(("when", "calls"), [("?restarts < 2", 3), ("true", 6)])
def test_restarts_are_counted_and_limited(bench, launch, monkeypatch, target, when, calls):
    monkeypatch.setattr(limits, "RESTARTS", 5)
    made = []

    @bench.engine.handler("h")
    def fail(item):
        made.append(item)
        raise TaskError("down")

    run = launch(":t wf:handler 'h' .", rules("Failure", f"wf:Restart{target}", when))
    bench.engine.run()
    assert (len(made), len(run.case.incidents)) == (calls, 1)


POLICY = """:main wf:policy
    [ wf:name "small" ; wf:check [ wf:on wf:Completing ; wf:requires "?n < 5" ] ] ."""
SHAPE = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix var: <https://w3id.org/kgwf/var#> .
:t wf:shape [ sh:property [ sh:path var:n ; sh:maxExclusive 5 ] ] ."""


@pytest.mark.parametrize("constraint", [POLICY, SHAPE])
def test_violation(launch, constraint):
    run = launch(constraint, rules("Violation", "wf:SuspendItem :fix wf:ContinueItem"))
    with pytest.raises(KgwfError):
        run.do("t", n=5)
    assert run.open == ["fix/mend"]
    assert run.do("fix/mend").do("t", n=4).open == ["z"]


def test_suspension(bench, launch):
    suspension = rules("Suspension", ":fix wf:ContinueItem")
    run = launch(suspension)
    bench.engine.suspend(run.item("t").id)
    assert run.do("fix/mend").open == ["t"]
    run = launch(rules("Suspension", ":fix wf:ContinueCase", on=":main"))
    bench.engine.suspend(run.id)
    assert run.do("fix/mend").open == ["t"]


def test_reassignments(bench, launch):
    for name in ("ann", "bob"):
        bench.engine.add_participant(name, roles=["clerk"])
    run = launch(
        ":t wf:role 'clerk' ; wf:maxReassignments 1 .", rules("Reassignments", "wf:CancelCase")
    )
    item = run.item("t").id
    bench.engine.claim(item, "ann")
    bench.engine.reassign(item, "bob")
    assert run.case.status == "running"
    bench.engine.release(item, actor="bob")
    assert run.case.status == "cancelled"


def test_no_resource(bench, launch):
    turtle = ":t wf:role 'clerk' ." + rules("NoResource", "wf:CompleteItem")
    assert launch(turtle).open == ["z"]
    bench.engine.add_participant("ann", roles=["clerk"])
    assert launch(turtle).open == ["t"]


def test_before_an_item_and_before_a_case(launch):
    assert launch(rules("Before", "wf:CompleteItem", "?n = 1"), n=1).open == ["z"]
    case = rules("Before", "wf:CancelCase", "?n = 1", on=":main")
    assert launch(case, n=1).case.status == "cancelled"
    assert launch(case).do("t", n=1).open == ["z"]


@pytest.mark.parametrize(
    ("on", "tasks"), [(":t", ["t"]), (":z", ["t", "z"]), (":main", ["t", "z"])]
)
def test_after_an_item_and_after_a_case(bench, launch, on, tasks):
    after = rules("After", "wf:SuspendCase :fix wf:ContinueCase", "?n = 1", on)
    assert launch(after).do("t", "z").case.status == "completed"
    run = launch(after).do(*tasks, n=1)
    bench.reopen()
    assert (run.case.status, run.open) == ("suspended", ["fix/mend"])
    run.do("fix/mend").do(*run.open)
    assert (run.case.status, len(run.events("RulesConsulted"))) == ("completed", 1)


def test_a_case_that_its_after_rules_suspend_is_checked_again_when_resumed(bench, launch):
    run = launch(rules("After", "wf:SuspendCase", "?n = 0", ":main")).do("t", "z")
    bench.engine.resume(run.id)
    assert run.case.status == "suspended"
    bench.engine.set_data(run.id, {"n": 1})
    bench.engine.resume(run.id)
    assert run.case.status == "completed"


def test_a_case_that_ends_at_once_still_meets_its_rules(bench):
    net = ":main a wf:Workflow ; wf:start :t . :t a wf:RoutingTask ; wf:next wf:end ."
    assert (
        bench.launch(net + rules("Before", "wf:CancelCase", on=":main")).case.status == "cancelled"
    )
    run = bench.launch(net + rules("After", "wf:RestartCase", on=":main"))
    assert (run.case.status, len(run.events("CaseRestarted"))) == ("completed", limits.RESTARTS)


def test_a_case_ends_once_its_restart_at_the_end_is_refused(bench, launch, monkeypatch):
    monkeypatch.setattr(limits, "RESTARTS", 2)
    run = launch(rules("After", "wf:RestartCase", on=":main"))
    while run.open:
        run.do(run.open[0])
    assert (run.case.status, len(run.events("CaseRestarted"))) == ("completed", 2)
    assert ["restarted it 2 times" in reason for reason in refusals(run)] == [True]


def test_rules_that_raise_their_own_exception_are_stopped(bench):
    loop = """:main a wf:Workflow ; wf:variable [ wf:name "go" ; wf:type xsd:boolean ] ;
        wf:start :t .
    :t a wf:Task ; wf:join wf:XOR ; wf:split wf:XOR ;
        wf:flow [ wf:when "?go" ; wf:to :t ] ; wf:otherwise wf:end ."""
    run = bench.launch(loop + rules("Before", "wf:CompleteItem"), {"go": True})
    assert run.open == ["t"]
    assert ["keep raising" in reason for reason in refusals(run)] == [True]


def test_a_workflows_rules_reach_into_its_worklets_with_its_variables(bench, launch):
    worklet = """:t wf:rules :pick . :pick wf:then :w .
    :w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ."""
    failure = rules("Failure", ":fix wf:CompleteItem", "?n = 1 && ?task = 'a'", ":main")
    run = launch(worklet, failure, n=1).fail("t/a", "x")
    assert run.do("fix/mend", n=2).item("z").data == {"n": 2}


def test_a_worklets_own_rules_apply_when_it_does_a_task(launch):
    worklet = ":t wf:rules :pick . :pick wf:then :fix ."
    assert launch(worklet, rules("Before", "wf:CompleteItem", on=":fix")).open == ["z"]
    run = launch(worklet, rules("After", "wf:CancelCase", "?n = 3", ":fix"))
    assert run.do("t/mend", n=3).case.status == "cancelled"


def test_exception_rules_are_corrected_like_any_others(bench, launch):
    run = launch(rules("Failure", "wf:RestartItem", "?code = 'busy'")).fail("t", "gone")
    bench.engine.correct_rules(run.id, "?code = 'gone'", ["fix", "wf:CancelCase"])
    assert bench.again("main").fail("t", "gone").do("fix/mend").case.status == "cancelled"
