"""Knows who needs the content of each file, and deletes what no one needs.

Content is *held* by each case or record whose quads name it; the commit that names it says so in
the graph of files. Until that commit it is *pinned*, in memory, by a command or by an upload.
"""

import re
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from kgwf import limits
from kgwf.errors import DataError, StoreError
from kgwf.store import Delta, Store
from kgwf.store.content import Content
from kgwf.values import Iri, decode
from kgwf.values.files import MARK, File, check_size, verified
from kgwf.vocab import CASE, FILE, FILE_GRAPH, KNOWLEDGE, REQUEST_GRAPH, SPEC, WF

# A file's JSON form begins like this, however often it has been quoted.
_NAMED = re.compile(rf'{MARK}\\*",\\*"id\\*":\\*"([0-9a-f]{{64}})')
_BY_CASE, _BY_RECORD = WF + "fileOf", WF + "fileKeptFor"


@dataclass(eq=False)
class Upload:
    """Content that someone has sent ahead of the command that names it."""

    sender: str | None
    until: datetime
    once: bool  # it is for one command, even if that is refused
    pins: bool = True


class Files:
    def __init__(
        self,
        store: Store,
        content: Content,
        lock: AbstractContextManager[Any],
        now: Callable[[], datetime],
    ) -> None:
        self.content = content
        self._store, self._lock, self._now = store, lock, now
        self._pins: Counter[str] = Counter()
        self._uploads: dict[str, list[Upload]] = {}
        self._pinning = threading.Lock()  # for both, and for deleting

    @contextmanager
    def attached(self, files: Sequence[File], sender: str | None = None) -> Iterator[None]:
        """Put new files' content on disk, and keep that of all of them while a command runs."""
        ids, accepted = [file.id for file in files], False
        for file in files:
            check_size(file)
        self._store.sync()  # refuses if it is closed, when another process may have it
        with self._pinning:
            self._pins.update(ids)
        try:
            for file in {file.id: file for file in files if file.is_new}.values():
                self.content.put(file.id, file.chunks())
            yield
            accepted = True
        finally:
            with self._pinning:
                self._pins -= Counter(ids)
            self.used({file.id for file in files if not file.is_new}, sender, accepted=accepted)
            self.sweep(ids)

    def require(self, file: File) -> None:
        """Refuse a file that names content which is not here."""
        if not (self.is_needed(file.id, pins=file.is_new) and self._has(file)):
            raise DataError(
                f"the store has no content of {file.size:,} bytes with the id {file.id} of "
                f"{file.name!r:.100}. Give the file with its content, or upload it again."
            )

    def _has(self, file: File) -> bool:
        return self.content.size(file.id) == file.size

    def upload(self, file: File, sender: str | None, *, once: bool) -> File:
        """Keep a file's content for a command that is to come, and return its reference."""
        self.expire()
        with self.attached([file]), self._pinning:
            until = self._now() + timedelta(minutes=limits.UPLOAD_MINUTES)
            self._uploads.setdefault(file.id, []).append(Upload(sender, until, once))
        return file.reference()

    def used(self, ids: Iterable[str], sender: str | None, *, accepted: bool = True) -> None:
        """Take the pin off one upload of each content, now that its command is over."""
        with self._pinning:
            for id in ids:
                for upload in self._uploads.get(id, ()):
                    if upload.sender == sender and upload.pins and (accepted or upload.once):
                        upload.pins = False
                        if upload.once:
                            self._uploads[id].remove(upload)
                        break

    def expire(self) -> None:
        """Forget the uploads whose time is up, with content that no command has named."""
        now = self._now()
        with self._pinning:
            over = [
                id
                for id, uploads in self._uploads.items()
                if not uploads or uploads[0].until <= now
            ]
            for id in over:
                if left := [upload for upload in self._uploads.pop(id) if upload.until > now]:
                    self._uploads[id] = left
        self.sweep(over)

    def forget_uploads(self) -> None:
        """Forget every upload, since another leader may delete its content."""
        with self._pinning:
            self._uploads.clear()

    def was_sent_by(self, id: str, sender: str) -> bool:
        return any(u.sender == sender and u.until > self._now() for u in self._uploads.get(id, ()))

    def is_needed(self, id: str, *, pins: bool = True) -> bool:
        """Tell whether content is held or uploaded, or with `pins` is part of a running command."""
        pinned = (pins and id in self._pins) or any(u.pins for u in self._uploads.get(id, ()))
        return pinned or bool(self._store.match(FILE + id, None, None, FILE_GRAPH))

    def read(self, id: str) -> Generator[bytes, None, None]:
        """Give content in pieces, checked against its hash."""
        return verified(id, self.content.read(id))

    def problem(self, id: str) -> str | None:
        """Read all of some content, and say what is wrong with it."""
        try:
            deque(self.read(id), 0)
        except StoreError:
            return "missing" if self.content.size(id) is None else "altered"
        return None

    def cases(self, id: str) -> list[Iri]:
        """List the cases that hold some content."""
        quads = self._store.match(FILE + id, _BY_CASE, None, FILE_GRAPH)
        return sorted(Iri(str(decode(quad.object))) for quad in quads)

    def of_case(self, case_id: str) -> list[str]:
        """List the content that a case holds."""
        quads = self._store.match(None, _BY_CASE, Iri(CASE + case_id), FILE_GRAPH)
        return [_id_of(quad) for quad in quads]

    def holdings(self, deltas: Iterable[Delta]) -> list[Delta]:
        """Give what a commit must add so that it holds the content that it names."""
        lines: set[str] = set()
        for delta in deltas:
            said = (*delta.added, *delta.lasting)
            # Few lines have the mark's capital, which is far quicker to look for than a word.
            for line in said if "F" in "".join(said) else ():
                if "F" in line and MARK in line and _holds(delta.graph):
                    holder = f"<{_BY_RECORD}> {line.partition(' ')[0]}"
                    if delta.graph.startswith(CASE):
                        holder = f"<{_BY_CASE}> <{delta.graph!s}>"
                    # Any text can look like a file, and then there may be nothing to hold.
                    ids = [id for id in _NAMED.findall(line) if self.content.size(id) is not None]
                    lines.update(f"<{FILE}{id}> {holder}" for id in ids)
        return [Delta(FILE_GRAPH, lines, exact=False)] if lines else []

    def release(self, case_id: str) -> list[Delta]:
        """Give what ends the holdings of a case that is being removed."""
        lines = [f"<{FILE}{id}> <{_BY_CASE}> <{CASE}{case_id}>" for id in self.of_case(case_id)]
        return [Delta(FILE_GRAPH, removed=lines, exact=False)] if lines else []

    def release_records(self) -> tuple[list[Delta], list[str]]:
        """Give what ends the holdings of records that have gone or changed, and their content."""
        gone = [
            quad
            for quad in self._store.match(None, _BY_RECORD, None, FILE_GRAPH)
            if not any(
                _id_of(quad) in str(said.object)
                for said in self._store.match(str(decode(quad.object)), None, None, None)
            )
        ]
        lines = [str(quad.triple) for quad in gone]
        return [Delta(FILE_GRAPH, removed=lines, exact=False)] * bool(gone), [*map(_id_of, gone)]

    def sweep(self, ids: Iterable[str], *, strictly: bool = False) -> None:
        """Delete whatever of this content no one needs. What ended a holding must be on disk.

        Unless `strictly`, a failure leaves the content for a later sweep.
        """
        with suppress(*() if strictly else (StoreError,)):
            for id in set(ids):
                with self._lock:  # so that no commit turns a pin into a holding meanwhile
                    if self._store.failed or self.is_needed(id):
                        continue
                    with self._pinning:
                        if id not in self._pins:
                            self.content.delete(id)


def _holds(graph: str) -> bool:
    """Tell whether a graph's files count. A remembered answer only repeats those of a case."""
    return graph != REQUEST_GRAPH and not graph.startswith((KNOWLEDGE, SPEC))


def _id_of(quad: Any) -> str:
    return str(quad.subject.value).removeprefix(FILE)
