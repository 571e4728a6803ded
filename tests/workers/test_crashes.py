"""Whatever is killed, each item is completed exactly once. The bench verifies at the end."""

import os
import signal

from support import Run
from workers.cluster import PASSWORD, kill, until
from workers.nets import done, job, launch, reports_queue, tally


def test_a_killed_worker_loses_its_item_and_a_slow_one_keeps_it(bench, cluster, dispatch):
    bench.load(job())
    cluster.worker(concurrency=2)
    dispatch(seconds=3)
    slow = launch(bench.engine, "hold-slow")
    until(cluster.calls)
    steps = slow.case.steps
    killed = launch(bench.engine, "hold")
    [(_, item, process)] = until(lambda: cluster.calls("hold"))
    os.kill(int(process), signal.SIGKILL)
    until(lambda: len(cluster.calls("hold")) == 2)
    assert cluster.calls("hold")[1][1] == item
    assert slow.case.steps == steps  # it has outlasted a lease, and heartbeats are not history
    cluster.let_go("hold")
    cluster.let_go("hold-slow")
    until(lambda: done(slow, killed))
    assert (tally(slow), tally(killed)) == ((1, 0, 0), (1, 0, 1))


def test_a_worker_that_is_stopped_uses_up_nothing(bench, cluster, dispatch):
    bench.load(job())
    worker = cluster.worker()
    dispatch()
    run = launch(bench.engine, "hold")
    [(_, _, process)] = until(cluster.calls)
    os.kill(int(process), signal.SIGTERM)  # as a service manager does to each process
    until(lambda: len(cluster.calls()) == 2)
    os.killpg(worker.pid, signal.SIGINT)  # Ctrl-C
    cluster.let_go("hold")
    assert worker.wait(60) == 0
    until(lambda: done(run))
    assert tally(run) == (1, 0, 0)


def test_work_resumes_when_redis_comes_back_empty(bench, cluster, dispatch, caplog):
    engine = bench.engine
    bench.load(job())
    cluster.worker()
    dispatch(seconds=3)
    runs = [launch(engine, "hold")]
    until(cluster.calls)
    runs += [launch(engine) for _ in range(3)]
    until(lambda: len(cluster.queued()) == 3)

    kill(cluster.redis)
    cluster.let_go("hold")
    [problem] = until(lambda: engine.health().problems)
    assert "broker cannot be reached" in problem and not engine.health()
    runs.append(launch(engine))
    assert "broker" in runs[-1].why

    cluster.start_redis()
    until(lambda: done(*runs) and engine.health())
    assert [tally(run) for run in runs] == [(1, 0, 0)] * 5
    assert len(cluster.calls()) == 5
    assert PASSWORD not in caplog.text + problem


def test_a_broker_that_hangs_costs_no_lease(bench, cluster, dispatch):
    bench.load(job())
    cluster.worker()
    dispatch(seconds=2)
    run = launch(bench.engine, "hold")
    until(cluster.calls)
    cluster.client.client_pause(2500)
    cluster.client.ping()
    cluster.let_go("hold")
    until(lambda: done(run))
    assert tally(run) == (1, 0, 0)


def test_a_ticket_that_is_lost_in_a_busy_queue_is_sent_again(bench, cluster, dispatch):
    from kgwf.workers.broker import make_app

    bench.load(job())
    dispatch(seconds=2)
    lost, later = launch(bench.engine, "lost"), launch(bench.engine, "hold")
    first, _ = until(lambda: len(found := cluster.queued()) == 2 and found)
    with make_app(cluster.url) as app:  # others' tasks, which keep the queue long
        for _ in range(3):
            app.send_task("other", queue="kgwf")
    cluster.client.lrem("kgwf", 1, first)
    cluster.worker()
    until(lambda: any(lost.id.encode() in ticket for ticket in cluster.queued()))
    cluster.let_go("hold")
    until(lambda: done(lost, later))


def test_a_killed_engine_takes_up_its_results_and_sends_again(bench, cluster):
    bench.load(job())
    ids = [launch(bench.engine, how).id for how in ("hold", "plain", "plain", "hold-last")]
    bench.engine.close()
    serve = ("--store", "store", "serve", "--port", 0, "--celery", cluster.url, "--route", "work=q")
    engine = cluster.kgwf(*serve)
    worker = cluster.worker("--queue", "q")
    until(lambda: cluster.calls() and len(cluster.queued("q")) == 3)
    kill(engine)
    cluster.client.delete("q")  # as if it had died between the commit and the dispatch
    cluster.let_go("hold")
    until(lambda: cluster.client.llen(reports_queue(bench)) and not cluster.client.hlen("unacked"))

    engine = cluster.kgwf(*serve)
    until(lambda: cluster.calls("hold-last"))
    engine.terminate()
    assert engine.wait(60) == 0
    kill(worker)
    assert len(cluster.calls()) == 4

    # Without Celery, the engine takes back what a worker still had.
    bench.reopen().handler("work")(lambda item: None)
    assert bench.engine.run() == 1
    assert [tally(Run(bench.engine, id)) for id in ids] == [(1, 0, 0)] * 3 + [(1, 0, 1)]


def test_a_claim_that_no_engine_answered_costs_nothing(bench, cluster, dispatch):
    run = bench.launch(job())
    dispatch(seconds=1)
    until(cluster.queued)
    dispatch.stop()
    cluster.worker()
    until(lambda: "no answer from the engine" in cluster.log and not cluster.client.hlen("unacked"))
    assert cluster.calls() == []
    dispatch()
    until(lambda: done(run))
    assert tally(run) == (1, 0, 0)
