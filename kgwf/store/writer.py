"""Writes commits to the journal at once, and to Oxigraph later, in batches.

Locks are taken in this order: `writing`, `_state`, the journal's own.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kgwf import limits
from kgwf.errors import StoreError
from kgwf.store import damage, journal_format
from kgwf.store.backlog import Backlog, Delta
from kgwf.store.changes import Changes
from kgwf.store.database import Database
from kgwf.store.folder import damaged
from kgwf.store.journal import Journal

THREAD = "kgwf-store"
# Sizes are bytes of text, where a quad takes about 100.
BATCH_BYTES = 8 * 2**20  # write behind once this much waits,
BATCH_SECONDS = 1.0  # or once nothing has come for this long,
BATCH_WAITS = 8  # or after so many such waits: each batch costs RocksDB a merging of files
BACKLOG_BYTES = 12 * 2**20  # past this, commits wait for Oxigraph
JOURNAL_BYTES = 128 * 2**20  # past this, flush and cut: it bounds the replay after a crash
UNFLUSHED_QUADS = 100_000  # and past this, as RocksDB takes 1 kB of memory for each until then
BULK_QUADS = 5_000  # from here on, writing table files directly beats a transaction


class Writer:
    def __init__(self, database: Database, durable: bool, alarm: Callable[[], object]) -> None:
        self._alarm = alarm
        self.database = database
        self.changes = Changes(database.folder, durable)
        self.journal = Journal(database.folder, durable)
        self.refusal: str | None = None  # why nothing more can be done
        self.failed = False
        self.writing = threading.RLock()  # held while Oxigraph is written
        self._state = threading.Lock()
        self._wake = threading.Condition(self._state)
        # notified when the backlog or a reader has gone
        self._eased = threading.Condition(self._state)
        self._backlog = Backlog()
        self._batch = Backlog()  # the one being written
        self._touched: set[str] = set()  # graphs written since the last checkpoint
        self._readers = 0  # threads in a read
        self._viewers = 0  # the readers that have finished waiting for the backlog
        self.copies: deque[bytes] | None = None  # of each commit, while a `Staging` needs them
        self._thread: threading.Thread | None = None
        # This file names the last commit that Oxigraph may hold, so that a truncated journal is
        # noticed.
        self._written = database.folder / "written"
        try:
            self._recover()
        except BaseException:
            self.journal.close()
            raise

    def _recover(self) -> None:
        if not any(map(self.database.has_checkpoint, self.journal.bases)):
            cause = f"Oxigraph's files and the journal disagree on commit {self.journal.bases[0]}"
            raise damaged(self.database.folder, cause)
        for payload in self.journal.recover(_number_in(self._written)):
            self._backlog.merge(journal_format.decode(payload))
        self._backlog.ticket = self.journal.last
        self.checkpoint()

    def check(self) -> None:
        if self.refusal:
            raise StoreError(self.refusal)

    def fail(self, error: BaseException) -> StoreError:
        if not self.failed:
            cause = "a write was interrupted, so"
            if isinstance(error, Exception):
                cause = f"{str(error) or repr(error)}. Mend the cause, such as a full disk, and"
            directory, cause = self.database.folder.parent, f"{cause} reopen the store."
            if damage.note(directory, error):
                cause = f"{error}. {damage.REMEDY}"
            self.refusal = (
                f"The store {directory} cannot be written: {cause} Every acknowledged step is safe."
            )
            self.failed = True
            self._alarm()  # on the thread that writes behind, there is no caller to tell
        return StoreError(self.refusal)

    @contextmanager
    def _or_fail(self) -> Iterator[None]:
        """Mark the store as failed if the block raises or is interrupted.

        After that, only the journal knows what is committed.
        """
        try:
            yield
        except Exception as error:
            raise self.fail(error) from None
        except BaseException as error:
            self.fail(error)
            raise

    def append(self, deltas: Sequence[Delta], payload: bytes | None = None) -> int:
        try:
            payload = payload or journal_format.encode(deltas)
        except ValueError as error:
            raise StoreError(f"That cannot be stored: {error}") from None
        with self._state:
            while self._backlog.size > BACKLOG_BYTES and not self.refusal:
                self._eased.wait()
            self.check()
            backlog = self._backlog
            idle, waiting = not backlog.ticket, backlog.size
            try:
                ticket = backlog.ticket = self.journal.add(payload)
                backlog.merge(deltas)
            except BaseException as error:
                self.fail(error)
                raise
            backlog.size += len(payload)
            if self.copies is not None:
                self.copies.append(payload)
            if idle or waiting < BATCH_BYTES <= backlog.size:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._run, name=THREAD, daemon=True)
                    self._thread.start()
                self._wake.notify()
        return ticket

    def copy_commits(self) -> deque[bytes]:
        """Keep a copy of each commit from now on, until `copies` is None again."""
        with self._state:
            self.copies = deque()
            return self.copies

    def sync(self, ticket: int) -> None:
        if ticket > self.journal.synced:
            if self.failed:
                self.check()
            try:
                self.journal.sync(ticket)
            except OSError as error:
                raise self.fail(error) from None
            except BaseException as error:
                self.fail(error)
                raise

    def _run(self) -> None:
        with suppress(StoreError):  # the next caller is told
            while self._await_batch():
                with self.writing:
                    self.check()
                    if self._needs_checkpoint():
                        self.checkpoint()
                    else:
                        self.catch_up(whole=False)
        with self._state:
            self._eased.notify_all()

    def _await_batch(self) -> bool:
        with self._state:
            self._wake.wait_for(lambda: self._backlog.ticket or self.refusal)
            for _ in range(BATCH_WAITS):
                last = self._backlog.ticket
                if self._wake.wait_for(self._is_urgent, BATCH_SECONDS):
                    break
                if self._backlog.ticket == last or self._needs_checkpoint():
                    break
            return not self.refusal

    def _needs_checkpoint(self) -> bool:
        return self.journal.size > JOURNAL_BYTES or self.database.unflushed > UNFLUSHED_QUADS

    def _is_urgent(self) -> bool:
        return self.refusal is not None or self._backlog.size >= BATCH_BYTES

    def catch_up(self, *, whole: bool = True) -> None:
        with self.writing:
            if self.failed:
                self.check()
            if not self._backlog.ticket:
                return
            with self._or_fail():
                with self._state:
                    # A query takes its view of the data at some moment of its run, so while one
                    # is running, every state must consist of whole commits.
                    watched = self._viewers > 0
                    batch = self._batch = self._backlog.take(whole=whole or watched)
                    self._eased.notify_all()
                self.sync(batch.ticket)  # Oxigraph must never be ahead of the journal
                with self._written.open("r+b" if self._written.exists() else "wb") as file:
                    file.write(b"%020d" % batch.ticket)
                quads = sum(len(each.added) + len(each.lasting) for each in batch.graphs.values())
                self.database.write(batch, bulk=quads >= BULK_QUADS and not watched)
                self._touched.update(batch.graphs)
                self._batch = Backlog()

    def checkpoint(self) -> None:
        """Flush every commit so far to Oxigraph, and drop those commits from the journal."""
        with self.writing, self._or_fail():
            self.sync(self.journal.last)
            commit = self.journal.rotate()
            self.catch_up()
            if len(self.journal.bases) > 1:
                self.database.checkpoint(commit, self.journal.bases)
            self.changes.note(self._touched)
            self._touched = set()
            self.journal.cut()

    @contextmanager
    def reading(self, graph: str | None = None, terms: Sequence[str] = ()) -> Iterator[None]:
        """Bring Oxigraph up to date for a read.

        Within the block, it has every commit so far that affects those terms in that graph.
        """
        with self._state:
            self.check()
            viewing = graph is not None and not (
                self._backlog.may_change(graph, terms) or self._batch.may_change(graph, terms)
            )
            self._readers += 1
            self._viewers += viewing
        try:
            if not viewing:
                with self.writing:
                    self.catch_up()
                    with self._state:
                        self._viewers += 1
                        viewing = True
            yield
        finally:
            with self._state:
                self._viewers -= viewing
                self._readers -= 1
                self._eased.notify_all()

    def stop(self, refusal: str) -> None:
        """Take no more work, let the readers finish, and move the journal into Oxigraph."""
        with self._state:
            self.refusal = self.refusal or refusal
            self._wake.notify()
            self._eased.wait_for(lambda: not self._readers, limits.LOCK_WAIT_SECONDS)
        if self._thread:
            self._thread.join()
        with self.writing:
            try:
                if not self.failed:
                    self.checkpoint()
            finally:
                self.journal.close()


def _number_in(path: Path) -> int:
    try:
        return int(path.read_bytes())
    except (FileNotFoundError, ValueError):  # it is never synced
        return 0
