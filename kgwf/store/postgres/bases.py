"""Writes and reads bases. A base is all of a store's quads as of one frame.

A new copy starts from the base, so the frames before it can be deleted.
"""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pyoxigraph as ox
from zstandard import ZstdError, compress, decompress

from kgwf.errors import StoreError, UnavailableError
from kgwf.store.database import merge_files
from kgwf.store.postgres.tables import DURABLY, OF_A_STORE, Frame, State, Tables

_log = logging.getLogger("kgwf.store.shared")
_PART_BYTES = 2**24  # about as much as a part can be
_ALL_BYTES = 2**30  # stands for the time that deleting many rows may take


class Base(NamedTuple):
    id: str
    parts: int
    size: int


def dump(scratch: Path) -> Iterator[bytes]:
    """Yield the N-Quads of a copy that was set aside, in parts.

    They go through a file, since only then does Oxigraph let other threads run, such as the one
    that renews the lease.
    """
    merge_files(scratch / "graph")
    ox.Store.read_only(str(scratch / "graph")).dump(scratch / "dump", ox.RdfFormat.N_QUADS)
    with (scratch / "dump").open("rb") as file:
        while chunk := file.read(_PART_BYTES):
            yield chunk + file.readline()


def write(tables: Tables, nquads: Iterable[bytes]) -> Base:
    """Write the parts of a base, which counts only once it is published."""
    id, parts, size = uuid4().hex, 0, 0
    for chunk in nquads:
        content = compress(chunk, 1)
        statement = "INSERT INTO kgwf_bases VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
        tables.rows(statement, [tables.id, id, parts, content], len(content))
        parts, size = parts + 1, size + len(chunk)
    return Base(id, parts, size)


def publish(tables: Tables, epoch: str, base: Base, last: Frame, *, purge: bool) -> State:
    """Make a base as of that frame current, and delete the one before it with its frames.

    The frames between the two stay for followers that lag, unless `purge` is set.
    """
    old = tables.state()
    if not tables.rows(
        "UPDATE kgwf_stores SET base = %s, base_parts = %s, base_bytes = %s, base_number = %s, "
        "base_hash = %s, base_total = %s, purges = %s "
        f"WHERE id = %s AND epoch = %s AND {DURABLY} "
        "AND %s = (SELECT count(*) FROM kgwf_bases WHERE store = %s AND base = %s) RETURNING 1",
        [
            *(base.id, base.parts, base.size, last.number, last.hash, last.total),
            *(old.purges + purge, tables.id, epoch, base.parts, tables.id, base.id),
        ],
    ):
        raise UnavailableError("Another process has taken over as the leader. Try again.")
    through = last.number if purge else old.base_number
    # This locks no row that a commit needs. A later leader's base is never among the deleted.
    tables.rows(
        "WITH frames AS (DELETE FROM kgwf_frames WHERE store = %s AND number <= %s) "
        "DELETE FROM kgwf_bases WHERE store = %s AND base <> %s "
        "AND EXISTS (SELECT FROM kgwf_stores WHERE id = %s AND epoch = %s)",
        [tables.id, through, tables.id, base.id, tables.id, epoch],
        _ALL_BYTES,
    )
    return tables.state()


def vacuum(tables: Tables) -> None:
    """Have PostgreSQL free the deleted rows now, rather than in its own time."""
    try:
        with tables.connections.using(_ALL_BYTES) as connection:
            connection.execute(f"VACUUM (TRUNCATE false) {', '.join(OF_A_STORE)}")
    except StoreError as error:
        _log.warning("Deleted rows are left to autovacuum. %s", error)


def read(tables: Tables, state: State) -> Iterator[bytes]:
    """Give the N-Quads of the base that the state names."""
    statement = "SELECT content FROM kgwf_bases WHERE store = %s AND base = %s AND part = %s"
    for part in range(state.base_parts):
        rows = tables.rows(statement, [tables.id, state.base, part], _PART_BYTES)
        if not rows and tables.state().base != state.base:
            raise UnavailableError("The journal was trimmed while this copy was being built.")
        try:
            chunk = decompress(rows[0][0])
        except (IndexError, ZstdError):
            raise damaged(tables, f"part {part} of its base is missing or altered") from None
        yield chunk


def damaged(tables: Tables, cause: str) -> StoreError:
    return StoreError(
        f"The journal {tables.connections.shown} is damaged: {cause}. Restore the database, or "
        "move a restored snapshot into it."
    )
