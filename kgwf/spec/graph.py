"""Presents the triples of a spec as linked nodes, which know how their author wrote them.

A getter skips a value of the wrong kind and notes a `Finding`, so that compiling goes on and every
problem is reported at once. Where a shape objects to the same value, its message is used instead.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar, cast

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, Store

from kgwf.errors import ExpressionError, Problem
from kgwf.model import Wording
from kgwf.text import local_name, shorten
from kgwf.values import Duration, decode, encode
from kgwf.values.datatypes import coerce
from kgwf.vocab import BASE, PREFIXES, RDF, RDFS, WF, XSD

TYPE = RDF + "type"
LABEL = RDFS + "label"
LAST = Decimal("Infinity")  # the rank of whatever has no wf:order
T = TypeVar("T")

_INTEGERS = re.compile(
    re.escape(XSD) + "((unsigned)?(long|int|short|byte)|(non)?(positive|negative)Integer)",
    re.IGNORECASE,
)
_LEXICAL = {
    XSD + "boolean": "true|false|1|0",
    XSD + "integer": "[-+]?[0-9]+",
    XSD + "decimal": "[-+]?[0-9.]+",
}


@dataclass(frozen=True)
class Finding:
    node: "Node"
    message: str
    warning: bool = False
    term: str | None = None  # the wf: property whose value is malformed
    # The statement at fault. Without these, it is the one whose property or value the message
    # quotes before its first semicolon, or else the node's own.
    at: str | None = None  # its wf: property, if that is not `term`
    value: "Node | Literal | None" = None

    def problem(self) -> Problem:
        return Problem(self.message, str(self.node), self.warning)


class Graph:
    def __init__(self, triples: Iterable[Iterable[Any]], prefixes: Mapping[str, str]) -> None:
        self.prefixes = dict(prefixes)
        self.nodes: dict[NamedNode | BlankNode, Node] = {}
        self.findings: list[Finding] = []
        self.stored = False  # whether this is a stored version, and not what an author has written
        # Checks that only an author needs, so that compiling a stored version can leave them out.
        self.on_loading: list[Callable[[], None]] = []
        # By its text, the warning for an expression whose ?launcher or ?actor may have been free.
        self.if_rebound: dict[str, Finding] = {}
        for subject, predicate, value in triples:
            node = self.node(subject)
            if isinstance(value, Literal):
                value = normal(value)
            elif isinstance(value, NamedNode | BlankNode):
                value = self.node(value)
                value.owner = value.owner or (node, predicate.value)
            else:  # a quoted triple, which is a remark about the spec
                continue
            node.properties.setdefault(predicate.value, {})[value] = None

    def node(self, term: NamedNode | BlankNode) -> "Node":
        if term not in self.nodes:
            self.nodes[term] = Node(self, term)
        return self.nodes[term]

    def of_class(self, *classes: str) -> list["Node"]:
        return [node for node in self.nodes.values() if node.is_a(*classes)]

    def shorten(self, iri: str) -> str:
        for prefix, namespace in (*self.prefixes.items(), *PREFIXES.items()):
            # A standard prefix bound to a wrong namespace would hide the very mistake.
            honest = PREFIXES.get(prefix, namespace) == namespace
            rest = iri.removeprefix(namespace)
            if honest and rest != iri and re.fullmatch(r"[\w.%-]*", rest):
                return f"{prefix}:{rest}"
        return f"<{iri.removeprefix(BASE)}>"

    def show(self, value: "Node | Literal") -> str:
        """Return a value as its author wrote it."""
        if isinstance(value, Node):
            return str(value) if value.iri else "( … )" if value.is_list else "[ … ]"
        text = shorten(value.value, 59)
        datatype = value.datatype.value
        if datatype in (XSD + "integer", XSD + "decimal", XSD + "boolean") and well_formed(value):
            return text + (".0" if datatype == XSD + "decimal" and "." not in text else "")
        if value.language:
            return f"{quoted(text)}@{value.language}"
        return quoted(text) + ("" if datatype == XSD + "string" else "^^" + self.shorten(datatype))


class Node:
    def __init__(self, graph: Graph, term: NamedNode | BlankNode) -> None:
        self.graph = graph
        self.term = term
        self.iri = term.value if isinstance(term, NamedNode) else ""
        self.properties: dict[str, dict[Node | Literal, None]] = {}  # values as ordered sets
        self.owner: tuple[Node, str] | None = None  # the first node and property to refer to it

    def __str__(self) -> str:
        """Name the node as `:approve`, or a blank node as `:approve, flow to :pay`."""
        parts: list[str] = []
        node = self
        while not node.iri and len(parts) < 4:
            kind = local_name(node.owner[1]) if node.owner else "blank node"
            names = [node.graph.show(name) for name in node.values("name")]
            targets = [f"to {node.graph.show(target)}" for target in node.values("to")]
            parts.append(" ".join([kind, *(names + targets)[:1]]))
            if not node.owner:
                break
            node = node.owner[0]
        return ", ".join([*([self.graph.shorten(node.iri)] if node.iri else []), *parts[::-1]])

    def refuse(
        self,
        message: str,
        term: str | None = None,
        *,
        at: str | None = None,
        value: "Node | Literal | None" = None,
    ) -> None:
        self.graph.findings.append(Finding(self, message, False, term, at, value))

    def warn(self, message: str, *, at: str | None = None) -> None:
        self.graph.findings.append(Finding(self, message, warning=True, at=at))

    @property
    def classes(self) -> list["Node"]:
        return [kind for kind in self.properties.get(TYPE, ()) if isinstance(kind, Node)]

    def is_a(self, *classes: str) -> bool:
        return any(kind.wf in classes for kind in self.classes)

    @property
    def wf(self) -> str | None:
        """The node's local name, if it is a term of the language."""
        return self.iri[len(WF) :] if self.iri.startswith(WF) else None

    @property
    def is_list(self) -> bool:
        return self.iri == RDF + "nil" or RDF + "first" in self.properties

    @property
    def name(self) -> str:
        for name in self.values("name"):
            if isinstance(name, Literal):
                return name.value
        return local_name(self.iri or self.term.value)

    @property
    def label(self) -> str | None:
        """The label without a language, else the English one, else the first."""
        labels = [
            (label.language is not None, (label.language or "")[:2] != "en", label.value)
            for label in self.properties.get(LABEL, ())
            if isinstance(label, Literal)
        ]
        return min(labels)[2] if labels else None

    @property
    def wording(self) -> Wording:
        """The labels and comments in all of their languages."""
        return Wording(
            *(by_language(self.properties.get(p, ())) for p in (LABEL, RDFS + "comment"))
        )

    def has(self, term: str) -> bool:
        return bool(self.properties.get(WF + term))

    def values(self, term: str) -> list["Node | Literal"]:
        return list(self.properties.get(WF + term, ()))

    def read(self, term: str, convert: Callable[[Any], T]) -> list[T]:
        """Return the values of a property that `convert` accepts.

        For any other, the message of its ValueError or ExpressionError is reported as the remedy.
        """
        results = []
        for value in self.values(term):
            try:
                results.append(convert(value))
            except (ValueError, ExpressionError, ArithmeticError) as error:
                reason = "it is too large" if isinstance(error, ArithmeticError) else error
                self.refuse(f"wf:{term} {self.graph.show(value)}: {reason}", term, value=value)
        return results

    def get(self, term: str, convert: Callable[[Any], T]) -> T | None:
        return next(iter(self.read(term, convert)), None)

    def get_or(self, term: str, convert: Callable[[Any], T], default: T) -> T:
        return next(iter(self.read(term, convert)), default)

    def parts(self, term: str) -> list["Node"]:
        return self.read(term, as_node)

    def part(self, term: str) -> "Node | None":
        return self.get(term, as_node)

    def rank(self) -> Decimal:
        return self.get_or("order", as_number, LAST)


def by_language(values: Iterable[object]) -> dict[str, str]:
    """Index the literals among some values by language tag. Of several, the least stays."""
    texts = ((v.language or "", v.value) for v in values if isinstance(v, Literal))
    return dict(sorted(texts, reverse=True))


def by_name(nodes: Iterable[Node], where: str = "") -> dict[str, Node]:
    """Index nodes by name. A second node with the same name is reported as an error."""
    named: dict[str, Node] = {}
    for node in nodes:
        if (other := named.setdefault(node.name, node)) is not node:
            node.refuse(
                f"{other}{where} is also named {quoted(node.name)}; "
                "give one of them another wf:name"
            )
    return named


def as_node(value: Node | Literal) -> Node:
    if not isinstance(value, Node):
        raise ValueError("write a node, without quotes")
    if value.is_list:
        raise ValueError("write several values with commas between them, and no parentheses")
    return value


def as_text(value: Node | Literal) -> str:
    if not isinstance(value, Literal):
        raise ValueError("write text in quotes")
    return value.value


def as_number(value: Node | Literal) -> Decimal:
    number = decode(value) if isinstance(value, Literal) and well_formed(value) else None
    if type(number) not in (int, Decimal, float) or not Decimal(str(number)).is_finite():
        raise ValueError("write a number, without quotes")
    return Decimal(str(number))


def as_integer(value: Node | Literal) -> int:
    number = as_number(value)
    if abs(number) >= 2**63:
        raise OverflowError
    return int(number)


def as_flag(value: Node | Literal) -> bool:
    flag = decode(value) if isinstance(value, Literal) and well_formed(value) else None
    if not isinstance(flag, bool):
        raise ValueError("write true or false, without quotes")
    return flag


def as_duration(value: Node | Literal) -> Duration:
    return cast(Duration, coerce(as_text(value), XSD + "duration"))


def as_term(value: Node | Literal) -> str:
    """Return the local name of a term such as wf:XOR."""
    if not isinstance(value, Node) or value.wf is None:
        raise ValueError("write a wf: term, without quotes")
    return value.wf


def quoted(text: str) -> str:
    return encode(text)


def well_formed(literal: Literal) -> bool:
    """Tell whether a literal is a valid number, truth value or time.

    Python alone would accept more than XML Schema does.
    """
    pattern = _LEXICAL.get(literal.datatype.value)
    if pattern and not re.fullmatch(pattern, literal.value):
        return False
    return not isinstance(decode(literal), str)


def normal(literal: Literal) -> Literal:
    """Return the canonical spelling of a literal, which Oxigraph's normalising does not affect."""
    datatype = literal.datatype.value
    if datatype == XSD + "string" or not datatype.startswith(XSD):
        return literal
    if _INTEGERS.fullmatch(datatype):
        literal = Literal(literal.value, datatype=NamedNode(XSD + "integer"))
    if not well_formed(literal):
        # Left for the shapes to find; but Oxigraph knows more types than Python, and respells them.
        store = Store()
        store.add(Quad(literal.datatype, literal.datatype, literal))
        return cast(Literal, next(iter(store)).object)
    text, _, datatype = encode(decode(literal)).partition("^^")
    return Literal(text[1:-1], datatype=NamedNode(datatype[1:-1]))
