"""Encodes the arguments and results of operations as JSON that decodes to the same Python types."""

import dataclasses
from collections.abc import Callable, KeysView, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from os import PathLike
from typing import Any, get_args, get_origin
from uuid import UUID

from pyoxigraph import Literal, NamedNode

from kgwf import limits
from kgwf.errors import DataError
from kgwf.values import (
    Duration,
    File,
    Iri,
    LangString,
    TaggedString,
    Xml,
    decode,
    from_rdflib,
    lexical,
    to_python,
)
from kgwf.values.files import as_file
from kgwf.values.json_form import is_model, plain
from kgwf.views import Page

_VIEWS: dict[str, Any] = {}
_READERS: dict[str, Any] = {
    "Decimal": Decimal,
    "float": float,
    "int": lambda text: int(text, 16),
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Duration": Duration.parse,
    "timedelta": lambda text: to_python(Duration.parse(text)),
    "File": File.parse,
    "Page": lambda parts: Page(thaw(parts[0]), parts[1]),
    "Iri": Iri,
    "Xml": Xml,
    "LangString": lambda parts: LangString(*parts),
    "TaggedString": lambda parts: TaggedString(*parts),
    "Literal": lambda parts: Literal(parts[0], datatype=NamedNode(parts[1])),
}


def register(annotation: Any) -> None:
    """Register each dataclass that a result of this type may hold, so that it can be decoded."""
    parts = get_args(annotation)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        if annotation.__name__ in _VIEWS:
            assert _VIEWS[annotation.__name__] is annotation, "two views have one name"
            return
        _VIEWS[annotation.__name__] = annotation
        parts = (*annotation.__subclasses__(), *(f.type for f in dataclasses.fields(annotation)))
    for part in parts:
        register(part)


def freeze(value: Any, depth: int = 0) -> Any:
    """Encode a value as JSON data. Every object in the result has one key, which names the type."""
    if depth > 2 * limits.JSON_DEPTH:  # the value may be inside a view, or among arguments
        raise DataError(f"a value may be nested at most {limits.JSON_DEPTH} deep")
    if isinstance(value, Enum):
        return freeze(value.value, depth + 1)
    if isinstance(value, Iri | Xml):
        return {type(value).__name__: lexical(value)}
    if isinstance(value, File):
        return {"File": value.text()}
    if isinstance(value, LangString):
        kind_name = "TaggedString" if type(value) is TaggedString else "LangString"
        return {kind_name: [str(value), value.language]}
    if isinstance(value, str) and from_rdflib.is_term(value):
        return freeze(_converted(from_rdflib.term, value), depth)
    if isinstance(value, int) and value.bit_length() > 64:  # JSON writers refuse the longest
        return {"int": hex(value)}
    if value is None or isinstance(value, str | int):
        return value
    for kind in (Decimal, float, datetime, date, time):
        if isinstance(value, kind):
            return {kind.__name__: str(value)}
    if isinstance(value, Duration):
        return {"Duration": value.written()}
    if isinstance(value, timedelta):
        return {"timedelta": Duration.of(value).written()}
    if isinstance(value, PathLike | UUID):
        return str(value)
    if isinstance(value, Page) and value.total is not None:
        return {"Page": [freeze(list(value), depth), value.total]}
    if isinstance(value, list | tuple | set | frozenset | KeysView):
        return [freeze(each, depth + 1) for each in value]
    name = type(value).__name__
    if file := as_file(value):  # so that its keys come in the order by which its holders are found
        return freeze(file, depth)
    if isinstance(value, Mapping):
        members = {str(key): freeze(each, depth + 1) for key, each in value.items()}
        if len(members) < len(value):
            raise DataError("two keys of a dict are the same as text; give keys that are strings")
        return {"dict": members}
    if _VIEWS.get(name) is type(value):
        return {name: {field: freeze(each, depth + 1) for field, each in vars(value).items()}}
    if isinstance(value, Literal) and not value.language:
        return {"Literal": [value.value, value.datatype.value]}
    if isinstance(value, Literal | NamedNode):
        return freeze(decode(value), depth)
    if from_rdflib.is_graph(value):
        return _converted(from_rdflib.turtle, value)
    if is_model(value):
        return freeze(plain(value), depth + 1)
    raise DataError(f"a {name} is not a value that kgwf can hold")


def _converted(convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except ValueError as error:
        raise DataError(str(error)) from None


def thaw(frozen: Any) -> Any:
    if isinstance(frozen, list):
        return [thaw(each) for each in frozen]
    if not isinstance(frozen, dict):
        return frozen
    ((kind, content),) = frozen.items()
    if kind in _READERS:
        return _READERS[kind](content)
    members = {name: thaw(each) for name, each in content.items()}
    if kind == "dict":
        return members
    for field in dataclasses.fields(_VIEWS[kind]):
        if any(get_origin(part) is tuple for part in get_args(field.type)):  # a list of pairs
            members[field.name] = list(map(tuple, members[field.name]))
    return _VIEWS[kind](**members)
