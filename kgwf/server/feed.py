"""Gives events to those who follow them through a server."""

import re
from datetime import timedelta

from kgwf.case.events import event_iri, serial_of
from kgwf.core.core import Core
from kgwf.errors import DataError
from kgwf.services.event_feed import Events, end_of_step, events_of_steps
from kgwf.vocab import EVENT

_STEPS_AT_ONCE = 500
_ID = re.compile(rf"(?:{re.escape(EVENT)})?([0-9]{{1,12}})(?::([0-9]{{1,7}}))?")


def events(core: Core, after: str | None = None, *, wait: timedelta = timedelta()) -> Events:
    """List events of all cases after the one with that id, waiting up to `wait` for the first.

    "0" is the beginning, and without `after` it begins now. Go on from the answer's `cursor`.
    """
    with core.reading():
        latest = core.serial
    cursor = end_of_step(latest) if after is None else _read(after, latest)
    serial = serial_of(cursor)
    first = serial + 1 if cursor == end_of_step(serial) else serial
    last = min(first + _STEPS_AT_ONCE - 1, latest)
    found = [e for e in events_of_steps(core, range(first, last + 1)) if e.id > cursor]
    if last < latest:
        return Events(found, end_of_step(last), True)
    return Events(found, found[-1].id if found else cursor, False)


def _read(after: str, latest: int) -> str:
    match = _ID.fullmatch(after) if isinstance(after, str) else None
    if not match:
        raise DataError(f"`after` is the id of an event, or 0 for the beginning, not {after!r:.60}")
    if int(match[1]) > latest:
        raise DataError(
            f"this store has not come to the event {after}. If it was restored from a snapshot, "
            "begin again from 0, or from now."
        )
    return event_iri(int(match[1]), int(match[2])) if match[2] else end_of_step(int(match[1]))
