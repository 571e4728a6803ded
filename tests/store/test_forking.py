"""A forked child can do nothing to its parent's store, and keeps nothing of it."""

import os
import platform
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLES

from kgwf import Engine

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
PYTHON = [sys.executable, "-W", "ignore::DeprecationWarning", "-c"]
START = f"""
import gc, os, signal, sys, threading, kgwf

def opened(*store):
    engine = kgwf.Engine(*store)
    engine.load({str(EXAMPLES / "invoice.ttl")!r})
    launch(engine)
    return engine

def launch(engine):
    return engine.launch("invoice", dict(amount=1)).id

def fork():
    if not (child := os.fork()):
        signal.alarm(30)
    return child

def status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""


def files(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != "LOG"}


def run(folder, script):
    command = [*PYTHON, START + script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_every_use_is_refused_even_if_a_lock_was_held_at_the_fork(tmp_path):
    script = """
import inspect
engine = opened("store")
engine.snapshot()
holder = threading.Thread(target=engine._core.lock.acquire)
holder.start(), holder.join()
chunks = engine.export_chunks("nquads")
if not (child := fork()):
    uses = dict(
        open=kgwf.Engine, same=lambda: kgwf.Engine("store"), chunks=lambda: next(chunks),
        restore=lambda: kgwf.restore("store/snapshots", "latest", "restored"),
    )
    for name, method in inspect.getmembers(engine, inspect.ismethod):
        if name[0] != "_":
            count = dict(once=1, acting_for=1, handler=1, hook=1, on=2).get(name, 0)
            uses[name] = lambda method=method, count=count: method(*"x" * count)
    for name, use in uses.items():
        try:
            use()
        except kgwf.StoreError as error:
            if "kgwf.connect" in str(error):
                print(name, flush=True)
    os._exit(0)
assert status(child) == 0
"""
    methods = {name for name in dir(Engine) if name[0] != "_"}
    assert set(run(tmp_path, script)) == methods | {"open", "same", "chunks", "restore"}
    assert os.listdir(tmp_path) == ["store"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it needs on_exit")
@pytest.mark.parametrize("store", ["'store'", ""])
def test_a_child_ends_with_its_own_status_and_writes_nothing(tmp_path, store):
    ended, alive = os.pipe()
    script = f"""
kgwf.store.writer.BATCH_SECONDS = 1000
engine = opened({store})
engine.stats()  # so that Oxigraph has something to flush
launch(engine)
folder = engine._core.store.directory.resolve()
next(folder.rglob("catalogue.db")).read_bytes()  # as a backup might; this drops SQLite's locks
print(folder, flush=True)
if not (leaves := fork()):
    sys.stdin.read()
    with engine:
        sys.exit(7)
if not (collects := fork()):
    sys.stdin.read()
    del engine
    gc.collect()
    sys.exit()
os.close({alive})
os.kill(os.getpid(), signal.SIGSTOP)  # or its own RocksDB would go on writing
print(status(leaves), status(collects))
launch(engine)
print(len(engine.cases()), engine.verify().ok)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*PYTHON, START + script]
    with subprocess.Popen(command, cwd=tmp_path, text=True, pass_fds=[alive], **pipes) as parent:
        os.close(alive)
        try:
            folder = Path(parent.stdout.readline().strip())
            assert os.WIFSTOPPED(os.waitpid(parent.pid, os.WUNTRACED)[1])
            before = files(folder)
            parent.stdin.close()
            with open(ended) as children:
                children.read()
            assert before
            assert files(folder) == before
        finally:
            parent.send_signal(signal.SIGCONT)
        assert parent.stdout.read().split() == ["7", "0", "3", "True"]
        assert (parent.stderr.read(), parent.wait()) == ("", 0)


def test_a_child_that_outlives_its_parent_keeps_neither_lock_nor_port(tmp_path):
    script = """
import subprocess
from kgwf.server.lifecycle import listen
engine, listener = opened("store"), listen("127.0.0.1", 0)
port, (ended, alive) = listener.getsockname()[1], os.pipe()
if fork():
    os._exit(0)
os.close(alive), os.read(ended, 1)
subprocess.run([sys.executable, "-c", "import kgwf; print(len(kgwf.Engine('store').cases()))"])
listen("127.0.0.1", port).close()
os._exit(0)
"""
    assert run(tmp_path, script) == ["1"]


def test_a_client_that_is_forked_has_connections_of_its_own(tmp_path):
    script = """
from kgwf.server.lifecycle import listen, serving, url_of
engine, listener = opened("store"), listen("127.0.0.1", 0)
with serving(engine, listener) as service:
    with kgwf.connect(url_of(listener), service.credentials.local_secret) as client:
        cases, children = [launch(client) for _ in range(3)], []
        for case in cases:
            if not (child := fork()):
                os._exit(any(client.case(case).id != case for _ in range(20)))
            children.append(child)
        print(*map(status, children), len(client.cases()))
"""
    assert run(tmp_path, script) == ["0", "0", "0", "4"]
