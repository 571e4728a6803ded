"""A case that is stuck is explained by the model's own elements."""

from formats.bpmn.modelling import do, el, flow, flows, model, on, tasks


def stuck(bench, *body):
    bench.engine.load(model(bench, *body), allow_unsound=True)
    return bench.again("p")


def test_a_deadlock_names_the_gateway_and_the_elements_before_it(bench):
    inner = (
        el("startEvent", "s"),
        el("userTask", "a", name="Check it"),
        tasks("b"),
        el("parallelGateway", "g", name="Both done"),
        flows("s a g", "b g"),
    )
    do(run := stuck(bench, el("subProcess", "sub", *inner, name="Review")), "a")
    said = """the parallel gateway 'g' ("Both done") has the token from 'a' ("Check it"), """
    said += "and lacks the token from 'b'"
    (incident,) = run.case.incidents
    assert incident.message == f"""the sub-process 'sub' ("Review") is deadlocked: {said}."""
    assert [each.message for each in bench.engine.why(run.id)] == [incident.message, said]


def test_a_process_is_called_one(bench):
    body = el("startEvent", "s"), el("userTask", "a", startQuantity="2"), flow("s", "a")
    assert "the process 'p' is deadlocked: the activity 'a' needs 2" in stuck(bench, *body).why


def test_an_inclusive_gateway_says_what_holds_it_back(bench):
    body = el("startEvent", "s"), tasks("a b"), el("inclusiveGateway", "g")
    do(run := stuck(bench, *body, flows("s a g", "s b g")), "a")
    assert "the inclusive gateway 'g' is held back by the work on 'b'" in run.why


def test_a_multiple_event_is_no_gateway(bench):
    both = on("signal", signalRef="one") + on("message")
    said = {"attachedToRef": "a", "parallelMultiple": "true"}
    body = tasks("a b"), el("boundaryEvent", "e", both, **said), flow("e", "b")
    run = stuck(bench, *body)
    bench.engine.signal("e")
    assert "the event 'e' has had some of its triggers" in run.why
