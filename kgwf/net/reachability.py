"""Asks what a net can do from a given state, with guards ignored, to see if a case can move to it.

A search that is cut short gives the answer that lets the case move.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from kgwf.model import END, START, Net
from kgwf.net.choices import Splits
from kgwf.net.firing import rule_of
from kgwf.net.steps import State, Steps

_STATES_SEARCHED = 5_000


def _search(steps: Steps, start: State) -> Iterator[State | None]:
    """Yield each state that can follow, and then None if there may be more."""
    splits, seen, waiting = Splits(steps, None), {start}, [start]
    while waiting and len(seen) < _STATES_SEARCHED:
        yield (state := waiting.pop())
        if steps.has_ended(state):
            continue
        marking, busy = state.marking, frozenset(state.busy)
        eager, ready = steps.ready(marking, busy)
        for task in [eager] if eager else ready:
            choices, complete = splits.of(task, state.places + state.busy)
            if not complete:
                yield None
                return
            following = set(steps.take(task, marking, busy, choices)) - seen
            seen |= following
            waiting += sorted(following)
    if waiting:
        yield None


@lru_cache(maxsize=256)  # most of a workflow's cases stand in a few states
def can_end(net: Net, start: State) -> bool:
    steps = Steps(net)
    return any(state is None or steps.has_ended(state) for state in _search(steps, start))


@lru_cache(maxsize=16)
def _reachable(net: Net) -> list[State] | None:
    steps = Steps(net)
    steps.eager = set()  # a case may stand before a task that has only now become eager
    states = list(_search(steps, State.of({START: 1})))
    return None if None in states else list(filter(None, states))


def waits(net: Net, state: State) -> State:
    """Leave out the end and whatever the net does not wait for, which the search does not count."""
    ignored = rule_of(net).needless | {END}
    marking = {place: count for place, count in state.marking.items() if place not in ignored}
    return State.of(marking, [name for name in state.busy if not net.tasks[name].optional])


@lru_cache(maxsize=1024)
def can_hold(net: Net, part: State) -> bool:
    """Whether a run of the net can have all of these tokens and busy tasks at one time."""
    states, busy = _reachable(net), set(part.busy)
    markings = (state.marking for state in states or () if busy.issubset(state.busy))
    tokens = part.marking.items()
    return states is None or any(all(m.get(p, 0) >= n for p, n in tokens) for m in markings)


@lru_cache(maxsize=256)
def can_double(net: Net, start: State) -> bool:
    """Whether some task can come to have the tokens for two runs at one time."""
    steps = Steps(net)
    steps.eager = set()

    def doubles(state: State) -> bool:
        marking = Counter(state.marking)
        for task in {task for place in marking for task in steps.rule.readers[place]}:
            if not task.optional and (taken := steps.rule.takes(task, marking)):
                left = marking - Counter({place: -count for place, count in taken.items()})
                if task.name in state.busy or steps.rule.takes(task, left):
                    return True
        return False

    return any(state and doubles(state) for state in _search(steps, start))
