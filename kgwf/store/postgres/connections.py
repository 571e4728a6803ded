"""Connects to PostgreSQL, with a deadline on each use and no password in any message."""

import os
import re
import socket
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import generators
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult

from kgwf import limits
from kgwf.errors import DataError, StoreError, UnavailableError

_FORM = (
    "the journal's URL looks like postgresql://USER:PASSWORD@HOST:5432/DATABASE?store=NAME, with "
    "any of @ / ? # % in the password percent-encoded"
)
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,63}")
_BYTES_A_SECOND = 2**20  # the slowest transfer that is waited for
_LOOK_SECONDS = 0.2
_IDLE = 8  # connections that are kept
_FINE = psycopg.pq.ExecStatus.COMMAND_OK


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A connection that prepares statements, if it is sure to keep its session."""

    _names: dict[bytes, bytes] | None = None  # of the prepared statements

    def begin(self) -> None:
        # A pooler may give each transaction another session, so it makes up a process id.
        if self.execute("SELECT pg_backend_pid()").fetchone() == (self.pgconn.backend_pid,):
            self.prepare_threshold, self._names = 2, {}

    def send(self, statement: bytes, types: Sequence[int], values: Sequence[bytes]) -> None:
        """Send a statement with binary values, and do not wait for its answer."""
        libpq, names, binary = self.pgconn, self._names, [1] * len(values)
        if names is None:
            return libpq.send_query_params(statement, values, types, binary)
        if not (name := names.get(statement)):
            name = b"kgwf_%d" % len(names)
            _check(libpq.prepare(name, statement, types))
            names[statement] = name
        return libpq.send_query_prepared(name, values, binary)

    def count(self) -> int:
        """Wait for the answer, and give the number of rows that were written."""
        results = self.wait(generators.execute(self.pgconn))
        for result in results:
            _check(result)
        return results[0].command_tuples or 0


def _check(result: PGresult) -> None:
    if result.status != _FINE:
        if not result.error_field(psycopg.pq.DiagnosticField.SQLSTATE):
            raise psycopg.OperationalError(result.get_error_message())
        raise psycopg.errors.error_from_result(result)


class Connections:
    """The connections to one store's database. Threads may share it."""

    def __init__(self, url: object) -> None:
        self.store, self._settings = _parse(url)
        shown = {key: self._settings.get(key) for key in ("host", "port", "dbname")}
        port = f":{shown['port']}" if shown["port"] else ""
        self.shown = f"postgresql://{shown['host'] or ''}{port}/{shown['dbname'] or ''}"
        self.shown += f"?store={self.store}"
        self._idle: list[Connection] = []
        self._has_connected = False
        self._deadlines: dict[Connection, float] = {}
        self._watching = threading.Lock()  # so that no socket is cut once it has been closed
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="kgwf-deadlines", daemon=True).start()

    @contextmanager
    def using(self, size: int = 0) -> Iterator[Connection]:
        """Lend a connection, for as long as a statement that carries so many bytes may take."""
        connection = None
        try:
            connection = self._take(size)
            yield connection
        except psycopg.Error as error:
            raise self._reworded(error, connection) from None
        finally:
            if connection:
                self._give_back(connection)

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    def insert(
        self, statement: bytes, types: Sequence[int], values: Sequence[bytes]
    ) -> Generator[None, None, bool]:
        """Run an INSERT with binary values, and tell whether it has added a row.

        This is the way of each commit, so it goes straight to libpq. It yields once the statement
        is sent, so that the caller can do other work while the database does this.
        """
        connection, size = None, sum(map(len, values))
        try:
            connection = self._take(size)
            connection.send(statement, types, values)
            self._drop(connection)  # as the caller's time does not count
            yield
            self.extend(connection, size)
            return connection.count() == 1
        except psycopg.errors.UniqueViolation:
            return False
        except psycopg.Error as error:
            raise self._reworded(error, connection) from None
        finally:
            if connection:
                self._give_back(connection)

    def _reworded(self, error: psycopg.Error, connection: Connection | None) -> StoreError:
        if not isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
            return StoreError(f"The journal {self.shown} cannot be used: {self._cause(error)}.")
        is_overdue = connection is not None and connection not in self._deadlines
        if connection:  # even a sound one, such as to a standby
            self._drop(connection)
        self._close_idle()  # they are likely to have gone the same way
        cause = "it did not answer in time" if is_overdue else self._cause(error)
        if not self._has_connected:
            return UnavailableError(
                f"The database of the journal {self.shown} gives no connection: {cause}. Check "
                "that it is running, and the URL's host, database, user and password."
            )
        return UnavailableError(f"The database of the journal {self.shown} is away: {cause}.")

    def extend(self, connection: Connection, size: int) -> None:
        """Give a lent connection the time for another statement."""
        self._deadlines[connection] = monotonic() + limits.DATABASE_SECONDS + size / _BYTES_A_SECOND

    def rows(self, statement: str, values: Sequence[Any] = (), size: int = 0) -> list[Any]:
        """Run a statement that may be repeated, as a transaction of its own, and give its rows."""
        if self._idle:  # which the database may have closed meanwhile
            began = monotonic()
            try:
                return self._rows(statement, values, size)
            except UnavailableError:
                if monotonic() - began > limits.DATABASE_SECONDS:
                    raise
        return self._rows(statement, values, size)

    def _rows(self, statement: str, values: Sequence[Any], size: int) -> list[Any]:
        with self.using(size) as connection:
            cursor = connection.execute(statement, values, binary=True)
            return cursor.fetchall() if cursor.description else []

    def _take(self, size: int) -> Connection:
        if self._closed.is_set():
            raise StoreError(f"The journal {self.shown} is closed.")
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        self.extend(connection, size)
        return connection

    def _connect(self) -> Connection:
        connection = Connection.connect(**self._settings, autocommit=True, prepare_threshold=None)
        try:
            self.extend(connection, 0)
            connection.begin()
        except BaseException:
            self._drop(connection)
            connection.close()
            raise
        self._has_connected = True
        return connection

    def _give_back(self, connection: Connection) -> None:
        with self._watching:
            in_time = self._deadlines.pop(connection, None) is not None
        is_idle = connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE
        if in_time and is_idle and len(self._idle) < _IDLE and not self._closed.is_set():
            self._idle.append(connection)
        else:
            connection.close()

    def _drop(self, connection: Connection) -> None:
        with self._watching:
            self._deadlines.pop(connection, None)

    def _watch(self) -> None:
        """Cut each connection whose answer is overdue. TCP would wait for many minutes."""
        while not self._closed.wait(_LOOK_SECONDS):
            with self._watching:
                for connection, deadline in self._deadlines.copy().items():
                    if deadline < monotonic():
                        del self._deadlines[connection]
                        with suppress(OSError, psycopg.Error):
                            _cut(connection)

    def _cause(self, error: psycopg.Error) -> str:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        for key in ("password", "sslpassword"):
            if secret := self._settings.get(key):
                cause = cause.replace(secret, "***")
        return cause

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        self._closed.set()
        self._close_idle()


def _cut(connection: Connection) -> None:
    with socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)


def _parse(url: object) -> tuple[str, dict[str, Any]]:
    """Split a URL into the store's name and libpq's settings. No error quotes any of it."""
    if not isinstance(url, str) or not url.startswith(("postgresql://", "postgres://")):
        raise DataError(_FORM)
    start, _, query = url.partition("?")
    authority = start.split("/")[2]
    if url.count("@") != authority.count("@") or url.count("@") > 1:
        raise DataError(_FORM)  # libpq would take a part of the password for the host
    fields = [field for field in query.split("&") if field]
    names = [unquote(field[6:]) for field in fields if field.startswith("store=")]
    others = "&".join(field for field in fields if not field.startswith("store="))
    if len(names) > 1 or not all(map(_NAME.fullmatch, names)):
        raise DataError(
            "`store=` in the journal's URL is one name of up to 63 of A-Z a-z 0-9 _ . -"
        )
    try:
        settings = conninfo_to_dict(f"{start}?{others}" if others else start)
    except (psycopg.Error, ValueError):
        raise DataError(_FORM) from None
    if not re.fullmatch(r"[0-9,]*", str(settings.get("port", ""))):
        raise DataError(_FORM)
    defaults = {
        "connect_timeout": limits.DATABASE_SECONDS,
        "application_name": "kgwf",
        "target_session_attrs": "read-write",
    }
    return names[0] if names else "default", defaults | settings
