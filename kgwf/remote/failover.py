"""Calls whichever of several servers of one store answers, and repeats what is safe to repeat."""

import copy
import os
import socket
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any, TypeVar
from uuid import uuid4

from kgwf.backend import is_repeatable
from kgwf.errors import DataError
from kgwf.operations.methods import OPERATIONS
from kgwf.remote.connection import Connections, Line
from kgwf.remote.problems import ServerError, UnreachableError
from kgwf.text import doubt
from kgwf.values.file_search import files_in
from kgwf.values.files import File

R = TypeVar("R")

PATIENCE_SECONDS = 30.0  # for which a call is repeated, from its first failure
PROBE_SECONDS = 1.0  # a server that has not answered by then is asked whether it is alive
_SILENT_PROBES = 2  # it has so many times as long to say so
_PAUSE_SECONDS = 0.1


@dataclass
class _Choice:
    """What all callers know of the servers."""

    number: int = 0  # of the one to ask
    waiting: dict[Line, tuple[int, float]] = field(default_factory=dict)  # for whom, since when
    watcher: int | None = None  # the process in which a thread watches these
    lock: threading.Lock = field(default_factory=threading.Lock)


class Failover(Connections):
    """Stays with one server until it fails, and then turns to the next."""

    def __init__(self, urls: Sequence[str], token: str | None, *, repeats: bool = True) -> None:
        if not urls:
            raise DataError("give the URL of at least one server")
        super().__init__(urls[0], token)
        self._servers = [Connections(url, token) for url in urls]
        self._choice, self._repeats = _Choice(), repeats

    def acting_for(self, name: str) -> Connections:
        acting = copy.copy(self)
        acting._servers = [server.acting_for(name) for server in self._servers]
        return acting

    @property
    def current(self) -> Connections:
        return self._servers[self._choice.number]

    def turn_from(self, server: Connections, failing_since: float) -> bool:
        if server is self.current:
            self._choice.number = (self._choice.number + 1) % len(self._servers)
        return self._repeats and monotonic() < failing_since + PATIENCE_SECONDS

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        key: str | None = None,
        line: Line | None = None,
    ) -> Any:
        operation, attempts = OPERATIONS.get(name), 0
        is_in_doubt = False  # whether an attempt may have taken effect
        if operation and operation.kind == "command" and key is None:
            key = uuid4().hex

        def send(server: Connections, line: Line) -> Any:
            nonlocal attempts, is_in_doubt
            attempts += 1
            if attempts > 1:  # another leader knows nothing of the uploads
                for file in {file.id: file for file in files_in(arguments) if file.is_new}.values():
                    server.upload(file, line)
            try:
                return server.call(name, arguments, key, line)
            except ServerError as error:
                is_in_doubt = is_in_doubt or doubt.is_in_doubt(error)
                raise

        try:
            return self._repeat(send, line, is_safe=operation is None or is_repeatable(operation))
        except ServerError as error:
            if not is_in_doubt or error.is_fault or not operation or operation.kind == "view":
                raise
            # The last failure alone may say that nothing was sent, and the key may be this call's.
            kind = ServerError if isinstance(error, UnreachableError) else type(error)
            its_key = key if operation.kind == "command" else None
            raise kind(doubt.after_attempt(error, its_key)) from None

    def stream(
        self, name: str, arguments: Mapping[str, Any], line: Line | None = None
    ) -> Generator[str, None, None]:
        return self._repeat(lambda server, line: server.stream(name, arguments, line), line)

    def download(self, id: Any, line: Line | None = None) -> Generator[bytes, None, None]:
        return self._repeat(lambda server, line: server.download(id, line), line)

    def upload(self, file: File, line: Line | None = None) -> None:
        self._repeat(lambda server, line: server.upload(file, line), line)

    def _repeat(
        self, send: Callable[[Connections, Line], R], line: Line | None, *, is_safe: bool = True
    ) -> R:
        line, since, failures = line or Line(), None, 0
        while True:
            server = self._servers[number := self._choice.number]
            try:
                with self._watched(line, number):
                    return send(server, line)
            except ServerError as error:
                since, failures = since or monotonic(), failures + 1
                if line.is_cut or error.is_fault or not self.turn_from(server, since):
                    raise
                if not (is_safe or isinstance(error, UnreachableError)):
                    raise
            if failures % len(self._servers) == 0:
                sleep(_PAUSE_SECONDS)

    @contextmanager
    def _watched(self, line: Line, number: int) -> Iterator[None]:
        choice = self._choice
        if choice.watcher not in (None, os.getpid()):  # this is a forked child
            choice.lock, choice.waiting, choice.watcher = threading.Lock(), {}, None
        with choice.lock:
            choice.waiting[line] = number, monotonic()
            if choice.watcher is None:
                choice.watcher = os.getpid()
                threading.Thread(target=self._watch, name="kgwf-probe", daemon=True).start()
        try:
            yield
        finally:
            with choice.lock:
                del choice.waiting[line]

    def _watch(self) -> None:
        """End the calls to a server that is paused or cut off. A live one may take any time."""
        choice = self._choice
        while True:
            self._closed.wait(PROBE_SECONDS / 2)
            with choice.lock:
                if not choice.waiting or self._closed.is_set():
                    choice.watcher = None
                    return
                long_ago = monotonic() - PROBE_SECONDS
                slow = {number for number, since in choice.waiting.values() if since < long_ago}
            for number in slow:
                if self._servers[number].is_silent(_SILENT_PROBES * PROBE_SECONDS):
                    self._abandon(number)

    def _abandon(self, number: int) -> None:
        with self._choice.lock:
            for line, (its, _) in self._choice.waiting.items():
                if its == number and (waiting := line.socket):
                    with suppress(OSError):
                        waiting.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        for server in self._servers:
            server.close()
