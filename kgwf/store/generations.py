"""Opens and closes a store, and replaces its files by their next generation."""

import shutil
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from kgwf.errors import ConflictError, StoreError
from kgwf.store import damage, forking
from kgwf.store.backlog import Delta
from kgwf.store.database import Database
from kgwf.store.folder import Folder
from kgwf.store.staging import Staging
from kgwf.store.writer import THREAD, Writer


@contextmanager
def store_errors(directory: Path, verb: str) -> Iterator[None]:
    try:
        yield
    # Oxigraph raises all of these
    except (OSError, RuntimeError, SyntaxError, UnicodeError) as error:
        remedy = f". {damage.REMEDY}" if damage.note(directory, error) else ""
        raise StoreError(f"The store {directory} cannot be {verb}: {error}{remedy}") from None


class Generations:
    """The folder of an open store, and the writer of its current generation."""

    is_shared = False  # whether the folder is a copy, of a store whose journal is in PostgreSQL

    def __init__(self, directory: Path, *, durable: bool = True) -> None:
        forking.refuse_child()
        self.alarms: list[
            Callable[[], object]
        ] = []  # called when a write fails; they must not wait
        self._upkeep = threading.RLock()  # keeps closing, compacting and frozen copies apart
        self._earlier_seconds = 0.0
        with store_errors(directory, "opened"), ExitStack() as undo:
            self._folder = Folder(directory, durable=durable, copy=self.is_shared)
            undo.callback(self._folder.release)
            self.directory = self._folder.path
            self._open(None if self._folder.generation else build(self._folder, (), 0))
            undo.callback(self.close)
            for copy in self.directory.glob(".copy-*"):  # left by a crash
                shutil.rmtree(copy)
            self._folder.upgrade()
            undo.pop_all()

    def _open(self, database: Database | None) -> None:
        database = database or Database(self._folder.data, self._folder.durable)
        with ExitStack() as undo:
            undo.callback(database.close)
            writer = Writer(database, self._folder.durable, partial(_sound, self.alarms))
            undo.callback(writer.journal.close)
            self._folder.sweep()
            for copy in database.folder.glob("copy-*"):  # left by a crash
                shutil.rmtree(copy)
            undo.pop_all()
        self._writer = writer
        self._forgotten = weakref.finalize(self, _close_forgotten, self._folder, writer)

    def _current(self, graph: str | None = None, terms: Sequence[str] = ()) -> Writer:
        """Give the writer, for a use that concerns these terms of that graph, or everything."""
        forking.refuse_child()
        if self._writer.refusal and not self._writer.failed and self._forgotten.alive:
            with self._upkeep:  # wait for a compaction to end
                return self._writer
        return self._writer

    @staticmethod
    def create(
        directory: Path, nquads: Iterable[bytes], *, overwrite: bool = False, durable: bool = True
    ) -> None:
        """Make a store from chunks of N-Quads, all or nothing. The old one need not be readable."""
        forking.refuse_child()
        with store_errors(directory, "written"), ExitStack() as cleanup:
            folder = Folder(directory, durable=durable)
            cleanup.callback(folder.release)
            if folder.generation and not overwrite:
                raise ConflictError(
                    f"{folder.path} is a store already. Name a new folder, or use `--overwrite` "
                    "(`overwrite=True`)."
                )
            build(folder, nquads, 0).close()
            folder.sweep()

    @property
    def failed(self) -> bool:
        """Whether a write has failed, so that the store must be reopened."""
        return self._writer.failed

    @property
    def writing_seconds(self) -> float:
        """The time spent in writing to Oxigraph, on any thread."""
        return self._earlier_seconds + self._writer.database.seconds

    def compact(self) -> None:
        """Rebuild the store, as Oxigraph never drops the strings of deleted quads.

        Other threads are made to wait meanwhile.
        """

        def rebuild(old: Writer) -> Database:
            with closing(old.database.dump()) as nquads:  # or it would hold the old one open
                return build(self._folder, nquads, old.journal.last)

        self._replace("compacted", rebuild)

    @contextmanager
    def staging(self, nquads: Iterable[bytes]) -> Iterator[Staging]:
        """Load chunks of N-Quads beside the store, where they count only if `adopt` is called.

        The caller keeps compacting, closing and other stagings away meanwhile.
        """
        writer = self._current()
        path = self._folder.begin_generation()
        staging = None
        try:
            with store_errors(self.directory, "written"):
                staging = Staging(writer, path, self._folder.durable)
                staging.load(nquads)
            yield staging
        finally:
            writer.copies = None
            if self._folder.data != path:
                if staging:
                    staging.database.close()
                shutil.rmtree(path, ignore_errors=True)

    def adopt(self, staging: Staging, deltas: Sequence[Delta]) -> int:
        """Make one durable commit of what is staged and then these deltas, and give its ticket."""

        def finish(old: Writer) -> Database:
            staging.finish(deltas)
            self._folder.switch_to(staging.database.folder)
            return staging.database

        self._replace("written", finish)
        return self._writer.journal.last

    def _replace(self, verb: str, next_generation: Callable[[Writer], Database]) -> None:
        """Stop the writer, and go on with the next generation, or on failure with the old one."""
        forking.refuse_child()
        with self._upkeep, store_errors(self.directory, verb):
            old = self._writer
            old.check()
            old.stop(f"The store {self.directory} is being {verb}. Try again afterwards.")
            database = None
            try:
                database = next_generation(old)
            finally:
                old.database.close()
                forgotten = self._forgotten
                try:
                    self._open(database)
                except BaseException as error:
                    old.fail(error)
                    raise
                forgotten.detach()
                self._earlier_seconds += old.database.seconds

    def close(self) -> None:
        if forking.is_child():
            return  # only the parent process may close it
        with self._upkeep:
            if self._forgotten.detach():
                _close(self._folder, self._writer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _sound(alarms: Iterable[Callable[[], object]]) -> None:
    for alarm in alarms:
        alarm()


def _close(folder: Folder, writer: Writer) -> None:
    with store_errors(folder.path, "closed"), ExitStack() as cleanup:
        cleanup.callback(folder.release)
        cleanup.callback(writer.database.close)
        writer.stop(f"The store {folder.path} is closed.")


def _close_forgotten(folder: Folder, writer: Writer) -> None:
    """Close a store that is being garbage-collected, or is still open when the program ends."""
    if forking.is_child():
        return
    if threading.current_thread().name == THREAD:  # the collector runs on any thread
        threading.Thread(target=_close_forgotten, args=(folder, writer)).start()
    else:
        with suppress(StoreError):
            _close(folder, writer)


def build(folder: Folder, nquads: Iterable[bytes], commit: int) -> Database:
    """Fill the folder's next generation and make it current."""
    with ExitStack() as undo:
        with folder.next_generation() as path, ExitStack() as early:
            database = Database(path, folder.durable, new=True)
            early.callback(database.close)
            database.fill(nquads, commit)
            undo.push(early.pop_all())
        undo.pop_all()
    return database
