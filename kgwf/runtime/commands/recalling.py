"""Tells a case that has migrated what its earlier work means in the new version."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from kgwf.case.earlier_work import Deed, EarlierWork
from kgwf.case.rebinding import Counterparts
from kgwf.model import Spec, Task
from kgwf.names import EventFacts
from kgwf.runtime.step import Step
from kgwf.values import Iri


def recall(step: Step, old: Spec, find: Counterparts, earlier: Callable[[], EarlierWork]) -> None:
    """Record the renamed tasks' items, and the deeds that only the new version asks about.

    `earlier` replays the case, so it is called only if the versions differ in one of those ways.
    """
    pairs = [(task, new) for task in _tasks(old) if (new := find.task(task))]
    known = {new for task, new in pairs if _memory(task) == _memory(new)}
    asked = {task for task in _tasks(find.spec) if task.remembered} - known
    if asked or any(task.iri != new.iri for task, new in pairs):
        work = earlier()
        tasks = work.moved(step.case, find)
        _rename(step, work.tasks, tasks)
        _recall_deeds(step, [d for d in work.deeds if tasks.get(d.item) in asked], tasks)


def _tasks(spec: Spec) -> list[Task]:
    return [task for net in spec.nets.values() for task in net.tasks.values()]


def _memory(task: Task) -> tuple[str | None, bool]:
    return task.remembered, task.remembered_in_worklets


def _rename(step: Step, before: Mapping[Iri, Task], after: Mapping[Iri, Task]) -> None:
    renamed: dict[str, list[Iri]] = defaultdict(list)
    for item, task in after.items():
        if task.iri != before[item].iri:
            renamed[task.iri].append(item)
    for iri, items in renamed.items():
        facts: EventFacts = {"renamedTo": Iri(iri), "renamedItem": tuple(sorted(items))}
        step.emit("TaskRenamed", step.case.root, facts)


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
