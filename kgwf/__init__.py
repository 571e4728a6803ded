"""A durable workflow runtime on an RDF knowledge graph.

Start with `Engine`. The names that this module exports are the public API, and docs/architecture.md
is the guide to the packages below it.
"""

from typing import TYPE_CHECKING

from kgwf.system.collector import paused as _paused

with _paused():
    from kgwf.engine import Engine
from kgwf.errors import (
    ConflictError,
    DataError,
    ExpressionError,
    ForbiddenError,
    KgwfError,
    NotFoundError,
    Problem,
    QueryError,
    SpecError,
    StoreError,
    StoreLockedError,
    TaskError,
    UnavailableError,
    Violation,
    ViolationError,
    WaitTimeoutError,
)
from kgwf.history.progress import on_progress
from kgwf.history.snapshots.commits import Snapshot
from kgwf.history.snapshots.compare import Diff
from kgwf.history.views import (
    Erasure,
    FactErasure,
    NamedQuery,
    Parameter,
    PastCase,
    Proof,
    Pruning,
    Removal,
)
from kgwf.operations.moving import move
from kgwf.operations.queries import named_queries
from kgwf.operations.snapshots import restore
from kgwf.operations.workflows import draw_file, validate
from kgwf.remote import connect
from kgwf.remote.problems import ServerError
from kgwf.rules.views import Rule, RuleChange, RuleOutcome, RuleTree, RuleUse
from kgwf.services.token_file import Token
from kgwf.system.clock import Clock, ManualClock
from kgwf.values import Duration, File, Iri, LangString, Xml
from kgwf.views import (
    Broadcast,
    Case,
    Change,
    Constraint,
    Delivery,
    Difference,
    Event,
    FactChange,
    Group,
    Health,
    Incident,
    Item,
    Knowledge,
    Message,
    Migration,
    Page,
    Participant,
    Proposal,
    Reason,
    Receipt,
    Start,
    Stats,
    TaskCount,
    Variable,
    Verification,
    Workflow,
)

if TYPE_CHECKING:
    from kgwf.aio.engine import AsyncEngine, aconnect
else:

    def __getattr__(name: str) -> object:
        """Import the async engine late, so that other programs do not pay for asyncio."""
        if name not in ("AsyncEngine", "aconnect"):
            raise AttributeError(f"module 'kgwf' has no attribute {name!r}")
        from kgwf.aio import engine

        return getattr(engine, name)


__version__ = "0.1.0"

__all__ = [
    "AsyncEngine",
    "Broadcast",
    "Case",
    "Change",
    "Clock",
    "ConflictError",
    "Constraint",
    "DataError",
    "Delivery",
    "Diff",
    "Difference",
    "Duration",
    "Engine",
    "Erasure",
    "Event",
    "ExpressionError",
    "FactChange",
    "FactErasure",
    "File",
    "ForbiddenError",
    "Group",
    "Health",
    "Incident",
    "Iri",
    "Item",
    "KgwfError",
    "Knowledge",
    "LangString",
    "ManualClock",
    "Message",
    "Migration",
    "NamedQuery",
    "NotFoundError",
    "Page",
    "Parameter",
    "Participant",
    "PastCase",
    "Problem",
    "Proof",
    "Proposal",
    "Pruning",
    "QueryError",
    "Reason",
    "Receipt",
    "Removal",
    "Rule",
    "RuleChange",
    "RuleOutcome",
    "RuleTree",
    "RuleUse",
    "ServerError",
    "Snapshot",
    "SpecError",
    "Start",
    "Stats",
    "StoreError",
    "StoreLockedError",
    "TaskCount",
    "TaskError",
    "Token",
    "UnavailableError",
    "Variable",
    "Verification",
    "Violation",
    "ViolationError",
    "WaitTimeoutError",
    "Workflow",
    "Xml",
    "aconnect",
    "connect",
    "draw_file",
    "move",
    "named_queries",
    "on_progress",
    "restore",
    "validate",
]
