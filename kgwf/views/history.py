"""Defines the results that describe what has happened, and whether it verifies."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from kgwf.names import Detail, EventType


@dataclass
class Event:
    id: str  # its IRI; events sort by it, across all cases
    type: EventType
    case: str
    step: int
    at: datetime
    item: str | None
    task: str | None
    actor: str | None
    data: dict[str, Any]  # the values that the command gave, and those computed from them
    details: dict[Detail, Any]


@dataclass
class Receipt:
    """The proof of one command. docs/receipts.md says what the hashes cover."""

    case: str
    step: int
    action: str
    task: str | None
    actor: str | None
    at: datetime
    output: dict[str, Any]
    enabled: list[str]  # the tasks that it enabled
    state_before: str
    state_after: str
    previous: str
    hash: str
    serial: int = field(default=0, compare=False)  # its place among the steps of all cases


@dataclass
class Difference:
    case: str
    step: int | None  # the first that differs
    message: str


@dataclass
class Verification:
    """The result of verifying history. It is true when nothing differs."""

    ok: bool
    cases: int
    steps: int
    differences: list[Difference]

    def __bool__(self) -> bool:
        return self.ok
