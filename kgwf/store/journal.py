"""Keeps the redo journal (write-ahead log). A commit is durable once it is written here.

Commits are numbered. `journal-N` holds those after commit N; a checkpoint begins a new file, and
deletes the older ones when Oxigraph has flushed all that they hold.
"""

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from kgwf.store import journal_format
from kgwf.store.files import sync_file, sync_folder
from kgwf.store.folder import damaged

_log = logging.getLogger("kgwf.store")
# O_DSYNC makes a commit one system call, not two. Outside Linux it is missing, or promises less.
_SYNCED_WRITES = os.O_DSYNC if sys.platform == "linux" else 0
_FIRST_RESERVE, _LARGEST_RESERVE = 2**14, 2**20


def create(folder: Path, base: int) -> Path:
    path = folder / f"journal-{base:012}"
    path.touch()
    return path


class Journal:
    """The journal's files.

    Call `recover` first. `add` needs the caller's lock; the other methods are safe on any thread.
    """

    def __init__(self, folder: Path, durable: bool) -> None:
        self._folder = folder
        self._durable = durable
        names = (path.name.removeprefix("journal-") for path in folder.glob("journal-*"))
        self.bases = sorted(int(name) for name in names if name.isdecimal())
        if not self.bases:
            raise damaged(folder, "its journal is missing")
        self.last = self.synced = self.bases[0]
        self.size = 0  # of the frames in the newest file
        self._reserved = 0
        self._waiting: deque[bytes] = deque()
        self._writing = threading.Lock()
        self._descriptor = -1
        self._broken = False
        # Called with the last commit of the file before and after each write.
        self.before_write: Callable[[int, int], None] | None = None

    def _path(self, base: int) -> Path:
        return self._folder / f"journal-{base:012}"

    def recover(self, known: int) -> Iterator[bytes]:
        """Yield each frame's payload. It is an error if the journal ends before commit `known`."""
        for base in self.bases:
            path = self._path(base)
            data = path.read_bytes()
            try:
                frames, self.size = journal_format.unpack(data)
            except ValueError as error:
                raise damaged(path, str(error)) from None
            for frame in (journal_format.Frame(base, base, b""), *frames):
                if frame.before != self.last:
                    raise damaged(path, f"it lacks the commits that follow number {self.last}")
                self.last = self.synced = frame.last
                yield frame.payload
        if self.last < known:
            raise damaged(path, f"it ends at commit {self.last}, but {known} was acknowledged")
        if data.count(0, self.size) != len(data) - self.size:
            _log.warning("%s: dropped a torn record that follows commit %d", path, self.last)
        self._open(path)
        if data:
            os.ftruncate(self._descriptor, self.size)
            self._sync_file()  # a killed process may have written it and not synced it

    def _open(self, path: Path) -> None:
        flags = os.O_WRONLY | getattr(os, "O_BINARY", 0) | (_SYNCED_WRITES if self._durable else 0)
        self._descriptor = os.open(path, flags)
        os.lseek(self._descriptor, self.size, os.SEEK_SET)
        self._reserved = self.size

    def _sync_file(self) -> None:
        if self._durable:
            sync_file(self._descriptor)

    def add(self, payload: bytes) -> int:
        self.last += 1
        self._waiting.append(payload)
        return self.last

    def sync(self, ticket: int) -> None:
        """Wait until a commit is on disk.

        The first thread to arrive writes for all that wait (group commit).
        """
        with self._writing:
            if ticket <= self.synced:
                return
            if self._broken:
                raise OSError("an earlier write to the journal did not finish")
            self._broken = True  # stays set if anything interrupts this write
            count = len(self._waiting)
            payload = b"".join([self._waiting.popleft() for _ in range(count)])
            if self.before_write:
                self.before_write(self.synced, self.synced + count)
            self._write(journal_format.pack(self.synced, self.synced + count, payload))
            self.synced += count
            self._broken = False

    def _write(self, frame: bytes) -> None:
        end = self.size + len(frame)
        grows = end > self._reserved and self._durable and len(frame) < _LARGEST_RESERVE
        if grows:
            # Writing over zeros changes no metadata, which halves the time that a sync takes.
            frame += bytes(min(max(self.size, _FIRST_RESERVE), _LARGEST_RESERVE))
            self._reserved = self.size + len(frame)
        try:
            written = os.write(self._descriptor, frame)
            while written < len(frame):
                written += os.write(self._descriptor, frame[written:])
            if not _SYNCED_WRITES:
                self._sync_file()
        except OSError:
            os.ftruncate(self._descriptor, self.size)  # a refused commit must not come back
            raise
        if grows:
            os.lseek(self._descriptor, end, os.SEEK_SET)
        self.size = end

    def rotate(self) -> int:
        """Send later commits to a new file, and return the last one of the old files."""
        with self._writing:
            if self.synced > self.bases[-1]:
                path = create(self._folder, self.synced)
                if self._durable:
                    sync_folder(self._folder)
                self.bases.append(self.synced)
                os.close(self._descriptor)
                self._descriptor, self.size = -1, 0
                self._open(path)
            return self.synced

    def cut(self) -> None:
        """Delete all files but the newest, oldest first so that a crash leaves no gap."""
        while len(self.bases) > 1:
            self._path(self.bases.pop(0)).unlink()
            if self._durable:
                sync_folder(self._folder)

    def close(self) -> None:
        with self._writing:
            self._broken = True
            if self._descriptor >= 0:
                os.close(self._descriptor)
                self._descriptor = -1
