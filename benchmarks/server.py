"""Fifty clients on one server, against the embedded engine with one; and the server's idle CPU.

    python benchmarks/server.py [SECONDS]

Both sides launch a case, fetch its items and complete them, one call at a time. The clients use
the plain JSON API with participants' tokens, and share the machine with the server.
"""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from kgwf import Engine, connect
from kgwf.remote import locating

CLIENTS, LEAST_RATIO, MOST_IDLE, IDLE_SECONDS = 50, 0.25, 0.01, 10
TASKS = 5
NET = """
@prefix wf: <https://w3id.org/kgwf#> .
@prefix : <https://example.org/bench#> .
:steps a wf:Workflow ; wf:start :t0 .
""" + "".join(
    f":t{n} a wf:Task ; wf:next {f':t{n + 1}' if n + 1 < TASKS else 'wf:end'} .\n"
    for n in range(TASKS)
)


def embedded_rate(folder, seconds):
    with Engine(folder / "embedded") as engine:
        engine.load(folder / "net.ttl")
        began, done = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            case = engine.launch("steps", actor="clerk").id
            while items := engine.items(case, actor="clerk"):
                engine.complete(items[0].id, actor="clerk")
                done += 1
        return done / (time.perf_counter() - began)


class Client:
    """Bare HTTP, so that making the load takes little of the CPU from the server."""

    def __init__(self, port, token):
        self.port, self.token = port, token
        self.latencies, self.cases, self.receipts = [], [], []

    async def send(self, method, target, body=""):
        began = time.perf_counter()
        self.writer.write(
            f"{method} /api/{target} HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        answer = await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head.startswith(b"HTTP/1.1 200"), answer
        self.latencies.append(time.perf_counter() - began)
        return json.loads(answer)

    async def work(self, until):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        while time.perf_counter() < until:
            case = (await self.send("POST", "launch", '{"workflow": "steps"}'))["id"]
            self.cases.append(case)
            while items := await self.send("GET", f"items?case={case}"):
                body = json.dumps({"item_id": items[0]["id"]})
                self.receipts.append((await self.send("POST", "complete", body))["hash"])
        self.writer.close()


async def load(clients, seconds):
    began = time.perf_counter()
    await asyncio.gather(*(client.work(began + seconds) for client in clients))
    return time.perf_counter() - began


def cpu_seconds(address):
    connection = HTTPConnection("127.0.0.1", urlsplit(address.url).port)
    connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {address.token}"})
    text = connection.getresponse().read().decode()
    connection.close()
    return float(re.search(r"^process_cpu_seconds_total (\S+)", text, re.MULTILINE)[1])


def served(folder, seconds):
    """The server is killed at the end, so that only what was on disk counts as kept."""
    command = [sys.executable, "-m", "kgwf", "serve", "net.ttl", "--store", "served", "--port", "0"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log) as server,
    ):
        try:
            assert server.stdout.readline(), (folder / "log").read_text()
            address = locating.find(folder / "served")
            with connect(address.url, address.token) as engine:
                tokens = [engine.add_token(f"clerk{n}").secret for n in range(CLIENTS)]
            before = cpu_seconds(address)
            time.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(address) - before) / IDLE_SECONDS
            clients = [Client(urlsplit(address.url).port, token) for token in tokens]
            return idle, clients, asyncio.run(load(clients, seconds))
        finally:
            server.kill()


def lost(folder, clients):
    with Engine(folder / "served") as engine:
        hashes = {row["hash"] for row in engine.query("SELECT ?hash { ?step wf:hash ?hash }")}
        statuses = +Counter(engine.stats().cases)
    assert statuses == {"completed": sum(len(client.cases) for client in clients)}, statuses
    return sum(hash not in hashes for client in clients for hash in client.receipts)


def main(seconds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "net.ttl").write_text(NET)
        alone = embedded_rate(folder, seconds / 4)
        idle, clients, took = served(folder, seconds)
        missing = lost(folder, clients)
    latencies = [latency for client in clients for latency in client.latencies]
    rate = sum(len(client.receipts) for client in clients) / took
    cuts = statistics.quantiles(latencies, n=100)
    print(f"embedded, one at a time: {alone:,.0f} tasks/s")
    requests = len(latencies) / took
    print(f"{CLIENTS} clients for {took:.0f} s: {rate:,.0f} tasks/s, {requests:,.0f} requests/s")
    print(f"ratio {rate / alone:.2f}, at least {LEAST_RATIO}; no errors; {missing} lost")
    print(f"latency: median {cuts[49] * 1000:.0f} ms, 99th percentile {cuts[98] * 1000:.0f} ms")
    print(f"idle: {idle:.2%} of a core, under {MOST_IDLE:.0%}")
    return bool(missing or rate / alone < LEAST_RATIO or idle >= MOST_IDLE)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 60))
