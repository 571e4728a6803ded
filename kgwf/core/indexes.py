"""Finds parts across cases by the facts in `state.INDEXED`, oldest first.

SPARQL would sort every row for each first page. An index is read from the store when it is first
needed, so opening a store costs the same however much it holds, and is then kept up by each step.
An entry is kept as a short line of text, and the lines sort as their entries do.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple

from kgwf.case.state import Posting
from kgwf.core.lookups import stream
from kgwf.core.packed_lines import PackedLines
from kgwf.names import IndexedFact
from kgwf.runtime.evaluate.keys import family
from kgwf.store import Store
from kgwf.values import Iri
from kgwf.vocab import EVENT, OWN, WF

Entry = tuple[Any, Iri]  # what it sorts by, and the part
LAST_PART = Iri("~")  # it sorts after every part

_KEYED: tuple[IndexedFact, ...] = ("awaiting", "keptFor")  # their values are correlation keys
_FIRST_MOMENT, _TICK = datetime.min.replace(tzinfo=UTC), timedelta(microseconds=1)
_DIGITS = 15  # hexadecimal ones, of a moment


class _Order(NamedTuple):
    """Converts what entries sort by to text, and back."""

    write: Callable[[Any], str]
    read: Callable[[str], Any]


_BY_AGE = _Order(lambda since: since.removeprefix(EVENT), lambda text: EVENT + text)
_BY_TIME = _Order(
    lambda moment: f"{(moment - _FIRST_MOMENT) // _TICK:0{_DIGITS}x}",
    lambda text: _FIRST_MOMENT + int(text, 16) * _TICK,
)
_BY_DEADLINE = _Order(
    lambda pair: _BY_TIME.write(pair[0]) + _BY_AGE.write(pair[1]),
    lambda text: (_BY_TIME.read(text[:_DIGITS]), EVENT + text[_DIGITS:]),
)
_ORDERS: dict[IndexedFact, _Order] = {"due": _BY_DEADLINE, "keptFor": _BY_TIME}


class Entries:
    """Entries of one index, in order: those of its lines that begin with a key, if there is one."""

    __slots__ = ("_key", "_order", "lines")

    def __init__(self, lines: PackedLines, order: _Order, key: str = "") -> None:
        self.lines, self._order, self._key = lines, order, key

    def __iter__(self) -> Iterator[Entry]:
        return self._starting_at(self._key)

    def __len__(self) -> int:
        return sum(1 for _ in self) if self._key else len(self.lines)

    def __contains__(self, entry: Entry) -> bool:
        return _line(self._key, self._order, entry) in self.lines

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entries) and list(self) == list(other)

    def after(self, entry: Entry) -> Iterator[Entry]:
        return self._starting_at(_line(self._key, self._order, entry) + "\0")

    def last(self) -> Entry | None:
        line = self.lines.last_before(self._key + "~")
        return self._entry(line) if line and line.startswith(self._key) else None

    def _starting_at(self, least: str) -> Iterator[Entry]:
        lines = self.lines.starting_at(least)
        if self._key:
            lines = takewhile(lambda line: line.startswith(self._key), lines)
        return map(self._entry, lines)

    def _entry(self, line: str) -> Entry:
        rank, _, part = line.rpartition("\t")[2].partition(" ")
        return self._order.read(rank), Iri(OWN + part)


# By the fact's value. Deadlines and keys differ from case to case, so they are all under None.
Index = dict[Any, Entries]
_NONE = Entries(PackedLines(), _BY_AGE)


class Indexes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[IndexedFact, Index] = {}
        self._uncommitted: list[Posting] = []

    def __getitem__(self, fact: IndexedFact) -> Index:
        index = self._loaded.get(fact)
        if index is None:
            index = {}
            for posting in self._read(fact):
                _change(index, *posting)
            self._loaded[fact] = index
            self._post(posting for posting in self._uncommitted if posting[1] == fact)
        return index

    def _read(self, fact: IndexedFact) -> Iterator[Posting]:
        for part, value, since in stream(self._store, "index", fact=Iri(WF + fact)):
            yield True, fact, value, since, part

    def find(self, fact: IndexedFact, value: Any = True) -> Entries:
        if fact not in _KEYED:
            return self[fact].get(value, _NONE)
        every = self[fact].get(None)
        return Entries(every.lines, _ORDERS.get(fact, _BY_AGE), _key(value)) if every else _NONE

    def post(self, postings: list[Posting]) -> None:
        self._uncommitted += postings
        self._post(postings)

    def commit(self) -> None:
        self._uncommitted.clear()

    def roll_back(self) -> None:
        self._post((not added, *rest) for added, *rest in reversed(self._uncommitted))  # type: ignore[misc]
        self._uncommitted.clear()

    def forget(self) -> None:
        self._loaded.clear()

    def _post(self, postings: Iterable[Posting]) -> None:
        for posting in postings:
            if (index := self._loaded.get(posting[1])) is not None:
                _change(index, *posting)


def _change(index: Index, added: bool, fact: IndexedFact, value: Any, rank: Any, part: Iri) -> None:
    key, order = "", _ORDERS.get(fact, _BY_AGE)
    if fact == "due":
        value, rank = None, (value, rank)
    elif fact in _KEYED:
        value, key = None, _key(value)
    line, entries = _line(key, order, (rank, part)), index.get(value)
    if added:
        if entries is None:
            entries = index[value] = Entries(PackedLines(), order)
        entries.lines.add(line)
    elif entries is not None:
        entries.lines.discard(line)
        if not entries.lines:
            del index[value]


def _key(address: str) -> str:
    """Give the start of the lines for an address. It is ASCII, and its only tab is at its end."""
    return f"{family(address)!a}\t"


def _line(key: str, order: _Order, entry: Entry) -> str:
    return f"{key}{order.write(entry[0])} {entry[1].removeprefix(OWN)}"
