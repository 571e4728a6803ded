"""Rewrites a Python script as a list of assignments of expressions."""

import ast
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from kgwf.expressions.dialects import python
from kgwf.expressions.dialects.terms import UntranslatableError
from kgwf.text import brief

_MODULES = {"datetime", "math"}


class Line(NamedTuple):
    name: str
    source: str
    test: str = ""  # of the branches that it is in


def assignments(text: str) -> list[Line]:
    """Return each variable that the script sets, in order, with the expression for its value."""
    tree = python.parse(textwrap.dedent(text).strip(), "exec")
    return list(_block(tree.body, set()))


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _refusal(statement: ast.stmt, why: str) -> UntranslatableError:
    line = brief(ast.unparse(statement).partition("\n")[0])
    return UntranslatableError(f"its line {statement.lineno}, {line}, {why}")


def _block(statements: list[ast.stmt], shared: set[str]) -> Iterator[Line]:
    """Yield the assignments of a block. `shared` has the names that may hold the same object."""
    for statement in statements:
        match statement:
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                continue
            case ast.Import() | ast.ImportFrom() if _is_built_in(statement):
                continue
            case ast.If():
                yield from _branches(statement, shared)
            case ast.Assign(targets=[ast.Name(id=first), *others], value=value) if all(
                isinstance(other, ast.Name) for other in others
            ):
                names = [first, *map(ast.unparse, others)]
                if others or _names(value):
                    shared |= {*names, *_names(value)}
                yield Line(first, ast.unparse(value))
                yield from (Line(name, first) for name in names[1:])
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                shared |= {name, *_names(value)}
                yield Line(name, ast.unparse(value))
            case _:
                yield Line(*_change(statement, shared))


def _is_built_in(statement: ast.Import | ast.ImportFrom) -> bool:
    if any(alias.asname for alias in statement.names):
        return False
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "datetime"
    return all(alias.name in _MODULES for alias in statement.names)


def _branches(statement: ast.If, shared: set[str]) -> Iterator[Line]:
    """Give the test to each assignment, which is right as long as none changes the test."""
    test = ast.unparse(statement.test)
    then, otherwise = (list(_block(part, shared)) for part in (statement.body, statement.orelse))
    if len(then) == len(otherwise) == 1:
        one, other = then[0], otherwise[0]
        if one.name == other.name and not (one.test or other.test):
            yield Line(one.name, f"({one.source}) if ({test}) else ({other.source})")
            return
    if _names(statement.test) & {line.name for line in [*then, *otherwise][:-1]}:
        raise _refusal(statement, "tests a variable that its branches set")
    for holds, block in ((f"({test})", then), (f"not ({test})", otherwise)):
        for line in block:
            yield line._replace(test=f"{holds} and {line.test}" if line.test else holds)


def _change(statement: ast.stmt, shared: set[str]) -> tuple[str, str]:
    """Rewrite a statement that changes a value in place as one that makes a new value."""
    match statement:
        case ast.AugAssign(target=ast.Name(id=name), op=sign, value=value):
            source = ast.unparse(ast.BinOp(ast.Name(name), sign, value))
            if not isinstance(value, ast.List | ast.ListComp | ast.Dict):
                return name, source
        case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name), slice=key)], value=value):
            if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
                raise _refusal(statement, "assigns to a position, or to a computed key")
            source = f"{name} | {ast.unparse(ast.Dict([key], [value]))}"
        case ast.Expr(
            value=ast.Call(
                func=ast.Attribute(value=ast.Name(id=name), attr="append"),
                args=[value],
                keywords=[],
            )
        ):
            source = f"{name} + {ast.unparse(ast.List([value]))}"
        case _:
            raise _refusal(statement, "is no simple assignment")
    if name in shared:
        raise _refusal(statement, "changes a value that another variable may hold too")
    shared |= _names(value)
    return name, source
