from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
from support import MONDAY

from kgwf import ConflictError, DataError, Duration, Iri, NotFoundError, limits
from kgwf.core.codec import freeze, thaw

pytestmark = pytest.mark.both_backends

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def chain(*tasks, more=""):
    flows = zip(tasks, [*(f":{task}" for task in tasks[1:]), "wf:end"], strict=True)
    nodes = " ".join(f":{task} a wf:Task ; wf:next {next} ." for task, next in flows)
    return f":w a wf:Workflow ; wf:start :{tasks[0]} . {nodes} {more}"


def variable(terms):
    return f':w wf:variable [ wf:name "x" ; {terms} ] .'


def test_a_suspended_item_holds_up_no_other(bench):
    run = bench.launch(chain("a", more=":a wf:forEach [ wf:count 2 ] ."))
    item = run.item("a[1]")
    bench.engine.suspend(item.id)
    assert bench.reopen().items(status="suspended")[0].id == item.id
    bench.engine.suspend(run.do("a[2]").id)
    bench.engine.resume(run.id)
    assert run.open == []
    bench.engine.resume(item.id)
    assert run.do("a[1]").case.status == "completed"


def test_the_cap_counts_every_open_case(bench):
    run = bench.launch(chain("a"))
    bench.engine.launch("w", key="k", after=DAY)
    engine = bench.reopen(max_open_cases=3)
    with pytest.raises(ConflictError, match="cap"):
        engine.launch_many("w", [{}, {}])
    engine.suspend(engine.launch("w").id)
    assert engine.launch("w", key="k").status == "scheduled"
    with pytest.raises(ConflictError, match="cap"):
        engine.launch("w")
    run.do("a")
    assert engine.launch("w").status == "running"


def test_a_command_with_a_key_happens_once(bench):
    bench.load(chain("a", "b", more=variable("wf:type xsd:decimal")))
    with ThreadPoolExecutor(4) as pool:
        cases = list(pool.map(bench.engine.once("k").launch, "wwww", [{"x": Decimal("1.5")}] * 4))
    assert cases == bench.engine.cases() * 4
    [item] = bench.engine.items()
    with pytest.raises(DataError):
        bench.engine.once("c").complete(item.id, {"y": 1})
    receipt = bench.engine.once("c").complete(item.id)
    assert bench.reopen().once("c").complete(item_id=item.id) == receipt
    with pytest.raises(ConflictError, match="another command"):
        bench.engine.once("c").cancel(item.case)


def test_a_key_is_remembered_for_its_days_and_then_leaves_the_store(bench, clock):
    bench.load(chain("a"))
    first = bench.engine.once("k").launch("w")
    clock.advance(limits.REMEMBERED_DAYS * DAY - HOUR)
    assert bench.reopen().once("k").launch("w") == first
    clock.advance(HOUR)
    assert bench.engine.once("k").launch("w").id != first.id
    clock.advance((limits.REMEMBERED_DAYS + 1) * DAY)
    bench.engine.once("other").launch("w")
    assert len(bench.engine.query("SELECT ?key { ?key wf:digest ?digest }")) == 1


def test_opening_the_store_again_does_not_read_all_keys(bench, clock, monkeypatch):
    bench.load(chain("a"))
    bench.engine.once("k").launch("w")
    sweeps = []
    monkeypatch.setattr("kgwf.core.expiry.select", lambda *_, now: sweeps.append(now) or [])
    for _ in range(3):
        clock.advance(13 * HOUR)
        bench.reopen().run()
    assert sweeps == [MONDAY + 26 * HOUR]


def test_an_answer_keeps_its_types():
    moments = [date(2030, 1, 1), time(9, tzinfo=UTC), datetime(2030, 1, 1), MONDAY, -HOUR]
    values = [*moments, Duration(1, DAY), Iri("a:b"), Decimal("1.10"), 0.1, True, 2**70, None]
    again = thaw(freeze({"dict": values}))["dict"]
    assert [(type(each), each) for each in again] == [(type(each), each) for each in values]


def test_no_member_of_a_dict_is_lost_to_another_whose_key_is_spelt_alike(bench):
    bench.load(chain("a", more=':w wf:variable [ wf:name "extra" ; wf:type rdf:JSON ] .'))
    with pytest.raises(DataError, match="strings"):
        bench.engine.launch("w", {"extra": {1: "a", "1": "b"}})
    assert bench.engine.launch("w", {"extra": {"1": "b"}}).data == {"extra": {"1": "b"}}


def test_stats_and_health(bench):
    bench.launch(chain("a", more=':w wf:timeout "P1D" .')).do("a")
    bench.again("w").fail("a", "x")
    bench.again("w")
    stats = bench.reopen().stats()
    assert (stats.cases["completed"], stats.cases["running"]) == (1, 2)
    assert (stats.items, stats.timers, stats.incidents, stats.steps) == (1, 2, 1, 5)
    assert bench.engine.health()


def migrated(bench, net, **options):
    bench.load(net)
    results = bench.engine.migrate("w", **options)
    bench.reopen()
    return [result.reason for result in results]


def test_migration_moves_the_cases_that_fit_and_is_history(bench):
    at_a, at_b = bench.launch(chain("a", "b")).start("a"), bench.again("w").do("a")
    old, item = at_a.case.version, at_a.item("a")
    for dry_run in (True, False):
        assert at_a.case.version == old
        reasons = migrated(bench, chain("a", "c"), dry_run=dry_run)
        assert set(reasons) == {
            None,
            "the token in 'a → b' has no place in the new version; "
            "if a node has a new name, give that with `rename`",
        }
    assert (at_b.case.version, at_a.item("a"), len(at_a.events("CaseMigrated"))) == (old, item, 1)
    assert at_a.do("a").open == ["c"]
    bench.engine.migrate("w", to=old, rename={"c": "b"})
    assert at_a.do("b").case.status == "completed"


def test_renaming_keeps_items_and_undo_records(bench):
    def net(a, b):
        undo = f":{a} wf:undo :undo . :undo a wf:Task . :{b} wf:onError [ wf:to :back ] ."
        back = f":back a wf:RoutingTask ; wf:compensates :{a} ; wf:next wf:end ."
        return chain(a, b, more=undo + back)

    run = bench.launch(net("a", "b")).do("a")
    item = run.item("b")
    assert migrated(bench, net("c", "d"), rename={"a": "c", "b": "d"}) == [None]
    assert run.item("d").id == item.id
    assert run.fail("d", "x").open == ["undo"]
    with pytest.raises(NotFoundError, match="nothing named 'e'"):
        bench.engine.migrate("w", rename={"a": "e"})


@pytest.mark.parametrize(
    ("net", "reason"),
    [
        (chain("a", "c"), "no task 'b'"),
        (chain("a", "b", "c", more=":b wf:forEach [ wf:count 2 ] ."), "changes the kind of 'b'"),
        (chain("a", "b", "c", more=variable("wf:type xsd:date")), "changes its type"),
        (
            chain("a", "b", "c", more=":a wf:next :x . :x a wf:Task ; wf:next :c .")
            + ":c wf:join wf:AND .",
            "can never end",
        ),
    ],
)
def test_a_case_that_does_not_fit_is_left_alone(bench, net, reason):
    run = bench.launch(chain("a", "b", "c", more=variable("wf:type xsd:integer")), {"x": 1})
    before = run.do("a").start("b").case
    assert reason in migrated(bench, net)[0]
    assert run.case == before


def test_a_value_that_no_variable_held_must_fit_the_new_one(bench):
    run = bench.launch(chain("a", more=":w wf:undeclared true ."), {"x": "5"})
    assert "changes its type" in migrated(bench, chain("a", more=variable("wf:type xsd:date")))[0]
    assert migrated(bench, chain("a", more=variable("wf:type xsd:integer"))) != [None]
    assert migrated(bench, chain("a", more=variable("wf:type xsd:string"))) == [None]
    assert run.case.data == {"x": "5"}


def test_a_tasks_own_variable_with_a_value_keeps_its_type(bench):
    own = """:a wf:variable [ wf:name "n" ; wf:type xsd:{} ] ;
        wf:input [ wf:name "n" ; wf:value "{}" ] ."""
    run = bench.launch(chain("a", more=own.format("string", "'5'")))
    bench.engine.start(run.item("a").id)
    (reason,) = migrated(bench, chain("a", more=own.format("integer", "5")))
    assert "the variable 'n' of 'a' has a value, and changes its type" in reason
    assert migrated(bench, chain("a", more=own.format("string", "'6'"))) == [None]


TIMER = ':a wf:timer [ wf:after "{}" ; wf:onExpiry wf:end ] .'


@pytest.mark.parametrize("started", [False, True])
def test_migration_adds_keeps_and_drops_a_deadline(bench, clock, started):
    run = bench.launch(chain("a", "b"))
    if started:
        run.start("a")
    for timer, deadline in [("PT1H", MONDAY + HOUR), ("P1D", MONDAY + HOUR), (None, None)]:
        migrated(bench, chain("a", "b", more=TIMER.format(timer) * bool(timer)))
        assert run.item("a").deadline == deadline


def test_migration_repeats_no_reminder_and_follows_a_changed_message(bench, clock):
    waits = ':a wf:reminder [ wf:after "PT1H" ] ; wf:awaits [ wf:message "{}" ] .'
    run = bench.launch(chain("a", more=waits.format("old")))
    clock.advance(HOUR)
    migrated(bench, chain("a", "b", more=waits.format("old")))
    assert (len(run.events("ReminderDue")), bench.engine.stats().timers) == (1, 0)
    migrated(bench, chain("a", "b", more=waits.format("new")))
    assert not bench.engine.send("old")
    assert bench.engine.send("new")


def test_migration_mends_a_guard_and_reaches_into_subnets_and_scheduled_cases(bench):
    def net(guard):
        return chain("sub", more=":sub wf:subnet :n .") + (
            f""":n a wf:Net ; wf:start :a . :b a wf:Task ; wf:next wf:end .
            :a a wf:Task ; wf:split wf:XOR ; wf:flow [ wf:when "{guard}" ; wf:to :b ] ;
                wf:otherwise wf:end ."""
        )

    run = bench.launch(net("1 / 0 > 0")).do("sub/a")
    bench.engine.launch("w", after=HOUR)
    assert migrated(bench, net("1 > 0")) == [None, None]
    bench.engine.resolve(run.id)
    assert run.open == ["sub/b"]
    bench.clock.advance(HOUR)
    bench.engine.run()
    assert {case.version for case in bench.engine.cases(status="running")} == {run.case.version}


@pytest.mark.parametrize("was, becomes", [("false", "true"), ("true", "false")])
def test_a_task_that_changes_wf_concurrent_is_done_once_for_its_token(bench, was, becomes):
    run = bench.launch(chain("a", "b", more=f":a wf:concurrent {was} ."))
    assert migrated(bench, chain("a", "b", more=f":a wf:concurrent {becomes} .")) == [None]
    assert [item.task for item in bench.engine.items()] == ["a"]
    assert [item.task for item in run.do("a").engine.items()] == ["b"]
    assert run.do("b").case.status == "completed"


@pytest.mark.parametrize("staffing", ["", ':a wf:role "clerk" .'])
def test_a_queued_item_is_only_offered_once_its_task_allocates_no_more(bench, staffing):
    run = bench.launch(chain("a", more=':a wf:role "clerk" ; wf:allocation wf:RoundRobin .'))
    assert migrated(bench, chain("a", more=staffing)) == [None]
    bench.engine.add_participant("ann", ["clerk"])
    bench.engine.run()
    assert [item.actor for item in bench.engine.items(actor="ann")] == [None]
    assert bench.engine.health().problems == []
    assert run.do("a", actor="ann").case.status == "completed"
