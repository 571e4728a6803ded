import enum
import math
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pydantic
import pyoxigraph as ox
import pytest

from kgwf import limits
from kgwf.values import Duration, File, Iri, Json, Xml, decode, encode, lexical
from kgwf.values.datatypes import TYPES, coerce, from_text
from kgwf.values.json_form import json_form

TYPE = {name: iri for iri, name in TYPES.items()}
ENDLESS = []
ENDLESS.append(ENDLESS)


class Risk(enum.StrEnum):
    HIGH = "high"


class Line(pydantic.BaseModel):
    price: Decimal


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("string", None, None),
        ("string", Risk.HIGH, "high"),
        ("string", Iri("urn:a"), "urn:a"),
        ("string", Json('"a"'), "a"),
        ("boolean", "Yes", True),
        ("integer", Decimal("3.00"), 3),
        ("integer", " -12 ", -12),
        ("integer", Json("null"), None),
        ("decimal", 0.1, Decimal("0.1")),
        ("decimal", "1250.50", Decimal("1250.5")),
        ("decimal", Decimal("1E+3"), Decimal(1000)),
        ("decimal", Decimal("-1e-999999"), Decimal(0)),
        ("decimal", "0.0000000000000000025", Decimal("2e-18")),
        ("double", "-INF", -math.inf),
        ("double", 3, 3.0),
        ("date", "2024-02-29", date(2024, 2, 29)),
        ("time", "14:30", time(14, 30)),
        ("dateTime", "2024-01-02 10:00", datetime(2024, 1, 2, 10, tzinfo=UTC)),
        (
            "dateTime",
            datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
            datetime(2024, 10, 27, 2, 30, tzinfo=timezone(timedelta(hours=1))),
        ),
        ("duration", timedelta(hours=2), Duration(0, timedelta(hours=2))),
        ("duration", "-P1Y2DT0.5S", Duration(-12, -timedelta(2, 0.5))),
        ("IRI", "<https://example.org/é>", Iri("https://example.org/é")),
        ("JSON", "[1]", Json('"[1]"')),
        ("JSON", {"a": (Decimal("1.10"), date(2024, 1, 2))}, Json('{"a":[1.10,"2024-01-02"]}')),
        ("JSON", Line(price="1.10"), Json('{"price":1.10}')),
        ("JSON", [Line(price="1.10"), Risk.HIGH], Json('[{"price":1.10},"high"]')),
        ("XML", "<a/>", Xml("<a/>")),
    ],
)
def test_accepted(kind, given, expected):
    value = coerce(given, TYPE[kind])
    assert (type(value), repr(value)) == (type(expected), repr(expected))


@pytest.mark.parametrize(
    ("kind", "given", "reason"),
    [
        ("string", 5, "expected a string, but got the integer 5"),
        ("string", "a\ud800", "character 2 is not valid Unicode"),
        ("string", "é" * (limits.VALUE_BYTES // 2 + 1), "bytes"),
        ("string", Json("[1]"), "got the JSON [1]"),
        ("boolean", 1, "true or false"),
        ("boolean", "maybe", "true or false"),
        ("integer", True, "got the boolean true"),
        ("integer", 1.5, "whole number"),
        ("integer", 2**63, "64 bits"),
        ("integer", 10**5000, "64 bits"),
        ("integer", Decimal("1e999999999"), "64 bits"),
        ("integer", "1_000", "expected an integer"),
        ("decimal", "1,250", "ambiguous"),
        ("decimal", "1.250,50", "ambiguous"),
        ("decimal", math.nan, "expected a decimal"),
        ("decimal", 10**20, "20 digits"),
        ("decimal", "", "expected a decimal"),
        ("double", "1e999", "fits in a double"),
        ("date", "01/02/2024", "ambiguous"),
        ("date", "2023-02-29", "outside expected range"),
        ("date", "86400", "expected a date"),
        ("date", datetime(2024, 1, 1), "expected a date"),
        ("time", time(1, tzinfo=ZoneInfo("Europe/Paris")), "fixed offset"),
        ("dateTime", date(2024, 1, 1), "expected a date and time"),
        ("dateTime", "0001-01-01T00:00:00+02:00", "years 1 to 9999"),
        ("duration", "2 hours", "such as PT2H"),
        ("duration", "P99999999999D", "too long"),
        pytest.param("duration", f"P{'9' * 400}M", "10,000 years", id="months-past-a-double"),
        ("duration", Duration(1, timedelta(-1)), "opposite signs"),
        ("IRI", "acme", "expected an IRI"),
        ("IRI", "urn:a> <urn:b", "expected an IRI"),
        ("JSON", {1: 2}, "keys"),
        ("JSON", [math.inf], "no number"),
        ("JSON", ["\ud800"], "Unicode"),
        ("JSON", {1}, "cannot hold a set"),
        ("JSON", ENDLESS, f"{limits.JSON_DEPTH} deep"),
    ],
    ids=lambda part: part[:20] if isinstance(part, str) and part.isascii() else "",
)
def test_refused(kind, given, reason):
    with pytest.raises(ValueError) as caught:
        coerce(given, TYPE[kind])
    assert reason in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("boolean", " 0\n", False),
        ("integer", " ", None),
        ("string", " ", " "),
        ("string", True, "true"),
        ("XML", Decimal("1.50"), Xml("1.5")),
        ("date", "2024-01-02+10:00", date(2024, 1, 2)),
    ],
)
def test_xml_text(kind, given, expected):
    value = coerce(given, TYPE[kind], xml_text=True)
    assert (type(value), value) == (type(expected), expected)


def test_json_takes_no_number_that_it_could_not_read_back():
    with pytest.raises(ValueError, match="digits"):
        Json.of([Decimal("1" * 5000)])
    assert Json.of([Decimal("1" * 5000 + ".5"), Decimal("-0")]).parse()[1] == 0


def test_typed_text():
    assert from_text('{"a": 1.10}', TYPE["JSON"]) == Json('{"a":1.10}')
    assert from_text("", TYPE["decimal"]) is None
    assert from_text("", TYPE["string"]) == ""
    with pytest.raises(ValueError, match="needs double quotes"):
        from_text("high", TYPE["JSON"])


def samples(rng):
    def big(bound):
        return rng.choice(
            [0, bound - 1, 1 - bound, rng.randrange(-bound, bound) >> rng.randrange(64)]
        )

    text = "".join(
        rng.choices("a \"'\\\n\r\t\0\x7f\x85\u2028\ufeff\uffffé😀<>{}u0", k=rng.randrange(24))
    )
    zone = timezone(timedelta(minutes=rng.choice([0, 330, -840, 840, rng.randrange(-840, 840)])))
    moment = datetime.min + timedelta(
        rng.choice([1, 3_652_057, rng.randrange(1, 3_652_057)]),
        rng.randrange(86400),
        rng.choice([0, 500_000, rng.randrange(10**6)]),
    )
    sign = rng.choice([1, -1])
    return {
        "string": text,
        "XML": text,
        "langString": text + "@de-CH",
        "ChangeSet": {"add": text},
        "boolean": rng.random() < 0.5,
        "integer": big(2**63),
        "decimal": Decimal(f"{big(10**38)}e-{rng.randrange(18, 25)}"),
        "double": rng.choice([math.nan, -math.inf, -0.0, 5e-324, rng.random() * 10 ** big(300)]),
        "date": moment.date(),
        "time": moment.time().replace(tzinfo=rng.choice([None, zone])),
        "dateTime": moment.replace(tzinfo=rng.choice([None, zone, ZoneInfo("Europe/Paris")])),
        "duration": Duration(sign * abs(big(1000)), sign * timedelta(0, 0, abs(big(10**17)))),
        "IRI": "https://example.org/" + rng.choice(["é", "a/../b", "%41#'(", ""]),
        "JSON": [text, {text: big(10**30)}, Decimal("1.10"), 1e300, None],
    }


def test_values_survive_the_store_and_can_be_compared_there(tmp_path):
    rng, store = random.Random(1), ox.Store(str(tmp_path))
    values = [
        (kind, coerce(given, TYPE[kind]))
        for _ in range(300)
        for kind, given in samples(rng).items()
    ]
    values += [("File", File('a "b".pdf', b""))]
    assert {kind for kind, _ in values} == set(TYPE)
    lines = (f"<urn:{index}> <urn:v> {encode(value)} ." for index, (_, value) in enumerate(values))
    store.update("INSERT DATA {" + "\n".join(lines) + "}")
    rows = list(store.query("SELECT ?s ?v (?v + 0 <= ?v AS ?ok) { ?s ?p ?v }"))
    assert len(rows) == len(values)
    for subject, term, comparable in rows:
        kind, value = values[int(subject.value[4:])]
        assert encode(decode(term)) == encode(value)
        assert encode(
            from_text(lexical(value) + "@de-ch" * (kind == "langString"), TYPE[kind])
        ) == encode(value)
        if kind in ("integer", "decimal"):
            assert decode(comparable) is True


def test_a_models_infinite_float_does_not_become_null():
    class Reading(pydantic.BaseModel):
        level: float

    assert json_form(Reading(level=math.inf)) == {"level": math.inf}
