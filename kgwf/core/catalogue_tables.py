"""Writes and reads the tables of the catalogue, in SQLite."""

import json
from array import array
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain
from sqlite3 import Connection
from typing import Any, NamedTuple

from kgwf.case.parts import short
from kgwf.case.state import Case
from kgwf.core import catalogue_rows as rows
from kgwf.core.catalogue_rows import Shelf
from kgwf.values import Iri
from kgwf.vocab import ITEM

LAYOUT = 4  # a file of another layout is built again
_ROWS = 100  # of one INSERT
_FEW = 300  # so many rows are quicker to sort than to look for in an ordered index

SCHEMA = """
CREATE TABLE reached (serial INTEGER);
CREATE TABLE unsure (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE shelves (id INTEGER PRIMARY KEY, kind, workflow, version, status, task, path,
    audience, code, basis, size DEFAULT 0, timers DEFAULT 0);
CREATE TABLE cases (number INTEGER PRIMARY KEY, id TEXT UNIQUE, shelf INTEGER, serial INTEGER,
    key TEXT, timers INTEGER, terms BLOB, at INTEGER);
CREATE INDEX cases_launched ON cases (shelf, number);
CREATE INDEX cases_updated ON cases (shelf, serial);
CREATE INDEX cases_at ON cases (at);
CREATE INDEX cases_key ON cases (shelf, key, number);
CREATE TABLE terms (term INTEGER, number INTEGER, PRIMARY KEY (term, number)) WITHOUT ROWID;
CREATE TABLE parts (number INTEGER, id TEXT, shelf INTEGER, rank INTEGER, since TEXT, due INTEGER,
    PRIMARY KEY (number, id)) WITHOUT ROWID;
CREATE INDEX parts_priority ON parts (shelf, rank, since);
CREATE INDEX parts_id ON parts (id);
CREATE INDEX parts_age ON parts (shelf, since);
CREATE INDEX parts_due ON parts (shelf, due, since);
CREATE TABLE checkpoints (id TEXT, step INTEGER, at INTEGER, serial INTEGER, receipt_hash TEXT,
    state_hash TEXT, state TEXT, PRIMARY KEY (id, step));
CREATE TRIGGER case_in AFTER INSERT ON cases BEGIN
    UPDATE shelves SET size = size + 1, timers = timers + new.timers WHERE id = new.shelf; END;
CREATE TRIGGER case_out AFTER DELETE ON cases BEGIN
    UPDATE shelves SET size = size - 1, timers = timers - old.timers WHERE id = old.shelf; END;
CREATE TRIGGER part_in AFTER INSERT ON parts BEGIN
    UPDATE shelves SET size = size + 1 WHERE id = new.shelf; END;
CREATE TRIGGER part_out AFTER DELETE ON parts BEGIN
    UPDATE shelves SET size = size - 1 WHERE id = old.shelf; END;
"""

# The columns of each order. Each has the index that is named after its table and itself.
ORDERS = {
    "cases": {"launched": ("number",), "updated": ("serial",), "key": ("key", "number")},
    "parts": {"priority": ("rank", "since"), "age": ("since",), "due": ("due", "since")},
}
_IN = "IN (SELECT value FROM json_each(?))"


class Search(NamedTuple):
    """Which rows are wanted, and in what order."""

    table: str
    order: str
    descending: bool = False
    shelves: Collection[Shelf] = ()
    terms: Sequence[Collection[int]] = ()  # the case has one term of each collection
    due: tuple[int, int] | None = None  # from, and before
    cases: Collection[str] | None = None  # the ids of the only cases to look at
    working: Collection[Shelf] = ()  # besides `cases`, those with an item on one of these


class Count(NamedTuple):
    size: int
    timers: int


@lru_cache(4096)
def _id(shelf: Shelf) -> int:
    return rows.digest(json.dumps(shelf))


def write(
    db: Connection, changed: Iterable[tuple[str, Case | None, Collection[Iri] | None]]
) -> None:
    """Write each case, with those of its parts that are named or else all. None removes it."""
    batch = list(changed)
    query = f"SELECT id, number, terms, shelf, timers FROM cases WHERE id {_IN}"
    stored = {id: row for id, *row in db.execute(query, (_json(each[0] for each in batch),))}
    shelves: set[Shelf] = set()
    cases: list[tuple[Any, ...]] = []
    moved: list[tuple[Any, ...]] = []  # cases that stay on their shelves
    parts: list[tuple[Any, ...]] = []
    terms: list[tuple[int, int]] = []
    dropped: list[int] = []  # the numbers of cases whose rows go
    emptied: list[int] = []  # and of those whose parts go
    for id, case, touched in batch:
        new, old = rows.terms_of(case) if case else set(), set()
        if row := stored.get(id):
            number, old = row[0], set(array("q", row[1]))
            if case is None or rows.number_of(case) != number:  # its key may have been used again
                gone, old, touched = old, set(), None
            else:
                gone = old - new
            for term in gone:
                db.execute("DELETE FROM terms WHERE term = ? AND number = ?", (term, number))
            if touched is None:
                emptied.append(number)
            else:
                ids = [(number, str(part)) for part in touched]
                db.executemany("DELETE FROM parts WHERE number = ? AND id = ?", ids)
        if case is None:
            dropped += row[:1] if row else ()
            db.execute("DELETE FROM checkpoints WHERE id = ?", (id,))
            continue
        number, shelf = rows.number_of(case), rows.case_shelf(case)
        packed, at = array("q", new).tobytes(), rows.microseconds(case.updated_at)
        if row and (row[0], row[2], row[3]) == (number, _id(shelf), len(case.timers)):
            moved.append((case.serial, packed, at, number))
        else:
            dropped += row[:1] if row else ()
            key = str(case.root.facts.get("launchKey", ""))
            shelves.add(shelf)
            cases.append((number, id, _id(shelf), case.serial, key, len(case.timers), packed, at))
        terms += ((term, number) for term in new - old)
        for part in rows.part_rows(case, touched if row else None):
            shelves.add(part.shelf)
            parts.append((number, str(part.id), _id(part.shelf), *part[2:]))
    db.execute(f"DELETE FROM cases WHERE number {_IN}", (_json(dropped),))
    db.execute(f"DELETE FROM parts WHERE number {_IN}", (_json(emptied),))
    db.executemany("UPDATE cases SET serial = ?, terms = ?, at = ? WHERE number = ?", moved)
    described = [(_id(shelf), *map(str, shelf)) for shelf in shelves]
    db.executemany("INSERT OR IGNORE INTO shelves VALUES (?,?,?,?,?,?,?,?,?,?,0,0)", described)
    _insert(db, "cases", cases)
    _insert(db, "parts", parts)
    _insert(db, "terms", terms)
    db.execute("DELETE FROM shelves WHERE size = 0")


def _insert(db: Connection, table: str, found: Sequence[tuple[Any, ...]]) -> None:
    """Insert many rows at a time, as a statement with a trigger copies each page it changes."""
    for start in range(0, len(found), _ROWS):
        some = found[start : start + _ROWS]
        places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        db.execute(f"INSERT INTO {table} VALUES {places}", [*chain.from_iterable(some)])


def shelves(db: Connection, kind: str) -> dict[Shelf, Count]:
    found = db.execute("SELECT * FROM shelves WHERE kind = ?", (kind,))
    return {Shelf(*row[1:-2]): Count(*row[-2:]) for row in found}


def page(db: Connection, search: Search, start: int, size: int) -> list[tuple[Any, ...]]:
    """Return some rows, each as the columns of its order and then its id.

    SQLite leaves each shelf as soon as its next row would come after the page.
    """
    columns = ORDERS[search.table][search.order]
    order = ", ".join(column + " DESC" * search.descending for column in columns)
    source, values = _source(db, search, search.order)
    query = f"SELECT {', '.join(columns)}, id FROM {source} ORDER BY {order} LIMIT ? OFFSET ?"
    return db.execute(query, (*values, size, start)).fetchall()


def updated_since(db: Connection, since: datetime, most: int) -> list[str]:
    """Return the ids of cases whose last step is at this time or later."""
    found = db.execute(
        "SELECT id FROM cases WHERE at >= ? LIMIT ?", (rows.microseconds(since), most)
    )
    return [id for (id,) in found]


def ids_from(db: Connection, prefix: str, kinds: Collection[str]) -> list[str]:
    """Return a few ids of cases, open items or incidents that begin with these digits."""
    found: list[str] = []
    for table, start in (("cases", prefix), ("parts", ITEM + prefix)):
        query = (
            f"SELECT {table}.id FROM {table} CROSS JOIN shelves ON shelves.id = shelf "
            f"WHERE {table}.id >= ? AND {table}.id < ? AND kind {_IN} LIMIT 3"
        )
        found += (short(id) for (id,) in db.execute(query, (start, start + "g", _json(kinds))))
    return found


def count(db: Connection, search: Search) -> int:
    if search.terms or search.due or search.cases is not None:
        source, values = _source(db, search, "due" if search.due else search.order)
        return int(db.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0])
    query = f"SELECT total(size) FROM shelves WHERE id {_IN}"
    return int(db.execute(query, (_json(map(_id, search.shelves)),)).fetchone()[0])


def _source(db: Connection, search: Search, index: str) -> tuple[str, list[Any]]:
    """Choose where to read: at the few cases that can fit, or else along an ordered index."""
    table, tests = search.table, [f"shelf {_IN}"]
    values: list[Any] = [_json(map(_id, search.shelves))]
    if search.due:
        tests.append("due >= ? AND due < ?")
        values += search.due
        probe = f"SELECT 1 FROM parts INDEXED BY parts_due WHERE {' AND '.join(tests)}"
        if not db.execute(f"{probe} LIMIT 1 OFFSET {_FEW}", values).fetchone():
            index = "due"
    numbers: list[Any] | None = None
    if search.cases is not None:
        query = f"SELECT number FROM cases WHERE id {_IN}"
        numbers = db.execute(query, (_json(search.cases),)).fetchall()
        working = _json(map(_id, search.working))
        query = f"SELECT number FROM parts INDEXED BY parts_age WHERE shelf {_IN} LIMIT {_FEW}"
        if len(found := db.execute(query, (working,)).fetchall()) < _FEW:
            numbers += found
        else:
            its = f"SELECT 1 FROM parts WHERE parts.number = cases.number AND +parts.shelf {_IN}"
            tests.append(f"(+number {_IN} OR EXISTS ({its}))")
            values += _json(n for (n,) in numbers), working
            numbers = None
    for terms in search.terms:
        fits = f"FROM terms WHERE term IN ({', '.join(map(str, terms))})"
        tests.append(f"EXISTS (SELECT 1 {fits} AND terms.number = {table}.number)")
        if numbers is None:
            found = db.execute(f"SELECT number {fits} LIMIT {_FEW}").fetchall()
            numbers = found if len(found) < _FEW else None
    where = " AND ".join(tests)
    if numbers is None:
        return f"{table} INDEXED BY {table}_{index} WHERE {where}", values
    # The plus keeps SQLite from using the indexes of shelves.
    return f"{table} WHERE +{where} AND number {_IN}", [*values, _json(n for (n,) in numbers)]


def _json(values: Iterable[Any]) -> str:
    return json.dumps(list(values))
