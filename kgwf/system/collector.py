"""Pauses Python's collector of cycles while modules are imported."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """Make objects that are there to stay, without searching them for garbage again and again."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # what a program has frozen itself stays so
            gc.freeze()
            gc.unfreeze()  # this puts them in the oldest generation, which is seldom searched
        gc.enable()
