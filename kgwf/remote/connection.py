"""Calls over HTTP connections that are kept alive. It never goes through a proxy."""

import codecs
import copy
import io
import json
import os
import selectors
import socket
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from time import monotonic
from types import SimpleNamespace
from typing import Any, cast
from urllib.parse import quote, urlencode, urlsplit

from kgwf.core.codec import freeze, thaw
from kgwf.errors import DataError, KgwfError, StoreError
from kgwf.operations.methods import OPERATIONS
from kgwf.remote import problems
from kgwf.remote.problems import ACT_AS, TYPED, ServerError, UnreachableError
from kgwf.system import tracing
from kgwf.text import doubt
from kgwf.values.files import CHUNK_BYTES, File, check_size, verified

CONNECT_SECONDS = 10
_IDLE_SECONDS = 30  # well before the server would close it, maybe just as a command is sent


class Line:
    """Lets one thread end a call in which another waits. A signal handler may use it."""

    def __init__(self) -> None:
        self.socket: socket.socket | None = None
        self.is_cut = False

    def cut(self) -> None:
        self.is_cut = True
        if waiting := self.socket:
            with suppress(OSError):
                waiting.shutdown(socket.SHUT_RDWR)


class Connections:
    """Threads may share it: each call has a connection to itself."""

    def __init__(self, url: str, token: str | None) -> None:
        try:
            parts = urlsplit(url)
            self.is_secure = parts.scheme == "https"
            self.address = parts.hostname or "", parts.port or (443 if self.is_secure else 80)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
            if parts.query or parts.username or not (url.isascii() and url.isprintable()):
                raise ValueError
        except (ValueError, AttributeError, TypeError):
            # Not quoted: it may be a sign-in link, with a token in it.
            raise DataError("a server's URL looks like http://127.0.0.1:8000") from None
        self.url, self._prefix = url.rstrip("/"), parts.path.rstrip("/")
        self._kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._headers = {"Content-Type": TYPED}
        if token:
            if not (token.isascii() and token.strip().isprintable()):
                raise DataError("that is not a token; `kgwf add-token` makes one")
            self._headers["Authorization"] = f"Bearer {token.strip()}"
        self._idle: list[tuple[HTTPConnection, float, int]] = []
        self._closed = threading.Event()

    def acting_for(self, name: str) -> "Connections":
        """Give the same connections, for calls in someone's name."""
        acting = copy.copy(self)
        acting._headers = self._headers | {ACT_AS: quote(name, safe="")}
        return acting

    @property
    def current(self) -> "Connections":
        """The connections to the server that is to be asked next."""
        return self

    def turn_from(self, server: "Connections", failing_since: float) -> bool:
        """Note that a server has failed, and tell whether to try again."""
        return False

    def is_silent(self, seconds: float) -> bool:
        """Tell whether the server lets that time pass without a sign of life."""
        probe = self._kind(*self.address, timeout=seconds)
        try:
            probe.request("GET", f"{self._prefix}/health/live")
            probe.getresponse().close()
        except ConnectionError:  # one that is stopping still answers what it has begun
            return False
        except (OSError, HTTPException):
            return True
        finally:
            probe.close()
        return False

    def request(self, name: str, arguments: Mapping[str, Any]) -> bytes:
        """Write a call for a connection of the caller's own, which the server then closes."""
        body = json.dumps(freeze(arguments))
        headers = {"Host": urlsplit(self.url).netloc, "Connection": "close", **self._headers}
        lines = [f"POST {self._prefix}/api/{name} HTTP/1.1", f"Content-Length: {len(body)}"]
        return "\r\n".join([*lines, *map(": ".join, headers.items()), "", body]).encode()

    def result(self, answer: bytes) -> Any:
        """Read the whole answer to a `request`."""
        received = SimpleNamespace(makefile=lambda _: io.BytesIO(answer))
        try:
            with HTTPResponse(cast(socket.socket, received)) as response:
                response.begin()
                if response.status != 200:
                    raise self._refusal(response)
                return self._thawed(response)
        except (ConnectionError, HTTPException) as error:
            raise self.lost(error) from None

    def unreachable(self, error: Exception) -> ServerError:
        return UnreachableError(
            f"cannot reach {self.url}: {_cause(error)}. Is `kgwf serve` running there?"
        )

    def lost(self, error: Exception) -> ServerError:
        return ServerError(
            f"the connection to {self.url} was lost ({_cause(error)}). If this was a command, "
            f"it may have run: {doubt.ADVICE}"
        )

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        key: str | None = None,
        line: Line | None = None,
    ) -> Any:
        with self._exchange(name, arguments, key, line or Line()) as response:
            return self._thawed(response)

    def _thawed(self, response: HTTPResponse) -> Any:
        if response.headers.get_content_type() != TYPED:
            raise self._stranger(response)
        return thaw(json.loads(response.read()))

    def stream(
        self, name: str, arguments: Mapping[str, Any], line: Line | None = None
    ) -> Generator[str, None, None]:
        def pieces() -> Generator[str, None, None]:
            decoder = codecs.getincrementaldecoder("utf-8")()
            with self._exchange(name, arguments, None, line or Line()) as response:
                yield ""
                while piece := response.read(2**16):
                    yield decoder.decode(piece)

        begun = pieces()
        next(begun)  # a refusal comes now, and not with the first piece
        return begun

    def download(self, id: Any, line: Line | None = None) -> Generator[bytes, None, None]:
        """Give the content of a file in pieces, checked against its hash."""

        def pieces() -> Generator[bytes, None, None]:
            with self._exchange("file_chunks", {"id": id}, None, line or Line()) as response:
                yield b""
                yield from verified(id, iter(lambda: response.read(CHUNK_BYTES), b""))

        begun = pieces()
        next(begun)
        return begun

    def upload(self, file: File, line: Line | None = None) -> None:
        """Send a file's content, for the one command that follows."""
        check_size(file)
        query = urlencode({"name": "file", "once": "true"})  # the command gives its real name
        with self._exchange(f"upload?{query}", file, None, line or Line()) as response:
            response.read()

    @contextmanager
    def _exchange(
        self, name: str, arguments: Mapping[str, Any] | File, key: str | None, line: Line
    ) -> Iterator[HTTPResponse]:
        if self._closed.is_set():
            raise StoreError(f"The connection to {self.url} is closed.")
        headers = self._headers | ({} if key is None else {"Idempotency-Key": json.dumps(key)})
        headers |= tracing.headers()
        if isinstance(arguments, File):
            body: bytes | Iterator[bytes] = arguments.chunks()
            headers |= {
                "Content-Type": "application/octet-stream",
                "Content-Length": str(arguments.size),
            }
        else:
            body = json.dumps(freeze(arguments)).encode()
        connection, response = self._take(), None
        try:
            line.socket = connection.sock
            if line.is_cut:
                line.cut()
            # The server may have refused before the body's end.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("POST", f"{self._prefix}/api/{name}", body, headers)
            response = connection.getresponse()
            if response.status != 200:
                raise self._refusal(response)
            yield response
        except KgwfError:  # one that says that time is up is an OSError too
            raise
        except (OSError, HTTPException) as error:
            response, lost = None, self.lost(error)
            is_job = name in OPERATIONS and OPERATIONS[name].kind == "job"
            raise (doubt.without_key(lost) if is_job else lost) from None
        finally:
            line.socket = None
            if response and response.isclosed() and connection.sock and not line.is_cut:
                self._idle.append((connection, monotonic(), os.getpid()))
            else:
                connection.close()
            if self._closed.is_set():
                self.close()

    def _take(self) -> HTTPConnection:
        with suppress(IndexError):
            while True:
                connection, since, process = self._idle.pop()
                # On one that came through a fork, a process could read the answer to another.
                usable = process == os.getpid() and monotonic() - since < _IDLE_SECONDS
                if usable and not _has_ended(connection):
                    return connection
                connection.close()
        try:
            connection = self._kind(*self.address, timeout=CONNECT_SECONDS)
            connection.connect()
        except (OSError, UnicodeError, HTTPException) as error:
            raise self.unreachable(error) from None
        connection.sock.settimeout(None)  # a job takes as long as it takes
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def _refusal(self, response: HTTPResponse) -> KgwfError:
        error: KgwfError = self._stranger(response)
        if response.headers.get_content_type() == problems.MEDIA_TYPE:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                error = problems.error_of(json.loads(response.read()))
        if isinstance(error, ServerError):
            error.is_fault = response.status not in (502, 503, 504)
        # Also from a proxy, it is the data's fault, and sending it again cannot help.
        return DataError(str(error)) if response.status == 413 else error

    def _stranger(self, response: HTTPResponse) -> ServerError:
        status = f"{response.status} {response.reason}"
        return ServerError(f"{self.url} does not answer as kgwf does, but with {status!r:.80}")

    def close(self) -> None:
        self._closed.set()
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()


def _has_ended(connection: HTTPConnection) -> bool:
    """Tell whether an idle connection was closed, which is all that it can have to read."""
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error or type(error).__name__)
