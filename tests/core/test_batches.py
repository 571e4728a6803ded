"""A batch of commands postpones Python's collector, and leaves it as it was."""

import gc

import pytest

from kgwf import DataError

NET = ":net a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ."


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_as_it_was_for_subscribers_and_after_a_refusal(bench, enabled):
    bench.load(NET)
    engine, seen = bench.engine, []
    engine.on("CaseLaunched", lambda _: seen.append(gc.isenabled()))
    (gc.enable if enabled else gc.disable)()
    try:
        engine.launch_many("net", [{}])
        with pytest.raises(DataError):
            engine.complete_many({engine.items()[0].id: {"unknown": 1}})
        seen.append(gc.isenabled())
    finally:
        gc.enable()
    assert seen == [enabled, enabled]
