"""Defines `kgwf move`, which moves a store between its folder and PostgreSQL."""

from typing import Annotated

from typer import BadParameter, Option

import kgwf
from kgwf.cli import output
from kgwf.cli.declaring import Panel, command
from kgwf.cli.session import Session


@command(Panel.STORE)
def move(
    session: Session,
    to: Annotated[str | None, Option(metavar="URL", help="Into this PostgreSQL database.")] = None,
    source: Annotated[
        str | None, Option("--from", metavar="URL", help="Out of this one, into the folder.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="With --to, replace a store there.")
    ] = False,
) -> None:
    """Move the store into PostgreSQL or back, with its files and tokens. Stop its servers first."""
    if (to is None) == (source is None) or (overwrite and to is None):
        raise BadParameter("give either --to URL, perhaps with --overwrite, or else --from URL.")
    if session.url is not None:
        raise BadParameter("`move` takes --store.", param_hint="--url")
    place = kgwf.move(session.store, to=to, source=source, overwrite=overwrite)
    told = f"Moved {place} into {session.store}."
    if to is not None:
        told = f"Moved {session.store} into {place}. From now on, give your URL as --journal."
    session.show({"journal": place}, lambda _: output.say(told))
