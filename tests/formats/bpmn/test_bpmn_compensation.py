"""Which work a compensation undoes, how often, and with which variables."""

import pytest
from formats.bpmn.modelling import boundary, do, el, extended, flows, model, on, tasks, todo, undone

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


UNDO_ALL = el("endEvent", "all", on("compensate"))
EACH = el(
    "multiInstanceLoopCharacteristics", "each", camunda_collection="xs", camunda_elementVariable="x"
)


def handled(id, by):
    link = f'<association sourceRef="{id}_undo" targetRef="{by}"/>'
    return boundary(f"{id}_undo", id, on("compensate")) + link


def test_an_association_needs_no_id(bench):
    body = tasks("a unA"), handled("a", "unA"), flows("s a all")
    assert do(bench.launch(model(bench, START, UNDO_ALL, *body)), "a") == ["unA"]


@pytest.mark.parametrize(
    "work",
    [
        el("userTask", "w", EACH) + tasks("unA") + handled("w", "unA"),
        el("subProcess", "w", EACH, undone("a", "unA")),
    ],
    ids=["task", "sub-process"],
)
def test_instances_are_compensated_only_once_all_have_completed(bench, work):
    path = model(bench, START, UNDO_ALL, work, tasks("r"), flows("s w", "s r all"))
    run = bench.launch(path, {"xs": [1, 2]})
    task = "a" if "a" in todo(run) else "w"
    assert do(run, task, "r") == [task]


def test_instances_and_a_plain_task_may_share_a_handler(bench):
    body = el("userTask", "a", EACH), tasks("b un"), handled("a", "un"), handled("b", "un")
    run = bench.launch(model(bench, START, UNDO_ALL, *body, flows("s a b all")), {"xs": [1, 2]})
    assert do(run, "a", "a", "b", "un", "un") == ["un"]


def test_camunda_8_runs_one_handler_for_all_instances(bench):
    listed = extended('<zeebe:loopCharacteristics inputCollection="=xs"/>')
    work = el("userTask", "a", el("multiInstanceLoopCharacteristics", "each", listed))
    body = work, tasks("un"), handled("a", "un"), flows("s a all")
    run = bench.launch(model(bench, START, UNDO_ALL, *body), {"xs": [1, 2]})
    assert do(run, "a", "a") == ["un"]
    assert do(run, "un") == []


@pytest.mark.parametrize("inside", [False, True])
def test_a_handler_with_steps_sees_the_element_of_its_instance(bench, inside):
    undo = el("scriptTask", "un", "<script>back = back + [x]</script>") + handled("a", "un")
    work = el("subProcess", "w", EACH, tasks("a"), undo)
    body = (work, flows("s w all")) if inside else (el("task", "a", EACH), undo, flows("s a all"))
    run = bench.launch(model(bench, START, UNDO_ALL, *body), {"xs": [1, 2], "back": []})
    do(run, "a", "a")
    assert run.case.data["back"] == [2, 1]


def test_a_cancellation_is_no_escalation(bench):
    inner = el("transaction", "t", el("endEvent", "no", on("cancel")))
    body = inner, boundary("any", "t", on("escalation")), tasks("y z"), flows("s t y", "any z")
    assert todo(bench.launch(model(bench, START, *body))) == ["y"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            el("transaction", "t", EACH, el("endEvent", "no", on("cancel")))
            + boundary("off", "t", on("cancel")),
            "only its own work is compensated",
        ),
        (
            tasks("t")
            + el("subProcess", "h", el("startEvent", "c", on("compensate")), triggeredByEvent="1"),
            "only a sub-process can have it",
        ),
    ],
    ids=["instances", "process"],
)
def test_compensation_that_will_not_happen_gets_a_warning(bench, body, words):
    assert any(
        words in each for each in bench.load(model(bench, START, body, flows("s t"))).warnings
    )
