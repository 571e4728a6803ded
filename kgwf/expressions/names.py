"""Finds the properties of variables in a query, and spells them as the store has them."""

from collections.abc import Mapping, Sequence

from kgwf.store.lexer import Token, scan
from kgwf.vocab import as_stored


def with_stored_names(
    text: str, tokens: list[Token], prefixes: Mapping[str, str]
) -> tuple[str, list[Token]]:
    """Return the query and its tokens, with `var:größe` and its like percent-encoded."""
    if text.isascii() and "\\" not in text:
        return text, tokens
    parts: list[str] = []
    position, known = 0, dict(prefixes)
    for index, token in enumerate(tokens):
        if index > 1 and tokens[index - 2].key == "PREFIX":
            known[tokens[index - 1].text[:-1]] = token.content
        elif token.kind in ("iri", "name") and not _is_declared(tokens, index):
            iri = _iri(token, known)
            if (stored := as_stored(iri)) != iri:
                parts += text[position : token.start], f"<{stored}>"
                position = token.end
    if not parts:
        return text, tokens
    text = "".join(parts) + text[position:]
    return text, scan(text)


def _is_declared(tokens: Sequence[Token], index: int) -> bool:
    return index > 0 and tokens[index - 1].key in ("PREFIX", "BASE")


def _iri(token: Token, prefixes: Mapping[str, str]) -> str:
    if token.kind == "iri":
        return token.content
    return prefixes.get(token.text.partition(":")[0], "") + token.local
