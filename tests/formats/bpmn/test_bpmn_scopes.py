"""What event sub-processes, instances and calls see of the scope around them."""

from datetime import timedelta

import pytest
from formats.bpmn.modelling import do, el, flows, model, on, tasks, timer, todo

START = el("startEvent", "s")
NAMED = el("message", "m", name="news") + el("signal", "g", name="alarm")


def handler(id, trigger, *body, interrupts=False):
    start = el("startEvent", f"{id}_start", trigger, isInterrupting=str(interrupts).lower())
    return el("subProcess", id, start, *body, triggeredByEvent="true")


def instances(*inner, **attributes):
    return el("userTask", "a", el("multiInstanceLoopCharacteristics", "mi", *inner, **attributes))


@pytest.mark.parametrize(("kind", "left"), [("error", ["c"]), ("escalation", ["a", "c"])])
def test_an_event_sub_process_catches_what_another_throws(bench, kind, left):
    thrower = handler(
        "x", on("message", messageRef="m"), el("endEvent", "e", on(kind)), flows("x_start e")
    )
    catcher = handler("y", on(kind), tasks("c"), flows("y_start c"))
    run = bench.launch(
        model(bench, START, tasks("a"), flows("s a"), thrower, catcher, beside=NAMED)
    )
    run.engine.send("news", run.id)
    assert todo(run) == left


def test_an_event_sub_process_does_not_catch_its_own_escalation(bench):
    again = tasks("c"), el("endEvent", "again", on("escalation")), flows("y_start c again")
    body = el("intermediateThrowEvent", "t", on("escalation")), tasks("a"), flows("s t a")
    run = bench.launch(model(bench, START, *body, handler("y", on("escalation"), *again)))
    assert do(run, "c") == ["a"]


@pytest.mark.parametrize("condition", ["${x == 'b'}", "${loopCounter == 1}"])
def test_a_completion_condition_reads_the_instance_that_has_ended(bench, condition):
    work = instances(
        f"<completionCondition>{condition}</completionCondition>",
        isSequential="true",
        camunda_collection="xs",
        camunda_elementVariable="x",
    )
    run = bench.launch(
        model(bench, START, work, tasks("z"), flows("s a z a")), {"xs": ["a", "b", "c"]}
    )
    for _ in range(2):
        assert do(run, "a") == ["a"]
        assert do(run, "a") == ["z"]
        do(run, "z")


@pytest.mark.parametrize(("count", "n"), [("${n / 2}", 4), ("${n}", "2")])
def test_a_cardinality_is_any_whole_number_and_numbers_the_input_item(bench, count, n):
    work = instances(f'<loopCardinality>{count}</loopCardinality><inputDataItem id="i"/>')
    run = bench.launch(model(bench, START, work, flows("s a")), {"n": n})
    assert sorted(each.data["i"] for each in run.engine.items(case=run.id)) == [0, 1]


def test_a_call_begins_at_the_plain_start_whatever_launched_its_caller(bench):
    def starts(id):
        return el("startEvent", f"{id}1") + el("startEvent", f"{id}2", on("signal", signalRef="g"))

    called = el("process", "q", starts("q"), tasks("plain other"), flows("q1 plain", "q2 other"))
    body = starts("p"), el("callActivity", "c", calledElement="q"), flows("p1 c", "p2 c")
    bench.load(model(bench, *body, beside=NAMED + called))
    run = bench.again("p", {"launchedBy": "alarm"})
    assert do(run, "plain") == []
    assert run.case.data["launchedBy"] == "alarm"


def test_a_call_does_not_wind_a_cycle_back(bench, clock):
    twice = handler("x", timer("timeCycle", "R2/PT1S"), tasks("b"), flows("x_start b"))
    body = el("callActivity", "c", calledElement="q"), tasks("z"), flows("s c z"), twice
    run = bench.launch(model(bench, START, *body, beside=el("process", "q", tasks("inner"))))
    for second in range(4):
        clock.advance(timedelta(seconds=1))
        run.engine.run()
        if second == 0:
            do(run, "inner")
    assert todo(run) == ["b", "b", "z"]


@pytest.mark.parametrize(
    ("element", "words"),
    [
        (el("receiveTask", "a", camunda_messageExpression="${m}"), "messageExpression has no"),
        (
            el(
                "intermediateCatchEvent",
                "a",
                on("timer", '<timeCycle camunda:endDate="2030-01-01">R/PT1H</timeCycle>'),
            ),
            "endDate has no effect",
        ),
        (
            el("callActivity", "a", calledElement="q", camunda_calledElementBinding="deployment"),
            "the version that is current",
        ),
        (
            instances(
                "<loopCardinality>2</loopCardinality><loopDataOutputRef>o</loopDataOutputRef>"
            ),
            "output collection stays unset",
        ),
    ],
)
def test_a_setting_that_is_not_read_gets_a_warning(bench, element, words):
    warnings = bench.load(model(bench, START, element, flows("s a"))).warnings
    assert any(words in each for each in warnings)
