"""Reads RDF in any of its usual syntaxes, without ever fetching anything."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path

from pyoxigraph import Quad, RdfFormat, Triple, parse, serialize

from kgwf import limits
from kgwf.errors import KgwfError, Problem, SpecError
from kgwf.spec import mistakes
from kgwf.spec.rdfxml import TOO_DEEP, plain_xml
from kgwf.text import read_text
from kgwf.text.file_kinds import other_kind
from kgwf.vocab import BASE

RDFLIB_GRAPH = "rdflib.Graph.nq"  # stands for a file's name, in messages and uploads

FORMATS = {
    "ttl": RdfFormat.TURTLE,
    "trig": RdfFormat.TRIG,
    "nt": RdfFormat.N_TRIPLES,
    "nq": RdfFormat.N_QUADS,
    "jsonld": RdfFormat.JSON_LD,
    "json": RdfFormat.JSON_LD,
    "rdf": RdfFormat.RDF_XML,
    "xml": RdfFormat.RDF_XML,
}

_XML = re.compile(r"\s*<([?!]|[\w.:-]+\s+[\w.:-]+\s*=)")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_TURTLE = re.compile(r"\s*(#|@prefix|@base|PREFIX|BASE)")
_IRI = r"<[^<>\s]*>"
_QUAD = re.compile(
    rf'^(?:{_IRI}|_:\S+) +{_IRI} +(?:{_IRI}|_:\S+|".*"[^\s,;]*) +(?:{_IRI}|_:\S+) *\.$',
    re.MULTILINE,
)
_SHORT_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_JSON_BRACKETS = re.compile(rf"([\[{{])|([\]}}])|{_SHORT_STRING}")
STRING = (  # in Turtle
    r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+(?:""")?'
    r"|'''(?:[^'\\]++|\\[\s\S]|'(?!''))*+(?:''')?"
    rf"|{_SHORT_STRING}|'(?:[^'\\\n]++|\\.)*+'?"
)
_VERBATIM = rf"{_IRI}|\\.|#.*|{STRING}"  # IRIs, escapes, comments and strings
_TRIPLE_BRACKETS = re.compile(f"(<<)|(>>)|{_VERBATIM}")
# Pasting from a web page or joining two files leaves these characters, which no editor shows.
_SPACES = "\x0c\x1a\xa0\u202f\u2060\u3000" + "".join(map(chr, range(0x2000, 0x200C)))
_UNSEEN_CHARACTERS = _SPACES + "\ufeff"
_UNSEEN = re.compile(rf"[{_SPACES}]|(?<![^\s.])\ufeff")
_UNSEEN_BETWEEN_TERMS = re.compile(f"({_UNSEEN.pattern})|{_VERBATIM}")
_LINKED_KEY = re.compile(r'"(?:@\w+|(?:\w+:\\?/|urn:)[^"\s]*)"\s*:')  # a keyword or a whole IRI
_GIVEN_TAGS = [  # The parser gives each language tag in lower case.
    re.compile(start + "([A-Za-z]+(?:-[A-Za-z0-9]+)*)")
    for start in ('"@', "'@", r"""xml:lang\s*=\s*["']""", r'"@language"\s*:\s*"')
]
_TAG = re.compile(r'"@([a-z]+(?:-[a-z0-9]+)*)(?=(?:--ltr|--rtl)? \.\n)')
_PLAIN_JSON = "this JSON states no triples; it needs an @context that maps its keys to IRIs"


@dataclass
class Source:
    """The triples of one file, whatever syntax it had."""

    name: str
    triples: list[Triple]
    prefixes: dict[str, str] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    # The text and its syntax, if that is of Turtle's family, for finding the lines of problems.
    written: tuple[str, RdfFormat] | None = field(default=None, repr=False, compare=False)
    translated: bool = False  # from another language, whose author cannot write kgwf's terms
    # Where it was read `as_text`: its triples as pieces of N-Triples, which take far less memory.
    pieces: list[str] = field(default_factory=list)
    # Puts a problem of the triples in the words of the file's own language, or drops it.
    reword: Callable[[Problem], Problem | None] = lambda problem: problem


def read_rdf(
    path: str | PathLike[str], limit: int = limits.SPEC_BYTES, *, as_text: bool = False
) -> Source:
    """Read a file of at most `limit` bytes. Its suffix or its content tells its syntax."""
    try:
        text = read_text(path, limit, "RDF")
    except KgwfError as error:
        reason = str(error).removeprefix(f"{path}: ")
        raise SpecError(str(path), [Problem(reason)]) from error
    suffix = Path(path).suffix.lower().removeprefix(".")
    try:
        return parse_rdf(text, str(path), _format(suffix, text), limit, as_text=as_text)
    except SpecError:
        if kind := other_kind(text, path, "RDF"):
            raise SpecError(str(path), [Problem(kind)]) from None
        raise


def rdflib_text(given: object) -> str | None:
    """Write an rdflib.Graph as N-Quads. Anything else gives None."""
    rdflib = sys.modules.get("rdflib")  # whoever has a Graph has imported it
    if rdflib is None or not isinstance(given, rdflib.Graph):
        return None
    try:
        return str(given.serialize(format="nquads" if given.context_aware else "nt"))
    except Exception as error:  # rdflib raises a plain one for an IRI that is not valid
        raise SpecError(RDFLIB_GRAPH, [Problem(str(error))]) from None


def parse_rdf(
    text: str,
    name: str,
    format: str = "ttl",
    limit: int = limits.SPEC_BYTES,
    *,
    as_text: bool = False,
) -> Source:
    """Parse text in one of FORMATS. The graphs of a dataset are merged."""
    if format not in FORMATS:
        raise KgwfError(f"{format!r} is no RDF format; use one of {', '.join(FORMATS)}")
    syntax = FORMATS[format]
    # The parser rejects a byte-order mark, and keeps CRLF inside long strings.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if syntax not in (RdfFormat.RDF_XML, RdfFormat.JSON_LD) and any(
        map(text.__contains__, _UNSEEN_CHARACTERS)
    ):
        text = _UNSEEN_BETWEEN_TERMS.sub(lambda found: " " if found[1] else found[0], text)
    triples: dict[Triple, None] = {}
    prefixes: dict[str, str] = {}
    try:
        if syntax == RdfFormat.RDF_XML:
            text = plain_xml(text, limit)
        else:
            _screen(text, syntax)
        parser = parse(text, syntax, base_iri=BASE)
        pieces = list(_pieces(parser, text)) if as_text else []
        for quad in parser:
            if not triples:  # XML's prefixes are gone once the root element has ended
                prefixes.update(parser.prefixes)
            triples[quad.triple] = None
        prefixes.update(parser.prefixes)
    except SyntaxError as error:
        place = f"line {error.lineno}, column {error.offset}" if error.lineno else None
        raise SpecError(
            name, [Problem(_explain(error, syntax, text), place, line=error.lineno or None)]
        ) from None
    except UnicodeError:
        raise SpecError(name, [Problem("this is not valid text; save it as UTF-8")]) from None
    if syntax == RdfFormat.JSON_LD and _is_plain_json(text, bool(triples or pieces)):
        raise SpecError(name, [Problem(_PLAIN_JSON)])
    has_lines = syntax not in (RdfFormat.RDF_XML, RdfFormat.JSON_LD)
    written = (text, syntax) if has_lines and triples else None
    return Source(name, list(triples), prefixes, pieces=pieces, written=written)


def _pieces(quads: Iterator[Quad], text: str) -> Iterator[str]:
    """Write triples as N-Triples, with the capitals that `text` has in its language tags."""
    written: dict[str, str] | None = None
    while piece := serialize((q.triple for q in islice(quads, 20_000)), format=RdfFormat.N_TRIPLES):
        lines = piece.decode()
        if '"@' in lines:
            if written is None:
                tags = {tag for pattern in _GIVEN_TAGS for tag in pattern.findall(text)}
                written = {tag.lower(): tag for tag in sorted(tags, reverse=True)}
            if any(lower != tag for lower, tag in written.items()):
                lines = _TAG.sub(lambda tag: f'"@{written.get(tag[1], tag[1])}', lines)  # noqa: B023
        yield lines


def _is_plain_json(text: str, gives_triples: bool) -> bool:
    """Tell whether a text is plain JSON and not JSON-LD.

    JSON-LD drops each key that it cannot make an IRI of, so any JSON would pass for it.
    """
    if gives_triples:
        return not _LINKED_KEY.search(text)
    content = json.loads(text, parse_int=str)
    if not (isinstance(content, dict) and "@context" in content):
        return True
    return any(value for key, value in content.items() if key != "@context")


def _format(suffix: str, text: str) -> str:
    """Choose the syntax from the text's beginning, or else from the suffix.

    Tools save one syntax under another's suffix, so an unmistakable beginning wins.
    """
    if re.match(r"\s*<\?xml\s", text):
        return "rdf"
    if suffix in ("rdf", "xml") and _TURTLE.match(text):
        return "ttl"
    if _JSON.match(text):
        return "jsonld"
    return suffix if suffix in FORMATS else _sniff(text)


def _sniff(text: str) -> str:
    if _XML.match(text):
        return "rdf"
    # TriG includes Turtle and N-Triples.
    return "nq" if _QUAD.search(text[:10_000]) else "trig"


def _explain(error: SyntaxError, syntax: RdfFormat, text: str) -> str:
    message = re.sub(r"^Parser error (at|between) line [^:]*: ", "", error.msg)
    if "LoadDocumentCallback" in message:
        return "a remote @context is never fetched; write the context into the file"
    if syntax in (RdfFormat.TURTLE, RdfFormat.TRIG) and error.lineno and error.offset:
        return mistakes.explain(message, text, error.lineno, error.offset)
    return message


def _fault(message: str, line: int, column: int) -> SyntaxError:
    return SyntaxError(message, (None, line, column, None))


def _screen(text: str, syntax: RdfFormat) -> None:
    """Refuse what would crash Oxigraph, and locate the faults for which it gives no line."""
    if syntax == RdfFormat.JSON_LD:
        _screen_nesting(text, _JSON_BRACKETS)
        try:
            json.loads(text, parse_int=str)
        except json.JSONDecodeError as error:
            raise _fault(f"this is not JSON: {error.msg}", error.lineno, error.colno) from None
    elif text.count("<<") > limits.RDF_NESTING:
        _screen_nesting(text, _TRIPLE_BRACKETS)


def _screen_nesting(text: str, brackets: re.Pattern[str]) -> None:
    depth = 0
    for match in brackets.finditer(text):
        depth = max(0, depth + bool(match[1]) - bool(match[2]))
        if depth > limits.RDF_NESTING:
            at = match.start()
            raise _fault(TOO_DEEP, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))
