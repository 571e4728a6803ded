"""Runs a remote engine's handlers in this process, on leases that it keeps extending."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from typing import Any

from kgwf import limits, views
from kgwf.core.checks import note
from kgwf.core.codec import freeze
from kgwf.core.core import Handler
from kgwf.errors import (
    ConflictError,
    DataError,
    ForbiddenError,
    KgwfError,
    NotFoundError,
    StoreError,
)
from kgwf.handlers import calling
from kgwf.handlers.jobs import free_workers
from kgwf.handlers.typed import check_tasks
from kgwf.remote.connection import Line
from kgwf.remote.problems import ServerError, SignInError
from kgwf.system.clock import Wake
from kgwf.system.isolation import attempt
from kgwf.values.files import Reader

log = logging.getLogger("kgwf")
LEASE = timedelta(minutes=1)  # after this, the items of a worker that has died are offered again
POLL = timedelta(minutes=4)
RETRY_SECONDS = 2.0
LOOK_SECONDS = 2.0  # until a lease is first looked at, while no worker is free
Taken = tuple[str, str | None]  # an item's id, and its lease
in_handler: ContextVar[bool] = ContextVar("in_handler", default=False)


def _on_event_loop() -> bool:
    with suppress(KeyError, RuntimeError):
        return bool(sys.modules["asyncio"].get_running_loop())
    return False


class Handling:
    def __init__(self, call: Callable[..., Any], workers: int, reader: Reader) -> None:
        self._reader = reader
        self.handlers: dict[str, Handler] = {}
        self._stop_pending = self._closed = self._away = False
        self._held: set[Taken] = set()
        self._hung: set[Taken] = set()  # those of them whose results are not wanted
        self._noting = threading.Lock()  # for changes to both
        self._stops = 0
        self._call = call
        self._workers = workers
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._runs: dict[Wake, Line] = {}

    def add(self, name: str, function: Handler) -> None:
        if not _on_event_loop():  # which must not wait for the server; `run` checks too
            self._check_fit({name: function})
        self.handlers[name] = function
        self.wake()

    def _check_fit(self, handlers: dict[str, Handler]) -> None:
        """Compare models with the server's tasks. If it cannot be asked, each item is compared."""
        with suppress(ServerError, StoreError, ForbiddenError, NotFoundError):
            check_tasks(handlers, lambda names: self._call("handled_tasks", {"handlers": names}))

    def stop(self) -> None:
        """Stop the runs that are going on, or else the next `work`."""
        self._stop_pending = not self._runs
        self._stops += 1
        self.wake()

    def close(self) -> None:
        """End the runs, and give back the items of handlers that are still running."""
        self._closed = True
        self.wake()
        for id, lease in list(self._held):
            with suppress(KgwfError):
                self._call("end_lease", {"item_id": id, "lease": lease})

    def wake(self) -> None:
        for wake, line in list(self._runs.items()):
            wake.set()
            line.cut()

    def run(self, *, forever: bool = False) -> int:
        if in_handler.get():  # it would wait for its own thread; the outer run takes what is left
            return 0
        if self._closed:
            raise StoreError("The connection to the server is closed.")
        wake, count, told = Wake(), 0, 0
        stops = self._stops
        self._runs[wake] = Line()
        if forever and self._stop_pending:
            self._stop_pending, stops = False, -1
        busy: set[Taken] = set()
        try:
            self._check_fit(self.handlers)
            while True:
                self._runs[wake] = line = Line()
                wake.clear()
                if self._closed:  # asked only now, as `close` may have cut the line before this one
                    break
                with self._noting:
                    idle, hung = busy <= self._hung, len(self._hung)
                    free = free_workers(self._workers, len(busy | self._hung), hung)
                if self._stops != stops:
                    if idle:
                        break
                elif free > 0 and (self.handlers or not forever):
                    ran = 0 if forever else self._call("run", {})
                    items = self._await_items(free, line, wake) if forever else self._lease(free)
                    count += ran + len(items)
                    for item in items:
                        busy.add((item.id, item.lease))
                        self._held.add((item.id, item.lease))
                        args = (item, busy)
                        threading.Thread(None, self._do, "kgwf-handler", args, daemon=True).start()
                    if items or forever:
                        continue
                    if idle:
                        break
                elif free <= 0 and idle and hung != told:
                    told = hung
                    log.error("%d handlers hang, and no worker is left; restart this process", hung)
                wake.wait()
        except KgwfError:
            if not self._closed:
                raise
        finally:
            self._runs.pop(wake, None)
        return count

    def _lease(self, limit: int, line: Line | None = None) -> list[views.Item]:
        if not self.handlers:
            return []
        arguments = {"handlers": list(self.handlers), "worker": self._name, "limit": limit}
        arguments |= {"duration": LEASE, "wait": POLL if line else timedelta()}
        return list(self._call("lease", arguments, line=line))

    def _await_items(self, limit: int, line: Line, wake: Wake) -> list[views.Item]:
        """Wait for items to lease. While the server is away, pause and return none."""
        try:
            items, self._away = self._lease(limit, line), False
            return items
        except ServerError as error:
            if not line.is_cut:
                if not self._away:
                    log.warning("%s It is tried again until it answers.", error)
                self._away = True
                wake.wait(RETRY_SECONDS)
            return []

    def _do(self, item: views.Item, busy: set[Taken]) -> None:
        in_handler.set(True)
        leased = {"item_id": item.id, "lease": item.lease}
        taken, done = (item.id, item.lease), threading.Event()
        about, keeping = calling.named(item), (taken, item.deadline, done)
        threading.Thread(None, self._keep, "kgwf-lease", keeping, daemon=True).start()
        try:
            signed = leased | {"actor": f"handler:{item.handler}"}
            self._record(signed, calling.call(self.handlers[str(item.handler)], item, self._reader))
        except (ConflictError, NotFoundError):
            log.info("the result of %s comes too late, and is dropped", about)
        except KgwfError as error:
            log.warning("%s will be run again, as its result was lost: %s", about, error)
        finally:
            with self._noting:
                done.set()
                for each in (self._held, self._hung, busy):
                    each.discard(taken)
            self._ring()

    def _ring(self) -> None:
        """Tell every run that a worker is free, since a hung handler may outlast its own."""
        for wake in list(self._runs):
            wake.set()

    def _keep(self, taken: Taken, deadline: datetime | None, done: threading.Event) -> None:
        """Extend a lease until its handler is done. A refusal says that the result is not wanted.

        Each extension is a step in the case's history, so it looks early only for a reason.
        """
        in_handler.set(True)
        extension = {"item_id": taken[0], "lease": taken[1], "duration": LEASE}
        period, pause, last = LEASE.total_seconds() / 3, LOOK_SECONDS, time.monotonic()
        while not done.wait(min(LOOK_SECONDS, period) / 4):
            waited = time.monotonic() - last
            if deadline and deadline < datetime.now(UTC):
                deadline, pause = None, LOOK_SECONDS  # the server's clock may be a little behind
            elif waited >= pause and self._is_full():
                pause *= 2
            elif waited < period:
                continue
            last = time.monotonic()
            try:
                with suppress(ServerError, StoreError):
                    self._call("extend_lease", extension)
            except KgwfError:
                with self._noting:
                    if not done.is_set():
                        self._hung.add(taken)
                self._ring()
                return

    def _is_full(self) -> bool:
        return free_workers(self._workers, len(self._held), len(self._hung)) <= 0

    def _record(self, signed: dict[str, Any], outcome: calling.Outcome) -> None:
        code, message = outcome.code, outcome.message
        if code is None and (unfit := attempt(freeze, outcome.outputs)[1]) is not None:
            said = str(unfit) if type(unfit) is DataError else calling.unreadable(unfit)
            code, message = "InvalidOutput", said
        if code is None:
            try:
                return self._deliver("complete", signed | {"data": outcome.outputs})
            except (ServerError, SignInError):
                raise
            except (DataError, ConflictError) as error:  # if it is too late, `fail` is as well
                code, message = "InvalidOutput", str(error)
            except ForbiddenError as error:
                code, message = "Vetoed", str(error)
        failure: dict[str, Any] = {
            "code": f"{note(code)}"[: limits.NAME_CHARACTERS],
            "message": note(message),
        }
        failure |= {"retry": False} if outcome.final else {}
        return self._deliver("fail", signed | failure | {"traceback": outcome.traceback})

    def _deliver(self, name: str, arguments: dict[str, Any]) -> None:
        """Send a result until the server answers. That is safe, as the first one ends the lease."""
        for _ in range(int(LEASE.total_seconds() / RETRY_SECONDS / 2)):
            with suppress(ServerError):
                self._call(name, arguments)
                return
            time.sleep(RETRY_SECONDS)
        self._call(name, arguments)
