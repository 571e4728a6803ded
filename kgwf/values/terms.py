"""Defines the values that variables hold, and their one canonical form as RDF terms.

Oxigraph normalises literals in its own way, which may change between releases. Hashes are therefore
taken over `encode`, and `encode(decode(term))` is the same before and after storage.
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Self

from pyoxigraph import Literal

from kgwf import limits
from kgwf.text import parse_json
from kgwf.values import from_rdflib
from kgwf.values.durations import Duration, Hours
from kgwf.values.fields import field_schema
from kgwf.values.files import MARK, File, as_file, with_files
from kgwf.values.json_form import is_model, json_form
from kgwf.values.languages import LangString, TaggedString, with_tag
from kgwf.vocab import RDF, WF, XSD


class _Text(str):
    __slots__ = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        def read(given: object) -> _Text:
            if isinstance(given, str):
                return cls(given)
            raise ValueError("text is expected")

        return field_schema(read, str, str)


class Iri(_Text):
    """The value of an `rdfs:Resource` variable."""

    __slots__ = ()


class Xml(_Text):
    """The value of an `rdf:XMLLiteral` variable: the content of an element."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Json:
    """The value of an `rdf:JSON` variable. It is held as text, so no caller can alter it."""

    text: str

    @classmethod
    def of(cls, content: object) -> Self:
        return cls(json_text(content))

    def parse(self) -> Any:
        """Numbers with a fraction come as Decimal, so money stays exact."""
        return json.loads(self.text, parse_float=Decimal)


class Null(Json):
    """The class of NULL, which a variable holds under wf:nullable, in place of being unset."""

    __slots__ = ()


NULL = Null("null")
Value = str | bool | int | Decimal | float | date | time | datetime | Duration | Json | File


def _decimal(number: Decimal) -> str:
    text = format(number, "f")
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text


def _double(number: float) -> str:
    if math.isfinite(number):
        return repr(number)
    return "NaN" if math.isnan(number) else "INF" if number > 0 else "-INF"


def _moment(moment: datetime | time) -> str:
    return moment.isoformat().replace("+00:00", "Z")


# Maps a Python type to its datatype, the function that writes it, and the one that reads it.
_LITERALS: dict[type, tuple[str, Callable[[Any], str], Callable[[str], Value]]] = {
    str: (XSD + "string", str, str),
    TaggedString: (XSD + "string", str, str),
    bool: (XSD + "boolean", lambda truth: "true" if truth else "false", ("true", "1").__contains__),
    int: (XSD + "integer", str, int),
    Decimal: (XSD + "decimal", _decimal, Decimal),
    float: (XSD + "double", _double, float),
    date: (XSD + "date", date.isoformat, date.fromisoformat),
    time: (XSD + "time", _moment, time.fromisoformat),
    datetime: (XSD + "dateTime", _moment, datetime.fromisoformat),
    Duration: (XSD + "duration", str, Duration.parse),
    Json: (RDF + "JSON", lambda value: value.text, Json),
    Null: (WF + "Null", lambda value: value.text, lambda text: NULL),
    File: (WF + "File", File.text, File.parse),
    Xml: (RDF + "XMLLiteral", str, Xml),
    LangString: (RDF + "langString", str, str),
}
_INTEGERS = "long int short byte nonNegativeInteger positiveInteger nonPositiveInteger"
_INTEGERS += " negativeInteger unsignedLong unsignedInt unsignedShort unsignedByte"
# Datatypes whose literals are read as those of another.
BASE_TYPES = {XSD + name: XSD + "integer" for name in _INTEGERS.split()} | {
    XSD + "float": XSD + "double",
    XSD + "dayTimeDuration": XSD + "duration",
    XSD + "yearMonthDuration": XSD + "duration",
    XSD + "dateTimeStamp": XSD + "dateTime",
}
_READERS = {datatype: read for datatype, _, read in _LITERALS.values()}
_READERS |= {derived: _READERS[base] for derived, base in BASE_TYPES.items()}
_INTEGER, _DECIMAL = f"^^<{XSD}integer>", f"^^<{XSD}decimal>"
_TRUE, _FALSE = f'"true"^^<{XSD}boolean>', f'"false"^^<{XSD}boolean>'
_DATE_TIME = f"^^<{XSD}dateTime>"
_last_moment: tuple[datetime | None, str] = None, ""
_json_scalar = json.JSONEncoder(ensure_ascii=False).encode


def unless_null(value: Value | None) -> Value | None:
    """Return a variable's value as whatever knows no null reads it: null counts as unset."""
    return None if type(value) is Null else value


def lexical(value: Value) -> str:
    """Write a value as XML Schema text."""
    return str(value) if type(value) is Iri else _LITERALS[type(value)][1](value)


def sparql_text(value: Value) -> str:
    """Return the text that STR gives for a value in the store.

    It can differ from `lexical`, which the hashes keep from changing.
    """
    if type(value) is float and math.isfinite(value):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, datetime | time):
        return re.sub(r"(\.\d+?)0+(?!\d)", r"\1", lexical(value))
    return lexical(value)


def _encode_utc(moment: datetime) -> str:
    global _last_moment
    last, term = _last_moment  # the time of a step is in many of its quads
    if moment is not last:
        # This is quicker than the whole moment's `isoformat`.
        term = f'"{moment.date().isoformat()}T{moment.time().isoformat()}Z"{_DATE_TIME}'
        _last_moment = moment, term
    return term


def encode(value: Value) -> str:
    """Write a value as an N-Triples term, which is also a SPARQL term."""
    kind = type(value)
    if kind is Iri:
        return f"<{value!s}>"
    if type(value) is str and '"' not in value and "\\" not in value and value.isprintable():
        return f'"{value}"'
    if kind is int:
        return f'"{value}"{_INTEGER}'
    if type(value) is datetime and value.tzinfo is UTC:
        return _encode_utc(value)
    if type(value) is Decimal:
        return f'"{_decimal(value)}"{_DECIMAL}'
    if kind is bool:
        return _TRUE if value else _FALSE
    datatype, write, _ = _LITERALS[kind]
    text = write(value)
    if "\\" in text or '"' in text or "\n" in text or "\r" in text:
        text = (
            text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
        )
    if type(value) is LangString:
        return f'"{text}"@{value.language}'
    return f'"{text}"' if kind in (str, TaggedString) else f'"{text}"^^<{datatype}>'


def decode(term: Any) -> Value:
    """Convert a pyoxigraph term to a value.

    A literal that Python has no type for gives its text.
    """
    datatype = getattr(term, "datatype", None)
    if datatype is None:
        return Iri(term.value if hasattr(term, "value") else str(term))
    if term.language:
        return LangString.of(term)
    try:
        return _READERS.get(datatype.value, str)(term.value)
    except (ValueError, ArithmeticError):
        return str(term.value)


def to_python(value: Value | None) -> Any:
    """Convert a value to the form in which the API returns it."""
    if not isinstance(value, (Json, Duration)):
        return value
    if isinstance(value, Json):
        return with_files(value.parse()) if MARK in value.text else value.parse()
    if not value.months:
        if not value.respelled:
            return value.rest
        hours = Hours(value.rest.days, value.rest.seconds, value.rest.microseconds)
        hours.in_days = value.day_part
        return hours
    return value


def json_text(content: Any, depth: int = 0) -> str:
    """Write compact JSON, with a Decimal as an exact number, and a date or duration as text."""
    if content is None:
        return "null"
    if isinstance(content, Literal) or (isinstance(content, str) and from_rdflib.is_term(content)):
        content = decode(content if isinstance(content, Literal) else from_rdflib.term(content))
        if isinstance(content, Json):  # a literal's text is unchecked, and could close brackets
            return json_text(parse_json(content.text), depth)
    if isinstance(content, Json):
        return content.text
    if isinstance(content, File | dict) and (file := as_file(content)):
        return file.text()
    if depth >= limits.JSON_DEPTH and isinstance(content, dict | list | tuple):
        raise ValueError(f"JSON may be nested at most {limits.JSON_DEPTH} deep")
    if isinstance(content, dict):
        if not all(isinstance(key, str) for key in content):
            raise ValueError("the keys of a JSON object must be strings")
        members = (
            f"{json_text(key)}:{json_text(item, depth + 1)}" for key, item in content.items()
        )
        return "{" + ",".join(members) + "}"
    if isinstance(content, list | tuple):
        return "[" + ",".join(json_text(item, depth + 1) for item in content) + "]"
    if isinstance(content, Decimal | float):
        exact = Decimal(float.__repr__(content)) if isinstance(content, float) else content
        if not exact.is_finite():
            raise ValueError(f"JSON has no number {content}")
        if (text := str(exact)).lstrip("-").isdigit():
            int(text)  # refuses too many digits now, as `parse` would later
        return text
    if isinstance(content, timedelta):
        content = Duration.of(content)
    if isinstance(content, Duration):
        content = content.written()
    if isinstance(content, date | time):
        content = _moment(content) if isinstance(content, datetime | time) else str(content)
    if isinstance(content, str | int):
        return _json_scalar(with_tag(content) if isinstance(content, str) else content)
    if is_model(content):
        return json_text(json_form(content), depth)
    raise ValueError(f"JSON cannot hold a {type(content).__name__}")
