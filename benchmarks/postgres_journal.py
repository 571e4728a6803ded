"""The journal in PostgreSQL beside the one in a folder and DBOS, and the time of a takeover.

It starts a PostgreSQL of its own with the default settings, so commits are synchronous. Prints
medians, and exits 1 on a miss. Arguments: the rounds, and the open cases of the large takeover.
"""

import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import _peers
import _workloads
from _workloads import INVOICE, TASKS

from kgwf import Engine, ServerError, connect, limits

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from postgres import Cluster, free_port, soon

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 15
OPEN_CASES = int(sys.argv[2]) if sys.argv[2:] else 100_000
CONTESTANTS = {
    "DBOS, PostgreSQL": (None, 1_000),
    "one at a time, folder": (_workloads.one_at_a_time, 4_000),
    "one at a time, PostgreSQL": (_workloads.one_at_a_time, 4_000),
    "1,000 in flight, folder": (_workloads.in_flight, 10_000),
    "1,000 in flight, PostgreSQL": (_workloads.in_flight, 10_000),
}


def turn(name: str, workload: str, url: str) -> float:
    run, tasks = CONTESTANTS[name]
    cases = tasks // TASKS[workload]
    with tempfile.TemporaryDirectory() as folder:
        if run is None:
            return tasks / _peers.dbos(workload, cases, Path(folder), url.partition("&")[0])
        with _workloads.opened(Path(folder), None if "folder" in name else url) as engine:
            return tasks / _workloads.timed(engine, run, workload, cases)


def report(what: str, ratio: float, is_met: bool, target: str) -> bool:
    print(f"  {what:44} {ratio:5.2f}  ({target}){'' if is_met else '  MISS'}", flush=True)
    return is_met


def compare(cluster: Cluster, workload: str) -> bool:
    rates: dict[str, list[float]] = {name: [] for name in CONTESTANTS}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for _ in range(ROUNDS):
            for name in CONTESTANTS:
                rates[name].append(pool.apply(turn, (name, workload, cluster.url())))
    print(f"\n{workload}")
    for name, each in rates.items():
        print(f"  {name:28} {median(each):7,.0f} tasks/s  ({min(each):,.0f} to {max(each):,.0f})")
    dbos, single_folder, single, many_folder, many = map(median, rates.values())
    ratios = [
        ("one at a time / folder", single / single_folder, 0.7),
        ("in flight / folder", many / many_folder, 0.7),
        ("one at a time / DBOS", single / dbos, 1.5),
        ("in flight / DBOS", many / dbos, 1.5),
    ]
    met = [
        report(what, ratio, ratio >= least, f"at least {least}") for what, ratio, least in ratios
    ]
    return all(met)


def role(url: str, token: str) -> str | None:
    with connect(url, token) as client:
        try:
            return client.health().role
        except ServerError:
            return None


def take_over(cluster: Cluster, cases: int) -> bool:
    """Kill a leader as soon as its follower has started, and wait for a client's next commit."""
    journal, urls, servers = cluster.url(), [], []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        with Engine(Path(folder, "0"), journal=journal) as engine:
            engine.load(Path(__file__).parent.parent / "examples" / "invoice.ttl")
            token = engine.add_token("admin", ["admin"]).secret
            for done in range(0, cases, 1_000):
                engine.launch_many("invoice", [INVOICE] * min(cases - done, 1_000))
        shutil.copytree(Path(folder, "0"), Path(folder, "1"))  # quicker than building it again
        for number in range(2):
            port = free_port()
            command = [sys.executable, "-m", "kgwf", "--store", f"{folder}/{number}", "serve"]
            command += ["--journal", journal, "--port", str(port), "--snapshot-every", "0s"]
            server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            servers.append(cleanup.enter_context(server))
            cleanup.callback(server.kill)
            urls.append(f"http://127.0.0.1:{port}")
            began = time.perf_counter()
            soon(lambda: role(urls[-1], token), 1_800)
        print(f"\n{cases:,} open cases: a follower restarts in {time.perf_counter() - began:.0f} s")
        with connect(urls, token) as client:
            item = client.items(client.launch("invoice", INVOICE).id)[0]
            began = time.perf_counter()
            servers[0].kill()
            client.complete(item.id)
            ratio = (time.perf_counter() - began) / limits.LEASE_SECONDS
            assert client.health().role == "leader"
    return report(
        "from the kill to the next commit / the lease", ratio, ratio <= 1.5, "at most 1.5"
    )


if __name__ == "__main__":
    with closing(Cluster()) as database:
        met = [compare(database, workload) for workload in TASKS if ROUNDS]
        met += [take_over(database, cases) for cases in sorted({100, OPEN_CASES}) if OPEN_CASES]
    sys.exit(not all(met))
