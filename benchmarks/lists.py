"""Each kind of page among 100,000 cases, against that among 1,000, also right after opening.

Usage: lists.py [CASES [FOLDER]]. _orders.py explains them.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from time import perf_counter
from typing import Any

from _orders import PAGE, START, report, small_and_large

from kgwf import Engine, ManualClock

PAGES: dict[str, Callable[[Engine], Any]] = {
    "cases, with a total": lambda e: e.cases(limit=PAGE, total=True),
    "cases, last updated": lambda e: e.cases(sort="-updated", limit=PAGE),
    "cases, in key order": lambda e: e.cases(sort="key", limit=PAGE),
    "cases of a rare status": lambda e: e.cases(status="completed", limit=PAGE),
    "cases by key": lambda e: e.cases(key="order-500", total=True),
    "cases by a rare value": lambda e: e.cases(where={"customer": 7}, limit=PAGE, total=True),
    "cases by a common value": lambda e: e.cases(where={"region": "north"}, limit=PAGE),
    "items, with a total": lambda e: e.items(limit=PAGE, total=True),
    "items of a rare task": lambda e: e.items(task="ship", limit=PAGE),
    "items by a common value": lambda e: e.items(where={"region": "north"}, limit=PAGE),
    "items that are due": lambda e: e.items(due_before=START + timedelta(2), limit=PAGE),
    "items by deadline": lambda e: e.items(sort="due", limit=PAGE),
    "a worklist, with a total": lambda e: e.items(actor="clara", limit=PAGE, total=True),
    "incidents by code": lambda e: e.incidents(code="Down", limit=PAGE, total=True),
    "stats": lambda e: e.stats().steps,
}


def seconds(ask: Callable[[Engine], Any], engine: Engine) -> float:
    start = perf_counter()
    assert ask(engine)
    return perf_counter() - start


def after_opening(ask: Callable[[Engine], Any], store: Path) -> float:
    start = perf_counter()
    with Engine(store, ManualClock(START)) as engine:
        assert ask(engine)
        return perf_counter() - start


def main() -> int:
    missed = False
    with small_and_large() as stores, ExitStack() as stack:
        for name, ask in PAGES.items():
            rounds = [[after_opening(ask, store) for store in stores] for _ in range(3)]
            missed |= report(f"opening, then {name}", rounds)
        engines = [stack.enter_context(Engine(store, ManualClock(START))) for store in stores]
        for name, ask in PAGES.items():
            missed |= report(name, [[seconds(ask, each) for each in engines] for _ in range(31)])
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
