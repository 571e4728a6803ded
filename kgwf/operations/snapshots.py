"""Frozen copies of the store, in git."""

from os import PathLike
from pathlib import Path

from kgwf.core.core import Core
from kgwf.history.snapshots import Snapshot, Snapshots


def snapshot(core: Core, label: str | None = None) -> Snapshot:
    """Commit the store as it is now to its git repository."""
    return Snapshots(core.snapshots).take(core.store, label, core.now())


def snapshots(core: Core) -> list[Snapshot]:
    """List the snapshots, oldest first."""
    return Snapshots(core.snapshots).list()


def restore(
    repository: str | PathLike[str],
    snapshot: str,
    into: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> Snapshot:
    """Make a store of a snapshot: a label, an id or "latest". It needs only the repository."""
    return Snapshots(Path(repository)).restore(snapshot, Path(into), overwrite=overwrite)
