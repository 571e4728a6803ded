"""What the pages ask and tell of a BPMN model."""

import pytest
from formats.bpmn.modelling import el, extended, flow, flows, model, on, tasks
from server.browsing import Page

from kgwf import SpecError

FIELDS = """<camunda:formData>
  <camunda:formField id="zip" label="Your postcode" type="string"><camunda:validation>
    <camunda:constraint name="required"/></camunda:validation></camunda:formField>
  <camunda:formField id="days" type="long" defaultValue="3"/>
</camunda:formData>"""


@pytest.fixture
def olga(served):
    client = served.http("olga", "admin")
    return lambda path: Page(client, client.get(path, follow_redirects=True))


def fields(page):
    names = (has.get("name", "") for _, has in page.tags)
    return [name.split(":")[-1] for name in names if name.startswith("value:")]


def test_the_launch_form_is_that_of_the_start_event(bench, served, olga):
    body = el("startEvent", "s", extended(FIELDS)), tasks("a"), flow("s", "a", "${ok != false}")
    assert served.engine.load(model(bench, *body)).warnings == []
    page = olga("/launch/p")
    assert (fields(page), "Your postcode" in page.text) == (["zip", "days", "ok"], True)
    assert page.submit().invalid == {"zip"}
    assert page.submit(zip="12345", days="many").invalid == {"days"}
    assert served.engine.cases() == []
    page.submit(zip="12345", ok="true")
    (case,) = served.engine.cases()
    assert served.engine.case(case.id).data == {"zip": "12345", "days": 3, "ok": True}
    assert served.engine.launch("p", {"ok": True}).data == {"zip": None, "days": 3, "ok": True}


def test_what_a_form_does_not_apply_gives_a_warning(bench):
    form = """<camunda:formData businessKey="n"><camunda:formField id="n" type="date">
      <camunda:validation><camunda:constraint name="max" config="5"/></camunda:validation>
    </camunda:formField></camunda:formData><camunda:formProperty id="m" writable="false"/>"""
    other = el("startEvent", "rung", extended(FIELDS), on("signal"))
    body = el("startEvent", "s", extended(form)), el("userTask", "a", extended(form)), other
    said = "\n".join(bench.engine.load(model(bench, *body, flows("s a", "rung a"))).warnings)
    assert said.count("'n' is asked for without its constraint 'max', type 'date'") == 2
    assert said.count("'m' is asked for without its writable=\"false\"") == 2
    assert said.count("'n' sets no key") == 2
    assert "'rung': its form fields give only their defaults" in said


def test_a_workflows_shape_must_be_for_its_form_alone(served, olga):
    text = """@prefix sh: <http://www.w3.org/ns/shacl#> .
      @prefix var: <https://w3id.org/kgwf/var#> .
      :w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "n" ; wf:type xsd:integer ] ;
        wf:shape [ sh:property [ sh:path var:n ; sh:minCount 1 ; SEVERITY ] ] .
      :a a wf:Task ; wf:next wf:end ."""
    with pytest.raises(SpecError, match="only shapes its launch form"):
        served.load(text.replace("SEVERITY", ""))
    served.load(text.replace("SEVERITY", "sh:severity wf:InForms"))
    assert olga("/launch/w").submit().invalid == {"n"}


@pytest.mark.parametrize(
    ("condition", "asked"),
    [
        ("count(items[price > 3]) > 0", ["items"]),
        ('count(items[3 < price * amount and contains(name, "x")]) > 0', ["items"]),
        ("count(items[price > limit]) > 0", ["items", "limit"]),
        ("count(items[limit < item.price]) > 0", ["items", "limit"]),
        ("count(items[price > 3]) > price", ["items", "price"]),
        ("count(orders[count(item.lines[price > 3]) > 0]) > 0", ["orders"]),
        ("some o in orders satisfies o.lines[price > 3] != []", ["orders"]),
        ("items[i] = 1", ["i", "items"]),
    ],
)
def test_forms_do_not_ask_for_the_keys_in_a_filter(bench, served, olga, condition, asked):
    for id, first in (("p", "startEvent"), ("q", "userTask")):
        body = el(first, "s"), tasks("a"), flow("s", "a", "=" + condition)
        served.engine.load(model(bench, *body, id=id))
    assert fields(olga("/launch/p")) == asked
    (item,) = served.engine.items(served.engine.launch("q").id)
    assert [each.name for each in item.outputs] == asked


def test_the_timeline_and_the_lists_tell_null_from_unset(bench, served, olga):
    served.engine.load(model(bench, tasks("a")))
    case = served.engine.launch("p", {"note": None})
    assert served.engine.history(case.id)[0].details["nulls"] == ["note"]
    for path in (f"/cases/{case.id}", "/cases"):
        assert "note null" in olga(path).text
    served.load(""":w a wf:Workflow ; wf:variable [ wf:name "n" ; wf:type xsd:integer ] ;
      wf:start :a . :a a wf:Task ; wf:next wf:end .""")
    case = served.engine.launch("w", {"n": 1})
    served.engine.set_data(case.id, {"n": None})
    assert "n unset" in olga(f"/cases/{case.id}").text
