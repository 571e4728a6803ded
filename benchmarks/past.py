"""Looking back in a long case and in a large store, against a short case and a small store.

Usage: past.py [CASES [FOLDER]]. _orders.py explains them. Each run adds 100 cases to the stores.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from _orders import START, report, small_and_large
from _workloads import load
from lists import seconds
from scaling import LOOP

from kgwf import Engine, ManualClock

STEPS = (1_000, 10_000)
RECENT = 100
QUERIES = ("throughput", "task-times", "who-did-what", "incidents")
# Each is asked at several distances from the end, as the distance from a checkpoint counts.
LOOKS: dict[str, Callable[[Engine, str, int], Any]] = {
    "case(at=)": lambda engine, id, step: engine.case(id, at=step),
    "the history of a page": lambda engine, id, step: engine.history(id, first=step - 50),
}


def long_case(folder: Path, steps: int) -> str:
    folder.mkdir()
    with Engine(folder / "store") as engine:
        load(engine, folder, LOOP)
        id = engine.launch("net").id
        for _ in range(steps - 1):
            engine.complete(engine.items(id)[0].id)
    return id


def in_a_case(folder: Path) -> bool:
    print(f"A case of {STEPS[0]:,} and of {STEPS[1]:,} steps, near its end")
    missed = False
    with ExitStack() as stack:
        cases = []
        for steps in STEPS:
            id = long_case(folder / f"steps-{steps}", steps)
            cases.append((stack.enter_context(Engine(folder / f"steps-{steps}/store")), id, steps))
        for name, look in LOOKS.items():
            rounds = [
                [seconds(partial(look, id=id, step=n - back), engine) for engine, id, n in cases]
                for back in range(1, 100, 9)
            ]
            missed |= report(name, rounds)
    return missed


def add_recent(engine: Engine, clock: ManualClock) -> None:
    """Launch cases after all others, and give each of the queries something to find."""
    latest = engine.cases(sort="-updated", limit=1)[0]
    clock.advance(latest.updated_at - START + timedelta(seconds=1))
    for case in engine.launch_many("order", [{}] * RECENT):
        engine.complete(engine.items(case.id)[0].id, actor="clara")
        engine.fail(engine.items(case.id)[0].id, "Down")


def in_a_store(stores: list[Path]) -> bool:
    print(f"The last {RECENT} cases of each store")
    missed = False
    with ExitStack() as stack:
        engines = []
        for store in stores:
            engines.append(stack.enter_context(Engine(store, clock := ManualClock(START))))
            add_recent(engines[-1], clock)
        for name in QUERIES:
            ask = partial(Engine.query, query=name, parameters={"since": "now"})
            missed |= report(name, [[seconds(ask, each) for each in engines] for _ in range(7)])
    return missed


def main() -> int:
    with tempfile.TemporaryDirectory() as temporary, small_and_large() as stores:
        return int(in_a_case(Path(temporary)) | in_a_store(stores))


if __name__ == "__main__":
    sys.exit(main())
