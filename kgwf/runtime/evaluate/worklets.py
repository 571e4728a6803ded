"""Consults a rule tree about an activity."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from kgwf.case import scopes
from kgwf.case.events import Event, Writes
from kgwf.case.parts import ENABLED, Activity
from kgwf.case.spec_tables import spec_node
from kgwf.errors import ExpressionError
from kgwf.model import Task
from kgwf.names import EventFacts
from kgwf.rules.verdict import Tree, Verdict
from kgwf.runtime.evaluate import data
from kgwf.runtime.step import Step
from kgwf.values import Json, Value


def tree_for(step: Step, task: Task, kind: str) -> Tree | None:
    return step.host.rules.tree_for(step.case.specs(spec_node(task.node)), task, kind)


def general_tree(step: Step, home: Activity, kind: str) -> Tree | None:
    """Return the tree of this kind for the whole workflow that a case or a worklet runs."""
    spec = step.case.specs(home.facts["runs"]) if "runs" in home.facts else step.case.spec
    return step.host.rules.tree_for(spec, None, kind)


def homes(activity: Activity) -> Iterator[Activity]:
    """Yield the worklets that enclose the activity, from the inside out, and then its case."""
    yield from (
        each for each in activity.lineage() if each is not activity and "runs" in each.facts
    )
    yield activity.root


def seen_by_rules(step: Step, activity: Activity) -> Mapping[str, Value]:
    """Return the variables that rules see.

    The activity's own hide those of its net, which hide those of the enclosing workflows.
    """
    if activity.kind == "case":
        return activity.data
    if activity.net:
        seen = dict(scopes.visible(step.case, activity.scope)) | activity.data
    else:
        inputs = data.computed_inputs(step, activity) if activity.status == ENABLED else {}
        seen = dict(data.as_completed(step, activity, inputs))
    main = step.case.spec.root  # which a case that is being compensated no longer runs
    hidden = {*seen, *activity.task.variables, *(activity.scope.net or main).variables}
    for home in homes(activity):
        seen |= {name: value for name, value in home.data.items() if name not in hidden}
        hidden.update((home.net or main).variables)
    return seen


def seen_then(step: Step, consulted: Event) -> Mapping[str, Value]:
    """Return the values that the rules saw, given the case as it was just before that event."""
    return data.overlaid(
        seen_by_rules(step, step.case.activities[consulted.subject]), consulted.set
    )


def consult(step: Step, activity: Activity, tree: Tree, more: Writes) -> tuple[Verdict, EventFacts]:
    """Search a tree, and return the verdict with the facts for a RulesConsulted event.

    Raises ExpressionError.
    """
    with data.explained(f"a rule of '{tree.name}'"):
        values = data.overlaid(seen_by_rules(step, activity), more)
        verdict = tree.search(values, step.world(activity.scope))
    facts: EventFacts = {
        "tree": tree.name,
        "treeVersion": tree.version,
        "rulePath": Json.of(verdict.path),
    }
    return verdict, facts


def _with_context(step: Step, activity: Activity, more: Writes | None) -> Writes:
    restarts = sum(each.facts.get("restarts", 0) for each in {activity, step.case.root})
    task = "" if activity.kind == "case" else activity.task.name
    return {"task": task, "restarts": restarts, **(more or {})}


def must_wait(
    step: Step, activity: Activity, trees: Iterable[Tree], more: Writes | None = None
) -> bool:
    """Whether one of these exception trees reads a graph that this command changes."""
    for tree in trees if step.stale else ():
        with suppress(ExpressionError):
            consult(step, activity, tree, _with_context(step, activity, more))
        if step.postponed:
            step.postponed = False
            return True
    return False


def ask_about(
    step: Step, activity: Activity, kind: str, tree: Tree, more: Writes | None = None
) -> Event | None:
    """Consult the rules for an exception, and return the event if they conclude anything."""
    more = _with_context(step, activity, more)
    try:
        verdict, facts = consult(step, activity, tree, more)
    except ExpressionError as error:
        note_refusal(step, activity, str(error))
        return None
    facts["exception"] = kind
    if verdict.actions:
        facts["actions"] = Json.of(verdict.actions)
    step.emit("RulesConsulted", activity, facts, set=more)
    return step.events[-1] if verdict.actions else None


def note_refusal(step: Step, activity: Activity, reason: str) -> None:
    step.postponed = False
    about = activity if step.is_live(activity) else step.case.root
    step.emit("ActionRefused", about, {"reason": reason})


def check_completion(step: Step, activity: Activity, outputs: Writes) -> bool:
    """Consult the activity's After rules while its variables still exist.

    Their actions follow the completion. Return False if the rules must wait for the commit.
    """
    if "handles" in activity.facts or activity.kind == "instances":
        return True
    own = tree_for(step, activity.task, "After")
    of_worklet = general_tree(step, activity, "After") if "runs" in activity.facts else None
    trees = [tree for tree in (of_worklet, own) if tree]
    if must_wait(step, activity, trees, outputs):
        return False
    for tree in trees:
        ask_about(step, activity, "After", tree, outputs)
    return True


def checks_end(step: Step) -> bool:
    """Whether exception rules may still have to act before the case completes."""
    if not step.host.rules.any:
        return False
    root = step.case.root
    launched = any(event.type == "CaseLaunched" for event in step.events)
    return bool(
        general_tree(step, root, "After")
        or (launched and general_tree(step, root, "Before"))
        or any("actions" in event.facts or "remaining" in event.facts for event in step.events)
    )
