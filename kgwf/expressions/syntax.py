"""Checks, without running it, that Oxigraph parses a text and that it has no SERVICE clause.

SERVICE makes HTTP calls and cannot be switched off. Any second parser would differ from Oxigraph's
somewhere (it reads `sErViCem:s{}` as SERVICE), so Oxigraph's own decides: it is given the text with
every occurrence of the forbidden word misspelt. In a string, comment, IRI or name that does no
harm. As a keyword it no longer parses.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from pyoxigraph import Store

from kgwf.expressions.budget import for_compiling
from kgwf.store.lexer import Fault, Token
from kgwf.text import brief, suggest

_FORBIDDEN = "service"
# Oxigraph reports how far it looked, which is up to a keyword's length past a fault.
_GAP = " " * 20


def check_syntax(text: str, tokens: Sequence[Token], prefixes: Mapping[str, str]) -> None:
    """Raise a Fault if a scanned query doesn't parse, or has the keyword SERVICE."""
    last = tokens[-1]
    ending = _GAP if (last.key, last.context) == ("}", "data") else f"VALUES(){{{_GAP}}}"
    # Names of prefixes may hold the forbidden word too, and must change along with the text.
    *names, misspelt = _misspell(" ".join([*prefixes, text])).split(" ", len(prefixes))
    renamed = dict(zip(names, prefixes.values(), strict=True))
    if not for_compiling().call(text, _failure, misspelt, ending, renamed):
        return

    # The text is refused in any case. The rest only works out the message.
    _blame_words(tokens, prefixes)
    lines, starts = [""], [tokens[0]]
    for previous, token in pairwise([tokens[0], *tokens]):
        if previous.end < token.start:
            lines.append("")
            starts.append(token)
        lines[-1] += misspelt[token.start : token.end].replace("\n", " ")
    line, expected = _failure(f"{_GAP}\n".join(lines) + _GAP, ending, renamed) or (1, "")
    # Amid the lists of what it expected, Oxigraph has sentences for faults of meaning.
    sentence = re.search(r"\b[A-Z][A-Za-z]* [A-Za-z]+ [A-Za-z]+ [A-Za-z][^,]*", expected)
    if line > len(lines):
        raise Fault(
            last.end, f"not valid SPARQL: {sentence[0] if sentence else 'it is incomplete'}"
        )
    start = starts[line - 1].start
    found = brief(text[start : start + len(lines[line - 1])])
    raise Fault(start, f"not valid SPARQL at {found}{': ' + sentence[0] if sentence else ''}")


def _failure(text: str, ending: str, prefixes: Mapping[str, str]) -> tuple[int, str] | None:
    """Return the line at which parsing fails and what was expected, or None for a valid text.

    pyoxigraph cannot just parse, and its planning alone takes minutes for a long pattern. So the
    text gets a last clause and then a stray mark: it is valid if the end was expected at the mark.
    """
    try:
        Store().query(f"{text}\n{ending}!", prefixes=dict(prefixes))
    except SyntaxError as error:
        found = re.match(r"error at (\d+):(\d+): expected (.*)", str(error), re.DOTALL)
        if found:
            line, column = int(found[1]), int(found[2])
            at_mark = (line, column) == (text.count("\n") + 2, len(ending) + 1)
            # It finds what it expected by parsing again, which trips over labelled blank nodes.
            return (
                None if at_mark and found[3].endswith(("EOF", "<unreported>")) else (line, found[3])
            )
    return 1, ""


def _blame_words(tokens: Sequence[Token], prefixes: Collection[str]) -> None:
    known = set(prefixes)
    keys = ["", *(token.key for token in tokens), ""]
    for token, previous, following in zip(tokens, keys, keys[2:], strict=False):
        prefix = token.text.partition(":")[0]
        glued = token.kind == "name" and following == "{" and previous not in ("GRAPH", "FROM")
        if token.key == "SERVICE" or (glued and "SERVICE" in prefix.upper()):
            reason = "kgwf never reaches the network. Load the data instead"
            raise Fault(token.start, f"SERVICE is not allowed: {reason}")
        if token.kind == "name" and previous == "PREFIX":
            known.add(prefix)
        elif token.kind == "name" and prefix not in known:
            raise unknown_prefix(token, known)


def unknown_prefix(token: Token, known: Iterable[str]) -> Fault:
    prefix = token.text.partition(":")[0]
    hint = suggest(prefix, known) or f" Declare it, as a query does with PREFIX {prefix:.40}: <…>."
    return Fault(token.start, f"unknown prefix {brief(prefix + ':')}.{hint}")


def _misspell(text: str) -> str:
    # Changing the word may spell it anew with the letters beside it: repeat until none is left.
    for _ in range(3):
        if _FORBIDDEN not in text.lower():
            return text
        text = _misspell_word(text, _FORBIDDEN)
    raise Fault(0, "the text has too many near misses of keywords to be checked")


def _misspell_word(text: str, word: str) -> str:
    # The new spelling is one that the text lacks, so that different names stay different.
    folded = text.lower()
    for at in range(len(word)):
        before, old, after = word[:at], word[at], word[at + 1 :]
        for new in "fbecad":
            if before + new + after not in folded:
                for case in (str.lower, str.upper):
                    text = re.sub(
                        f"(?ai:(?<={before})(?-i:{case(old)})(?={after}))", case(new), text
                    )
                return text
    return text
