"""Each web page that lists or counts, among 100,000 cases, against that among 1,000.

Usage: pages.py [CASES [FOLDER]]. _orders.py explains them.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

import httpx
from _orders import START, report, small_and_large

from kgwf import Engine, ManualClock
from kgwf.server.lifecycle import listen, serving, url_of

READERS = {"olga": "operator", "clara": "participant"}
PAGES = [
    ("clara", "/"),
    ("clara", "/?q=order-500"),
    ("clara", "/?q=north"),
    ("clara", "/cases"),
    ("olga", "/?of=everyone&sort=due"),
    ("olga", "/?of=everyone&q=north"),
    ("olga", "/cases"),
    ("olga", "/cases?q=order-500"),
    ("olga", "/cases?q=7"),
    ("olga", "/cases?q=north"),
    ("olga", "/cases?status=completed&sort=-updated"),
    ("olga", "/incidents"),
    ("olga", "/workflows/order"),
    ("olga", "/api/stats"),
    ("olga", "/metrics"),
]


def serve(stack: ExitStack, store: Path) -> dict[str, httpx.Client]:
    engine = stack.enter_context(Engine(store, ManualClock(START)))
    listener = listen("127.0.0.1", 0)
    stack.enter_context(serving(engine, listener))
    clients = {}
    for name, right in READERS.items():
        headers = {"Authorization": f"Bearer {engine.add_token(name, [right]).secret}"}
        client = httpx.Client(
            base_url=url_of(listener), headers=headers, trust_env=False, timeout=None
        )
        clients[name] = stack.enter_context(client)
    return clients


def seconds(client: httpx.Client, address: str) -> float:
    start = perf_counter()
    client.get(address).raise_for_status()
    return perf_counter() - start


def main() -> int:
    missed = False
    with small_and_large() as stores, ExitStack() as stack:
        servers = [serve(stack, store) for store in stores]
        for name, address in PAGES:
            rounds = [[seconds(each[name], address) for each in servers] for _ in range(7)]
            missed |= report(f"{READERS[name]}, {address}", rounds)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
