import pytest
from formats.bpmn.modelling import do, el, extended, flow, flows, item, model, on, tasks, todo

UNKNOWN = "an incident"


def decision(condition):
    gateway = el("exclusiveGateway", "g", default="else")
    return gateway + tasks("yes no") + flow("g", "yes", condition) + flow("g", "no", id="else")


def outcome(run):
    return UNKNOWN if run.engine.incidents(case=run.id) else todo(run)[0]


@pytest.mark.parametrize(
    ("condition", "if_null", "if_unset"),
    [
        ("${x > 1}", "no", UNKNOWN),
        ("${!x && x + 1 == 1 && x != 'a'}", "yes", UNKNOWN),
        ("${x == null && empty x}", "yes", UNKNOWN),
        ("${execution.hasVariable('x')}", "yes", "no"),
        ("${execution.getVariable('x') == null}", "yes", "yes"),
        ("not x and x != 'a'", "yes", UNKNOWN),
        ("x is None", "yes", UNKNOWN),
        ("x > 1", UNKNOWN, UNKNOWN),
        ("=x > 1", UNKNOWN, UNKNOWN),
        ("=x > 1 or true", "yes", "yes"),
        ("=(x and false) or is defined(x)", "no", "no"),
    ],
)
def test_each_language_tells_null_from_unset_by_its_own_rules(bench, condition, if_null, if_unset):
    bench.engine.load(model(bench, decision(condition)))
    assert outcome(bench.again("p", {"x": None})) == if_null
    assert outcome(bench.again("p")) == if_unset


def test_null_comes_by_every_way_and_is_stored(bench):
    script = el("scriptTask", "script", "<script>c = None\nif c:\n    never = 1</script>")
    form = extended(el("camunda:formData", "form", el("camunda:formField", "d")))
    empty = el("dataObject", "e", itemSubjectRef="xsd:string")
    body = el("userTask", "ask", form), el("intermediateCatchEvent", "m", on("message")), script
    test = decision("${!a && !b && !c && !d && !e && !f}")
    run = bench.launch(model(bench, *body, empty, test, flows("ask m script g")), {"a": True})
    do(run, "ask", a=None)
    bench.engine.set_data(run.id, {"f": None})
    bench.engine.send("m", run.id, {"b": None})
    assert item(run, "yes").data == run.case.data == dict.fromkeys("abcdef")
    assert bench.engine.verify().ok


def test_an_element_may_be_null(bench):
    each = el(
        "multiInstanceLoopCharacteristics",
        "n",
        camunda_collection="xs",
        camunda_elementVariable="x",
    )
    run = bench.launch(
        model(bench, el("subProcess", "s", each, decision("${x > 1}"))), {"x": 5, "xs": [2, None]}
    )
    assert todo(run) == ["no", "yes"]


def test_a_mapping_without_a_source_gives_null(bench):
    seven = """<camunda:inputOutput><camunda:inputParameter name="a"/>
      <camunda:inputParameter name="m"><camunda:map><camunda:entry key="k"/></camunda:map>
      </camunda:inputParameter><camunda:inputParameter name="l"><camunda:list><camunda:value/>
      <camunda:value>${b}</camunda:value><camunda:value>${n}</camunda:value>
      </camunda:list></camunda:inputParameter><camunda:outputParameter name="b"/>
    </camunda:inputOutput>"""
    eight = '<zeebe:ioMapping><zeebe:input target="a"/></zeebe:ioMapping>'
    body = el("userTask", "seven", extended(seven)), el("userTask", "eight", extended(eight))
    n = {"n": None}
    run = bench.launch(model(bench, *body, flows("seven eight")), {"a": 1, "b": 2} | n)
    assert (
        item(run, "seven").data == {"a": None, "b": 2, "l": [None, 2, None], "m": {"k": None}} | n
    )
    do(run, "seven")
    assert item(run, "eight").data == {"a": None, "b": None} | n
    assert run.case.data == {"a": 1, "b": None} | n
