"""The counters that the reader adds stay out of the model's data."""

from datetime import timedelta

from formats.bpmn.modelling import boundary, do, el, extended, flows, item, model, timer, todo

from kgwf.formats.converting import as_turtle
from kgwf.formats.sources import read_source


def ticking(id="tick"):
    start = el("startEvent", id, timer("timeCycle", "R2/PT1H"), isInterrupting="false")
    body = start + el("userTask", f"after_{id}") + flows(f"{id} after_{id}")
    return el("subProcess", f"on_{id}", body, triggeredByEvent="true")


def pass_hours(bench, hours):
    for _ in range(hours):
        bench.clock.advance(timedelta(hours=1))
        bench.engine.run()


def test_no_item_or_case_shows_a_counter(bench):
    cycle = boundary("nag", "work", timer("timeCycle", "R2/PT1H"), interrupts=False)
    tasks = el("serviceTask", "work") + el("userTask", "remind")
    path = model(bench, tasks, cycle, flows("nag remind"), ticking())
    run = bench.launch(path, {"a": 1})
    pass_hours(bench, 3)
    assert todo(run) == ["after_tick", "after_tick", "remind", "remind", "work"]
    assert [each.data for each in bench.engine.items(run.id)] == [{"a": 1}] * 5
    assert item(run, "work").inputs == []
    bench.engine.start(item(run, "work").id)
    assert item(run, "work").data == run.case.data == {"a": 1}
    (workflow,) = bench.engine.workflows()
    assert workflow.variables == workflow.inputs == []
    path.with_suffix(".ttl").write_text(as_turtle(read_source(path))[0])
    assert bench.engine.load(path.with_suffix(".ttl")).version == workflow.version


def test_counters_pass_neither_into_a_call_nor_out_of_it(bench):
    bench.engine.load(model(bench, el("userTask", "inner"), ticking("own"), id="q"))
    call = el("callActivity", "call", calledElement="q")
    run = bench.launch(model(bench, call, el("userTask", "last"), flows("call last"), ticking()))
    pass_hours(bench, 1)
    assert item(run, "inner").data == {}
    do(run, "after_own", "inner")
    pass_hours(bench, 3)
    assert todo(run) == ["after_tick", "after_tick", "last"]
    assert item(run, "last").data == run.case.data == {}


def test_a_variable_that_is_named_like_a_counter_is_the_users(bench):
    bench.engine.load(model(bench, el("userTask", "inner"), id="q"))
    value = extended("<camunda:value>7</camunda:value>")
    declared = el("dataObject", "d", value, name="count_boxes", itemSubjectRef="xsd:int")
    path = model(bench, declared, el("callActivity", "call", calledElement="q"), ticking())
    run = bench.launch(path, {"count_tick": 50})
    pass_hours(bench, 3)
    assert todo(run) == ["after_tick", "after_tick", "inner"]
    assert item(run, "inner").data == {"count_boxes": 7, "count_tick": 50}
    do(run, "inner", count_boxes=8)
    assert run.case.data == {"count_boxes": 8, "count_tick": 50}


def test_events_with_similar_ids_count_for_themselves(bench):
    run = bench.launch(model(bench, el("userTask", "work"), ticking("a-b"), ticking("a_b")))
    pass_hours(bench, 3)
    assert todo(run) == ["after_a-b", "after_a-b", "after_a_b", "after_a_b", "work"]
