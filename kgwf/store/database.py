"""Wraps Oxigraph on disk, writes to it in batches, and records which commit it has flushed."""

import logging
import time
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import pyoxigraph as ox

from kgwf import vocab
from kgwf.store import forking, journal
from kgwf.store.backlog import Backlog
from kgwf.store.files import checked_line, checked_text, force_flushed, replace_file
from kgwf.store.folder import damaged

_log = logging.getLogger("kgwf.store")
# An empty graph with this name + N says that Oxigraph has flushed commit N. A quad would turn up
# in users' queries, even one in the default graph.
_CHECKPOINT = vocab.OWN + "checkpoint:"
_NQUADS = ox.RdfFormat.N_QUADS
_MERGE_BYTES = 16 * 2**20
_CHUNK_PIECES = 100
_PIECE_QUADS = 1_000  # serializing lets no other thread run, not even one that renews a lease
_DELETE_QUADS = 1_000  # each deletion costs more in a larger transaction


class Database:
    """The Oxigraph database of one generation. The caller lets one thread write at a time."""

    def __init__(self, folder: Path, durable: bool, *, new: bool = False) -> None:
        self.folder = folder
        self._durable = durable
        if not new and not (folder / "graph" / "CURRENT").exists():
            raise damaged(folder / "graph", "Oxigraph's files are missing")  # it would start anew
        # Oxigraph can list graphs only by reading the name of every case, so keep the others here.
        self._list = folder / "graphs"
        listed = checked_text(self._list.read_bytes()) if self._list.exists() else None
        self._listed = None if listed is None else set(filter(None, listed.split(" ")))
        self.named = set(self._listed or ())
        self.seconds = 0.0
        self.unflushed = 0  # quads that were added or removed, and that RocksDB holds in memory
        self._forced: set[tuple[str, int]] = set()
        forking.note_database(self)
        self.ox = ox.Store(folder / "graph")
        if listed is None:
            self.name_graphs()

    def fill(self, nquads: Iterable[bytes], commit: int) -> None:
        """Load chunks of N-Quads into a new generation, which is then complete."""
        for chunk in nquads:
            self.ox.bulk_load(chunk, _NQUADS)
        self.name_graphs()
        self.checkpoint(commit, ())
        journal.create(self.folder, commit)

    def dump(self) -> Generator[bytes, None, None]:
        """Yield the database as N-Quads.

        They come in chunks, since the bulk loader would otherwise hold millions of quads in memory.
        """
        self.ox.optimize()  # see `merge_files`
        quads = iter(self.ox)
        pieces = iter(lambda: ox.serialize(islice(quads, _PIECE_QUADS), format=_NQUADS) or b"", b"")
        while chunk := b"".join([*islice(pieces, _CHUNK_PIECES)]):
            yield chunk

    def name_graphs(self) -> None:
        """Note the graphs that Oxigraph has, after they were written behind this object's back."""
        self._name(graph.value for graph in self.ox.named_graphs())

    def _name(self, graphs: Iterable[str]) -> None:
        self.named.update(g for g in graphs if not g.startswith((vocab.CASE, _CHECKPOINT)))

    def has_checkpoint(self, commit: int) -> bool:
        return self.ox.contains_named_graph(ox.NamedNode(f"{_CHECKPOINT}{commit}"))

    def checkpoint(self, commit: int, earlier: Iterable[int]) -> None:
        began = time.perf_counter()
        drops = "".join(f"; DROP SILENT GRAPH <{_CHECKPOINT}{n}>" for n in earlier if n != commit)
        self.ox.update(f"CREATE SILENT GRAPH <{_CHECKPOINT}{commit}>{drops}")
        self.ox.flush()
        self.unflushed = 0
        if self._durable:
            self._forced = force_flushed(self.folder / "graph", self._forced)
        self.seconds += time.perf_counter() - began
        if self.named != self._listed:
            names = checked_line(" ".join(sorted(self.named)).encode())
            replace_file(self._list, names, durable=self._durable)
            self._listed = set(self.named)

    def write(self, backlog: Backlog, *, bulk: bool) -> None:
        """Write a backlog as one transaction.

        With `bulk` it is written faster, in steps that no reader may see.
        """
        began = time.perf_counter()
        try:
            write(self.ox, backlog, bulk=bulk)
        except SyntaxError:
            # An unreadable line stays in the journal, and must not keep the store from opening.
            self._set_aside_unreadable(backlog)
            write(self.ox, backlog, bulk=bulk)
        self._name(backlog.graphs)
        for each in backlog.graphs.values():  # a bulk load writes files at once
            self.unflushed += len(each.removed) + (
                0 if bulk else len(each.added) + len(each.lasting)
            )
        self.seconds += time.perf_counter() - began

    def _set_aside_unreadable(self, backlog: Backlog) -> None:
        path = self.folder / "rejected"
        with path.open("a", encoding="utf-8") as file:
            for graph, pending in list(backlog.graphs.items()):
                pending.added.update(pending.lasting)
                pending.lasting = []
                for lines in (pending.added, pending.removed):
                    unreadable = [line for line in lines if not _parses(graph, line)]
                    lines.difference_update(unreadable)
                    file.write(_nquads(graph, unreadable) if unreadable else "")
                if not _parses(graph, "<a:> <a:> <a:>"):
                    del backlog.graphs[graph]
        _log.error("Some committed lines are not RDF, and were set aside in %s", path)

    def close(self) -> None:
        self.__dict__.pop("ox", None)  # it has no close(): the last reference closes it
        for path in (self.folder / "graph").glob("LOG.old.*"):  # each open leaves one
            path.unlink(missing_ok=True)


def write(database: ox.Store, backlog: Backlog, *, bulk: bool) -> None:
    """Write a backlog to Oxigraph, as `Database.write` describes."""
    graphs = backlog.graphs.items()
    drops = [f"DROP SILENT GRAPH <{graph}>" for graph, pending in graphs if pending.clear]
    steps = [";".join(drops)] if drops else []
    steps += _deletions((graph, each.removed) for graph, each in graphs)
    added = [(g, lines) for g, each in graphs for lines in (each.added, each.lasting) if lines]
    if bulk:
        for step in steps:
            database.update(step)
        database.bulk_load("".join(_nquads(*each) for each in added), _NQUADS)
        return
    if added:
        steps.append(f"INSERT DATA {{{''.join(_block(*each) for each in added)}}}")
    if steps:
        database.update(";".join(steps))


def merge_files(copy: Path) -> None:
    """Prepare a large copy for being read in full, which then takes less than half the time.

    Each string is looked up in every table file that might hold it, and batches leave many.
    """
    if sum(path.stat().st_size for path in copy.iterdir()) > _MERGE_BYTES:
        ox.Store(copy).optimize()


def _block(graph: str, lines: Iterable[str]) -> str:
    return f"GRAPH <{graph}> {{" + " .\n".join(lines) + "}"


def _deletions(graphs: Iterable[tuple[str, Iterable[str]]]) -> Iterator[str]:
    """Yield SPARQL updates that each delete a few lines.

    They are sorted, since RocksDB finds neighbours faster.
    """
    quads = ((graph, line) for graph, lines in graphs for line in sorted(lines))
    while portion := list(islice(quads, _DELETE_QUADS)):
        by_graph = groupby(portion, itemgetter(0))
        blocks = (_block(graph, map(itemgetter(1), lines)) for graph, lines in by_graph)
        yield f"DELETE DATA {{{''.join(blocks)}}}"


def _nquads(graph: str, lines: Iterable[str]) -> str:
    end = f" <{graph}> .\n"
    return end.join(lines) + end


def _parses(graph: str, line: str) -> bool:
    try:
        (quad,) = ox.parse(_nquads(graph, [line]), _NQUADS)
    except (SyntaxError, ValueError):
        return False
    return ox.BlankNode not in (type(quad.subject), type(quad.object))
