"""Declares commands.

    @command(Panel.CASES)
    def cases(session: Session, status: Annotated[str | None, Option(help="…")] = None) -> None:

The function's name, with dashes, is the command's. It gets `--json` and `--store` for nothing, and
with `keyed=True` also `--idempotency-key`. List its module in `MODULES`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Option
from typer.core import TyperCommand

from kgwf.cli.session import Session
from kgwf.core.checks import DATABASE_URLS

F = TypeVar("F", bound=Callable[..., None])


class Panel(StrEnum):
    """Names the groups of `kgwf --help`, in its order."""

    WORKFLOWS = "Workflows"
    CASES = "Cases"
    ITEMS = "Work items"
    PEOPLE = "People"
    KNOWLEDGE = "Knowledge and rules"
    EVENTS = "Messages and incidents"
    WORKERS = "Workers"
    HISTORY = "History"
    STORE = "Store"


SHARED = "Shared options"
Json = Annotated[bool, Option("--json", help="Print JSON.", rich_help_panel=SHARED)]
Store = Annotated[
    str | None,
    Option(
        "--store",
        metavar="DIR",
        help="The store. By default $KGWF_STORE, then .kgwf.",
        rich_help_panel=SHARED,
    ),
]
Url = Annotated[
    str | None,
    Option(
        "--url",
        metavar="URL",
        help="A server to go through, with the token in $KGWF_TOKEN. By default $KGWF_URL.",
        rich_help_panel=SHARED,
    ),
]
Snapshots = Annotated[
    str | None,
    Option(
        "--snapshots",
        metavar="DIR",
        help="The snapshots' repository. By default $KGWF_SNAPSHOTS, then snapshots/ in the store.",
        rich_help_panel=SHARED,
    ),
]
Journal = Annotated[
    str | None,
    Option(
        "--journal",
        metavar="URL",
        help="The PostgreSQL database of which the store is a copy. By default $KGWF_JOURNAL.",
        rich_help_panel=SHARED,
    ),
]
Key = Annotated[
    str | None,
    Option(
        "--idempotency-key",
        metavar="KEY",
        help="Sent again with this key, the command gives its first answer and does nothing.",
        rich_help_panel=SHARED,
    ),
]
_SHARED = {
    "json": (Json, False),
    "store": (Store, None),
    "url": (Url, None),
    "snapshots": (Snapshots, None),
    "journal": (Journal, None),
    "idempotency_key": (Key, None),
}


def folder(given: str, option: str) -> Path:
    # An unset shell variable must not come to mean the current folder, or the default store.
    if not given.strip():
        raise typer.BadParameter("it is empty; name a folder.", param_hint=option)
    if given.startswith(DATABASE_URLS):  # not quoted, as it may hold a password
        raise typer.BadParameter("name a folder; a URL is for --journal.", param_hint=option)
    try:
        return Path(given).expanduser()
    except RuntimeError:
        raise typer.BadParameter(f"{given!r} is in no one's home.", param_hint=option) from None


def with_shared(
    session: Session,
    json: bool,
    store: str | None,
    url: str | None,
    snapshots: str | None,
    idempotency_key: str | None = None,
    journal: str | None = None,
) -> Session:
    """Merge the shared options, which may stand before the command's name or after it."""
    if url is not None and store is not None:
        raise typer.BadParameter("give it or --store, but not both.", param_hint="--url")
    return replace(
        session,
        json=session.json or json,
        journal=session.journal if journal is None else journal,
        store=session.store if store is None else folder(store, "--store"),
        url=session.url if url is None and store is None else url,
        snapshots=session.snapshots if snapshots is None else folder(snapshots, "--snapshots"),
        idempotency_key=session.idempotency_key if idempotency_key is None else idempotency_key,
    )


def with_bare_flags(parameters: list[Any]) -> list[Any]:
    """Keep the help from showing <bool> after a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _TyperCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return with_bare_flags(super().get_params(ctx))


@dataclass(frozen=True)
class Command:
    name: str
    function: Callable[..., None]
    panel: Panel
    keyed: bool

    def build(self) -> Any:
        """Build the command for Typer.

        Only the one in use is built, as Typer makes a validator for each parameter.
        """
        shared = [name for name in _SHARED if self.keyed or name != "idempotency_key"]

        def call(**given: Any) -> None:
            options = {name: given.pop(f"shared_{name}") for name in shared}
            session = with_shared(given.pop("context").obj, **options)
            if session.idempotency_key is not None and not self.keyed:
                problem = f"`{self.name}` does not take one."
                raise typer.BadParameter(problem, param_hint="--idempotency-key")
            self.function(session, **given)

        def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
            kind = inspect.Parameter.KEYWORD_ONLY
            return inspect.Parameter(name, kind, annotation=annotation, default=default)

        own = list(inspect.signature(self.function, eval_str=True).parameters.values())[1:]
        own.append(keyword("context", typer.Context, None))
        own += [keyword(f"shared_{name}", *_SHARED[name]) for name in shared]
        call.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        single = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        help = inspect.getdoc(self.function)
        panel = self.panel.value
        single.command(self.name, cls=_TyperCommand, help=help, rich_help_panel=panel)(call)
        return typer.main.get_command(single)


# Importing one registers its commands. The most used come first, and spare loading the rest.
MODULES = (
    "items",
    "cases",
    "waiting",
    "files",
    "workflows",
    "querying",
    "people",
    "notices",
    "messages",
    "starts",
    "reports",
    "running",
    "working",
    "leases",
    "knowledge",
    "constraints",
    "rules",
    "archive",
    "moving",
    "serving",
    "tokens",
    "celery_workers",
)
_COMMANDS: dict[str, Command] = {}


def find_command(name: str | None) -> Command | None:
    for module in MODULES:
        if name in _COMMANDS:
            break
        import_module(f"kgwf.cli.{module}")
    return _COMMANDS.get(name or "")


def all_commands() -> dict[str, Command]:
    find_command(None)
    return _COMMANDS


def command(panel: Panel, *, keyed: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        name = function.__name__.replace("_", "-")
        _COMMANDS[name] = Command(name, function, panel, keyed)
        return function

    return register
