"""Searches a net's state space, in order of the number of tasks started."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from kgwf import limits
from kgwf.model import END, START, Task
from kgwf.net.choices import Choices, Splits
from kgwf.net.persistent import Reduction
from kgwf.net.steps import State, Steps

_STEP_COST = 25  # added to one unit for each token of the state
_LOOK_BACK = 40  # steps
_DIVIDE = "Move part of the net into a sub-net, which is checked by itself."


@dataclass
class Budget:
    left: int


class Exploration:
    """A search of a net's states, which yields each state once.

    Afterwards its attributes say what was found.
    """

    def __init__(
        self,
        steps: Steps,
        reduction: Reduction | None,
        budget: Budget,
        *,
        splits: Splits | None = None,
        entry: str = START,
        exits: Collection[str] = (END,),
    ) -> None:
        self._steps, self._reduction, self._budget = steps, reduction, budget
        self._splits = splits or Splits(steps, self._is_clean if reduction else None)
        self._exits = frozenset(exits)
        tasks = steps.net.tasks.values()
        self._bound = 16 + 4 * max(
            (max(t.threads, t.merges, len(t.flows)) for t in tasks), default=0
        )

        self._piling: str | None = None  # says where tokens pile up, once the net looks unbounded

        first = State.of({entry: 1})
        self._queue = deque([first])
        self._route: dict[State, tuple[int, State | None, Task | None]] = {first: (0, None, None)}
        self._sources: dict[State, list[State]] = {first: []}
        self._visited: dict[State, None] = {}
        self._anchors: set[State] = set()  # states from which no step was left out
        self._open: set[State] = set()  # states from which some step is unknown

        self.ends: list[State] = []
        self.deadlock: State | None = None
        self.fired: set[Task] = set()
        self.gap: str | None = None  # why not every state was accounted for, and the remedy

    def __iter__(self) -> Iterator[State]:
        while self._queue or self._resume_ignored():
            if self._budget.left < 0:
                self.gap = self.gap or self._piling or f"the net has too many states. {_DIVIDE}"
                self._open.update(self._route.keys() - self._visited.keys())
                self._open.update(self._visited.keys() - self._reaching(self._settled()))
                return
            if self._queue and (state := self._queue.popleft()) not in self._visited:
                self._visited[state] = None
                self._visit(state)
                yield state

    def run(self) -> "Exploration":
        """Search to the first deadlock, or else to the last state."""
        for _ in self:
            if self.deadlock:
                break
        return self

    @property
    def cut_short(self) -> bool:
        """Tell whether the end can be marked while something else is still under way."""
        return any(end.busy or len(end.places) > 1 for end in self.ends)

    def trapped(self) -> list[State]:
        """Return the states from which the end is out of reach, the nearest first."""
        if self.deadlock:
            return [self.deadlock]
        if self._steps.net.endless:
            return []
        hopeful = self._reaching([*self.ends, *self._open])
        lost = (state for state in self._visited if state not in hopeful)
        return sorted(lost, key=lambda state: self._route[state][0])

    def sequence(self, state: State) -> list[Task]:
        """Return the tasks that start on the shortest way found to a state."""
        tasks = []
        _, before, task = self._route[state]
        while before:
            if task:
                tasks.append(task)
            _, before, task = self._route[before]
        return tasks[::-1]

    def _visit(self, state: State) -> None:
        at_exit = not self._exits.isdisjoint(state.places)
        if at_exit and (END not in self._exits or self._steps.has_ended(state)):
            self.ends.append(state)
            return
        most = max(state.counts, default=0)
        if most > 2 and not self._piling and (most > self._bound or self._has_grown(state)):
            # The search will hardly end, so it goes on only to catch a deadlock nearby.
            self._budget.left = min(self._budget.left, limits.SOUNDNESS_WORK // 15)
            self._piling = (
                f"tokens pile up in {state.places[state.counts.index(most)]!r}, perhaps without "
                "bound. If that is not meant, join the branches of the loop before it goes round."
            )
        if most > self._bound:
            self.gap = self._piling
            self._open.add(state)
        else:
            self._expand(state, self._reduction)

    def _has_grown(self, state: State) -> bool:
        """Tell whether a state has all the tokens of a recent state on its path, and more."""
        marking, earlier = state.marking, state
        for _ in range(_LOOK_BACK):
            if (before := self._route[earlier][1]) is None:
                break
            earlier = before
            tokens = zip(earlier.places, earlier.counts, strict=True)
            if earlier.busy == state.busy and all(marking.get(p, 0) >= n for p, n in tokens):
                return True
        self._budget.left -= _LOOK_BACK // 2
        return False

    def _expand(self, state: State, reduction: Reduction | None) -> None:
        marking, busy = state.marking, frozenset(state.busy)
        eager, ready = self._steps.ready(marking, busy)
        if eager:
            tasks, everyone = [eager], False
        elif reduction:
            reduction.work = 0
            tasks, everyone = reduction.choose(ready, marking, busy)
            self._budget.left -= reduction.work
        else:
            tasks, everyone = list(ready), True
        if everyone:
            self._anchors.add(state)
        if not tasks:
            self.deadlock = self.deadlock or state
        for task in tasks:
            self.fired.add(task)
            starts = task.name not in busy
            choices: Choices = ()
            complete = True
            if not starts or task in self._steps.instant:
                choices, complete = self._splits.of(task, state.places + state.busy)
            if not complete:
                self.gap = f"the OR-split {task.name!r} can go too many ways. {_DIVIDE}"
                self._open.add(state)
            counted = task if starts and not task.absorbs else None
            following = self._steps.take(task, marking, busy, choices)
            # Either way the first flow is tried first, so that reports name that one.
            for after in following if counted else reversed(list(following)):
                self._link(state, after, counted)

    def _link(self, state: State, after: State, started: Task | None) -> None:
        self._budget.left -= _STEP_COST + (len(after.places) + len(after.busy)) // 2
        self._sources.setdefault(after, []).append(state)
        length = self._route[state][0] + bool(started)
        known = self._route.get(after)
        if known is None or length < known[0]:
            self._route[after] = (length, state, started)
            (self._queue.append if started else self._queue.appendleft)(after)

    def _settled(self) -> list[State]:
        return [*self.ends, *self._anchors, *self._open]

    def _resume_ignored(self) -> bool:
        """Try the steps that the reduction put off, where it goes round a loop with no way out."""
        settled = self._reaching(self._settled())
        self._budget.left -= len(self._visited)
        for state in reversed(self._visited):
            if state not in settled and not self._steps.ready(state.marking, state.busy)[0]:
                self._expand(state, None)
                return True
        return False

    def _reaching(self, goals: Iterable[State]) -> set[State]:
        found = set(goals)
        waiting = list(found)
        while waiting:
            for source in self._sources[waiting.pop()]:
                if source not in found:
                    found.add(source)
                    waiting.append(source)
        return found

    def _is_clean(self, entry: str, exits: Collection[str]) -> bool:
        branch = Exploration(
            self._steps,
            self._reduction,
            self._budget,
            splits=self._splits,
            entry=entry,
            exits=exits,
        ).run()
        alone = not branch.cut_short and all(end.counts == (1,) for end in branch.ends)
        return alone and not branch.gap and not branch.trapped()
