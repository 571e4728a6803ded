"""Declares operations, and makes the Engine's methods of them.

An operation is declared once, by its line in `kgwf.engine.Operations`. The server's routes, its
access rules, its OpenAPI description and the remote back end all follow from that line.
"""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from kgwf.core import codec
from kgwf.core.core import Core
from kgwf.operations.waiting import Waits
from kgwf.services.rights import Access, Limit, WideRight
from kgwf.system import tracing

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
Function = Callable[Concatenate[Core, P], R]

Kind = Literal["view", "command", "job"]


class Options(TypedDict, total=False):
    """What a declaration may say besides its right. `Access` and `Operation` explain each."""

    participant: Limit
    worker: Limit
    served: bool
    upload: Callable[..., Any]
    on_client: Callable[..., Any]
    quick: bool
    polled: bool
    waits: Waits
    then: Callable[[Core], None]


@dataclass(frozen=True)
class Operation:
    """One thing that can be asked of an engine."""

    kind: Kind
    function: Callable[..., Any]  # Its first parameter is the Core.
    access: Access = field(default_factory=Access)
    # It must be false if the function takes a path or a callable, which no client may choose.
    served: bool = True
    # A server offers this function in its place, and the client sends the content of `path`.
    upload: Callable[..., Any] | None = None
    # A client runs this function in its place. Its first parameter calls a served operation.
    on_client: Callable[..., Any] | None = None
    # It is a view that is as short as a command, so a server runs it on the commands' thread.
    quick: bool = False
    # Workers call it over and over, so a server logs it as quietly as a view.
    polled: bool = False
    # It waits for news, which a server and an AsyncEngine do in its place, without a thread.
    waits: Waits | None = None
    # What it has set going, which may take many commits and lets other commands in meanwhile.
    then: Callable[[Core], None] | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def signature(self) -> inspect.Signature:
        """The signature that callers see, which leaves out the Core."""
        return _signature(self.function)

    def perform(self, core: Core, call: Callable[[], R]) -> R:
        """Make a call of the operation, and then finish what it has set going."""
        traced = tracing.is_on() and self.kind != "view" and not self.polled
        result = tracing.command(self.name, call) if traced else call()
        if self.then and not core.in_transaction:
            self.then(core)
        return result

    def named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the given arguments by name."""
        return dict(self.signature.bind_partial(*args, **kwargs).arguments)

    def complete(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments with the defaults of those that are left out."""
        bound = self.signature.bind(**arguments)
        bound.apply_defaults()
        return dict(bound.arguments)

    def request(self, arguments: Mapping[str, Any]) -> list[Any]:
        """Describe a call for its idempotency key, in the same way for every entry point."""
        bound = self.signature.bind(**arguments)
        bound.apply_defaults()
        return [self.name, *bound.arguments.values()]


OPERATIONS: dict[str, Operation] = {}


class Awaited:
    """Marks a class whose `_call` is a coroutine function, and so each of its operations."""


class Method(Generic[P, R]):
    """An operation as a method: a plain one of an Engine, and a coroutine of an AsyncEngine."""

    def __init__(self, operation: Operation) -> None:
        @functools.wraps(operation.function)
        def plain(engine: Any, /, *args: Any, **kwargs: Any) -> Any:
            return engine._call(operation, args, kwargs)

        @functools.wraps(operation.function)
        async def awaited(engine: Any, /, *args: Any, **kwargs: Any) -> Any:
            return await engine._call(operation, args, kwargs)

        self._plain: Any = plain
        self._awaited: Any = awaited

    def __call__(self, engine: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._plain(engine, *args, **kwargs)
        return result

    @overload
    def __get__(self, engine: None, owner: type) -> Callable[Concatenate[Any, P], R]: ...
    @overload
    def __get__(
        self: "Method[P, Generator[T, None, None]]", engine: Awaited, owner: type
    ) -> Callable[P, Coroutine[Any, Any, AsyncGenerator[T, None]]]: ...
    @overload
    def __get__(self, engine: Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, engine: object, owner: type) -> Callable[P, R]: ...
    def __get__(self, engine: object, owner: type) -> Any:
        function = self._awaited if issubclass(owner, Awaited) else self._plain
        return function.__get__(engine, owner)


@functools.lru_cache(1024)
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    whole = inspect.signature(function)
    return whole.replace(parameters=list(whole.parameters.values())[1:])


def view(
    function: Function[P, R], right: WideRight = "admin", **options: Unpack[Options]
) -> Method[P, R]:
    """Declare an operation that changes nothing."""
    return _declare("view", function, right, **options)


def command(
    function: Function[P, R], right: WideRight = "admin", **options: Unpack[Options]
) -> Method[P, R]:
    """Declare an operation that is one atomic commit, and so can take an idempotency key."""
    return _declare("command", function, right, **options)


def job(
    function: Function[P, R], right: WideRight = "admin", **options: Unpack[Options]
) -> Method[P, R]:
    """Declare an operation that may take long, wait, or make several commits."""
    return _declare("job", function, right, **options)


def _declare(
    kind: Kind, function: Function[P, R], right: WideRight, **options: Any
) -> Method[P, R]:
    access = Access(right, options.pop("participant", None), options.pop("worker", None))
    operation = Operation(kind, function, access, **options)
    assert operation.name not in OPERATIONS, f"two operations are named {operation.name}"
    OPERATIONS[operation.name] = operation
    codec.register(function.__annotations__["return"])
    return Method(operation)


def served() -> dict[str, Operation]:
    """Return the served operations by name. One that reads a file takes its content instead."""
    return {
        name: replace(operation, function=operation.upload or operation.function)
        for name, operation in OPERATIONS.items()
        if operation.served
    }
