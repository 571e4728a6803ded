"""Runs served queries on a copy of the store, in a process that can be killed while cases go on."""

import json
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from kgwf import limits
from kgwf.core.codec import freeze, thaw
from kgwf.core.core import Core
from kgwf.errors import QueryError, StoreError
from kgwf.formats import results
from kgwf.remote.problems import RequestError, error_of
from kgwf.server.leaving import LOOK_SECONDS, client
from kgwf.services.knowledge_history import When, moment
from kgwf.services.periods import Period
from kgwf.store import Result, damage
from kgwf.system.child import Child, StoppedError

_SMALL_BYTES = 2**20


class Answer(NamedTuple):
    content: Any
    format: str | None


class Queries:
    def __init__(self, core: Core) -> None:
        self._core = core
        # On the store's own file system, a copy is made of hard links.
        self._folder = core.store.directory / ".queries"
        shutil.rmtree(self._folder, ignore_errors=True)  # left by a crash
        self._admitted = threading.Semaphore(limits.QUERIES_AT_ONCE + limits.QUERIES_WAITING)
        self._running = threading.Semaphore(limits.QUERIES_AT_ONCE)
        self._idle: list[Child] = []
        self._all: set[Child] = set()
        self._closed = False

    def answer(
        self,
        query: str,
        formats: Mapping[str, str] | None,
        parameters: Mapping[str, Any] | None = None,
        at: str | None = None,
        dataset: Mapping[str, list[str]] | None = None,
        knowledge_at: When | None = None,
    ) -> Answer:
        """Run a query, and return its result.

        `formats` gives a format for each kind of result, or for "any". Without it the result is
        rows.
        """
        if formats and "any" in formats:  # a wrong one is refused before any long work
            results.render(Result("ask"), formats["any"])
        job: dict[str, Any] = {"formats": formats, "dataset": dataset or {}}
        with self._turn(), self._scratch() as scratch:
            if at is None:
                store, copy = self._core.store, scratch / "graph"
                period = Period(self._core, query, parameters)
                period.text()  # a wrong query is refused before the copy is made
                if knowledge_at is not None:
                    job["then"] = freeze(moment(store, knowledge_at, "`knowledge_at`"))
                store.backup(copy)
                job |= {"copy": str(copy), "text": period.text()}
            else:  # loading a snapshot takes time and memory, so it counts towards the limits
                job |= {"repository": str(self._core.snapshots), "scratch": str(scratch)}
                job["asked"] = freeze([query, parameters, at, knowledge_at])
            reply = self._ask(job)
        if "problem" in reply:
            error = error_of(reply["problem"])
            if at is None:  # it has read the store's own files, through hard links
                damage.note(self._core.store.directory, error)
            raise error
        return Answer(thaw(reply["content"]), reply["format"])

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._admitted.acquire(blocking=False):
            raise RequestError(
                "Too many queries are waiting. Try again in a moment.", 429, {"retry-after": "1"}
            )
        try:
            while not self._running.acquire(timeout=LOOK_SECONDS):
                client().check()
            try:
                client().check()
                yield
            finally:
                self._running.release()
        finally:
            self._admitted.release()

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        try:
            self._folder.mkdir(exist_ok=True)
            folder = tempfile.mkdtemp(dir=self._folder)
        except OSError as error:
            raise StoreError(f"{self._folder} cannot be written: {error.strerror}.") from None
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _ask(self, job: dict[str, Any]) -> Any:
        job["result_bytes"] = limits.RESULT_BYTES
        child, keep = self._child(), False
        try:
            with client().stopping_with(child.kill):
                line, _ = child.ask(job, seconds=limits.QUERY_SECONDS, memory=limits.QUERY_BYTES)
            # One is kept for the next query, unless a large answer or a snapshot has made it grow.
            wanted = not (self._idle or self._closed or child.killed)
            keep = wanted and len(line) < _SMALL_BYTES and "copy" in job
            return json.loads(line)
        except StoppedError as stopped:
            timed_out = stopped.timed_out
        finally:
            if keep:
                self._idle.append(child)
            else:
                self._end(child)
        if self._closed:
            raise StoreError("The server is stopping.")
        client().check()
        remedy = "Make it narrower" + (
            "." if "copy" in job else "; or, if the snapshot is large, restore it and ask there."
        )
        if timed_out:
            raise QueryError(
                f"The query was stopped at the time limit of {limits.QUERY_SECONDS} seconds. "
                f"{remedy}"
            )
        raise QueryError(
            f"The query was stopped: it needs more than {limits.QUERY_BYTES // 2**20:,} MiB of "
            f"memory, or has crashed. {remedy}"
        )

    def _child(self) -> Child:
        if self._closed:
            raise StoreError("The server is stopping.")
        with suppress(IndexError):
            return self._idle.pop()
        self._all.add(child := Child("kgwf.server.query_process"))
        return child

    def _end(self, child: Child) -> None:
        self._all.discard(child)
        child.stop()

    def close(self) -> None:
        self._closed = True
        for child in list(self._all):
            child.kill()
        while self._idle:
            self._end(self._idle.pop())
