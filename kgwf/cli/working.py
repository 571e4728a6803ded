"""Running handlers and timers here, and leasing items to workers elsewhere."""

import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kgwf import Engine, Event, Item
from kgwf.cli import options, output, showing
from kgwf.cli.handlers import read_handlers
from kgwf.cli.options import ItemId
from kgwf.cli.output import short
from kgwf.cli.registry import Panel, command
from kgwf.cli.session import Session

HandlerFiles = Annotated[
    list[Path] | None,
    Option("--handlers", metavar="FILE.py", help="A function for each handler's name. Repeatable."),
]
Workers = Annotated[
    int, Option("--workers", metavar="N", min=1, help="How many handlers may run at once.")
]
LeaseToken = Annotated[str, Argument(metavar="LEASE", help="The item's lease, from `lease`.")]
Duration = Annotated[str, Option("--duration", metavar="DURATION", help="How long it holds.")]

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
) -> None:
    """Keep running handlers and timers, until Ctrl-C or SIGTERM.

    Handlers that have begun may finish. After a second signal they are left, to be run again.
    """
    with redirect_stdout(sys.stderr if session.json else sys.stdout):  # handlers may print
        functions = read_handlers(handlers or ())
        with session.open(create=not once, workers=workers) as engine:
            for name, function in functions.items():
                engine.handler(name)(function)
            engine.on("*", _report)
            done = engine.run() if once else _until_signal(engine, session)
    session.show({"count": done}, lambda _: output.say(f"Handlers and timers run: {done:,}."))


def _report(event: Event) -> None:
    if told := news(event):
        output.note(f"{output.moment(event.at)}  {short(event.case)}  {told}")


def _until_signal(engine: Engine, session: Session) -> int:
    """On a thread of its own: a signal's handler interrupts this one, which must hold no lock."""
    with ThreadPoolExecutor(1) as thread, _stopping_on_signals(engine):
        output.note(f"Working on {session.store}. Ctrl-C stops it.")
        working = thread.submit(engine.work)
        while not working.done():
            wait([working], 1 if sys.platform == "win32" else None)  # there no signal ends a wait
        return working.result()


@contextmanager
def _stopping_on_signals(engine: Engine) -> Iterator[None]:
    received = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 1:
            os._exit(128 + number)  # each step is on disk, and Python would wait for the threads
        engine.stop()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@command(Panel.WORKERS)
def lease(
    session: Session,
    handlers: Annotated[list[str], Argument(metavar="HANDLER...", help="Handlers' names.")],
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
