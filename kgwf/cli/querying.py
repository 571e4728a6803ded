"""Asking the store in SPARQL."""

import os
from typing import Annotated, Any, Literal

from typer import Argument, Option

from kgwf import limits
from kgwf.cli import output
from kgwf.cli.registry import Panel, command
from kgwf.cli.session import Session
from kgwf.text import read_text

Format = Literal["table", "csv", "tsv", "json", "xml", "turtle", "ntriples"]


@command(Panel.HISTORY)
def query(
    session: Session,
    query: Annotated[
        str, Argument(metavar="QUERY", help="SPARQL text, a file of it, or a query's name.")
    ],
    format: Annotated[
        Format, Option(help="`json` is the W3C results format; `--json` gives plain rows.")
    ] = "table",
) -> None:
    """Answer a SPARQL query over all that is in the store."""
    if os.path.isfile(query) or query.endswith((".rq", ".sparql")):
        query = read_text(query, 4 * limits.QUERY_CHARACTERS)
    with session.open() as engine:
        answer = engine.query(query) if format == "table" else engine.query_text(query, format)
    if format == "table":
        session.show(answer, _print_rows)
    else:
        output.document(answer)


def _print_rows(rows: list[dict[str, Any]] | bool) -> None:
    if isinstance(rows, bool):
        output.say(output.value(rows))
    else:
        names = list(rows[0]) if rows else []
        output.table(names, (list(row.values()) for row in rows), keep_blank=True)
