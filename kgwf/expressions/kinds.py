"""Defines the kinds of values that type checking tells apart, and what functions take and give.

A set of kinds says what something may be. None says that nothing is known, which is the case for
each type, function and variable that is not listed here.
"""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from pyoxigraph import Literal

from kgwf.values import BASE_TYPES, Duration, Iri, Json, Xml
from kgwf.vocab import RDF, RDFS, WF, XSD

Kinds = frozenset[str]

# Each kind goes by the words that a message has for it.
TEXT = frozenset({"a string"})
BOOLEAN = frozenset({"a boolean"})
NUMBER = frozenset({"a number"})
DATE = frozenset({"a date"})
TIME = frozenset({"a time"})
DATE_TIME = frozenset({"a dateTime"})
DURATION = frozenset({"a duration"})
IRI = frozenset({"an IRI"})
DOCUMENT = frozenset({"a JSON list or object"})
JSON = DOCUMENT | TEXT | NUMBER | BOOLEAN  # a JSON scalar acts as the value that it holds

# An operator that has no result for one of these has none for any value of its kind.
_SAMPLES: dict[Kinds, Any] = {
    TEXT: "a",
    BOOLEAN: True,
    NUMBER: 1,
    DATE: date(2000, 1, 1),
    TIME: time(12),
    DATE_TIME: datetime(2000, 1, 1, tzinfo=UTC),
    DURATION: Duration(0, timedelta(1)),
    IRI: Iri("urn:a"),
    DOCUMENT: Json("[]"),
}
_OF_CLASSES = {type(sample): kinds for kinds, sample in _SAMPLES.items()}
_OF_CLASSES |= {Xml: TEXT, Decimal: NUMBER, float: NUMBER, Json: JSON}

OF_TYPES: dict[str, Kinds] = {
    XSD + "string": TEXT,
    XSD + "boolean": BOOLEAN,
    XSD + "integer": NUMBER,
    XSD + "decimal": NUMBER,
    XSD + "double": NUMBER,
    XSD + "date": DATE,
    XSD + "time": TIME,
    XSD + "dateTime": DATE_TIME,
    XSD + "duration": DURATION,
    RDFS + "Resource": IRI,
    RDF + "JSON": JSON,
    RDF + "XMLLiteral": TEXT,
    RDF + "langString": TEXT,
}


def samples(kinds: Kinds) -> list[Any]:
    return [sample for kind, sample in _SAMPLES.items() if kind <= kinds]


def kinds_of(value: Any) -> Kinds | None:
    if type(value) is Literal:
        return TEXT if value.language else None
    return _OF_CLASSES.get(type(value))


def in_words(kinds: Kinds) -> str:
    return "a JSON value" if kinds == JSON else " or ".join(sorted(kinds))


class Signature(NamedTuple):
    gives: Kinds | None
    takes: tuple[Kinds | None, ...] = (None,)  # the last stands for all further arguments


def _each(names: str, gives: Kinds | None, *takes: Kinds | None) -> dict[str, Signature]:
    signature = Signature(gives, takes or (None,))
    return {name.replace("wf:", WF): signature for name in names.split()}


_CAST_FROM = {
    TEXT: None,
    BOOLEAN: TEXT | BOOLEAN | NUMBER,
    NUMBER: TEXT | BOOLEAN | NUMBER,
    DATE: TEXT | DATE | DATE_TIME,
    DATE_TIME: TEXT | DATE | DATE_TIME,
    TIME: TEXT | TIME | DATE_TIME,
    DURATION: TEXT | DURATION,
}
_CASTS = {
    datatype: Signature(gives, (_CAST_FROM[gives],))
    for datatype in (*OF_TYPES, *BASE_TYPES)
    if datatype.startswith(XSD) and (gives := OF_TYPES[BASE_TYPES.get(datatype, datatype)])
}

# By a built-in function's keyword, or another function's IRI.
SIGNATURES: dict[str, Signature] = {
    **_CASTS,
    **_each("STR LANG STRUUID wf:launcherName wf:timer", TEXT),
    **_each("UCASE LCASE CONCAT REPLACE STRBEFORE STRAFTER STRLANG ENCODE_FOR_URI", TEXT, TEXT),
    **_each("MD5 SHA1 SHA256 SHA384 SHA512", TEXT, TEXT),
    **_each("SUBSTR", TEXT, TEXT, NUMBER),
    **_each("STRLEN", NUMBER, TEXT),
    **_each("CONTAINS STRSTARTS STRENDS REGEX LANGMATCHES", BOOLEAN, TEXT),
    **_each("SAMETERM ISIRI ISURI ISBLANK ISLITERAL ISNUMERIC BOUND EXISTS", BOOLEAN),
    **_each("ABS CEIL FLOOR ROUND RAND", NUMBER, NUMBER),
    **_each("YEAR MONTH DAY", NUMBER, DATE | DATE_TIME),
    **_each("HOURS MINUTES SECONDS", NUMBER, TIME | DATE_TIME),
    **_each("TIMEZONE", DURATION, DATE | TIME | DATE_TIME),
    **_each("TZ", TEXT, DATE | TIME | DATE_TIME),
    **_each("NOW", DATE_TIME),
    **_each("IRI URI", IRI, TEXT | IRI),
    **_each("UUID DATATYPE ?case", IRI),
    **_each("STRDT", None, TEXT, IRI),
    **_each("wf:get", JSON, DOCUMENT, TEXT | IRI | NUMBER),
    **_each("wf:has wf:contains", BOOLEAN, DOCUMENT, None),
    **_each("wf:size wf:sum", NUMBER, DOCUMENT),
    **_each("wf:pluck", DOCUMENT, DOCUMENT, TEXT | IRI),
    **_each("wf:append", DOCUMENT, DOCUMENT, None),
    **_each("wf:list wf:object", DOCUMENT),
}
