import asyncio
import compileall
import gc
import os
import signal
import sys
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from support import MONDAY, PREFIXES, ROOT, Run

from kgwf import Engine, ManualClock


def pytest_configure(config):
    # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile kgwf anew.
    compileall.compile_dir(ROOT / "kgwf", quiet=2)
    sys.dont_write_bytecode = False  # and pytest would rewrite each test's assertions anew
    gc.set_threshold(20_000)  # at the default of 700, a twentieth of the run goes to the collector
    # A shell starts a job in the background with Ctrl-C ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for line in (
        "both_backends: run each test that uses `bench` locally, and again through a server",
        "both_journals: run each test with `journal` or `bench` on a folder, and in PostgreSQL",
        "local_only(reason): leave this test out of its module's `both_backends`",
    ):
        config.addinivalue_line("markers", line)


def pytest_collection_modifyitems(items):
    """Put the tests of Celery first, where one worker gets them all and starts each broker once.

    They mostly wait, so the other workers have the cores meanwhile.
    """
    items.sort(key=lambda item: item.path.parent.name != "workers")


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "backend" in metafunc.fixturenames and marked("both_backends") and not marked("local_only"):
        metafunc.parametrize("backend", ["local", "remote"])
    if "journal" in metafunc.fixturenames and marked("both_journals"):
        metafunc.parametrize("journal", ["folder", "postgres"], indirect=True)


@pytest.fixture
def journal(request):
    """The URL of a new store in PostgreSQL, or None for the journal in a folder."""
    in_database = getattr(request, "param", None) == "postgres"
    return request.getfixturevalue("postgres").url() if in_database else None


@pytest.fixture(scope="session")
def postgres():
    from postgres import Cluster, programs

    if not (programs() and find_spec("psycopg")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture
def backend():
    return "local"


@pytest.fixture
def quick_stops(monkeypatch):
    """Shorten the tenth of a second that Uvicorn sleeps at each stop."""
    hasty = vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 50)}
    monkeypatch.setattr("uvicorn.server.asyncio", SimpleNamespace(**hasty))


@pytest.fixture
def require():
    """`require(found, what)` skips a test whose outside program is missing, but never in CI."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
        return found

    return check


@pytest.fixture
def clock():
    return ManualClock(MONDAY)


class Bench:
    """An engine on disk. Whatever a test does to it, it must verify at the end."""

    def __init__(self, folder, clock, make_engine=Engine):
        self._make_engine = make_engine
        self.folder = folder
        self.clock = clock
        self.runs = []
        self.engine = make_engine(folder / "store", clock)

    def file(self, turtle, name="net.ttl"):
        path = self.folder / name
        path.write_text(PREFIXES + turtle, "utf-8")
        return path

    def load(self, source, **options):
        """A path, or Turtle without its prefixes."""
        return self.engine.load(self.file(source) if isinstance(source, str) else source, **options)

    def launch(self, source, data=None, **options):
        return self.again(self.load(source, **options).name, data)

    def again(self, workflow, data=None):
        self.runs.append(Run(self.engine, self.engine.launch(workflow, data).id))
        return self.runs[-1]

    def reopen(self, **options):
        """As after a restart: handlers must be registered again."""
        self.engine.close()
        self.engine = self._make_engine(self.folder / "store", self.clock, **options)
        for run in self.runs:
            run.engine = self.engine
        return self.engine


@pytest.fixture
def bench(tmp_path, clock, backend, journal, request):
    make_engine = partial(Engine, journal=journal)
    if backend == "remote":
        from backends import ThroughServer as make_engine  # late, as it imports the server

        request.getfixturevalue("quick_stops")
    made = Bench(tmp_path, clock, make_engine)
    yield made
    with made.engine as engine:
        assert engine.verify().differences == []
        assert engine._core.broken == {}
