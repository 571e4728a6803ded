"""Finds a tree of rules, what uses it, and what its conditions can see."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kgwf.core.checks import checked_text
from kgwf.core.core import Core
from kgwf.core.records import Records
from kgwf.core.rules import RULES_GRAPH
from kgwf.errors import NotFoundError
from kgwf.model import Spec, Task, Variable
from kgwf.rules import cornerstones
from kgwf.rules.cornerstones import Cornerstone
from kgwf.rules.tree import SELECTION, Rule, RuleTree
from kgwf.runtime import change_sets
from kgwf.runtime.evaluate import data as runtime_data
from kgwf.spec.rules import common, places, seen_by_rules
from kgwf.text import brief, suggest
from kgwf.values import Iri, Json, Value

Variables = dict[str, Variable | None]


def named(core: Core, given: Any, version: str | None = None) -> RuleTree:
    names = {head["treeName"]: iri for iri, head in core.rules.heads.items()}
    iri = names.get(checked_text(given, "the name of a tree"), given)
    if iri not in core.rules.heads:
        selecting = {
            iri
            for iri in core.rules.heads
            for _, task, kind in uses_of(core, iri)
            if task and task.name == given and kind == SELECTION
        }
        if len(selecting) != 1:
            known = f" Loaded: {', '.join(sorted(names))}." if names else " None is loaded."
            hint = suggest(given, names) or known
            raise NotFoundError(f"no one tree of rules is named {brief(given)}.{hint}")
        (iri,) = selecting
    tree = core.rules.tree(iri)
    if version is None:
        return tree
    versions = list(dict.fromkeys(facts["treeVersion"] for facts in changes(core, tree)))
    found = [each for each in versions if each.startswith(checked_text(version, "a version"))]
    if len(found) != 1:
        raise NotFoundError(
            f"'{tree.name}' has no one version {brief(version)}. "
            f"Its latest versions: {', '.join(versions[-10:])}."
        )
    return core.rules.tree(iri, found[0])


def changes(core: Core, tree: RuleTree) -> list[dict[str, Any]]:
    found = Records(core.store).find(RULES_GRAPH, "changeOf", Iri(tree.iri)).values()
    return sorted(found, key=lambda facts: facts["changeNumber"])


def uses_of(core: Core, iri: str) -> list[tuple[Spec, Task | None, str]]:
    """Find where the current versions of the workflows use a tree."""
    return [
        (spec, task, kind)
        for spec in map(core.specs, core.specs.current.values())
        for task, kind in places(spec)
        if (tree := core.rules.tree_for(spec, task, kind)) and tree.iri == iri
    ]


def variables_of(core: Core, tree: RuleTree) -> Variables | None:
    """Return the variables that a tree's conditions see, or None if no workflow uses the tree."""
    seen = [seen_by_rules(*use) for use in uses_of(core, tree.iri)]
    return common(seen) if seen else None


def typed_values(
    values: Mapping[str, Value | None], variables: Variables | None
) -> dict[str, Value]:
    """Convert values to their variables' types.

    The data of a YAWL rule set are texts, and need not be of declared variables.
    """
    typed = dict(values)
    for name, value in values.items():
        if variable := (variables or {}).get(name):
            with suppress(ValueError):
                typed[name] = runtime_data.fit(value, variable)
    return {name: value for name, value in typed.items() if value is not None}


def cornerstone_of(core: Core, tree: RuleTree, rule: Rule) -> Cornerstone | None:
    record = cornerstones.record_of(tree.iri, rule)
    return cornerstones.from_facts(Records(core.store).get(RULES_GRAPH, record))


@dataclass
class OutsideWorld:
    """Gives a condition what it can see outside of any step."""

    core: Core
    now: datetime
    case: Iri

    def ask(self, query: str) -> bool:
        return bool(self.core.answer(query).boolean)

    def rows(self, query: str) -> Sequence[Sequence[Any]]:
        return self.core.answer(query).rows or []

    def violations(self, change_set: Value) -> Json:
        return change_sets.violations(change_set, self.core, self.core.known())

    def person(self, name: str) -> None:
        """No one has launched or completed anything outside a case."""

    def launcher_name(self) -> None:
        """No one has launched anything outside a case."""

    def timer(self, task: str) -> str:
        return "dormant"
