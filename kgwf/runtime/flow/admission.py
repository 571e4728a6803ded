"""Consults policies and rules after the net enables a task, and before its item is offered."""

from kgwf.case.parts import Activity
from kgwf.errors import ExpressionError, NotFoundError
from kgwf.model import Task
from kgwf.rules.verdict import Tree
from kgwf.runtime.evaluate import policies, worklets
from kgwf.runtime.step import Step
from kgwf.values import Iri


def _selection(step: Step, task: Task) -> Tree | None:
    return worklets.tree_for(step, task, "Selection")


def is_needed(step: Step, task: Task) -> bool:
    vetoable = task.checks and any(check.on == "Enabling" for check in task.checks)
    return bool(vetoable or (step.host.rules.any and _selection(step, task)))


def admit(step: Step, activity: Activity) -> bool:
    """Turn a proposed activity into an item, or give it its worklet. Raises ExpressionError."""
    if not policies.lets(step, activity, "Enabling"):
        return False
    if tree := _selection(step, activity.task):
        verdict, facts = worklets.consult(step, activity, tree, {})
        chosen = next((action.target for action in verdict.actions if action.verb == "run"), None)
        if chosen is not None:
            try:
                spec = step.host.workflow(chosen)
            except NotFoundError as error:
                raise ExpressionError(
                    f"the rules '{tree.name}' choose a worklet, but {error}"
                ) from None
            facts |= {"worklet": Iri(spec.root.iri), "version": Iri(spec.node)}
        step.emit("RulesConsulted", activity, facts)
    if "pending" in activity.facts:
        step.emit("TaskEnabled", activity, {"task": activity.stored_task})
    return True
