"""Runs XQuery in a child process, which all threads take turns at.

In this process a runaway query could not be stopped, and would hold the engine's lock for ever.
"""

import atexit
import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

from kgwf import limits
from kgwf.errors import ExpressionError, missing_extra

Item = tuple[str, str]  # "xml" or the name of an XML Schema type, and the text


class SaxonError(ExpressionError):
    """What Saxon said about a query, beginning with the W3C's error code if there is one."""


def installed() -> bool:
    return find_spec("saxonche") is not None


class _Saxon:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def run(self, query: str, document: str | None = None, form: str | None = None) -> list[Item]:
        """The items that a query gives on a document."""
        with self._lock:
            line = ""
            try:
                line = self._exchange(json.dumps([query, document, form]))
            except BrokenPipeError:
                pass
            finally:
                if not line:  # also after Ctrl-C, or the next query would get this one's reply
                    self.stop()
        if not line:
            raise ExpressionError(
                f"the query was stopped: it may take {limits.XQUERY_SECONDS} seconds "
                f"and {limits.XQUERY_BYTES // 2**20:,} MiB of memory"
            )
        reply = json.loads(line)
        if "error" in reply:
            message = " ".join(reply["error"].split())
            raise SaxonError(re.sub(r"^.*?\b(?=[A-Z]{4}\d{4}\b)", "", message)[:500])
        return [(kind, text) for kind, text in reply["items"]]

    def _exchange(self, request: str) -> str:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = _start()
        assert self._process.stdin and self._process.stdout
        print(request, file=self._process.stdin, flush=True)
        return str(self._process.stdout.readline())

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()


def _start() -> "subprocess.Popen[str]":
    if not installed():
        raise ExpressionError(missing_extra("XQuery", "yawl"))
    worker = Path(__file__).with_name("xquery_worker.py")
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "TZ": "UTC"}
    needed = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME")  # for Python itself to start
    return subprocess.Popen(
        [sys.executable, "-P", worker, str(limits.XQUERY_SECONDS), str(limits.XQUERY_BYTES)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment | {name: os.environ[name] for name in needed if name in os.environ},
        text=True,
        start_new_session=True,  # Ctrl-C at the terminal is for the engine to handle
    )


saxon = _Saxon()
atexit.register(saxon.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=saxon.forget)
