"""Commits a second on a server with 200 idle long polls, against one with none."""

import socket
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from statistics import median

from kgwf import Engine
from kgwf.remote.connection import Connections
from kgwf.server.lifecycle import listen, serving, url_of

# Oxigraph is written in batches, and a round must be long enough to have several.
POLLS, CASES, ROUNDS = 200, 2_500, 5
TARGET = 0.9
WAIT = timedelta(minutes=2)
WORKFLOW = """@prefix : <https://example.org/> . @prefix wf: <https://w3id.org/kgwf#> .
:ask a wf:Workflow ; wf:start :answer .
:answer a wf:Task ; wf:next wf:end .
"""


def rate(engine: Engine) -> float:
    engine.query("ASK { ?case a wf:Case }")  # so that no round pays for the writes of the last
    start = time.perf_counter()
    for _ in range(CASES):
        engine.cancel(engine.launch("ask").id)
    return 2 * CASES / (time.perf_counter() - start)


def rate_beside(engine: Engine, server: Connections, request: bytes) -> float:
    with ExitStack() as stack:
        for _ in range(POLLS):
            stack.enter_context(socket.create_connection(server.address)).sendall(request)
        time.sleep(1)  # until all have had their first look
        found = rate(engine)
    time.sleep(0.5)  # until all have left
    return found


def main() -> int:
    listener, ratios = listen("127.0.0.1", 0), []
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder, "store")) as engine:
        Path(folder, "ask.ttl").write_text(WORKFLOW)
        engine.load(Path(folder, "ask.ttl"))
        server = Connections(url_of(listener), engine.add_token("idle", ["admin"]).secret)
        polls = {
            "lease": {"handlers": ["other"], "wait": WAIT},
            "wait": {"case_id": engine.launch("ask").id, "timeout": WAIT},
            "events": {"wait": WAIT},  # the first commit concerns these, and each is answered
        }
        with serving(engine, listener, pages=False):
            for name, arguments in polls.items():
                request = server.request(name, arguments)
                pairs = [
                    (rate(engine), rate_beside(engine, server, request)) for _ in range(ROUNDS)
                ]
                ratios.append(median(beside / alone for alone, beside in pairs))
                print(f"{name}: ratio {ratios[-1]:.2f} (target: at least {TARGET:g})", flush=True)
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
