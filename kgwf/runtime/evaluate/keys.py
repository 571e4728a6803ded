"""Decides whether the key of a message is the key that a task waits for.

Keys are stored as text. A task whose key is a string takes just that text. Any other reads the text
by the type of its key, so "10.50" reaches the decimal 10.5, and "007" misses the string "7".
"""

import json
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal
from typing import Any, NamedTuple

from kgwf import limits
from kgwf.expressions.operators import settle
from kgwf.text import parse_json
from kgwf.values import Json, Value, lexical
from kgwf.values.datatypes import NUMBER, TYPE_IRIS, coerce, from_text, type_of

_TEMPORAL = re.compile(
    r"(?P<dateTime>\d{4}-\d\d-\d\d[Tt ]\d\d:)|(?P<date>\d{4}-\d\d-\d\d(?:$|[Z+-]))"
    r"|(?P<time>\d\d:\d\d)|(?P<duration>-?PT?\d+[YMDHS.])"
)
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0", "nan": "NaN"}
_WORDS |= {sign + word: "INF" for sign in ("", "+") for word in ("inf", "infinity")}
_WORDS |= {"-inf": "-INF", "-infinity": "-INF"}


class Key(NamedTuple):
    """The key that a message was sent with."""

    text: str
    written: str | None = None  # its other text, such as 10.50 for Decimal("10.50")


def family(address: str) -> str:
    """Return one text for all addresses whose keys may be the same value, for use in indexes."""
    message, _, key = address.partition("\n")
    return f"{message}\n{_common(key)}"


def _common(key: str) -> str:
    text = key.strip()
    if NUMBER.fullmatch(text):
        number = Decimal(text).normalize(Context(prec=len(text), traps=[]))
        return format(number, "E") if number else "0E+0"
    if word := _WORDS.get(text.lower()):
        return _common(word) if word.isdigit() else word
    with suppress(ValueError):
        if form := _TEMPORAL.match(text):
            return _common_time(coerce(text, TYPE_IRIS[form.lastgroup or ""]))
        # Any text may be a key, and one that nests deeply would overflow the stack.
        if text.startswith(("[", "{", '"')) and sum(map(text.count, "[{")) <= limits.JSON_DEPTH:
            content = parse_json(text)
            return _common(content) if isinstance(content, str) else _ordered(content)
    return key


def _common_time(value: Any) -> str:
    if isinstance(value, time) and value.tzinfo:
        value = datetime.combine(date(2000, 1, 2), value).astimezone(UTC).timetz()
    return lexical(value.astimezone(UTC) if isinstance(value, datetime) else value)


def _ordered(content: Any) -> str:
    """Write JSON in a form that depends on neither member order nor the spelling of numbers."""
    if isinstance(content, dict):
        members = (f"{json.dumps(name)}:{_ordered(content[name])}" for name in sorted(content))
        return "{" + ",".join(members) + "}"
    if isinstance(content, list):
        return "[" + ",".join(map(_ordered, content)) + "]"
    return _common(str(content)) if type(content) in (int, Decimal) else json.dumps(content)


def spells(key: Key, held: Value) -> bool:
    """Whether the key is a way to write the held value. The two must be of the same `family`."""
    if lexical(held) in key:
        return True
    try:
        value = settle(held)
        if isinstance(value, str):
            return value in key
        read = from_text(key.text, type_of(value))
    except ValueError:
        return False
    return not isinstance(read, Json) or not isinstance(read.parse(), str)
