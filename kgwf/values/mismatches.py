"""Puts into words why a given value does not fit a type."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from kgwf.text import brief
from kgwf.values.durations import Duration
from kgwf.values.files import File
from kgwf.values.languages import LangString
from kgwf.values.terms import (
    Iri,
    Json,
    Xml,
    lexical,
)

_NOUNS: dict[type, str] = {
    bool: "boolean",
    float: "double",
    date: "date",
    time: "time",
    datetime: "dateTime",
    Duration: "duration",
}


def describe(given: object) -> str:
    """Describe a value for a message, such as "the string 'high'"."""
    if isinstance(given, Json):
        return f"the JSON {brief(given.text)[1:-1]}"
    if isinstance(given, File):
        return f"the file {brief(given.name)}"
    if isinstance(given, timedelta):
        given = Duration(0, given)
    if type(given) is LangString:
        return f"the text {brief(str(given))}@{given.language:.40}"
    for kind, noun in ((Iri, "IRI"), (Xml, "XML"), (str, "string")):
        if isinstance(given, kind):
            return f"the {noun} {brief(given)}"
    if isinstance(given, int | Decimal) and not isinstance(given, bool):
        noun = "integer" if isinstance(given, int) else "decimal"
        huge = isinstance(given, int) and given.bit_length() > 200
        return f"a huge {noun}" if huge else f"the {noun} {brief(str(given))[1:-1]}"
    if name := _NOUNS.get(type(given)):
        return f"the {name} {lexical(given)}"  # type: ignore[arg-type]
    return f"a value of type {type(given).__name__}"


def mismatch(expected: str, given: object, hint: str = "") -> ValueError:
    return ValueError(f"expected {expected}, but got {describe(given)}{hint}")


def validated(kind: type, text: str, expected: str) -> Any:
    """Have pydantic read a text, or raise a ValueError with its reason."""
    from pydantic import ValidationError

    try:
        return _validator(kind)(text)
    except ValidationError as error:
        detail = error.errors()[0].get("ctx", {}).get("error")
        raise mismatch(expected, text, f" ({detail})" if detail else "") from None


@cache
def _validator(kind: type) -> Callable[[str], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(kind).validate_python
