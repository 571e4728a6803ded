"""Runs queries on the live database or on a copy of it."""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from time import thread_time
from typing import Any, Literal, Self

import pyoxigraph as ox

from kgwf import vocab
from kgwf.errors import QueryError, StoreError
from kgwf.store.backlog import Backlog, Delta
from kgwf.store.database import write
from kgwf.store.datasets import Request, with_shared_facts
from kgwf.store.literals import with_comparable_constants
from kgwf.store.patterns import Patterns
from kgwf.values import Iri, Value, encode

Term = ox.NamedNode | ox.Literal | ox.Triple

_STACK_BYTES = 64 * 2**20  # only the pages that a query touches take memory
_ROW_BYTES = 100  # what a row takes in memory besides its text
_starting = threading.Lock()
# Matches strings, IRIs, comments and names, which may spell FROM without being that keyword.
_TOKEN = re.compile(
    r"""("{3}|'{3}|["'])(?:\\.|[^\\])*?\1|<[^<>\s]*>|#[^\r\n]*|[?$@]?(?:[\w.:%-]|\\.)+""", re.DOTALL
)


@dataclass(frozen=True)
class Result:
    """An answer as plain terms, which keep no hold on the database."""

    kind: Literal["select", "ask", "graph"]
    variables: list[str] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    boolean: bool = False
    triples: list[ox.Triple] = field(default_factory=list)


@dataclass(slots=True)
class QueryLimits:
    """The limits on one query: how long to wait for it, and how large its answer may be."""

    seconds: float | None
    size: int | None  # in bytes
    took: float = 0.0  # processor time, set when the query ends
    abandoned: bool = False


class ExceededError(Exception):
    """A query went past its bound. If it has timed out, its thread may still be running."""

    def __init__(self, *, timed_out: bool) -> None:
        self.timed_out = timed_out


def term(value: Value | Term) -> Any:
    if isinstance(value, Term):
        return value
    if type(value) is Iri:
        return ox.NamedNode(value)
    if type(value) is str:
        return ox.Literal(value)
    return next(ox.parse(f"<a:> <a:> {encode(value)} .", ox.RdfFormat.N_TRIPLES)).object


def match(database: ox.Store, s: Any, p: Any, o: Any, g: Any) -> list[ox.Quad]:
    """Return the quads that match a pattern of terms.

    Oxigraph reads past a key that ends in the byte 255, so it finds 256 for 255, and 1.5 for -1.
    """
    quads = list(database.quads_for_pattern(s, p, o, g))
    if isinstance(o, ox.Literal | ox.Triple) and any(quad.object != o for quad in quads):
        scratch = ox.Store()  # it respells a literal as the database does
        scratch.add(ox.Quad(quads[0].subject, quads[0].predicate, o))
        (sought,) = scratch
        return [quad for quad in quads if quad.object == sought.object]
    return quads


def query(
    database: ox.Store,
    text: str,
    prefixes: Mapping[str, str],
    graphs: Sequence[str] | None,
    named: Sequence[str] | None = None,
    bound: QueryLimits | None = None,
) -> Result:
    """Run a query on a thread of its own, and wait for it.

    Oxigraph's parser recurses, and overflows a small stack. And it does not notice Ctrl-C, which
    the waiting thread does. Results must be consumed by the thread that asked for them.
    """
    outcome: list[Result | Exception] = []
    bound = bound or QueryLimits(None, None)
    patterns = Patterns(text)

    def ask(request: Request) -> Any:
        text, graphs, named = request
        return database.query(
            text,
            prefixes=dict(prefixes),
            custom_functions=patterns.functions or None,
            use_default_graph_as_union=graphs is None and not _has_from(text),
            default_graph=None if graphs is None else [ox.NamedNode(g) for g in graphs],
            named_graphs=None if named is None else [ox.NamedNode(g) for g in named],
        )

    def select(text: str, graphs: Sequence[str]) -> tuple[list[str], list[tuple[Any, ...]]]:
        result = _consume(ask(Request(text, graphs, None)), bound)
        return result.variables, result.rows

    def run() -> None:
        try:
            request = Request(with_comparable_constants(patterns.text, prefixes), graphs, named)
            answer = ask(with_shared_facts(database, request, select))
            outcome.append(_consume(answer, bound))
        # Raise new errors, as the traceback of the old one holds the database open.
        except ExceededError:
            outcome.append(ExceededError(timed_out=False))
        except (SyntaxError, ValueError) as error:
            outcome.append(QueryError(f"The query does not parse: {error}"))
        except OSError as error:
            outcome.append(StoreError(f"The store cannot be read: {error}"))
        except BaseException as error:  # a panic in Rust is no Exception
            outcome.append(QueryError(f"The query cannot be evaluated: {error}"))
        bound.took = thread_time()

    thread = threading.Thread(target=run, name="kgwf-query", daemon=True)
    try:
        with _starting:
            usual = threading.stack_size(_STACK_BYTES)
            try:
                thread.start()
            finally:
                threading.stack_size(usual)
        thread.join(bound.seconds)
        if not outcome:
            _lower_priority(thread)
            raise ExceededError(timed_out=True)
    finally:
        bound.abandoned = True
        database = None  # type: ignore[assignment]  # so that no traceback holds it open
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    patterns.check()
    return outcome[0]


def _lower_priority(thread: threading.Thread) -> None:
    """Lower a thread to idle priority. Only Linux can do that for a single thread."""
    if sys.platform == "linux" and thread.native_id:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread.native_id, 19)


def _has_from(text: str) -> bool:
    """Tell whether a query has a FROM clause.

    Oxigraph would silently ignore one when it is asked for the union of all graphs.
    """
    return "from" in text.lower() and any(t[0].lower() == "from" for t in _TOKEN.finditer(text))


def _consume(answer: Any, bound: QueryLimits) -> Result:
    if isinstance(answer, ox.QueryBoolean):
        return Result("ask", boolean=bool(answer))
    wanted = _within_limits(answer, bound)
    if isinstance(answer, ox.QueryTriples):
        return Result("graph", triples=list(wanted))
    variables = [variable.value for variable in answer.variables]
    return Result("select", variables, [tuple(solution) for solution in wanted])


def _within_limits(rows: Iterable[Any], bound: QueryLimits) -> Iterator[Any]:
    size = bound.size
    for row in rows:
        if bound.abandoned:
            return
        if size is not None:
            size -= _ROW_BYTES + sum(map(len, map(str, row)))
            if size < 0:
                raise ExceededError(timed_out=False)
        yield row


@contextmanager
def _read_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise StoreError(f"The copy of the store in {directory} cannot be read: {error}") from None


class Copy:
    """What `Store.backup` wrote. Any process may read it, and one alone may open it to write."""

    def __init__(self, directory: Path, *, writable: bool = False) -> None:
        self._directory = directory
        with _read_errors(directory):
            self._database = (ox.Store if writable else ox.Store.read_only)(str(directory))

    def write(self, deltas: Iterable[Delta]) -> None:
        backlog = Backlog()
        backlog.merge(deltas)
        with _read_errors(self._directory):
            write(self._database, backlog, bulk=False)

    def match(
        self, subject: str | None, predicate: str | None, object: Any, graph: str | None
    ) -> list[ox.Quad]:
        """Return the quads that match a pattern."""
        s, p, g = (iri if iri is None else ox.NamedNode(iri) for iri in (subject, predicate, graph))
        o = None if object is None else term(object)
        with _read_errors(self._directory):
            return match(self._database, s, p, o, g)

    def scan(self, graph: str) -> Iterator[ox.Quad]:
        """Yield the quads of one graph. Consume them on this thread."""
        with _read_errors(self._directory):
            yield from self._database.quads_for_pattern(None, None, None, ox.NamedNode(graph))

    def query(
        self,
        text: str,
        *,
        prefixes: Mapping[str, str] = vocab.PREFIXES,
        default_graphs: Sequence[str] | None = None,
        named_graphs: Sequence[str] | None = None,
        bound: QueryLimits | None = None,
    ) -> Result:
        return query(self._database, text, prefixes, default_graphs, named_graphs, bound)

    def graphs(self, prefix: str = "") -> list[str]:
        """Return the name of each graph that begins with `prefix`, empty ones included."""
        with _read_errors(self._directory):
            names = (graph.value for graph in self._database.named_graphs())
            return [name for name in names if name.startswith(prefix)]

    def value(self, subject: str, predicate: str, graph: str) -> str | None:
        """Return the text of the object for this subject and predicate, if there is one."""
        s, p, g = map(ox.NamedNode, (subject, predicate, graph))
        with _read_errors(self._directory):
            quads = list(self._database.quads_for_pattern(s, p, None, g))
        return min((getattr(quad.object, "value", "") for quad in quads), default=None)

    def lines(self, graph: str) -> Iterator[list[bytes]]:
        """Yield a graph as N-Quads lines, some at a time and in no order."""
        with _read_errors(self._directory):
            quads = self._database.quads_for_pattern(None, None, None, ox.NamedNode(graph))
            while text := ox.serialize(islice(quads, 1000), format=ox.RdfFormat.N_QUADS):
                yield text.splitlines(keepends=True)

    def close(self) -> None:
        self.__dict__.pop("_database", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
