"""Builds the terms that FEEL, JUEL and Python translate to, and bounds their depth and work.

Terms work on plain data: None, scalars, lists and dicts. A ValueError says why there is no result.
"""

import inspect
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from kgwf import limits
from kgwf.expressions.base import World
from kgwf.expressions.operators import describe
from kgwf.values import File, Json, Value
from kgwf.values.datatypes import canonical

Number = Callable[[Any], Any]  # makes the language's own number of one with a fraction


class UntranslatableError(Exception):
    """Says, as a clause in lower case, why a text has no exact translation."""


class ExhaustedError(Exception):
    """Ends an evaluation that passes a limit. No language's rule turns it into null."""


@dataclass
class Scope:
    """The state of one evaluation."""

    values: Mapping[str, Value]
    world: World
    known: Collection[str] | None  # under wf:nullable, the declared names, which are null if unset
    local: dict[str, Any] = field(default_factory=dict)  # what loops and contexts have bound
    converted: dict[str, Any] = field(default_factory=dict)
    work: int = 0

    def has(self, name: str) -> bool:
        """Whether there is such a variable, even if it is null."""
        return name in self.values or name in self.local or name in (self.known or ())

    def spend(self, steps: int) -> None:
        self.work += steps
        if self.work > limits.DIALECT_WORK:
            raise ExhaustedError(f"it takes more than {limits.DIALECT_WORK:,} steps")

    def weigh(self, values: Iterable[Any]) -> None:
        """Count each part of the values, however often a list holds the same one."""
        pending = list(values)
        while pending:
            value = pending.pop()
            if isinstance(value, list | tuple | set | dict):
                self.spend(len(value))
                pending += [*value, *value.values()] if isinstance(value, dict) else value
            elif isinstance(value, str):
                self.spend(len(value) // 20)

    def within(self, names: Mapping[str, Any], part: "Term") -> Any:
        """Evaluate a term with further names bound."""
        outer = self.local
        self.spend(part.size + len(outer) + len(names))
        self.local = {**outer, **names}
        try:
            return part.run(self)
        finally:
            self.local = outer


@dataclass(frozen=True, slots=True)
class Term:
    run: Callable[[Scope], Any]
    variables: frozenset[str] = frozenset()
    depth: int = 1
    size: int = 1
    nullable: "Term | None" = None  # of a variable: its reading where unset means null
    name: str | None = None  # of a variable
    literal: Any = None  # of a constant
    keys: frozenset[str] = frozenset()  # those of `variables` that seem to be keys in a filter


def too_deep() -> UntranslatableError:
    return UntranslatableError(f"it is nested more than {limits.DIALECT_DEPTH} deep")


def term(run: Callable[[Scope], Any], *parts: Term, binds: Collection[str] = ()) -> Term:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > limits.DIALECT_DEPTH:
        raise too_deep()
    variables = frozenset(name for part in parts for name in part.variables if name not in binds)
    keys = variables.difference(*(part.variables - part.keys for part in parts))
    return Term(run, variables, depth, 1 + sum(part.size for part in parts), keys=keys)


def constant(value: Any) -> Term:
    return Term(lambda scope: value, literal=value)


def now() -> Term:
    return Term(lambda scope: scope.world.now)


def variable(name: str, number: Number) -> Term:
    """Read a variable, which must be set. Its `nullable` gives None where it is not."""

    def read(scope: Scope) -> Any:
        if name in scope.local:
            return scope.local[name]
        if name not in scope.converted:
            scope.converted[name] = _plain(scope.values.get(name), number)
        return scope.converted[name]

    def require(scope: Scope) -> Any:
        if not scope.has(name):
            raise ValueError(f"the variable '{name}' is not set")
        return read(scope)

    lenient = Term(read, frozenset([name]), name=name)
    return replace(lenient, run=require, nullable=lenient)


def tested_for_null(operand: Term) -> Term:
    """Read the operand of a test for null. Without wf:nullable, an unset variable is null there."""
    if (lenient := operand.nullable) is None:
        return operand
    return replace(
        lenient, run=lambda scope: (lenient if scope.known is None else operand).run(scope)
    )


def _plain(value: Any, number: Number) -> Any:
    if isinstance(value, Json | File):
        text = value.text if isinstance(value, Json) else value.text()
        return json.loads(text, parse_float=number)
    if isinstance(value, Decimal | float):
        return number(str(value))
    return str(value) if isinstance(value, str) else value


def call(function: Callable[..., Any], *arguments: Term) -> Term:
    """Apply a function whose work grows with the size of its arguments."""

    def run(scope: Scope) -> Any:
        given = [argument.run(scope) for argument in arguments]
        scope.weigh(given)
        result = function(*given)
        if isinstance(result, str | list | tuple):
            fits(len(result))
            scope.spend(len(result) // 20)
        return result

    return term(run, *arguments)


def pick(function: Callable[..., Any], *arguments: Term) -> Term:
    """Apply a function whose work is small for arguments of any size."""
    return term(lambda scope: function(*[each.run(scope) for each in arguments]), *arguments)


def listed(*elements: Term) -> Term:
    return pick(lambda *values: list(values), *elements)


def choice(holds: Callable[[Any], bool], test: Term, then: Term, otherwise: Term) -> Term:
    def run(scope: Scope) -> Any:
        return (then if holds(test.run(scope)) else otherwise).run(scope)

    return term(run, test, then, otherwise)


def bindings(
    scope: Scope, loops: Sequence[Callable[[Scope, dict[str, Any]], Iterable[dict[str, Any]]]]
) -> Iterator[dict[str, Any]]:
    """Yield the names that nested loops bind. Each loop is given those of the loops around it."""

    def nested(depth: int, names: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if depth == len(loops):
            yield names
            return
        for more in loops[depth](scope, names):
            scope.spend(1)
            yield from nested(depth + 1, names | more)

    return nested(0, {})


def check_arguments(name: str, function: Callable[..., Any], count: int, own: int = 0) -> None:
    """Refuse a call with a wrong number of arguments. `own` counts the object of a method."""
    try:
        inspect.signature(function).bind(*[None] * (count + own))
    except TypeError:
        noun = "argument" if count == 1 else "arguments"
        raise UntranslatableError(f"{name}() with {count} {noun} has no translation") from None


def fits(length: int) -> None:
    if length > limits.VALUE_BYTES:
        raise ExhaustedError(f"a value may have {limits.VALUE_BYTES:,} bytes at most")


def replaced(text: str, old: str, new: str, count: int = -1) -> str:
    fits(len(text) + str.count(text, old) * (len(new) - len(old)))
    return text.replace(old, new, count)


def joined(separator: str, parts: Iterable[str]) -> str:
    parts = list(parts)
    fits(len(separator) * len(parts))
    return str.join(separator, parts)


def shown(value: Any) -> str:
    return "null" if value is None else describe(value)


def result(root: Term, scope: Scope) -> Value | None:
    """Evaluate a term to a value that a variable can hold, or to None for null."""
    try:
        value = root.run(scope)
        scope.weigh([value])
        value = _storable(value)
        return None if value is None else canonical(value)
    except (ExhaustedError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from None
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except RecursionError:
        raise ValueError("a value is nested too deep") from None


def _storable(value: Any) -> Any:
    def part(each: Any) -> Any:
        if isinstance(each, list | tuple):
            return [part(element) for element in each]
        if isinstance(each, dict):
            if not all(isinstance(key, str) for key in each):
                raise ValueError("a variable holds only objects whose keys are strings")
            return {key: part(member) for key, member in each.items()}
        if isinstance(each, set | range):
            raise ValueError(f"no variable can hold a {type(each).__name__}")
        if isinstance(each, Decimal):
            return int(each) if each == int(each) and abs(each) < 2**63 else _rounded(each)
        return each

    return Json.of(part(value)) if isinstance(value, list | tuple | dict) else part(value)


def _rounded(number: Decimal) -> Any:
    return canonical(Decimal(f"{number:.18f}"))
