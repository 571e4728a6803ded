"""A small and a large store of orders, which lists.py, pages.py and past.py share.

Each of them takes the arguments [CASES [FOLDER]]. The stores in FOLDER, which is by default
$KGWF_BENCH_STORES, are kept and used again. Without either, they are thrown away.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from kgwf import Engine, ManualClock

PAGE = 20
TARGET = 3.0
START = datetime(2030, 1, 7, tzinfo=UTC)
NET = """@prefix wf: <https://w3id.org/kgwf#> . @prefix : <https://example.org/order#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:order a wf:Workflow ; wf:start :check ;
    wf:variable [ wf:name "customer" ; wf:type xsd:integer ] ,
        [ wf:name "region" ; wf:type xsd:string ] .
:check a wf:Task ; wf:role "clerk" ; wf:next :ship .
:ship a wf:Task ; wf:timer [ wf:after "P1D" ; wf:onExpiry wf:end ] ; wf:next wf:end ."""


@contextmanager
def small_and_large() -> Iterator[list[Path]]:
    sizes = (1_000, int(sys.argv[1]) if sys.argv[1:] else 100_000)
    kept = sys.argv[2] if sys.argv[2:] else os.environ.get("KGWF_BENCH_STORES")
    with tempfile.TemporaryDirectory() as temporary:
        stores = [Path(kept or temporary, str(size)) for size in sizes]
        for store, size in zip(stores, sizes, strict=True):
            if not store.exists():
                unfinished = store.with_suffix(".part")  # an interrupted build is never used
                shutil.rmtree(unfinished, ignore_errors=True)
                build(unfinished, size)
                unfinished.rename(store)
        print(f"{sizes[0]:,} and {sizes[1]:,} cases (target: a ratio of at most {TARGET:g})")
        yield stores


def build(store: Path, size: int) -> None:
    """Launch the cases, and let the youngest go further."""
    with Engine(store, ManualClock(START)) as engine:
        path = store.with_suffix(".ttl")
        path.write_text(NET, "utf-8")
        engine.load(path)
        engine.add_participant("clara", ["clerk"])
        data = [{"customer": n // PAGE, "region": ("north", "south")[n % 2]} for n in range(size)]
        engine.launch("order", data[500], "order-500")
        for start in range(1, size, 1_000):
            engine.launch_many("order", data[start : start + 1_000])
        for item in engine.items(sort="-age", limit=3 * PAGE):
            engine.complete(item.id)
        for item in engine.items(task="ship", limit=PAGE):
            engine.complete(item.id)
        for item in engine.items(task="ship", limit=PAGE):
            engine.fail(item.id, "Down")


def report(name: str, rounds: list[list[float]]) -> bool:
    few, many = map(median, zip(*rounds, strict=True))
    print(f"{name}: {few * 1000:.2f} ms and {many * 1000:.2f} ms, ratio {many / few:.2f}")
    return many / few > TARGET
