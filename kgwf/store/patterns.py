"""Gives REGEX and REPLACE a value, or an error, where Oxigraph would silently give none.

It has none for a pattern that is too large for it, such as 30 letters. So a call whose pattern is
not a constant that it can compile is made a call of a function that is defined here.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pyoxigraph import Literal, NamedNode

from kgwf.errors import QueryError
from kgwf.store.lexer import Fault, Token, scan
from kgwf.text import brief, regexes
from kgwf.vocab import OWN, XSD

_FUNCTIONS = {name: NamedNode(f"{OWN}function:{name}") for name in ("REGEX", "REPLACE")}


class Patterns:
    """The regular expressions of one query. Ask `text` with `functions`, and then call `check`."""

    def __init__(self, query: str) -> None:
        self.text = _rewritten(query)
        self._faults: list[str] = []
        self.functions: dict[NamedNode, Callable[..., Any]] = {}
        if self.text != query:
            self.functions = {_FUNCTIONS["REGEX"]: self._regex, _FUNCTIONS["REPLACE"]: self._apply}

    def check(self) -> None:
        """Raise a QueryError if a pattern could not be used, since the answer is then wrong."""
        if self._faults:
            raise QueryError(self._faults[0])

    def _regex(self, text: Any, pattern: Any, *flags: Any) -> Literal | None:
        return self._apply(text, pattern, None, *flags)

    def _apply(self, text: Any, pattern: Any, replacement: Any, *flags: Any) -> Literal | None:
        plain = (pattern, *flags) if replacement is None else (pattern, replacement, *flags)
        tagged = isinstance(text, Literal) and text.language
        if self._faults or not all(map(_is_string, plain if tagged else (text, *plain))):
            return None
        try:
            whole = regexes.with_flags(pattern.value, "".join(each.value for each in flags))
            reply = _answer(whole, text.value, None if replacement is None else replacement.value)
        except ValueError as error:
            self._faults.append(f"The pattern {brief(pattern.value)} cannot be used: {error}.")
            return None
        if isinstance(reply, bool):
            return Literal(reply)
        return Literal(reply, language=text.language, direction=text.direction)


def _answer(pattern: str, text: str, replacement: str | None) -> bool | str:
    """Apply a pattern only if that ends soon, as nothing can stop the thread of a query."""
    replacing = replacement is not None
    if not (
        regexes.is_quick(pattern, text, replacing=replacing)
        or regexes.is_linear(pattern, replacing=True)  # Oxigraph itself would take it
    ):
        advice = r"it repeats too much for a query; narrow it, as with [A-Za-z0-9_] for \w"
        raise ValueError(regexes.refusal(pattern) or advice)
    reply = regexes.answer(pattern, text, replacement)
    if isinstance(reply, ValueError):
        raise reply
    return reply


def _is_string(term: Any) -> bool:
    return isinstance(term, Literal) and term.datatype.value == XSD + "string"


def _rewritten(query: str) -> str:
    upper = query.upper()
    if not any(name in upper for name in _FUNCTIONS):
        return query
    try:
        tokens = scan(query)
    except Fault:
        return query  # Oxigraph will say what is wrong
    for index, token in reversed(list(enumerate(tokens))):
        if token.key in _FUNCTIONS and not _suits_oxigraph(token.key, _arguments(tokens, index)):
            query = f"{query[: token.start]}{_FUNCTIONS[token.key]}{query[token.end :]}"
    return query


def _arguments(tokens: Sequence[Token], call: int) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[call + 2 :]:
        depth += (token.key in ("(", "{")) - (token.key in (")", "}"))
        if depth < 0:
            break
        if depth == 0 and token.key == ",":
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def _suits_oxigraph(function: str, arguments: list[list[Token]]) -> bool:
    """Tell whether a call's pattern and flags are constants that Oxigraph compiles."""
    least = 2 if function == "REGEX" else 3
    if len(arguments) not in (least, least + 1):
        return True  # it will not parse
    texts = []
    for first, *more in filter(None, (arguments[1], *arguments[least:])):
        if more or first.kind != "string":
            return False
        texts.append(first.content)
    with suppress(ValueError, IndexError):
        return regexes.is_linear(regexes.with_flags(texts[0], "".join(texts[1:])), replacing=True)
    return False
