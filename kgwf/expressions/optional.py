"""Wraps the expression of an assignment that has wf:optional or wf:when, or may give null."""

from collections.abc import Mapping

from kgwf.errors import ExpressionError
from kgwf.expressions.base import Expression, World
from kgwf.expressions.budget import OverrunError
from kgwf.values import NULL, Value


class Assignment:
    """Gives the value that an assignment leaves in its target, which may be the one it has."""

    def __init__(
        self,
        expression: Expression,
        target: str,
        when: Expression | None,
        *,
        optional: bool,
        nullable: bool,
    ) -> None:
        self._expression, self._target, self._when = expression, target, when
        self._optional, self._nullable = optional, nullable
        self.text = expression.text
        self.variables = frozenset[str]().union(
            *(getattr(each, "variables", ()) for each in (expression, when))
        )
        self.wanted = frozenset[str]().union(
            *(getattr(each, "wanted", ()) for each in (expression, when))
        )

    def evaluate(self, values: Mapping[str, Value], world: World) -> Value | None:
        present = values.get(self._target)
        if self._when and not self._when.holds(values, world):
            return present
        try:
            value = self._expression.evaluate(values, world)
        except ExpressionError as error:
            if self._optional and not isinstance(error, OverrunError):  # which may have a value
                return present
            raise
        if value is not None:
            return value
        copied = getattr(self._expression, "copied", None)
        if self._optional and (not self._nullable or (copied and copied not in values)):
            return present
        return NULL if self._nullable else None

    def holds(self, values: Mapping[str, Value], world: World) -> bool:
        return self.evaluate(values, world) is True
