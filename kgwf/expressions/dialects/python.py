"""Translates a Python expression from its syntax tree, which is never compiled or run."""

import ast
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kgwf import limits
from kgwf.expressions.dialects import python_rules as rules
from kgwf.expressions.dialects import terms
from kgwf.expressions.dialects.terms import Scope, Term, UntranslatableError, call, pick, term
from kgwf.text import brief

_MISSPELT = {"true": "True", "false": "False", "null": "None"}


def parse(text: str, mode: str) -> Any:
    """Return the syntax tree of a text, if its size and depth are within the limits."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise UntranslatableError(f"it has more than {limits.EXPRESSION_CHARACTERS:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode=mode)
    except (SyntaxError, ValueError) as error:
        raise UntranslatableError(f"it is not valid Python ({error.args[0]})") from None
    except (RecursionError, MemoryError):
        raise terms.too_deep() from None
    level: list[ast.AST] = [tree]
    for _ in range(limits.DIALECT_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise terms.too_deep()
    return tree


def read(text: str) -> Term:
    return _term(parse(text.strip(), "eval").body)


def _refusal(node: ast.AST) -> UntranslatableError:
    return UntranslatableError(f"the Python {brief(ast.unparse(node))} has no translation")


def _term(node: ast.expr) -> Term:
    match node:
        case ast.Constant(value=None | bool() | int() | float() | str()):
            return terms.constant(node.value)
        case ast.Name(id=name) if name in _MISSPELT:
            raise UntranslatableError(f"Python writes {_MISSPELT[name]} for {name}")
        case ast.Name(id=name):
            return terms.variable(name, float)
        case ast.BoolOp():
            return _connective(isinstance(node.op, ast.Or), [_term(each) for each in node.values])
        case ast.UnaryOp() if type(node.op) in rules.OPERATORS:
            return pick(rules.OPERATORS[type(node.op)], _term(node.operand))
        case ast.BinOp() if type(node.op) in rules.OPERATORS:
            return call(rules.OPERATORS[type(node.op)], _term(node.left), _term(node.right))
        case ast.Compare():
            return _comparison(node)
        case ast.IfExp():
            return terms.choice(bool, _term(node.test), _term(node.body), _term(node.orelse))
        case ast.List() | ast.Tuple() | ast.Set():
            kind = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
            return call(kind, terms.listed(*map(_term, node.elts)))
        case ast.Dict() if all(node.keys):
            keys = terms.listed(*(_term(key) for key in node.keys if key))
            return call(rules.paired, keys, terms.listed(*map(_term, node.values)))
        case ast.Subscript(slice=ast.Slice() as cut):
            ends = [_term(end or ast.Constant(None)) for end in (cut.lower, cut.upper, cut.step)]
            return call(lambda whole, *ends: whole[slice(*ends)], _term(node.value), *ends)
        case ast.Subscript():
            return pick(rules.item, _term(node.value), call(lambda key: key, _term(node.slice)))
        case ast.Attribute() if not node.attr.startswith("__"):
            return pick(partial(rules.attribute, node.attr), _term(node.value))
        case ast.JoinedStr():
            return call(lambda *parts: "".join(parts), *map(_term, node.values))
        case ast.FormattedValue(conversion=-1):
            spec = _term(node.format_spec or ast.Constant(""))
            return call(rules.formatted, _term(node.value), spec)
        case ast.ListComp():
            return _comprehension(node, list)
        case ast.Call():
            return _call(node)
    raise _refusal(node)


def _connective(decisive: bool, operands: list[Term]) -> Term:
    def run(scope: Scope) -> Any:
        for operand in operands[:-1]:
            if bool(value := operand.run(scope)) == decisive:
                return value
        return operands[-1].run(scope)

    return term(run, *operands)


def _comparison(node: ast.Compare) -> Term:
    sides = [node.left, *node.comparators]
    operands = [_term(side) for side in sides]
    singletons = [
        isinstance(side, ast.Constant) and isinstance(side.value, bool | None) for side in sides
    ]
    for at, sign in enumerate(node.ops):
        if isinstance(sign, ast.Is | ast.IsNot) and not any(singletons[at : at + 2]):
            raise UntranslatableError("'is' has a translation only beside None, True or False")
    if len(sides) == 2 and any(isinstance(s, ast.Constant) and s.value is None for s in sides):
        operands = [terms.tested_for_null(operand) for operand in operands]
    tests = [rules.OPERATORS[type(sign)] for sign in node.ops]

    def run(scope: Scope) -> bool:
        left = operands[0].run(scope)
        for test, operand in zip(tests, operands[1:], strict=True):
            right = operand.run(scope)
            scope.weigh((left, right))
            if not test(left, right):
                return False
            left = right
        return True

    return term(run, *operands)


def _comprehension(node: ast.ListComp | ast.GeneratorExp, consume: Callable[[Any], Any]) -> Term:
    if len(node.generators) > limits.DIALECT_DEPTH:
        raise terms.too_deep()
    loops, parts, bound = [], [], list[str]()
    for each in node.generators:
        unpacks = isinstance(each.target, ast.Tuple)
        targets = each.target.elts if isinstance(each.target, ast.Tuple) else [each.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        if each.is_async or len(names) < len(targets):
            raise _refusal(node)
        source = _term(each.iter)
        test = _connective(False, [terms.constant(True), *map(_term, each.ifs)])
        parts.append(term(source.run, source, binds=bound))
        bound += names
        parts.append(term(test.run, test, binds=bound))
        loops.append(partial(_loop, names, unpacks, source, test))
    element = _term(node.elt)

    def elements(scope: Scope) -> Iterator[Any]:
        for names in terms.bindings(scope, loops):
            value = scope.within(names, element)
            scope.weigh([value])
            yield value

    parts.append(term(element.run, element, binds=bound))
    return term(lambda scope: consume(elements(scope)), *parts)


def _loop(
    names: list[str], unpacks: bool, source: Term, test: Term, scope: Scope, outer: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    for value in rules.ordered(scope.within(outer, source)):
        own = dict(zip(names, rules.ordered(value) if unpacks else [value], strict=True))
        if scope.within(outer | own, test):
            yield own


def _call(node: ast.Call) -> Term:
    name = ast.unparse(node.func).removeprefix("datetime.")
    keywords = [str(keyword.arg) for keyword in node.keywords]
    if not set(keywords) <= rules.KEYWORDS.get(name, set()):
        raise _refusal(node)
    if name in rules.CLOCK and not node.args:
        return pick(rules.CLOCK[name], terms.now())
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    if name in rules.FUNCTIONS:
        function = rules.FUNCTIONS[name]
        if name in rules.CONSUMERS and len(given) == 1 and isinstance(given[0], ast.GeneratorExp):
            return _comprehension(given[0], function)
        count = len(node.args)

        def apply(*values: Any) -> Any:
            return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

        return (pick if name in ("len", "bool") else call)(apply, *map(_term, given))
    if isinstance(node.func, ast.Attribute) and node.func.attr in rules.METHODS:
        if node.func.attr == "join" and len(given) == 1 and isinstance(given[0], ast.GeneratorExp):
            given = [ast.ListComp(given[0].elt, given[0].generators)]
        owner = _term(node.func.value)
        return call(partial(rules.method, node.func.attr), owner, *map(_term, given))
    raise UntranslatableError(f"it calls {brief(ast.unparse(node.func))}, which has no translation")
