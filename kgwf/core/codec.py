"""What an operation takes or returns, as JSON that gives back the same Python types."""

import dataclasses
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from os import PathLike
from typing import Any
from uuid import UUID

from kgwf import limits, views
from kgwf.errors import DataError
from kgwf.history import views as history_views
from kgwf.rules import views as rule_views
from kgwf.values import Duration, Iri, Xml, lexical

_VIEWS: dict[str, Any] = {
    name: view
    for module in (history_views, rule_views, views)
    for name, view in vars(module).items()
    if dataclasses.is_dataclass(view)
}
_READERS: dict[str, Any] = {
    "Decimal": Decimal,
    "float": float,
    "int": lambda text: int(text, 16),
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Duration": Duration.parse,
    "timedelta": lambda text: Duration.parse(text).rest,
    "Iri": Iri,
    "Xml": Xml,
}


def freeze(value: Any, depth: int = 0) -> Any:
    """Every JSON object in the result has one key, which names the type."""
    if depth > 2 * limits.JSON_DEPTH:  # the value may be inside a view, or among arguments
        raise DataError(f"a value may be nested at most {limits.JSON_DEPTH} deep")
    if isinstance(value, Iri | Xml):
        return {type(value).__name__: lexical(value)}
    if isinstance(value, int) and value.bit_length() > 64:  # JSON writers refuse the longest
        return {"int": hex(value)}
    if value is None or isinstance(value, str | int):
        return value
    for kind in (Decimal, float, datetime, date, time):
        if isinstance(value, kind):
            return {kind.__name__: str(value)}
    if isinstance(value, Duration):
        return {"Duration": lexical(value)}
    if isinstance(value, timedelta):
        return {"timedelta": lexical(Duration(0, value))}
    if isinstance(value, PathLike | UUID):
        return str(value)
    if isinstance(value, list | tuple):
        return [freeze(each, depth + 1) for each in value]
    name = type(value).__name__
    if isinstance(value, Mapping):
        return {"dict": {str(key): freeze(each, depth + 1) for key, each in value.items()}}
    if _VIEWS.get(name) is type(value):
        return {name: {field: freeze(each, depth + 1) for field, each in vars(value).items()}}
    raise DataError(f"a {name} is not a value that kgwf can hold")


def thaw(frozen: Any) -> Any:
    if isinstance(frozen, list):
        return [thaw(each) for each in frozen]
    if not isinstance(frozen, dict):
        return frozen
    ((kind, content),) = frozen.items()
    if kind in _READERS:
        return _READERS[kind](content)
    members = {name: thaw(each) for name, each in content.items()}
    return members if kind == "dict" else _VIEWS[kind](**members)
