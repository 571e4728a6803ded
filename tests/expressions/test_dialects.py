"""FEEL, JUEL and Python, as a BPMN file has them."""

import json
import math
import os
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from kgwf import limits
from kgwf.errors import ExpressionError
from kgwf.expressions import compile_expression
from kgwf.formats.bpmn.expressions import (
    UntranslatableError,
    condition,
    language_of,
    script,
    value,
)
from kgwf.runtime.evaluate.data import fit
from kgwf.values import Duration, Json

WORLD = SimpleNamespace(now=datetime(2030, 1, 31, 12, tzinfo=UTC))
DATA = {
    "n": 7,
    "price": Decimal("0.1"),
    "ok": True,
    "s": "Ab c",
    "digits": "12",
    "blank": "",
    "xs": [3, 1, 2],
    "order": {"id": "A", "note": None, "lines": [{"qty": 1}, {"qty": 5}]},
    "odd-name": 1,
}


def stored(data):
    return {name: fit(given, None) for name, given in data.items()}


def run(translation, values=None):
    found = compile_expression(translation.text).evaluate(values or stored(DATA), WORLD)
    return json.loads(found.text) if isinstance(found, Json) else found


FEEL = {
    "n > 5 and not(ok) or price = 0.1": True,
    "0.1 + 0.2 = 0.3": True,
    "n / 2": Decimal("3.5"),
    "1 / 3": Decimal("0.333333333333333333"),
    "2 ** 3 * -1": -8,
    "n / 0": None,
    "missing": None,
    "missing = null and n != null": True,
    "missing = 1": False,
    "missing > 1": None,
    "missing > 1 or ok": True,
    "missing > 1 and ok": None,
    "missing > 1 and false": False,
    "not(missing)": None,
    "digits = 12": None,
    "ok = 1": None,
    "s + 1": None,
    's + "\\"\\u00e9\'"': "Ab c\"é'",
    "if missing > 1 then 1 else 2": 2,
    "missing.a.b": None,
    "order.lines.qty": [1, 5],
    "[xs[1], xs[-1], xs[0], xs[4], [][1]]": [3, 2, None, None, None],
    "order.lines[qty > 2][1].qty": 5,
    "xs[item >= 2]": [3, 2],
    "[n in [1..7], n in [1..7), n in (7..9], n in ]6..8[, n in (1..8)]": [
        *(True, False, False, True, True)
    ],
    'n in (< 3, > 6) and s in ("x", "Ab c") and 2 in xs and n in [6, 7]': True,
    "n in ([1..2], (6..9))": True,
    "n between 1 and 7 and ok": True,
    "some x in xs satisfies x > 2": True,
    "every x in xs, y in [0] satisfies x > y + 1": False,
    "some x in missing satisfies x": None,
    "for i in 1..3 return i * n": [7, 14, 21],
    '{a: 1, "b c": a + `odd-name`} // a comment': {"a": 1, "b c": 2},
    "n instance of number and is defined(order.id) and not(is defined(order.note))": True,
    'string(n / 2) + string(100) + string(ok) + get or else(missing, "!")': "3.5100true!",
    'substring(upper case(s), -3, 2) + substring after(s, " ")': "B c",
    'split("a; b", ";\\s*")': ["a", "b"],
    'replace("abc", "(b)", "$1x")': "abxc",
    'string join(["a", null, "b"], "-")': "a-b",
    "[sum(xs), mean(xs), max(1, 9), median(xs), count(xs), sum([])]": [6, 2, 9, 2, 3, None],
    "[modulo(-5, 3), decimal(2.5, 0), floor(-1.5), round half up(2.5, 0)]": [1, 2, -2, 3],
    "distinct values(flatten([1, [true, 1.0], [2]]))": [1, True, 2],
    "list contains(xs, true)": False,
    "string length(n)": None,
    'context put({}, ["a", "b"], get value(order, "id"))': {"a": {"b": "A"}},
    'today() + duration("P1M")': date(2030, 2, 28),
    'date and time("2030-01-31T14:00:00@Europe/Berlin") - now()': Duration(0, timedelta(hours=1)),
    'date("2030-02-30")': None,
    '@"2030-01-07".weekday + duration("P1DT2H").hours': 3,
    'years and months duration(date("2000-02-01"), today()).years': 29,
}
JUEL = {
    "${n gt 5 && !ok || price == 0.1}": True,
    "#{digits == 12 and digits + 1 eq 13}": True,
    "${'10' < '9'}": True,
    "${n / 2}": 3.5,
    "${n div 0}": math.inf,
    "${-n % 4}": -3,
    "${'1.5' * 2}": 3.0,
    "${ok == 'TRUE' && !blank && !'yes'}": True,
    "${order.note + 1}": 1,
    "${order.note < 1 || order.note >= 1 || order.note == 0}": False,
    "${order.note.deeper}": None,
    "${missing == null && empty missing && empty blank && not empty xs}": True,
    "${missing != null && missing > 1}": False,
    "${execution.getVariable('missing')}": None,
    "${execution.hasVariable('odd-name') ? xs[0] : 'no'}": 3,
    "${xs[3]}": None,
    "${order['lines'][1].qty}": 5,
    "${xs.size() == 3 && xs.contains(1) && s.toLowerCase().startsWith('ab')}": True,
    "${order.prop('id').stringValue().equals(\"A\")}": True,
    "${vars:getOrDefault(missing, 2) + variables:get('n')}": 9,
    "${dateTime().plusMonths(1).toDate()}": datetime(2030, 2, 28, 12, tzinfo=UTC),
    "PT${n}M \\${n} ${order.note}${ok} ${1e7} ${'}'}": "PT7M ${n} true 1.0E7 }",
}
PYTHON = {
    "missing is None and n is not None": True,
    "price == 0.1": True,
    "order.lines[-1]['qty']": 5,
    "order.get('note')": None,
    "f'{s.lower()}: {price:.2f}'": "ab c: 0.10",
    "sum(line['qty'] for line in order['lines'] if line)": 6,
    "[k for k, v in order.items() if v == 'A']": ["id"],
    "n in {1, 7}": True,
    "datetime.now() + timedelta(hours=n)": datetime(2030, 1, 31, 19, tzinfo=UTC),
    "timedelta(days=1)": Duration(0, timedelta(1)),
}


@pytest.mark.parametrize(
    ("language", "table"), [("feel", FEEL), ("juel", JUEL), ("python", PYTHON)]
)
def test_each_language_has_its_own_rules(language, table):
    found = {text: run(value(text, language)) for text in table}
    assert {text: (found[text], type(found[text])) for text in table} == {
        text: (expected, type(expected)) for text, expected in table.items()
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("=missing > 1", "the result is null. Not set: missing"),
        ("=n", "expected true or false"),
        ("${!missing}", "'missing' is not set"),
        ("${s == 1}", "cannot coerce"),
        ("${n && ok}", "cannot coerce"),
        ("${9223372036854775807 + 1 > 0}", "out of range"),
        ("not missing", "'missing' is not set"),
        ("s < 1", "not supported between"),
        ("order.nothing == 1", "there is no key 'nothing'"),
        ("9 ** 9 ** 9 == 1", "out of range"),
        ("s * 10 ** 12 == ''", "bytes at most"),
        ("[[[0] * 9999] * 9999] == []", "steps"),
        ("=some a in 1..9999, b in 1..9999 satisfies a < 0", "steps"),
        ("=count(for a in 1..99 return partial) > 0", "steps"),
    ],
)
def test_a_condition_without_an_answer_is_an_error(text, reason, monkeypatch):
    monkeypatch.setattr(limits, "DIALECT_WORK", 20_000)
    with pytest.raises(ExpressionError, match=reason):
        compile_expression(condition(text).text).holds(stored(DATA), WORLD)


def test_bare_text_is_read_in_the_language_that_it_fits():
    for text in ("ok = true", "ok == true", "ok", "True", "true", "xs", "n > 1 and\n s", "n gt 1"):
        for usual in (None, "python", "juel"):
            assert run(condition(text, usual=usual)) is True, text
    assert run(condition("False", usual="feel")) is False
    assert [run(value("xs[1]", usual=usual)) for usual in ("python", "feel")] == [1, 3]
    assert value("=some x in xs satisfies x > n").variables == {"xs", "n"}
    assert value('=Vacation Approval = "yes" and ok').variables == {"Vacation Approval", "ok"}
    assert language_of("https://www.omg.org/spec/DMN/20191111/FEEL/") == "feel"
    with pytest.raises(UntranslatableError, match="groovy"):
        language_of("groovy")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("__import__('os').getcwd()", "it calls"),
        ("s.__class__ is None", "no translation"),
        ("${mailer.send(order)}", "Java method 'send'"),
        ("${execution.processInstanceId}", "execution.processInstanceId"),
        ("=sort(xs, function(a, b) a < b)", "it calls 'sort'"),
        ("=count(xs, 1)", "with 2 arguments"),
        ("Vacation Approval = 1", "a name only if the text begins with ="),
        ("xs[1] > 0", "names no language"),
        ("${n +}", "character 6"),
        ("=" + "(" * 5000, "nested more than"),
        ("=1" + "+1" * limits.DIALECT_DEPTH, "nested more than"),
        ("${" + "!" * 5000 + "ok}", "nested more than"),
        ("-" * 5000 + "1", "nested more than"),
        ("=" + "a" * (limits.EXPRESSION_CHARACTERS + 1), "characters"),
    ],
    ids=lambda text: text[:30],
)
def test_what_has_no_translation_is_refused(text, reason):
    with pytest.raises(UntranslatableError, match=reason):
        condition(text)


def test_null_is_an_error_within_a_sparql_expression():
    assert compile_expression("COALESCE(wf:feel('a.b'), 1) + 1").evaluate({}, WORLD) == 2


def test_a_script_becomes_assignments():
    text = """
        # a comment
        seen = []
        seen.append(n)
        n += 1
        order["id"] = "B"
        if n > 7:
            size = "large"
            rush = True
        else:
            size = "small"
            slow = True
    """
    values = stored(DATA)
    for name, translation in script(text):
        if compile_expression(translation.when or "true").holds(values, WORLD):
            values[name] = compile_expression(translation.text).evaluate(values, WORLD)
    assert [values.get(name) for name in ("n", "size", "rush", "slow")] == [8, "large", True, None]
    assert (values["seen"].parse(), values["order"].parse()["id"]) == ([7], "B")
    ((name, translation),) = script("${execution.setVariable('m', n * (1 + 1))}")
    assert (name, run(translation)) == ("m", 14)
    for refused in ("import os", "b = xs\nb.append(1)", "if n:\n n = 0\n m = 1", "${a.b()}"):
        with pytest.raises(UntranslatableError):
            script(refused)


VARIABLES = {
    "i": 7,
    "z": 0,
    "f": -2.5,
    "t": True,
    "s": "a b",
    "e": "",
    "l": [2, 0.5],
    "d": {"a": 1},
}
ATOMS = [*VARIABLES, "-3", "2", "0.1", "'a'", "'12'", "None", "False", "[]", "(1, 'a')"]
SIGNS = "+ - * / // % == != < <= > >= and or in"
CALLED = "len abs int float str bool sum min sorted round any list"
FORMS = [
    *(f"(@ {sign} @)" for sign in SIGNS.split()),
    *(f"{name}(@)" for name in CALLED.split()),
    *("(not @)", "(-@)", "(@ ** 2)", "(@ is None)", "(@ not in @)", "(@ < @ <= @)", "(@)[@]"),
    *("(@ if @ else @)", "(@)[@:@]", "[@, @]", "{'a': @}", "max(@, @)", "(@).get(@, @)"),
    *("(@).split(@)", "(@).join(@)", "(@).count(@)", "(@).replace(@, @)", "(@).upper()"),
    *("[(@, i) for i in @ if @]", "all(@ for z in @)", 'f"{i}:{l}:{f:.1f}"'),
]


def expression(chance, depth):
    if not depth or chance.random() < 0.25:
        return chance.choice(ATOMS)
    first, *rest = chance.choice(FORMS).split("@")
    return first + "".join(expression(chance, depth - 1) + part for part in rest)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_python_expressions_agree_with_python(record_property):
    chance, values, answered = random.Random(19), stored(VARIABLES), 0
    rounds = 2000 * int(os.environ.get("KGWF_FUZZ", "1"))
    record_property("fuzzed inputs", rounds)
    for _ in range(rounds):
        text = expression(chance, 3)
        try:
            expected = json.dumps(eval(text, dict(VARIABLES)))
        except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
            expected = "an error"
        try:
            found = json.dumps(run(value(f"[{text}]", "python"), values)[0])
        except ExpressionError as error:
            found = expected if "formatting with %" in str(error) else "an error"
        assert found == expected, text
        answered += found != "an error"
    assert answered > rounds / 3
