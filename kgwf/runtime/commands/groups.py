"""Finds a running multi-instance task by its name or path."""

from collections.abc import Callable, Iterable, Iterator

from kgwf.case.parts import ENABLED, STARTED, Activity
from kgwf.case.spec_tables import Layout
from kgwf.errors import ConflictError
from kgwf.model import Task
from kgwf.runtime.commands.items import check_active
from kgwf.runtime.step import Step
from kgwf.walks import closure


def running_group(step: Step, task: str) -> Activity:
    """Find the running group of a multi-instance task.

    There may be very many instances, so the search enters only those that can contain the task.
    """
    case = step.case

    def on_the_path(group: Activity) -> bool:
        return str(task).startswith(group.path + "[")

    def may_hold(group: Activity) -> bool:  # rules may put any worklet anywhere
        return step.host.rules.any or _calls(case.layout, group.task, task)

    found = [group for group in _groups(case.root, on_the_path) if group.path == task]
    found = found or [group for group in _groups(case.root, may_hold) if group.task.name == task]
    if len(found) == 1:
        check_active(step, found[0])
        return found[0]
    shown = found or list(_groups(case.root, lambda _: True))
    running = ", ".join(group.path for group in shown[:10]) or "none"
    problem = "runs in several places; give its path" if found else "is not running instances"
    raise ConflictError(f"'{task}' {problem} in case {case.id}. Running now: {running}.")


def _groups(root: Activity, enters: Callable[[Activity], bool]) -> Iterator[Activity]:
    scopes = [root]
    for scope in scopes:  # the list grows during the loop
        for activity in scope.by_task.values():
            if activity.kind != "instances":
                scopes.append(activity)
                continue
            if activity.status in (ENABLED, STARTED):
                yield activity
            if activity.task.subnet and enters(activity):
                scopes += activity.children.values()


def _calls(layout: Layout, caller: Task, name: str) -> bool:
    """Whether the caller's sub-net, or a net below that, has a task of this name."""

    def called(task: Task) -> Iterable[Task]:
        return layout.called(task).tasks.values() if task.subnet else ()

    return any(task.name == name for task in closure(called(caller), called))
