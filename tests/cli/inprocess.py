"""Runs the command line in this process, which saves starting Python for each command."""

import io
import json
import os
import sys
from contextlib import chdir
from decimal import Decimal
from typing import NamedTuple
from unittest import mock

from kgwf.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_float=Decimal)


class _Stream(io.TextIOWrapper):
    def __init__(self, content=b"", terminal=False):
        super().__init__(io.BytesIO(content), "utf-8", newline="", write_through=True)
        self._terminal = terminal

    def isatty(self):
        return self._terminal

    def text(self):
        return self.buffer.getvalue().decode()


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("KGWF_")}


def invoke(arguments, folder, stdin=b"", environment=None, terminal=False):
    out, err = _Stream(terminal=terminal), _Stream()
    with (
        chdir(folder),
        mock.patch.dict(os.environ, environment or clean_environment(), clear=True),
        mock.patch.multiple(sys, stdin=_Stream(stdin), stdout=out, stderr=err, path=[*sys.path]),
    ):
        status = main([str(argument) for argument in arguments])
    return Result(status, out.text(), err.text())
