"""Lets those who have signed in use the engine. The API and the pages both go through here."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial, wraps
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from kgwf import limits
from kgwf.core import acting
from kgwf.core.checks import checked_text
from kgwf.core.core import Core
from kgwf.engine import Engine
from kgwf.errors import ForbiddenError, KgwfError
from kgwf.handlers.leases import wakeful
from kgwf.handlers.typed import handled_tasks
from kgwf.operations.methods import Operation, served
from kgwf.operations.waiting import FOR_EVENTS
from kgwf.server.credentials import Credentials
from kgwf.server.feed import events
from kgwf.server.oidc_settings import Provider
from kgwf.server.queries import Queries
from kgwf.server.rights import Principal, declare
from kgwf.server.threads import Threads
from kgwf.services import files, group_delivery, idempotency, own_work
from kgwf.services.labels import Finder
from kgwf.services.rights import Access, Call
from kgwf.values import File
from kgwf.values.file_search import files_in

R = TypeVar("R")
Around = Callable[[], AbstractContextManager[object]]
_THREADS = 64  # well above the number of queries that may run or wait
_JOBS = 16  # long calls at once; more wait without a thread
_RUNS = 2  # each call of `run` waits for the same handlers, so more would gain nothing
_TOGETHER = 64  # short calls that one thread makes before their answers go out

# A server offers these besides the Engine's operations.
_EVENTS = declare("events", Access("observer"))
_RUN = declare("run", Access("operator", worker=own_work.anyones))
_HANDLED = declare("handled_tasks", Access("observer", worker=own_work.anyones))
_GROUPS = {name: declare(name, Access("operator")) for name in group_delivery.CALLS}
declare("metrics", Access("observer"))


class Service:
    def __init__(self, engine: Engine, provider: Provider | None = None) -> None:
        self.engine = engine
        self.core: Core = engine._core
        self.credentials = Credentials(self.core, provider)
        self.closing = False
        self.queries = Queries(self.core)
        self.finder = Finder(self.core)
        self.error_page: Callable[[Request, KgwfError, int], Response] | None = None
        self._threads, self._turns = Threads(_THREADS), Threads(1, _TOGETHER)
        self._jobs, self._runs = Threads(_JOBS), Threads(_RUNS)
        self.operations = served()
        for name, limited in (("query", self._query), ("query_text", self._query_text)):
            self.operations[name] = _with_function(self.operations[name], limited)
        self.operations["events"] = Operation("view", events, _EVENTS, waits=FOR_EVENTS)
        self.operations["run"] = Operation("job", self._run, _RUN, polled=True)
        self.operations["handled_tasks"] = Operation("view", handled_tasks, _HANDLED)
        for name, function in group_delivery.CALLS.items():
            self.operations[name] = Operation("job", function, _GROUPS[name], polled=True)

    def principal(self, request: Request) -> Principal:
        """Return who sent the request. `guards` has refused those from other sites already."""
        request.state.principal = found = self.credentials.of(request)
        return found

    def as_user(self, principal: Principal) -> "User":
        return User(self, principal)

    def call(
        self,
        who: Principal,
        name: str,
        arguments: Mapping[str, Any],
        key: str | None = None,
        around: Around | None = None,
    ) -> Any:
        """Call an operation with the caller's rights, or with those of the person they act for."""
        sender, actor = who.name, arguments.get("actor")
        if "act-as" in who.rights and actor not in (None, sender) and not _by_handler(arguments):
            who = self.credentials.acted_for(who, arguments["actor"])
        if who.via is None:
            return self._call(who, sender, name, arguments, key, around)
        with acting.through(who.via, who.name):
            return self._call(who, sender, name, arguments, key, around)

    def _call(
        self,
        who: Principal,
        sender: str,
        name: str,
        arguments: Mapping[str, Any],
        key: str | None,
        around: Around | None,
    ) -> Any:
        who.check(name)
        operation, core = self.operations[name], self.core
        arguments = _signed(who, operation, dict(arguments))
        operation.signature.bind(**arguments)
        perform: Callable[..., Any] = partial(operation.function, core, **arguments)
        if not who.may_for_all(name):
            perform = partial(who.limit(name, arguments), Call(core, who.name, arguments, perform))
        if given := files_in(arguments) if operation.kind != "view" else []:
            perform = partial(self._with_files, who, sender, given, perform)
        if around:
            perform = partial(_within, core, around, perform)
        if operation.kind == "command" and key is not None:
            # Each has keys of their own, or one could ask for another's answers.
            key = key if who.local else f"{quote(who.name)}: {checked_text(key, 'a key')}"
            perform = partial(idempotency.once, core, key, operation.request(arguments), perform)
        if not given:
            return operation.perform(core, perform)
        with core.files.attached(given, sender):
            return operation.perform(core, perform)

    def _with_files(
        self, who: Principal, sender: str, given: list[File], perform: Callable[[], R]
    ) -> R:
        """Perform a command if its caller has sent or may see each of its files.

        Otherwise, knowing a hash would be enough to attach another's file, and then to read it.
        """
        for file in given:
            sent = file.is_new or self.core.files.was_sent_by(file.id, sender)
            if not (sent or who.may_for_all("file")):
                self.call(who, "file_chunks", {"id": file.id}).close()
        return files.with_content(self.core, given, perform)

    async def on_thread(self, function: Callable[..., R], *args: Any) -> R:
        """Make a call on a thread, since the engine waits for its lock and for the disk."""
        return await self._threads.run(partial(function, *args))

    async def on_shared_thread(self, function: Callable[[], R]) -> R:
        """Make a short call that takes the engine's lock, on threads that such calls share.

        More threads would only contend for the lock.
        """
        return await self._turns.run(function)

    async def on_reserved_thread(self, name: str, function: Callable[[], R]) -> R:
        """Make a call that may take long on threads that no other kind of request needs."""
        return await (self._runs if name == "run" else self._jobs).run(function)

    def end_waits(self) -> None:
        """Tell those who wait to answer now, as the server is stopping."""
        self.closing = True
        self.core.wake()
        self.core.waiters.ring()

    def close(self) -> None:
        self.queries.close()
        for threads in (self._threads, self._turns, self._jobs, self._runs):
            threads.close()

    def _query(
        self,
        core: Core,
        query: str,
        parameters: Any = None,
        *,
        at: Any = None,
        knowledge_at: Any = None,
    ) -> Any:
        return self.queries.answer(query, None, parameters, at, None, knowledge_at).content

    def _query_text(
        self,
        core: Core,
        query: str,
        format: str = "json",
        parameters: Any = None,
        *,
        at: Any = None,
        knowledge_at: Any = None,
    ) -> Any:
        return self.queries.answer(
            query, {"any": format}, parameters, at, None, knowledge_at
        ).content

    def _run(self, core: Core) -> int:
        """Run the server's own handlers and due timers until nothing is due, and count them."""
        count, give_up = self.engine.run(), monotonic() + limits.WAIT_SECONDS
        # Those that the server has begun by itself count too, as they would in `Engine.run`.
        with wakeful(core) as wake:
            while monotonic() < give_up and not self.closing:
                wake.clear()
                with core.lock:
                    if all(slot.is_abandoned(core) for slot in core.slots):
                        break
                wake.wait(give_up - monotonic())
                count += self.engine.run()
        return count


def _within(core: Core, around: Around, perform: Callable[[], R]) -> R:
    with core.transaction(), around():
        return perform()


def _with_function(operation: Operation, function: Callable[..., Any]) -> Operation:
    """Return the operation with another function behind the same signature and docstring."""
    return replace(operation, function=wraps(operation.function)(partial(function)))


def _by_handler(arguments: Mapping[str, Any]) -> bool:
    """Tell whether a worker sends a handler's result, whose actor is no person."""
    return arguments.get("lease") is not None and str(arguments.get("actor")).startswith("handler:")


def _signed(who: Principal, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """Name whoever has signed in as the actor, and as the worker."""
    if who.local or operation.kind == "view":
        return arguments
    parameters = operation.signature.parameters
    if "actor" in parameters:
        given = arguments.get("actor")
        if given not in (None, who.name) and not _by_handler(arguments):
            raise ForbiddenError(f"{who.name} cannot act as {given!r:.60}; leave out the actor")
        arguments["actor"] = who.name
    if "worker" in parameters:
        arguments["worker"] = who.name
    return arguments


class User:
    """Offers the Engine's methods with someone's rights and in their name."""

    def __init__(
        self,
        service: Service,
        principal: Principal,
        key: str | None = None,
        around: Around | None = None,
    ) -> None:
        self._service = service
        self._principal = principal
        self._key = key
        self._around = around

    def once(self, key: str) -> "User":
        return User(self._service, self._principal, key, self._around)

    def within(self, around: Around) -> "User":
        """Run a command and a context in one transaction, so that either can refuse both."""
        return User(self._service, self._principal, self._key, around)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self._service.operations:
            raise AttributeError(name)

        def method(*args: Any, **kwargs: Any) -> Any:
            arguments = self._service.operations[name].named(args, kwargs)
            return self._service.call(self._principal, name, arguments, self._key, self._around)

        return method
