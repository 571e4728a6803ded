"""How long a whole `kgwf items` process takes, against importing the libraries that it needs."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from kgwf import Engine

INVOICE = Path(__file__).parent.parent / "examples" / "invoice.ttl"
TARGET, RUNS = 3, 15


def seconds(arguments, environment):
    began = perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryDirectory() as bytecode:
        with Engine(store) as engine:
            engine.load(INVOICE)
            engine.launch_many("invoice", [{"amount": amount} for amount in range(10)])
        # Both sides run from bytecode, as installed packages do. The first round writes it.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        lines = [
            ["-c", "import typer, pydantic, pyoxigraph"],
            ["-m", "kgwf", "--store", store, "items"],
        ]
        runs = [[seconds(line, environment) for line in lines] for _ in range(RUNS + 1)][1:]
    imports, items = map(statistics.median, zip(*runs, strict=True))
    print(f"importing typer, pydantic and pyoxigraph: {imports * 1000:.0f} ms")
    print(f"kgwf items: {items * 1000:.0f} ms; ratio {items / imports:.2f}, at most {TARGET}")
    return items / imports > TARGET


if __name__ == "__main__":
    sys.exit(main())
