"""Reads values as people type them, on a command line or into a form."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from kgwf.text import parse_json
from kgwf.values.datatypes import TYPE_IRIS, from_text
from kgwf.values.durations import Duration
from kgwf.values.files import File
from kgwf.values.languages import with_tag
from kgwf.values.terms import Json, json_text, lexical, to_python

ANY = "any"  # the type of a variable under wf:undeclared, whose text is read as JSON if it is that


def read_typed(text: str, type: str | None = None) -> Any:
    """Convert text to the value for a variable of that type. A ValueError says why it doesn't fit.

    Where the type is not known here, the engine will read the text by it. Only lists and objects
    have to be told from text beforehand.
    """
    if type and type in TYPE_IRIS:
        return to_python(from_text(text, TYPE_IRIS[type]))
    if type == ANY or text.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return parse_json(text)
    return text


def read_day(text: str) -> date | None:
    """Return the day if the text is a day alone, such as 2030-01-31, and else None."""
    try:
        return datetime.strptime(text.strip(), "%Y-%m-%d").date()
    except ValueError:
        return None


def as_typed(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return str(with_tag(value))
    if isinstance(value, timedelta):
        value = Duration.of(value)
    if isinstance(value, Duration):
        return value.written()
    if isinstance(value, bool | Decimal | float | date | time):
        return lexical(value)
    return json_text(value) if isinstance(value, dict | list | tuple | Json | File) else str(value)
