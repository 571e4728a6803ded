"""Defines the results that describe a whole store."""

from dataclasses import dataclass, field


@dataclass
class TaskCount:
    """How much work stands at one task of one version of a workflow."""

    workflow: str
    version: str
    path: str  # without the numbers of instances; empty for the incidents of a whole case
    waiting: int = 0
    started: int = 0
    suspended: int = 0
    failed: int = 0  # its open incidents
    awaiting: int = 0  # of a routing task: its waits for a message, signal, time or condition


@dataclass
class Stats:
    cases: dict[str, int]  # by status
    items: int
    timers: int
    incidents: int
    steps: int
    tasks: list[TaskCount] = field(default_factory=list, compare=False)


@dataclass
class Health:
    """A report on the engine's health, which is true when it can do its work.

    It holds no data of any case.
    """

    ok: bool
    problems: list[str]
    role: str = "leader"  # or "follower", which only a journal in PostgreSQL has

    def __bool__(self) -> bool:
        return self.ok
