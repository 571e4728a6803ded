"""Makes methods of operations, and records what kind each is."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar

from kgwf.core.core import Core
from kgwf.operations import requests

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[Concatenate[Core, P], R]
Method = Callable[Concatenate[Any, P], R]

# A view changes nothing. A command is one atomic commit. A job is anything else.
Kind = Literal["view", "command", "job"]


class Operation(NamedTuple):
    kind: Kind
    function: Callable[..., Any]  # its first parameter is the Core


OPERATIONS: dict[str, Operation] = {}


def view(function: Function[P, R]) -> Method[P, R]:
    return _method("view", function)


def command(function: Function[P, R]) -> Method[P, R]:
    return _method("command", function)


def job(function: Function[P, R]) -> Method[P, R]:
    return _method("job", function)


def _method(kind: Kind, function: Function[P, R]) -> Method[P, R]:
    OPERATIONS[function.__name__] = Operation(kind, function)

    @functools.wraps(function)
    def method(engine: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        core, key = engine._core, engine._once
        if key is None or kind != "command":
            return function(core, *args, **kwargs)
        arguments = inspect.signature(function).bind(core, *args, **kwargs)
        arguments.apply_defaults()
        request = [function.__name__, *list(arguments.arguments.values())[1:]]
        return requests.once(core, key, request, lambda: function(core, *args, **kwargs))

    return method
