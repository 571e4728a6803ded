"""What an operation takes or returns, as JSON that gives back the same Python types."""

import dataclasses
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from os import PathLike, fspath
from typing import Any

from kgwf import views
from kgwf.errors import DataError
from kgwf.values import Duration, Iri, Xml, lexical

_READERS: dict[str, Any] = {
    "Decimal": Decimal,
    "float": float,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Duration": Duration.parse,
    "timedelta": lambda text: Duration.parse(text).rest,
    "Iri": Iri,
    "Xml": Xml,
}


def freeze(value: Any) -> Any:
    """Every JSON object in the result has one key, which names the type."""
    kind = type(value).__name__
    if kind in _READERS:
        return {kind: lexical(Duration(0, value) if kind == "timedelta" else value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, list | tuple):
        return [freeze(each) for each in value]
    if isinstance(value, Mapping):
        return {"dict": {str(key): freeze(each) for key, each in value.items()}}
    if dataclasses.is_dataclass(value) and hasattr(views, kind):
        return {kind: {name: freeze(each) for name, each in vars(value).items()}}
    raise DataError(f"a {kind} is not a value that kgwf can hold")


def thaw(frozen: Any) -> Any:
    if isinstance(frozen, list):
        return [thaw(each) for each in frozen]
    if not isinstance(frozen, dict):
        return frozen
    ((kind, content),) = frozen.items()
    if kind in _READERS:
        return _READERS[kind](content)
    members = {name: thaw(each) for name, each in content.items()}
    return members if kind == "dict" else getattr(views, kind)(**members)
