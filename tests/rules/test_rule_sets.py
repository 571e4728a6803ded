import json
import random
import re

import pytest
from support import FUZZ, MONDAY, ROOT, Run

import kgwf
from kgwf import ConflictError, SpecError
from kgwf.errors import ExpressionError
from kgwf.formats.xrs import read_rule_set
from kgwf.rules.yawl import YawlCondition

YAWL = ROOT.parent / "shared/yawl"
KINDS = {"selection": "Selection", "pre": "Before", "post": "After"}


@pytest.fixture
def yawl(require):
    require(YAWL.is_dir(), "the collection of YAWL files")
    return YAWL


def node(id, condition, conclusion="", true=-1, false=-1, more=""):
    return (
        f"<ruleNode><id>{id}</id><parent>{id - 1}</parent><trueChild>{true}</trueChild>"
        f"<falseChild>{false}</falseChild><condition>{condition}</condition>"
        f"<conclusion>{conclusion}</conclusion>{more}</ruleNode>\n"
    )


def step(action, target, index=1):
    return f'<step index="{index}"><action>{action}</action><target>{target}</target></step>'


def rule_set(nodes, kind="selection", task="t"):
    return f'<spec uri="main">\n<{kind}><task name="{task}">\n{nodes}</task></{kind}></spec>'


NET = """
:main a wf:Workflow ; wf:variable [ wf:name "n" ; wf:type xsd:integer ] ; wf:start :t .
:t a wf:Task ; rdfs:label "the task" ; wf:next wf:end .
:one a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end .
"""
PLAIN = rule_set(
    node(0, "True", "null", true=1)
    + node(1, "n &gt; 5", step("select", "one"), more="<cornerstone><n>7</n></cornerstone>")
)


@pytest.fixture
def load(bench):
    bench.load(NET)

    def load(text):
        (bench.folder / "main.xrs").write_text(text, "utf-8")
        return bench.load(bench.folder / "main.xrs")

    return load


class World:
    now = MONDAY


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("true | false & false", False),
        ("false & false | true", True),
        ("true | (false & false)", True),
        ("!n = 1 | yes", False),
        ("(!yes) | n = 3", True),
        ("name = smith", True),
        ("nobody = nobody", True),
        ('name != "a (b) & c"', True),
        ('"name" = smith', False),
        ('code = "007" & code = 7', True),
        ("n = three", False),
        ("yes = 1", False),
        ("yes = TRUE", True),
        ("1 + n * 2 = 7", True),
        ("8 - n - 2 = 12 / 2 / 2", True),
        ("n > -5 = yes", True),
        ("n / 0 > 1000", True),
        ("max(n, 5) = 5 & min(n, 5) = n", True),
        ("today() > 1000000000000", True),
        ("true()", True),
    ],
)
def test_conditions(text, holds):
    values = {"n": 3, "yes": True, "name": "smith", "code": "007"}
    assert YawlCondition(text).holds(values, World) is holds


@pytest.mark.parametrize(
    "text", ["", "1 +", "(1", "1 2", '"open', "1.2.3", "cost(a)", "(" * 5000, "a < 1", "1 + 1"]
)
def test_faulty_conditions(text):
    with pytest.raises(ExpressionError):
        YawlCondition(text).holds({}, World)


@pytest.mark.parametrize("with_specs", [False, True])
def test_the_recorded_results_agree(bench, yawl, with_specs):
    agreed = 0
    for path in sorted(yawl.glob("rules/*.xrs")):
        results = path.with_suffix(".json")
        trees = json.loads(results.read_text())["trees"] if results.exists() else []
        if with_specs and trees:
            bench.load(max(yawl.glob(f"specs/{path.stem}.*")), allow_unsound=True)
        loaded = bench.load(path)
        for tree in trees:
            kind, task = re.search(r"(\w+)(?:/task\[(.*)\])?$", tree["tree"]).groups()
            parts = [loaded.name, *([] if "/case/" in tree["tree"] else [task]), KINDS[kind]]
            for case in tree["cases"]:
                assert bench.engine.try_rules("/".join(parts), case["data"]).rule == str(
                    case["node"]
                )
                agreed += 1
    assert agreed >= 39


def test_a_yawl_spec_runs_with_its_rule_set_and_worklets_loaded_in_any_order(bench, yawl):
    warnings = bench.load(yawl / "rules/yawl-Casualty_Treatment.xrs").warnings
    assert "which is not loaded" in warnings[0]
    bench.load(yawl / "specs/yawl-Casualty_Treatment.yawl")
    bench.load(yawl / "specs/yawl-TreatFever.yawl")
    bench.reopen()
    run = bench.again("Casualty_Treatment", {"Name": "Ann"})
    run.do("Admit").do("Triage", Fever=True, Wound=False)
    assert run.open == ["Treat/Test_Fever"]
    run.do("Treat/Test_Fever").do("Treat/Treat_Fever", Treatment="rest")
    assert run.item("Discharge").data["Treatment"] == "rest"

    refused = bench.engine.launch("Casualty_Treatment", {"Name": "smith"})
    assert Run(bench.engine, refused.id).case.status == "cancelled"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace('name="t"', 'name="the_task"'),
        PLAIN.replace(step("select", "one"), "one.xml"),
        PLAIN.replace('step index="1"', "_1").replace("/step", "/_1"),
        PLAIN.replace("<selection>", "").replace("</selection>", ""),
    ],
)
def test_each_dialect_attaches_to_its_task(bench, load, text):
    assert load(text).warnings == []
    assert [bench.again("main", {"n": n}).open for n in (5, 6)] == [["t"], ["t/a"]]


def test_steps_go_by_their_numbers(bench, load):
    steps = step("remove", "workitem", 10) + step("compensate", "one", 2) + step("suspend", "case")
    load(rule_set(node(0, "hasTimerExpired(this)", steps), "timeout"))
    outcome = bench.engine.try_rules("main/t/Timeout")
    assert outcome.then == ["wf:SuspendCase", "one", "wf:CancelItem"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (rule_set(node(0, "cost(a) &gt; 1")), "line 3: not carried over: the condition"),
        (rule_set(node(0, "{ //n = 1 }")), "it is XQuery"),
        (rule_set(node(0, "true") + node(1, "true")), "the rule 1, which is no rule's child"),
        (rule_set(node(0, "true", step("rollback", "case")), "abort"), "the action 'rollback'"),
        (rule_set(node(0, "true", step("remove", "allcases")), "abort"), "remove for other cases"),
        (rule_set(node(0, "true", step("select", "one;main"))), "but its first worklet"),
        (rule_set(node(0, "true", step("select", "two"))), "load these worklets"),
        (rule_set(node(0, "true"), task="tt"), "has no task 'tt'"),
    ],
)
def test_what_does_not_carry_over_is_a_warning(load, text, warning):
    assert [warning in each for each in load(text).warnings] == [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not well-formed|empty"),
        ("<specificationSet/>", "no YAWL rule set"),
        ("<spec/>", "has no rules"),
        ('<!DOCTYPE spec [<!ENTITY a "b">]><spec/>', "DOCTYPE"),
        ("<spec>" + "<a>" * 200, "nested at most"),
        (rule_set(node(0, "true", true=7)), "line 3: its child '7' does not exist"),
        (rule_set(node(0, "true", true=1) + node(1, "true", false=0)), "in the tree already"),
        (rule_set(node(0, "true") * 2), "used twice"),
        (PLAIN.replace("<condition>True</condition>", ""), "lacks <condition>"),
    ],
)
def test_a_damaged_rule_set_is_refused(bench, load, text, message):
    with pytest.raises(SpecError, match=message):
        load(text)
    assert bench.engine.rule_trees() == []


def test_its_cornerstones_guard_against_added_rules(bench, load):
    load(PLAIN)
    with pytest.raises(ConflictError, match="cornerstone of the rule '1'"):
        bench.engine.add_rule("t", "?n > 6", None, at="1")
    bench.engine.add_rule("t", "?n > 7", None, at="1")
    load(PLAIN)
    assert [bench.engine.try_rules("t", {"n": n}).then for n in ("7", "8")] == [["one"], []]


def test_a_tree_that_the_rule_set_no_longer_has_is_detached(bench, load):
    load(PLAIN)
    load(rule_set(node(0, "false"), "timeout"))
    assert bench.again("main", {"n": 9}).open == ["t"]
    load(PLAIN)
    assert bench.again("main", {"n": 9}).open == ["t/a"]


def test_a_rule_set_is_validated_without_a_store(tmp_path):
    (tmp_path / "a.XRS").write_text(rule_set(node(0, "1 +")), "utf-16")
    assert "never holds" in kgwf.validate(tmp_path / "a.XRS").warnings[0]


def test_a_mangled_rule_set_is_read_or_refused(tmp_path, record_property):
    record_property("fuzzed inputs", 600 * FUZZ)
    chance = random.Random(6)
    steps = step("suspend", "workitem") + step("compensate", "one", 2)
    whole = rule_set(
        node(0, "True", true=1)
        + node(1, '(n + 1) * 2 &gt; 5 | a = "b"', steps, false=2)
        + node(2, "!a"),
        "timeout",
    )
    pieces = [match[0] for match in re.finditer(r"<(\w+)>[^<]*</\1>|<[^>]*>|[^<]+", whole)]
    words = ["", "-1", "0", "1", "(", ")", '"', "!", "²", "9" * 400, "max(", "true", "case", "."]
    outcomes = set()
    for _ in range(600 * FUZZ):
        mangled = list(pieces)
        for at in chance.sample(range(len(pieces)), 2):
            inner = chance.choice(words) + chance.choice(words)
            filled = re.sub(r">[^<]*<", f">{inner}<", pieces[at])
            mangled[at] = chance.choice([filled, filled, filled, "", pieces[at] * 2])
        (tmp_path / "a.xrs").write_text("".join(mangled), "utf-8")
        try:
            for each in read_rule_set(tmp_path / "a.xrs").trees:
                each.tree.search({"n": 1, "a": False}, World)
            outcomes.add("read")
        except (SpecError, ExpressionError) as error:
            outcomes.add(type(error))
    assert outcomes == {"read", SpecError, ExpressionError}


def test_yawls_exception_rules_run(bench, yawl):
    bench.load(yawl / "specs/yawl-OrganiseConcert.yawl", allow_unsound=True)
    bench.load(yawl / "specs/yawl-OrganiseRefreshments.yawl")
    bench.load(yawl / "rules/yawl-OrganiseConcert.xrs")
    run = bench.again("OrganiseConcert")
    before = run.open
    bench.engine.trigger(run.id, "Band Requests Backstage Refreshments")
    assert run.case.status == "suspended"
    while run.case.status == "suspended":
        assert run.open[0].startswith("OrganiseRefreshments/")
        run.do(run.open[0])
    assert run.open == before


def test_a_worklet_that_is_not_loaded_is_an_incident_until_it_is(bench, load):
    load(PLAIN.replace("<target>one", "<target>two"))
    run = bench.again("main", {"n": 9})
    assert "no workflow is named 'two'" in run.why
    bench.load(":two a wf:Workflow ; wf:start :b . :b a wf:Task ; wf:next wf:end .")
    bench.engine.resolve(run.case.incidents[0].id, "retry")
    assert run.open == ["t/b"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_worklets_action_on_the_case_is_warned_of(load, order):
    own = rule_set(node(0, "True", step("remove", "case")), "timeout", "a").replace("main", "one")
    first, second = (load(text).warnings for text in [PLAIN, own][::order])
    assert first == []
    assert ["worklet 'one' act on the case" in warning for warning in second] == [True]
