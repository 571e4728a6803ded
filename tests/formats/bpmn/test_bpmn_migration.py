"""Open cases move to a model that has gained or lost boundary events and event sub-processes."""

from datetime import timedelta

import pytest
from formats.bpmn.modelling import (
    boundary,
    do,
    el,
    flows,
    item,
    model,
    on,
    tasks,
    timer,
    todo,
    undone,
)

NUDGED = boundary("daily", "a", timer("timeCycle", "R2/P1D"), False), tasks("nudge")
NUDGED += (flows("daily nudge"),)
STOPPED = boundary("stop", "a", on("message")), tasks("tidy"), flows("stop tidy")
TWICE = "<multiInstanceLoopCharacteristics><loopCardinality>2</loopCardinality>"
TWICE += "</multiInstanceLoopCharacteristics>"


def handler(id, interrupts):
    start = el("startEvent", id, on("message"), isInterrupting=str(interrupts).lower())
    inside = start, tasks(f"on_{id}"), flows(f"{id} on_{id}")
    return el("subProcess", f"{id}_handler", *inside, triggeredByEvent="true")


def launched(bench, *body):
    bench.engine.load(model(bench, *body))
    return bench.again("p")


def moved(bench, run, *body, **options):
    bench.engine.load(model(bench, *body))
    [result] = bench.engine.migrate("p", cases=[run.id], **options)
    return result.reason


def test_a_new_event_sub_process_listens_and_one_that_is_gone_does_not(bench):
    run = launched(bench, tasks("a"), handler("old", False))
    assert moved(bench, run, tasks("a"), handler("new", False)) is None
    assert not bench.engine.send("old", run.id)
    assert bench.engine.send("new", run.id)
    assert do(run, "a", "on_new") == []
    assert bench.engine.case(run.id).status == "completed"


def test_a_scope_that_was_interrupted_gains_no_listener(bench):
    run = launched(bench, tasks("a"), handler("halt", True))
    bench.engine.send("halt", run.id)
    assert moved(bench, run, tasks("a"), handler("halt", True), handler("new", False)) is None
    assert not bench.engine.send("new", run.id)


@pytest.mark.parametrize(
    "work",
    [tasks("a"), el("userTask", "a", TWICE), el("subProcess", "a", tasks("inner"))],
    ids=["task", "instances", "sub-process"],
)
def test_open_work_gains_and_loses_boundary_events(bench, work, tmp_path):
    engine, plain = bench.engine, (work, tasks("b"), flows("a b"))
    run = launched(bench, *plain)
    ids = [each.id for each in engine.items(case=run.id)]
    engine.start(ids[0], actor="ann")
    assert moved(bench, run, *plain, *NUDGED) is None
    assert all(engine.item(id).path.startswith("a/a") for id in ids)
    bench.clock.advance(timedelta(days=1))
    engine.run()
    do(run, "nudge")
    assert moved(bench, run, *plain, *NUDGED, *STOPPED) is None
    assert "'stop'" in str(engine.why(run.id)).replace("stop.wait", "stop")
    assert moved(bench, run, *plain) is None
    assert engine.item(ids[0]).actor == "ann"
    assert engine.stats().timers == 0
    assert moved(bench, run, *plain, *STOPPED) is None
    assert engine.verify()
    for id in ids:
        engine.complete(id, actor="ann")
    assert todo(run) == ["b"]
    for format in ("xes", "ocel"):
        engine.export(format, tmp_path / format)


def test_a_new_boundary_event_interrupts_after_a_restart(bench):
    run = launched(bench, tasks("a"))
    assert moved(bench, run, tasks("a"), *STOPPED) is None
    bench.reopen()
    assert bench.engine.send("stop", run.id)
    assert [each.task for each in bench.engine.items()] == ["tidy"]


def test_renaming_an_element_covers_the_nodes_around_it(bench):
    run = launched(bench, tasks("a"), *STOPPED)
    id, renamed = item(run, "a").id, "".join((tasks("a"), *STOPPED)).replace('"a"', '"z"')
    assert moved(bench, run, renamed, rename={"a": "z"}) is None
    assert bench.engine.item(id).path == "z/z"
    assert bench.engine.send("stop", run.id)
    assert todo(run) == ["tidy"]


def test_a_deadline_is_not_begun_again(bench):
    late = tasks("a"), boundary("late", "a", timer("timeDuration", "P3D"))
    assert "deadline would begin again" in moved(bench, launched(bench, *late), *late, *NUDGED)


def test_work_that_may_be_undone_keeps_its_path(bench):
    work = el("subProcess", "a", undone("book", "unbook"), tasks("pay"), flows("book pay"))
    do(run := launched(bench, work), "book")
    assert "may have to be undone" in moved(bench, run, work, *STOPPED)


@pytest.mark.parametrize(("before", "after"), [((), STOPPED), (STOPPED, ())])
def test_completed_work_is_still_undone(bench, before, after):
    throw = el("intermediateThrowEvent", "undo", on("compensate"))
    body = undone("a", "unbook"), tasks("b"), throw, flows("a b undo")
    do(run := launched(bench, *body, *before), "a")
    assert moved(bench, run, *body, *after) is None
    assert do(run, "b") == ["unbook"]
