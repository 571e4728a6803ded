"""Threads, a second process, and a process that is killed."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from kgwf import ConflictError, Engine, StoreError, limits

pytestmark = pytest.mark.both_journals
KILLS = int(os.environ.get("KGWF_KILLS", "3"))
NET = """
:net a wf:Workflow ; wf:start :each ; wf:variable [ wf:name "ys" ; wf:type rdf:JSON ] .
:each a wf:Task ; wf:forEach [ wf:count 4 ; wf:as "x" ; wf:collect "y" ; wf:into "ys" ] ;
    wf:next :last .
:last a wf:Task ; wf:next wf:end .
"""
WRITER = """
import os, sys
from kgwf import Engine
from kgwf.store import writer
writer.BATCH_BYTES, writer.JOURNAL_BYTES = 20_000, 100_000  # so that kills also hit these
engine = Engine(sys.argv[1], journal=sys.argv[2] or None)
while True:
    items = engine.items() or engine.items(case=engine.launch("net").id)
    outputs = {"y": items[0].data["x"]} if items[0].task == "each" else {}
    receipt = engine.complete(items[0].id, outputs)
    os.write(1, f"{receipt.case} {receipt.hash}\\n".encode())
"""


@pytest.fixture
def store(bench, tmp_path, journal):
    bench.engine.close()
    with Engine(tmp_path / "shared", journal=journal) as engine:
        engine.load(bench.file(NET))
    yield tmp_path / "shared"
    bench.reopen()


@contextmanager
def writer(store, journal):
    """A process that is writing, and a list that ends up with all that it has acknowledged."""
    log, acknowledged = store.parent / "acknowledged", []
    with log.open("w") as output:
        child = subprocess.Popen(
            [sys.executable, "-c", WRITER, store, journal or ""], stdout=output
        )
    try:
        while not log.stat().st_size:
            assert child.poll() is None
            time.sleep(0.005)
        yield child, acknowledged
        assert child.poll() is None
    finally:
        child.kill()
        child.wait()
    acknowledged += [tuple(line.split()) for line in log.read_text().splitlines()]


def test_a_killed_writer_leaves_every_acknowledged_step_and_no_half_step(
    store, journal, record_property
):
    record_property("kills", KILLS)
    chance = random.Random(1)
    for _ in range(KILLS):
        with writer(store, journal) as (_, acknowledged):
            time.sleep(chance.uniform(0, 0.15))
        with Engine(store, journal=journal) as engine:
            cases = {case for case, _ in acknowledged}
            assert set(acknowledged) <= {(c, r.hash) for c in cases for r in engine.receipts(c)}
            verification = engine.verify()
            assert (verification.differences, verification.steps) == ([], engine.stats().steps)
            assert len(engine.cases(status="running")) <= 1
            assert all(
                case.data == {"ys": [1, 2, 3, 4]} for case in engine.cases(status="completed")
            )


def test_a_second_process_is_told_who_holds_the_store(store, journal, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 0.05)
    with (
        writer(store, journal) as (child, _),
        pytest.raises(StoreError, match=f"process {child.pid} "),
    ):
        Engine(store, journal=journal)
    with Engine(store, journal=journal), pytest.raises(StoreError, match="already open"):
        Engine(store / ".." / store.name, journal=journal)


def test_threads_that_race_for_items_and_keys_do_each_thing_once(bench):
    bench.load(NET)
    engine, heard = bench.engine, []
    engine.on("*", lambda event: heard.append(event.id))

    def work(_):
        done = 0
        for key in range(10):
            case = engine.launch("net", key=str(key))
            while items := engine.items(case=case.id):
                with suppress(ConflictError):
                    item = items[-1]
                    engine.complete(item.id, {"y": item.data["x"]} if item.task == "each" else {})
                    done += 1
        return done

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, range(6))) == 50
    assert [case.data for case in engine.cases(status="completed")] == [{"ys": [1, 2, 3, 4]}] * 10
    assert heard == sorted(event.id for c in engine.cases() for event in engine.history(c.id))


def test_a_command_is_one_commit_and_is_synced_when_it_returns(bench):
    run = bench.launch(NET).do("each[1]", "each[2]", "each[3]")
    journal = bench.engine._core.store._current().journal
    before = journal.last
    run.do("each[4]", actor="ann")  # which starts it, ends the task, and enables the next
    store = bench.engine._core.store
    assert store._current().journal.last == before + 1
    assert (store.tables.state().head if store.is_shared else journal.synced) == journal.last
