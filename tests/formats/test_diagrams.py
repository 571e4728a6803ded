"""A BPMN model is drawn as its author laid it out."""

import html
from xml.etree import ElementTree

import pytest

import kgwf
from kgwf.errors import SpecError
from kgwf.formats.converting import as_turtle
from kgwf.formats.sources import read_source

LABEL = '<script>&"</script>'
PROCESS = f"""
  <startEvent id="begin"/>
  <parallelGateway id="fork"/>
  <userTask id="pack" name="{html.escape(LABEL)}"/>
  <boundaryEvent id="late" attachedToRef="pack" cancelActivity="false">
    <timerEventDefinition><timeDuration>P1D</timeDuration></timerEventDefinition>
  </boundaryEvent>
  <subProcess id="billing" name="Billing"><userTask id="bill" name="Send the bill"/></subProcess>
  <parallelGateway id="join"/>
  <sequenceFlow id="f1" sourceRef="begin" targetRef="fork"/>
  <sequenceFlow id="f2" sourceRef="fork" targetRef="pack"/>
  <sequenceFlow id="f3" sourceRef="fork" targetRef="billing"/>
  <sequenceFlow id="packed" sourceRef="pack" targetRef="join"/>
  <sequenceFlow id="f5" sourceRef="billing" targetRef="join"/>"""


def shape(id, x, y, width=36, height=36):
    bounds = f'<dc:Bounds x="{x}" y="{y}" width="{width}" height="{height}"/>'
    return f'<di:BPMNShape bpmnElement="{id}">{bounds}</di:BPMNShape>'


def plane(id, *figures):
    inner = f'<di:BPMNPlane bpmnElement="{id}">{"".join(figures)}</di:BPMNPlane>'
    return f"<di:BPMNDiagram>{inner}</di:BPMNDiagram>"


MAIN = plane(
    "order",
    *(shape("begin", -50, 20), shape("fork", 50, 20), shape("join", 400, 20)),
    *(shape("pack", 200.4, 0, 160, 80), shape("late", 220, 62), shape("billing", 200, 150, 99, 80)),
    *(shape("nothing", 0, 0), shape("f1", "NaN", 0)),
    '<di:BPMNEdge bpmnElement="packed"><dd:waypoint x="360" y="40"/><dd:waypoint x="400" y="40"/>',
    "</di:BPMNEdge>",
)
INNER = plane("billing", shape("bill", 0, 0, 100, 80))


def model(folder, diagrams, process=PROCESS):
    path = folder / "order.bpmn"
    path.write_text(
        f"""<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"
          xmlns:di="http://www.omg.org/spec/BPMN/20100524/DI"
          xmlns:dc="http://www.omg.org/spec/DD/20100524/DC"
          xmlns:dd="http://www.omg.org/spec/DD/20100524/DI">
        <process id="order">{process}</process>{diagrams}</definitions>"""
    )
    return path


def figures(svg):
    """The author's figures. A task that is laid out automatically also names its net."""
    named = ElementTree.fromstring(svg).iterfind(".//*[@data-name]")
    return {g.get("data-name"): g for g in named if "data-net" not in g.attrib}


def test_a_case_is_shown_on_the_authors_pages(tmp_path):
    with kgwf.Engine() as engine:
        engine.load(model(tmp_path, INNER + MAIN), allow_unsound=True)
        case = engine.launch("order")
        drawn = figures(engine.draw(case.id, "svg"))
        assert drawn.keys() == {
            "begin",
            "fork",
            "join",
            "pack",
            "late",
            "billing",
            "packed",
            "bill",
        }
        box = drawn["pack"].find("{*}rect")
        assert [box.get(name) for name in ("x", "y", "width", "height")] == [
            "200",
            "0",
            "160",
            "80",
        ]
        assert LABEL in drawn["pack"].itertext()
        assert drawn["late"].find("{*}circle").get("stroke-dasharray")
        classes = [drawn[name].get("class") for name in ("pack", "billing", "bill", "fork")]
        assert classes == ["node enabled", "node started", "node enabled", "node"]
        assert drawn["packed"].find("{*}circle") is None

        engine.complete(next(item.id for item in engine.items() if item.task == "pack"))
        drawn = figures(engine.draw(case.id, "svg"))
        assert drawn["pack"].get("class") == "node"
        assert drawn["packed"].find("{*}circle").get("cx") == "380.0"
        noted = figures(engine.draw("order", "svg", notes={"bill": "3 done"}))
        assert "3 done" in noted["bill"].itertext()


def test_a_compensation_under_way_is_shown(tmp_path):
    process = """<userTask id="pack"/><userTask id="unpack" isForCompensation="true"/>
      <boundaryEvent id="b" attachedToRef="pack"><compensateEventDefinition/></boundaryEvent>
      <endEvent id="undo"><compensateEventDefinition/></endEvent>
      <sequenceFlow id="f" sourceRef="pack" targetRef="undo"/>
      <association id="a" sourceRef="b" targetRef="unpack"/>"""
    page = plane("order", shape("pack", 0, 0), shape("unpack", 0, 99))
    with kgwf.Engine() as engine:
        engine.load(model(tmp_path, page, process))
        case = engine.launch("order")
        engine.complete(engine.items()[0].id)
        assert figures(engine.draw(case.id, "svg"))["unpack"].get("class") == "node enabled"


def test_what_has_no_diagram_is_laid_out_automatically(tmp_path):
    partly = kgwf.draw_file(model(tmp_path, MAIN), "svg")
    assert "pack" in figures(partly) and "bill" not in figures(partly)
    assert "Send the bill" in partly
    wholly = kgwf.draw_file(model(tmp_path, ""), "svg")
    assert not figures(wholly) and "Send the bill" in wholly


def test_a_shape_without_a_size_is_hidden(tmp_path):
    drawn = plane("order", shape("pack", 0, 0), shape("billing", 0, 0, 0, 0))
    assert set(figures(kgwf.draw_file(model(tmp_path, drawn), "svg"))) == {"pack"}


def test_turtle_keeps_the_diagram_and_is_checked(tmp_path):
    source, turtle = model(tmp_path, MAIN + INNER), tmp_path / "order.ttl"
    text, _ = as_turtle(read_source(source))
    turtle.write_text(text, "utf-8")
    assert kgwf.draw_file(turtle, "svg") == kgwf.draw_file(source, "svg")
    turtle.write_text(text.replace("[200,0,160,80]", "[200,0,true,80]"), "utf-8")
    with pytest.raises(SpecError, match="the figure 'pack' has a malformed 'bounds'"):
        kgwf.draw_file(turtle, "svg")
