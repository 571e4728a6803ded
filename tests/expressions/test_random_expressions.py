"""Seeded random expressions. KGWF_FUZZ=100 makes the runs a hundred times as long."""

import math
import os
import random
import re
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction

import pyoxigraph as ox
import rdflib

from kgwf import vocab
from kgwf.errors import ExpressionError, QueryError
from kgwf.expressions import FUNCTIONS, compile_expression
from kgwf.expressions.functions import BUILT_INS, CASTS
from kgwf.expressions.vetting import bind, vet_query
from kgwf.values import Duration, Iri, Json, Xml, decode, encode
from kgwf.values.datatypes import canonical

ROUNDS = 1500 * int(os.environ.get("KGWF_FUZZ", "1"))
VALUES = {
    "i": 2**63 - 1,
    "d": Decimal("-0.5"),
    "f": math.nan,
    "s": 'é"\\\n',
    "day": date.max,
    "t": time(1),
    "p": Duration(1, timedelta(1)),
    "q": Duration(0, timedelta(hours=-5)),
    "r": Iri("urn:a"),
    "x": Xml("<a/>"),
    "j": Json('[1,"a",null,{"a":[1e999999999]},1e-999999999]'),
    "k": Json("null"),
    "m": Json("2.50"),
}
ATOMS = [
    *(f"?{name}" for name in VALUES),
    *["0", "1", "-1", "2.5", "1e308", "1e999", "true", "'a'", "''", "'a'@en", "?unset", "NOW()"],
    *["'1'^^ex:t", "xsd:integer", "rdf:JSON", "xsd:date", "BNODE()", "(1/3)", "'12:00:00Z'"],
    "EXISTS { ?r ?p ?s FILTER(?i < 1) }",
]
CALLS = [*BUILT_INS, *(f"<{iri}>" for iri in CASTS), *(f"wf:{name}" for name in sorted(FUNCTIONS))]
SIGNS = ["+", "-", "*", "/", "=", "!=", "<", ">=", "&&", "||"]
NOISE = [*"()[]{}<>'\"\\#?:@^,.!|é\0\ud800\n ", "'''", "<<", ">>", "\\u00", "IN", "SELECT", "a"]


def anything(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice(ATOMS)
    if rng.random() < 0.4:
        return f"({anything(rng, depth - 1)} {rng.choice(SIGNS)} {anything(rng, depth - 1)})"
    name = rng.choice([*CALLS, "IF", "COALESCE", "-", "!", "1 IN"])
    count = BUILT_INS[name][1] if name in BUILT_INS else rng.choice([1, 1, 2, 3])
    return f"{name}({', '.join(anything(rng, depth - 1) for _ in range(count))})"


def damaged(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *NOISE]) + text[at + rng.randint(0, 2) :]
    return text


def test_any_text_gives_a_storable_value_or_an_expression_error(world, record_property):
    record_property("fuzzed inputs", 4 * ROUNDS)
    rng, values = random.Random(1), 0
    for _ in range(4 * ROUNDS):
        text = anything(rng, rng.randint(1, 3))
        text = damaged(rng, text) if rng.random() < 0.3 else text
        try:
            value = compile_expression(text, {"ex": "urn:x:"}).evaluate(VALUES, world)
        except ExpressionError:
            continue
        if value is not None:
            values += 1
            assert encode(canonical(value)) == encode(value), text
    assert values > ROUNDS / 2


def test_vetting_agrees_with_the_store_on_damaged_queries(record_property):
    record_property("fuzzed inputs", ROUNDS)
    rng, accepted = random.Random(2), 0
    texts = [
        "SELECT ?s (COUNT(*) AS ?n) { ?s wf:a/wf:b* (1 <a:b>), [ a 'x'@en ] } GROUP BY ?s",
        "ASK { FILTER(?a<?b&&?c>1) OPTIONAL { ?s wf:service '''x''' } VALUES ?s { 1 } } # service",
        "CONSTRUCT { ?s a <<( ?s a 1.5e3 )>> } { { SELECT * { ?s ?p ?o {| a ?t |} } } } LIMIT 1",
    ]
    for _ in range(ROUNDS):
        text, run = damaged(rng, rng.choice(texts)), ox.Store().query
        try:
            vet_query(text)
        except QueryError:
            continue
        accepted += 1
        try:
            run(text, prefixes=vocab.PREFIXES)
            run(bind(text, {"s": Iri("urn:a")}), prefixes=vocab.PREFIXES)
        except RuntimeError as error:
            assert "custom function" in str(error), text
    assert accepted > ROUNDS / 50


def of_kind(rng, kind, depth):
    """A well-typed expression, without the decimal products and quotients that Oxigraph loses."""
    leaves = {
        "N": ["0", "1", "2", "7", "-3", "1.5", "-2.5", "0.25", "?unset"],
        "S": ["''", "'a'", "'Ab ß'", "'é😀b'", "'12'", "'b'"],
        "B": ["true", "false"],
    }
    forms = {
        "N": "N + N;N - N - N;(N) * 3;-(N);ABS(N);CEIL(N);FLOOR(N);STRLEN(S);IF(B, N, N);"
        "COALESCE(N, N);xsd:integer(N);ROUND(ABS(N))",
        "S": "CONCAT(S, S);UCASE(S);LCASE(S);STR(N);SUBSTR(S, 2);REPLACE(S, 'b', S);STRAFTER(S, S)",
        "B": "(N < N);(N = N);(S >= S);(B != B);B || B && B;!(B);(N IN (N, N));(N NOT IN (N));"
        "CONTAINS(S, S);STRSTARTS(S, S);STRENDS(S, S);isNumeric(N);xsd:boolean(N)",
    }
    if not depth:
        return rng.choice(leaves[kind])
    form = rng.choice(forms[kind].split(";"))
    return re.sub(r"\b[NSB]\b", lambda hole: of_kind(rng, hole[0], rng.randrange(depth)), form)


def test_agrees_with_oxigraph(evaluate, record_property):
    record_property("fuzzed inputs", ROUNDS)
    rng, store = random.Random(3), ox.Store()
    for _ in range(ROUNDS):
        text = of_kind(rng, rng.choice("NSB"), 3)
        ((term,),) = store.query(f"SELECT ({text} AS ?v) {{}}", prefixes=vocab.PREFIXES)
        try:
            value = evaluate(text)
        except ExpressionError:
            value = None
        assert value == (None if term is None else decode(term)), text


def test_decimal_arithmetic_agrees_with_fractions_and_rdflib(evaluate, record_property):
    record_property("fuzzed inputs", ROUNDS // 3)
    rng = random.Random(4)
    for index in range(ROUNDS // 3):
        numbers = [f"{rng.randint(1, 999)}.{rng.randint(0, 99):02}" for _ in range(4)]
        text, exact = numbers[0], Fraction(numbers[0])
        for number in numbers[1:]:
            sign, other = rng.choice("+-*/"), Fraction(number)
            text = f"({text} {sign} {number})"
            exact = [exact + other, exact - other, exact * other, exact / other]["+-*/".index(sign)]
        assert Fraction(evaluate(text)) == round(exact, 18), text
        if index < 30:
            ((theirs,),) = rdflib.Graph().query(f"SELECT ({text} AS ?v) {{}}")
            assert abs(theirs.toPython() - evaluate(text)) < Decimal("1e-15"), text
