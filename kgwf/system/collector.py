"""Pauses Python's collector of cycles while many objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def postponed() -> Iterator[None]:
    """Make objects that mostly go together soon after, without searching them meanwhile.

    Each that lived through two searches would bring a search of the whole program nearer.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def paused() -> Iterator[None]:
    """Make objects that are there to stay, without searching them for garbage again and again."""
    was_on = gc.isenabled()
    with postponed():
        try:
            yield
        finally:
            if was_on and not gc.get_freeze_count():  # what a program has frozen itself stays so
                gc.freeze()
                gc.unfreeze()  # this puts them in the oldest generation, which is seldom searched
