"""Remembers what each waiting condition has read, so that a change asks only those it concerns.

This is a cache. Whoever is not known to be unaffected by a change is due, and is asked again.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from pyoxigraph import Literal, NamedNode

from kgwf.errors import QueryError
from kgwf.expressions.base import Expression
from kgwf.expressions.reads import MOST_NODES, Nodes, Read, reads_of
from kgwf.expressions.sparql import SparqlExpression
from kgwf.store import Store
from kgwf.store.literals import stored_forms

_MOST_QUERIES = 1_000  # of one watcher. One that asks more is always due.
# FEEL and Python also read the clock by today(), and JUEL by dateTime().
_UNSTEADY = re.compile(
    r"(?<![?$\w])(?:(?:NOW|today|RAND|UUID|STRUUID|violations)\b|dateTime\s*\(\s*\))", re.IGNORECASE
)


def is_steady(expression: Expression | None) -> bool:
    """Tell whether only its variables and the answers to its queries can change its value."""
    if expression is None:
        return True
    return isinstance(expression, SparqlExpression) and not _UNSTEADY.search(expression.text)


class Watchers:
    """The watchers of one kind. Each is current, with what it has read, or else it is due."""

    def __init__(self) -> None:
        self.due: set[str] = set()
        self.complete = False  # whether every watcher that there is, is known here
        self.ranks: dict[str, Any] = {}  # for their user, to ask them in order
        self._reads: dict[str, Collection[Read]] = {}
        self._readers: dict[Read, set[str]] = {}
        self.uncommitted: set[str] = set()

    def __contains__(self, watcher: str) -> bool:
        return watcher in self._reads or watcher in self.due

    def is_current(self, watcher: str) -> bool:
        return watcher in self._reads

    def enrol(self, ranks: Mapping[str, Any]) -> None:
        """Take note of every watcher that there is. Those that were not known are due."""
        self.due.update(watcher for watcher in ranks if watcher not in self)
        self.ranks.update(ranks)
        self.complete = True

    def note(self, watcher: str, reads: Collection[Read]) -> None:
        self.doubt(watcher)
        for read in reads:
            self._readers.setdefault(read, set()).add(watcher)
        self._reads[watcher] = tuple(reads)
        self.due.remove(watcher)

    def doubt(self, watcher: str) -> None:
        """Have it asked at the next change, whatever that is."""
        self.due.add(watcher)
        self.uncommitted.add(watcher)
        for read in self._reads.pop(watcher, ()):
            self._readers[read].discard(watcher)
            if not self._readers[read]:
                del self._readers[read]

    def drop(self, watcher: str) -> None:
        self.doubt(watcher)
        self.due.remove(watcher)
        self.ranks.pop(watcher, None)

    def stir(self, reads: Iterable[Read]) -> set[str]:
        if not self._readers:
            return set()
        stirred = {each for read in reads for each in self._readers.get(read, ())}
        for watcher in stirred:
            self.doubt(watcher)
        return stirred

    def settle(self, *, committed: bool) -> None:
        """End a transaction. What was noted in one that is rolled back rests on nothing."""
        if not committed:
            self.complete = False
            for watcher in list(self.uncommitted):
                self.doubt(watcher)
        self.uncommitted.clear()

    def forget(self) -> None:
        self.complete = False
        for each in (self.due, self.ranks, self._reads, self._readers):
            each.clear()


class Watches:
    """Use it with the engine's lock held."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.conditions = Watchers()  # the cases that wait in a wf:until, by their ids
        self.queues = Watchers()  # the items that wait to be allocated
        self.selects = Watchers()  # the queries that launch cases
        self._kinds = (self.conditions, self.queues, self.selects)
        self.asked: list[str | None] | None = None  # while noting: the queries. None: one failed.

    def forget(self) -> None:
        for watchers in self._kinds:
            watchers.forget()

    def settle(self, *, committed: bool) -> None:
        for watchers in self._kinds:
            if watchers.uncommitted:
                watchers.settle(committed=committed)

    def stir(self, facts: Collection[str] | None) -> set[str]:
        """Make due those who have read any of these facts, and give the cases among them.

        None stands for any facts.
        """
        if facts is None:
            self.forget()
        if not facts:
            return set()
        forms = stored_forms(facts)
        terms = [forms.get(fact, fact).split(" ", 2) for fact in facts]
        cases, *_ = (
            watchers.stir(r for s, p, o in terms for r in product((s, None), (p, None), (o, None)))
            for watchers in self._kinds
        )
        return cases

    @contextmanager
    def noting(self, watchers: Watchers, watcher: str, *, steady: bool = True) -> Iterator[None]:
        """Note what the queries within read. If it is not `steady`, the watcher stays due."""
        watchers.doubt(watcher)
        asked: list[str | None] = []
        outer, self.asked = self.asked, asked
        try:
            yield
        finally:
            self.asked = outer
        if steady and (reads := self._reads_of(asked)) is not None:
            watchers.note(watcher, reads)

    def _reads_of(self, queries: list[str | None]) -> set[Read] | None:
        if len(queries) > _MOST_QUERIES:
            return None
        reads: set[Read] = set()
        for query in set(queries):
            if query is None or (found := reads_of(query, self._neighbours)) is None:
                return None
            reads |= found
        facts = {object: f"<n:> <n:> {object}" for _, _, object in reads if object}
        try:
            forms = stored_forms(facts.values())
        except SyntaxError:  # SPARQL lets through some terms that no fact can have
            return None
        return {(s, p, o and forms.get(facts[o], facts[o]).split(" ", 2)[2]) for s, p, o in reads}

    def _neighbours(self, read: Read) -> Nodes:
        subject, predicate, object = read
        pattern = f"{subject or '?end'} {predicate or '?any'} {object or '?end'}"
        try:
            rows = self._store.query(f"SELECT ?end {{ {pattern} }} LIMIT {MOST_NODES + 1}").rows
        except QueryError:
            return None
        if len(rows) > MOST_NODES or not all(isinstance(r[0], NamedNode | Literal) for r in rows):
            return None
        return frozenset(str(row[0]) for row in rows)
