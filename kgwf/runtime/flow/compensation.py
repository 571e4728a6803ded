"""Undoes completed work, one step at a time."""

from typing import NamedTuple

from kgwf.case.parts import STARTED, Activity, Part
from kgwf.case.state import Case
from kgwf.model import Task
from kgwf.names import EventFacts
from kgwf.runtime.flow import starting
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.flow.firing import fire
from kgwf.runtime.step import Step


def proceed(step: Step, owner: Activity) -> None:
    """Enable the next undo step, or finish if none is left.

    `owner` is a task with `wf:compensates`, or the case when all of it is being undone.
    """
    whole_case = owner is step.case.root
    if owner.children or not (whole_case or owner.status == STARTED):
        return
    record = _next_record(step.case, owner)
    if record is None:
        if whole_case:
            step.emit("CaseCompensated", owner)
        else:
            complete(step, owner, {})
        return
    assert record.task is not None
    facts: EventFacts = {"undoes": record.id}
    if "undoneBy" in record.facts:  # that step was cancelled, perhaps after it had taken effect
        facts["firstUndo"] = record.facts.get("firstUndo", record.facts["undoneBy"])
    undoing = starting.enable(step, owner, record.task, facts=facts)
    if record.task.eager:
        fire(step, undoing)


def _next_record(case: Case, owner: Activity) -> Part | None:
    """Return the work to undo next: the latest of that with the lowest declared order."""
    tasks = case.layout.tasks.copy()  # a replay on another thread may add a worklet's
    lowest = min(map(_declared_order, tasks.values()))
    best, reach = None, None if owner is case.root else _reach(case, owner)
    for record in reversed(case.undos.values()):
        wanted = reach is None or _covers(owner, reach, record)
        if wanted and record.facts.get("undoneBy") not in case.activities:
            if _declared_order(record.task) == lowest:
                return record  # stop early, or undoing many instances is quadratic
            if best is None or _declared_order(record.task) < _declared_order(best.task):
                best = record
    return best


def _declared_order(task: Task | None) -> float:
    return float("inf") if task is None or task.undo_order is None else task.undo_order


class _Reach(NamedTuple):
    """Which work belongs to the net instance that a task compensates."""

    prefix: str  # of its paths, which other runs of the same sub-net have too
    scopes: set[str | None] | None  # its `undoScope` is one of these, while that instance runs
    after: str = ""  # the work up to this event is an earlier run's


def _reach(case: Case, owner: Activity) -> _Reach:
    scope, wanted = owner.scope, owner.task.compensates_in
    scopes: set[str | None] = {scope.id}
    while wanted and scope is not case.root and scope.running_net.name != wanted:
        if "undoes" in scope.facts:  # that net instance has ended, and this one undoes it
            ended = case.undos[scope.facts["undoes"]].facts
            runs = (
                r.facts["since"] for r in case.undos.values() if r.facts["path"] == ended["path"]
            )
            earlier = max((since for since in runs if since < ended["since"]), default="")
            return _Reach(ended["path"] + "/", None, earlier)
        scope = scope.scope
        scopes.add(scope.id)
    if scope is case.root:
        scopes.add(None)
    return _Reach(scope.path + "/" if scope.path else "", scopes)


def _covers(owner: Activity, reach: _Reach, record: Part) -> bool:
    """Whether the work was done by, or within, one of the tasks that the owner compensates."""
    path: str = record.facts["path"]
    prefix, scope = reach.prefix, record.facts.get("undoScope")
    if owner.task.nested_undo and not reach.after < record.facts["since"] <= owner.facts["since"]:
        return False  # an earlier run has done it, or a branch beside the owner in the meantime
    is_scoped = scope or (owner.task.nested_undo and record.task and record.task.nested_undo)
    if is_scoped and reach.scopes is not None and scope not in reach.scopes:
        return False
    if not owner.task.compensates:
        return path.startswith(prefix)
    names = [prefix + name for name in owner.task.compensates]
    return any(path == name or path.startswith((name + "/", name + "[")) for name in names)
