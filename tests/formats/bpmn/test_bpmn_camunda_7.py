"""Expressions as service tasks, errors with their messages, and form fields."""

from formats.bpmn.modelling import boundary, do, el, extended, flows, item, model, on, tasks

from kgwf.formats.converting import as_turtle
from kgwf.formats.sources import read_source
from kgwf.services.forms.hints import hints
from kgwf.services.loading import check_file


def test_an_expression_that_only_computes_needs_no_handler(bench):
    add = el("serviceTask", "add", camunda_expression="${n + 1}", camunda_resultVariable="n")
    note = el("serviceTask", "note", camunda_expression="${execution.setVariable('m', n)}")
    bean = el("serviceTask", "bean", camunda_expression="${a.b()}", camunda_resultVariable="r")
    run = bench.launch(model(bench, add, note, bean, flows("add note bean")), {"n": 1})
    assert (run.case.data, item(run, "bean").handler) == ({"n": 2, "m": 2}, "bean")


def test_a_catcher_gets_the_code_and_the_message(bench):
    error = el("error", "e", errorCode="NO", camunda_errorMessage="${who} says no")
    inside = tasks("ask"), el("endEvent", "no", on("error", errorRef="e")), flows("ask no")
    names = {"camunda_errorCodeVariable": "code", "camunda_errorMessageVariable": "why"}
    body = el("subProcess", "sub", *inside), boundary("b", "sub", on("error", **names))
    assert bench.engine.load(model(bench, *body, beside=error)).warnings == []
    do(run := bench.again("p"), "ask", who="Ann")
    assert run.case.data == {"who": "Ann", "code": "NO", "why": "Ann says no"}
    run = bench.again("p")
    bench.engine.fail(item(run, "ask").id, "DOWN", "no answer")
    assert run.case.data == {"code": "DOWN", "why": "no answer"}


def test_form_fields_shape_the_form_and_refuse_no_completion(bench):
    fields = """<camunda:formData>
      <camunda:formField id="ok" label="Do you approve?" type="boolean"><camunda:validation>
        <camunda:constraint name="required"/></camunda:validation></camunda:formField>
      <camunda:formField id="cabin" type="enum" defaultValue="eco">
        <camunda:value id="eco" name="Economy"/><camunda:value id="biz"/></camunda:formField>
    </camunda:formData>"""
    start = el("startEvent", "s", extended(fields))
    path = model(bench, start, el("userTask", "ask", extended(fields)), flows("s ask"))
    spec = check_file(path, False).main
    ok, cabin = map(hints(spec.root.tasks["ask"].shape).get, ("ok", "cabin"))
    assert (ok.wording.labels, ok.required) == ({"": "Do you approve?"}, True)
    assert ok.datatype.endswith("boolean")
    assert (cabin.choices, cabin.default) == (["eco", "biz"], "eco")
    assert hints(spec.shape) == hints(spec.root.tasks["ask"].shape)
    do(run := bench.launch(path), "ask")
    assert run.case.data == {"ok": None, "cabin": "eco"}
    turtle, _ = as_turtle(read_source(path))
    assert 'sh:in ( "eco" "biz" )' in turtle
    path.with_suffix(".ttl").write_text(turtle)
    assert bench.engine.load(path.with_suffix(".ttl")).version == spec.version


def test_what_a_calls_mappings_do_not_apply_gives_a_warning(bench):
    passed = """<camunda:in variables="all" local="true"/><camunda:in source="a" local="false"
      targetExpression="${n}"/><camunda:out source="a" target="b" transient="true"/>"""
    path = model(bench, el("callActivity", "call", extended(passed), calledElement="q"))
    said = "\n".join(bench.engine.load(path).warnings)
    for words in ("local of in", "targetExpression of in", "transient of out"):
        assert said.count(f"its {words} has no effect") == 1


def test_the_key_of_a_maps_entry_may_be_computed(bench):
    given = """<camunda:inputOutput><camunda:inputParameter name="m"><camunda:map>
      <camunda:entry key="${k}">1</camunda:entry><camunda:entry key="k">2</camunda:entry>
    </camunda:map></camunda:inputParameter></camunda:inputOutput>"""
    run = bench.launch(model(bench, el("userTask", "a", extended(given))), {"k": "x"})
    assert item(run, "a").data["m"] == {"x": "1", "k": "2"}
