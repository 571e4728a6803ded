"""Compiles SPARQL expressions."""

from collections.abc import Collection, Mapping

from pyoxigraph import Literal

from kgwf import limits, vocab
from kgwf.errors import ExpressionError
from kgwf.expressions import nodes
from kgwf.expressions.base import World
from kgwf.expressions.cursor import excerpt
from kgwf.expressions.operators import settle, unzoned
from kgwf.expressions.parser import Parser
from kgwf.store.lexer import Fault
from kgwf.text import place
from kgwf.values import Value, unless_null
from kgwf.values.datatypes import canonical


class SparqlExpression:
    """A compiled SPARQL expression.

    `variables` must be declared for it, and `timers` must be tasks with a timer. `wanted` are
    the variables without those that seem to be keys in a filter of FEEL.
    `pattern_variables` are all the names in its EXISTS patterns, and `prefixes` those it uses.
    """

    def __init__(self, text: str, parser: Parser) -> None:
        self.text = text
        self.root = parser.parse()
        self._value = parser.nullable.get(self.root, self.root)
        self.forms = parser.forms
        self._guard = nodes.boolean(self.root, excerpt(text))
        self.copied = parser.copies.get(self.root)  # the variable, if that is all of it
        self.variables = frozenset(parser.variables | parser.keys)
        self.wanted = frozenset(parser.variables)
        self.pattern_variables = frozenset(parser.pattern_variables)
        self.prefixes = frozenset(parser.prefixes)
        self.timers = frozenset(parser.timers)

    def evaluate(self, values: Mapping[str, Value], world: World) -> Value | None:
        if self.copied is not None:
            return unless_null(values.get(self.copied))
        try:
            value = unzoned(settle(self._value(values, world)))
            if value is None:
                return None
            is_foreign = type(value) is Literal and not value.language
            return canonical(value.value if is_foreign else value)
        except nodes.FAILURES as error:
            raise nodes.failure(excerpt(self.text), error) from None

    def holds(self, values: Mapping[str, Value], world: World) -> bool:
        return self._guard(values, world) is True

    def __repr__(self) -> str:
        return f"SparqlExpression({self.text!r})"


def compile_expression(
    text: str,
    prefixes: Mapping[str, str] | None = None,
    declared: Collection[str] = (),
    nullable: bool = False,
) -> SparqlExpression:
    """Compile an expression, or raise an ExpressionError that gives the column.

    A `declared` variable that an EXISTS pattern mentions must be set when it is evaluated.
    `nullable` says that the workflow has wf:nullable.
    """
    if len(text) > limits.EXPRESSION_CHARACTERS:
        limit = f"{limits.EXPRESSION_CHARACTERS:,}"
        raise ExpressionError(f"An expression may have {limit} characters at most.")
    try:
        return SparqlExpression(
            text, Parser(text, {**vocab.PREFIXES, **(prefixes or {})}, declared, nullable)
        )
    except Fault as fault:
        where = place(text, fault.offset) if "\n" in text else f"column {fault.offset + 1}"
        raise ExpressionError(f"{where}: {fault.sentence}") from None
