"""Steps through the tokens of a SPARQL expression, and reads its constants."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pyoxigraph import Literal

from kgwf.expressions.functions import typed
from kgwf.expressions.syntax import unknown_prefix
from kgwf.store.lexer import Fault, Token, scan
from kgwf.text import brief, shorten
from kgwf.values import Iri
from kgwf.values.datatypes import canonical

_HINTS = {"=": "Equality is a single =", "|": "Write || for 'or'", "<>": "Write != for 'unequal'"}


class Cursor:
    """The part of `Parser` that knows tokens but no grammar. `prefixes` are those that it met."""

    def __init__(self, text: str, prefixes: Mapping[str, str]) -> None:
        self._text = text
        self._namespaces = prefixes
        self._tokens = [*scan(text, "expression"), Token("end", "", len(text), "expression", "")]
        self._index = 0
        self.prefixes: set[str] = set()

    @property
    def _next(self) -> Token:
        return self._tokens[self._index]

    def _take(self) -> Token:
        self._index += 1
        return self._tokens[self._index - 1]

    def _accept(self, key: str) -> bool:
        found = self._next.key == key
        self._index += found
        return found

    def _expect(self, key: str) -> None:
        if not self._accept(key):
            raise self._unexpected(f"'{key}'")

    def _unexpected(self, wanted: str) -> Fault:
        token = self._next
        found = "the expression ends" if token.kind == "end" else f"found {brief(token.text)}"
        before = self._tokens[self._index - 1] if self._index else token
        hint = _HINTS.get(before.key + token.key) or _HINTS.get(token.key)
        if token.key in ("[", ".") and before.kind == "variable":
            hint = f'A part of a JSON value is read with wf:get({before.text}, "key", 0)'
        return Fault(token.start, f"expected {wanted}, but {found}{'. ' + hint if hint else ''}")

    def _since(self, start: int) -> str:
        """Return the text from an offset up to here, for messages."""
        return excerpt(self._text[start : self._tokens[self._index - 1].end])

    def _constant(self) -> Any:
        if self._next.key in ("TRUE", "FALSE"):
            return self._take().key == "TRUE"
        if self._next.kind in ("iri", "name"):
            return self._iri()
        if self._next.kind == "string":
            text = self._string()
            if self._next.kind == "language":
                return Literal(text, language=self._take().text[1:])
            return typed(text, str(self._iri())) if self._accept("^^") else text
        sign = self._take().text if self._next.key in ("+", "-") else ""
        if self._next.kind != "number":
            raise self._unexpected("a value")
        digits = sign + self._take().text
        if len(digits) > 80:
            raise ValueError("this number has too many digits")
        return (
            float(digits) if "e" in digits.lower() else (Decimal if "." in digits else int)(digits)
        )

    def _string(self) -> str:
        if self._next.kind != "string":
            raise self._unexpected("a name in quotes")
        return self._take().content

    def _iri(self) -> Any:
        if self._next.kind not in ("iri", "name"):
            raise self._unexpected("an IRI")
        token = self._take()
        iri = token.content if token.kind == "iri" else self._namespace(token) + token.local
        return canonical(Iri(iri))

    def _namespace(self, token: Token) -> str:
        prefix = token.text.partition(":")[0]
        if prefix not in self._namespaces:
            raise unknown_prefix(token, self._namespaces)
        self.prefixes.add(prefix)
        return self._namespaces[prefix]


def excerpt(text: str) -> str:
    return shorten(" ".join(text.split()), 100)
