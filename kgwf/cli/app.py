"""Runs the program: reads its own options, and turns each kind of failure into an exit status."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperGroup

from kgwf import KgwfError, __version__
from kgwf.cli import declaring, options, output
from kgwf.cli.declaring import Panel, all_commands, find_command
from kgwf.cli.session import Session
from kgwf.system import collector


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with collector.paused():  # Typer imports most of pydantic for the first option
            return super().parse_args(ctx, args)

    def get_params(self, ctx: Any) -> list[Any]:
        return declaring.with_bare_flags(super().get_params(ctx))

    def list_commands(self, ctx: Any) -> list[str]:
        commands = all_commands()
        return sorted(commands, key=lambda name: list(Panel).index(commands[name].panel))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        found = find_command(cmd_name.replace("_", "-"))
        return found.build() if found else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0].replace("_", "-")
        if not find_command(name) and not (ctx.resilient_parsing or name.startswith("-")):
            from kgwf.text import brief, suggest

            hint = "" if name == "help" else suggest(name, all_commands())
            ctx.fail(f"No such command {brief(args[0])}.{hint or ' `kgwf --help` lists them.'}")
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        output.say(f"kgwf {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    context: typer.Context,
    store: declaring.Store = None,
    url: declaring.Url = None,
    snapshots: declaring.Snapshots = None,
    journal: declaring.Journal = None,
    json: declaring.Json = False,
    idempotency_key: declaring.Key = None,
    default_timeout: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            envvar="KGWF_DEFAULT_TIMEOUT",
            help="The timer of new work items that have none.",
        ),
    ] = None,
    max_open_cases: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            envvar="KGWF_MAX_OPEN_CASES",
            help="Refuse a launch while this many cases are open.",
        ),
    ] = None,
    hooks: Annotated[
        Path | None,
        Option(metavar="FILE.py", envvar="KGWF_HOOKS", help="A function for each `wf:hook` name."),
    ] = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Run durable workflows on an RDF knowledge graph.

    Start with `kgwf run FILE`. Wherever an id is asked for, its beginning is enough.
    """
    repository = os.environ.get("KGWF_SNAPSHOTS")
    defaults = Session(
        declaring.folder(os.environ.get("KGWF_STORE") or ".kgwf", "$KGWF_STORE"),
        declaring.folder(repository, "$KGWF_SNAPSHOTS") if repository else None,
        default_timeout=options.duration(default_timeout, "--default-timeout"),
        max_open_cases=max_open_cases,
        url=os.environ.get("KGWF_URL") or None,
        hooks=hooks,
        journal=os.environ.get("KGWF_JOURNAL") or None,
    )
    context.obj = declaring.with_shared(
        defaults, json, store, url, snapshots, idempotency_key, journal
    )


class _OneLine(logging.Handler):
    """Logs a handler's exception on one line, as it is no crash of this program."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        with suppress(OSError):
            output.warn(record.getMessage() + (f": {output.exception(error)}" if error else ""))


@contextmanager
def _engine_warnings() -> Iterator[None]:
    log, handler = logging.getLogger("kgwf"), _OneLine(logging.WARNING)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    if arguments is None:
        # Searching what was imported for garbage would be a quarter of a short command.
        gc.freeze()
        atexit.register(gc.freeze)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by whoever started the program
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8"))
        elif isinstance(stream, io.TextIOWrapper):  # its encoding may lack a user's characters
            stream.reconfigure(errors="backslashreplace")
    try:
        with _engine_warnings():
            typer.main.get_command(app).main(arguments, prog_name="kgwf")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return 130
    except KgwfError as error:
        output.error(str(error))
    except OSError as error:
        place = f"{Path(os.fsdecode(error.filename))}: " if error.filename else ""
        output.error(f"{place}{error.strerror or error}")
    return 1
