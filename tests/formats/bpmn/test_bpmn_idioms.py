"""The ways in which particular tools and authors write their models."""

from datetime import timedelta

import pytest
from formats.bpmn.modelling import (
    boundary,
    do,
    el,
    extended,
    flow,
    flows,
    item,
    model,
    on,
    tasks,
    timer,
    todo,
    undone,
)

from kgwf import SpecError, validate
from kgwf.formats.bpmn.definitions import read_bpmn

RACE = el("eventBasedGateway", "race")


def decision(when):
    gateway = el("exclusiveGateway", "x", default="else")
    return gateway, tasks("yes no"), flow("x", "yes", when), flow("x", "no", id="else")


def hooks(before, after):
    return extended(
        f"<spiff:preScript>{before}</spiff:preScript><spiff:postScript>{after}</spiff:postScript>"
    )


def test_flows_need_no_ids(bench):
    bare = (f'<sequenceFlow sourceRef="x" targetRef="{to}"/>' for to in "abb")
    run = bench.launch(model(bench, el("exclusiveGateway", "x"), tasks("a b"), *bare))
    assert do(run, "x", choice="x.to.b") == ["b"]


def test_xpath_reads_data_objects(bench):
    when = "not(bpmn:getDataObject('is ok')) or getDataObject(\"order\")/sum * 2 >= 10 and true()"
    bench.load(model(bench, *decision(when)))
    for ok, sum, taken in [(False, 1, "yes"), (True, 5, "yes"), (True, 4, "no")]:
        assert todo(bench.again("p", {"is ok": ok, "order": {"sum": sum}})) == [taken]
    with pytest.raises(SpecError, match=r"it is XPath, and '\[1\]' is more than a comparison"):
        validate(model(bench, *decision("getDataObject('a')[1]")))


def test_a_file_may_declare_feel_for_all_of_its_conditions(bench):
    path = model(bench, *decision("open lines[1] = 7"))
    declared = '<definitions expressionLanguage="https://www.omg.org/spec/DMN/20191111/FEEL/" '
    path.write_text(path.read_text("utf-8").replace("<definitions ", declared), "utf-8")
    assert todo(bench.launch(path, {"open lines": [7, 8]})) == ["yes"]


@pytest.mark.parametrize(("text", "seconds"), [('"PT.25S"', 0.25), ("P1W0,5DT1.5H", 653400)])
def test_durations_may_have_weeks_and_fractions(bench, text, seconds):
    wait = el("intermediateCatchEvent", "wait", timer("timeDuration", text))
    run = bench.launch(model(bench, wait, tasks("a"), flows("wait a")))
    for span, open in [(seconds - 0.01, []), (0.01, ["a"])]:
        bench.clock.advance(timedelta(seconds=span))
        bench.engine.run()
        assert todo(run) == open


def test_an_event_based_gateway_takes_scripted_and_unfinished_events(bench):
    receive = el("receiveTask", "got", hooks("n = 1", "n = n + sent"))
    late = boundary("late", "got", timer("timeDuration", "PT0S"))
    body = RACE, receive, late, el("intermediateCatchEvent", "bare"), tasks("a b c")
    bench.load(model(bench, *body, flows("race got a", "race bare b", "late c")))
    one, other = bench.again("p"), bench.again("p")
    bench.engine.run()
    bench.engine.send("got", one.id, {"sent": 2})
    bench.engine.send("bare", other.id)
    assert (todo(one), todo(other)) == (["a"], ["b"])
    assert bench.engine.case(one.id).data["n"] == 3


def test_events_run_their_scripts(bench):
    start = el("startEvent", "s", hooks("log = 'a'", "log += 'b'"))
    wait = el("intermediateCatchEvent", "w", hooks("log += 'c'", "log += 'd'"), on("message"))
    run = bench.launch(model(bench, start, wait, flows("s w")))
    assert bench.engine.case(run.id).data["log"] == "abc"
    bench.engine.send("w", run.id)
    assert bench.engine.case(run.id).data["log"] == "abcd"


@pytest.mark.parametrize(("each", "log"), [("false", "()"), ("true", "()()")])
def test_scripts_run_around_all_instances_or_each(bench, each, log):
    marker = el(
        "multiInstanceLoopCharacteristics",
        "m",
        "<loopCardinality>2</loopCardinality>",
        isSequential="true",
        spiff_scriptsOnInstances=each,
    )
    task = el("userTask", "a", hooks("log += '('", "log += ')'"), marker)
    run = bench.launch(model(bench, task), {"log": ""})
    assert do(run, "a", "a") == []
    assert bench.engine.case(run.id).data["log"] == log


def test_spiffworkflows_retries_follow_the_first_attempt(bench):
    operator = el("spiff:serviceTaskOperator", "fetch", '<spiff:retry retries="2"/>')
    run = bench.launch(model(bench, el("serviceTask", "a", extended(operator))))
    for _ in range(3):
        assert bench.engine.incidents() == []
        bench.clock.advance(timedelta(hours=1))
        bench.engine.run()
        bench.engine.fail(item(run, "a").id, "down")
    assert len(bench.engine.incidents()) == 1


def test_errors_without_codes_are_told_apart_by_what_they_refer_to(bench):
    inner = el("subProcess", "sub", el("endEvent", "boom", on("error", errorRef="B")))
    catchers = (boundary(f"on{e}", "sub", on("error", errorRef=e)) for e in "AB")
    body = inner, *catchers, tasks("a b"), flows("onA a", "onB b")
    path = model(bench, *body, beside=el("error", "A") + el("error", "B"))
    assert todo(bench.launch(path)) == ["b"]


def test_flowable_takes_an_undeclared_error_for_its_code(bench):
    catchers = (boundary(f"on{e}", "t", on("error", errorRef=e)) for e in "AB")
    task = el("serviceTask", "t", camunda_class="Check")
    run = bench.launch(model(bench, task, *catchers, tasks("a b"), flows("onA a", "onB b")))
    bench.engine.fail(item(run, "t").id, "B")
    assert todo(run) == ["b"]


def test_compensation_leaves_what_completes_after_it_began(bench):
    throw = el("intermediateThrowEvent", "undo", on("compensate"))
    run = bench.launch(model(bench, undone("a", "unA"), undone("b", "unB"), throw, flows("a undo")))
    assert do(run, "a", "b") == ["unA"]
    assert do(run, "unA") == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (el("transaction", "t", el("endEvent", "e", on("cancel"))), "as after a plain end"),
        (el("subProcess", "t", el("startEvent", "s", on("message"))), "begins at once"),
        (tasks("t") + boundary("b", "t", ""), "has no trigger"),
        (el("receiveTask", "t") + boundary("b", "t", on("error")), "cannot have this event"),
    ],
)
def test_an_event_that_does_not_act_as_drawn_gets_a_warning(bench, body, words):
    [warning] = read_bpmn(model(bench, body)).warnings
    assert words in warning.message


def test_each_token_at_an_event_based_gateway_waits_for_itself(bench):
    late = el("intermediateCatchEvent", "late", timer("timeDuration", "PT1H"))
    body = RACE, late, el("intermediateCatchEvent", "stop", on("signal")), tasks("a b x y")
    path = model(bench, *body, flows("a race late x", "b race stop y"))
    bench.load(path, allow_unsound=True)
    timed, stopped = bench.again("p"), bench.again("p")
    do(timed, "a", "b")
    bench.clock.advance(timedelta(hours=1))
    bench.engine.run()
    do(stopped, "a", "b")
    bench.engine.signal("stop")
    assert (todo(timed), todo(stopped)) == (["x", "x"], ["y", "y"])


def test_an_event_based_gateway_between_a_split_and_a_join_is_sound(bench):
    waits = (el("intermediateCatchEvent", id, on("message")) for id in "mn")
    gates = el("parallelGateway", "split"), el("parallelGateway", "join"), RACE
    rows = flows("split a join race m z", "split b join", "race n z")
    run = bench.launch(model(bench, *gates, *waits, tasks("a b z"), rows))
    do(run, "a", "b")
    bench.engine.send("n", run.id)
    assert todo(run) == ["z"]


def test_the_initiator_is_whoever_launched_the_case(bench):
    start = el("startEvent", "s", camunda_initiator="who")
    own = (
        el("userTask", id, camunda_assignee=to)
        for id, to in {"a": "${who}", "b": "$INITIATOR"}.items()
    )
    bench.load(model(bench, start, *own, flows("s a", "s b")))
    bench.engine.add_participant("bob")
    case = bench.engine.launch("p", actor="ann lee")
    assert case.data["who"] == "ann lee"
    assert sorted(each.task for each in bench.engine.items(actor="ann lee")) == ["a", "b"]
    assert bench.engine.items(actor="bob") == []
    assert "who" not in bench.engine.launch("p").data


@pytest.mark.parametrize("groups", ["sales, legal", ["sales", "legal"]])
def test_candidate_groups_may_be_computed(bench, groups):
    bench.load(model(bench, el("userTask", "a", camunda_candidateGroups="board, ${groups}")))
    for name, role in [("ann", "board"), ("bob", "legal"), ("cy", "post")]:
        bench.engine.add_participant(name, [role])
    run = bench.again("p", {"groups": groups})
    assert bench.engine.candidates(item(run, "a").id) == ["ann", "bob"]


@pytest.mark.parametrize("called", ["child", "${each}"])
def test_the_instances_of_a_call_end_after_a_restart(bench, called):
    marker = el(
        "multiInstanceLoopCharacteristics",
        "m",
        camunda_collection="all",
        camunda_elementVariable="each",
    )
    call, child = (
        el("callActivity", "c", marker, calledElement=called),
        el("process", "child", tasks("work")),
    )
    bench.load(model(bench, call, tasks("z"), flows("c z"), beside=child))
    run = bench.again("p", {"all": ["child", "child"]})
    bench.reopen()
    assert do(run, "work", "work") == ["z"]
