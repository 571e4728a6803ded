"""Defines what the runtime needs of an expression, whatever its language."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

from kgwf.values import Iri, Json, Value


class World(Protocol):
    """What an expression can see besides its variables."""

    @property
    def now(self) -> datetime:
        """The time of the command."""

    @property
    def case(self) -> Iri: ...

    def person(self, name: str) -> Iri | None:
        """Return who the built-in variable "launcher" or "actor" is, if anyone."""

    def launcher_name(self) -> str | None:
        """Return the name of whoever launched the case, if anyone."""

    def ask(self, query: str) -> bool:
        """Answer an ASK query over the knowledge graph and history up to the previous command."""

    def rows(self, query: str) -> Sequence[Sequence[Any]]:
        """Return the rows of a SELECT, or the triples of a CONSTRUCT, as pyoxigraph terms.

        It sees the same data as `ask`.
        """

    def violations(self, change_set: Value) -> Json:
        """List the violations that a change set would add. A ValueError says why it cannot."""

    def timer(self, task: str) -> str:
        """Return the state of a task's timer in this net.

        It is "dormant", "active", "closed" or "expired".
        """


class Expression(Protocol):
    """A compiled expression.

    Both methods raise ExpressionError. An unset variable is absent from `values`.
    """

    @property
    def text(self) -> str: ...

    def evaluate(self, values: Mapping[str, Value], world: World) -> Value | None:
        """Return the value, which is None only if the expression just copies an unset variable."""

    def holds(self, values: Mapping[str, Value], world: World) -> bool:
        """Tell whether the expression is true, as a guard."""


class Update(Protocol):
    @property
    def text(self) -> str: ...

    def changes(self, values: Mapping[str, Value], world: World) -> list[tuple[bool, Any]]:
        """Return each triple to insert (True) or delete, in order. Raises ExpressionError."""
