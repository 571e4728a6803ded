"""Tells a case that has migrated what its earlier work means in the new version."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kgwf.case.earlier_work import Deed, EarlierWork
from kgwf.case.rebinding import Counterparts
from kgwf.model import Spec, Task
from kgwf.names import EventFacts
from kgwf.runtime.step import Step
from kgwf.values import Iri


def needs_history(old: Spec, find: Counterparts) -> bool:
    """Whether the new version renames a task, or asks who did one that the old did not record."""
    renames = any((new := find.task(task)) and new.iri != task.iri for task in _tasks(old))
    return renames or bool(_newly_asked(old, find))


def recall(step: Step, old: Spec, find: Counterparts, work: EarlierWork) -> None:
    """Record the renamed tasks' items, and the deeds that only the new version asks about."""
    tasks, asked = work.moved(step.case, find), _newly_asked(old, find)
    _rename(step, work.tasks, tasks)
    _recall_deeds(step, [deed for deed in work.deeds if tasks.get(deed.item) in asked], tasks)


def _newly_asked(old: Spec, find: Counterparts) -> set[Task]:
    pairs = ((task, find.task(task)) for task in _tasks(old))
    known = {new for task, new in pairs if new and _memory(task) == _memory(new)}
    return {task for task in _tasks(find.spec) if task.remembered} - known


def _tasks(spec: Spec) -> list[Task]:
    return [task for net in spec.nets.values() for task in net.tasks.values()]


def _memory(task: Task) -> tuple[str | None, bool]:
    return task.remembered, task.remembered_in_worklets


def _rename(step: Step, before: Mapping[Iri, Task], after: Mapping[Iri, Task]) -> None:
    renamed: dict[tuple[str, str], list[Iri]] = defaultdict(list)
    for item, task in after.items():
        if task.iri != before[item].iri:
            renamed[before[item].iri, task.iri].append(item)
    for (old, new), items in renamed.items():
        facts: EventFacts = {"renamedFrom": Iri(old), "renamedTo": Iri(new)}
        step.emit("TaskRenamed", step.case.root, facts | {"renamedItem": tuple(sorted(items))})


def _recall_deeds(step: Step, deeds: Iterable[Deed], tasks: Mapping[Iri, Task]) -> None:
    case = step.case
    latest: dict[tuple[Iri, Task, Iri], None] = {}  # in the order that wf:sameActorAs goes by
    for deed in deeds:
        task = tasks[deed.item]
        if task.remembered_in_worklets or not deed.in_worklet:
            key = deed.scope if task.remembered == "net" else case.root.id, task, deed.actor
            latest.pop(key, None)
            latest[key] = None
    for keeper, task, actor in latest:
        if keeper in case.activities:
            step.emit("DeedRecalled", keeper, {"performer": actor, "deedOn": Iri(task.node)})
