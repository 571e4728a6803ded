"""Runs the engine's own queries, which are in queries/engine/."""

from collections.abc import Iterator
from string import Template
from typing import Any

from kgwf.store import Store
from kgwf.system import resources
from kgwf.values import LangString, Value, decode, encode


def select(store: Store, name: str, **parameters: Value | None) -> list[tuple[Any, ...]]:
    """Run a query and return its decoded rows.

    `$name` in the file stands for a parameter, and None becomes UNDEF, for use in VALUES.
    """
    return list(map(_decoded, store.query(_text(name, parameters)).rows))


def stream(store: Store, name: str, **parameters: Value | None) -> Iterator[tuple[Any, ...]]:
    """Yield the rows that `select` would return, without holding them all."""
    return map(_decoded, store.rows(_text(name, parameters)))


def _text(name: str, parameters: dict[str, Value | None]) -> str:
    terms = {key: "UNDEF" if value is None else encode(value) for key, value in parameters.items()}
    return Template(resources.read(f"queries/engine/{name}.rq")).substitute(terms)


def _decoded(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(None if term is None else plain(term) for term in row)


def plain(term: Any) -> Value:
    """Decode a term. To the engine, a participant's name is the same in any language."""
    value = decode(term)
    return str(value) if type(value) is LangString else value
