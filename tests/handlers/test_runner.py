import asyncio
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from kgwf import DataError, Engine, StoreError, TaskError
from kgwf.system.clock import SystemClock

PATIENCE = 20  # seconds; only a test that fails waits so long
HOUR = timedelta(hours=1)


def net(more=""):
    return f"""
    :w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "n" ; wf:type xsd:integer ] .
    :a a wf:Task ; wf:handler "a" ; wf:output "n" ; {more} wf:next wf:end ."""


def launch(bench, count, more=""):
    bench.load(net(more))
    bench.engine.launch_many("w", [{"n": n} for n in range(count)])
    return bench.engine


def completed(engine):
    return engine.stats().cases["completed"]


def signal_of(engine, event_type):
    seen = threading.Semaphore(0)
    engine.on(event_type, lambda event: seen.release())
    return lambda: seen.acquire(timeout=PATIENCE)


@pytest.fixture
def apart(bench):
    with ThreadPoolExecutor(8) as pool:
        yield pool.submit
        bench.engine.stop()


@pytest.mark.parametrize("asynchronous", [False, True])
def test_handlers_run_side_by_side_up_to_the_bound(bench, asynchronous):
    bench.reopen(workers=3)
    engine, inside, counts = launch(bench, 9), set(), []
    three = (asyncio if asynchronous else threading).Barrier(3)

    def plain(item):
        inside.add(item.id)
        three.wait(PATIENCE)
        counts.append(len(inside))
        inside.remove(item.id)

    async def awaiting(item):
        inside.add(item.id)
        await asyncio.wait_for(three.wait(), PATIENCE)
        counts.append(len(inside))
        inside.remove(item.id)

    engine.handler("a")(awaiting if asynchronous else plain)
    assert (engine.run(), completed(engine), max(counts)) == (9, 9, 3)


def test_other_threads_go_on_while_a_handler_runs(bench, apart):
    engine = launch(bench, 1)
    engine.handler("a")(lambda item: {"n": apart(engine.case, item.case).result(PATIENCE).steps})
    engine.run()
    assert engine.cases()[0].data == {"n": 2}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("pause", [0, 0.001])
def test_run_leaves_nothing_ready(bench, workers, pause):
    engine = bench.reopen(workers=workers)
    bench.load(net())
    engine.handler("a")(lambda item: time.sleep(pause) if pause else None)
    for _ in range(15):
        engine.launch_many("w", [{}] * 5)
        assert (engine.run(), engine.items()) == (5, [])


def test_several_threads_in_run_call_each_handler_once(bench, apart):
    engine, calls = launch(bench, 120), []
    engine.handler("a")(lambda item: calls.append(item.id) or time.sleep(item.data["n"] % 3 / 1000))
    assert sum(run.result(PATIENCE) for run in [apart(engine.run) for _ in range(6)]) == 120
    assert (len(calls), len(set(calls)), completed(engine)) == (120, 120, 120)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_handler_may_call_the_engine_and_run(bench, apart, workers, asynchronous):
    bench.reopen(workers=workers)
    engine = launch(bench, 1)

    def plain(item):
        if item.data["n"] < 3:
            engine.launch("w", {"n": item.data["n"] + 1})
        engine.run()

    async def awaiting(item):
        plain(item)

    engine.handler("a")(awaiting if asynchronous else plain)
    assert (apart(engine.run).result(PATIENCE), completed(engine)) == (4, 4)


@pytest.mark.parametrize("workers", [1, 4])
def test_a_subscriber_may_call_the_engine_and_run(bench, apart, workers):
    engine, seen = bench.reopen(workers=workers), []
    bench.load(net())
    engine.handler("a")(lambda item: None)
    engine.on("*", lambda event: seen.append(event.id) or engine.run())
    engine.on("CaseCompleted", lambda event: completed(engine) < 6 and engine.launch("w"))
    engine.on("TaskStarted", lambda event: 1 / 0)
    apart(engine.launch_many, "w", [{}, {}]).result(PATIENCE)
    assert (completed(engine) >= 6, engine.items(), seen) == (True, [], sorted(seen))


def test_a_subscriber_that_would_never_run_is_refused(bench):
    with pytest.raises(DataError, match="plain function"):
        bench.engine.on("*", asyncio.sleep)


def raising(error):
    def handler(item):
        raise error

    return handler


async def cancelled(item):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("handler", "code"),
    [
        (raising(TaskError("declined", "no \udc80 funds")), "declined"),
        (raising(KeyError("x")), "KeyError"),
        (raising(SystemExit(2)), "SystemExit"),
        (cancelled, "CancelledError"),
        (lambda item: 5, "InvalidOutput"),
        (lambda item: {"n": "many"}, "InvalidOutput"),
        (lambda item: {1: object()}, "InvalidOutput"),
    ],
)
@pytest.mark.both_backends
def test_whatever_goes_wrong_in_a_handler_is_an_incident_of_its_case_alone(bench, handler, code):
    engine = launch(bench, 3)
    engine.handler("a")(lambda item: handler(item) if item.data["n"] == 1 else None)
    engine.run()
    assert ([incident.code for incident in engine.incidents()], completed(engine)) == ([code], 2)


def test_after_ctrl_c_the_next_run_does_the_item_again(bench):
    bench.reopen(workers=1)
    engine, calls = launch(bench, 2), Counter()

    @engine.handler("a")
    def interrupted(item):
        calls[item.idempotency_key] += 1
        if item.data["n"] == 1 and calls[item.id] == 1:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        done = signal_of(engine, "CaseCompleted")
        engine.run()
    assert done()
    engine.run()
    assert (sorted(calls.values()), completed(engine)) == ([1, 2], 2)


def test_run_waits_for_a_worker_that_a_cancelled_item_still_holds(bench):
    bench.reopen(workers=2)
    engine, both = launch(bench, 3), threading.Barrier(2)

    @engine.handler("a")
    def handle(item):
        if item.data["n"] < 2:
            engine.cancel(item.case)
            both.wait(PATIENCE)
            time.sleep(0.05)

    assert (engine.run(), completed(engine)) == (3, 1)


def test_a_quick_handler_that_turns_slow_hands_back_its_batch(bench, monkeypatch):
    monkeypatch.setattr("kgwf.handlers.rounds.QUICK_SECONDS", 5)
    monkeypatch.setattr("kgwf.handlers.rounds.BATCH_SECONDS", 0.01)
    bench.reopen(workers=1)
    engine, calls, ended = launch(bench, 20), [], []
    engine.on("LeaseEnded", ended.append)
    engine.handler("a")(lambda item: calls.append(item.id) or time.sleep((len(calls) == 10) / 50))
    engine.run()
    assert (len(calls), completed(engine), bool(ended)) == (20, 20, True)


def test_the_caller_takes_quick_items_over_from_the_threads(bench, monkeypatch):
    monkeypatch.setattr("kgwf.handlers.rounds.QUICK_SECONDS", PATIENCE)
    monkeypatch.setattr("kgwf.handlers.rounds.BATCH_SECONDS", PATIENCE)
    monkeypatch.setattr("kgwf.handlers.runner.BATCH", 10)
    engine, threads = launch(bench, 300), []
    engine.handler("a")(lambda item: threads.append(threading.current_thread()))
    engine.run()
    assert set(threads[-100:]) == {threading.current_thread()}


def test_work_wakes_for_handlers_cases_timers_and_breakers(bench, apart, clock):
    policy = (
        """wf:retry [ wf:delay "PT1H" ] ; wf:breaker [ wf:failures 1 ; wf:resetAfter "PT3H" ] ;"""
    )
    engine = launch(bench, 1, policy)
    failed, retried, done = (
        signal_of(engine, type) for type in ("TaskFailed", "TaskRetried", "CaseCompleted")
    )
    working = apart(engine.work)
    engine.handler("a")(lambda item: {"n": 1 // (item.attempt - 1 + item.data["n"])})
    assert failed()
    clock.advance(HOUR)
    assert retried()
    clock.advance(2 * HOUR)
    assert done()
    engine.launch("w", {"n": 1})
    assert done()
    engine.stop()
    assert working.result(PATIENCE) == 4


def test_an_idle_engine_sleeps_until_its_timer(bench, apart):
    class CountingClock(SystemClock):
        looks = 0

        def now(self):
            self.looks += 1
            return super().now()

    clock = CountingClock()
    with Engine(clock=clock) as engine:
        engine.load(bench.file(net()))
        engine.launch("w", after=HOUR)
        engine.launch("w", after=timedelta(seconds=0.3))
        launched, threads = signal_of(engine, "CaseLaunched"), threading.active_count()
        clock.looks = 0
        apart(engine.work)
        assert launched()
        time.sleep(0.2)
        assert clock.looks < 60
        assert threading.active_count() <= threads + 1


@pytest.mark.parametrize("method", ["run", "work"])
def test_stop_lets_begun_handlers_finish_and_begins_no_more(bench, apart, method):
    bench.reopen(workers=1)
    engine = launch(bench, 3)
    engine.handler("a")(lambda item: engine.stop() or time.sleep(0.02))
    assert apart(getattr(engine, method)).result(PATIENCE) == 1
    assert [item.status for item in engine.items()] == ["enabled", "enabled"]
    engine.handler("a")(lambda item: None)
    engine.stop()
    assert (engine.work(), engine.run()) == (0, 2)


def test_stop_ends_every_thread_in_work(bench, apart):
    engine = launch(bench, 0)
    working = [apart(engine.work) for _ in range(4)]
    while len(engine._core.sleepers) < 4:
        time.sleep(0.001)
    engine.stop()
    assert [each.result(PATIENCE) for each in working] == [0] * 4


@pytest.mark.parametrize("method", ["run", "work"])
def test_closing_ends_a_run_and_its_items_are_done_again(bench, apart, method):
    engine, begun, release = launch(bench, 2), threading.Barrier(3), threading.Event()

    @engine.handler("a")
    def hangs(item):
        begun.wait(PATIENCE)
        release.wait(PATIENCE)

    running = apart(getattr(engine, method))
    begun.wait(PATIENCE)
    bench.reopen().handler("a")(lambda item: None)
    running.result(PATIENCE / 2)
    release.set()
    assert (bench.engine.run(), completed(bench.engine)) == (2, 2)
    with pytest.raises(StoreError, match="closed"):
        engine.run()


@pytest.mark.both_backends
def test_a_result_is_dropped_when_its_case_was_suspended_meanwhile(bench):
    engine, calls = launch(bench, 1), []

    @engine.handler("a")
    def handle(item):
        calls.append(item.id)
        if len(calls) == 1:
            engine.suspend(item.case)
            engine.resume(item.case)
        return {"n": len(calls)}

    engine.run()
    assert (engine.cases()[0].data, len(set(calls))) == ({"n": 2}, 1)
