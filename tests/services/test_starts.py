"""Cases that start by themselves, and signals."""

from datetime import UTC, datetime, timedelta

import pytest
import rdflib
from cli.inprocess import invoke
from support import MONDAY, PREFIXES

import kgwf
from kgwf import ConflictError, Engine, ManualClock, SpecError, limits
from kgwf.services.starts import due, signals

WAITS = ":t a wf:Task ; wf:next wf:end ."
ENDS = ":t a wf:RoutingTask ; wf:next wf:end ."
N = 'wf:variable [ wf:name "n" ; wf:type xsd:integer ]'
ROWS = 'wf:select "SELECT ?n { ?x ex:n ?n }"'
LISTENS = ':t a wf:Task ; wf:awaits [ wf:signal "go" ] ; wf:output "n" ; wf:next :u . '
LISTENS += ":u a wf:Task ; wf:next wf:end ."
NOW = timedelta()


class Site:
    def __init__(self, folder, now=MONDAY):
        self.folder, self.clock = folder, ManualClock(now)
        self.engine = Engine(folder / "store", self.clock)

    def load(self, on=None, body=WAITS, name="w"):
        starts = f"; wf:launchOn [ {on} ]" if on else ""
        path = self.folder / f"{name}.ttl"
        path.write_text(f"{PREFIXES} :{name} a wf:Workflow ; wf:start :t ; {N} {starts} . {body}")
        return self.engine.load(path)

    def reopen(self, **options):
        self.engine.close()
        self.engine = Engine(self.folder / "store", self.clock, **options)

    def run(self, **later):
        self.clock.advance(timedelta(**later))
        return self.engine.run()

    def know(self, *values):
        facts = "".join(f"ex:x ex:n {value} ." for value in values) + "ex:a ex:b ex:c ."
        self.engine.load_data(rdflib.Graph().parse(data=PREFIXES + facts), "facts")

    @property
    def numbers(self):
        return sorted(case.data["n"] for case in self.engine.cases())

    @property
    def times(self):
        launches = (self.engine.history(case.id)[0] for case in self.engine.cases())
        return sorted(f"{event.details['scheduledFor']:%d %H:%M}" for event in launches)


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.engine.close()


def test_a_schedule_launches_once_across_restarts_versions_pruning_and_a_step_back(
    site,
):
    site.load('wf:cron "0 10 * * *"', ENDS)
    assert site.engine.workflows()[0].next_launch == MONDAY + timedelta(hours=1)
    assert site.run(hours=1) == 1
    site.clock.advance(timedelta(days=3))
    site.load('wf:cron "0 10 * * *"', ENDS + ':t rdfs:label "new" .')
    site.reopen()
    site.run()
    assert site.times == ["07 10:00", "10 10:00"]
    site.run(minutes=1)
    site.engine.snapshot()
    site.engine.prune(NOW)
    site.clock = ManualClock(MONDAY)
    site.reopen()
    assert site.run(days=3, hours=2) == 0
    assert site.run(days=1) == 1


@pytest.mark.parametrize(
    ("cron", "day", "times"),
    [
        ("30 2 * * *", (3, 30), ["31 01:00"]),
        ("30 2 * * *", (10, 26), ["27 00:30"]),
        ("*/30 2 * * *", (10, 26), ["27 00:00", "27 00:30", "27 01:00", "27 01:30"]),
    ],
)
def test_clock_changes(site, cron, day, times):
    site.clock = ManualClock(datetime(2030, *day, 23, 45, tzinfo=UTC))
    site.reopen()
    site.load(f'wf:cron "{cron}" ; wf:timeZone "Europe/Berlin"')
    for _ in range(12):
        site.run(minutes=15)
    assert site.times == times


def test_catching_up_and_being_late_drop_no_time(site):
    site.load('wf:cron "0 * * * *" ; wf:catchUp true')
    assert site.run(hours=3) == 3
    site.load('wf:cron "30 * * * *"')
    site.load(None, ':t a wf:Task ; wf:handler "slow" ; wf:next wf:end .', "slow")
    site.engine.handler("slow")(lambda _: site.clock.advance(timedelta(hours=2)) and None)
    site.engine.launch("slow")
    site.run()
    assert len(site.engine.cases(workflow="w")) == 5


@pytest.mark.parametrize(
    ("on", "said"),
    [
        ('wf:cron "0 0 30 2 *"', "never be due"),
        ('wf:cron "0 0 */20 * 1#2"', "never be due"),
        ('wf:cron "daily"', "five fields"),
        ('wf:cron "0 9 * * *" ; wf:timeZone "Europe/Berlim"', "Europe/Berlin"),
        ('wf:cron "0 9 * * *" ; wf:signal "s"', "exactly one"),
        ('wf:message "m" ; wf:catchUp true', "goes with wf:cron"),
        ('wf:select "SELECT ?m { ?x ex:n ?m }"', "declare it"),
    ],
)
def test_a_start_that_cannot_work_is_refused(site, on, said):
    with pytest.raises(SpecError, match=said):
        site.load(on)


def test_a_message_launches_once_for_its_key_even_after_erasure(site):
    site.load('wf:message "m"')
    first = site.engine.send("m", "k", {"n": 1}, actor="ann")
    launch = site.engine.history(first.case)[0]
    assert (launch.actor, launch.details["launchedOn"]) == ("ann", "message")
    assert site.engine.send("m", "k", {"n": 1}).duplicate
    with pytest.raises(ConflictError, match="other data"):
        site.engine.send("m", "k", {"n": 2})
    site.engine.erase(first.case)
    assert site.engine.send("m", "k", {"n": 1}).duplicate
    assert site.numbers == []


def test_a_message_whose_launch_failed_is_found_by_its_key(site):
    site.load('wf:message "m"')
    site.reopen(max_open_cases=1)
    site.engine.launch("w")
    site.engine.pause_starts("w")
    site.engine.send("m", "k", {"n": 1})
    site.engine.resume_starts("w")
    site.run()
    assert [(each.code, each.key) for each in site.engine.incidents(key="k")] == [("Launch", "k")]
    assert site.engine.incidents(key="other") == []


def test_rows_launch_when_they_appear_and_a_new_version_repeats_none(site):
    site.know(1)
    site.load(ROWS)
    site.know(1, 2)
    site.reopen()
    site.load(ROWS.replace("?x", "?y") + " ; wf:catchUp true")
    assert site.numbers == [1, 2]
    site.know(1)
    site.know(1, 2)
    site.run()
    assert site.numbers == [1, 2, 2]
    assert site.engine.verify()


def test_a_row_that_comes_and_goes_around_a_kill_is_launched(site, monkeypatch):
    site.load(ROWS)
    with monkeypatch.context() as killed:
        killed.setattr(due, "after_knowledge", lambda core: None)
        site.know(1)
    site.reopen()
    site.know()
    assert site.numbers == [1]


def test_paused_starts_keep_what_comes(site):
    site.load(f'wf:cron "0 * * * *" ] , [ wf:message "m" ] , [ wf:signal "s" ] , [ {ROWS}')
    site.engine.pause_starts("w")
    assert site.engine.send("m").kept
    assert site.engine.signal("s").kept == 1
    site.know(1)
    site.reopen()
    assert site.run(hours=5) == 0
    site.engine.resume_starts("w")
    site.run()
    kinds = [site.engine.history(case.id)[0].details["launchedOn"] for case in site.engine.cases()]
    assert sorted(kinds) == ["cron", "message", "select", "signal"]
    assert "on cron" in site.engine.draw("w")


def test_a_launch_that_cannot_be_made_is_an_incident(site):
    site.reopen(max_open_cases=1)
    site.load(ROWS)
    site.know(1, 2, '"x"')
    site.reopen(max_open_cases=1)
    found = {incident.cause: incident for incident in site.engine.incidents()}
    assert "2 launches of 'w'" in site.engine.health().problems[0]
    with pytest.raises(ConflictError, match="cap"):
        site.engine.resolve(found["limit"].id)
    site.engine.complete(site.engine.items()[0].id)
    assert site.engine.resolve(found["limit"].id[:8]).action == "launch"
    site.engine.resolve(found["failure"].id, "cancel")
    assert (site.numbers, site.engine.incidents(), site.engine.health().ok) == ([1, 2], [], True)


@pytest.mark.parametrize(
    ("on", "task"),
    [
        (ROWS, 'wf:update "INSERT { ex:x ex:n ?m } WHERE { BIND (?n + 1 AS ?m) }"'),
        (
            ROWS,
            'wf:update "INSERT { ex:x ex:n ?m } WHERE { VALUES ?i {0 1} BIND (2*?n+?i AS ?m) }"',
        ),
        ('wf:signal "s"', 'wf:throws "s"'),
    ],
)
def test_a_workflow_that_starts_itself_runs_into_a_limit(site, monkeypatch, on, task):
    monkeypatch.setattr(limits, "CHAINED_LAUNCHES", 10)
    site.load(on, f"{ENDS} :t {task} .")
    site.know(1)
    site.engine.signal("s")
    site.run()
    count, incident = len(site.engine.cases()), site.engine.incidents()[0]
    assert count <= 13 and "endless loop" in incident.message
    site.run(seconds=limits.CHAIN_SECONDS)
    assert len(site.engine.cases()) == count
    site.engine.resolve(incident.id)
    assert len(site.engine.cases()) > count + 1


def test_a_signal_is_held_for_a_suspended_task_and_for_one_that_it_does_not_fit(site):
    site.load(None, LISTENS)
    engine = site.engine
    a, b, c = (engine.launch("w").id for _ in range(3))
    assert "the signal 'go'" in engine.why(a)[0].message
    engine.suspend(a)
    assert engine.signal("go", {"n": "x"}, case=b).waiting == 1
    engine.resolve(b)
    assert "cannot be taken" in engine.incidents()[0].message
    assert engine.signal("go", {"n": 1, "other": 2}, actor="ann").waiting == 3
    assert [engine.case(id).data.get("n") for id in (a, b, c)] == [None, 1, 1]
    site.reopen()
    site.engine.resume(a)
    assert (site.numbers, site.engine.incidents()) == ([1, 1, 1], [])
    assert site.engine.verify()


def test_a_signal_that_is_cut_short_goes_on_and_reaches_each_once(site, monkeypatch):
    site.load(
        None, LISTENS.replace(":u a wf:Task ;", ':u a wf:Task ; wf:awaits [ wf:signal "go" ] ;')
    )
    site.engine.launch_many("w", [{}] * 60)
    spread = signals.spread

    def interrupted(core, iri, most):
        spread(core, iri, 7)
        raise KeyboardInterrupt

    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(signals, "spread", interrupted)
        site.engine.signal("go")
    site.reopen()
    assert site.run() == 53
    assert [item.task for item in site.engine.items()] == ["u"] * 60


def test_a_migrated_task_waits_for_the_new_signal_and_a_task_throws_it(site):
    site.load(None, LISTENS)
    case = site.engine.launch("w").id
    site.load(None, LISTENS.replace('"go"', '"now"'))
    site.engine.migrate("w")
    assert site.engine.signal("go").waiting == 0
    site.load(None, ENDS + ':t wf:throws "now" .', "thrower")
    site.engine.launch("thrower")
    assert [item.task for item in site.engine.items(case=case)] == ["u"]
    assert site.engine.verify()


def test_cases_that_signal_each_other_for_ever_run_into_a_limit(site, monkeypatch):
    monkeypatch.setattr(limits, "FOLLOW_ON_STEPS", 5)
    loops = """:t a wf:RoutingTask ; wf:throws "go" ; wf:join wf:XOR ; wf:next :u .
        :u a wf:RoutingTask ; wf:awaits [ wf:signal "go" ] ; wf:split wf:XOR ;
            wf:flow [ wf:when "!BOUND(?n)" ; wf:to :t ] ; wf:otherwise wf:end ."""
    site.load(None, loops)
    site.engine.launch_many("w", [{}, {}])
    site.run()
    assert "endless loop" in site.engine.incidents()[0].message


def test_a_restored_store_goes_on_from_its_snapshot(site, tmp_path):
    site.load(f'wf:cron "0 10 * * *" ] , [ {ROWS}')
    site.know(1)
    site.run(hours=1)
    site.engine.snapshot()
    kgwf.restore(
        tmp_path / "store" / "snapshots", site.engine.snapshots()[-1].id, tmp_path / "copy"
    )
    with Engine(tmp_path / "copy", site.clock) as copy:
        assert (copy.run(), len(copy.cases())) == (0, 2)
        site.clock.advance(timedelta(days=1))
        assert copy.run() == 1


@pytest.mark.both_backends
def test_signals_and_failed_launches_through_either_back_end(bench, tmp_path):
    engine = bench.engine
    path = tmp_path / "w.ttl"
    starts = 'wf:launchOn [ wf:signal "s" ] , [ wf:cron "0 0 1 1 *" ]'
    path.write_text(f"{PREFIXES} :w a wf:Workflow ; wf:start :t ; {N} ; {starts} . {LISTENS}")
    engine.load(path)
    assert engine.workflows()[0].starts[0].next_at.month == 1
    assert engine.once("k").signal("s") == engine.once("k").signal("s")
    assert engine.signal("s", {"n": "x"}).kept == 1
    engine.resolve(engine.incidents()[0].id, "skip")
    assert engine.signal("go", {"n": 3}).waiting == 1
    assert [case.data for case in engine.cases()] == [{"n": 3}]


def test_a_row_may_hold_json_and_one_that_is_malformed_is_an_incident(site):
    site.load(
        ROWS.replace("?n", "?j"), WAITS + ':w wf:variable [ wf:name "j" ; wf:type rdf:JSON ] .'
    )
    site.know('"[1, 2.5]"^^rdf:JSON', '"{"^^rdf:JSON')
    assert [case.data for case in site.engine.cases()] == [{"j": [1, 2.5]}]
    assert "marked as rdf:JSON" in site.engine.incidents()[0].message


def test_a_query_without_an_answer_is_an_incident_and_loses_no_row(site, monkeypatch):
    def too_slow(store, query):
        raise kgwf.QueryError("it took too long")

    site.load(ROWS)
    with monkeypatch.context() as slow:
        slow.setattr(site.engine._core.asker, "answer", too_slow)
        site.know(1)
    (incident,) = site.engine.incidents()
    assert "too long" in incident.message
    site.engine.resolve(incident.id)
    assert (site.numbers, site.engine.incidents()) == ([1], [])


def test_a_failed_launch_does_not_bring_back_an_erased_case(site):
    site.load('wf:message "m"')
    site.engine.send("m", "k", {"n": "private"})
    site.engine.erase(site.engine.launch("w", key="k").id)
    assert site.engine.incidents() == []


def test_the_data_of_a_failed_launch_can_be_corrected(site):
    site.load('wf:message "m"')
    site.engine.send("m", "k", {"nn": 1}, actor="ann")
    [incident] = site.engine.incidents()
    with pytest.raises(kgwf.DataError, match="cannot give 'x'"):
        site.engine.set_data(incident.id, {"x": 1})
    site.engine.once("a").set_data(incident.id, {"n": 2}, actor="bob")
    site.engine.close()
    done = invoke(
        ["set-data", incident.id[:8], "--set", "nn=null", "--store", "store"], site.folder
    )
    assert done.status == 0, done.err
    site.reopen()
    case = site.engine.resolve(incident.id).case
    assert (site.numbers, site.engine.history(case)[0].actor) == ([2], "ann")
    assert site.engine.query("ASK { [] wf:operation 'set_data' ; wf:doneBy/wf:name 'bob' }")
