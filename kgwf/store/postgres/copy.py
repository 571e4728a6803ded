"""Keeps a local folder in step with the journal in PostgreSQL.

The folder is an ordinary store, with one commit for each frame, and holds nothing that the database
has not committed. Two files make it a copy: `.journal` names the store that it follows, and
`.position` has the hash of its last frame, by which it can tell that the database has forked.
"""

import logging
import shutil
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from kgwf.errors import ConflictError, StoreError, StoreLockedError
from kgwf.store import damage, forking
from kgwf.store.backlog import Delta
from kgwf.store.database import Database
from kgwf.store.files import checked_line, checked_text, replace_file, sync_file
from kgwf.store.folder import COPY_MARK, Folder
from kgwf.store.generations import build, store_errors
from kgwf.store.postgres import bases, packing
from kgwf.store.postgres.tables import Frame, State, Tables, chained
from kgwf.store.store import Store

_log = logging.getLogger("kgwf.store.shared")
POSITION = ".position"
_FRAMES_AT_ONCE = 500
_UNSAVED_BYTES = 2**20  # more would be copied about in memory, and hold up the commits meanwhile
_FAULTS = {
    "unknown": "it is new, or its place in the journal is not known",
    "forked": "the database has lost commits",
    "compacted": "the store was compacted",
    "trimmed": "the journal no longer reaches back to it",
}


class Caches(Protocol):
    """What an engine keeps in memory about a copy."""

    def guard(self, *, long: bool = False) -> AbstractContextManager[object]:
        """Keep commands and reads of the caches away, and with `long` work on the archive too."""
        return nullcontext()

    def absorb(self, deltas: Sequence[Delta]) -> None:
        """Take in commits that another process has made."""
        return

    def forget(self, *, rebuilt: bool) -> None:
        """Drop what may hold commits that the copy does not have."""
        return

    def change_role(self) -> None:
        """Get ready to lead or to follow."""
        return

    def resume(self) -> None:
        """Note that work goes on after the loss of a leader or of the database."""
        return

    def warm(self, *, lists: bool) -> bool:
        """Read a part of what a leader needs, also for `lists`. Tell whether there may be more."""
        return False


class _NoCaches(Caches):
    """Stands in until there is an engine."""


def read_mark(directory: Path) -> tuple[str, str] | None:
    """Give the ids of the store that a folder is a copy of, and of the folder itself."""
    try:
        store, _, own = (directory / COPY_MARK).read_text("ascii").strip().partition(" ")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        return "", ""
    return (store, own) if len(store) == len(own) == 32 else ("", "")


def write_mark(directory: Path, store: str) -> None:
    replace_file(directory / COPY_MARK, f"{store} {uuid4().hex}\n".encode())


def has_own_journal(directory: Path) -> ConflictError:
    return ConflictError(
        f"{directory} is a store with a journal of its own. Leave out --journal and $KGWF_JOURNAL, "
        "name a new folder, or move it into the database with `kgwf move --to URL`."
    )


def position_line(number: int, purges: int, hash: bytes) -> bytes:
    return checked_line(f"{number} {purges} {hash.hex()}".encode())


class LocalCopy(Store):
    """A store that takes its commits from the database. One thread at a time may advance it."""

    is_shared = True

    def __init__(self, directory: Path, tables: Tables) -> None:
        self.tables = tables
        self.caches: Caches = _NoCaches()
        self._hashes: dict[int, bytes] = {}  # of the frames since the last local write
        self._purges = -1
        self._unsaved = 0  # bytes of the frames since the last `save`
        self._unapplied: tuple[Frame, bytes, Sequence[Delta]] | None = None  # but committed
        self._applying = threading.Lock()
        directory = Path(directory).expanduser().resolve()
        with store_errors(directory, "opened"):
            self._adopt(directory)
            if damage.is_marked(directory):
                Folder.empty_copy(directory)
                (directory / damage.DAMAGE_MARK).unlink()
                _log.warning("The copy in %s is built again, as it was damaged.", directory)
            try:
                super().__init__(directory)
            except StoreLockedError:
                raise
            except StoreError as error:
                _log.warning("The copy in %s is built again. %s", directory, error)
                Folder.empty_copy(directory)
                (directory / damage.DAMAGE_MARK).unlink(missing_ok=True)
                super().__init__(directory)
            self._read_position()

    def _adopt(self, directory: Path) -> None:
        """Make the folder a copy of this store, unless it holds another."""
        mark, shown = read_mark(directory), self.tables.connections.shown
        if mark and mark[0] == self.tables.id:
            return
        if mark and mark[0]:
            raise ConflictError(
                f"{directory} is a copy of another store than {shown}. Check the URL, or name a "
                "new folder."
            )
        folder = Folder(directory, copy=True)
        try:
            if folder.generation and not mark:
                raise has_own_journal(directory)
            write_mark(directory, self.tables.id)
        finally:
            folder.release()

    def _open(self, database: Database | None) -> None:
        super()._open(database)
        self._writer.journal.before_write = self._note_position

    @property
    def head(self) -> int:
        """The number of the copy's last frame."""
        return self._writer.journal.last

    def _read_position(self) -> None:
        if not self.head:  # a folder that was emptied is there too, but lacks the base's quads
            return
        with suppress(FileNotFoundError):
            for line in (self.directory / POSITION).read_bytes().splitlines(keepends=True):
                if text := checked_text(line):
                    number, purges, hash = text.split(" ")
                    if int(number) == self.head:
                        self._hashes, self._purges = {self.head: bytes.fromhex(hash)}, int(purges)

    def _note_position(self, *numbers: int) -> None:
        """Write down the hashes of the frames at which a crash may now leave the folder."""
        known = [(n, self._hashes[n]) for n in numbers if n in self._hashes]
        lines = [position_line(n, self._purges, hash) for n, hash in known]
        path = self.directory / POSITION
        with path.open("r+b" if path.exists() else "wb") as file:
            file.write(b"".join(lines).ljust(256, b"\n"))  # within a sector, so never torn
            file.flush()
            sync_file(file.fileno())
        for number in [number for number in self._hashes.copy() if number < numbers[0]]:
            self._hashes.pop(number, None)

    def _apply(self, frame: Frame, payload: bytes, deltas: Sequence[Delta]) -> None:
        """Add a frame that the database has committed."""
        self._hashes[frame.number] = frame.hash
        Store._current(self).append(deltas, payload)
        self._unsaved += len(payload)

    def save(self) -> None:
        """Write the frames to the folder's journal, if enough have gathered."""
        if self._unsaved >= _UNSAVED_BYTES:
            self._unsaved, writer = 0, self._writer
            writer.sync(writer.journal.last)

    def apply_committed(self) -> None:
        """Add the leader's last frame, if that was put off. Every use of the copy calls this."""
        if self._unapplied and not forking.is_child():
            with self._applying:
                try:
                    if self._unapplied:
                        self._apply(*self._unapplied)
                        self._unapplied = None
                except BaseException as error:
                    if not isinstance(error, StoreError):  # the copy may or may not have it
                        self._writer.fail(error)
                    raise

    def close(self) -> None:
        with suppress(StoreError):  # the next to open the copy reads that frame again
            self.apply_committed()
        super().close()

    def catch_up(self, state: State, *, may_rebuild: bool) -> bool:
        """Apply the frames up to that state. Give False if that would take building it again."""
        while (fault := self._follow(state)) is not None:
            if not may_rebuild:
                return False
            state = self.tables.state()
            _log.info("The copy in %s is being built, since %s.", self.directory, _FAULTS[fault])
            self._rebuild(state, keep=fault == "forked")
        return True

    def _follow(self, state: State) -> str | None:
        if (hash := self._hashes.get(self.head)) is None:
            return "unknown"
        if state.head < self.head or (state.head == self.head and state.hash != hash):
            return "forked"
        if state.purges != self._purges:
            return "compacted"
        while self.head < state.head:
            frames = self.tables.frames(self.head, _FRAMES_AT_ONCE)
            if not frames or frames[0].number != self.head + 1:
                if self.tables.state().base_number <= self.head:
                    raise bases.damaged(self.tables, f"it lacks frame {self.head + 1}")
                return "trimmed"
            if frames[0].previous != hash:
                if self.head == state.base_number and hash == state.base_hash:
                    raise bases.damaged(self.tables, "its frames do not follow its base")
                return "forked"
            for frame in frames:
                if (hash := chained(hash, frame.epoch, frame.payload)) != frame.hash:
                    raise bases.damaged(self.tables, f"frame {frame.number} fails its hash")
            self._absorb(frames)
        return None

    def _absorb(self, frames: Sequence[Frame]) -> None:
        applied: list[Delta] = []
        with self.caches.guard():
            try:
                for frame in frames:
                    deltas, payload = packing.unpack(frame.payload)
                    self._apply(frame, payload, deltas)
                    applied += deltas
                self.caches.absorb(applied)
            except BaseException:
                with suppress(StoreError):
                    self.caches.forget(rebuilt=False)
                raise

    def _rebuild(self, state: State, *, keep: bool) -> None:
        """Replace the copy by the base. With `keep`, the old one becomes a store beside it."""
        with self.caches.guard(long=True):
            if keep:
                self._keep_lost()

            def from_base(_: object) -> Database:
                self._hashes = {}
                self._note_position(0)
                return build(self._folder, bases.read(self.tables, state), state.base_number)

            self._replace("rebuilt", from_base)
            self._hashes, self._purges = {self.head: state.base_hash}, state.purges
            with store_errors(self.directory, "written"):
                self._note_position(self.head)
            self.caches.forget(rebuilt=True)

    def _keep_lost(self) -> None:
        place = self.directory / f"lost-{self.head}-{self._hashes[self.head].hex()[:8]}"
        _log.error(
            "The database of %s has lost commits, as after a failover to a standby that lagged. "
            "This copy is built again, and what it held is kept as the store %s.",
            self.tables.connections.shown,
            place,
        )
        with store_errors(self.directory, "copied"):
            scratch = self._set_aside()
            try:
                Store.create(place, bases.dump(scratch), overwrite=True)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def _set_aside(self) -> Path:
        """Make a folder of hard links to the copy as it is now, which the caller removes."""
        scratch, writer = self.directory / f".copy-{uuid4().hex}", Store._current(self)
        with writer.writing, store_errors(self.directory, "copied"):
            writer.check()
            writer.catch_up()
            scratch.mkdir()
            writer.database.ox.backup(scratch / "graph")
        return scratch
