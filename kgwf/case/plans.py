"""Works out once, for each task, what the steps of its activities would otherwise ask each time."""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Literal

from kgwf.model import Task
from kgwf.names import EventFacts
from kgwf.values import Iri

ANYONE, NO_ONE = "*", "-"

# A task that sets no other field is plain. So a new field takes the long way until it is listed.
_PLAIN_FIELDS = frozenset(
    {"name", "iri", "node", "net", "label", "wording", "handler", "retry", "error_routes"}
    | {"preset", "join", "flows", "split", "empties", "withdraws", "nested_undo"}
    | {"variables", "inputs", "outputs", "assignments", "undeclared"}
)
_BLANK = Task("", "", "", "")
_OTHER_FIELDS = [each.name for each in fields(Task) if each.name not in _PLAIN_FIELDS]


class Plan:
    """What follows from a task's definition alone."""

    def __init__(self, task: Task) -> None:
        self.iri = Iri(task.iri)
        self.kind: Literal["routing", "subnet", "item"] = (
            "routing" if task.routing else "subnet" if task.subnet else "item"
        )
        others = [name for name in _OTHER_FIELDS if getattr(task, name) != getattr(_BLANK, name)]
        # A plain task is one work item with no timer, staffing, policy, wait or effect of its own.
        self.plain = not others
        self.routine = self.plain or others == ["routing"]  # it concerns nothing beyond its case
        automatic = task.handler or task.awaits or task.until
        self.audience = task.node if task.staffing else NO_ONE if automatic else ANYONE
        # Its items' key in the worklists, until they get a holder, addressees or a rank.
        self.heading = f"{task.priority if isinstance(task.priority, int) else 0} {self.audience}"
        # Items behind a breaker have their own queue, so an open breaker blocks no others.
        self.queue = f"{task.handler}\n{task.iri}" if task.breaker else task.handler
        # How its events change the marking, if all inputs are marked and all flows are taken.
        self.takes: Mapping[str, int] = dict.fromkeys(task.preset, -1)
        self.gives: dict[str, int] = {}
        for flow in task.flows:
            self.gives[flow.place] = self.gives.get(flow.place, 0) + 1
        # The ways by which it has been left. `routing.way_facts` fills this in.
        self.ways: dict[object, tuple[EventFacts, dict[str, int]]] = {}


plan_of = lru_cache(maxsize=10_000)(Plan)
