"""Spells out what a change set would do to the knowledge graph as it is."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyoxigraph import Triple

from kgwf.core.core import Core
from kgwf.errors import DataError, Violation
from kgwf.knowledge.facts import triples
from kgwf.runtime import change_sets
from kgwf.values import decode
from kgwf.values.datatypes import CHANGE_SET, coerce
from kgwf.vocab import CASE, VAR, segment


class Line(NamedTuple):
    added: bool
    fact: Triple
    idle: bool  # the knowledge has it already, or does not have it to remove


@dataclass
class Difference:
    judged: bool  # against the knowledge as it is, which says nothing of a change in the past
    lines: list[Line] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)  # those that it would add
    problem: str | None = None  # why it cannot be read or checked


def difference(core: Core, value: Any, *, judged: bool = True) -> Difference:
    """List a change set's facts by subject and property, each removal before its replacement."""
    found = Difference(judged)
    try:
        remove, add = change_sets.read(coerce(value, CHANGE_SET))
        with core.reading():
            known, idle = core.known(), {False: set[str](), True: set[str]()}
            if judged:
                idle[False].update(known.unstated(remove))
                idle[True].update(add - remove - {*known.unstated(add)})
            for added, facts in ((False, sorted(remove)), (True, sorted(add))):
                for text, fact in zip(facts, triples(facts), strict=True):
                    found.lines.append(Line(added, fact, text in idle[added]))
            if judged:
                edit = known.effective(known.task_edit(remove, add))
                found.violations = core.violations(edit, known)
    except (ValueError, DataError) as error:
        found.problem = str(error)
    found.lines.sort(key=lambda line: (str(line.fact.subject), str(line.fact.predicate)))
    return found


def proposing(core: Core, iri: str) -> set[str]:
    """Give the ids of the cases that hold a change set with a fact about a thing."""
    with core.reading():
        nets = [net for spec in core.specs.versions() for net in spec.nets.values()]
    declared = [net.variables for net in nets]
    declared += [task.variables for net in nets for task in net.tasks.values()]
    names = {v.name for each in declared for v in each.values() if v.type == CHANGE_SET}
    found, ending = set(), re.split("[#/:]", iri)[-1]  # Turtle may have a prefix for the rest
    for quad in (q for n in names for q in core.store.match(None, VAR + segment(n), None, None)):
        graph = str(quad.graph_name)[1:-1]
        if graph.startswith(CASE) and ending in str(quad.object):
            with suppress(ValueError):
                remove, add = change_sets.read(decode(quad.object))
                if any(f"<{iri}>" in fact for fact in remove | add):
                    found.add(graph.removeprefix(CASE))
    return found
