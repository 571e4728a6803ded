"""Four Celery workers against one, with handlers that sleep 100 ms. It needs redis-server."""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from threading import Semaphore

from kgwf import Engine
from kgwf.workers import Dispatcher

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from workers.cluster import Cluster

ROUNDS, ITEMS_PER_WORKER, TARGET = 3, 30, 3.5
HANDLERS = """
import os, time

def nap(item):
    time.sleep(0.1)
    return {"worker": os.getppid()}

one = four = nap
"""
NET = """
@prefix wf:  <https://w3id.org/kgwf#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix :    <https://example.org/{0}#> .
:{0} a wf:Workflow ; wf:start :nap ; wf:variable [ wf:name "worker" ; wf:type xsd:integer ] .
:nap a wf:Task ; wf:handler "{0}" ; wf:output "worker" ; wf:next wf:end .
"""
WORKERS = {"one": 1, "four": 4}


def rate(engine: Engine, name: str) -> tuple[float, int]:
    """Items a second, from the launch to the last completion; and the workers that helped."""
    count, completed = ITEMS_PER_WORKER * WORKERS[name], Semaphore(0)
    unsubscribe = engine.on("CaseCompleted", lambda _: completed.release())
    began = time.perf_counter()
    cases = [case.id for case in engine.launch_many(name, [{}] * count)]
    if not all(completed.acquire(timeout=60) for _ in cases):
        sys.exit("the workers do not answer")
    seconds = time.perf_counter() - began
    unsubscribe()
    return count / seconds, len({engine.case(id).data["worker"] for id in cases})


def measure(folder: Path, cluster: Cluster) -> tuple[dict[str, list[float]], float]:
    (folder / "naps.py").write_text(HANDLERS)
    cluster.start_redis()
    with (
        Engine(folder / "store") as engine,
        Dispatcher(engine, cluster.url, routes={name: name for name in WORKERS}),
    ):
        for name, workers in WORKERS.items():
            (folder / "net.ttl").write_text(NET.format(name))
            engine.load(folder / "net.ttl")
            for _ in range(workers):
                cluster.worker("--queue", name, handlers="naps.py")
            if not any(rate(engine, name)[1] == workers for _ in range(10)):
                sys.exit("not all workers have started")
        rates: dict[str, list[float]] = {name: [] for name in WORKERS}
        for _ in range(ROUNDS):
            for name in WORKERS:
                rates[name].append(rate(engine, name)[0])
        if not engine.verify():
            sys.exit("the store does not verify")
        time.sleep(3)  # for the store to write what waits
        used = time.process_time()
        time.sleep(6)
        return rates, (time.process_time() - used) / 6


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        cluster = Cluster(Path(directory))
        try:
            rates, idle = measure(Path(directory), cluster)
        finally:
            cluster.close()
    one, four = (statistics.median(rates[name]) for name in WORKERS)
    print(f"one worker     {one:6.1f} items/s")
    print(f"four workers   {four:6.1f} items/s")
    print(f"ratio          {four / one:6.2f}   target: at least {TARGET}")
    print(f"idle engine    {idle:6.2%} of a core")
    return int(four / one < TARGET)


if __name__ == "__main__":
    sys.exit(main())
