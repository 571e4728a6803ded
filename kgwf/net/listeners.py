"""Finds a net's listeners: the optional tasks that wait from the moment that the net begins.

BPMN's event sub-processes are listeners. So are its boundary events, in an *enclosure*: a sub-net
that has only the task of its caller's name, with listeners beside it.
"""

from collections.abc import Collection, Iterator

from kgwf.model import END, START, Net, Spec, Task
from kgwf.net.firing import rule_of
from kgwf.net.quads import exception_flows
from kgwf.walks import closure


def opener(net: Net) -> Task | None:
    """Return the net's first task, if all that it does is to put a token on each of its flows."""
    first = rule_of(net).readers[START]
    return first[0] if len(first) == 1 and _only_forks(first[0]) else None


def _only_forks(task: Task) -> bool:
    unguarded = not any(flow.guard or flow.option for flow in task.flows)
    return task.plain and task.eager and task.split == "AND" and unguarded


def _following(net: Net, task: Task) -> Iterator[tuple[str, Task]]:
    readers = rule_of(net).readers
    return ((flow.place, each) for flow in task.flows for each in readers[flow.place])


def _listeners_at(net: Net, place: str, task: Task) -> dict[str, Task]:
    if task.optional:
        return {place: task}
    branches = dict(_following(net, task)) if _only_forks(task) else {}
    return branches if all(each.optional for each in branches.values()) else {}


def listeners(net: Net) -> dict[str, Task]:
    """Return the net's listeners, each by the place in which it gets its first token."""
    found: dict[str, Task] = {}
    for place, task in _following(net, first) if (first := opener(net)) else ():
        found |= _listeners_at(net, place, task)
    return found


def enclosed(spec: Spec, task: Task) -> Task | None:
    """Return the task that does the work, if this one only runs an enclosure."""
    if not task.subnet or task.calls or task.for_each or task.computed_inputs or task.assignments:
        return None
    net = spec.nets[task.subnet]
    first, work = opener(net), net.tasks.get(task.name)
    if not (task.undeclared and first and work and all(f.place == END for f in work.flows)):
        return None
    others = [each for p, each in _following(net, first) if not _listeners_at(net, p, each)]
    return work if others == [work] else None


def is_silenced(net: Net, listener: Task, busy: Collection[str]) -> bool:
    """Whether one of these tasks can only have been reached by cancelling the listener."""

    def after(task: Task) -> Iterator[Task]:
        if listener.name not in task.withdraws:
            for flow in (*task.flows, *exception_flows(task)):
                yield from readers[flow.place]

    readers = rule_of(net).readers
    return not {task.name for task in closure(readers[START], after)}.issuperset(busy)
