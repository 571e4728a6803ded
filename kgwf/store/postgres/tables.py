"""Defines the tables of the journal, and the statements on its frames and its lease.

Each write is one statement that names the writer's epoch, so a deposed leader can change nothing,
and a paused process holds no lock that another needs.
"""

from collections.abc import Generator
from hashlib import sha256
from typing import NamedTuple
from uuid import uuid4

from kgwf.errors import StoreError
from kgwf.store.postgres.connections import Connections

FORMAT = 3  # of the tables, which is not that of the store in them
FETCH_BYTES = 2 * 2**20  # of the frames that are read at once, unless one is larger

# A database that is set to lose commits in a crash is overruled, and a stricter one is obeyed.
_DURABLY = """CASE WHEN current_setting('synchronous_commit') = 'off'
    THEN set_config('synchronous_commit', 'on', true) ELSE '' END"""
DURABLY = f"{_DURABLY} IS NOT NULL"

_SCHEMA = f"""
SELECT pg_advisory_xact_lock(1801942886);
CREATE TABLE IF NOT EXISTS kgwf_format (format integer PRIMARY KEY);
INSERT INTO kgwf_format SELECT {FORMAT} WHERE NOT EXISTS (SELECT FROM kgwf_format);
CREATE TABLE IF NOT EXISTS kgwf_stores (
    name text PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE,
    epoch text NOT NULL DEFAULT '', expires timestamptz NOT NULL DEFAULT '-infinity',
    address text NOT NULL DEFAULT '',
    base text NOT NULL DEFAULT '', base_parts integer NOT NULL DEFAULT 0,
    base_number bigint NOT NULL DEFAULT 0, base_hash bytea NOT NULL DEFAULT '',
    base_bytes bigint NOT NULL DEFAULT 0, base_total bigint NOT NULL DEFAULT 0,
    purges integer NOT NULL DEFAULT 0, documents bigint NOT NULL DEFAULT 0,
    leaving boolean NOT NULL DEFAULT false,
    UNIQUE (id, epoch)
) WITH (fillfactor = 50);
CREATE TABLE IF NOT EXISTS kgwf_frames (
    store text COLLATE "C", number bigint, epoch text NOT NULL, previous bytea NOT NULL,
    hash bytea NOT NULL, total bigint NOT NULL, payload bytea NOT NULL,
    PRIMARY KEY (store, number)
) WITH (toast_tuple_target = 8160);
ALTER TABLE kgwf_frames ALTER payload SET STORAGE EXTERNAL;
CREATE TABLE IF NOT EXISTS kgwf_bases (
    store text, base text, part integer, content bytea NOT NULL, PRIMARY KEY (store, base, part)
);
ALTER TABLE kgwf_bases ALTER content SET STORAGE EXTERNAL;
CREATE TABLE IF NOT EXISTS kgwf_files (
    store text, id text, start bigint, content bytea NOT NULL, PRIMARY KEY (store, id, start)
);
ALTER TABLE kgwf_files ALTER content SET STORAGE EXTERNAL;
CREATE TABLE IF NOT EXISTS kgwf_documents (
    store text, name text, content bytea NOT NULL, PRIMARY KEY (store, name)
);
"""
# A commit updates no row, as a row's dead versions pile up while a backup runs. Its lock is at odds
# only with a change of the epoch, so a new leader waits for a commit that is under way.
_ADD = "INSERT INTO kgwf_frames SELECT $1, $2, $3, $4, $5, $6, $7 FROM kgwf_stores s"
_LEADS = f"s.id = $1 AND s.epoch = $3 AND {DURABLY}"
_FOLLOWS = "f.store = $1 AND f.number = $2 - 1 AND f.hash = $4"
_COMMIT = f"{_ADD}, kgwf_frames f WHERE {_LEADS} AND {_FOLLOWS} FOR KEY SHARE OF s".encode()
_COMMIT_AFTER_BASE = (
    f"{_ADD} WHERE {_LEADS} AND base_number = $2 - 1 AND base_hash = $4 FOR KEY SHARE".encode()
)
_TYPES = (25, 20, 25, 17, 17, 20, 17)  # text, bigint and bytea
_MOVE_OUT = (
    "run `kgwf move --from URL` for each store with the kgwf that made them, drop the tables "
    "kgwf_*, and run `kgwf move --to URL` with this one"
)
OF_A_STORE = ("kgwf_frames", "kgwf_bases", "kgwf_files", "kgwf_documents")


class State(NamedTuple):
    """A store's lease, the head of its journal, and its base."""

    id: str
    epoch: str  # of the leader, and never used twice
    is_led: bool  # the lease has not expired, by the database's clock
    address: str  # of the leader
    head: int
    hash: bytes
    total: int  # as in the last frame
    base: str
    base_parts: int
    base_number: int
    base_hash: bytes
    base_bytes: int
    base_total: int
    purges: int  # raised by compacting, after which each copy is built again
    documents: int  # another one after each change to a private document
    leaving: bool  # it is being moved to a folder


_LAST = "(SELECT {} FROM kgwf_frames WHERE store = id ORDER BY number DESC LIMIT 1)"
_DERIVED = {
    "is_led": "expires > clock_timestamp()",
    "head": f"coalesce({_LAST.format('number')}, base_number)",
    "hash": f"coalesce({_LAST.format('hash')}, base_hash)",
    "total": f"coalesce({_LAST.format('total')}, base_total)",
}
_STATE = ", ".join(_DERIVED.get(field, field) for field in State._fields)
_UNTIL = "clock_timestamp() + make_interval(secs => %s)"


class Frame(NamedTuple):
    """The commits that waited together."""

    number: int
    epoch: str
    previous: bytes
    hash: bytes
    total: int  # the bytes of all frames so far, before compression
    payload: bytes  # see `packing`


def chained(previous: bytes, epoch: str, payload: bytes) -> bytes:
    digest = sha256(previous + epoch.encode())
    digest.update(payload)
    return digest.digest()


def prepare(connections: Connections) -> None:
    """Make the tables if they are not there, and refuse those of another format."""
    if not connections.rows("SELECT to_regclass('kgwf_format') IS NOT NULL")[0][0]:
        with connections.using(size=2**24) as connection:
            connection.execute(_SCHEMA)  # several statements in one text are one transaction
    if (found := connections.rows("SELECT max(format) FROM kgwf_format")[0][0]) != FORMAT:
        raise StoreError(
            f"The tables of {connections.shown} have format {found}, from another kgwf. "
            f"This one reads format {FORMAT}: {'upgrade kgwf' if found > FORMAT else _MOVE_OUT}."
        )


def find(connections: Connections) -> State | None:
    rows = connections.rows(
        f"SELECT {_STATE} FROM kgwf_stores WHERE name = %s", [connections.store]
    )
    return State(*rows[0]) if rows else None


def create(connections: Connections) -> None:
    connections.rows(
        f"INSERT INTO kgwf_stores (name, id) SELECT %s, %s WHERE {DURABLY} ON CONFLICT DO NOTHING",
        [connections.store, uuid4().hex],
    )


class GoneError(StoreError):
    """The database has ceased to hold the store."""


class Tables:
    """The rows of one store."""

    def __init__(self, connections: Connections, id: str) -> None:
        self.connections, self.id, self.rows = connections, id, connections.rows
        self._key = id.encode()

    def state(self) -> State:
        if rows := self.rows(f"SELECT {_STATE} FROM kgwf_stores WHERE id = %s", [self.id]):
            return State(*rows[0])
        raise GoneError(
            f"The store has gone from {self.connections.shown}: it was moved, replaced or deleted."
        )

    def frames(self, after: int, most: int) -> list[Frame]:
        """Give the next frames, up to `FETCH_BYTES` and at least one if there is any."""
        totals = self.rows(
            "SELECT number, total, length(payload) FROM kgwf_frames "
            "WHERE store = %s AND number > %s ORDER BY number LIMIT %s",
            [self.id, after, most],
        )
        wanted = [row for row in totals if row[1] - totals[0][1] < FETCH_BYTES]
        rows = self.rows(
            f"SELECT {', '.join(Frame._fields)} FROM kgwf_frames "
            "WHERE store = %s AND number > %s AND number <= %s ORDER BY number",
            [self.id, after, wanted[-1][0] if wanted else 0],
            sum(row[2] for row in wanted),
        )
        return [Frame(*row) for row in rows]

    def commit(self, frame: Frame) -> Generator[None, None, bool]:
        """Add a frame, and tell whether the journal has it.

        It yields where it would wait for the database, and may be repeated.
        """
        number, epoch, previous, hash, total, payload = frame
        values = [self._key, number.to_bytes(8), epoch.encode(), previous, hash]
        values += total.to_bytes(8), payload
        for statement in (_COMMIT, _COMMIT_AFTER_BASE):
            if (yield from self.connections.insert(statement, _TYPES, values)):
                return True
        there = "SELECT 1 FROM kgwf_frames WHERE store = %s AND number = %s AND hash = %s"
        # An earlier try may have added it. The lock makes this wait for the disk and the standbys.
        return bool(self.rows(f"{there} AND {DURABLY} FOR KEY SHARE", [self.id, number, hash]))

    def take(self, epoch: str, seconds: float, address: str, instead_of: str) -> State | None:
        """Take the lease if it has expired, or is that of the given epoch."""
        taken = self._update(
            f"epoch = %s, expires = {_UNTIL}, address = %s",
            "(expires <= clock_timestamp() OR epoch IN (%s, %s))",
            [epoch, seconds, address, epoch, instead_of],
        )
        # That statement does not see a frame for which it has waited.
        return state if taken and (state := self.state()).epoch == epoch else None

    def renew(self, epoch: str, seconds: float, address: str) -> State | None:
        return self._update(
            f"expires = {_UNTIL}, address = %s", "epoch = %s", [seconds, address, epoch]
        )

    def release(self, epoch: str) -> None:
        self._update("epoch = '', expires = '-infinity', address = ''", "epoch = %s", [epoch])

    def leave(self, epoch: str) -> bool:
        """Keep all others from leading, for good."""
        return bool(self._update("leaving = true", "epoch = %s", [epoch]))

    def _update(self, changes: str, condition: str, values: list[object]) -> State | None:
        rows = self.rows(
            f"UPDATE kgwf_stores SET {changes} WHERE {condition} AND id = %s AND {DURABLY} "
            f"RETURNING {_STATE}",
            [*values, self.id],
        )
        return State(*rows[0]) if rows else None

    def delete(self) -> None:
        """Delete the store with all that it has."""
        each = ", ".join(f"{t}_ AS (DELETE FROM {t} WHERE store = %s)" for t in OF_A_STORE)
        statement = f"WITH {each} DELETE FROM kgwf_stores WHERE id = %s"
        self.rows(statement, [self.id] * (len(OF_A_STORE) + 1), 2**30)
