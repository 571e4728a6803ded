"""kgwf beside SpiffWorkflow and DBOS, in tasks a second. Prints medians, and exits 1 on a miss.

The contestants take turns, each turn in a new process and a new folder. Starting up and loading
the workflow are outside the clock for all.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import _peers
import _workloads
from _workloads import TASKS

ROUNDS = 5
# Each turn takes a few seconds.
CONTESTANTS = {
    "SpiffWorkflow, SQLite": (_peers.spiff, 2_000),
    "DBOS, SQLite": (_peers.dbos, 1_500),
    "SpiffWorkflow, in memory": (_peers.spiff_in_memory, 10_000),
    "kgwf, one case at a time": (_workloads.one_at_a_time, 10_000),
    "kgwf, 1,000 in flight": (_workloads.in_flight, 20_000),
}


def turn(name: str, workload: str) -> tuple[float, ...]:
    """Tasks a second. For kgwf also where a task's time went, in seconds."""
    run, tasks = CONTESTANTS[name]
    cases = tasks // TASKS[workload]
    with tempfile.TemporaryDirectory() as folder:
        if not name.startswith("kgwf"):
            return (tasks / run(workload, cases, Path(folder)),)
        with _workloads.opened(Path(folder)) as engine:
            own, everyone = time.thread_time(), time.process_time()
            seconds = _workloads.timed(engine, run, workload, cases)
            own, everyone = time.thread_time() - own, time.process_time() - everyone
            spent = (own, seconds - own, engine._core.store.writing_seconds, everyone - own)
            return tasks / seconds, *(each / tasks for each in spent)


def compare(workload: str) -> bool:
    turns: dict[str, list[tuple[float, ...]]] = {name: [] for name in CONTESTANTS}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for _ in range(ROUNDS):
            for name in CONTESTANTS:
                turns[name].append(pool.apply(turn, (name, workload)))
    rates = {}
    print(f"\n{workload}")
    for name, results in turns.items():
        rates[name], *spent = map(median, zip(*results, strict=True))
        spread = f"{min(results)[0]:,.0f} to {max(results)[0]:,.0f}"
        print(f"  {name:26} {rates[name]:7,.0f} tasks/s  ({spread})")
        if spent:
            own, waiting, writing, others = (seconds * 1e6 for seconds in spent)
            print(f"      a task: the caller computes for {own:.0f} µs and waits for {waiting:.0f}")
            share = f"{writing * rates[name] / 1e6:.0%} of the time"
            print(f"      behind it: Oxigraph writes for {writing:.0f} µs, {share};", end=" ")
            print(f"other threads compute for {others:.0f}")
    spiff, dbos, in_memory, single, many = rates.values()
    ratios = [
        ("one at a time / faster durable peer", single / max(spiff, dbos), 2),
        ("in flight / faster durable peer", many / max(spiff, dbos), 4),
    ]
    for what, ratio, target in ratios:
        print(f"  {what:38} {ratio:5.2f}  (at least {target}){'' if ratio >= target else '  MISS'}")
    print(f"  {'in flight / SpiffWorkflow in memory':38} {many / in_memory:5.2f}")
    return all(ratio >= target for _, ratio, target in ratios)


if __name__ == "__main__":
    sys.exit(not all([compare("sequence"), compare("invoice")]))
