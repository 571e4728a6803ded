"""Builds the closures over variables and world that an expression compiles to.

Each raises an ExpressionError that quotes `source`, its own part of the text. A chain of operators
is one closure with a loop, so that its length costs no stack.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyoxigraph import Literal

from kgwf import limits
from kgwf.errors import ExpressionError, QueryError
from kgwf.expressions.base import World
from kgwf.expressions.budget import OverrunError, metered
from kgwf.expressions.exists import NOW, Pattern
from kgwf.expressions.operators import COMPARISONS, PLAIN_PAIRS, calculate, compare, settle, truth
from kgwf.store.lexer import Fault
from kgwf.values import Json, LangString, TaggedString, Value, unless_null
from kgwf.values.terms import Null

Values = Mapping[str, Value]
Node = Callable[[Values, World], Any]

FAILURES = (ValueError, ArithmeticError, LookupError)
_LARGE = 10_000  # characters: work on more than this counts towards the command's time


def failure(source: str, error: Exception) -> ExpressionError:
    reason = "the result is out of range" if isinstance(error, ArithmeticError) else str(error)
    return ExpressionError(f"{source}: {reason}{'' if reason.endswith(('.', '?')) else '.'}")


def constant(value: Any) -> Node:
    return lambda values, world: value


def variable(name: str) -> Node:
    def read(values: Values, world: World) -> Any:
        value = values.get(name)
        if value is None or type(value) is Null:
            raise _unset(name)
        if isinstance(value, LangString):
            return str(value) if type(value) is TaggedString else value.literal()
        return value

    return read


def is_set(name: str) -> Node:
    return lambda values, world: unless_null(values.get(name)) is not None


def case(values: Values, world: World) -> Value:
    return values.get("case", world.case)


_HOW_TO_SET = {
    "launcher": "Name an actor when you launch a case",
    "actor": "Name an actor when you complete the item",
}


def _unset(name: str) -> ExpressionError:
    remedy = _HOW_TO_SET.get(name, "Give it a value or a default")
    return ExpressionError(f"?{name} is not set. {remedy}, or test BOUND first.")


def boolean(operand: Node, source: str) -> Node:
    def test(values: Values, world: World) -> bool:
        value = operand(values, world)
        if value is True or value is False:
            return bool(value)
        try:
            return truth(value)
        except FAILURES as error:
            raise failure(source, error) from None

    return test


def negation(operand: Node) -> Node:
    return lambda values, world: not operand(values, world)


def connective(decisive: bool, operands: Sequence[Node]) -> Node:
    """Build the node for || or &&. An error counts only if no other operand decides."""

    def connect(values: Values, world: World) -> bool:
        first: ExpressionError | None = None
        for operand in operands:
            try:
                if operand(values, world) == decisive:
                    return decisive
            except OverrunError:
                raise
            except ExpressionError as error:
                first = first or error
        if first:
            raise first
        return not decisive

    return connect


def _compare(source: str, sign: str, left: Any, right: Any) -> bool:
    if type(left) is Json and len(left.text) > _LARGE:
        return metered(source, compare, sign, left, right)
    return compare(sign, left, right)


def comparison(sign: str, first: Node, second: Node, source: str) -> Node:
    test = COMPARISONS[sign]

    def relate(values: Values, world: World) -> bool:
        left, right = first(values, world), second(values, world)
        if (type(left), type(right)) in PLAIN_PAIRS:
            return test(left, right)
        try:
            return _compare(source, sign, left, right)
        except FAILURES as error:
            raise failure(source, error) from None

    return relate


def membership(operand: Node, members: Sequence[Node], source: str) -> Node:
    def find(values: Values, world: World) -> bool:
        value, first = operand(values, world), None
        for member in members:
            try:
                if _compare(source, "=", value, member(values, world)):
                    return True
            except OverrunError:
                raise
            except ExpressionError as error:
                first = first or error
            except FAILURES as error:
                first = first or failure(source, error)
        if first:
            raise first
        return False

    return find


def arithmetic(first: Node, steps: Sequence[tuple[str, Node]], source: str) -> Node:
    def compute(values: Values, world: World) -> Any:
        result = first(values, world)
        for sign, operand in steps:
            right = operand(values, world)
            try:
                result = calculate(sign, result, right)
            except FAILURES as error:
                raise failure(source, error) from None
        return result

    return compute


def signed(sign: Callable[[Any], Any], operand: Node, source: str) -> Node:
    def apply(values: Values, world: World) -> Any:
        try:
            return sign(operand(values, world))
        except FAILURES as error:
            raise failure(source, error) from None

    return apply


def call(function: Callable[..., Any], arguments: Sequence[Node], source: str) -> Node:
    def apply(values: Values, world: World) -> Any:
        given, size = [], 0
        try:
            for argument in arguments:
                value = settle(argument(values, world))
                text = value.text if type(value) is Json else value
                text = text.value if type(text) is Literal else text
                size += len(text) if isinstance(text, str) else 0
                if size > 4 * limits.VALUE_BYTES:
                    raise ValueError("the arguments are too large")
                given.append(value)
            return metered(source, function, *given) if size > _LARGE else function(*given)
        except FAILURES as error:
            raise failure(source, error) from None

    return apply


def choice(condition: Node, then: Node, otherwise: Node) -> Node:
    return lambda values, world: (then if condition(values, world) else otherwise)(values, world)


def coalescence(options: Sequence[Node]) -> Node:
    def first_value(values: Values, world: World) -> Any:
        for option in options[:-1]:
            try:
                return option(values, world)
            except OverrunError:
                raise
            except ExpressionError:
                continue
        return options[-1](values, world)

    return first_value


def bound(pattern: Pattern, values: Values, world: World) -> str:
    """Return the pattern's query, with the variables filled in."""
    for name in pattern.needed:
        if unless_null(values.get(name)) is None:
            raise _unset(name)
    if "case" in pattern.variables:
        values = {**values, "case": case(values, world)}
    if pattern.reads_now:
        values = {**values, NOW: world.now}
    return pattern.query(values)


def existence(pattern: Pattern, source: str) -> Node:
    def ask(values: Values, world: World) -> bool:
        try:
            return world.ask(bound(pattern, values, world))
        except (Fault, QueryError) as error:
            raise failure(source, error) from None

    return ask
