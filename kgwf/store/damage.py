"""Marks a copy whose files have turned out to be damaged, so that opening it builds it again.

Oxigraph finds damage only when it reads the block concerned, which may be long after opening.
"""

from contextlib import suppress
from pathlib import Path

from kgwf.store.folder import COPY_MARK

DAMAGE_MARK = ".damaged"
REMEDY = "Restart kgwf, which then builds this copy again from the database."
# RocksDB's word begins the message, unless `reading` has put its own words before it.
_BEGINNINGS = tuple(
    f"{start}Corruption: "
    for start in ("", "The store cannot be read: ", "The query cannot be evaluated: ")
)


def note(directory: Path, error: BaseException) -> bool:
    """Mark the folder if it is a copy and the error shows damage to it. Tell whether it has."""
    if str(error).startswith(_BEGINNINGS):
        with suppress(OSError):
            if (directory / COPY_MARK).exists():
                (directory / DAMAGE_MARK).touch()
                return True
    return False


def is_marked(directory: Path) -> bool:
    return (directory / DAMAGE_MARK).exists()
