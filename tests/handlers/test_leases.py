import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from kgwf import ConflictError, DataError, limits

pytestmark = pytest.mark.both_backends

MINUTE = timedelta(minutes=1)
NET = """:w a wf:Workflow ; wf:start :a .
:a a wf:Task ; wf:handler "a" ; wf:retry [ wf:attempts 2 ] ; wf:next wf:end ."""
WORKER = """
import signal, sys, threading, time
from kgwf import Engine

with Engine(sys.argv[1]) as engine:
    @engine.handler("a")
    def handle(item):
        print(item.idempotency_key, flush=True)
        if sys.argv[2] == "interrupts":
            time.sleep(0.2)  # for the main thread to fall asleep
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        sys.stdin.readline() if sys.argv[2] == "asks" else time.sleep(600)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: (engine.stop(), print("stopping", flush=True)))
    engine.work()
"""


@pytest.fixture
def worker(bench):
    """A process that has the store, and is in the middle of a handler."""
    started = []

    def start(manner="hangs"):
        bench.engine.close()
        command = [sys.executable, "-c", WORKER, bench.folder / "store", manner]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.local_only(reason="its worker is a process that opens the store itself")
def test_the_work_of_a_dead_process_is_taken_up_again(bench, worker, ending):
    run, seen = bench.launch(NET), []
    process, key = worker()
    process.send_signal(ending)
    process.wait(20)
    bench.reopen().handler("a")(seen.append)
    bench.engine.run()
    assert [(item.idempotency_key, item.attempt) for item in seen] == [(key, 1)]
    assert run.case.status == "completed"


@pytest.mark.local_only(reason="its worker is a process that opens the store itself")
def test_ctrl_c_ends_work_even_if_it_does_not_wake_the_main_thread(bench, worker):
    bench.launch(NET)
    process, _ = worker("interrupts")
    assert process.wait(20) == -signal.SIGINT
    bench.reopen()


@pytest.mark.local_only(reason="its worker is a process that opens the store itself")
def test_an_outside_worker_takes_it_up_too(bench, worker):
    bench.launch(NET)
    process, key = worker()
    process.kill()
    process.wait(20)
    assert [item.id for item in bench.reopen().lease(["a"], "other")] == [key]


@pytest.mark.local_only(reason="its worker is a process that opens the store itself")
def test_a_signal_handler_stops_work_cleanly(bench, worker):
    run = bench.launch(NET)
    process, _ = worker("asks")
    process.terminate()
    assert process.stdout.readline() == "stopping\n"
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.wait(20) == 0
    bench.reopen()
    assert run.case.status == "completed"


def test_a_lease_runs_out_and_its_late_result_is_refused(bench, clock):
    run = bench.launch(NET)
    [first] = bench.engine.lease(["a"], "one", duration=MINUTE)
    engine = bench.reopen()
    assert engine.lease(["a"], "two") == []
    engine.extend_lease(first.id, first.lease, 2 * MINUTE)
    clock.advance(MINUTE)
    assert engine.lease(["a"], "two") == []
    clock.advance(MINUTE)
    with pytest.raises(ConflictError, match="too late"):
        engine.complete(first.id, lease=first.lease)
    [second] = engine.lease(["a"], "two")
    with pytest.raises(ConflictError, match="too late"):
        engine.fail(first.id, "x", lease=first.lease)
    assert (second.id, second.attempt) == (first.id, 1)
    engine.complete(second.id, lease=second.lease)
    assert run.case.status == "completed"


def test_an_item_that_keeps_losing_its_workers_fails(bench, clock):
    run = bench.launch(NET)
    for _ in range(limits.LOST_LEASES):
        assert len(bench.engine.lease(["a"], "one", duration=MINUTE)) == 1
        clock.advance(MINUTE)
    assert bench.reopen().lease(["a"], "one") == []
    assert [incident.code for incident in run.case.incidents] == ["WorkerLost"]
    bench.engine.resolve(run.id)
    assert len(bench.engine.lease(["a"], "one")) == 1


def test_giving_an_item_back_costs_nothing(bench):
    bench.launch(NET)
    for _ in range(limits.LOST_LEASES + 1):
        [item] = bench.engine.lease(["a"], "one", limit=5)
        bench.engine.end_lease(item.id, item.lease)
    assert (item.attempt, bench.engine.stats().timers) == (1, 0)


def test_waiting_for_a_lease_ends_with_the_first_item(bench):
    bench.load(NET)
    assert bench.engine.lease(["a"], "one", wait=MINUTE / 6000) == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bench.engine.lease, ["a"], "one", wait=MINUTE / 2)
        run = bench.again("w")
        assert [item.case for item in waiting.result(20)] == [run.id]


@pytest.mark.parametrize(
    "bad",
    [
        {"handlers": "a"},
        {"handlers": None},
        {"worker": "kgwf"},
        {"duration": 0 * MINUTE},
        {"limit": 0},
        {"wait": 5},
    ],
)
def test_a_bad_request_leases_nothing(bench, bad):
    run = bench.launch(NET)
    with pytest.raises(DataError):
        bench.engine.lease(**{"handlers": ["a"], "worker": "one"} | bad)
    with pytest.raises(DataError):
        bench.engine.end_lease(run.item("a").id, None)
    assert run.item("a").status == "enabled"
