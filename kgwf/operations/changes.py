"""Operations on the history of the knowledge graph, and on what it held at any time."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any, Literal

from pyoxigraph import NamedNode, RdfFormat, serialize

from kgwf import views, vocab
from kgwf.core.checks import checked_text
from kgwf.core.core import Core
from kgwf.errors import ConflictError, DataError, NotFoundError
from kgwf.formats import results
from kgwf.history.snapshots import Snapshots
from kgwf.history.views import FactErasure
from kgwf.knowledge import layout, past
from kgwf.knowledge.changes import History
from kgwf.knowledge.facts import Edit, triples
from kgwf.operations import maintenance
from kgwf.services import directory, fact_erasure
from kgwf.services.knowledge import change, change_view
from kgwf.services.knowledge_history import When, copied, existing, moment, origin
from kgwf.store import Result
from kgwf.store.literals import stored_forms
from kgwf.values import Iri, encode
from kgwf.values.datatypes import canonical

Syntax = Literal["ntriples", "turtle"]

_SCHEMES = {"urn", "mailto", "tel", "tag", "did", "doi", "info", "geo"}  # usual without a slash


def graph(core: Core, name: str | None = None, at: When | None = None) -> Any:
    """Give one knowledge graph, or all of them, as an rdflib.Graph.

    With `at` it is as it was at that time, or as the step of that receipt found it.
    """
    from kgwf.knowledge.rdflib_graphs import to_graph

    return to_graph(_facts(core, name, at))


def graph_of_text(call: Callable[..., Any], name: str | None = None, at: When | None = None) -> Any:
    """Make a client's rdflib.Graph of a server's text."""
    from kgwf.knowledge.rdflib_graphs import to_graph

    return to_graph(call("graph_text", name=name, at=at).split(" .\n")[:-1])


def graph_text(
    core: Core, name: str | None = None, at: When | None = None, format: Syntax = "ntriples"
) -> str:
    """Give one knowledge graph, or all of them, as sorted N-Triples or as Turtle.

    A blank node has the IRI that it has in queries. `at` is as for `graph`.
    """
    if format not in ("ntriples", "turtle"):
        raise DataError(f"a graph's format is ntriples or turtle, not {format!r:.60}")
    facts = sorted(_facts(core, name, at))
    if format == "turtle":
        return (serialize(triples(facts), format=RdfFormat.TURTLE) or b"").decode()
    return " .\n".join([*facts, ""])


def _facts(core: Core, name: str | None, at: When | None) -> set[str]:
    then = None if at is None else moment(core.store, at, "`at`")
    with copied(core.store) as copy:
        name = None if name is None else _ever_named(History(copy), name)
        return past.facts_after(copy, None if then is None else past.last_change(copy, then), name)


def _ever_named(history: History, name: str) -> str:
    name = checked_text(name, "a graph's name")
    if history.having(vocab.WF + "changedGraph", Iri(layout.graph_iri(name))):
        return name
    return existing(name, sorted({record.name for record in history.records()}))


def changes(core: Core, name: str | None = None) -> list[views.Change]:
    """List the changes of one knowledge graph, or of all, oldest first."""
    history = History(core.store)
    name = None if name is None else _ever_named(history, name)
    return [change_view(core, each) for each in history.records() if name in (None, each.name)]


def blame(
    core: Core, subject: str, predicate: str | None = None, object: Any = None
) -> list[views.FactChange]:
    """List who added and who removed each fact about a subject, oldest first.

    `predicate` and `object` narrow it. A plain text as `object` fits an IRI or any literal's text.
    """
    subject = _iri(subject, "`subject`")
    fits = _pattern(subject, predicate, object)
    with core.reading():
        found = [entry for entry in past.changes_about(core.store, subject) if fits(entry[1])][::-1]
    if not found:
        _refuse_prefixed(subject, predicate and _iri(predicate, "`predicate`"))
    said = triples(fact for _, fact, _ in found)
    rows = results.rows(Result("select", ["s", "p", "o"], list(map(tuple, said))))
    assert isinstance(rows, list)
    blamed = []
    for (record, fact, added), row in zip(found, rows, strict=True):
        by = change_view(core, record)
        where = by.id, by.graph, by.at, by.actor, by.reason, by.case, by.task
        blamed.append(views.FactChange(row["s"], row["p"], row["o"], added, *where, fact))
    return blamed


def erase_facts(
    core: Core,
    subject: str,
    predicate: str | None = None,
    object: Any = None,
    *,
    erase_cases: bool = False,
    actor: str | None = None,
    reason: str | None = None,
) -> FactErasure:
    """Take the facts that `blame` lists out of the knowledge graph and its history, for good.

    The cases that carried one are named, or with `erase_cases` erased. Their strings stay in the
    store's files until `compact`, and in the snapshots that are named.
    """
    core.refuse_in_hook()
    subject, by = _iri(subject, "`subject`"), origin(core, actor, reason)
    search = fact_erasure.Search(subject, _pattern(subject, predicate, object))
    repository = Snapshots(core.snapshots)
    repository.list()  # one that cannot be read refuses the command before any change
    with core.archive():  # so that no snapshot is under way that it could not name
        with core.transaction(wait=False) as transaction:
            count = fact_erasure.erase(transaction, search, by)
        repository.sweep()
        holding = repository.having(search.is_in)
    core.finish()
    cases = fact_erasure.carrying_cases(core, search)
    if not search.found:
        raise NotFoundError(
            "no such fact is in the knowledge graph, its history, a case or a snapshot; "
            "`blame` lists the facts about a subject"
        )
    erased = [maintenance.erase(core, id, actor=actor) for id in cases] if erase_cases else []
    ids = {each.id for each in chain(holding, *(erasure.snapshots for erasure in erased))}
    left = [] if erase_cases else cases
    return FactErasure(
        count,
        [erasure.case for erasure in erased],
        left,
        fact_erasure.mentions(core, search, but={vocab.CASE + id for id in left}),
        [each for each in repository.list() if each.id in ids],
    )


def _pattern(subject: str, predicate: str | None, object: Any) -> Callable[[str], bool]:
    """Return the test of whether a fact has this subject, and any given predicate and object."""
    start = f"<{subject}> " + ("" if predicate is None else f"<{_iri(predicate, '`predicate`')}> ")
    return lambda fact: fact.startswith(start) and (object is None or _fits(fact, object))


def _iri(given: Any, what: str) -> str:
    """Read an IRI, which may be in angle brackets or have one of the built-in prefixes."""
    try:
        if type(given).__name__ == "BNode":
            from kgwf.knowledge.rdflib_graphs import iri_of

            return iri_of(given)
        text = str.strip(given).removeprefix("<").removesuffix(">")
        prefix, _, local = text.partition(":")
        return NamedNode(vocab.PREFIXES[prefix] + local if prefix in vocab.PREFIXES else text).value
    except (TypeError, ValueError):
        raise DataError(f"{what} must be a whole IRI, not {given!r:.60}") from None


def _refuse_prefixed(*iris: str | None) -> None:
    """Refuse a name such as ex:acme, which is a valid IRI but seldom the one that is meant."""
    for iri in filter(None, iris):
        scheme, _, rest = iri.partition(":")
        if scheme.lower() not in _SCHEMES and not rest.startswith("/"):
            raise NotFoundError(
                f"no fact has ever had <{iri}>. If '{scheme}:' is a prefix of yours, "
                "write the IRI out"
            )


def _fits(fact: str, wanted: Any) -> bool:
    if type(wanted) is str:
        term = triples([fact])[0].object
        return wanted in (getattr(term, "value", None), fact.split(" ", 2)[2])
    try:
        is_blank = type(wanted).__name__ == "BNode"
        value = Iri(_iri(wanted, "`object`")) if is_blank else canonical(wanted)
    except ValueError as error:
        raise DataError(f"`object`: {error}") from None
    other = " ".join(
        [*fact.split(" ", 2)[:2], str(triples([f"<a:> <a:> {encode(value)}"])[0].object)]
    )
    forms = stored_forms([fact, other])
    return forms.get(fact, fact) == forms.get(other, other)


def revert(
    core: Core, change_id: str, actor: str | None = None, reason: str | None = None
) -> views.Change:
    """Undo a change of the knowledge graph by a new one, unless its facts have changed since."""
    number = str(change_id).strip().removeprefix(vocab.CHANGE)
    with core.transaction() as transaction:
        history = History(core.store)
        if not (re.fullmatch("[0-9]{1,12}", number) and 1 <= int(number) <= history.count()):
            raise NotFoundError(f"no change has the id {change_id!r:.60}; `changes` lists them")
        record = history.record(int(number))
        added, removed = past.facts_changed(core.store, record)
        wanted = Edit({record.name: removed}, {record.name: added})
        if not wanted:
            raise ConflictError(f"change {record.number} cannot be reverted: its facts are erased")
        edit = core.known().effective(wanted)
        if since := wanted.facts() - edit.facts():
            how = "removed" if min(since) in added else "added again"
            raise ConflictError(
                f"change {record.number} cannot be reverted, as {len(since):,} of its facts have "
                f"changed since. This one has been {how}: {min(since):.300}. `blame` tells by "
                "which change; revert that one first"
            )
        directory.check_edit(core, edit)
        why = f"Revert change {record.number}" if reason is None else reason
        return change(transaction, edit, origin(core, actor, why))[0]
