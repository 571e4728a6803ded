"""Keeps a follower's indexes up from the quads that change, so that taking over reads none anew."""

from collections.abc import Container, Iterable, Iterator

import pyoxigraph as ox

from kgwf.case.parts import case_id_of
from kgwf.case.state import INDEXED, Posting
from kgwf.core.indexes import Index, Indexes
from kgwf.core.lookups import plain
from kgwf.names import IndexedFact
from kgwf.store import Delta, Store
from kgwf.values import Iri
from kgwf.vocab import CASE, MESSAGE_GRAPH, WF

_FACTS: dict[str, IndexedFact] = {WF + fact: fact for fact in INDEXED}
_PREDICATES = {f"<{iri}>" for iri in (*_FACTS, WF + "since")}
_MOST_CHANGED = 5_000  # lines and cases that wait to be read; it bounds the work of taking over


class MirroredIndexes(Indexes):
    """While it mirrors, it notes the parts that change, to replace their entries before a use."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._mirrors = False
        self._changed: dict[Iri, list[str]] = {}  # each with the lines that it has lost
        self._cleared: set[str] = set()  # the ids of cases
        self._noted = 0

    def __getitem__(self, fact: IndexedFact) -> Index:
        if self._noted:
            self._read_changed()
        return super().__getitem__(fact)

    def mirror(self, follows: bool) -> None:
        """Begin or cease to mirror."""
        if not follows:
            self._read_changed()
        elif not self._mirrors:
            self.forget()
        self._mirrors = follows

    def forget(self) -> None:
        super().forget()
        self._changed, self._cleared, self._noted = {}, set(), 0

    def warm(self, but: Container[IndexedFact]) -> bool:
        """Read one index that has not been read yet, and tell whether there was one."""
        for fact in _FACTS.values():
            if fact not in self._loaded and fact not in but:
                self[fact]
                return True
        return False

    def absorb(self, deltas: Iterable[Delta]) -> None:
        """Note the parts whose entries another process's commits may have changed."""
        if not (self._mirrors and self._loaded):
            return
        for delta in deltas:
            if delta.graph.startswith(CASE):
                id = case_id_of(delta.graph)
                if delta.clear:
                    self._cleared.add(id)
                    self._noted += 1
                for lines, lost in ((delta.added, False), (delta.removed, True)):
                    for part, line in _of_indexes(lines, id):
                        self._changed.setdefault(part, []).extend([line] * lost)
                        self._noted += 1
            elif delta.graph == MESSAGE_GRAPH:
                self._loaded.pop("keptFor", None)  # it is read again when it is needed
        if self._noted > _MOST_CHANGED:
            self._read_changed()

    def _read_changed(self) -> None:
        """Take out each entry that a changed part may have had, and put in those that it has."""
        if self._cleared:
            self._drop_cases(self._cleared)
            self._cleared = set()
        for part, lost in list(self._changed.items()):
            quads = self._store.match(part, None, None, CASE + case_id_of(part))
            earlier = ox.parse("".join(f"{line} .\n" for line in lost), ox.RdfFormat.N_TRIPLES)
            self._post(_postings(False, part, [*earlier, *quads]))
            self._post(_postings(True, part, quads))
            del self._changed[part]
        self._noted = 0

    def _drop_cases(self, ids: set[str]) -> None:
        for index in (self._loaded[fact] for fact in INDEXED if fact in self._loaded):
            for value, entries in list(index.items()):
                for line in entries.lines.starting_at():
                    if case_id_of(line) in ids:  # a line ends in its part's IRI
                        entries.lines.discard(line)
                if not entries:
                    del index[value]


def _of_indexes(lines: Iterable[str], case_id: str) -> Iterator[tuple[Iri, str]]:
    """Yield the lines that an entry is made from, each after its part."""
    for line in lines:
        subject, predicate, _ = line.split(" ", 2)
        if predicate in _PREDICATES and case_id_of(subject[:-1]) == case_id:  # no event
            yield Iri(subject[1:-1]), line


def _postings(added: bool, part: Iri, quads: list[ox.Quad]) -> list[Posting]:
    said = [(quad.predicate.value, quad.object) for quad in quads]
    return [
        (added, _FACTS[predicate], plain(value), str(plain(since)), part)
        for name, since in said
        if name == WF + "since"
        for predicate, value in said
        if predicate in _FACTS
    ]
