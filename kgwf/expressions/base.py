"""What the runtime needs of an expression, whatever its language."""

from collections.abc import Mapping
from datetime import datetime
from typing import Protocol

from kgwf.values import Iri, Value


class World(Protocol):
    """What an expression can see besides its variables."""

    @property
    def now(self) -> datetime:
        """The time of the command."""

    @property
    def case(self) -> Iri: ...

    def ask(self, query: str) -> bool:
        """Answer an ASK query over the knowledge graph and history up to the previous command."""

    def timer(self, task: str) -> str:
        """The timer of a task in this net: "dormant", "active", "closed" or "expired"."""


class Expression(Protocol):
    """Both methods raise ExpressionError. An unset variable is absent from `values`."""

    @property
    def text(self) -> str: ...

    def evaluate(self, values: Mapping[str, Value], world: World) -> Value | None:
        """The value; None only where the expression just copies an unset variable."""

    def holds(self, values: Mapping[str, Value], world: World) -> bool:
        """The truth of a guard."""
