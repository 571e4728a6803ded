import time
from datetime import timedelta

import pytest
from support import MONDAY

from kgwf import ConflictError, TaskError
from kgwf.store import Delta
from kgwf.vocab import CASE, WF

SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)


def net(more=""):
    caught = ":caught a wf:Task ; wf:next wf:end ." * (":caught" in more)
    return f"""
    :w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "n" ; wf:type xsd:integer ] .
    :a a wf:Task ; wf:handler "a" ; {more} wf:next :b .
    :b a wf:Task ; wf:next wf:end . {caught}"""


def failing(engine, calls, pause=0):
    @engine.handler("a")
    def handle(item):
        calls.append(item)
        time.sleep(pause)
        raise TaskError("down", "no answer")

    return engine


def test_the_count_of_attempts_survives_restarts(bench, clock):
    run, calls = bench.launch(net('wf:retry [ wf:attempts 3 ; wf:delay "PT1S" ] ;')), []
    for _ in range(5):
        failing(bench.reopen(), calls).run()
        clock.advance(SECOND)
    assert [(item.attempt, item.id) for item in calls] == [(n, calls[0].id) for n in (1, 2, 3)]
    assert [(e.at - MONDAY).seconds for e in run.events("TaskFailed")] == [0, 1, 3]
    assert run.case.incidents[0].message == "'a' failed after 3 attempts with 'down': no answer"


def test_jitter_spreads_retries_within_its_share(bench, clock):
    bench.load(net('wf:retry [ wf:delay "PT100S" ; wf:jitter 0.5 ] ;'))
    bench.engine.launch_many("w", [{}] * 40)
    engine, calls, counts = bench.engine, [], []
    for seconds in (0, 49, 26, 25):
        clock.advance(seconds * SECOND)
        failing(engine, calls).run()
        counts.append(len(calls))
    assert 40 == counts[0] == counts[1] < counts[2] < counts[3] == 80


def test_back_off_does_not_overflow(bench, clock):
    policy = 'wf:retry [ wf:attempts 9 ; wf:factor 1e100 ; wf:maxDelay "PT1M" ] ;'
    run, calls = bench.launch(net(policy)), []
    for _ in range(9):
        failing(bench.engine, calls).run()
        clock.advance(MINUTE)
    assert (len(calls), len(run.case.incidents)) == (9, 1)


NESTED = """
:w a wf:Workflow ; wf:start :outer .
:outer a wf:Task ; wf:subnet :n ; wf:next wf:end ; wf:onError [ wf:code "x", "y" ; wf:to :far ] .
:far a wf:Task ; wf:next wf:end .
:n a wf:Net ; wf:start :a .
:a a wf:Task ; wf:next wf:end ; wf:retry [ wf:attempts 2 ] ;
    wf:onError [ wf:code "x" ; wf:to :near ] .
:near a wf:Task ; wf:next wf:end ."""


@pytest.mark.parametrize(("code", "left"), [("x", ["outer/near"]), ("y", ["far"]), ("z", [])])
def test_a_failure_is_retried_then_caught_by_the_nearest_route(bench, code, left):
    run = bench.launch(NESTED).fail("outer/a", code)
    item = run.item("outer/a")
    bench.reopen()
    assert run.fail("outer/a", code).open == left
    assert len(run.case.incidents) == (not left)
    with pytest.raises(ConflictError, match=rf"at 2030-01-07 09:00:00 UTC.*failed.*'{code}'"):
        bench.engine.complete(item.id)


@pytest.mark.parametrize("fast", [False, True])
def test_a_failed_instance_is_caught_when_the_others_have_ended(bench, fast):
    more = f"wf:forEach [ wf:count 2 ; wf:failFast {str(fast).lower()} ] ;"
    run = bench.launch(net(more + "wf:onError [ wf:to :caught ] ;")).fail("a[1]", "x")
    bench.reopen()
    assert (run if fast else run.do("a[2]")).open == ["caught"]


def test_an_incident_is_listed_mended_and_retried(bench):
    run = bench.launch(net(), {"n": 0})
    bench.engine.handler("a")(handler := lambda item: 1 / item.data["n"] and None)
    bench.engine.run()
    engine = bench.reopen()
    [incident] = engine.incidents()
    assert (incident.code, incident.path, incident.at) == ("ZeroDivisionError", "a", MONDAY)
    engine.handler("a")(handler)
    assert (engine.run(), engine.items()) == (0, [])
    engine.set_data(incident.item, {"n": 1})
    engine.resolve(incident.id)
    engine.run()
    assert (run.open, engine.incidents()) == (["b"], [])
    with pytest.raises(ConflictError, match="no open incident"):
        engine.resolve(run.id)


@pytest.mark.parametrize(
    ("terms", "path", "seen"),
    [
        ("", "a", {"n": 5}),
        ("wf:input () ;", "a", {}),
        ('wf:input [ wf:name "n" ; wf:value "?n + 1" ] ;', "a", {"n": 6}),
        ('wf:forEach [ wf:count 1 ; wf:as "i" ] ;', "a[1]", {"n": 5, "i": 1}),
        (
            """wf:inOrder true ; wf:input [ wf:name "n" ; wf:value "?n + 1" ; wf:order 1 ] ,
                [ wf:name "twice" ; wf:value "?n * 2" ; wf:order 2 ] ;""",
            "a",
            {"n": 6, "twice": 12},
        ),
        (
            """wf:forEach [ wf:count 1 ; wf:position "k" ] ;
                wf:input [ wf:name "sum" ; wf:value "?n + ?k" ] ;""",
            "a[1]",
            {"k": 1, "sum": 6},
        ),
    ],
)
def test_mending_the_cases_data_is_enough_for_a_retry(bench, terms, path, seen):
    run = bench.launch(net(terms), {"n": 0}).fail(path, "x")
    bench.engine.set_data(run.id, {"n": 5})
    bench.engine.resolve(run.id)
    bench.reopen()
    assert run.item(path).data == seen


def test_a_retried_instance_keeps_its_number_among_undeclared_variables(bench):
    numbered = net('wf:forEach [ wf:count 1 ; wf:position "k" ] ;') + ":w wf:undeclared true ."
    run = bench.launch(numbered).fail("a[1]", "x")
    bench.engine.resolve(run.id)
    assert run.item("a[1]").data == {"k": 1}


def test_an_incident_is_skipped(bench):
    run = bench.launch(net()).fail("a", "x")
    bench.engine.resolve(run.id, "skip")
    assert (run.open, run.case.incidents) == (["b"], [])


def test_cancelling_the_last_branch_leaves_a_deadlock_to_cancel(bench):
    run = bench.launch(net()).fail("a", "x")
    bench.engine.resolve(run.id, "cancel")
    assert [incident.cause for incident in run.case.incidents] == ["deadlock"]
    bench.engine.resolve(run.id, "cancel")
    assert run.case.status == "cancelled"


def test_a_deadline_ends_an_incident(bench, clock):
    run = bench.launch(net('wf:timer [ wf:after "PT1M" ; wf:onExpiry :caught ] ;')).fail("a", "x")
    clock.advance(MINUTE)
    bench.engine.run()
    assert (run.open, run.case.incidents) == (["caught"], [])


def test_a_damaged_case_stops_neither_the_others_nor_start_up(bench):
    damaged = bench.launch(net('wf:timer [ wf:after "PT1M" ; wf:onExpiry :caught ] ;'))
    sound = bench.again("w")
    graph = CASE + damaged.id
    line = [f"<{graph}> <{WF}status> <{WF}Running>"]
    bench.engine._core.store.append([Delta(graph, removed=line)])
    engine = bench.reopen()
    engine.handler("a")(lambda item: None)
    engine.run()
    bench.clock.advance(MINUTE)
    engine.run()
    assert [(item.case, item.task) for item in engine.items()] == [(sound.id, "b")]
    assert "1 damaged" in engine.health().problems[0]
    engine._core.store.append([Delta(graph, line)])
    bench.reopen()


BREAKER = 'wf:breaker [ wf:failures 3 ; wf:resetAfter "PT1M" ] ;'


def test_a_breaker_opens_and_one_trial_reopens_or_closes_it(bench, clock):
    bench.load(net(BREAKER))
    last, calls = bench.engine.launch_many("w", [{}] * 10)[-1], []
    failing(bench.engine, calls, 0.005).run()
    assert (len(calls), len(bench.engine.items())) == (3, 7)
    engine = failing(bench.reopen(), calls, 0.005)
    assert (engine.run(), bool(engine.health())) == (0, False)
    assert "breaker is open" in engine.why(last.id)[0].message
    clock.advance(MINUTE)
    assert (engine.run(), engine.run(), len(engine.incidents())) == (1, 0, 4)
    clock.advance(MINUTE)
    engine.handler("a")(lambda item: None)
    assert (engine.run(), bool(engine.health())) == (6, True)


def test_a_breaker_counts_only_failures_in_a_row(bench):
    bench.load(net(BREAKER))
    for code in ("x", "x", None, "x", "x"):
        run = bench.again("w")
        run.fail("a", code) if code else run.do("a")
    bench.again("w")
    assert len(bench.engine.lease(["a"], "one")) == 1


def test_an_open_breaker_holds_up_no_other_task_and_lends_one_trial_at_a_time(bench, clock):
    bench.load(net(BREAKER))
    for run in [bench.again("w") for _ in range(5)][:3]:
        run.fail("a", "x")
    other = bench.launch(
        ':v a wf:Workflow ; wf:start :c . :c a wf:Task ; wf:handler "a" ; wf:next wf:end .'
    )
    [item] = bench.engine.lease(["a"], "one", limit=9)
    assert bench.engine.complete(item.id).case == other.id
    for _ in range(2):  # the first trial's worker vanishes
        clock.advance(MINUTE)
        assert len(bench.engine.lease(["a"], "one", limit=9, duration=MINUTE)) == 1
        assert bench.engine.lease(["a"], "two") == []
