"""Compiles expressions in XQuery, the language of YAWL's mappings and predicates.

A query reads a document with an element for each variable. A comment at its start, the signature,
names the root element and the variables, and says how the result is read:

    (: Order(lines, rate) as xml :) <big>{/Order/lines/line[price > 100]}</big>

Without one the root is `data`, and it holds every variable that has a value.
"""

import html
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from kgwf import limits
from kgwf.errors import ExpressionError
from kgwf.expressions.base import World
from kgwf.expressions.xquery_process import Item, SaxonError, installed, saxon
from kgwf.text import suggest
from kgwf.values import Json, Value, Xml, lexical
from kgwf.values.datatypes import coerce
from kgwf.vocab import XQUERY, XSD

DATATYPE = XQUERY
NAME = r"[^\W\d][\w.\-\u00b7\u0300-\u036f]*"  # of an XML element

_SIGNATURE = re.compile(
    rf"\s*\(:\s*({NAME})\(([^()]*)\)(?:\s+as\s+(text\*|xml\*|text|xml|element))?\s*:\)\s*"
)
# Saxon is set to open nothing. These are refused at load too: some could undo that setting.
_OUTSIDE = re.compile(
    r"(?<![a-zA-Z])(?:doc|doc-available|collection|unparsed-text(?:-lines|-available)?"
    r"|environment-variables?|transform|load-xquery-module|function-lookup)(?=\s*[(#])"
    r"|parameter-document|import(?=\s*\(:|\s+(?:module|schema))"
)
_CLOCK = re.compile(r"(?<![\w.:-])(?:fn:)?current-(date|time|dateTime)\s*\(\s*\)")
_STATIC_ERROR = re.compile(r"X[PQ]ST\d{4}")
_ATOMIC = {
    name: XSD + name for name in ("boolean", "integer", "decimal", "double", "date", "time")
} | {
    "float": XSD + "double",
    "dateTime": XSD + "dateTime",
    "duration": XSD + "duration",
    "dayTimeDuration": XSD + "duration",
    "yearMonthDuration": XSD + "duration",
}


@dataclass(frozen=True)
class XQuery:
    text: str
    query: str
    root: str
    names: tuple[str, ...] | None  # "name*" is a JSON list of elements, which go under the root
    result: str | None
    clock_calls: tuple[re.Match[str], ...]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(name.removesuffix("*") for name in self.names or ())

    def evaluate(self, values: Mapping[str, Value], world: World) -> Value | None:
        form = self.result and self.result.removesuffix("*")
        items = saxon.run(self._at(world.now), self._document(values), form, self.text)
        if form != self.result:
            return Json.of([_read(item, form) for item in items])
        if len(items) > 1:
            raise ExpressionError(f"the query gave {len(items)} items, where one was expected")
        try:
            if items and items[0][0] in _ATOMIC and not self.result:
                return coerce(items[0][1], _ATOMIC[items[0][0]], xml_text=True)
        except ValueError as error:
            raise ExpressionError(str(error)) from None
        return (_read(items[0], self.result) or None) if items else None

    def holds(self, values: Mapping[str, Value], world: World) -> bool:
        items = saxon.run(
            f"boolean(({self._at(world.now)}))", self._document(values), None, self.text
        )
        return items == [("boolean", "true")]

    def _at(self, now: datetime) -> str:
        """Return the query with the engine's clock in place of Saxon's."""
        query = self.query
        for call in reversed(self.clock_calls):
            reading = f'xs:{call[1]}(xs:dateTime("{lexical(now.astimezone(UTC))}"))'
            query = query[: call.start()] + reading + query[call.end() :]
        return query

    def _document(self, values: Mapping[str, Value]) -> str:
        names = self.names
        if names is None:
            names = tuple(name for name in values if re.fullmatch(NAME, name))
        children = []
        for name in names:
            value = values.get(name.removesuffix("*"))
            if not name.endswith("*"):
                children.append(f"<{name}>{_content(value)}</{name}>")
            elif isinstance(value, Json) and isinstance(elements := value.parse(), list):
                children += (str(element) for element in elements if element is not None)
        return f"<{self.root}>{''.join(children)}</{self.root}>"


def compile_xquery(text: str, declared: Collection[str] | None = None) -> XQuery:
    """Compile an XQuery expression.

    Raises ExpressionError if it is malformed, or reaches outside its document.
    """
    if len(text) > limits.XQUERY_CHARACTERS:
        raise ExpressionError(f"a query may have {limits.XQUERY_CHARACTERS:,} characters")
    signature = _SIGNATURE.match(text)
    query = text[signature.end() :] if signature else text
    names = tuple(signature[2].replace(",", " ").split()) if signature else None
    for name in names or ():
        if not re.fullmatch(rf"{NAME}\*?", name):
            raise ExpressionError(f"{name!r} in the signature cannot name an XML element")
        if declared is not None and name.removesuffix("*") not in declared:
            hint = suggest(name, declared) or " Declare it with wf:variable."
            raise ExpressionError(f"{name!r} in the signature is no variable here.{hint}")
    if fault := _fault(query):
        raise ExpressionError(fault)
    clock_calls = tuple(
        call
        for call in _CLOCK.finditer(query)
        if not _compiles(f"{query[: call.start()]} ; {query[call.end() :]}")
    )
    root, result = (signature[1], signature[3]) if signature else ("data", None)
    return XQuery(text, query, root, names, result, clock_calls)


def fault_in(query: str) -> str | None:
    """Explain why a query cannot be used, if it cannot.

    Without Saxon that cannot be known, so the check is left for loading.
    """
    return _fault(query) if installed() else None


def _fault(query: str) -> str | None:
    # Saxon tells a call from mere text: a stray semicolon is a syntax error only in a call. (An
    # unknown name would not do, as Saxon lets one pass in a branch.) That is asked first, since
    # the trial of the query itself might make the call.
    if (outside := _OUTSIDE.search(query)) and _trial(_OUTSIDE.sub(r"\g<0> ; ", query)):
        return f"{outside[0]} is not allowed: a query can read only the variables of its case"
    return f"not valid XQuery: {_trial(query)}" if not _compiles(query) else None


def _compiles(query: str) -> bool:
    return not _STATIC_ERROR.match(_trial(query))


@lru_cache(maxsize=4096)
def _trial(query: str) -> str:
    """Return the error that a query gives, if any.

    Saxon's binding cannot just compile, so the query goes in a function that is not called. One
    with a prolog cannot stand there, and is run on an empty document.
    """
    fault = ""
    for attempt in (f"declare function local:trial($d) {{ $d ! ({query}) }}; ()", query):
        try:
            saxon.run(attempt, "<empty/>")
        except SaxonError as error:
            fault = str(error)
        else:
            return ""
    return fault


def _escaped(text: str) -> str:
    return html.escape(text, quote=False).replace("\r", "&#13;")


def _content(value: Value | None) -> str:
    if value is None or isinstance(value, Xml):
        return value or ""
    text = lexical(value)
    return text.removesuffix(".0") if isinstance(value, float) else _escaped(text)


def _read(item: Item, form: str | None) -> str:
    kind, text = item
    if kind == "xml":
        return Xml(text)
    return Xml(_escaped(text)) if form in ("xml", "element") else text
