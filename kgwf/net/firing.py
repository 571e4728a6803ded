"""Evaluates the firing rule: the queries of queries/firing/, on an in-memory copy of one net.

Each query has one empty VALUES block, which is filled with the task and the marking in question.
The copy never changes, since an in-memory store leaks under add and remove. So an answer depends
only on what was bound, and is memoised.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from threading import Lock
from types import MappingProxyType
from typing import Any
from weakref import finalize

from pyoxigraph import QuerySolutions, RdfFormat, Store

from kgwf.model import Flow, Net, Task
from kgwf.net.orjoin import OrJoin
from kgwf.net.path_join import PathJoin
from kgwf.net.quads import net_lines
from kgwf.system import resources
from kgwf.vocab import WF

Marking = Mapping[str, int]

_RULES = ("enabled", "takes", "owes", "gives", "cancels", "upstream")
_BLOCK = re.compile(r"VALUES\s*\([^)]*\)\s*\{(\s*)\}")
_PREFIXES = {"wf": WF}
_MEMO_CELLS = 100_000  # bounds the answers kept for a net, times its widest join or split

_rules: dict[int, "FiringRule"] = {}  # by the net's id, which is quicker than a weak reference
_building = Lock()


def rule_of(net: Net) -> "FiringRule":
    """Return the net's rule. It is built on first use, and lives as long as the net."""
    try:
        return _rules[id(net)]
    except KeyError:
        pass
    with _building:
        if id(net) not in _rules:
            finalize(net, _rules.pop, id(net), None).atexit = False
            _rules[id(net)] = FiringRule(net)
        return _rules[id(net)]


def stored_query() -> str:
    """Return the named query `enabled`.

    It is the firing rule, with the markings read from the cases' graphs.
    """
    query = _text("stored-marking")
    for outer in ("enabled", "stored-enabled"):
        before, _, after = _BLOCK.split(_text(outer))
        query = f"{before}{{\n{query}}}{after}"
    return query


def _text(name: str) -> str:
    return resources.read(f"queries/firing/{name}.rq")


def _template(name: str) -> tuple[str, str]:
    """Return a query's text before and after its rows.

    Comments are removed, since parsing is most of the cost.
    """
    text = " ".join(re.sub(r"(?m)^\s*#.*", "", _text(name)).split())
    [block] = _BLOCK.finditer(text)
    return text[: block.end(1)], text[block.end(1) :]


class FiringRule:
    """Answers what the tasks of one net take, give and cancel. Threads may share it."""

    def __init__(self, net: Net) -> None:
        # No reference to `net` itself is kept: it would keep the entry of `_rules` alive.
        self._tasks = net.tasks
        self._terms = {name: f"<{place.node}>" for name, place in net.places.items()}
        self._places = {place.node: name for name, place in net.places.items()}
        self._names = {task.node: name for name, task in net.tasks.items()}
        self._queries = {name: _template(name) for name in _RULES}
        self._store = Store()
        self._store.load(" .\n".join([*net_lines(net), ""]), RdfFormat.N_TRIPLES)

        self._reads = {task: task.preset + task.debts for task in net.tasks.values()}
        readers: dict[str, list[Task]] = {name: [] for name in net.places}
        for task, places in self._reads.items():
            for place in places:
                readers[place].append(task)
        self.readers: Mapping[str, tuple[Task, ...]] = {p: tuple(t) for p, t in readers.items()}
        self.rank: Mapping[str, int] = {t.name: n for n, t in enumerate(self._in_order(net))}
        self.or_joins = tuple(task for task in net.tasks.values() if task.join == "OR")
        self.eager = frozenset(name for name, task in net.tasks.items() if task.eager)
        self.listeners = tuple(t for t in net.tasks.values() if t.optional and not t.eager)
        # The places whose tokens an implicit end does not wait for.
        self.needless = frozenset(
            name
            for name, place in net.places.items()
            if place.debt_of or (readers[name] and all(task.optional for task in readers[name]))
        )
        # The tasks whose start can change what another may do.
        self.noticed = {
            task
            for task, places in self._reads.items()
            if self.or_joins or task.debts or any(len(readers[place]) > 1 for place in places)
        }

        widths = (len(places) + len(task.flows) for task, places in self._reads.items())
        memo = lru_cache(4 * len(net.tasks) + _MEMO_CELLS // max((10, *widths)))
        self._takes = memo(self._ask_takes)
        self._gives = memo(self._ask_gives)
        self._cancels = memo(self._ask_cancels)
        self._or_join = memo(self._ask_or_join)

    def _in_order(self, net: Net) -> list[Task]:
        """Return the tasks in the order that breaks ties between them.

        As in YAWL, a sub-net wins a deferred choice against a routing task.
        """

        def jumps_ahead(task: Task) -> bool:
            rivals = (rival for place in task.preset for rival in self.readers[place])
            return task.subnet is not None and any(rival.routing for rival in rivals)

        return sorted(net.tasks.values(), key=lambda t: (not t.absorbs, not jumps_ahead(t)))

    def takes(self, task: Task, marking: Marking) -> "MappingProxyType[str, int] | None":
        """Return how the task's start changes the marking, or None if its join is unsatisfied.

        The caller must check whether the task is busy, or is an OR-join that must wait.
        """
        return self._takes(task, *map(marking.get, self._reads[task]))

    def gives(self, task: Task, flows: Sequence[Flow], *, by_split: bool = True) -> Marking:
        """Return the tokens that the task puts on these flows.

        The flows are those of its split, or else an error or expiry route.
        """
        return self._gives(task, by_split, *[flow.place for flow in flows])

    def cancels(self, task: Task) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the places that the task empties on completing, and the tasks it withdraws."""
        return self._cancels(task)

    def held_by(self, task: Task, marking: Marking, busy: Collection[str]) -> Sequence[str]:
        """Return the marked places and busy tasks that an OR-join must wait for.

        There are none if it may fire.
        """
        if task.join != "OR" or len(task.preset) < 2:
            return ()
        return self._or_join(task).held_by(marking, busy)

    def _select(self, name: str, rows: Iterable[str], tail: str = "") -> list[Any]:
        # VALUES, not `substitutions`, which the planner does not see when it orders the joins.
        before, after = self._queries[name]
        query = f"{before}({')('.join(rows)}){after}{tail}"
        solutions = self._store.query(query, prefixes=_PREFIXES)
        assert isinstance(solutions, QuerySolutions)
        return list(solutions)  # read them now: a result that moves to another thread aborts

    def _changes(self, name: str, rows: Iterable[str], tail: str = "") -> dict[str, int]:
        solutions = self._select(name, rows, tail)
        return {self._places[row[0].value]: int(row[1].value) for row in solutions}

    def _ask_takes(self, task: Task, *counts: int | None) -> "MappingProxyType[str, int] | None":
        rows = [
            f"<{task.node}>{self._terms[place]}{tokens}"
            for place, tokens in zip(self._reads[task], counts, strict=True)
            if tokens
        ]
        # There is one scope here, so any term will do for it.
        enabled = self._select("enabled", (f"0{row}" for row in rows)) if rows else []
        if not enabled:
            return None
        changes = self._changes("takes", rows, f" LIMIT {enabled[0]['uses'].value}")
        if task.debts:
            changes |= self._changes("owes", [f"<{task.node}>{self._terms[p]}" for p in changes])
        return MappingProxyType(changes)

    def _ask_gives(self, task: Task, by_split: bool, *places: str) -> Marking:
        rows = [f"<{task.node}>{self._terms[place]}{str(by_split).lower()}" for place in places]
        given = self._changes("gives", rows) if rows else {}
        # Solutions come in no fixed order, and events must not depend on that.
        return MappingProxyType({place: given[place] for place in places if place in given})

    def _ask_cancels(self, task: Task) -> tuple[tuple[str, ...], tuple[str, ...]]:
        rows = self._select("cancels", [f"<{task.node}>"])
        places = (self._places[row[0].value] for row in rows if row[0] is not None)
        tasks = (self._names[row[1].value] for row in rows if row[1] is not None)
        return tuple(sorted(places)), tuple(sorted(tasks, key=self.rank.__getitem__))

    def _ask_or_join(self, task: Task) -> OrJoin | PathJoin:
        nodes = {row[0].value for row in self._select("upstream", [f"<{task.node}>"])}
        upstream = [other for other in self._tasks.values() if other.node in nodes]
        return PathJoin(task, upstream) if task.structural else OrJoin(self, task, upstream)
