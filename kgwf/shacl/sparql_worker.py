"""Answers sh:sparql in a `Child` process, over just the triples that it has been sent."""

from collections.abc import Callable
from typing import Any

from pyoxigraph import Literal, NamedNode, RdfFormat, Store

from kgwf.text import regexes
from kgwf.vocab import NODE, OWN, XSD

FUNCTION = OWN + "function:"
# The built-in functions that are defined here, so that they mean what they do in other constraints.
REPLACED = ("REGEX", "REPLACE", "ISBLANK", "ISIRI", "ISURI", "NOW")


class _Worker:
    def __init__(self) -> None:
        self._store = Store()

    def __call__(
        self, fresh: bool, triples: str, query: str, now: Literal | None
    ) -> list[Any] | str:
        """Add the triples and give the query's rows, or else the reason why there are none."""
        if fresh:
            self._store = Store()
        faults: list[ValueError] = []
        own: dict[str, Callable[..., Any]] = {
            "REGEX": lambda text, pattern, *flags: _apply(faults, text, pattern, None, *flags),
            "REPLACE": lambda *arguments: _apply(faults, *arguments),
            "ISBLANK": _is_blank,
            "ISIRI": _is_iri,
            "ISURI": _is_iri,
            "NOW": lambda *_: now,
        }
        functions = {NamedNode(FUNCTION + name): function for name, function in own.items()}
        try:
            self._store.load(triples, RdfFormat.N_TRIPLES)
            found: Any = self._store.query(query, custom_functions=functions)
            names = [variable.value for variable in found.variables]
            rows = [dict(zip(names, row, strict=True)) for row in found]
        except (SyntaxError, RuntimeError, ValueError) as error:
            return str(error)
        return f"one of its patterns cannot be used: {faults[0]}" if faults else rows


def _apply(
    faults: list[ValueError], text: Any, pattern: Any, replacement: Any, *flags: Any
) -> Literal | None:
    if not (isinstance(text, Literal) and (text.language or text.datatype.value == XSD + "string")):
        return None
    try:
        whole = regexes.with_flags(pattern.value, "".join(each.value for each in flags))
        reply = regexes.answer(whole, text.value, replacement and replacement.value)
    except ValueError as error:
        reply = error
    if isinstance(reply, ValueError):
        faults.append(reply)
        return None
    return Literal(reply) if isinstance(reply, bool) else Literal(reply, language=text.language)


def _is_blank(term: Any) -> Literal:
    return Literal(isinstance(term, NamedNode) and term.value.startswith(NODE))


def _is_iri(term: Any) -> Literal:
    return Literal(isinstance(term, NamedNode) and not term.value.startswith(NODE))


answer = _Worker()
