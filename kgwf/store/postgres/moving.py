"""Moves a store from its folder into PostgreSQL, and back.

Each move takes effect by one write, and one that is interrupted can be repeated.
"""

import shutil
from contextlib import closing
from pathlib import Path
from time import monotonic, sleep
from uuid import uuid4

from kgwf import limits
from kgwf.errors import ConflictError, NotFoundError, StoreError
from kgwf.store.content import Content, FolderContent
from kgwf.store.files import replace_file, sync_folder
from kgwf.store.folder import COPY_MARK
from kgwf.store.generations import store_errors
from kgwf.store.postgres import bases, tables
from kgwf.store.postgres.connections import Connections
from kgwf.store.postgres.content import DatabaseContent
from kgwf.store.postgres.copy import POSITION, position_line, read_mark, write_mark
from kgwf.store.postgres.keeper import POLL_SECONDS, Keeper
from kgwf.store.postgres.tables import DURABLY, Tables
from kgwf.store.private import NAMES, FolderPrivate
from kgwf.store.store import Store


class _Leaving(Store):
    """A folder that may carry the mark of a move which did not finish."""

    is_shared = True


def into_database(directory: Path, url: str, *, overwrite: bool) -> str:
    """Make a folder's store the one at that URL, and the folder a copy of it. Give its place."""
    if not (directory / "store.json").exists():
        raise NotFoundError(f"there is no store at {directory}")
    if read_mark(directory) and (directory / POSITION).exists():
        raise ConflictError(f"{directory} is a copy of a store in PostgreSQL already.")
    with closing(Connections(url)) as connections, _Leaving(directory) as store:
        tables.prepare(connections)
        old, mark = tables.find(connections), read_mark(directory)
        position = b""  # after an interrupted move, the copy is built from the database
        if not (old and mark and old.id == mark[0]):
            if old and not overwrite:
                raise ConflictError(
                    f"{connections.shown} is a store already. Give another `store=NAME` in the "
                    "URL, or use `--overwrite` (`overwrite=True`)."
                )
            if old and old.is_led:
                raise _in_use(connections)
            new = Tables(connections, uuid4().hex)
            _upload(store, new, old and old.id)
            position = position_line(store.last_commit, 0, new.id.encode())
        with store_errors(directory, "written"):
            shutil.rmtree(directory / "files", ignore_errors=True)  # erasure would not reach them
            for name in NAMES:
                (directory / name).unlink(missing_ok=True)
            replace_file(directory / POSITION, position)
        return connections.shown


def _upload(store: Store, new: Tables, old: str | None) -> None:
    connections = new.connections
    try:
        with store_errors(store.directory, "read"), closing(store.dump()) as nquads:
            base = bases.write(new, nquads)
        _copy_files(store.content, DatabaseContent(new, str))
        for name in NAMES:
            if (content := store.private.read(name)) is not None:
                statement = "INSERT INTO kgwf_documents VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
                new.rows(statement, [new.id, name, content], len(content))
    except BaseException:
        new.delete()
        raise
    with store_errors(store.directory, "written"):
        write_mark(store.directory, new.id)  # first, so that there are never two live stores
    if old:
        if not Tables(connections, old).take(uuid4().hex, limits.LEASE_SECONDS, "", ""):
            raise _in_use(connections)
        Tables(connections, old).delete()
    new.rows(
        "INSERT INTO kgwf_stores "
        "(name, id, base, base_parts, base_bytes, base_number, base_hash) "
        f"SELECT %s, %s, %s, %s, %s, %s, %s WHERE {DURABLY} ON CONFLICT (id) DO NOTHING",
        [connections.store, new.id, *base, store.last_commit, new.id.encode()],
    )


def into_folder(directory: Path, url: str) -> str:
    """Make a folder the store that is at that URL, and delete it there. Give its old place."""
    keeper = Keeper(directory, url, limits.LEASE_SECONDS, moving=True)
    store, connections = keeper.store, keeper.tables.connections
    with store, closing(keeper):
        keeper.start(store.caches)
        give_up = monotonic() + limits.LEASE_SECONDS + 1  # a killed leader's lease runs out
        while not store.leads:
            if monotonic() > give_up:
                raise _in_use(connections)
            sleep(POLL_SECONDS)
        _copy_files(store.content, FolderContent(store.directory))
        for name in NAMES:
            if (content := store.private.read(name)) is not None:
                FolderPrivate(store.directory).write(name, content)
        store.checkpoint()
        if not keeper.tables.leave(store.epoch):
            raise _in_use(connections)
        with store_errors(store.directory, "written"):
            (store.directory / COPY_MARK).unlink()
            (store.directory / POSITION).unlink()
            sync_folder(store.directory)
        try:
            keeper.tables.delete()
        except StoreError as error:
            raise StoreError(
                f"The store has moved, but its rows are left behind. {error}"
            ) from None
        return connections.shown


def _copy_files(source: Content, target: Content) -> None:
    for id in source.ids():
        target.put(id, source.read(id))


def _in_use(connections: Connections) -> ConflictError:
    return ConflictError(f"A process leads {connections.shown}. Stop all of its servers first.")
