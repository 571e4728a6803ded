"""Three servers and their database, under seeded faults, while clients note each acknowledgement.

`KGWF_FAULTS` sets the number of faults, and `KGWF_FAULT_SEED` their order.
"""

import multiprocessing
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import timedelta

import httpx
from postgres import PASSWORD, Proxy, free_port, soon
from support import PREFIXES

from kgwf import Engine, connect
from kgwf.remote import failover

FAULTS = int(os.environ.get("KGWF_FAULTS", "6"))
SEED = int(os.environ.get("KGWF_FAULT_SEED", "1"))
LEASE = 1.0
PATIENCE = 120  # seconds for anything to happen, on a machine that may be busy
NET = """
:net a wf:Workflow ; wf:start :first ; wf:variable [ wf:name "mark" ; wf:type xsd:string ] .
:first a wf:Task ; wf:next :pause .
:pause a wf:RoutingTask ; wf:timer [ wf:after "PT20S" ] ; wf:next :last .
:last a wf:Task ; wf:handler "work" ; wf:next wf:end .
"""
TICK = """
:tick a wf:Workflow ; wf:start :note ; wf:launchOn [ wf:cron "* * * * *" ; wf:catchUp true ] .
:note a wf:Task ; wf:handler "work" ; wf:next wf:end .
"""
# A minute passes each second, and the journal is trimmed often.
SERVER = """
import os, sys, time
from datetime import UTC, datetime
from kgwf.cli import main
from kgwf.store.postgres import keeper
from kgwf.system.clock import SystemClock
for stream in (1, 2):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), stream)
SystemClock.now = lambda _: datetime.fromtimestamp(origin + 60 * (time.time() - origin), UTC)
keeper.TRIM_BYTES = 200_000
sys.exit(main(arguments))
"""
# Most of a server's start is its imports, so each is forked from a process that has made them.
STARTER = multiprocessing.get_context("forkserver")
IMPORTED = "pytest kgwf.cli.serving kgwf.server.lifecycle kgwf.server.pages kgwf.server.forwarding"


class Server:
    def __init__(self, folder, postgres, origin):
        self.folder, self.proxy, port = folder, Proxy(postgres.port), free_port()
        self.url, self.log = f"http://127.0.0.1:{port}", folder.with_suffix(".log")
        self.journal = postgres.url(folder.parent.name, self.proxy.port)
        arguments = ["--store", folder, "serve", "--journal", self.journal, "--port", port]
        arguments += ["--lease", f"{LEASE:.0f}s", "--snapshot-every", "0s"]
        arguments += ["--handlers", folder.parent / "handlers.py"]
        self._given = {"arguments": [*map(str, arguments)], "origin": origin, "log": self.log}
        self._http = httpx.Client(base_url=self.url, trust_env=False, verify=False)
        self.start()

    def start(self):
        self.process = STARTER.Process(target=exec, args=(SERVER, self._given))
        self.process.start()

    def send(self, how):
        if self.process.is_alive():
            os.kill(self.process.pid, how)

    def end(self, how=signal.SIGKILL):
        self.send(how)
        self.process.join(PATIENCE)
        return self.process.exitcode

    def role(self):
        assert self.process.is_alive(), self.log.read_text()[-3000:]
        with suppress(httpx.HTTPError):
            return self._http.get("/health").json()["role"]

    def close(self):
        self.end()
        self.proxy.close()
        self._http.close()


class Clients:
    """They work flat out around each fault and then rest, which keeps the store small."""

    def __init__(self, servers, token):
        self._urls, self._token = [server.url for server in servers], token
        self.launched, self.receipts = {}, []
        self.over, self.busy = threading.Event(), threading.Event()

    def work(self, number):
        urls, chance = self._urls[number:] + self._urls[:number], random.Random(number)
        headers = {"authorization": f"Bearer {self._token}"}
        reader = httpx.Client(headers=headers, trust_env=False, verify=False, timeout=0.3)
        with connect(urls, self._token) as engine, reader:
            while not self.over.is_set():
                self.busy.wait(0.5)
                mark = f"{number}-{len(self.launched)}"
                case = self.launched[mark] = engine.launch("net", {"mark": mark}).id
                with suppress(httpx.HTTPError):  # a server may refuse, but never not know of it
                    read = reader.get(f"{chance.choice(urls)}/api/case", params={"case_id": case})
                    assert read.status_code in (200, 503), read.text
                (item,) = engine.items(case)
                self.receipts.append(engine.complete(item.id))


class Faults:
    """Each method brings about one fault, and mends it."""

    def __init__(self, postgres, chance, clients):
        self._postgres, self._chance, self._rest = postgres, chance, clients.busy.clear

    def _last(self, least=0.3):
        """Let a fault last, for less or more than a lease."""
        self._rest()
        time.sleep(self._chance.uniform(least, 1.6) * LEASE)

    def kill(self, server):
        server.end()
        server.start()

    def kill_and_lose_the_folder(self, server):
        server.end()
        shutil.rmtree(server.folder)
        server.start()

    def pause(self, server):
        server.send(signal.SIGSTOP)
        self._last(1.1)
        server.send(signal.SIGCONT)

    def lose_an_answer(self, server, what="lose answer"):
        proxy = server.proxy
        proxy.then, proxy.mode = self._chance.choice([None, "refuse", "silent"]), what
        soon(lambda: proxy.mode != what or server.role() == "follower", PATIENCE)
        if proxy.mode:
            self._last()
        proxy.cut()

    def lose_a_commit(self, server):
        self.lose_an_answer(server, "lose commit")

    def cut_off(self, server):
        server.proxy.cut(self._chance.choice(["refuse", "silent"]))
        self._last()
        server.proxy.cut()

    def restart_the_database(self, server):
        self._postgres.stop()
        self._postgres.start()

    def stop(self, server):
        assert server.end(signal.SIGTERM) == 0, server.log.read_text()[-3000:]
        server.start()

    KINDS = (
        *(kill, pause, lose_an_answer, lose_a_commit, cut_off, restart_the_database),
        *(stop, kill_and_lose_the_folder),
    )


def leader_of(servers):
    roles = [server.role() for server in servers]
    if all(roles) and roles.count("leader") == 1:
        return servers[roles.index("leader")]
    return time.sleep(0.05)


def test_every_acknowledged_step_is_there_once_whatever_fails(
    tmp_path, postgres, monkeypatch, record_property
):
    STARTER.set_forkserver_preload(IMPORTED.split())
    monkeypatch.setattr(failover, "PATIENCE_SECONDS", PATIENCE)
    monkeypatch.setattr(failover, "PROBE_SECONDS", LEASE / 2)
    chance, journal = random.Random(SEED), postgres.url(tmp_path.name)
    (tmp_path / "handlers.py").write_text("def work(item):\n    pass\n")
    with Engine(tmp_path / "first", journal=journal) as engine:
        for turtle in (NET, TICK):
            (tmp_path / "net.ttl").write_text(PREFIXES + turtle)
            engine.load(tmp_path / "net.ttl")
        (first_tick,) = filter(None, (each.next_launch for each in engine.workflows()))
        token = engine.add_token("root", ["admin"]).secret
    with ExitStack() as cleanup:
        origin = time.time()
        servers = [Server(tmp_path / name, postgres, origin) for name in "abc"]
        for server in servers:
            cleanup.enter_context(closing(server))
        soon(lambda: leader_of(servers), PATIENCE)
        clients = Clients(servers, token)
        faults, counts = Faults(postgres, chance, clients), Counter()
        pool = cleanup.enter_context(ThreadPoolExecutor())
        cleanup.callback(clients.over.set)
        working = [pool.submit(clients.work, number) for number in range(3)]
        later = [Faults.KINDS[number % len(Faults.KINDS)] for number in range(FAULTS)]
        kinds, later = later[: len(Faults.KINDS)], later[len(Faults.KINDS) :]
        for number, fault in enumerate(kinds + chance.sample(later, len(later))):
            soon(lambda: leader_of(servers), PATIENCE)
            seen = len(clients.receipts)
            clients.busy.set()
            soon(
                lambda seen=seen: len(clients.receipts) > seen or any(w.done() for w in working),
                PATIENCE,
            )
            assert not [each.result() for each in working if each.done()]
            is_any = number >= len(kinds) and chance.random() < 0.25
            other, leader = chance.choice(servers), soon(lambda: leader_of(servers), PATIENCE)
            fault(faults, other if is_any else leader)
            clients.busy.clear()
            counts[fault.__name__.replace("_", " ")] += 1
            if number % 20 == 19:
                print(f"{number + 1} faults after {time.time() - origin:.0f} s", flush=True)
        clients.over.set()
        for each in working:
            each.result()
        soon(lambda: leader_of(servers), PATIENCE)
        with connect([server.url for server in servers], token) as engine:
            engine.pause_starts("tick")
            soon(lambda: engine.incidents() or not engine.cases(status="running"), PATIENCE)
            assert engine.incidents() == []
        for server in servers:
            assert server.end(signal.SIGTERM) == 0
    logs = "".join(server.log.read_text() for server in servers)
    assert PASSWORD not in logs and "Traceback" not in logs and "lost commits" not in logs
    roots = set()
    for server in servers:
        with Engine(server.folder, journal=journal) as engine:
            assert engine.verify().differences == []
            roots.add(engine.snapshot().root)
            if server is servers[0]:
                interrupted = check(engine, clients, first_tick)
    assert len(roots) == 1
    record_property("faults on PostgreSQL", FAULTS)
    acknowledged = len(clients.launched) + len(clients.receipts)
    print(f"\n{FAULTS} faults of seed {SEED} in {time.time() - origin:.0f} s:")
    print("".join(f"{count:6}  {kind}\n" for kind, count in counts.items()), end="")
    print(f"{sum(server.proxy.losses for server in servers):6}  cuts fell within a commit")
    print(f"{interrupted:6}  leases were interrupted, and no attempt failed")
    print(f"{acknowledged:6}  acknowledged commands are each there once")


def check(engine, clients, first_tick):
    """Compare the store with what was acknowledged, and count the interrupted leases."""
    interrupted = 0
    cases = engine.cases(workflow="net")
    assert sorted((case.data["mark"], case.id) for case in cases) == sorted(
        clients.launched.items()
    )
    for receipt in clients.receipts:
        assert engine.receipts(receipt.case)[receipt.step - 1].hash == receipt.hash
    for case in cases:
        events = Counter((event.type, event.task) for event in engine.history(case.id))
        done = ("TaskCompleted", "first"), ("TimerFired", "pause"), ("TaskCompleted", "last")
        assert [events[each] for each in done] == [1, 1, 1]
        assert not events["LeaseLost", "last"] + events["TaskFailed", "last"]
        interrupted += events["LeaseInterrupted", "last"]
    ticks = sorted(
        engine.history(c.id)[0].details["scheduledFor"] for c in engine.cases(workflow="tick")
    )
    assert ticks == [first_tick + timedelta(minutes=n) for n in range(max(len(ticks), 2))]
    return interrupted
