import pytest
from formats.bpmn.modelling import boundary, do, el, extended, flow, flows, item, model, on, tasks

from kgwf import SpecError
from kgwf.formats.bpmn.definitions import read_bpmn

CHILD = el("process", "child", tasks("work"))


def io(inputs=None, outputs=None):
    said = (
        f'<zeebe:{tag} source="={source}" target="{target}"/>'
        for tag, given in (("input", inputs), ("output", outputs))
        for target, source in (given or {}).items()
    )
    return f"<zeebe:ioMapping>{''.join(said)}</zeebe:ioMapping>"


def parameters(tag, **given):
    said = (f'<camunda:{tag} name="{n}">{source}</camunda:{tag}>' for n, source in given.items())
    return f"<camunda:inputOutput>{''.join(said)}</camunda:inputOutput>"


def called(*withheld):
    flags = "".join(f' propagateAll{each}Variables="false"' for each in withheld)
    return f'<zeebe:calledElement processId="child"{flags}/>'


def instances(result):
    rule = (
        '<zeebe:loopCharacteristics inputCollection="=xs" inputElement="x" '
        f'outputCollection="rs" outputElement="={result}"/>'
    )
    return el("multiInstanceLoopCharacteristics", "many", extended(rule))


IN, OUT = '<camunda:in source="a" target="a"/>', '<camunda:out source="a" target="a"/>'
ALL = {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("said", "passed", "result"),
    [
        (called(), ALL, {"a": 8, "b": 9}),
        (called("Child"), ALL, ALL),
        (called("Parent") + io({"c": "a"}, {"d": "b"}), {"c": 1}, ALL | {"d": 9}),
        (IN + OUT, {"a": 1}, {"a": 8, "b": 2}),
        ('<camunda:in variables="all"/>', ALL, ALL),
        ('<camunda:out variables="all"/>', {}, {"a": 8, "b": 9}),
        (parameters("inputParameter", a="${b}") + IN, {"a": 2}, ALL),
    ],
)
def test_a_call_passes_what_its_model_says(bench, said, passed, result):
    call = el("callActivity", "call", extended(said), calledElement="child")
    bench.engine.load(model(bench, call, beside=CHILD))
    run = bench.again("p", ALL)
    assert item(run, "work").data == passed
    do(run, "work", a=8, b=9)
    assert (run.case.status, run.case.data) == ("completed", result)


def test_an_instance_of_a_call_gets_its_element_alone(bench):
    said = extended(called("Parent", "Child"), io(outputs={"r": "y"}))
    bench.engine.load(model(bench, el("callActivity", "call", said, instances("r")), beside=CHILD))
    run = bench.again("p", {"xs": [5]})
    assert item(run, "work").data == {"x": 5, "loopCounter": 1}
    do(run, "work", y=6)
    assert run.case.data == {"xs": [5], "rs": [6]}


def test_mappings_of_camunda_8_are_one_context(bench):
    inputs = {"a": "b + 1", "c": "a * 2", "d": "c + 1", "o.p": "b", "o.q": "unset"}
    job = el("serviceTask", "job", extended(io(inputs, {"old": "unset", "kept.new": "a"})))
    run = bench.launch(model(bench, job), ALL | {"old": True, "kept": {"k": 1}})
    seen = item(run, "job").data
    assert [seen[name] for name in "acdo"] == [3, 6, 7, {"p": 2, "q": None}]
    do(run, "job", a=4)
    assert run.case.data == ALL | {"old": None, "kept": {"k": 1, "new": 4}}


def test_a_null_result_does_not_leave_an_earlier_one(bench):
    said = extended(parameters("outputParameter", approved="${answer}", note="${null}"))
    run = bench.launch(model(bench, el("userTask", "ask", said)), {"approved": True, "note": "x"})
    do(run, "ask")
    assert (run.case.status, run.case.data) == ("completed", {"approved": None, "note": None})


def test_output_mappings_of_camunda_8_keep_the_other_outputs_local(bench):
    job = el("serviceTask", "job", extended(io(outputs={"total": "r.sum", "ok": "r.ok"})))
    body = job, tasks("next"), flow("job", "next", "=ok and urgent")
    run = bench.launch(model(bench, *body), {"r": "mine", "ok": False, "urgent": True})
    assert [each.name for each in item(run, "job").outputs] == ["r"]
    assert do(run, "job", r={"sum": 5, "ok": True}, trace="…", urgent=False) == ["next"]
    assert run.case.data == {"r": "mine", "total": 5, "ok": True, "urgent": True}
    run = bench.again("p", {"ok": True, "urgent": True, "total": 1})
    assert do(run, "job") == ["next"]
    assert run.case.data == {"total": None, "ok": True, "urgent": True}


def test_parameters_of_camunda_7_compute_with_earlier_ones(bench):
    inputs = parameters("inputParameter", z="${a + 1}", y="${z * 2}", a="${y + z}")
    outputs = parameters("outputParameter", n="${a + b}", m="${n * 10}")
    run = bench.launch(model(bench, el("userTask", "ask", extended(inputs, outputs))), ALL)
    assert item(run, "ask").data == {"z": 2, "y": 4, "a": 6, "b": 2}
    do(run, "ask")
    assert run.case.data == ALL | {"n": 8, "m": 80}


def test_instances_count_as_in_their_engine_and_keep_their_results(bench):
    job = el("serviceTask", "job", extended(io({"n": "loopCounter"})), instances("r"))
    marker = el("multiInstanceLoopCharacteristics", "each", camunda_collection="xs")
    ask = el("userTask", "ask", extended(parameters("inputParameter", n="${loopCounter}")), marker)
    run = bench.launch(model(bench, job, ask, flows("job ask")), {"xs": ["a", "b"]})
    for each in bench.engine.items(case=run.id):
        bench.engine.complete(each.id, {"r": each.data["n"]})
    assert run.case.data == {"xs": ["a", "b"], "rs": [1, 2]}
    assert sorted(each.data["n"] for each in bench.engine.items(case=run.id)) == [0, 1]


def test_data_objects_and_form_fields_have_their_first_values(bench):
    def number(value):
        said = extended(f"<camunda:value>{value}</camunda:value>")
        return el("dataObject", "object", said, name="n", itemSubjectRef="xsd:int")

    fields = (
        el("camunda:formField", "ok", type="boolean", defaultValue="true"),
        el("camunda:formField", "days", type="long", defaultValue="3"),
        el("camunda:formField", "note", type="string", defaultValue="none"),
    )
    ask = el("userTask", "ask", extended(el("camunda:formData", "form", *fields)))
    run = bench.launch(model(bench, number(4), ask))
    do(run, "ask", ok=False)
    assert run.case.data == {"n": 4, "ok": False, "days": 3, "note": "none"}
    with pytest.raises(SpecError, match=r"data object 'object'.*does not fit its type"):
        bench.engine.load(model(bench, number("four"), ask))


@pytest.mark.parametrize(("interrupts", "left"), [(True, ["file"]), (False, ["file", "next"])])
def test_the_last_step_of_a_sub_process_can_trigger_its_condition(bench, interrupts, left):
    billed = on("conditional", "<condition>${bill != null}</condition>")
    body = el("subProcess", "sub", tasks("make")), boundary("billed", "sub", billed, interrupts)
    run = bench.launch(model(bench, *body, tasks("file next"), flows("sub next", "billed file")))
    assert do(run, "make", bill="B-1") == left
    do(run, *left)
    assert run.case.status == "completed"


def test_a_priority_may_be_computed(bench):
    run = bench.launch(model(bench, el("userTask", "ask", camunda_priority="${n + 1}")), {"n": 2})
    assert item(run, "ask").priority == 3


MANY = "multiInstanceLoopCharacteristics"


@pytest.mark.parametrize(
    ("element", "warning"),
    [
        (el("endEvent", "e", on("signal", signalRef="own")), "its signal reaches all cases"),
        (el("endEvent", "e", on("signal", extended(IN))), "its in has no effect"),
        (el("endEvent", "e", extended(io({"a": "1"}))), "its input mapping has no effect"),
        (el("scriptTask", "e", camunda_resource="a.groovy"), "its script is in another file"),
        (el("receiveTask", "e", messageRef="m"), "of its message, cannot be translated"),
        (el("callActivity", "e", calledElement="q"), "all pass both ways"),
        (el("task", "e", el(MANY, "m", extended("<camunda:variableAggregation/>"))), "Aggregation"),
    ],
)
def test_what_is_not_translated_gets_a_warning(bench, element, warning):
    signal = el("signal", "own", name="own", camunda_scope="processInstance")
    key = el(
        "correlationPropertyRetrievalExpression",
        "read",
        "<messagePath>/a/b</messagePath>",
        messageRef="m",
    )
    beside = signal + el("message", "m") + el("correlationProperty", "key", key)
    found = read_bpmn(model(bench, element, beside=beside)).warnings
    assert any(warning in str(each) for each in found)


def test_a_condition_in_another_file_is_refused(bench):
    script = '<conditionExpression language="groovy" camunda:resource="a.groovy"/>'
    guarded = el("sequenceFlow", "f", script, sourceRef="a", targetRef="b")
    with pytest.raises(SpecError, match="its condition is in another file"):
        bench.engine.load(model(bench, tasks("a b"), guarded))


def test_each_instance_has_its_own_variable_behind_an_output_element_that_is_a_path(bench):
    said = 'inputCollection="=[1, 2]" outputCollection="costs" outputElement="=quote.cost"'
    marker = el(
        "multiInstanceLoopCharacteristics", "m", extended(f"<zeebe:loopCharacteristics {said}/>")
    )
    run = bench.launch(model(bench, el("subProcess", "each", marker, tasks("a b"), flows("a b"))))
    do(run, "a", quote={"cost": 5})
    do(run, "a", quote={"cost": 7})
    do(run, "b", "b")
    assert run.case.data == {"costs": [5, 7]}
