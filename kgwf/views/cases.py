"""Defines the results that describe cases, their work and those who do it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from kgwf.names import Cause
from kgwf.views.workflows import Variable


@dataclass
class Item:
    id: str  # the same for every attempt
    case: str
    workflow: str
    task: str
    path: str
    status: str  # "enabled", "started" or "suspended"
    data: dict[str, Any]
    outputs: list[Variable]
    enabled_at: datetime
    label: str | None = None
    actor: str | None = None  # who holds it
    priority: int = 0
    handler: str | None = None
    awaits: str | None = None  # the message or signal that will complete it
    deadline: datetime | None = None
    attempt: int = 1
    lease: str | None = None
    key: str | None = None  # its case's launch key
    undeclared: bool = False  # whether it takes outputs besides those that it lists
    awaits_signal: bool = False  # whether `awaits` names a signal
    inputs: list[Variable] | None = None  # as declared, if it has a handler and is no undo step
    attempt_timeout: timedelta | None = None
    first_undo: str | None = None  # the item that began this undo step, if that was cancelled

    @property
    def idempotency_key(self) -> str:
        return self.first_undo or self.id


@dataclass
class Participant:
    name: str
    iri: str
    roles: list[str]
    capabilities: dict[str, int]
    capacity: int | None
    system: bool
    holds: int  # open items
    email: str | None = None


@dataclass
class Proposal:
    """What a policy's hook is asked about."""

    on: str  # "Enabling", "Starting", "Completing" or "Routing"
    case: str
    workflow: str
    task: str
    actor: str | None
    data: dict[str, Any]  # with the outputs, where there are any yet


@dataclass
class Incident:
    id: str
    case: str  # empty for a launch that could not be made
    task: str | None
    path: str | None
    item: str | None
    cause: Cause
    message: str
    code: str | None
    at: datetime
    workflow: str | None = None
    key: str | None = None  # its case's launch key
    attempts: int = 0  # that have failed since its item was started or last retried
    traceback: str | None = None  # of the last attempt's exception; participants never get it
    label: str | None = None  # of its task


@dataclass
class Case:
    id: str
    workflow: str
    version: str
    status: str
    key: str | None
    data: dict[str, Any]
    marking: dict[str, int]  # the tokens in each condition; a sub-net's come after its path
    incidents: list[Incident]
    steps: int
    launched_at: datetime
    updated_at: datetime


@dataclass
class Reason:
    """One thing that a case is waiting for."""

    # item, instances, handler, timer, message, condition, change, join, incident, suspended, ended
    kind: str
    message: str
    path: str | None = None
    item: str | None = None
