"""Keeps the content of files and the private documents in the database, for all processes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from secrets import randbits

from kgwf.errors import StoreError, UnavailableError
from kgwf.store.postgres.tables import DURABLY, Tables

_PART_BYTES = 2**20
_FILE_BYTES = 2**26  # stands for the time that deleting a large file may take
_DEPOSED = "Another process has taken over as the leader. Try again."


class DatabaseContent:
    """Keeps each content in rows of a mebibyte. `epoch` gives the leader's, or else raises."""

    def __init__(self, tables: Tables, epoch: Callable[[], str]) -> None:
        self._tables, self._epoch = tables, epoch

    def put(self, id: str, chunks: Iterable[bytes]) -> None:
        key, connections = [self._tables.id, id], self._tables.connections
        self._tables.rows("SELECT")  # which replaces connections that have been closed
        with connections.using(_FILE_BYTES) as connection, connection.transaction():
            # If this process is paused here, others wait for this content only so long.
            connection.execute("SET LOCAL idle_in_transaction_session_timeout = '30s'")
            connection.execute(f"SELECT pg_advisory_xact_lock(hashtext(%s)), {DURABLY}", [id])
            connection.execute("DELETE FROM kgwf_files WHERE store = %s AND id = %s", key)
            for start, part in _parts(chunks):
                connections.extend(connection, len(part))
                statement = "INSERT INTO kgwf_files VALUES (%s, %s, %s, %s)"
                connection.execute(statement, [*key, start, part])

    def read(self, id: str, offset: int = 0) -> Iterator[bytes]:
        start = offset - offset % _PART_BYTES
        statement = "SELECT content FROM kgwf_files WHERE store = %s AND id = %s AND start = %s"
        while rows := self._tables.rows(statement, [self._tables.id, id, start], _PART_BYTES):
            part = rows[0][0]
            if piece := part[max(offset - start, 0) :]:
                yield piece
            if len(part) < _PART_BYTES:
                return
            start += _PART_BYTES
        if self.size(id) is None:
            raise StoreError(f"The file {id} is not in {self._tables.connections.shown}.")

    def size(self, id: str) -> int | None:
        statement = "SELECT sum(length(content)) FROM kgwf_files WHERE store = %s AND id = %s"
        size: int | None = self._tables.rows(statement, [self._tables.id, id])[0][0]
        return size

    def delete(self, id: str) -> None:
        """Delete content. A deposed leader cannot know whether it is needed, and is refused."""
        store = self._tables.id
        if not self._tables.rows(
            "WITH led AS (SELECT FROM kgwf_stores WHERE id = %s AND epoch = %s), gone AS "
            "(DELETE FROM kgwf_files WHERE store = %s AND id = %s AND EXISTS (SELECT FROM led)) "
            f"SELECT 1 FROM led WHERE {DURABLY}",
            [store, self._epoch(), store, id],
            _FILE_BYTES,
        ):
            raise UnavailableError(_DEPOSED)

    def ids(self) -> list[str]:
        statement = "SELECT id FROM kgwf_files WHERE store = %s AND start = 0"
        return sorted(id for (id,) in self._tables.rows(statement, [self._tables.id], _FILE_BYTES))


def _parts(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Cut content into whole parts and a shorter last one, which may be empty."""
    start, rest = 0, bytearray()
    for chunk in chunks:
        rest += chunk
        while len(rest) >= _PART_BYTES:
            yield start, bytes(rest[:_PART_BYTES])
            del rest[:_PART_BYTES]
            start += _PART_BYTES
    yield start, bytes(rest)


class DatabasePrivate:
    """Keeps the documents in memory too, and reads them again when the store's row says so."""

    def __init__(self, tables: Tables, epoch: Callable[[], str]) -> None:
        self._tables, self._epoch = tables, epoch
        self._lock = threading.Lock()
        self._version = -1
        self._documents: dict[str, bytes] = {}

    def read(self, name: str) -> bytes | None:
        return self._documents.get(name)

    def follow(self, version: int) -> None:
        if version != self._version:
            with self._lock:
                statement = "SELECT name, content FROM kgwf_documents WHERE store = %s"
                self._documents = dict(self._tables.rows(statement, [self._tables.id]))
                self._version = version

    def write(self, name: str, content: bytes) -> None:
        with self._lock:
            if not self._tables.rows(
                "WITH led AS (UPDATE kgwf_stores SET documents = %s "
                f"WHERE id = %s AND epoch = %s AND {DURABLY} RETURNING id) "
                "INSERT INTO kgwf_documents SELECT id, %s, %s FROM led "
                "ON CONFLICT (store, name) DO UPDATE SET content = excluded.content RETURNING 1",
                # A counter could come back to an old value, in a database that has lost commits.
                [randbits(62), self._tables.id, self._epoch(), name, content],
                len(content),
            ):
                raise UnavailableError(_DEPOSED)
            self._documents, self._version = self._documents | {name: content}, -1

    def place(self, name: str) -> str:
        return f"{name} in the table kgwf_documents of {self._tables.connections.shown}"
