import random
import re
from contextlib import suppress

import pytest
from formats.bpmn.modelling import HEAD, do, el, extended, flow, flows, model, tasks
from support import EXAMPLES, FUZZ

from kgwf import SpecError, limits, validate
from kgwf.formats.bpmn.definitions import read_bpmn
from kgwf.formats.converting import as_turtle

EXAMPLE = EXAMPLES / "expenses.bpmn"


def test_converted_turtle_is_the_same_version(bench):
    converted = bench.folder / "expenses.ttl"
    converted.write_text(as_turtle(read_bpmn(EXAMPLE))[0], "utf-8")
    assert validate(converted).version == validate(EXAMPLE).version


def test_all_refusals_name_the_element_its_line_and_a_remedy(bench):
    body = (
        tasks("a b"),
        el("complexGateway", "g", name="Two of three"),
        flow("a", "b", "${x.run()}", "f"),
    )
    with pytest.raises(SpecError) as refusal:
        validate(model(bench, *body))
    gateway, condition = map(str, refusal.value.problems)
    assert re.match(r"""line 6: complex gateway 'g' \("Two of three"\): .*; use an""", gateway)
    assert re.match(r"line 7: sequence flow 'f': .*cannot be translated.*; write it", condition)


def test_a_deadlock_is_told_in_the_models_own_words(bench):
    gates = el("exclusiveGateway", "x", name="Which?"), el("parallelGateway", "j", name="Both")
    path = model(bench, *gates, el("task", "a", name="Pack"), tasks("b"), flows("x a j", "x b j"))
    with pytest.raises(SpecError) as refusal:
        validate(path)
    said = str(refusal.value)
    assert (
        """line 5: parallel gateway 'j' ("Both"): it can deadlock: after "Which?", "Pack","""
        in said
    )
    assert "wf:" not in said


def test_what_is_left_out_gets_a_warning(bench):
    script = el("scriptTask", "calc", "<script>println 1</script>", scriptFormat="groovy")
    listened = el("userTask", "a", extended('<camunda:taskListener class="X"/>'))
    loaded = bench.load(
        model(bench, el("startEvent", "s"), script, listened, tasks("z"), flows("s calc a"))
    )
    for warning, words in zip(
        loaded.warnings, ["handler 'calc'", "taskListener", "never runs"], strict=True
    ):
        assert words in warning
    run = bench.again("p")
    assert run.item("calc").handler == "calc"
    assert do(run, "calc") == ["a"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('<!DOCTYPE d [<!ENTITY a "b">]><definitions/>', "DOCTYPE"),
        (HEAD + "<a>" * (limits.XML_DEPTH + 1), "nested at most"),
        (HEAD + '<process id="p"/></definitions>', "no process in this file has a task"),
        (f'{HEAD}<process id="p">{tasks("a a")}</process></definitions>', "has this id too"),
        ("", "empty|well-formed"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, words):
    (tmp_path / "x.bpmn").write_text(text, "utf-8")
    with pytest.raises(SpecError, match=words):
        validate(tmp_path / "x.bpmn")


def test_a_damaged_model_is_read_or_refused(tmp_path, record_property):
    record_property("fuzzed inputs", 100 * FUZZ)
    text, chance, read = EXAMPLE.read_text("utf-8"), random.Random(1), 0
    values = list(re.finditer(r'(?<==")[^"]*|(?<=>)[^<\s][^<]*', text[: text.index("</process>")]))
    for _ in range(100 * FUZZ):
        at, other = chance.sample(values, 2)
        new = chance.choice([other[0], "", "=", "a b#%"])
        (tmp_path / "x.bpmn").write_text(text[: at.start()] + new + text[at.end() :], "utf-8")
        with suppress(SpecError):
            read += bool(read_bpmn(tmp_path / "x.bpmn").triples)
    assert 0 < read < 100 * FUZZ
