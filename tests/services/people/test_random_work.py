"""Whatever people do, no one holds too much, no queue waits needlessly, and four eyes hold."""

import random
from contextlib import suppress

import pytest
from support import FUZZ

from kgwf import ConflictError, ForbiddenError

NET = """:w a wf:Workflow ; wf:start :a .
:a a wf:Task ; wf:role "clerk" ; wf:allocation wf:RoundRobin ; wf:next :b, :c .
:b a wf:Task ; wf:role "clerk" ; wf:notBy :a, :c ; wf:allocation wf:ShortestQueue ; wf:next :d .
:c a wf:Task ; wf:role "clerk" ; wf:notBy :b ; wf:next :d .
:d a wf:Task ; wf:join wf:AND ; wf:sameActorAs :a ; wf:allocation wf:Random ; wf:next wf:end ;
    wf:starts wf:OnAllocation ."""
NAMES = ("ann", "bob", "cat", "dan")


@pytest.mark.parametrize("seed", range(FUZZ))
def test_fuzzed_work(bench, seed):
    lots = random.Random(seed)
    for name in NAMES:
        bench.engine.add_participant(name, ["clerk"], capacity=lots.randint(1, 2))
    bench.load(NET)
    for _ in range(12):
        bench.again("w")
    for turn in range(2_000):
        engine = bench.reopen() if turn == 100 else bench.engine
        if not (items := engine.items()) or (turn >= 250 and engine.cases(status="completed")):
            break
        item, name = lots.choice(items), lots.choice(NAMES)
        verb = lots.choice(["complete"] * 5 + ["start", "claim", "release", "reassign"])
        with suppress(ConflictError, ForbiddenError):
            if verb == "reassign":
                engine.reassign(item.id, name)
            else:
                getattr(engine, verb)(item.id, actor=item.actor or name)
        assert all(each.holds <= each.capacity for each in engine.participants())
        offers = {
            (i.id, i.case, i.task) for n in NAMES for i in engine.items(actor=n) if not i.actor
        }
        for id, case, task in offers:  # only what was given back may wait beside someone free
            released = any(e.type == "TaskReleased" and e.item == id for e in engine.history(case))
            assert task == "c" or released
    done = [{e.task: e.actor for e in run.events("TaskCompleted")} for run in bench.runs]
    done = [who for who in done if "d" in who]
    assert done
    assert all(who["d"] == who["a"] != who["b"] != who["c"] for who in done)
