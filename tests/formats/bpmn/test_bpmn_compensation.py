"""Each run of a sub-process compensates its own work, though all runs have the same paths."""

import pytest
from formats.bpmn.modelling import boundary, do, el, flows, model, on, tasks, undone

START = el("startEvent", "s")
TWICE = el("standardLoopCharacteristics", "twice", loopMaximum=2)


@pytest.mark.parametrize("ways", [("s t y t",), ("s fork t y", "fork x t")], ids=["loop", "beside"])
def test_a_cancelled_transaction_leaves_the_work_of_one_that_completed(bench, ways):
    ends = el("endEvent", "ok"), el("endEvent", "no", on("cancel")), el("exclusiveGateway", "ask")
    inner = undone("a", "unA"), *ends, flows("a ask ok", "ask no")
    body = el("transaction", "t", *inner), boundary("off", "t", on("cancel")), tasks("x y z")
    rest = el("parallelGateway", "fork"), flows(*ways, "off z")
    run = bench.launch(model(bench, START, *body, *rest))
    if len(ways) == 2:
        do(run, "x")
    do(run, "a")
    do(run, "ask", choice="ok")
    do(run, "y", "a")
    assert do(run, "ask", choice="no") == ["unA"]
    assert do(run, "unA") == ["z"]


def test_the_handler_of_each_run_undoes_the_work_of_that_run(bench):
    steps = el("startEvent", "c", on("compensate")), tasks("tell")
    throw = el("intermediateThrowEvent", "t", on("compensate"))
    handler = el("subProcess", "h", *steps, throw, flows("c t tell"), triggeredByEvent="true")
    sub = el(
        "subProcess", "sub", TWICE, el("startEvent", "i"), undone("a", "unA"), flows("i a"), handler
    )
    end = el("endEvent", "undo", on("compensate"))
    run = bench.launch(model(bench, START, sub, end, flows("s sub undo")))
    assert do(run, "a", "a") == ["unA"]
    assert do(run, "unA") == ["tell"]
    assert do(run, "tell") == ["unA"]
    assert do(run, "unA", "tell") == []
