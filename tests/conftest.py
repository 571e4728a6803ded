import os

import pytest
from support import MONDAY, PREFIXES, Run

from kgwf import Engine, ManualClock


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

    def __init__(self, folder, clock):
        self.folder = folder
        self.clock = clock
        self.runs = []
        self.engine = Engine(folder / "store", clock)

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
        self.engine = Engine(self.folder / "store", self.clock, **options)
        for run in self.runs:
            run.engine = self.engine
        return self.engine


@pytest.fixture
def bench(tmp_path, clock):
    made = Bench(tmp_path, clock)
    yield made
    with made.engine as engine:
        assert engine.verify().differences == []
        assert engine._core.broken == {}
