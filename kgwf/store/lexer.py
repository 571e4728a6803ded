"""Splits SPARQL into tokens with their contexts, and refuses text that would crash Oxigraph.

Oxigraph's parser overflows the stack on deep nesting and long chains, and takes exponential time
over some nested calls. So no text reaches it before `scan` has measured it. To measure what that
parser will see, the scanner must tell `?a <?b` in an expression from the start of an IRI, which is
why it follows contexts.
"""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kgwf import limits
from kgwf.text import brief, suggest

# clause: outside the braces of a query. terms: collections, paths and the like. data: constants.
Context = Literal["clause", "pattern", "expression", "terms", "data"]


class Token(NamedTuple):
    kind: str  # a group name of _TOKEN
    text: str
    start: int
    context: Context  # of a bracket: the context between it and its partner
    key: str  # a keyword in upper case, or a mark; otherwise ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def content(self) -> str:
        """What a string or an IRI stands for, without its delimiters and escapes."""
        marks = 3 if self.text.startswith(("'''", '"""')) else 1
        return _unescape(self.text[marks:-marks])

    @property
    def local(self) -> str:
        """What a prefixed name adds to its namespace."""
        return self.text.partition(":")[2].replace("\\", "")


class Fault(Exception):
    """What is wrong with a text, and where."""

    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(reason)
        self.offset = offset
        self.sentence = reason if reason.endswith((".", "?")) else reason + "."


_KEYWORDS = """
    A ABS ADD ADJUST ALL AS ASC ASK AVG BASE BIND BNODE BOUND BY CEIL CLEAR COALESCE CONCAT
    CONSTRUCT CONTAINS COPY COUNT CREATE DATA DATATYPE DAY DEFAULT DELETE DESC DESCRIBE DISTINCT
    DROP ENCODE_FOR_URI EXISTS FALSE FILTER FLOOR FROM GRAPH GROUP GROUP_CONCAT HASLANG HASLANGDIR
    HAVING HOURS IF IN INSERT INTO IRI ISBLANK ISIRI ISLITERAL ISNUMERIC ISTRIPLE ISURI LANG LANGDIR
    LANGMATCHES LATERAL LCASE LIMIT LOAD MAX MD5 MIN MINUS MINUTES MONTH MOVE NAMED NOT NOW OBJECT
    OFFSET OPTIONAL ORDER PREDICATE PREFIX RAND REDUCED REGEX REPLACE ROUND SAMETERM SAMPLE SECONDS
    SELECT SEPARATOR SERVICE SHA1 SHA256 SHA384 SHA512 SILENT STR STRAFTER STRBEFORE STRDT STRENDS
    STRLANG STRLANGDIR STRLEN STRSTARTS STRUUID SUBJECT SUBSTR SUM TIMEZONE TO TRIPLE TRUE TZ UCASE
    UNDEF UNION URI USING UUID VALUES VERSION WHERE WITH YEAR
"""
KEYWORDS = frozenset(_KEYWORDS.split())
_READ_TWICE = ("SUBSTR", "REGEX", "REPLACE", "GROUP_CONCAT")

# Any character beyond ASCII but a space counts as a letter: Oxigraph refuses those that aren't.
_LETTER = r"(?:[A-Za-z]|[^\x00-\x7f\s‘’“”])"
_NAME = rf"(?:[0-9_]|{_LETTER})"
_PART = rf"(?:-|{_NAME})"
_LOCAL = rf"(?:{_PART}|:|%[0-9A-Fa-f]{{2}}|\\[-_~.!$&'()*+,;=/?#@%])"
_CODE = r"u(?![Dd][89A-Fa-f])HHHH|U00(?!00[Dd][89A-Fa-f])(?:0H|10)HHHH".replace("H", "[0-9A-Fa-f]")
_ESCAPE = rf"""\\(?:[tbnrf"'\\]|{_CODE})"""
_STRING = "|".join(
    rf"{q * 3}(?:[^{q}\\]++|{_ESCAPE}|{q}(?!{q}{q}))*+{q * 3}"
    rf"|{q}(?!{q}{q})(?:[^{q}\\\n\r]++|{_ESCAPE})*+{q}"
    for q in "'\""
)
_SPACE = re.compile(r"(?:[ \t\r\n]++|#[^\r\n]*+)*+")
_TOKEN = re.compile(
    rf"""(?P<variable>[?$]{_NAME}++)
    |(?P<iri><(?:[^<>"{{}}|^`\\\x00-\x20]++|\\(?:{_CODE}))*+>)
    |(?P<string>{_STRING})
    |(?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)[eE][+-]?[0-9]++|[0-9]*+\.[0-9]++|[0-9]++)
    |(?P<blank>_:{_NAME}(?:\.*+{_PART})*+)
    |(?P<name>(?:{_LETTER}(?:\.*+{_PART})*+)?:(?:(?!-){_LOCAL}(?:\.*+{_LOCAL})*+)?)
    |(?P<word>{_LETTER}{_NAME}*+)
    |(?P<language>@[A-Za-z]++(?:--?[A-Za-z0-9]++)*+)
    |(?P<mark><<|\|\||&&|!=|>=|\^\^|[-+*/!=<>(){{}}\[\],;.|^?~])""",
    re.VERBOSE,
)
_LESS = re.compile(r"(?P<mark><=?)")
_TRIPLE_END = re.compile(r"(?P<mark>>>)")
_CLOSERS = {"(": ")", "{": "}", "[": "]", "<<": ">>"}
_OPERAND_ENDS = ("", ")", "}", ">>", "TRUE", "FALSE")
_HINTS = {
    "'": "this string has no end, or an unknown escape. Write a backslash as \\\\",
    "&": "write && for 'and'",
    "AND": "write && for 'and'",
    "OR": "write || for 'or'",
    **dict.fromkeys(("NULL", "NONE"), "there is no null. Write !BOUND(?x) to ask if ?x is unset"),
    **dict.fromkeys("‘’“”", "a string needs straight quotes, ' or \""),
}
_HINTS['"'] = _HINTS["'"]


@dataclass(slots=True)
class _Frame:
    """An open bracket."""

    context: Context
    closer: str = ""
    start: int = 0
    coming: Context | None = None  # what a keyword has said about the next bracket
    doubtful: bool = False
    work: int = 0  # tokens that Oxigraph reads or copies for it
    operand: int = 0  # the work before the present operand
    repeats: int = 1
    copied: int = 0  # of an IN list: the work of the operand, which is copied for each member


def scan(text: str, context: Context = "clause") -> list[Token]:
    """Split a text into tokens.

    Raises a Fault for a bad token, an unmatched bracket, or text past a limit.
    """
    if surrogate := re.search("[\ud800-\udfff]", text):
        raise Fault(surrogate.start(), "this character is not valid Unicode")
    tokens: list[Token] = []
    frames = [_Frame(context)]
    terms = 0
    position = _skip(text, 0)
    while position < len(text):
        frame = frames[-1]
        match = _match(text, position, frame, tokens)
        kind, word = match.lastgroup or "", match[0]
        key = word if kind == "mark" else word.upper() if kind == "word" else ""
        inside = frame.context
        if kind == "word":
            _keyword(match, frame)
        elif key in _CLOSERS:
            frames.append(_open(key, position, frame, tokens))
            inside = frames[-1].context
            if len(frames) > limits.SPARQL_NESTING + 1:
                raise Fault(
                    position, f"brackets may be nested {limits.SPARQL_NESTING} deep at most"
                )
        elif key in (")", "}", "]", ">>"):
            if key != frame.closer:
                wanted = f"expected '{frame.closer}'" if frame.closer else "nothing is open"
                raise Fault(position, f"found '{key}', but {wanted}")
            frames.pop()
            frames[-1].work += frame.work * frame.repeats
            if frames[-1].work > limits.SPARQL_WORK:
                reason = "too many calls of SUBSTR, REGEX, REPLACE or IN within one another"
                raise Fault(frame.start, f"{reason}. Compute the inner ones first")
        elif key in (",", "&&", "||"):
            frame.work += frame.copied
            frame.operand = frame.work
        elif key == "!" and [token.key for token in tokens[-2:]] == ["!", "!"]:
            raise Fault(position, "too many ! in a row")  # they nest without brackets
        elif kind == "iri" and frame.doubtful and not re.match(r"<[A-Za-z]+://", word):
            raise Fault(position, "this reads in two ways. Write the IRI with a prefix")
        if inside != "data" and key not in (",", ".", ";", ")", "}", "]"):
            frames[-1].work += 1
            terms += 1
            if terms > limits.SPARQL_TERMS:
                reason = f"there may be {limits.SPARQL_TERMS:,} terms and operators at most"
                raise Fault(position, f"{reason}. Put long lists in VALUES, or in the data")
        tokens.append(Token(kind, word, position, inside, key))
        position = _skip(text, match.end())
    if len(frames) > 1:
        raise Fault(frames[-1].start, f"this bracket has no closing '{frames[-1].closer}'")
    return tokens


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _match(text: str, position: int, frame: _Frame, tokens: list[Token]) -> re.Match[str]:
    match = None
    if frame.closer == ">>":
        match = _TRIPLE_END.match(text, position)
    elif frame.context == "expression" and tokens and tokens[-1].key in _OPERAND_ENDS:
        match = _LESS.match(text, position)
    match = match or _TOKEN.match(text, position)
    if not match:
        character = text[position]
        raise Fault(position, _HINTS.get(character, f"unexpected character {character!r}"))
    return match


def _keyword(match: re.Match[str], frame: _Frame) -> None:
    word, key = match[0], match[0].upper()
    # Oxigraph needs no space after a keyword, so an unknown word might be several known ones.
    if key not in KEYWORDS or not word.isascii():
        called = match.string.startswith("(", _skip(match.string, match.end()))
        hint = suggest(key, KEYWORDS) if called or frame.context != "expression" else ""
        before = match.string[max(0, match.start() - 60) : match.start()]
        if not hint and re.search(r"[?$]\w+\.\Z", before):
            hint = f' A part of a JSON value is read with wf:get(?x, "{word[:60]}").'
        elif not hint and re.search(r"[?$]\w+-\Z", before):
            hint = f' Write wf:var("a-b") for a name with a hyphen, or ?{word[:60]} to subtract.'
        elif not hint and not called:
            hint = f" A variable is written ?{word[:60]}, and a string needs quotes."
        raise Fault(match.start(), _HINTS.get(key, f"unknown word {brief(word)}.{hint}"))
    if key in ("FILTER", "BIND"):
        frame.coming = "expression"
    elif key in ("VALUES", "DATA"):
        frame.coming = "data"
    elif key == "SELECT" and frame.context == "pattern":
        frame.context = "clause"


def _open(key: str, position: int, outer: _Frame, before: list[Token]) -> _Frame:
    frame = _Frame("terms", _CLOSERS[key], position)
    previous = before[-1].key if before else ""
    if "data" in (outer.context, outer.coming):
        frame.context = "data"
    elif key == "{":
        frame.context = "pattern"
    elif key == "(" and (outer.context in ("clause", "expression") or outer.coming):
        frame.context = "expression"
        frame.repeats = 2 if previous in _READ_TWICE else 1
        frame.copied = outer.work - outer.operand if previous == "IN" else 0
    elif key == "(":
        # For Oxigraph, `filterex:f(…)` can also be `FILTER ex:f(…)`.
        names = (token.text for token in before[-2:] if token.kind in ("name", "blank"))
        frame.doubtful = outer.doubtful or any(
            re.search(r"^[^:]*filter|\.(?:filter|bind)", name, re.IGNORECASE) for name in names
        )
    if key == "{" or outer.coming != "data":  # VALUES lists its variables before its data
        outer.coming = None
    return frame


_CHARACTERS = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}


def _unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[0][1:]
        return chr(int(code[1:], 16)) if len(code) > 1 else _CHARACTERS.get(code, code)

    return re.sub(_ESCAPE, character, text)
