"""sh:sparql. Oxigraph evaluates it in a child, which is sent the triples that the query can read.

So the query sees facts that no store has yet, and can be killed when its time is up.
"""

import re
import weakref
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from pyoxigraph import Literal, NamedNode, Triple

from kgwf import limits, vocab
from kgwf.expressions.binding import Template
from kgwf.expressions.syntax import check_syntax
from kgwf.shacl import sparql_worker
from kgwf.shacl.facts import Facts, OverrunError, ShapeError, Term, sh
from kgwf.shacl.paths import Path, Read, follow, may_be_empty, path_text, properties
from kgwf.shacl.query_reads import reads_of
from kgwf.shacl.results import Fault, show
from kgwf.store import lexer
from kgwf.system.child import SharedChild, StoppedError
from kgwf.text import place
from kgwf.values import Iri
from kgwf.walks import closure

IMPORTS = NamedNode(vocab.OWL + "imports")
_LONG = 2**20  # characters of triples
_ONE_GRAPH = "a shape sees all knowledge as one graph"
_REFUSED = {
    "MINUS": "SHACL forbids it. Use FILTER NOT EXISTS",
    "GRAPH": _ONE_GRAPH,
    "FROM": _ONE_GRAPH,
    "$shapesGraph": "a query cannot read the shapes",
}


class Select:
    """A SPARQL-based constraint of a shape. Raises ShapeError if it cannot be used."""

    def __init__(
        self, shapes: Facts, node: Term, shape: Term, path: Path | None, message: str | None
    ) -> None:
        select = shapes.objects(node, sh("select"))
        if len(select) != 1 or not isinstance(select[0], Literal):
            raise ShapeError("sh:sparql needs one sh:select, with the text of a SELECT query")
        self._message = message or "The query of sh:sparql has a solution"
        self._on_focus = path is None
        # They stand in for the two nodes, which may be terms that no variable can hold.
        self._this, current = (f"urn:uuid:{uuid4()}" for _ in range(2))
        prefixes, text = _prefixes(shapes, node), select[0].value
        prologue = "".join(f"PREFIX {name}: {iri} " for name, iri in prefixes.items())
        try:
            found = _vetted(text, {name: iri.value for name, iri in prefixes.items()})
        except lexer.Fault as fault:
            raise ShapeError(f"sh:select, {place(text, fault.offset)}: {fault.sentence}") from None
        steps = {} if path is None else dict.fromkeys(("$PATH", "?PATH"), f"({path_text(path)})")
        if path is None and any(token.text in ("$PATH", "?PATH") for token in found):
            raise ShapeError("sh:select has $PATH, but its shape has no sh:path")
        own = {name: f"<{sparql_worker.FUNCTION}{name}>" for name in sparql_worker.REPLACED}
        exists = sum(token.key == "EXISTS" for token in found)
        self.reads = reads_of(prologue + _rewritten(text, found, steps), exists)
        text = prologue + _rewritten(text, found, steps | own)
        try:
            given = {"this": Iri(self._this), "currentShape": Iri(current)}
            self._query = Template(text, lexer.scan(text)).fill(given)
        except lexer.Fault as fault:
            raise ShapeError(f"sh:select: {fault.sentence}") from None
        if isinstance(shape, NamedNode):
            self._query = self._query.replace(current, shape.value)

    def __call__(self, data: Facts, focus: Term, values: list[Term]) -> Iterator[Fault]:
        query = self._query.replace(f"<{self._this}>", _written(focus))
        for row in _evaluator.rows(data, self.reads, focus, query):
            if row.get("failure") == Literal(True):
                raise ShapeError(f"its sh:select reports a failure for {show(focus)}")
            value, path, said = (row.get(name) for name in ("value", "path", "message"))
            yield Fault(
                "sparql",
                said.value if isinstance(said, Literal) else self._filled(row | {"this": focus}),
                focus if value is None and self._on_focus else value,
                path if isinstance(path, NamedNode) else None,
            )

    def _filled(self, row: dict[str, Any]) -> str:
        def value(variable: re.Match[str]) -> str:
            return variable[0] if row.get(variable[1]) is None else show(row[variable[1]])

        return re.sub(r"\{[?$](\w+)\}", value, self._message)


def _prefixes(shapes: Facts, node: Term) -> dict[str, NamedNode]:
    declared: dict[str, NamedNode] = {}
    for owner in closure(
        shapes.objects(node, sh("prefixes")), lambda n: shapes.objects(n, IMPORTS)
    ):
        for each in shapes.objects(owner, sh("declare")):
            name, namespace = (shapes.value(each, sh(part)) for part in ("prefix", "namespace"))
            try:
                iri = NamedNode(getattr(namespace, "value", ""))
            except ValueError:
                iri = None
            if not (iri and isinstance(name, Literal) and re.fullmatch(r"[\w.-]*", name.value)):
                raise ShapeError("sh:declare needs a name as sh:prefix and an IRI as sh:namespace")
            if declared.setdefault(name.value, iri) != iri:
                raise ShapeError(f"the prefix '{name.value}:' is declared with two namespaces")
    return {name: NamedNode(iri) for name, iri in vocab.PREFIXES.items()} | declared


def _vetted(text: str, prefixes: dict[str, str]) -> list[lexer.Token]:
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise lexer.Fault(0, f"it may have {limits.EXPRESSION_CHARACTERS:,} characters at most")
    found = lexer.scan(text)
    forms = (t.key for t in found if t.key in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE", "{"))
    if next(forms, "") != "SELECT":
        raise lexer.Fault(0, "it must be a SELECT query")
    for token in found:
        word = token.key or token.text.replace("?", "$")
        if word in _REFUSED:
            raise lexer.Fault(token.start, f"{word} is not allowed: {_REFUSED[word]}")
    check_syntax(text, found, prefixes)
    return found


def _rewritten(text: str, found: list[lexer.Token], words: dict[str, str]) -> str:
    for token in reversed(found):
        if new := words.get(token.key or token.text):
            text = f"{text[: token.start]} {new} {text[token.end :]}"
    return text


def _written(term: Term) -> str:
    return f"<<( {term} )>>" if isinstance(term, Triple) else str(term)


class _Sent:
    """What the child has of some facts. More than a query can read does that query no harm."""

    def __init__(self, data: Facts) -> None:
        self.data = weakref.ref(data)
        self.lines: set[str] = set()
        self._walked: set[tuple[Read, int, Term | None]] = set()

    def lacking(self, data: Facts, reads: tuple[Read, ...], focus: Term) -> set[str]:
        """Give the lines of N-Triples that a query needs besides, and count them as sent."""
        lines: set[str] = set()

        def noting(*pattern: Any) -> list[Triple]:
            found = [Triple(*each) for each in data.triples(*pattern)]  # type: ignore[arg-type]
            lines.update(f"{triple} .\n" for triple in found)
            return found

        seen = Facts(noting, deadline=data.deadline)
        for read in reads:
            if read.anywhere:
                for property in properties(read.steps[0]) if self._is_new(read, 0, None) else ():
                    noting(None, property, None)
                continue
            nodes = [read.start or focus]
            for index, step in enumerate(read.steps):
                nodes = follow(seen, step, [n for n in nodes if self._is_new(read, index, n)])
        # A path of no steps between variables matches only the nodes that some triple has.
        if sum(map(may_be_empty, {step for read in reads for step in read.steps})) > 1:
            noting(focus, None, None)
        lines -= self.lines
        self.lines |= lines
        return lines

    def _is_new(self, *walk: Any) -> bool:
        known = len(self._walked)
        self._walked.add(walk)
        return len(self._walked) > known


class _Evaluator:
    def __init__(self) -> None:
        self._child = SharedChild(sparql_worker.__name__)
        self._sent: _Sent | None = None

    def rows(
        self, data: Facts, reads: tuple[Read, ...], focus: Term, query: str
    ) -> list[dict[str, Any]]:
        with self._child.lock:
            sent, self._sent = self._sent, None  # after a failure, what the child has is unknown
            fresh = sent is None or sent.data() is not data or not self._child.running
            sent = _Sent(data) if fresh or sent is None else sent
            lines = "".join(sent.lacking(data, reads, focus))
            if len(lines) > _LONG:  # loading them is not the query's doing
                self._ask(data, limits.CONSTRAINT_SECONDS, fresh, lines, "SELECT * {}")
                fresh, lines = False, ""
            reply = self._ask(data, limits.EVALUATION_SECONDS, fresh, lines, query)
            self._sent = sent
            return reply

    def _ask(self, data: Facts, most: float, *arguments: Any) -> list[dict[str, Any]]:
        seconds, memory = max(min(data.deadline.remaining(), most), 0.001), limits.QUERY_BYTES
        try:
            reply, _ = self._child.ask(*arguments, data.now, seconds=seconds, memory=memory)
        except StoppedError:
            data.deadline.check()
            limit = f"{most:g} s or {memory // 2**20:,} MiB"
            raise OverrunError(f"for one node, its sh:select takes more than {limit}") from None
        if isinstance(reply, str):
            raise ShapeError(f"its sh:select cannot be evaluated: {reply:.300}")
        return list(reply)


_evaluator = _Evaluator()
