"""The users' own graphs. Each has a name, and is loaded, replaced and removed as a whole."""

from collections import defaultdict
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse

from kgwf import limits, views
from kgwf.core.actors import last_part
from kgwf.core.core import Core
from kgwf.core.lookups import select
from kgwf.core.texts import checked_text
from kgwf.core.transaction import Transaction
from kgwf.errors import NotFoundError, Problem, SpecError
from kgwf.runtime.events import Event
from kgwf.runtime.knowledge import line
from kgwf.store import Delta
from kgwf.text import suggest
from kgwf.values import Iri, decode
from kgwf.vocab import ACTOR, ACTOR_GRAPH, KNOWLEDGE, RDF, WF, segment

if TYPE_CHECKING:
    from kgwf.spec.source import Source

_BY_TASKS = KNOWLEDGE + "tasks"
_PEOPLE = (NamedNode(WF + "Participant"), NamedNode(WF + "System"))


def change(transaction: Transaction, deltas: Iterable[Delta]) -> None:
    transaction.deltas += deltas
    transaction.stale = True


def load_data(
    core: Core, path: str | PathLike[str], name: str | None = None, *, replace: bool = True
) -> views.Knowledge:
    """Load an RDF file into the knowledge graph, under `name` or else the file's name.

    It takes the place of what was loaded under that name before, unless `replace` is false.
    """
    from kgwf.spec.source import read_rdf

    source = read_rdf(path, limits.KNOWLEDGE_BYTES)
    return install(core, source, Path(path).stem if name is None else name, replace=replace)


def install(core: Core, source: "Source", name: str, *, replace: bool) -> views.Knowledge:
    graph = KNOWLEDGE + segment(checked_text(name, "a graph's name"))
    with core.transaction() as transaction:
        problems = [problem for problem in source.warnings if not problem.warning]
        triples = _with_names(core, source.triples, graph if replace else None, problems)
        # Blank nodes are numbered as they come, so that the same file gives the same quads.
        numbers: dict[Any, BlankNode] = defaultdict(lambda: BlankNode(f"n{len(numbers)}"))
        seed = graph if replace else f"{graph} {core.serial} {BlankNode()}"
        lines: set[str] = set()
        own_names: set[str] = set()
        for triple in triples:
            terms = [numbers[term] if isinstance(term, BlankNode) else term for term in triple]
            try:
                text = line(terms, seed)
            except ValueError as error:
                problems += [Problem(str(error))] * (len(problems) < 20)
                continue
            names_actor = text.startswith(f"<{ACTOR}") and terms[1].value == WF + "name"
            (own_names if names_actor else lines).add(text)
        if problems:
            raise SpecError(source.name, problems)
        deltas = [Delta(graph, lines, exact=False, clear=replace)]
        change(transaction, [*deltas, Delta(ACTOR_GRAPH, own_names, exact=False)])
    return _view(core, graph)


def _with_names(
    core: Core, triples: list[Triple], replaced: str | None, problems: list[Problem]
) -> list[Triple]:
    """Check the participants among the triples, and give a name to each that has none."""
    names: dict[Any, list[str]] = {t.subject: [] for t in triples if t.object in _PEOPLE}
    for subject, predicate, value in triples:
        term = predicate.value.removeprefix(WF)
        if term == "name" and subject in names:
            names[subject].append(str(decode(value)))
        elif term in ("capacity", "level") and predicate.value.startswith(WF):
            number = decode(value)
            if type(number) is not int or number < 0:
                problems.append(
                    Problem(f"wf:{term} takes a whole number, not {value}", str(subject))
                )
    known = core.actors.participants
    taken = {
        person.name: f"<{iri}>"
        for iri, person in known.items()
        if not (replaced and core.store.match(iri, RDF + "type", None, replaced))
    }
    added = []
    for subject, given in names.items():
        if not given and (isinstance(subject, BlankNode) or str(subject) not in taken.values()):
            given.append(last_part(subject.value))
            added.append(Triple(subject, NamedNode(WF + "name"), Literal(given[0])))
        if len(set(given)) > 1 or (
            isinstance(subject, BlankNode) and added and added[-1].subject == subject
        ):
            problems.append(Problem("a participant has one wf:name; give it one", str(subject)))
        elif given and taken.setdefault(given[0], str(subject)) != str(subject):
            message = (
                f"{taken[given[0]]} is also named '{given[0]}'; give one of them another wf:name"
            )
            problems.append(Problem(message, str(subject)))
    return [*triples, *added]


def _view(core: Core, graph: str) -> views.Knowledge:
    size = select(core.store, "graph-size", graph=Iri(graph))[0][0]
    return views.Knowledge(unquote(graph.removeprefix(KNOWLEDGE)), graph, size)


def knowledge(core: Core) -> list[views.Knowledge]:
    """List the graphs that make up the knowledge graph."""
    return [_view(core, graph) for graph in core.store.graphs(KNOWLEDGE)]


def remove_data(core: Core, name: str) -> None:
    """Remove what was loaded under a name."""
    graph = KNOWLEDGE + segment(checked_text(name, "a graph's name"))
    with core.transaction() as transaction:
        if graph not in (graphs := core.store.graphs(KNOWLEDGE)):
            names = [unquote(each.removeprefix(KNOWLEDGE)) for each in graphs]
            hint = suggest(name, names) or " `knowledge` lists them."
            raise NotFoundError(f"no graph is named '{name}'.{hint}")
        change(transaction, [Delta(graph, clear=True, exact=False)])


def write_update(transaction: Transaction, event: Event) -> None:
    """A triple is deleted from whichever graph has it, and inserted only if none has."""
    store = transaction.core.store
    deltas: list[Delta] = []
    for fact in ("deleted", "inserted"):
        for quad in parse(event.facts.get(fact, ""), RdfFormat.N_TRIPLES):
            text = str(quad.triple)
            alike = store.match(str(decode(quad.subject)), quad.predicate.value, None, None)
            holders = [
                str(decode(found.graph_name))
                for found in alike
                if _same(found.object, quad.object)
                and str(found.graph_name).startswith(f"<{KNOWLEDGE}")
            ]
            if fact == "deleted":
                deltas += (
                    Delta(graph, removed=[text], exact=False) for graph in {*holders, _BY_TASKS}
                )
            else:
                deltas.append(Delta(min(holders, default=_BY_TASKS), [text], exact=False))
    change(transaction, deltas)


def _same(stored: Any, given: Any) -> bool:
    """The store has its own spelling of numbers and times."""
    if stored == given or not (isinstance(stored, Literal) and isinstance(given, Literal)):
        return bool(stored == given)
    a, b = decode(stored), decode(given)
    return type(a) is type(b) and not isinstance(a, str) and a == b
