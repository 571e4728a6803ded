"""What the runtime needs of an expression, whatever its language."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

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

    def rows(self, query: str) -> Sequence[Sequence[Any]]:
        """Likewise the rows of a SELECT, or the triples of a CONSTRUCT, as pyoxigraph terms."""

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


class Update(Protocol):
    @property
    def text(self) -> str: ...

    def changes(self, values: Mapping[str, Value], world: World) -> list[tuple[bool, Any]]:
        """Each triple to insert (True) or delete, in order. Raises ExpressionError."""
