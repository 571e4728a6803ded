"""Undoes completed work, one step at a time."""

from kgwf.runtime import starting
from kgwf.runtime.completing import complete
from kgwf.runtime.firing import fire
from kgwf.runtime.parts import STARTED, Activity, Part
from kgwf.runtime.step import Step


def proceed(step: Step, owner: Activity) -> None:
    """`owner` is a task with wf:compensates, or the case when all of it is being undone."""
    whole_case = owner is step.case.root
    if owner.children or not (whole_case or owner.status == STARTED):
        return
    records = [
        record for record in step.case.undos.values() if whole_case or _covers(owner, record)
    ]
    records = [r for r in records if r.facts.get("undoneBy") not in step.case.activities]
    if not records:
        if whole_case:
            step.emit("CaseCompensated", owner)
        else:
            complete(step, owner, {})
        return
    record = min(reversed(records), key=_declared_order)
    assert record.task is not None
    undoing = starting.enable(step, owner, record.task, undoes=record.id)
    if starting.fires_by_itself(record.task):
        fire(step, undoing)


def _declared_order(record: Part) -> float:
    order = record.task.undo_order if record.task else None
    return float("inf") if order is None else order


def _covers(owner: Activity, record: Part) -> bool:
    """Whether the work was done by one of the tasks that it names, or within one."""
    path: str = record.facts["path"]
    prefix = owner.scope.path + "/" if owner.scope.path else ""
    if not owner.task.compensates:
        return path.startswith(prefix)
    names = [prefix + name for name in owner.task.compensates]
    return any(path == name or path.startswith((name + "/", name + "[")) for name in names)
