"""Operations that load, update and remove the users' own graphs."""

from os import PathLike
from typing import Any
from uuid import uuid4

from kgwf import limits, views, vocab
from kgwf.core.checks import checked_path, checked_text
from kgwf.core.core import Core
from kgwf.errors import DataError, ExpressionError, QueryError
from kgwf.expressions.graphs import GraphUpdate
from kgwf.knowledge.facts import Edit, fact
from kgwf.knowledge.view import Knowledge
from kgwf.runtime.change_sets import line
from kgwf.services import directory
from kgwf.services.knowledge import change, graph_view
from kgwf.services.knowledge_history import existing, origin


def load_data(
    core: Core,
    path: str | PathLike[str] | Any,
    name: str | None = None,
    replace: bool = True,
    actor: str | None = None,
    reason: str | None = None,
) -> views.Knowledge:
    """Load an RDF file or an rdflib.Graph into the knowledge graph, under `name` or the file's.

    It takes the place of what was loaded under that name before, unless `replace` is false.
    """
    from kgwf.services.knowledge_files import install
    from kgwf.spec.source import RDFLIB_GRAPH, parse_rdf, rdflib_text, read_rdf

    by = origin(core, actor, reason)
    if (text := rdflib_text(path)) is None:
        file = checked_path(path, "`path`")
        stem = None if file.name == RDFLIB_GRAPH else file.stem  # as a client uploads a graph
        source = read_rdf(path, limits.KNOWLEDGE_BYTES, as_text=True)
    else:
        stem, source = None, parse_rdf(text, RDFLIB_GRAPH, "nq", as_text=True)
    if (name := stem if name is None else name) is None:
        raise DataError("an rdflib.Graph has no file's name to go by; give `name`")
    return install(core, source, name, by, replace=bool(replace))


def knowledge(core: Core) -> list[views.Knowledge]:
    """List the graphs that make up the knowledge graph."""
    with core.reading():
        return [graph_view(core, name) for name in Knowledge(core.store).names()]


def remove_data(core: Core, name: str, actor: str | None = None, reason: str | None = None) -> None:
    """Remove what was loaded under a name."""
    with core.transaction() as transaction:
        name = existing(name, core.known().names())
        edit = Edit(removed={name: set(core.known().facts(name))})
        change(transaction, edit, origin(core, actor, reason))


def update_data(
    core: Core,
    update: str,
    name: str | None = None,
    actor: str | None = None,
    reason: str | None = None,
) -> views.Change | None:
    """Change one knowledge graph by a SPARQL update. It gives None if that alters nothing.

    Its WHERE sees all that a query sees. `name` may be left out while there is only one graph.
    """
    compiled = _compiled(update)
    with core.transaction() as transaction:
        known, seed, edit = core.known(), uuid4().hex, Edit()
        name = _only(known.names()) if name is None else checked_text(name, "a graph's name")
        for inserts, query in compiled.queries(transaction.now):
            try:
                found = core.answer(query).triples
                if inserts:
                    facts = [line(triple, seed) for triple in found]
                    edit.add(name, known.after(edit).unstated(facts, name))
                else:
                    edit.update(known.after(edit).removal(map(fact, found), name))
            except (ValueError, ExpressionError) as error:
                raise DataError(f"the update is refused: {error}") from None
        directory.check_edit(core, edit)
        return next(iter(change(transaction, edit, origin(core, actor, reason))), None)


def _compiled(update: str) -> GraphUpdate:
    if not isinstance(update, str):
        raise QueryError(f"an update is a text, not {update!r:.60}")
    try:
        compiled = GraphUpdate(update, vocab.PREFIXES, ())
    except ExpressionError as error:
        cause, remedy, _ = str(error).partition("name the knowledge graph on the task")
        raise QueryError(cause + "give the graph as `name`." * bool(remedy)) from None
    if compiled.slips:
        raise QueryError(f"the update would do nothing there: {compiled.slips[0]}")
    return compiled


def _only(names: list[str]) -> str:
    if len(names) != 1:
        listed = f" There are: {', '.join(names[:10])}." if names else ""
        raise DataError(f"give the `name` of the graph to update.{listed}")
    return names[0]
