"""A person's first worklist page among 100,000 open items, against that among 1,000."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import perf_counter

from kgwf import Engine

SIZES = (1_000, 100_000)
PAGE = 20
TARGET = 3.0
NET = """@prefix wf: <https://w3id.org/kgwf#> . @prefix : <https://example.org/%s#> .
:%s a wf:Workflow ; wf:start :work .
:work a wf:Task ; wf:forEach [ wf:count 50 ] ; wf:next wf:end ; %s ."""
# In the order of their launches, so that the manager's few items are the youngest.
WORKFLOWS = {
    "offered": 'wf:role "clerk"',
    "allocated": 'wf:role "agent" ; wf:allocation wf:RoundRobin',
    "rare": 'wf:role "manager"',
}
READERS = {
    "clerk": "half of all items are offered to them",
    "agent0": "they hold a tenth of the allocated half",
    "manager": "all but the youngest 100 are for others",
    "visitor": "all are for others",
}


def fill(engine: Engine, folder: Path, size: int) -> None:
    for name in ("clerk", "manager", *(f"agent{n}" for n in range(10))):
        engine.add_participant(name, [name.rstrip("0123456789")])
    for name, staffing in WORKFLOWS.items():
        path = folder / f"{name}.ttl"
        path.write_text(NET % (name, name, staffing), "utf-8")
        engine.load(path)
        for _ in range(2 if name == "rare" else size // 100 - 1):
            engine.launch(name)
    assert engine.stats().items == size


def seconds(engine: Engine, actor: str) -> float:
    start = perf_counter()
    page = engine.items(actor=actor, limit=PAGE)
    took = perf_counter() - start
    assert len(page) == (0 if actor == "visitor" else PAGE)
    return took


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        engines = [stack.enter_context(Engine(Path(folder, str(size)))) for size in SIZES]
        for engine, size in zip(engines, SIZES, strict=True):
            fill(engine, Path(folder), size)
            print(f"{size:,} items: {seconds(engine, 'clerk'):.2f} s for the first page")
        for actor, situation in READERS.items():
            rounds = [[seconds(engine, actor) for engine in engines] for _ in range(101)]
            few, many = map(median, zip(*rounds, strict=True))
            missed |= many / few > TARGET
            print(
                f"{situation}: {few * 1000:.3f} ms and {many * 1000:.3f} ms, "
                f"ratio {many / few:.2f} (target: at most {TARGET:g})"
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
