"""Outlines a valid query: its triple patterns, and how its groups depend on each other."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pyoxigraph as ox

from kgwf.expressions.exists import NOW
from kgwf.store.lexer import Token, scan
from kgwf.vocab import RDF, XSD

# With these, the answer depends on more than which triples there are.
_UNSTEADY = {"GRAPH", "FROM", "SERVICE", "DESCRIBE", "NOW", "RAND", "UUID", "STRUUID", "BNODE"}
_UNREAD = {"BASE", "<<", "~"}


class UnknownFormError(Exception):
    """What the query reads cannot be told."""


class Path(NamedTuple):
    kind: str  # "link", or the mark of its operator
    parts: tuple["Path", ...] = ()
    predicate: str | None = None  # of a link. None stands for any.

    @property
    def may_be_empty(self) -> bool:
        empties = (part.may_be_empty for part in self.parts)
        return self.kind in ("*", "?") or (all if self.kind == "/" else any)(empties)


class TriplePattern(NamedTuple):
    """A triple pattern. An end is a term in N-Triples, or a variable, which begins with `?`."""

    subject: str
    path: Path
    object: str


@dataclass
class Part:
    """A part of a group.

    The groups of a `join` are the sides of a UNION. A `dependent` group, as of OPTIONAL, MINUS or
    EXISTS, is asked about the solutions before it. One that is `apart` lies in a subquery.
    """

    kind: Literal["triples", "values", "join", "dependent", "apart"]
    triples: list[TriplePattern] = field(default_factory=list)
    groups: list["Group"] = field(default_factory=list)
    values: dict[str, frozenset[str]] = field(default_factory=dict)


Group = list[Part]
_ANY = Path("link")


def is_variable(end: str) -> bool:
    return end[0] == "?"


def outline(query: str) -> Group:
    """Outline a query, or raise UnknownFormError."""
    tokens = scan(query)
    if any(t.key in _UNSTEADY or t.key in _UNREAD or t.text == f"?{NOW}" for t in tokens):
        raise UnknownFormError
    return _Reader([*tokens, Token("mark", "}", len(query), "pattern", "}")]).query()


class _Reader:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens[::-1]
        self._prefixes: dict[str, str] = {}

    @property
    def _next(self) -> Token:
        if not self._tokens:
            raise UnknownFormError
        return self._tokens[-1]

    def _take(self, key: str | None = None) -> Token:
        if key not in (None, self._next.key):
            raise UnknownFormError
        return self._tokens.pop()

    def _accept(self, *keys: str) -> str:
        return self._take().key if self._next.key in keys else ""

    def query(self) -> Group:
        while self._accept("PREFIX"):
            prefix = self._take().text[:-1]
            self._prefixes[prefix] = self._take().content
        return self._clauses()

    def _clauses(self) -> Group:
        groups = []
        while not self._accept("}"):
            if self._accept("VALUES"):
                self._values()
            elif self._next.key == "{":
                groups.append(self._group())
            else:
                self._take()
        return [Part("apart", groups=groups)]

    def _group(self) -> Group:
        self._take("{")
        if self._next.key == "SELECT":
            return self._clauses()
        parts: Group = []
        filters: list[Group] = []  # they are asked about the whole group
        while not self._accept("}"):
            if self._accept("FILTER"):
                filters += self._expression()
            elif self._accept("BIND"):
                parts.append(Part("dependent", groups=self._expression()))
            elif self._accept("OPTIONAL", "MINUS", "LATERAL"):
                parts.append(Part("dependent", groups=[self._group()]))
            elif self._accept("VALUES"):
                parts.append(Part("values", values=self._values()))
            elif self._next.key == "{":
                parts.append(Part("join", groups=[self._group()]))
                while self._accept("UNION"):
                    parts[-1].groups.append(self._group())
            elif not self._accept("."):
                if not parts or parts[-1].kind != "triples":
                    parts.append(Part("triples"))
                self._properties(self._node(parts[-1].triples), parts[-1].triples)
        return [*parts, Part("dependent", groups=filters)]

    def _expression(self) -> list[Group]:
        """Read a call or a bracket, and give the groups of each EXISTS in it."""
        groups, depth = [], 0
        while True:
            if self._next.key == "{":
                groups.append(self._group())
            elif (key := self._take().key) in ("(", ")"):
                depth += 1 if key == "(" else -1
            else:
                continue
            if not depth:
                return groups

    def _values(self) -> dict[str, frozenset[str]]:
        names, cells = [], []
        while not self._accept("{"):
            if not self._accept("(", ")"):
                names.append(self._term())
        while not self._accept("}"):
            if not self._accept("(", ")"):
                cells.append(self._accept("UNDEF") or self._term())
        columns = {name: frozenset(cells[n :: len(names)]) for n, name in enumerate(names)}
        return {name: values for name, values in columns.items() if "UNDEF" not in values}

    def _properties(self, subject: str, into: list[TriplePattern]) -> None:
        while self._next.kind in ("variable", "iri", "name") or self._next.key in (*"A^!(",):
            path = self._path()
            into.append(TriplePattern(subject, path, self._node(into)))
            while self._accept(","):
                into.append(TriplePattern(subject, path, self._node(into)))
            if not self._accept(";"):
                return
            while self._accept(";"):
                pass

    def _node(self, into: list[TriplePattern]) -> str:
        if self._next.key != "[":
            return self._term()
        node = f"?[{self._take().start}"
        self._properties(node, into)
        self._take("]")
        return node

    def _path(self, mark: str = "|") -> Path:
        parts: list[Path] = []
        while not parts or self._accept(mark):
            parts.append(self._path("/") if mark == "|" else self._step())
        return Path(mark, tuple(parts)) if parts[1:] else parts[0]

    def _step(self) -> Path:
        if self._accept("^"):
            return Path("^", (self._step(),))
        if self._accept("!"):
            self._primary()
            path = Path("|", (_ANY, Path("^", (_ANY,))))
        else:
            path = self._primary()
        if self._next.key == "+" and self._tokens[-2].kind == "number":
            raise UnknownFormError  # it may be the number's sign
        return Path(mark, (path,)) if (mark := self._accept("*", "+", "?")) else path

    def _primary(self) -> Path:
        if self._accept("^"):
            return self._primary()  # only in a negated set, whose members do not matter
        if self._accept("("):
            path = self._path()
            self._take(")")
            return path
        term = f"<{RDF}type>" if self._accept("A") else self._term()
        return _ANY if is_variable(term) else Path("link", predicate=term)

    def _term(self) -> str:
        sign, token = self._accept("+", "-"), self._take()
        text = token.text
        match token.kind:
            case "variable":
                return "?" + text[1:]
            case "blank":
                return "?" + text
            case "iri":
                return f"<{token.content}>"
            case "name" if (prefix := text.partition(":")[0]) in self._prefixes:
                return f"<{self._prefixes[prefix]}{token.local}>"
            case "number":
                type = "double" if "e" in text.lower() else "decimal" if "." in text else "integer"
                return f'"{sign}{text}"^^<{XSD}{type}>'
            case "word" if token.key in ("TRUE", "FALSE"):
                return f'"{text.lower()}"^^<{XSD}boolean>'
            case "string":
                plain = str(ox.Literal(token.content))
                if self._next.kind == "language":
                    return plain + self._take().text.lower()
                datatype = self._term() if self._accept("^^") else None
                return plain if datatype in (None, f"<{XSD}string>") else f"{plain}^^{datatype}"
        raise UnknownFormError
