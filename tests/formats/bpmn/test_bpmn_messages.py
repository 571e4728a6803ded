from datetime import timedelta

import pytest
from formats.bpmn.modelling import boundary, do, el, extended, flows, item, model, on, tasks, todo


def spiff(tag, text):
    return f"<spiff:{tag}>{text}</spiff:{tag}>"


def message(name, *said):
    return el("message", name, extended(*said), name=name)


def correlation(id, **paths):
    reads = (
        el(
            "correlationPropertyRetrievalExpression",
            f"{id}_{name}",
            f"<messagePath>{path}</messagePath>",
            messageRef=name,
        )
        for name, path in paths.items()
    )
    return el("correlationProperty", id, *reads)


def catch(id, name, *said):
    return el("intermediateCatchEvent", id, on("message", extended(*said), messageRef=name))


ASK = message("ask", spiff("messagePayload", "{'order': {'no': n + 1}, 'who': customer}"))
NUMBER = correlation("number", ask="order['no']", answer="about")


@pytest.mark.parametrize(
    ("beside", "right", "wrong"),
    [
        (NUMBER, 8, 7),
        (NUMBER + correlation("who", ask="who", answer="to"), {"who": "ann", "number": 8}, 8),
    ],
)
def test_an_answer_has_the_key_of_its_question_or_the_id_of_the_case(bench, beside, right, wrong):
    body = el("sendTask", "send", messageRef="ask"), catch("wait", "answer"), flows("send wait")
    answer = message("answer", spiff("messageVariable", "reply"))
    engine = bench.engine
    engine.load(model(bench, *body, beside=ASK + answer + beside))
    first, second, early = (bench.again("p", {"n": 7, "customer": "ann"}) for _ in range(3))
    assert item(first, "send").data["payload"] == {"order": {"no": 8}, "who": "ann"}
    assert engine.send("answer", early.id, keep=timedelta(hours=1)).kept
    for run in (first, second, early):
        do(run, "send")
    assert early.case.status == "completed"
    assert not engine.send("answer", wrong)
    assert not engine.send("ask", second.id)
    assert engine.send("answer", second.id, {"ok": False}).case == second.id
    assert engine.send("answer", right, {"ok": True}).case == first.id
    assert (first.case.data["reply"], first.case.data["ok"]) == ({"ok": True}, True)


def test_a_key_may_come_from_the_first_message_or_from_a_variable(bench):
    start = el("startEvent", "s", on("message", messageRef="ask"))
    own = spiff(
        "processVariableCorrelation", spiff("propertyId", "number") + spiff("expression", "n * 2")
    )
    body = start, catch("a", "answer"), catch("b", "answer", own), flows("s a b")
    beside = message("ask", spiff("messageVariable", "first")) + message("answer") + NUMBER
    engine = bench.engine
    engine.load(model(bench, *body, beside=beside))
    id = engine.send("ask", "k", {"order": {"no": 3}}).case
    assert engine.send("ask", "k", {"order": {"no": 3}}).duplicate
    assert engine.send("answer", 3, {"n": 5}).case == engine.send("answer", 10).case == id
    assert engine.case(id).data["first"] == {"order": {"no": 3}}


def test_the_launch_key_is_the_business_key(bench):
    engine = bench.engine
    engine.load(model(bench, catch("a", "m"), catch("b", "m"), flows("a b"), beside=message("m")))
    id = engine.launch("p", key="INV-1").id
    assert engine.send("m", "INV-1").case == engine.send("m", id).case == id
    assert engine.case(id).status == "completed"


@pytest.mark.parametrize(
    "said",
    [
        extended('<zeebe:taskDefinition type="tell"/>') + on("message"),
        on("message", camunda_type="external", camunda_topic="tell"),
        on("message", camunda_delegateExpression="${tell}"),
    ],
)
def test_a_thrown_message_waits_for_its_handler_and_the_case_does_not(bench, said):
    run = bench.launch(model(bench, tasks("a"), el("endEvent", "e", said), flows("a e")), {"n": 1})
    do(run, "a", m=None)
    engine, told = bench.engine, []
    assert run.case.status == "completed"
    assert [(each.workflow, each.handler) for each in engine.items()] == [("p.e", "tell")]
    engine.handler("tell")(lambda item: told.append(item.data))
    engine.run()
    assert (told, engine.items()) == ([{"n": 1, "m": None, "thrownBy": run.id}], [])


BOTH = on("signal", signalRef="x") + on("message", messageRef="y")
NAMED = el("signal", "x", name="x") + message("y")


@pytest.mark.parametrize("together", ["true", "false"])
@pytest.mark.parametrize("kind", ["boundary", "sub-process"])
def test_an_event_may_have_several_triggers(bench, kind, together):
    if kind == "boundary":
        event = boundary("e", "a", BOTH, False) + tasks("extra") + flows("e extra")
    else:
        start = el("startEvent", "e", BOTH, isInterrupting="false")
        event = el(
            "subProcess", "sub", start, tasks("extra"), flows("e extra"), triggeredByEvent="true"
        )
    event = event.replace('id="e"', f'id="e" parallelMultiple="{together}"')
    assert bench.engine.load(model(bench, tasks("a"), event, beside=NAMED)).warnings == []
    run = bench.again("p")
    seen = []
    for _ in range(2):
        bench.engine.signal("x")
        seen.append(todo(run).count("extra"))
        bench.engine.send("y", run.id)
        seen.append(todo(run).count("extra"))
    assert seen == ([0, 1, 1, 2] if together == "true" else [1, 2, 3, 4])
    bench.engine.signal("x")
    do(run, *todo(run))
    assert run.case.status == "completed"


def test_a_start_may_need_all_of_its_triggers(bench):
    both = on("message", messageRef="x") + on("message", messageRef="y")
    start = el("startEvent", "s", both, parallelMultiple="true")
    engine = bench.engine
    engine.load(model(bench, start, tasks("a"), flows("s a"), beside=message("x") + message("y")))
    id = engine.send("y", "k").case
    assert engine.items() == []
    assert engine.send("x", "k").case == id
    assert [each.task for each in engine.items()] == ["a"]
    assert todo(bench.again("p")) == ["a"]
