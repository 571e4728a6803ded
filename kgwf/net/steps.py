"""Lists the steps that a net can take when guards are ignored, as the firing rule gives them.

A task starts and ends in two steps, a routing task in one. Eager tasks go first, one at a time in
the net's order, as they do in a running case.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from kgwf.model import END, Flow, Net, Task
from kgwf.net.firing import Marking, rule_of
from kgwf.net.quads import exception_flows, side_flows

_WIDE = 32  # a join with more inputs is not put to the rule until enough of them are marked


class State(NamedTuple):
    places: tuple[str, ...]
    counts: tuple[int, ...]
    busy: tuple[str, ...]

    @classmethod
    def of(cls, marking: Marking, busy: Collection[str] = ()) -> "State":
        places = tuple(sorted(marking))
        return cls(places, tuple(map(marking.__getitem__, places)), tuple(sorted(busy)))

    @property
    def marking(self) -> dict[str, int]:
        return dict(zip(self.places, self.counts, strict=True))


def inputs_needed(task: Task) -> int:
    """Return the least number of marked inputs that can satisfy the task's join."""
    return (task.quorum or len(task.preset)) if task.join == "AND" else 1


class Steps:
    def __init__(self, net: Net, lasting: Collection[str] = ()) -> None:
        """Prepare a net's steps.

        Routing tasks named in `lasting` take two steps like any other task.
        """
        self.net = net
        self.rule = rule_of(net)
        tasks = net.tasks.values()
        self.eager = {task for task in tasks if task.eager}
        joined = {place for task in tasks if inputs_needed(task) > 1 for place in task.preset}
        self._rearming = self.rule.needless - joined  # where an optional task waits again
        self.instant = {
            task
            for task in tasks
            if task.routing
            and not (task.for_each or task.compensates is not None)
            and task.name not in lasting
        }
        self.outputs = {
            task: tuple(dict.fromkeys(flow.place for flow in (*task.flows, *exception_flows(task))))
            for task in tasks
        }
        self.producers: dict[str, list[Task]] = {place: [] for place in net.places}
        for task, places in self.outputs.items():
            for place in places:
                self.producers[place].append(task)
        self.debts = {name for name, place in net.places.items() if place.debt_of}
        self.order = self._depth_first_order()

    def has_ended(self, state: State) -> bool:
        if self.net.termination == "implicit":
            return not state.busy and set(state.places) - self.rule.needless == {END}
        return END in state.places

    def successors(self, task: Task) -> list[Task]:
        return [reader for place in self.outputs[task] for reader in self.rule.readers[place]]

    def _depth_first_order(self) -> dict[Task, int]:
        """Number the tasks in reverse postorder, which keeps the tasks of one branch together."""
        finished: list[Task] = []
        seen: set[Task] = set()
        stack: list[tuple[Task | None, Iterator[Task]]] = [(None, iter(self.net.tasks.values()))]
        while stack:
            task = next((other for other in stack[-1][1] if other not in seen), None)
            if task:
                seen.add(task)
                stack.append((task, reversed(self.successors(task))))
            elif done := stack.pop()[0]:
                finished.append(done)
        return {task: n for n, task in enumerate(reversed(finished))}

    def ready(self, marking: Marking, busy: Collection[str]) -> tuple[Task | None, Iterator[Task]]:
        """Return the eager task that must start now, or else every task that can start or end."""
        readers = self.rule.readers
        marked = Counter([task for place in marking for task in readers[place]])

        def can_start(task: Task) -> bool:
            return (
                task.name not in busy
                and (len(task.preset) <= _WIDE or marked[task] >= inputs_needed(task))
                and not self.rule.held_by(task, marking, busy)
                and self.rule.takes(task, marking) is not None
            )

        for task in sorted(self.eager.intersection(marked), key=lambda t: self.rule.rank[t.name]):
            if can_start(task):
                return task, iter(())
        others = (marked.keys() - self.eager).union(map(self.net.tasks.__getitem__, busy))
        ordered = sorted(others, key=self.order.__getitem__)
        return None, (task for task in ordered if task.name in busy or can_start(task))

    def take(
        self,
        task: Task,
        marking: Marking,
        busy: Collection[str],
        choices: Sequence[Sequence[Flow]],
    ) -> Iterator[State]:
        """Yield the states after the task's next step.

        `choices` are the ways that its split can go.
        """
        if task.name not in busy:
            marking = _changed(marking, self.rule.takes(task, marking) or {})
            if task not in self.instant:
                yield State.of(marking, (*busy, task.name))
                return
        others = set(busy) - {task.name}
        places, tasks = self.rule.cancels(task)
        left = dict(marking)
        for place in places:
            left.pop(place, None)
        sides = side_flows(task)
        for flows in choices:
            # An optional task that waits again, and a route that does not interrupt, count once.
            taken = [f for f in flows if not (task.optional and f.place in self._rearming)]
            after = _changed(left, self.rule.gives(task, taken))
            yield State.of(after, others.difference(tasks))
            for side in sides:
                given = self.rule.gives(task, [side], by_split=False)
                yield State.of(_changed(after, given), others.difference(tasks))
        for flow in (flow for flow in exception_flows(task) if flow not in sides):
            yield State.of(_changed(marking, self.rule.gives(task, [flow], by_split=False)), others)


def _changed(marking: Marking, changes: Marking) -> Marking:
    after = dict(marking)
    for place, change in changes.items():
        # How many tokens have come to the end makes no difference, and need not be bounded.
        after[place] = 1 if place == END else after.get(place, 0) + change
        if not after[place]:
            del after[place]
    return after
