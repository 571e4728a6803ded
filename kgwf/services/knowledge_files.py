"""Loads a file into a knowledge graph, as a change of just what differs."""

from collections.abc import Iterable, Set
from typing import TYPE_CHECKING, NamedTuple
from uuid import uuid4

from pyoxigraph import NamedNode, Triple

from kgwf import limits, views
from kgwf.core.checks import checked_text
from kgwf.core.core import Core, Transaction
from kgwf.errors import Problem, SpecError
from kgwf.knowledge import blanks
from kgwf.knowledge.changes import History, Origin
from kgwf.knowledge.facts import Edit, fact, triples
from kgwf.knowledge.view import Knowledge
from kgwf.runtime.change_sets import line
from kgwf.services import directory, pitfalls
from kgwf.services.knowledge import change, graph_view
from kgwf.services.knowledge_staging import fill
from kgwf.spec.knowledge import reserved
from kgwf.store import Delta
from kgwf.vocab import OWN, RDF, WF

if TYPE_CHECKING:
    from kgwf.spec.source import Source

_WORKFLOW = NamedNode(WF + "Workflow")
_KGWF = WF.removesuffix("#")  # the namespaces of variables begin so too
_PROBLEMS = 20  # reported of one file
STAGED_FACTS = 50_000  # from so many on, a new graph is written beside the store


class _File(NamedTuple):
    """A file's facts, with all that can be done to them before the lock is taken."""

    name: str
    facts: Set[str]  # in the order of the file, as going through them so is much faster
    own: list[Triple]  # those of them that speak of participants, or in kgwf's terms
    problems: list[Problem]
    actors: list[Delta]

    def check(self, core: Core, replaced: str | None) -> set[str]:
        """Refuse a file that has problems. Give the facts that name its nameless participants."""
        problems = list(self.problems)
        names = set(map(fact, directory.checked_names(core, self.own, replaced, problems)))
        if problems:
            raise SpecError(self.name, problems[:_PROBLEMS])
        return names


def install(
    core: Core, source: "Source", name: str, origin: Origin, *, replace: bool
) -> views.Knowledge:
    """Load a source that was read as text."""
    name = checked_text(name, "a graph's name")
    file, warnings = _read(source)
    seed = name if replace else uuid4().hex
    is_large = len(file.facts) >= STAGED_FACTS and not core.store.is_shared  # followers need it
    if not (is_large and _staged(core, file, name, origin, seed)):
        _journalled(core, file, name, origin, seed, replace=replace)
    with core.reading():
        warnings[:0] = pitfalls.of_people(file.own, core.actors.participants)
    view = graph_view(core, name)
    view.warnings += warnings
    return view


def _read(source: "Source") -> tuple[_File, list[str]]:
    problems = [problem for problem in source.warnings if not problem.warning]
    if not (source.pieces or source.prefixes):  # as a failed export leaves it
        problems.append(Problem("the file is empty; to empty a graph, use `remove_data`"))
    facts: dict[str, None] = {}
    own: dict[str, None] = {}
    warnings = list(pitfalls.of_literals(source.pieces))
    source.pieces.reverse()
    while source.pieces:
        piece = source.pieces.pop()
        lines = piece.split(" .\n")[:-1]
        facts.update(dict.fromkeys(lines))
        if any(mark in piece for mark in (_KGWF, OWN, "#subClassOf>")) or _has_long(lines):
            own.update(dict.fromkeys(filter(_needs_a_look, lines)))
    if any(each.startswith(f"<{_KGWF}") or each.endswith(str(_WORKFLOW)) for each in own):
        parsed = dict(zip(facts, triples(facts), strict=True))
        kept = set(_knowledge_of(list(parsed.values())))
        facts = {each: None for each, triple in parsed.items() if triple in kept}
    looked_at = triples(each for each in own if each in facts)
    if any(map(_declares_workflow, looked_at)):  # one error, and not one for each of its terms
        reason = "the file has a workflow and no knowledge; a workflow goes in by `load`"
        raise SpecError(source.name, [Problem(reason)])
    for triple in looked_at:
        try:
            line(triple, "")
        except ValueError as error:
            problems.append(Problem(str(error)))
    if any(f"#subClassOf> <{WF}" in each for each in own):  # its members get a warning
        looked_at += triples(each for each in facts if f" <{RDF}type> " in each and each not in own)
    rest = set(own)
    actors = directory.take_actors_names(rest)
    for taken in own.keys() - rest:
        facts.pop(taken, None)
    return _File(source.name, facts.keys(), looked_at, problems, actors), warnings


def _declares_workflow(triple: Triple) -> bool:
    return triple.object == _WORKFLOW and triple.predicate.value == RDF + "type"


def _has_long(lines: Iterable[str]) -> bool:
    return max(map(len, lines)) > limits.VALUE_BYTES // 4


def _needs_a_look(fact: str) -> bool:
    return _KGWF in fact or OWN in fact or "#subClassOf>" in fact or _has_long([fact])


def _knowledge_of(stated: list[Triple]) -> list[Triple]:
    """Leave out a file's workflows. If there is nothing else they stay, and will be refused."""
    from kgwf.spec.editors import has_facts, without_own_terms
    from kgwf.spec.graph import Graph
    from kgwf.spec.versions import content

    stated = list(without_own_terms(stated))
    if not any(triple.object == _WORKFLOW for triple in stated):
        return stated
    graph = Graph(stated, {})
    parts = content(graph.node(t.subject) for t in stated if reserved(t))  # type: ignore[arg-type]
    theirs = {node.term for node in parts}
    rest = [triple for triple in stated if triple.subject not in theirs]
    return rest if has_facts(rest) else stated


def _skolemised(facts: Set[str], earlier: Iterable[str], seed: str) -> Set[str]:
    """Give the facts with IRIs for their blank nodes; the same set, if they have none."""
    if blank := {each for each in facts if "_:" in each and blanks.has_blank(each)}:
        fixed = blanks.iris_in(facts)
        return (facts - blank) | blanks.skolemised(blank, earlier, seed, fixed)
    return facts


def _journalled(
    core: Core, file: _File, name: str, origin: Origin, seed: str, *, replace: bool
) -> None:
    """Load a file as one commit. What differs is found first, without the lock."""

    def difference(known: Knowledge) -> Edit:
        earlier = known.facts(name) if replace else ()
        facts = _skolemised(file.facts, earlier, seed)
        added, removed = set(facts), set[str]()
        for each in known.facts(name) if replace else ():
            (added.discard if each in facts else removed.add)(each)
        return Edit({name: added}, {name: removed})

    history = History(core.store)
    seen = history.count()
    edit = difference(Knowledge(core.store))
    with core.transaction() as transaction:
        names = file.check(core, name if replace else None)
        if any(history.record(n + 1).name == name for n in range(seen, history.count())):
            edit = difference(core.known())
        _add_names(transaction, file, names)
        edit.add(name, names)
        change(transaction, edit, origin)


def _add_names(transaction: Transaction, file: _File, names: set[str]) -> None:
    transaction.deltas += [*file.actors, *directory.take_actors_names(names)]
    transaction.core.asker.distrust()


def _staged(core: Core, file: _File, name: str, origin: Origin, seed: str) -> bool:
    """Load a large file while cases go on, if its graph is new. It tells whether that is so."""

    def finish(transaction: Transaction) -> set[str]:
        names = file.check(core, None)
        _add_names(transaction, file, names)
        return names

    with core.reading():
        if name in core.known().names():
            return False
        file.check(core, None)  # before the long work, too
    return fill(core, name, _skolemised(file.facts, (), seed), origin, finish)
