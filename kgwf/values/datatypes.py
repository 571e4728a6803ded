"""Defines the types of variables, and converts given data to canonical values of them."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_EVEN, Context, Decimal
from enum import Enum
from numbers import Integral

from pyoxigraph import Literal, NamedNode

from kgwf import limits
from kgwf.text import brief, parse_json
from kgwf.values import from_rdflib, times
from kgwf.values.durations import Duration
from kgwf.values.files import File, is_form
from kgwf.values.json_form import is_model, json_form
from kgwf.values.languages import LangString, TaggedString
from kgwf.values.mismatches import describe, mismatch, validated
from kgwf.values.terms import (
    BASE_TYPES,
    Iri,
    Json,
    Value,
    Xml,
    lexical,
)
from kgwf.vocab import RDF, RDFS, WF, XSD

_STRING, _JSON, _XML = XSD + "string", RDF + "JSON", RDF + "XMLLiteral"
_FILE = WF + "File"
LANG_STRING, CHANGE_SET = RDF + "langString", WF + "ChangeSet"

# Oxigraph has 64-bit integers and 128-bit decimals of 18 places. It stores a number beyond
# those, but no FILTER can compare it.
_INTEGER_BOUND = 2**63
_DECIMAL_BOUND = 10**20
_LAST_PLACE = Decimal("1e-18")
_ROUNDING = Context(prec=40, rounding=ROUND_HALF_EVEN)  # the caller's own context may be anything

NUMBER = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,4})?", re.ASCII)
_NOT_FINITE = re.compile(r"[+-]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)


def coerce(given: object, type: str, *, xml_text: bool = False) -> Value | None:
    """Convert `given` to a value of the declared type, or raise a ValueError that says why not.

    None means unset.

    Text is read by the declared type, except that for rdf:JSON it is a JSON string.
    """
    if given.__class__ not in _BY_CLASS and _is_term(given):
        given = _of_term(given, as_text=type in (_STRING, _XML))
    if isinstance(given, LangString) and type == _STRING:
        return TaggedString(given, _lang_string(given).language)
    if isinstance(given, Json) and type != _JSON and not given.text.startswith(("[", "{")):
        given = given.parse()
    elif isinstance(given, Enum):
        given = given.value
    elif is_model(given):
        given = json_form(given)
    if given is None:
        return None
    if xml_text:
        if type in (_STRING, _XML):
            if isinstance(given, int | float | Decimal | date | time | timedelta | Duration):
                given = lexical(canonical(given))
        elif isinstance(given, str):
            given = given.strip()
            if not given:
                return None
            if type == XSD + "dateTime" and re.search(r"T[\d:.]+$", given):  # XML needs no zone
                return times.to_date_time(given).replace(tzinfo=None)
        elif type == XSD + "dateTime" and isinstance(given, datetime) and not given.tzinfo:
            return times.to_date_time(given).replace(tzinfo=None)
        elif type == XSD + "boolean" and isinstance(given, int) and given in (0, 1):
            given = bool(given)
    return _TYPES[type][2](given)


def _is_term(given: object) -> bool:
    return isinstance(given, NamedNode | Literal) or from_rdflib.is_term(given)


def _of_term(given: object, *, as_text: bool = False) -> Value | None:
    """Convert a term of rdflib's or Oxigraph's. A datatype that no variable has gives its text."""
    term = given if isinstance(given, NamedNode | Literal) else from_rdflib.term(given)
    if isinstance(term, NamedNode):
        return Iri(term.value)
    if term.language:
        return LangString.of(term)
    datatype = BASE_TYPES.get(term.datatype.value, term.datatype.value)
    return term.value if as_text or datatype not in TYPES else from_text(term.value, datatype)


def from_text(text: str, type: str) -> Value | None:
    """Convert what someone typed to a value.

    Blank text means unset, unless the type is a text type.
    """
    if type not in (_STRING, _XML) and not text.strip():
        return None
    if type == _FILE and text.startswith("{"):
        return File.parse(text)
    if type != _JSON:
        return coerce(text, type)
    try:
        return coerce(parse_json(text), type)
    except ValueError as error:
        hint = "" if text.lstrip()[0] in '[{"' else " A JSON string needs double quotes."
        raise ValueError(f"{error}{hint}".removesuffix(".")) from None


def canonical(value: object) -> Value:
    """Return a value in the canonical form of its own type. A ValueError says why it has none."""
    if type(value) not in _BY_CLASS and _is_term(value):
        value = _of_term(value)
    for kind in type(value).__mro__:
        if make := _BY_CLASS.get(kind):
            return make(value)
    if is_model(value):
        return _json(value)
    raise ValueError(f"no variable can hold {describe(value)}")


def type_of(value: Value) -> str:
    """Return the IRI of the type whose variables hold values like this one."""
    return next((iri for iri, (_, kind, _) in _TYPES.items() if type(value) is kind), _STRING)


def _string(given: object) -> str:
    if not isinstance(given, str):
        raise mismatch("a string", given)
    try:
        size = len(given) if given.isascii() else len(given.encode())
    except UnicodeEncodeError as error:
        raise ValueError(f"character {error.start + 1} is not valid Unicode") from None
    if size > limits.VALUE_BYTES:
        raise ValueError(f"a value may have {limits.VALUE_BYTES:,} bytes, but this has {size:,}")
    return given if type(given) is str else str.__str__(given)


def _lang_string(given: object) -> LangString:
    expected, content = "text with its language, such as Stern@de", _content(given)
    if isinstance(content, LangString):
        text, tag = str(content), content.language
    elif isinstance(content, Mapping) and content.keys() == {"@value", "@language"}:
        text, tag = content["@value"], content["@language"]
    elif type(content) is str and "@" in content:
        text, _, tag = content.rpartition("@")
    else:
        raise mismatch(expected, given)
    value = LangString(_string(text), _string(tag).strip())
    try:
        value.literal()
    except ValueError:
        hint = f" ({brief(value.language)} is no language tag, such as en or pt-BR)"
        raise mismatch(expected, given, hint) from None
    return value


def _content(given: object) -> object:
    return given.parse() if isinstance(given, Json) else given


def _change_set(given: object) -> Json:
    """Convert to a JSON object of Turtle texts. The runtime checks what the texts say."""
    expected = 'a change set such as {"add": "Turtle…", "remove": "Turtle…"}'
    is_json = isinstance(given, str) and given.lstrip().startswith("{")
    parts = parse_json(_string(given)) if is_json else _content(given)
    if not isinstance(parts, Mapping):
        raise mismatch(expected, given)
    texts = {}
    for key, part in parts.items():
        if key not in ("add", "remove"):
            raise ValueError(f"expected {expected}, but got the key {brief(str(key))}")
        if isinstance(part, str):
            texts[key] = _string(part)
        elif from_rdflib.is_graph(part):
            texts[key] = from_rdflib.turtle(part)
        elif part is not None:
            raise mismatch(f"Turtle text or an rdflib.Graph under '{key}'", part)
    return _json(dict(sorted(texts.items())))


def _file(given: object) -> File:
    """Convert to a file without its content. No text is one, so none can pass for another's."""
    if isinstance(content := _content(given), File):
        return content.reference()
    if isinstance(content, Mapping) and is_form(content):
        return File.of(content)
    raise mismatch("a file", given, "; give a kgwf.File, an upload, or NAME=@PATH with --set")


def _iri(given: object) -> Iri:
    expected = "an IRI such as https://example.org/acme"
    if not isinstance(given, str):
        raise mismatch(expected, given)
    text = _string(given).strip()
    text = text[1:-1] if text.startswith("<") and text.endswith(">") else text
    try:
        NamedNode(text)
    except ValueError as error:
        raise mismatch(expected, str(given), f" ({error})") from None
    return Iri(text)


def _boolean(given: object) -> bool:
    if isinstance(given, bool):
        return given
    if not isinstance(given, str):
        raise mismatch("true or false", given)
    if given in ("true", "false"):
        return given == "true"
    return bool(validated(bool, _string(given).strip(), "true or false"))


def _number(given: object, expected: str) -> Decimal:
    """Convert any finite number to a Decimal, exactly."""
    if isinstance(given, str):
        text = given.strip()
        if NUMBER.fullmatch(text):
            return Decimal(text)
        if len(text) < 60 and re.fullmatch(r"[+-]?\d[\d.]*[,' \xa0\u202f][\d.,' \xa0]*\d", text):
            raise ValueError(
                f"{brief(text)} is ambiguous: write the number with no thousands separator, "
                "and with a point for decimals, as in 1250.50"
            )
    elif isinstance(given, float):
        if math.isfinite(given):
            return Decimal(float.__repr__(given))  # 0.1, not the binary fraction next to it
    elif isinstance(given, Decimal):
        if given.is_finite():
            return given
    elif isinstance(given, Integral) and not isinstance(given, bool):
        if int(given).bit_length() > 1024:
            raise mismatch(expected, int(given))
        return Decimal(int(given))
    raise mismatch(expected, given)


def _integer(given: object) -> int:
    number = given if type(given) is int else _number(given, "an integer")
    if not -_INTEGER_BOUND <= number < _INTEGER_BOUND:
        raise mismatch("an integer that fits in 64 bits", given)
    if number != int(number):
        raise mismatch("a whole number", given)
    return int(number)


def _decimal(given: object) -> Decimal:
    number = _number(given, "a decimal number")
    if number.copy_abs() < _DECIMAL_BOUND:
        number = _ROUNDING.quantize(number, _LAST_PLACE)
    if number.copy_abs() >= _DECIMAL_BOUND:
        raise mismatch("a decimal with at most 20 digits before the point", given)
    return Decimal(lexical(number))


def _double(given: object) -> float:
    if isinstance(given, float) or (
        isinstance(given, str) and _NOT_FINITE.fullmatch(given.strip())
    ):
        return float(given)
    number = float(_number(given, "a number"))
    if math.isinf(number):
        raise mismatch("a number that fits in a double", given)
    return number


def _json(given: object) -> Json:
    if not isinstance(given, Json):
        given = Json.of(given)
    elif given.text.count("[") + given.text.count("{") > limits.JSON_DEPTH:
        given = Json.of(parse_json(given.text))  # expressions can nest it deeper step by step
    _string(given.text)
    return given


# Maps a type's IRI to its short name, the class of its values, and the function that makes one.
_TYPES: dict[str, tuple[str, type, Callable[[object], Value]]] = {
    _STRING: ("string", str, _string),
    XSD + "boolean": ("boolean", bool, _boolean),
    XSD + "integer": ("integer", int, _integer),
    XSD + "decimal": ("decimal", Decimal, _decimal),
    XSD + "double": ("double", float, _double),
    XSD + "date": ("date", date, times.to_date),
    XSD + "time": ("time", time, times.to_time),
    XSD + "dateTime": ("dateTime", datetime, times.to_date_time),
    XSD + "duration": ("duration", Duration, times.to_duration),
    RDFS + "Resource": ("IRI", Iri, _iri),
    _JSON: ("JSON", Json, _json),
    _XML: ("XML", Xml, lambda given: Xml(_string(given))),
    _FILE: ("File", File, _file),
    LANG_STRING: ("langString", LangString, _lang_string),
    CHANGE_SET: ("ChangeSet", Json, _change_set),
}
_BY_CLASS: dict[type, Callable[[object], Value]] = {
    **{kind: make for _, kind, make in _TYPES.values()},
    Json: _json,
    timedelta: times.to_duration,
    list: _json,
    tuple: _json,
    dict: _json,
}
TYPES: Mapping[str, str] = {iri: name for iri, (name, _, _) in _TYPES.items()}
TYPE_IRIS: Mapping[str, str] = {name: iri for iri, name in TYPES.items()}
