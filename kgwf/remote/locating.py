"""How the command line finds the process that holds a store."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kgwf.services.token_file import write_private
from kgwf.store.lock import holder_of

FILE = "server.json"


class Address(NamedTuple):
    url: str
    token: str
    settings: dict[str, str]  # the options of the command line that it was started with
    pages: bool  # `kgwf work` has none


@contextmanager
def announced(directory: Path, address: Address) -> Iterator[None]:
    path = directory / FILE
    write_private(path, json.dumps(address._asdict() | {"pid": os.getpid()}) + "\n")
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def find(directory: Path) -> Address | None:
    """Not after a crash, when anyone may have the port; nor in a copy of the store's folder."""
    try:
        note = json.loads((directory.expanduser() / FILE).read_bytes())
        if note["pid"] == holder_of(directory.expanduser() / "store.lock"):
            return Address(*(note[field] for field in Address._fields))
    except (OSError, ValueError, LookupError, TypeError):
        pass
    return None


def token_for(url: str, directory: Path) -> str | None:
    """Return the local token, but only for the server that wrote it."""
    found = find(directory)
    asked = str(url).rstrip("/").replace("://localhost:", "://127.0.0.1:")
    return found.token if found and found.url == asked else None
