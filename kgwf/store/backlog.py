"""Commits that Oxigraph has not seen yet, reduced to their net effect."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple


class Delta(NamedTuple):
    """A change to one graph: first `clear`, then `removed`, then `added`.

    A line is a triple in N-Triples without the final dot, and without blank nodes. `exact` promises
    that added lines are absent and removed ones present, so a line that came and went need never be
    written. Without it, the last operation on a line wins. `lasting` lines are added too, with the
    promise that only a `clear` will ever remove them.
    """

    graph: str
    added: Collection[str] = ()
    removed: Collection[str] = ()
    exact: bool = True
    clear: bool = False
    lasting: Collection[str] = ()


class Pending:
    """What remains to be done to one graph."""

    __slots__ = ("_terms", "added", "clear", "exact", "fresh", "lasting", "removed")

    def __init__(self, clear: bool) -> None:
        self.clear = clear
        self.added: set[str] = set()
        self.removed: set[str] = set()
        self.lasting: list[str] = []
        self.exact = True
        self.fresh = True  # it has changed since the last batch
        self._terms: set[str] | None = None  # kept only for a graph that is asked about

    def merge(self, delta: Delta) -> None:
        _, added, removed, exact, _, lasting = delta
        self.fresh = True
        self.lasting += lasting
        # After one inexact delta, a pending line no longer tells what Oxigraph holds.
        self.exact = exact = exact and self.exact
        if self._terms is not None:
            _note_terms(self._terms, added, removed, lasting)
        if removed:
            _move(removed, self.added, self.removed, exact)
        if self.removed:
            _move(added, self.removed, self.added, exact)
        else:
            self.added.update(added)

    def split(self) -> "Pending":
        """Take out the lasting lines."""
        part = Pending(False)
        part.lasting, self.lasting, self.fresh, self._terms = self.lasting, [], False, None
        return part

    def may_change(self, terms: Iterable[str]) -> bool:
        """False if no pending line can have all of these terms."""
        if self._terms is None:
            self._terms = set()
            _note_terms(self._terms, self.added, self.removed, self.lasting)
        return self.clear or self._terms.issuperset(terms)


def _move(lines: Collection[str], opposite: set[str], target: set[str], cancel: bool) -> None:
    undone = opposite.intersection(lines)
    opposite -= undone
    target.update(lines)
    if cancel:
        target -= undone


def _note_terms(terms: set[str], *lines: Iterable[str]) -> None:
    for line in chain(*lines):
        terms.update(line.split(" ", 2))


class Backlog:
    def __init__(self) -> None:
        self.graphs: dict[str, Pending] = {}
        self.size = 0  # bytes of the commits that went in
        self.ticket = 0  # the last of them

    def merge(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            pending = self.graphs.get(delta.graph)
            if pending is None or delta.clear:
                pending = self.graphs[delta.graph] = Pending(delta.clear)
            pending.merge(delta)

    def take(self, *, whole: bool) -> "Backlog":
        """Take out a batch to write.

        Unless `whole`, the state of a case that is still moving stays behind. It would soon have to
        be deleted again, and that costs Oxigraph three times as much as writing it.
        """
        batch = Backlog()
        batch.graphs, batch.ticket = self.graphs, self.ticket
        self.graphs, self.size = {}, 0
        for graph, pending in () if whole else batch.graphs.items():
            if pending.fresh and pending.lasting and pending.exact and not pending.clear:
                self.graphs[graph], batch.graphs[graph] = pending, pending.split()
        self.ticket = self.ticket if self.graphs else 0
        return batch

    def may_change(self, graph: str, terms: Iterable[str]) -> bool:
        pending = self.graphs.get(graph)
        return pending is not None and pending.may_change(terms)
