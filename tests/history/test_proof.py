"""What a snapshot's root catches, and a chain alone cannot."""

import pytest
from support import EXAMPLES

import kgwf
from kgwf import Engine
from kgwf.store import Delta


def graph(id):
    return f"urn:kgwf:case:{id}"


def play(engine, amount, steps):
    engine.load(EXAMPLES / "invoice.ttl")
    id = engine.launch("invoice", {"amount": amount}, key="INV-1").id
    for _ in range(steps - 1):
        engine.complete(engine.items(case=id)[0].id)
    return id


def swap(engine, id, quads):
    lines = [str(quad.triple) for quad in quads]
    engine._core.store.append([Delta(graph(id), lines, clear=True)])
    engine._core.cases.drop(id)


@pytest.mark.parametrize(
    ("amount", "steps", "step", "told"),
    [
        (None, 0, None, "has lost it"),
        (5, 2, 3, "cut: it has 2 of the 3 steps"),
        (6, 3, 3, "rewritten"),
        (6, 4, 3, "rewritten"),
    ],
)
def test_a_forgery_with_sound_hashes_is_found(bench, clock, amount, steps, step, told):
    engine = bench.engine
    id = play(engine, 5, 3)
    root = engine.snapshot("sealed").root
    with Engine(None, clock) as forger:
        if steps:
            play(forger, amount, steps)
        swap(engine, id, forger._core.store.match(None, None, None, graph(id)))
    assert engine.verify()
    for against in ("sealed", root):
        [found] = engine.verify(against).differences
        assert (found.case, found.step) == (id, step)
        assert told in found.message


def test_cases_may_go_on_and_be_added(bench):
    id = play(bench.engine, 5, 2)
    snapshot = bench.engine.snapshot()
    bench.engine.cancel(id)
    bench.again("invoice", {"amount": 1})
    proof = bench.engine.verify(against="latest")
    assert (proof.ok, proof.cases, proof.snapshot, proof.removed) == (True, 2, snapshot, [])


def test_a_marker_does_not_excuse_a_history_that_was_cut_first(bench, clock):
    id = play(bench.engine, 5, 4)
    bench.engine.snapshot()
    with Engine(None, clock) as forger:
        play(forger, 5, 1)
        swap(bench.engine, id, forger._core.store.match(None, None, None, graph(id)))
    bench.engine.erase(id)
    assert [found.case for found in bench.engine.verify("latest").differences] == [id]


def test_an_unknown_snapshot_proves_nothing(bench):
    for against in ("latest", "", "0" * 64):
        with pytest.raises(kgwf.NotFoundError):
            bench.engine.verify(against)
