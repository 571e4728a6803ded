"""Finds the files in any data: arguments, outputs, views or stored values."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, ValuesView
from contextlib import suppress
from typing import Any

from pyoxigraph import Literal

from kgwf.text import parse_json
from kgwf.values.files import MARK, File, as_file
from kgwf.values.json_form import is_model
from kgwf.values.terms import Json, decode
from kgwf.vocab import RDF, WF

_PLAIN = frozenset({str, int, bool, float, type(None)})
_COLLECTIONS = (list, tuple, set, frozenset, deque, ValuesView)
_DATATYPES = (RDF + "JSON", WF + "File")


def files_in(data: Any) -> list[File]:
    """List the files in data, in any form that a variable takes."""
    if type(data) is tuple and _PLAIN.issuperset(map(type, data)):  # most calls' arguments
        return []
    found, waiting, seen = [], [data], set()
    for value in waiting:
        if type(value) in _PLAIN or id(value) in seen:  # a list may hold itself
            continue
        seen.add(id(value))
        if type(value) is dict and "@type" not in value:  # most data, and no file's form
            waiting += value.values()
        elif isinstance(value, _COLLECTIONS):
            waiting += value
        elif file := as_file(value):
            found.append(file)
        elif isinstance(value, Mapping):
            waiting += value.values()
        elif is_model(value):
            waiting += getattr(value, "__dict__", {}).values()
        elif isinstance(value, Literal) and value.datatype.value in _DATATYPES:
            waiting.append(decode(value))
        elif isinstance(value, Json):
            with suppress(ValueError):
                waiting.append(parse_json(value.text))
    return found


def stored_files(quads: Iterable[Any]) -> Iterator[File]:
    """Yield the files that stored quads have as values."""
    for quad in quads:
        if type(term := quad.object) is Literal and MARK in term.value:
            yield from files_in(term)
