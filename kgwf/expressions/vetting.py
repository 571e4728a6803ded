"""Checks on SPARQL that users wrote, before it reaches a store.

SERVICE and LOAD make HTTP calls and cannot be switched off. Any second parser would differ from
Oxigraph's somewhere (it reads `sErViCem:s{}` as SERVICE), so Oxigraph's own decides: it is given
the text with every occurrence of the forbidden word misspelt. In a string, comment, IRI or name
that does no harm. As a keyword it no longer parses.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise

from pyoxigraph import Literal, Store, Variable

from kgwf import limits, vocab
from kgwf.errors import QueryError
from kgwf.expressions.binding import Template
from kgwf.expressions.tokens import Fault, Token, scan
from kgwf.text import brief, place, suggest
from kgwf.values import Value

_OFFLINE = "is not allowed: kgwf never reaches the network. Load the data instead"
_IN_QUERY = {"SERVICE": _OFFLINE}
_IN_UPDATE = (
    dict.fromkeys(("SERVICE", "LOAD"), _OFFLINE)
    | dict.fromkeys(("GRAPH", "WITH", "USING"), "is not allowed: an update cannot choose its graph")
    | dict.fromkeys(
        ("CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY"), "is not allowed: use INSERT or DELETE"
    )
)
_QUERY_FORMS = ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE")
_UPDATE_FORMS = (
    "INSERT",
    "DELETE",
    "WITH",
    "LOAD",
    "CLEAR",
    "DROP",
    "CREATE",
    "ADD",
    "MOVE",
    "COPY",
)
# pyoxigraph cannot just parse. Each of these makes it fail after parsing and before running.
_ABSENT = "kgwf_parse_only"
_FAILING_UPDATE = "DROP GRAPH <urn:kgwf:absent> ;"


def vet_query(text: str) -> None:
    """Raise a QueryError unless this is a read-only query that is safe to hand to the store."""
    with _placed(text):
        tokens = _tokens(text)
        form = _form(tokens)
        if form.key in _UPDATE_FORMS:
            reason = f"{form.key} is an update, but queries are read-only"
            raise Fault(form.start, f"{reason}. Use SELECT, ASK, CONSTRUCT or DESCRIBE")
        if form.key not in _QUERY_FORMS:
            raise Fault(form.start, "expected SELECT, ASK, CONSTRUCT or DESCRIBE")
        check_query(text, tokens, vocab.PREFIXES)


def vet_update(text: str) -> None:
    """Raise a QueryError unless this only inserts and deletes in the graph that it is run on."""
    with _placed(text):
        tokens = _tokens(text)
        form = _form(tokens)
        if form.key not in _UPDATE_FORMS:
            raise Fault(form.start, "expected an update: INSERT or DELETE")

        def parse(update: str) -> None:
            update = update[: form.start] + _FAILING_UPDATE + update[form.start :]
            try:
                Store().update(update, prefixes=vocab.PREFIXES)
            except SyntaxError as error:
                fault = _syntax_fault(error, update, tokens, len(_FAILING_UPDATE))
                raise fault from None

        _check(text, tokens, vocab.PREFIXES, _IN_UPDATE, parse)


def bind(query: str, parameters: Mapping[str, Value]) -> str:
    """A query or update in which the named variables have these values, wherever they occur."""
    with _placed(query):
        return Template(query, _tokens(query)).fill(parameters)


def check_query(text: str, tokens: Sequence[Token], prefixes: Mapping[str, str]) -> None:
    """Raise a Fault if a scanned query uses SERVICE or doesn't parse."""

    def parse(query: str) -> None:
        absent = _ABSENT
        while absent in query:
            absent += absent
        try:
            Store().query(
                query, prefixes=dict(prefixes), substitutions={Variable(absent): Literal("")}
            )
        except SyntaxError as error:
            raise _syntax_fault(error, query, tokens) from None
        except RuntimeError as error:
            if unknown := re.search(r"custom function (<.*>)", str(error)):
                raise Fault(_call(tokens, unknown[1]), f"unknown function {unknown[1]}") from None

    _check(text, tokens, prefixes, _IN_QUERY, parse)


def _call(tokens: Sequence[Token], iri: str) -> int:
    for token, following in pairwise(tokens):
        named = token.kind == "name" and iri.endswith(token.text.partition(":")[2] + ">")
        if following.key == "(" and (named or token.text == iri):
            return token.start
    return 0


def _check(
    text: str,
    tokens: Sequence[Token],
    prefixes: Mapping[str, str],
    forbidden: Mapping[str, str],
    parse: Callable[[str], None],
) -> None:
    # The tokens only serve to say what is wrong; what is let through is up to the parser.
    known = set(prefixes)
    for index, token in enumerate(tokens):
        if token.key in forbidden:
            raise Fault(token.start, f"{token.key} {forbidden[token.key]}")
        if token.kind == "name":
            prefix = token.text.partition(":")[0]
            if tokens[index - 1].key == "PREFIX":
                known.add(prefix)
            elif prefix not in known:
                _blame_glued(tokens[index : index + 2], forbidden)
                raise unknown_prefix(token, known)
    try:
        with suppress(RuntimeError):
            parse(_misspell(text, forbidden))
    except Fault:
        _blame_glued(tokens, forbidden)
        raise


def unknown_prefix(token: Token, known: Mapping[str, str] | set[str]) -> Fault:
    prefix = token.text.partition(":")[0]
    hint = suggest(prefix, known) or " Declare it."
    return Fault(token.start, f"unknown prefix {brief(prefix + ':')}.{hint}")


def _blame_glued(tokens: Sequence[Token], forbidden: Mapping[str, str]) -> None:
    for token, following in pairwise(tokens):
        if token.kind == "name" and following.key == "{":
            for word, reason in forbidden.items():
                if word in token.text.partition(":")[0].upper():
                    raise Fault(token.start, f"{word} {reason}")


def _misspell(text: str, words: Mapping[str, str]) -> str:
    # Words may overlap, and changing one may spell another: repeat until none is left.
    for _ in range(len(words) + 2):
        folded = text.lower()
        found = [word.lower() for word in words if word.lower() in folded]
        if not found:
            return text
        for word in found:
            text = _misspell_word(text, word)
    raise Fault(0, "the text has too many near misses of keywords to be checked")


def _misspell_word(text: str, word: str) -> str:
    # The new spelling is one that the text lacks, so that different names stay different. It
    # differs by a hex digit, so that an escape such as %ADd stays valid.
    folded = text.lower()
    for at in range(len(word)):
        for letter in "fbecad":
            if word[:at] + letter + word[at + 1 :] not in folded:
                ahead = f"(?i:(?<={word[:at]}){{}}(?={word[at + 1 :]}))".format
                for old, new in ((word[at], letter), (word[at].upper(), letter.upper())):
                    text = re.sub(ahead(f"(?-i:{old})"), new, text, flags=re.ASCII)
                return text
    return text


def _syntax_fault(error: SyntaxError, text: str, tokens: Sequence[Token], shift: int = 0) -> Fault:
    found = re.match(r"error at (\d+):(\d+): (.*)", str(error), re.DOTALL)
    if not found:
        return Fault(0, f"not valid SPARQL: {error}")
    lines = text.split("\n")[: int(found[1]) - 1]
    offset = sum(len(line) + 1 for line in lines) + int(found[2]) - 1 - shift
    # Amid the lists of what it expected, Oxigraph has sentences for faults of meaning.
    if sentence := re.search(r"\b[A-Z]+[a-z]* [a-z]+ [A-Za-z][^,]*", found[3]):
        return Fault(offset, f"not valid SPARQL: {sentence[0]}")
    # It reports how far it looked, which is up to a keyword's length past the fault.
    last = next((token for token in reversed(tokens) if token.start <= offset), tokens[0])
    return Fault(last.start, f"not valid SPARQL, at or just before {brief(last.text)}")


def _tokens(text: str) -> list[Token]:
    if len(text) > limits.QUERY_CHARACTERS:
        raise QueryError(f"A query may have {limits.QUERY_CHARACTERS:,} characters at most.")
    return scan(text)


def _form(tokens: Sequence[Token]) -> Token:
    """The first token after the prologue."""
    index = 0
    while index < len(tokens) and tokens[index].key in ("PREFIX", "BASE", "VERSION"):
        index += 3 if tokens[index].key == "PREFIX" else 2
    if index >= len(tokens):
        raise Fault(tokens[-1].end if tokens else 0, "the text ends before any query begins")
    return tokens[index]


@contextmanager
def _placed(text: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise QueryError(f"{place(text, fault.offset)}: {fault.sentence}") from None
