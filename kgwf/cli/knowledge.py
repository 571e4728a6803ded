"""Defines the commands that read and change the knowledge graph."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from kgwf import limits
from kgwf.cli import options, output
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import Actor, Output, Reason
from kgwf.cli.output import count
from kgwf.cli.session import Session
from kgwf.text import read_text
from kgwf.views import Change, FactChange, Knowledge


@command(Panel.KNOWLEDGE)
def load_data(
    session: Session,
    file: Annotated[Path, Argument(metavar="FILE", help="RDF in any of the usual syntaxes.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The graph. By default the file's name.")
    ] = None,
    add: Annotated[bool, Option("--add", help="Keep what the graph has.")] = False,
    actor: Actor = None,
    reason: Reason = None,
) -> None:
    """Load a file into the knowledge graph, in place of what has that name."""
    with session.open(create=True) as engine:
        graph = engine.load_data(file, name, not add, actor, reason)
    for warning in graph.warnings:
        output.warn(f"{file}: {warning}")
    said = f"The graph '{graph.name}' has {count(graph.triples, 'triple')}."
    session.show(graph, lambda _: output.say(said))


@command(Panel.KNOWLEDGE, keyed=True)
def remove_data(
    session: Session,
    name: Annotated[str, Argument(metavar="NAME", help="The graph's name.")],
    actor: Actor = None,
    reason: Reason = None,
) -> None:
    """Remove a graph from the knowledge graph."""
    with session.open() as engine:
        engine.remove_data(name, actor, reason)
    session.show(None, lambda _: output.say(f"Removed the graph '{name}'."))


@command(Panel.KNOWLEDGE)
def knowledge(session: Session) -> None:
    """List the graphs that make up the knowledge graph."""
    with session.open() as engine:
        found = engine.knowledge()
    session.show(found, _print_graphs)


def _print_graphs(found: Sequence[Knowledge]) -> None:
    rows = ((each.name, each.triples, each.iri) for each in found)
    output.table(("name", "triples", "graph"), rows, "The knowledge graph is empty.")


@command(Panel.KNOWLEDGE, keyed=True)
def update_data(
    session: Session,
    update: Annotated[str, Argument(metavar="UPDATE", help="A SPARQL update, or a file of one.")],
    name: Annotated[str | None, Option("--name", metavar="NAME", help="The graph.")] = None,
    actor: Actor = None,
    reason: Reason = None,
) -> None:
    """Change one knowledge graph by a SPARQL update."""
    if os.path.isfile(update) or update.endswith((".ru", ".rq", ".sparql")):
        update = read_text(update, 4 * limits.QUERY_CHARACTERS, "SPARQL")
    with session.open() as engine:
        change = engine.update_data(update, name, actor, reason)
    session.show(change, _print_change)


@command(Panel.KNOWLEDGE, keyed=True)
def revert(
    session: Session,
    change: Annotated[str, Argument(metavar="CHANGE", help="Its id, as `changes` lists it.")],
    actor: Actor = None,
    reason: Reason = None,
) -> None:
    """Undo a change of the knowledge graph, unless its facts have changed since."""
    with session.open() as engine:
        undoing = engine.revert(change, actor, reason)
    session.show(undoing, _print_change)


def _print_change(change: Change | None) -> None:
    if change is None:
        return output.say("That changes nothing.")
    counts = f"added {count(change.added, 'fact')} and removed {change.removed:,}"
    return output.say(f"Change {change.id} of the graph '{change.graph}' {counts}.")


@command(Panel.KNOWLEDGE)
def graph(
    session: Session,
    name: Annotated[str | None, Argument(metavar="NAME", help="By default all graphs.")] = None,
    at: Annotated[
        str | None, Option(metavar="WHEN", help="As it was at a time, or for a receipt's hash.")
    ] = None,
    format: Annotated[
        Literal["ntriples", "turtle"], Option(help="N-Triples is sorted, and is also Turtle.")
    ] = "ntriples",
    to: Output = None,
) -> None:
    """Write the facts of a knowledge graph, spelt as they were given."""
    with session.open() as engine:
        output.document(engine.graph_text(name, at, format), to)


@command(Panel.KNOWLEDGE)
def changes(
    session: Session,
    name: Annotated[str | None, Argument(metavar="NAME", help="Only this graph's.")] = None,
) -> None:
    """List the changes of the knowledge graph, oldest first."""
    with session.open() as engine:
        found = engine.changes(name)
    session.show(found, _print_changes)


def _print_changes(found: Sequence[Change]) -> None:
    names = ("change", "graph", "at", "added", "removed", "actor", "case", "reason")
    rows = ((c.id, c.graph, output.moment(c.at), c.added, c.removed, *_by(c)) for c in found)
    output.table(names, rows, "The knowledge graph has had no changes.")


def _by(change: Change | FactChange) -> tuple[str | None, ...]:
    return change.actor, output.short(change.case), change.reason


@command(Panel.KNOWLEDGE)
def blame(
    session: Session,
    subject: options.Subject,
    predicate: options.Predicate = None,
    object: options.Object = None,
) -> None:
    """Show who added and who removed each fact about a subject, oldest first."""
    with session.open() as engine:
        found = engine.blame(subject, predicate, object)
    session.show(found, _print_blame)


def _print_blame(found: Sequence[FactChange]) -> None:
    names = ("change", "at", "actor", "case", "reason", "graph", "fact")
    rows = (
        (
            f.change,
            output.moment(f.at),
            *_by(f),
            f.graph,
            f"{'-+'[f.added]} {f.fact.split(' ', 1)[1]}",
        )
        for f in found
    )
    output.table(names, rows, "No such fact has ever been stated.")
