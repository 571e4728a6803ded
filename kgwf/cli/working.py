"""Defines `kgwf work`, which runs handlers and timers in this process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from kgwf import Engine, ForbiddenError
from kgwf.cli import options, output, showing
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import HandlerFiles, Workers
from kgwf.cli.session import Session, can_serve, register
from kgwf.cli.signals import until_signal
from kgwf.errors import missing_extra
from kgwf.handlers.importing import Handlers, read_handlers
from kgwf.remote import locating
from kgwf.remote.problems import ServerError
from kgwf.text import closest

_LOOKED_AT = 100
SnapshotEvery = Annotated[
    str | None, Option("--snapshot-every", metavar="DURATION", help="Take snapshots this often.")
]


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
    with session.diverting_output():
        functions = read_handlers(handlers or ())
        done = 0
        while True:
            turn = replace(session)  # going through another process changes its settings
            with turn.open(create=not once, workers=workers, snapshot_every=every) as engine:
                register(engine, functions)
                _warn_of_missing(engine, functions)
                with suppress(ForbiddenError):  # a worker's token may not follow the events
                    engine.on("*", showing.report)
                if every and not engine._is_local:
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


def _warn_of_missing(engine: Engine, functions: Handlers) -> None:
    """Name the handlers that the first open items wait for, and that no handlers file defines."""
    if not engine._is_local:  # the process that holds the store may have them
        return
    wanted = {item.handler for item in engine.items(limit=_LOOKED_AT) if item.handler}
    for name in sorted(wanted - functions.keys()):
        hint = ""
        if not name.replace("-", "_").isidentifier():
            hint = f" Give a file `__handlers__ = {{{name!r}: FUNCTION}}`."
        elif near := closest(name, functions.keys() - wanted, cutoff=0.8):
            hint = f" Is the function '{near}' misspelt?"
        output.warn(f"work waits for the handler '{name}', which no --handlers file has.{hint}")


def _has_left(session: Session) -> bool:
    """Tell whether the process that held the store has ended.

    Its token has ended with it, so there is no use in waiting for it.
    """
    return locating.find(session.store) != session.holder


@contextmanager
def _sharing(engine: Engine, session: Session, greeting: str) -> Iterator[None]:
    """Let other commands go through this process, if it is the one that holds the store."""
    with ExitStack() as cleanup:
        if engine._is_local and can_serve():
            from kgwf.server.lifecycle import listen, serving

            listener = listen("127.0.0.1", 0)
            cleanup.enter_context(serving(engine, listener, pages=False, settings=session.settings))
        elif engine._is_local:
            output.note(missing_extra("Using the store from elsewhere meanwhile", "server"))
        output.note(greeting)
        yield
