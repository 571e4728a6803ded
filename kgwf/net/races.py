"""Tasks that can run at the same time and write the same variable, so that the later one wins."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from kgwf import limits
from kgwf.errors import Problem
from kgwf.model import Net, Spec, Task
from kgwf.net.explore import Budget, Exploration
from kgwf.net.persistent import Reduction
from kgwf.net.steps import Steps


def check(spec: Spec) -> list[Problem]:
    """A warning for each variable and group of parallel tasks that write it."""
    return [problem for net in spec.nets.values() for problem in check_net(net)]


def check_net(net: Net, *, reduce: bool = True) -> Iterator[Problem]:
    writes = {task: _written(task) for task in net.tasks.values() if task.preset}
    writers: dict[str, list[Task]] = defaultdict(list)
    for task, names in writes.items():
        for name in sorted(names):
            writers[name].append(task)
    contested = {name: tasks for name, tasks in writers.items() if len(tasks) > 1}
    if not contested or not any(map(_forks, writes)):
        return

    # Writers found to be parallel share one set. Only pairs not yet in one are still watched.
    groups = {(name, task): {task} for name, tasks in contested.items() for task in tasks}
    watched: dict[Task, set[Task]] = defaultdict(set)

    def watch(task: Task) -> None:
        names = writes[task] & contested.keys()
        watched[task] = {o for n in names for o in set(contested[n]) - groups[n, task]}

    for task in {task for _, task in groups}:
        watch(task)
    steps = Steps(net, lasting={task.name for task in watched})
    budget = Budget(limits.SOUNDNESS_WORK // 2)
    search = Exploration(
        steps, Reduction(steps, watched, late_end=True) if reduce else None, budget
    )
    for state in search:
        running = [task for task in map(net.tasks.__getitem__, state.busy) if watched.get(task)]
        budget.left -= len(running) ** 2 // 8
        for one, other in combinations(running, 2):
            if other in watched[one]:
                for name in writes[one] & writes[other]:
                    group = groups[name, one] | groups[name, other]
                    groups.update(((name, task), group) for task in group)
                    for task in group:
                        watch(task)
                if not any(watched.values()):
                    break
        if running and not any(watched.values()):
            break

    for name, tasks in contested.items():
        for task in tasks:
            racing = [other for other in tasks if other in groups[name, task]]
            if len(racing) > 1 and racing[0] is task:
                listed = ", ".join(repr(other.name) for other in racing[:-1])
                message = (
                    f"{listed} and {racing[-1].name!r} can run in parallel and write the variable "
                    f"{name!r}, so the last to complete wins. Give each a variable of its own, or "
                    "put them in sequence."
                )
                yield Problem(message, task.iri, warning=True)


def _written(task: Task) -> set[str]:
    """The net's variables that a task writes."""
    if task.for_each:  # the outputs of an instance are only collected
        outputs = {task.for_each.into} if task.for_each.into else set()
    else:
        outputs = set(task.outputs)
    return (outputs - task.variables.keys()) | task.assignments.keys()


def _forks(task: Task) -> bool:
    return task.threads > 1 or (task.split != "XOR" and len(task.flows) > 1)
