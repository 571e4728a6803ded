import pytest
from formats.bpmn.modelling import boundary, el, flows, model, on, tasks, todo, undone

from kgwf import Engine


def test_the_callee_may_be_computed(bench):
    children = el("process", "by_air", tasks("fly")) + el("process", "by_sea", tasks("sail"))
    call = el("callActivity", "call", calledElement="by_${way}")
    bench.engine.load(model(bench, call, beside=children))
    assert todo(bench.again("p", {"way": "sea"})) == ["sail"]
    for data, reason in (({}, "'way' is not set"), ({"way": "road"}, "'by_road'; load that")):
        run = bench.again("p", data)
        (incident,) = bench.engine.incidents(case=run.id)
        assert reason in incident.message
        bench.engine.set_data(run.id, {"way": "air"})
        bench.engine.resolve(incident.id, "retry")
        assert todo(run) == ["fly"]


@pytest.mark.parametrize("kind", ["error", "escalation"])
def test_a_code_may_be_computed(bench, kind):
    def event(id):
        return on(kind, **{f"{kind}Ref": id})

    codes = {"computed": "=why", "inner": "in", "outer": "out"}
    beside = "".join(el(kind, id, **{f"{kind}Code": code}) for id, code in codes.items())
    handler = el("startEvent", "s", event("inner")), tasks("near"), flows("s near")
    inside = (
        el("endEvent", "e", event("computed")),
        el("subProcess", "h", *handler, triggeredByEvent="true"),
    )
    body = el("subProcess", "sub", *inside), boundary("b", "sub", event("outer")), tasks("far")
    bench.engine.load(model(bench, *body, flows("b far"), beside=beside))
    assert [todo(bench.again("p", {"why": why})) for why in ("in", "out")] == [["near"], ["far"]]
    assert "the code" in bench.engine.incidents(case=bench.again("p").id)[0].message


def test_a_case_migrates_while_it_is_in_a_call(bench, tmp_path):
    child = model(bench, undone("book", "unbook"), tasks("pay"), flows("book pay"), id="child")
    call = el("callActivity", "call", calledElement="child")
    with Engine(tmp_path / "own") as engine:
        engine.load(child)
        engine.load(model(bench, call))
        id = engine.launch("p").id
        engine.complete(engine.items()[0].id)
        engine.load(
            model(bench, call.replace('"call"', '"order"'), tasks("pay"), flows("order pay"))
        )
        engine.migrate("p", rename={"call": "order"})
        assert [each.path for each in engine.items()] == ["order/pay"]
    with Engine(tmp_path / "own") as engine:
        engine.complete(engine.items()[0].id)
        assert [each.path for each in engine.items()] == ["pay"]
        engine.compensate(id)
        assert [each.task for each in engine.items()] == ["unbook"]
        assert engine.verify().ok
