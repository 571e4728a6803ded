"""Defines the parts of a case: activities, and their timers, incidents and results."""

from collections.abc import Iterator
from typing import Literal

from kgwf.case.plans import Plan, plan_of
from kgwf.expressions.growing import GrowingList
from kgwf.model import ForEach, Net, Task
from kgwf.names import Mark, PartFacts
from kgwf.values import Iri, Value
from kgwf.vocab import ITEM, WF

ENABLED = Iri(WF + "Enabled")
STARTED = Iri(WF + "Started")
STALLED = Iri(WF + "Stalled")  # busy, and waiting for an incident to be resolved
DETACHED = Iri(WF + "Detached")  # the flow has gone on, and instances are left to finish

SCHEDULED = Iri(WF + "Scheduled")
RUNNING = Iri(WF + "Running")
SUSPENDED = Iri(WF + "Suspended")
COMPENSATING = Iri(WF + "Compensating")
COMPLETED = Iri(WF + "Completed")
CANCELLED = Iri(WF + "Cancelled")
COMPENSATED = Iri(WF + "Compensated")
ENDED = frozenset({COMPLETED, CANCELLED, COMPENSATED})
CASE_STATUSES = (SCHEDULED, RUNNING, SUSPENDED, COMPENSATING, COMPLETED, CANCELLED, COMPENSATED)

TIMER = Iri(WF + "PendingTimer")
INCIDENT = Iri(WF + "Incident")
RESULT = Iri(WF + "InstanceResult")
UNDO = Iri(WF + "UndoableWork")
DEED = Iri(WF + "Deed")  # who has worked on a task
RECRUIT = Iri(WF + "Recruit")  # a participant of this case alone

Kind = Literal["case", "item", "routing", "subnet", "instances"]


def word(term: str) -> str:
    """Return a status as the API spells it, such as "running" for wf:Running."""
    return term[len(WF) :].lower()


def short(iri: str) -> str:
    """Return the id in the IRI of a case or of a part."""
    return iri.rpartition(":")[2]


def plain_id(given: object) -> str:
    """Normalise an id that a caller may have written as an IRI, in capitals or with spaces."""
    return short(given.strip().lower()) if isinstance(given, str) else ""


def part_iri(case_id: str, step: int, position: int) -> Iri:
    """Make the IRI of a new part.

    It ends in the case's id, and starts with scattered digits so that a short prefix is unique.
    Multiplying by an odd number scatters the digits without ever mapping two parts to one.
    """
    scattered = (((step << 22) + position) * 0x9E3779B97F4B + int(case_id[:12], 16)) % 2**48
    return Iri(f"{ITEM}{scattered:012x}{case_id}")


def case_id_of(part_or_case: str) -> str:
    return part_or_case[-16:]


class Part:
    """A piece of a case's state.

    Each of its `facts` is stored as one quad, whose predicate is the `wf:` term of that name.
    """

    __slots__ = ("data", "facts", "id", "lines", "net", "parent", "task")

    def __init__(self, id: Iri, parent: "Activity", task: Task | None = None) -> None:
        self.id = id
        self.parent = parent
        self.task = task
        self.facts: PartFacts = {}
        self.data: dict[str, Value] = {}
        self.net: Net | None = None  # only an activity runs one
        self.lines: list[str] | None = None  # its stored lines, if they are known


class Activity(Part):
    __slots__ = (
        "attached",
        "by_task",
        "children",
        "depth",
        "gathered",
        "in_flow",
        "kind",
        "marking",
        "marks",
        "path",
        "plan",
        "results",
        "scope",
    )
    task: Task  # None on the root, whose task is never read
    plan: Plan  # that of its task

    def __init__(
        self,
        id: Iri,
        parent: "Activity | None" = None,
        task: Task | None = None,
        index: int | None = None,
        undoes: bool = False,
        handles: bool = False,
    ) -> None:
        Part.__init__(self, id, parent or self, task)  # quicker than `super`
        self.children: dict[Iri, Activity] = {}
        self.attached: dict[Iri, Part] = {}
        self.results: dict[Iri, Part] = {}  # apart from the others, as there may be very many
        self.gathered: tuple[ForEach, GrowingList] | None = None  # a cache of the results
        # The net instance that its task is in.
        self.scope: Activity = self if parent is None else parent if parent.net else parent.scope
        self.depth: int = self.scope.depth + 1 if parent else 0
        # Whether it moves tokens. Instances, undo steps and the worklets of exceptions do not.
        self.in_flow = index is None and not undoes and not handles
        self.path = ""
        if task:
            if index is not None:
                self.facts["index"] = index
            self.locate()
            grouped = task.for_each and index is None and not undoes
            self.kind: Kind = "instances" if grouped else self.plan.kind
        else:
            self.kind = "case"
        # These stay empty unless the activity runs a net.
        self.marking: dict[str, int] = {}
        self.marks: set[tuple[Mark, str]] = set()  # each with its task's name
        self.by_task: dict[str, Activity] = {}  # enabled and started children

    def locate(self) -> None:
        """Set what follows from its task and its place in the case."""
        self.plan = plan_of(self.task)
        index = self.facts.get("index")
        name = self.task.name if index is None else f"{self.task.name}[{index}]"
        self.path = f"{self.scope.path}/{name}" if self.scope.path else name

    @property
    def status(self) -> Iri:
        status: Iri = self.facts["status"]
        return status

    @property
    def key(self) -> str:
        """Its key in `by_task`. A concurrent task may have several activities there."""
        return self.id if "holdsTokens" in self.facts else self.task.name

    @property
    def is_busy(self) -> bool:
        """Whether it has taken its tokens."""
        return self.status != ENABLED or "holdsTokens" in self.facts

    @property
    def is_instance(self) -> bool:
        return "index" in self.facts

    @property
    def home(self) -> "Activity":
        """The scope that holds shared variables: the nearest worklet, or else the case."""
        return next((a for a in self.lineage() if a.net and "runs" in a.facts), None) or self.root

    @property
    def stored_task(self) -> Iri:
        """Its wf:task, which is stored once, whatever name a migration has given the task since."""
        return Iri(self.facts.get("renamedFrom", self.task.iri))

    @property
    def root(self) -> "Activity":
        activity = self
        while activity.kind != "case":
            activity = activity.parent
        return activity

    @property
    def is_item(self) -> bool:
        """Whether it is a work item. A multi-instance task may be one until it is started."""
        if self.kind != "instances":
            return self.kind == "item" and "pending" not in self.facts
        task = self.task
        late = task.for_each is not None and task.for_each.created == "started"
        return late and self.status == ENABLED and not (task.subnet or task.routing)

    @property
    def priority(self) -> int:
        written = self.task.priority
        rank: int = self.facts.get("rank", written if isinstance(written, int) else 0)
        return rank

    @property
    def running_net(self) -> Net:
        assert self.net is not None
        return self.net

    def having(self, kind: Iri) -> list[Part]:
        if kind == RESULT:
            return list(self.results.values())
        return [part for part in self.attached.values() if part.facts["kind"] == kind]

    def lineage(self) -> Iterator["Activity"]:
        """Yield the activity and then its ancestors, without the root."""
        activity = self
        while activity.kind != "case":
            yield activity
            activity = activity.parent
