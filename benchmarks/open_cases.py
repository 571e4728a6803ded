"""The peak of resident memory with many open cases: while launching them, and after reopening.

Usage: open_cases.py [CASES [FOLDER]]. A store in FOLDER is kept, and a later run only tops it up.
A quarter of the cases each wait for a person, a timer, a message and a handler.
"""

import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import perf_counter

from _measuring import apart, peak_megabytes
from _workloads import load

from kgwf import Engine, ManualClock

CASES, TARGET_MEGABYTES = 1_000_000, 1_000
BATCH, TOLD_EVERY = 250, 50_000
START = datetime(2030, 1, 7, tzinfo=UTC)
WAYS = {
    "person": 'wf:role "clerk"',
    "timer": 'wf:timer [ wf:after "P30D"^^xsd:duration ; wf:onExpiry wf:continue ]',
    "message": 'wf:awaits [ wf:message "paid" ; wf:key "?order" ]',
    "handler": 'wf:handler "ship"',
}
NET = """:{0} a wf:Workflow ; wf:start :wait ;
    wf:variable [ wf:name "order" ; wf:type xsd:string ] .
:wait a wf:Task ; {1} ; wf:next wf:end ."""


def launch(folder: Path, cases: int) -> float | None:
    """Launch the cases that are missing, with all indexes in use, as they are in a server."""
    with Engine(folder / "store", clock := ManualClock(START)) as engine:
        launched = sum(engine.stats().cases.values())
        if launched >= cases:
            return None
        for way, waiting in WAYS.items():
            load(engine, folder, NET.format(way, waiting))
        engine.add_participant("clara", ["clerk"])
        engine.send("paid", "no such order")
        clock.advance(timedelta(seconds=launched))
        while launched < cases:
            orders = [{"order": f"order-{launched + n}"} for n in range(BATCH)]
            for way in WAYS:
                launched += len(
                    engine.launch_many(way, orders if way == "message" else [{}] * BATCH)
                )
            engine.run()
            clock.advance(timedelta(seconds=BATCH * len(WAYS)))
            if not launched % TOLD_EVERY:
                print(f"  {launched:,} launched: {peak_megabytes():.0f} MB", flush=True)
    return peak_megabytes()


def use(folder: Path) -> float:
    """Reopen the store, and let some cases of each kind go on."""

    def told(what: str, done: object) -> None:
        assert done, what
        print(
            f"  {what}: after {perf_counter() - began:.1f} s, {peak_megabytes():.0f} MB", flush=True
        )

    began = perf_counter()
    with Engine(folder / "store", clock := ManualClock(START)) as engine:
        told("a worklist's page", engine.items(actor="clara", limit=50))
        clock.advance(engine.items(sort="due", limit=1)[0].deadline - START)
        ended = engine.stats().cases.get("completed", 0)
        engine.run()
        told(f"{BATCH} timers", engine.stats().cases["completed"] == ended + BATCH)
        (waiting,) = engine.cases(workflow="message", status="running", limit=1)
        told("a message", engine.send("paid", engine.case(waiting.id).data["order"]).delivered)
        (item,) = engine.lease(["ship"], "worker")
        told("a handler's item", engine.complete(item.id, lease=item.lease))
    return peak_megabytes()


def main(folder: Path, cases: int) -> bool:
    print(f"Peak resident memory with {cases:,} cases (target: under {TARGET_MEGABYTES:,} MB)")
    folder.mkdir(exist_ok=True)
    peaks = {"launching": apart(launch, folder, cases), "reopening": apart(use, folder)}
    for what, peak in peaks.items():
        print(f"{what}: {peak:.0f} MB" if peak else f"{what}: the store had them all")
    return max(filter(None, peaks.values())) >= TARGET_MEGABYTES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[2] if sys.argv[2:] else scratch)
        sys.exit(main(kept, int(sys.argv[1]) if sys.argv[1:] else CASES))
