"""Walks over graphs of any kind of node."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def closure(start: Iterable[N], step: Callable[[N], Iterable[N]]) -> Iterator[N]:
    """Yield these nodes and all that any number of steps reach, each once and breadth first."""
    nodes = list(dict.fromkeys(start))
    seen = set(nodes)
    for node in nodes:  # the list grows during the loop
        yield node
        for reached in step(node):
            if reached not in seen:
                seen.add(reached)
                nodes.append(reached)
