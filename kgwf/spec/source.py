"""Reading RDF in any of its usual syntaxes, without ever fetching anything."""

import json
import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from xml.parsers import expat

from pyoxigraph import RdfFormat, Triple, parse

from kgwf import limits
from kgwf.errors import KgwfError, Problem, SpecError
from kgwf.spec import mistakes
from kgwf.text import read_text

# The file's own address would make its IRIs, and so its version, depend on where it lies.
BASE = "https://w3id.org/kgwf/local/"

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
_VERBATIM = (  # in Turtle: IRIs, escapes, comments and strings
    rf"{_IRI}|\\.|#.*"
    r'|"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+(?:""")?'
    r"|'''(?:[^'\\]++|\\[\s\S]|'(?!''))*+(?:''')?"
    rf"|{_SHORT_STRING}|'(?:[^'\\\n]++|\\.)*+'?"
)
_TRIPLE_BRACKETS = re.compile(f"(<<)|(>>)|{_VERBATIM}")
# What pasting from a web page or joining two files leaves behind, and no editor shows.
_UNSEEN = re.compile(r"[\x0c\x1a\xa0\u2000-\u200b\u202f\u2060\u3000]|(?<![^\s.])\ufeff")
_UNSEEN_BETWEEN_TERMS = re.compile(f"({_UNSEEN.pattern})|{_VERBATIM}")
_TOO_DEEP = f"this is nested more than {limits.RDF_NESTING} levels deep; write it flatter"


@dataclass
class Source:
    """The triples of one file, whatever syntax it had."""

    name: str
    triples: list[Triple]
    prefixes: dict[str, str] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)


def read_rdf(path: str | PathLike[str], limit: int = limits.SPEC_BYTES) -> Source:
    """Read a file of at most `limit` bytes. Its suffix or its content tells its syntax."""
    try:
        text = read_text(path, limit)
    except KgwfError as error:
        reason = str(error).removeprefix(f"{path}: ")
        raise SpecError(str(path), [Problem(reason)]) from error
    suffix = Path(path).suffix.lower().removeprefix(".")
    if what := mistakes.other_format(text):
        raise SpecError(str(path), [Problem(what)])
    return parse_rdf(text, str(path), _format(suffix, text))


def parse_rdf(text: str, name: str, format: str = "ttl") -> Source:
    """Parse text in one of FORMATS. The graphs of a dataset are merged."""
    if format not in FORMATS:
        raise KgwfError(f"{format!r} is no RDF format; use one of {', '.join(FORMATS)}")
    syntax = FORMATS[format]
    # The parser rejects a byte-order mark, and keeps CRLF inside long strings.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if syntax == RdfFormat.RDF_XML:  # it has been decoded, and the parser takes no other claim
        text = re.sub(r"\A(<\?xml [^>]*encoding=)(['\"])[\w-]+\2", r'\1"UTF-8"', text)
    elif syntax != RdfFormat.JSON_LD and _UNSEEN.search(text):
        text = _UNSEEN_BETWEEN_TERMS.sub(lambda found: " " if found[1] else found[0], text)
    triples: dict[Triple, None] = {}
    prefixes: dict[str, str] = {}
    try:
        _screen(text, syntax)
        parser = parse(text, syntax, base_iri=BASE)
        for quad in parser:
            if not triples:  # XML's prefixes are gone once the root element has ended
                prefixes.update(parser.prefixes)
            triples[quad.triple] = None
        prefixes.update(parser.prefixes)
    except SyntaxError as error:
        place = f"line {error.lineno}, column {error.offset}" if error.lineno else None
        raise SpecError(name, [Problem(_explain(error, syntax, text), place)]) from None
    except UnicodeError:
        raise SpecError(name, [Problem("this is not valid text; save it as UTF-8")]) from None
    return Source(name, list(triples), prefixes)


def _format(suffix: str, text: str) -> str:
    """Tools save one syntax under another's suffix, so an unmistakable beginning goes first."""
    if text.startswith("<?xml "):
        return "rdf"
    if suffix in ("rdf", "xml") and _TURTLE.match(text):
        return "ttl"
    return suffix if suffix in FORMATS else _sniff(text)


def _sniff(text: str) -> str:
    if _XML.match(text):
        return "rdf"
    if _JSON.match(text):
        return "jsonld"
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
    if syntax == RdfFormat.RDF_XML:
        _screen_xml(text)
    elif syntax == RdfFormat.JSON_LD:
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
            raise _fault(_TOO_DEEP, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))


def _screen_xml(text: str) -> None:
    parser = expat.ParserCreate()
    depth = 0

    def refuse(message: str) -> SyntaxError:
        return _fault(message, parser.CurrentLineNumber, parser.CurrentColumnNumber + 1)

    def move(levels: int) -> None:
        nonlocal depth
        depth += levels
        if depth > limits.RDF_NESTING:
            raise refuse(_TOO_DEEP)

    def declare(name: str, _parameter: bool, value: str | None, *_rest: str | None) -> None:
        # Ontology editors abbreviate namespaces with entities, so those are let through.
        if value is None or "&" in value or len(value) > limits.ENTITY_CHARACTERS:
            raise refuse(
                f"the entity {name} is not plain text of at most {limits.ENTITY_CHARACTERS}"
                " characters; write its value out where it is used"
            )

    parser.StartElementHandler = lambda *_: move(1)
    parser.EndElementHandler = lambda *_: move(-1)
    parser.EntityDeclHandler = declare
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        reason = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
        raise _fault(reason, error.lineno, error.offset + 1) from None
