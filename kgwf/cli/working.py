"""Running handlers and timers here, and leasing items to workers elsewhere."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kgwf import Engine, Event, ForbiddenError, Item
from kgwf.cli import options, output, showing
from kgwf.cli.handlers import read_handlers, register
from kgwf.cli.options import ItemId
from kgwf.cli.output import short
from kgwf.cli.registry import Panel, command
from kgwf.cli.session import Session, can_serve
from kgwf.errors import missing_extra
from kgwf.remote import locating
from kgwf.remote.problems import ServerError

HandlerFiles = Annotated[
    list[Path] | None,
    Option("--handlers", metavar="FILE.py", help="A function for each handler's name. Repeatable."),
]
Workers = Annotated[
    int, Option("--workers", metavar="N", min=1, help="How many handlers may run at once.")
]
SnapshotEvery = Annotated[
    str | None, Option("--snapshot-every", metavar="DURATION", help="Take snapshots this often.")
]
LeaseToken = Annotated[str, Argument(metavar="LEASE", help="The item's lease, from `lease`.")]
Duration = Annotated[str, Option("--duration", metavar="DURATION", help="How long it holds.")]

_STOPS = (signal.SIGINT, signal.SIGTERM)
_LOOK_SECONDS = 0.5  # between looks at whether the process that holds the store is still there
_NEWS = {
    "TaskCompleted": "completed",
    "TaskFailed": "failed",
    "TaskSkipped": "skipped",
    "TimerFired": "timer",
    "IncidentOpened": "incident",
}


def news(event: Event) -> str | None:
    """A line about an event that someone who watches would want to know of."""
    if event.type not in _NEWS:
        return None
    told = [str(event.details[name]) for name in ("errorCode", "reason") if name in event.details]
    details = ": ".join(dict.fromkeys(told)) or output.summary(event.data)
    by = f" by {event.actor}" if event.actor else ""
    return f"{_NEWS[event.type]:<9}  {event.task or 'the case'}{by}: {details}".removesuffix(": ")


@command(Panel.WORKERS)
def work(
    session: Session,
    handlers: HandlerFiles = None,
    workers: Workers = 4,
    once: Annotated[bool, Option("--once", help="Stop when nothing is due.")] = False,
    snapshot_every: SnapshotEvery = None,
) -> None:
    """Keep running handlers and timers, until Ctrl-C or SIGTERM.

    Handlers that have begun may finish. After a second signal they are left, to be run again.
    """
    every = options.duration(snapshot_every, "--snapshot-every")
    with redirect_stdout(sys.stderr if session.json else sys.stdout):  # handlers may print
        functions = read_handlers(handlers or ())
        done = 0
        while True:
            turn = replace(session)  # going through another process changes its settings
            with turn.open(create=not once, workers=workers, snapshot_every=every) as engine:
                register(engine, functions)
                with suppress(ForbiddenError):  # a worker's token may not follow the events
                    engine.on("*", report)
                if every and not isinstance(engine, Engine):
                    output.warn("--snapshot-every has no effect: another process holds the store.")
                if once:
                    done = engine.run()
                    break
                greeting = f"Working on {turn.url or turn.store}. Ctrl-C stops it."
                is_gone = partial(_has_left, turn) if turn.holder else None
                count, signalled = until_signal(engine, _sharing(engine, turn, greeting), is_gone)
            done += count
            if signalled or not turn.holder:
                break
            if turn.holder.pages:  # to take the store would keep that server from starting again
                raise ServerError(
                    f"the server that held {turn.store} has stopped. Start it, and then `work`. "
                    "With --url and a token, `work` waits for a server to come back."
                )
            output.note("The process that held the store has ended.")
    session.show({"count": done}, lambda _: output.say(f"Handlers and timers run: {done:,}."))


def _has_left(session: Session) -> bool:
    """Its token has ended with it, so there is no use in waiting for it."""
    return locating.find(session.store) != session.holder


def report(event: Event) -> None:
    if told := news(event):
        output.note(f"{output.moment(event.at)}  {short(event.case)}  {told}")


@contextmanager
def _sharing(engine: Engine, session: Session, greeting: str) -> Iterator[None]:
    """Lets other commands go through this process, if it is the one that holds the store."""
    with ExitStack() as cleanup:
        if isinstance(engine, Engine) and can_serve():
            from kgwf.server.running import listen, serving

            listener = listen("127.0.0.1", 0)
            cleanup.enter_context(serving(engine, listener, pages=False, settings=session.settings))
        elif isinstance(engine, Engine):
            output.note(missing_extra("Using the store from elsewhere meanwhile", "server"))
        output.note(greeting)
        yield


def until_signal(
    engine: Engine,
    meanwhile: AbstractContextManager[object],
    is_over: Callable[[], bool] | None = None,
) -> tuple[int, bool]:
    """Gives the count of `work`, and whether a signal has ended it.

    The engine works on another thread, so that a signal never interrupts it within a lock.
    """
    with _signals() as (hearing, telling), meanwhile, ThreadPoolExecutor(1) as thread:
        working = thread.submit(engine.work)
        working.add_done_callback(lambda _: telling.send(b"\0"))
        hearing.settimeout(_LOOK_SECONDS if is_over else None)
        stopping = False
        while True:
            try:
                number = hearing.recv(1)[0]
            except TimeoutError:
                if is_over and is_over():
                    engine.stop()
                continue
            if not number:
                return working.result(), stopping
            if number in _STOPS:  # a handlers file may listen to others
                if stopping:
                    os._exit(128 + number)  # each step is on disk; Python would wait for threads
                stopping = True
                engine.stop()


@contextmanager
def _signals() -> Iterator[tuple[socket.socket, socket.socket]]:
    """Each signal as a byte on a socket. A thread that waits on a lock can miss a signal."""
    hearing, telling = socket.socketpair()
    with hearing, telling, ExitStack() as undo:
        telling.setblocking(False)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(telling.fileno()))
        for number in _STOPS:
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield hearing, telling


@command(Panel.WORKERS)
def lease(
    session: Session,
    handlers: Annotated[list[str], Argument(metavar="HANDLER", help="Handlers' names.")],
    worker: Annotated[str, Option(metavar="NAME", help="Who takes them.")],
    duration: Duration = "5m",
    limit: Annotated[int, Option(metavar="N", min=1, help="Take at most this many.")] = 1,
    wait: Annotated[str, Option(metavar="DURATION", help="Wait this long for the first.")] = "0s",
) -> None:
    """Take ready automated items, to `complete` or `fail` them with their leases."""
    length, patience = options.duration(duration, "--duration"), options.duration(wait, "--wait")
    with session.open() as engine:
        taken = engine.lease(handlers, worker, duration=length, limit=limit, wait=patience)
    session.show(taken, _print_leased)


def _print_leased(taken: list[Item]) -> None:
    rows = ((short(i.id), i.lease, i.handler, i.path, output.summary(i.data)) for i in taken)
    output.table(("item", "lease", "handler", "task", "data"), rows, "No item is ready.")


@command(Panel.WORKERS, keyed=True)
def extend_lease(
    session: Session, item_id: ItemId, lease: LeaseToken, duration: Duration = "5m"
) -> None:
    """Let a lease run for longer, counted from now."""
    length = options.duration(duration, "--duration")
    showing.step(session, "Extended the lease on", lambda e: e.extend_lease(item_id, lease, length))


@command(Panel.WORKERS, keyed=True)
def end_lease(session: Session, item_id: ItemId, lease: LeaseToken) -> None:
    """Give a leased item back undone. That uses up no attempt."""
    showing.step(session, "Gave back", lambda e: e.end_lease(item_id, lease))
