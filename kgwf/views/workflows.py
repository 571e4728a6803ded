"""Defines the results that describe workflows."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from kgwf.names import LaunchedOn


@dataclass
class Variable:
    name: str
    type: str | None  # such as "decimal"; None where it is not declared
    required: bool = False
    default: Any = None
    label: str | None = None


@dataclass
class Start:
    """One `wf:launchOn` of a workflow."""

    kind: LaunchedOn
    text: str  # the cron expression, the name of the message or signal, or the query
    time_zone: str | None
    catch_up: bool
    next_at: datetime | None  # of a schedule of the current version, unless it is paused
    paused: bool


@dataclass
class Workflow:
    """One version of a workflow."""

    name: str
    version: str
    iri: str
    label: str | None
    current: bool
    variables: list[Variable]
    warnings: list[str] = field(default_factory=list)  # only `load` and `validate` give them
    inputs: list[Variable] = field(default_factory=list)  # the variables that a launch may give
    worklet: bool = False  # another workflow calls it; only `workflows` tells this
    starts: list[Start] = field(default_factory=list)  # only `workflows` tells these
    next_launch: datetime | None = None  # the earliest `next_at` of its starts
    tasks: list[str] = field(default_factory=list)  # the names of its tasks, in any of its nets
    undeclared: bool = False  # whether it takes variables that it does not declare


@dataclass
class Migration:
    case: str
    fits: bool
    migrated: bool
    reason: str | None
