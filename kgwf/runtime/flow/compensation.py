"""Undoes completed work, one step at a time."""

from kgwf.case.parts import STARTED, Activity, Part
from kgwf.case.state import Case
from kgwf.model import Task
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
    undoing = starting.enable(step, owner, record.task, facts={"undoes": record.id})
    if record.task.eager:
        fire(step, undoing)


def _next_record(case: Case, owner: Activity) -> Part | None:
    """Return the work to undo next: the latest of that with the lowest declared order."""
    tasks = case.layout.tasks.copy()  # a replay on another thread may add a worklet's
    lowest = min(map(_declared_order, tasks.values()))
    best, prefix = None, "" if owner is case.root else _prefix(case, owner)
    for record in reversed(case.undos.values()):
        wanted = owner is case.root or _covers(owner, prefix, record)
        if wanted and record.facts.get("undoneBy") not in case.activities:
            if _declared_order(record.task) == lowest:
                return record  # stop early, or undoing many instances is quadratic
            if best is None or _declared_order(record.task) < _declared_order(best.task):
                best = record
    return best


def _declared_order(task: Task | None) -> float:
    return float("inf") if task is None or task.undo_order is None else task.undo_order


def _prefix(case: Case, owner: Activity) -> str:
    """Return how the paths begin of the work in the net instance that the owner compensates."""
    scope, wanted = owner.scope, owner.task.compensates_in
    while wanted and scope is not case.root and scope.running_net.name != wanted:
        if "undoes" in scope.facts:  # that net instance has ended, and this one undoes it
            return f"{case.undos[scope.facts['undoes']].facts['path']}/"
        scope = scope.scope
    return scope.path + "/" if scope.path else ""


def _covers(owner: Activity, prefix: str, record: Part) -> bool:
    """Whether the work was done by, or within, one of the tasks that the owner compensates."""
    path: str = record.facts["path"]
    if owner.task.nested_undo and record.facts["since"] > owner.facts["since"]:
        return False  # a branch beside the owner has done it in the meantime
    if scope := record.facts.get("undoScope"):  # only from within, or from what undoes it all
        around = list(owner.lineage())
        if not any(each.id == scope for each in around) and not (
            owner.task.compensates_in and any("undoes" in each.facts for each in around)
        ):
            return False
    if not owner.task.compensates:
        return path.startswith(prefix)
    names = [prefix + name for name in owner.task.compensates]
    return any(path == name or path.startswith((name + "/", name + "[")) for name in names)
