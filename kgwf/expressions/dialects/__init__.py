"""Translates FEEL, JUEL and Python expressions into closures, each by its language's own rules.

Start with `terms`, which has what the three share. Each language has a module that reads it, and
a closed table of operations. No text is ever given to an interpreter.
"""

from collections.abc import Callable, Collection

from kgwf import limits
from kgwf.errors import ExpressionError
from kgwf.expressions.base import World
from kgwf.expressions.budget import metered
from kgwf.expressions.dialects import feel, juel, python
from kgwf.expressions.dialects.terms import Scope, Term, UntranslatableError, result
from kgwf.expressions.nodes import FAILURES, Node, Values, failure
from kgwf.values import Value, unless_null

__all__ = ["UntranslatableError", "nodes_of", "translate"]

_READERS: dict[str, Callable[[str], Term]] = {
    "feel": feel.read,
    "juel": juel.read,
    "python": python.read,
}


def translate(language: str, text: str) -> Term:
    """Translate one expression, or raise an UntranslatableError."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise UntranslatableError(f"it has more than {limits.EXPRESSION_CHARACTERS:,} characters")
    return _READERS[language](text)


def nodes_of(term: Term, source: str, known: Collection[str] | None) -> tuple[Node, Node]:
    """Return a term's node, for which null is an error, and the one that gives None for null.

    `known` is as in `Scope`.
    """

    def nullable(values: Values, world: World) -> Value | None:
        try:
            return metered(source, result, term, Scope(values, world, known))
        except FAILURES as error:
            raise failure(source, error) from None

    def required(values: Values, world: World) -> Value:
        if (value := nullable(values, world)) is None:
            read = term.variables - term.keys
            unset = sorted(name for name in read if unless_null(values.get(name)) is None)
            hint = f" Not set: {', '.join(unset):.200}." if unset else ""
            raise ExpressionError(f"{source}: the result is null.{hint}")
        return value

    return required, nullable
