"""Checks the names, keys, paths and times that callers give."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from kgwf import limits
from kgwf.errors import DataError
from kgwf.system.clock import zoned
from kgwf.values import Duration

DATABASE_URLS = ("postgresql:/", "postgres:/")  # how they begin, even once made into a path


def checked_text(text: Any, what: str) -> str:
    if not isinstance(text, str) or not text:
        raise DataError(f"{what} must be a text that is not empty, not {text!r:.60}")
    if len(text) > limits.NAME_CHARACTERS:
        raise DataError(f"{what} may have at most {limits.NAME_CHARACTERS:,} characters")
    if not text.isascii() and text != note(text):
        raise DataError(f"{what} is not valid Unicode: {text!r:.60}")
    return text if type(text) is str else "".join(text)  # an Iri would be stored as one


def checked_list(given: Any, what: str) -> list[Any]:
    """Return a collection as a list.

    A string is refused, though Python would iterate over its letters.
    """
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise DataError(f"{what} must be a list, not {given!r:.60}")
    return list(given)


def checked_path(given: Any, what: str) -> Path:
    """Return a path.

    A number is refused, since `open` would take it for a file descriptor and close that.
    """
    try:
        if isinstance(given, str | PathLike) and b"\0" not in bytes(path := Path(given)):
            if str(path).startswith(DATABASE_URLS):  # not quoted, as it may hold a password
                raise DataError(f"{what} must be a path; a database's URL is given as `journal`")
            return path
    except (TypeError, ValueError):
        pass
    raise DataError(f"{what} must be a path, not {given!r:.60}")


def note(text: Any) -> str | None:
    """Make a reason or an error message fit to store.

    It is shortened and repaired, since refusing it would lose more.
    """
    if text is None:
        return None
    return f"{text}"[: limits.NOTE_CHARACTERS].encode(errors="replace").decode()


def in_utc(moment: Any, what: str) -> datetime:
    """Convert a time to UTC. A time without a zone is taken to be in UTC."""
    if not isinstance(moment, datetime):
        raise DataError(f"{what} must be a datetime, not {moment!r:.60}")
    try:
        return zoned(moment).astimezone(UTC)
    except OverflowError:
        raise DataError(f"{what} is outside the years 1 to 9999") from None


def later(now: datetime, by: Any, what: str) -> datetime:
    if not isinstance(by, timedelta | Duration):
        raise DataError(f"{what} must be a timedelta, not {by!r:.60}")
    try:
        moment = by.after(now) if isinstance(by, Duration) else now + by
    except (OverflowError, ValueError):
        raise DataError(f"{what} reaches past the year 9999") from None
    if moment < now:
        raise DataError(f"{what} must not be negative")
    return moment
