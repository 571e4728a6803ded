"""Holds the commits that Oxigraph has not seen yet, reduced to their net effect."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

# A case that has stopped changing may only be waiting for its turn, so it is not written at once.
_IDLE_BATCHES, _IDLE_BYTES = 3, 3 * 2**20


class Delta(NamedTuple):
    """A change to one graph: first `clear`, then `removed`, then `added`.

    A line is a triple in N-Triples without the final dot, and without blank nodes. `exact` promises
    that added lines are absent and removed ones present, so a line that came and went need never be
    written. Without it, the last operation on a line wins. `lasting` lines are added too, with the
    promise that only a `clear` will ever remove them. `moving` hints that the other lines may
    soon go again.
    """

    graph: str
    added: Collection[str] = ()
    removed: Collection[str] = ()
    exact: bool = True
    clear: bool = False
    lasting: Collection[str] = ()
    moving: bool = False


class LineChanges:
    """Tracks added and removed lines. A line that was both added and removed is in neither set."""

    __slots__ = ("added", "removed")

    def __init__(self) -> None:
        self.added: set[str] = set()
        self.removed: set[str] = set()

    def add(self, lines: Collection[str]) -> Collection[str]:
        """Add lines, and return those whose removal this cancels."""
        self.added.update(lines)
        return () if self.removed.isdisjoint(lines) else self._cancel(self.removed, lines)

    def remove(self, lines: Collection[str]) -> Collection[str]:
        """Remove lines, and return those whose addition this cancels."""
        self.removed.update(lines)
        return () if self.added.isdisjoint(lines) else self._cancel(self.added, lines)

    def _cancel(self, opposite: set[str], lines: Collection[str]) -> set[str]:
        undone = opposite.intersection(lines)
        self.added -= undone
        self.removed -= undone
        return undone


class Pending(LineChanges):
    """The changes to one graph that have not been written to Oxigraph yet."""

    __slots__ = ("_terms", "clear", "exact", "idle", "lasting", "moving")

    def __init__(self, clear: bool) -> None:
        super().__init__()
        self.clear = clear
        self.lasting: list[str] = []
        self.exact = True
        self.moving = False
        self.idle = 0  # batches since it last changed
        self._terms: set[str] | None = None  # kept only for a graph that is asked about

    def merge(self, delta: Delta) -> int:
        """Merge a delta in, and return the length of the lines that it cancels."""
        _, added, removed, exact, _, lasting, self.moving = delta
        self.idle = 0
        self.lasting += lasting
        # After one inexact delta, a pending line no longer tells what Oxigraph holds.
        self.exact = exact = exact and self.exact
        if self._terms is not None:
            _note_terms(self._terms, added, removed, lasting)
        if exact and self.added.issuperset(removed) and self.removed.isdisjoint(added):
            self.added.difference_update(removed)  # as with each step that follows an unwritten one
            self.added.update(added)
            return 2 * sum(map(len, removed))
        undone = self.remove(removed)
        if not exact:
            self.removed.update(undone)
        restored = self.add(added)
        if not exact:
            self.added.update(restored)
            return 0
        return 2 * sum(map(len, chain(undone, restored)))

    def split(self) -> "Pending":
        """Take out the lasting lines."""
        part = Pending(False)
        part.lasting, self.lasting, self._terms = self.lasting, [], None
        self.idle += 1
        return part

    def may_change(self, terms: Iterable[str]) -> bool:
        """Tell whether a pending line could contain all of these terms."""
        if self._terms is None:
            self._terms = set()
            _note_terms(self._terms, self.added, self.removed, self.lasting)
        return self.clear or self._terms.issuperset(terms)


def _note_terms(terms: set[str], *lines: Iterable[str]) -> None:
    for line in chain(*lines):
        terms.update(line.split(" ", 2))


class Backlog:
    def __init__(self) -> None:
        self.graphs: dict[str, Pending] = {}
        self.size = 0  # bytes that have come in since the last batch, less those undone
        self.ticket = 0  # the number of the last commit

    def merge(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            pending = self.graphs.get(delta.graph)
            if pending is None or delta.clear:
                pending = self.graphs[delta.graph] = Pending(delta.clear)
            self.size -= pending.merge(delta)

    def take(self, *, whole: bool) -> "Backlog":
        """Take out a batch to write.

        Unless `whole`, the state of a case that is still moving stays behind. It would soon have to
        be deleted again, and that costs Oxigraph three times as much as writing it.
        """
        batch = Backlog()
        batch.graphs, batch.ticket = self.graphs, self.ticket
        self.graphs, self.size = {}, 0
        room = _IDLE_BYTES
        for graph, pending in () if whole else batch.graphs.items():
            if pending.moving and pending.exact and not pending.clear:
                if pending.idle:
                    room -= sum(map(len, chain(pending.added, pending.removed)))
                    if room < 0 or pending.idle > _IDLE_BATCHES:
                        continue
                self.graphs[graph], batch.graphs[graph] = pending, pending.split()
        self.ticket = self.ticket if self.graphs else 0
        return batch

    def may_change(self, graph: str, terms: Iterable[str]) -> bool:
        pending = self.graphs.get(graph)
        return pending is not None and pending.may_change(terms)
