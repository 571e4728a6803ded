"""How long a whole `kgwf items` process takes, against importing the libraries that it needs."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from kgwf import Engine

INVOICE = Path(__file__).parent.parent / "examples" / "invoice.ttl"
TARGET, RUNS = 3, 11


def seconds(*arguments):
    began = perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as store:
        with Engine(store) as engine:
            engine.load(INVOICE)
            engine.launch_many("invoice", [{"amount": amount} for amount in range(10)])
        lines = (
            ("-c", "import typer, pydantic, pyoxigraph"),
            ("-m", "kgwf", "--store", store, "items"),
        )
        runs = [[seconds(*line) for line in lines] for _ in range(RUNS)]
    imports, items = map(statistics.median, zip(*runs, strict=True))
    print(f"importing typer, pydantic and pyoxigraph: {imports * 1000:.0f} ms")
    print(
        f"kgwf items: {items * 1000:.0f} ms; ratio {items / imports:.2f}, target at most {TARGET}"
    )
    return items / imports > TARGET


if __name__ == "__main__":
    sys.exit(main())
