"""Type inference is held to the evaluator. KGWF_FUZZ=100 makes the run a hundred times as long."""

import math
import os
import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from kgwf.errors import ExpressionError
from kgwf.expressions import compile_expression
from kgwf.expressions.functions import BUILT_INS, CASTS
from kgwf.expressions.inference import Inference
from kgwf.expressions.json_functions import JSON_FUNCTIONS
from kgwf.expressions.kinds import OF_TYPES, kinds_of
from kgwf.expressions.operators import settle, unzoned
from kgwf.model import Variable
from kgwf.spec.expression_types import mistakes
from kgwf.values import Duration, Json, LangString
from kgwf.values.datatypes import TYPE_IRIS, coerce

ROUNDS = 3000 * int(os.environ.get("KGWF_FUZZ", "1"))
GIVEN = {  # each variable is named after its type
    "string": [
        "",
        "a",
        "1",
        "true",
        "2024-01-31",
        "12:00:00",
        "P1D",
        "urn:a",
        LangString("a", "de"),
    ],
    "boolean": [True, False],
    "integer": [0, 1, -3],
    "decimal": [Decimal("2.5"), 1],
    "double": [1.0, math.nan, math.inf],
    "date": [date(2024, 1, 31)],
    "time": [time(9), time(9, tzinfo=UTC)],
    "dateTime": [datetime(2024, 1, 31, tzinfo=UTC)],
    "duration": [Duration(1), timedelta(hours=5), timedelta()],
    "IRI": ["urn:a", "p:1"],
    "XML": ["<a/>", "2"],
    "langString": ["Stern@de", "1@en"],
    "JSON": [1, True, "a", "P1D", "2024-01-31", [1, 2], [], {"a": "b", "urn:a": 1}, [{"a": 1}]],
}
TYPES = {name: TYPE_IRIS[name] for name in GIVEN}
KINDS = {name: OF_TYPES[datatype] for name, datatype in TYPES.items()}
HELD = {name: [coerce(each, TYPES[name]) for each in given] for name, given in GIVEN.items()}
HELD["unknown"] = [*(value for values in HELD.values() for value in values), Json("null")]
ATOMS = [
    *[f"?{name}" for name in HELD] * 2,
    *["0", "1", "2.5", "1e3", "true", "'a'", "'1'", "'a'@en", "NOW()", "?case", "(1/3)", "BNODE()"],
    *["xsd:date", "'2024'^^xsd:gYear", "'2024-01-31Z'^^xsd:date", "'PT1H'^^xsd:duration"],
    *["'[1]'^^rdf:JSON", "BOUND(?date)", "EXISTS { ?s ?p 1 }", "wf:timer('approve')"],
]
CALLS = {
    **BUILT_INS,
    **{f"<{iri}>": cast for iri, cast in CASTS.items()},
    **{f"wf:{name}": function for name, function in JSON_FUNCTIONS.items()},
}
SPECIAL = {"IF": 3, "COALESCE": 2, "-": 1, "+": 1, "!": 1, "?date IN": 2, "?JSON NOT IN": 1}
SIGNS = ["+", "-", "*", "/", "=", "!=", "<", ">=", "&&", "||"]


def anything(rng, depth):
    if not depth:
        return rng.choice(ATOMS)
    draw = rng.random()
    parts = (anything(rng, rng.randrange(depth)) for _ in range(9))
    if draw < 0.35:
        return f"({next(parts)} {rng.choice(SIGNS)} {next(parts)})"
    if draw < 0.5:
        name, count = rng.choice(list(SPECIAL.items()))
    else:
        name, (_, least, most) = rng.choice(list(CALLS.items()))
        count = rng.randint(least, least + 2 if most is None else most)
    return f"({name}({', '.join(next(parts) for _ in range(count))}))"


def results(run, expression, rng, world):
    """What a part gives for some values of its variables, where it gives anything."""
    for _ in range(6 if expression.variables else 1):
        values = {name: rng.choice(HELD[name]) for name in sorted(expression.variables)}
        try:
            value = run(values, world)
        except ExpressionError:
            continue
        if value is not None:  # as a cast of JSON's null gives
            yield value


def test_what_is_inferred_holds_for_any_values(world, record_property):
    record_property("fuzzed inputs", ROUNDS)
    rng, seen = random.Random(1), Counter()
    for _ in range(ROUNDS):
        text = anything(rng, rng.randint(1, 3))
        expression = compile_expression(text)
        inference = Inference(expression.root, expression.forms, KINDS)
        for mistake in inference.mistakes:
            seen["mistakes"] += 1
            assert list(results(mistake.part, expression, rng, world)) == [], (text, mistake)
        for value in results(expression.root, expression, rng, world) if inference.gives else ():
            seen["values"] += 1
            found = kinds_of(unzoned(settle(value)))
            assert found is None or found & inference.gives, (text, value)
    assert min(seen["mistakes"], seen["values"]) > ROUNDS / 4


@pytest.mark.parametrize("xml_text", [False, True])
def test_what_is_said_never_to_fit_a_variable_does_not(world, xml_text):
    rng, misfits = random.Random(2), 0
    for text in [*dict.fromkeys(ATOMS), *(anything(rng, 1) for _ in range(ROUNDS // 30))]:
        expression = compile_expression(text)
        for datatype in TYPE_IRIS.values():
            said = mistakes(expression, TYPES, Variable("x", datatype, xml_text=xml_text))
            if any("is never" in message for message in said):
                for value in results(expression.evaluate, expression, rng, world):
                    misfits += 1
                    with pytest.raises(ValueError):
                        coerce(value, datatype, xml_text=xml_text)
    assert misfits > 100
