import subprocess
import sys

import pytest
from cli.inprocess import clean_environment, invoke
from support import EXAMPLES, PREFIXES

from kgwf import Engine


class Terminal:
    """Someone in a folder of their own, with the default store."""

    def __init__(self, folder):
        self.folder = folder
        self.store = folder / ".kgwf"
        self.processes = []

    def __call__(self, *arguments, status=0, stdin="", **options):
        result = invoke(arguments, self.folder, stdin.encode(), **options)
        assert result.status == status, result.out + result.err
        assert "Traceback" not in result.err
        return result

    def refuses(self, *arguments, status=1):
        """The message, on one line and without the frame of a usage error."""
        result = self(*arguments, status=status)
        assert result.out == ""
        return " ".join(result.err.replace("│", " ").split())

    def write(self, name, text):
        (self.folder / name).write_text(PREFIXES + text if name.endswith(".ttl") else text, "utf-8")
        return name

    def launch(self, turtle, *options):
        name = self("load", self.write("net.ttl", turtle), "--json").json["name"]
        return self("launch", name, "-q", *options).out.strip()

    def item(self, task):
        [found] = self("items", "--task", task, "-q").out.split()
        return found[:8]

    def engine(self):
        return Engine(self.store)

    def spawn(self, *arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        defaults = {**pipes, "text": True, "cwd": self.folder, "env": clean_environment()}
        command = [sys.executable, "-m", "kgwf", *map(str, arguments)]
        self.processes.append(subprocess.Popen(command, **defaults | options))
        return self.processes[-1]


@pytest.fixture
def kgwf(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    for process in terminal.processes:
        with process:
            process.kill()


@pytest.fixture
def invoice(kgwf):
    """The id of a case that waits at `register`."""
    with kgwf.engine() as engine:
        engine.load(EXAMPLES / "invoice.ttl")
        return engine.launch("invoice", {"amount": 5000}).id
