"""Runs work that cannot be interrupted in a child process, which is killed at a limit.

A worker is a module with a function `answer`. Its arguments and its result are pickled through
pipes. This file is also the child's script, and so imports nothing of kgwf.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from time import monotonic, process_time
from typing import Any

_NEEDED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME")  # for Python itself to start


class StoppedError(Exception):
    """The child has ended without an answer: out of time, or else out of memory or killed."""

    def __init__(self, *, timed_out: bool) -> None:
        self.timed_out = timed_out


class Child:
    """A child process, which starts when it is first asked, and again after it has ended.

    One thread asks at a time. With an `environment`, it sees no other variables of this process.
    """

    def __init__(self, worker: str, environment: Mapping[str, str] | None = None) -> None:
        self._worker, self._environment = worker, environment
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = os.getpid()
        self.killed = False

    @property
    def running(self) -> bool:
        process = self._process
        return process is not None and self._owner == os.getpid() and process.poll() is None

    def ask(self, *arguments: Any, seconds: float, memory: int = 0) -> tuple[Any, float]:
        """Return the worker's answer and the processor time that it took, or raise StoppedError.

        `memory` limits its bytes, unless it is 0. It is set when the process starts.
        """
        request = pickle.dumps((seconds, arguments))
        process = self._process
        if process is None or not self.running:
            self.stop()
            process = self._start(memory)
        if self.killed:  # perhaps before there was a process
            process.kill()
        assert process.stdin and process.stdout
        began = monotonic()
        try:
            process.stdin.write(request)
            process.stdin.flush()
            answer, took = pickle.load(process.stdout)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise StoppedError(timed_out=monotonic() - began >= seconds) from None
        except BaseException:  # after Ctrl-C, the next request would get this one's answer
            self.stop()
            raise
        return answer, took

    def _start(self, memory: int) -> "subprocess.Popen[bytes]":
        environment = dict(os.environ)
        if self._environment is not None:
            environment = {n: os.environ[n] for n in _NEEDED if n in os.environ}
            environment.update(self._environment)
        self._owner = os.getpid()
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", __file__, self._worker, str(memory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # It finds its modules where this process does.
            env=environment | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C at the terminal is for the parent to handle
        )
        self._end = weakref.finalize(self, _end, process, self._owner)
        return process

    def kill(self) -> None:
        """Make the request under way fail, and each later one. Any thread may call it."""
        self.killed = True
        if (process := self._process) and self._owner == os.getpid():
            process.kill()

    def stop(self) -> None:
        """End the process and release its pipes."""
        if self._process:
            self._process = None
            self._end()


class SharedChild(Child):
    """A child that lasts as long as the program, and at which threads take turns by its `lock`."""

    def __init__(self, worker: str, environment: Mapping[str, str] | None = None) -> None:
        super().__init__(worker, environment)
        self._new_lock()
        if hasattr(os, "register_at_fork"):  # the thread that holds the lock is not in the fork
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self.lock = threading.Lock()


def _end(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if owner == os.getpid():  # a forked process leaves it to its parent
        with suppress(OSError), process:
            process.kill()


def _serve(worker: str, memory: int) -> None:
    with suppress(ImportError, OSError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if memory:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that what a library prints is not taken for a reply
    # The package's own __init__ imports the whole engine, which would triple the time to start.
    package = find_spec(worker.partition(".")[0])
    assert package
    sys.modules[package.name] = module_from_spec(package)
    answer = import_module(worker).answer
    while True:  # until the parent closes the pipe
        seconds, arguments = pickle.load(sys.stdin.buffer)
        # This watchdog is a C thread, which needs neither the interpreter nor a living parent.
        faulthandler.dump_traceback_later(seconds, exit=True)
        began = process_time()
        reply = pickle.dumps((answer(*arguments), process_time() - began))
        faulthandler.cancel_dump_traceback_later()
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
