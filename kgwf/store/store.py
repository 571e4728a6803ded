"""Defines `Store`, through which the rest of kgwf reads and writes quads."""

import shutil
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pyoxigraph as ox

from kgwf import vocab
from kgwf.errors import KgwfError
from kgwf.store import damage, forking, reading
from kgwf.store.backlog import Delta
from kgwf.store.content import Content, FolderContent
from kgwf.store.database import merge_files
from kgwf.store.generations import Generations, store_errors
from kgwf.store.private import FolderPrivate, Private
from kgwf.store.reading import Copy, Result
from kgwf.values import Iri, Value, encode


class Frozen(NamedTuple):
    copy: Copy
    mark: str  # give it as `since` next time
    changed: set[str] | None  # the graphs written since then; None if that is not known


class Store(Generations):
    """Named graphs in a folder, which one process has open at a time. Threads may share it.

    Its commits go to the journal in that folder. `postgres.shared` has the other kind.
    """

    leads = True  # whether this process may commit
    term = 0  # raised whenever `leads` changes

    def __init__(self, directory: Path, *, durable: bool = True) -> None:
        super().__init__(directory, durable=durable)
        # It is the same in all processes that have this store.
        self.identity = sha256(bytes(self.directory)).hexdigest()[:8]
        self.content: Content = FolderContent(self.directory)
        self.private: Private = FolderPrivate(self.directory)

    @property
    def last_commit(self) -> int:
        return self._writer.journal.last

    def append(self, deltas: Sequence[Delta]) -> int:
        """Add one atomic commit, and return its ticket.

        It is durable once `sync` has returned for that ticket.
        """
        return self._current().append(deltas)

    def note_seen(self) -> None:
        """Note that this thread has seen every commit so far, for its next `sync` to vouch for.

        That matters only for a journal which can drop a commit and go on.
        """

    def confirm_lead(self, term: int) -> None:
        """Refuse unless this process has led all the time since that term.

        Call it before a write that the journal does not fence, such as that of a snapshot.
        """

    def sync(self, ticket: int | None = None) -> None:
        """Wait until that commit, or every one so far, is on disk."""
        forking.refuse_child()
        writer = self._writer
        if ticket is None and writer.refusal:
            self._current().check()
        writer.sync(writer.journal.last if ticket is None else ticket)

    def match(
        self,
        subject: str | None,
        predicate: str | None,
        object: Value | reading.Term | None,
        graph: str | None,
    ) -> list[ox.Quad]:
        """Return the quads that match a pattern.

        Given a graph, it waits only for the commits that could change the answer.
        """
        iris = (subject, predicate, object if type(object) is Iri else None)
        terms = [f"<{iri}>" for iri in iris if iri is not None]
        if type(object) is str and object.isprintable():  # other literals have several spellings
            terms.append(encode(object))
        writer = self._current(graph, terms)
        try:
            s, p, g = (i if i is None else ox.NamedNode(i) for i in (subject, predicate, graph))
            o = None if object is None else reading.term(object)
        except ValueError:
            return []  # a value that is not an RDF term matches no quad
        with writer.reading(graph, terms), store_errors(self.directory, "read"):
            return reading.match(writer.database.ox, s, p, o, g)

    def scan(self, graph: str) -> Iterator[ox.Quad]:
        """Yield the quads of one graph, as it is at the first. Consume them on this thread."""
        writer = self._current()
        with store_errors(self.directory, "read"):
            with writer.reading(graph):
                quads = writer.database.ox.quads_for_pattern(None, None, None, ox.NamedNode(graph))
            try:
                yield from quads
            finally:
                del quads  # it would hold the database open

    def graphs(self, prefix: str = "") -> list[str]:
        """Return the sorted names of the graphs that begin with `prefix` and are not empty."""
        writer = self._current()
        database = writer.database
        with writer.reading(), store_errors(self.directory, "read"):
            if prefix.startswith(vocab.CASE) or vocab.CASE.startswith(prefix):
                names = [graph.value for graph in database.ox.named_graphs()]
            else:
                names = list(database.named)
            return sorted(
                name
                for name in names
                if name.startswith(prefix)
                and next(database.ox.quads_for_pattern(None, None, None, ox.NamedNode(name)), None)
            )

    def query(
        self,
        text: str,
        *,
        prefixes: Mapping[str, str] = vocab.PREFIXES,
        default_graphs: Sequence[str] | None = None,
        bound: reading.QueryLimits | None = None,
    ) -> Result:
        """Answer a query that the caller has vetted. By default it sees the union of all graphs."""
        writer = self._current()
        with writer.reading():
            database = writer.database
            try:
                return reading.query(database.ox, text, prefixes, default_graphs, None, bound)
            except KgwfError as error:
                damage.note(self.directory, error)
                raise

    def rows(self, select: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of one of kgwf's own queries over all graphs. Consume them at once."""
        writer = self._current()
        with writer.reading(), store_errors(self.directory, "read"):
            solutions = writer.database.ox.query(
                select, prefixes=vocab.PREFIXES, use_default_graph_as_union=True
            )
            try:
                yield from map(tuple, solutions)  # type: ignore[arg-type]
            finally:
                del solutions  # it would hold the database open

    def checkpoint(self) -> None:
        """Flush every commit so far to Oxigraph."""
        writer = self._current()
        writer.check()
        writer.checkpoint()

    def dump(self) -> Generator[bytes, None, None]:
        """Give all quads as chunks of N-Quads. The caller keeps commits away meanwhile."""
        self.checkpoint()
        return self._writer.database.dump()

    def scratch(self) -> Path:
        """Return the path for a new temporary copy.

        A copy there is made of hard links, and is removed after a crash.
        """
        return self._folder.data / f"copy-{uuid4().hex}"

    def backup(self, directory: Path) -> None:
        """Write a consistent copy, for `Copy` to read, to a folder that does not exist yet."""
        writer = self._current()
        with writer.writing, store_errors(self.directory, "copied"):
            writer.check()
            writer.catch_up()
            writer.database.ox.backup(directory)

    @contextmanager
    def frozen(self, since: str | None = None) -> Iterator[Frozen]:
        """Yield a copy of the store as it is now, which can be read while commits go on."""
        forking.refuse_child()
        with self._upkeep, ExitStack() as cleanup:
            writer = self._writer
            with writer.writing, store_errors(self.directory, "copied"):
                writer.check()
                # On the store's own file system, the copy is made of hard links.
                scratch = Path(tempfile.mkdtemp(prefix="copy-", dir=self._folder.data))
                cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
                writer.checkpoint()
                writer.database.ox.backup(scratch / "graph")
                mark, changed = writer.changes.mark(since)
            if changed is None:
                with store_errors(self.directory, "copied"):
                    merge_files(scratch / "graph")
            yield Frozen(cleanup.enter_context(Copy(scratch / "graph")), mark, changed)
