"""Asks a tree of rules about an activity."""

from collections.abc import Mapping
from typing import Any

from kgwf.model import Task
from kgwf.rules.verdict import Tree, Verdict
from kgwf.runtime import data, scoping
from kgwf.runtime.layout import spec_node
from kgwf.runtime.parts import ENABLED, Activity
from kgwf.runtime.step import Step
from kgwf.values import Json, Value


def tree_for(step: Step, task: Task, kind: str) -> Tree | None:
    return step.host.rules.tree_for(step.case.specs(spec_node(task.node)), task, kind)


def seen_by_rules(step: Step, activity: Activity) -> Mapping[str, Value]:
    """The variables of its net, under those of its own."""
    if activity.kind == "case":
        return activity.data
    if activity.net:
        return dict(scoping.visible(step.case, activity.scope)) | activity.data
    inputs = data.computed_inputs(step, activity) if activity.status == ENABLED else {}
    return data.as_completed(step, activity, inputs)


def consult(
    step: Step, activity: Activity, tree: Tree, more: Mapping[str, Value]
) -> tuple[Verdict, dict[str, Any]]:
    """The verdict, and the facts of its RulesConsulted event. Raises ExpressionError."""
    with data.explained(f"a rule of '{tree.name}'"):
        values = {**more, **seen_by_rules(step, activity)}
        verdict = tree.search(values, step.world(activity.scope))
    facts = {"tree": tree.name, "treeVersion": tree.version, "rulePath": Json.of(verdict.path)}
    return verdict, facts
