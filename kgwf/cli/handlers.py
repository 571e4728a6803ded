"""Gives an engine the functions of handlers files."""

from kgwf import Engine
from kgwf.operations.handler_files import Handlers, read_handlers

__all__ = ["Handlers", "read_handlers", "register"]


def register(engine: Engine, functions: Handlers) -> None:
    """Only the spec tells whether a name is a task's handler or a policy's hook."""
    for name, function in functions.items():
        engine.handler(name)(function)
        if isinstance(engine, Engine):  # a server asks only its own hooks
            engine.hook(name)(function)
