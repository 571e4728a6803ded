"""Reads FEEL, the expression language of DMN and Camunda 8."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from kgwf import limits
from kgwf.expressions.dialects import feel_rules as rules
from kgwf.expressions.dialects import terms
from kgwf.expressions.dialects.feel_functions import FUNCTIONS, temporal
from kgwf.expressions.dialects.terms import Scope, Term, UntranslatableError, call, pick, term
from kgwf.expressions.dialects.tokens import Reader
from kgwf.text import brief

_TOKENS = re.compile(
    r"""(?P<blank>\s+|//[^\n]*|/\*.*?\*/)
    |(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)
    |(?P<string>"(?:[^"\\]|\\.)*+")
    |(?P<name>[^\W\d]\w*|`[^`]+`)
    |(?P<sign>\.\.|\*\*|[!<>=]=|[-+*/<>=:.,()\[\]{}@])""",
    re.VERBOSE | re.DOTALL,
)
_LEVELS = ["or", "and", "= != < <= > >= in between instance", "+ -", "* /", "**"]
_BINDING = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_SUM = _BINDING["+"]
_CONSTANTS = {"true": True, "false": False, "null": None}
_RESERVED = {"and", "or", "in", "then", "else", "return", "satisfies", "between", "function"}
_NO_WORDS = {*_RESERVED, *_CONSTANTS, "instance", "not", "is"}  # of a name with spaces
_SPACED = sorted((name.split() for name in FUNCTIONS), key=len, reverse=True)


def read(text: str) -> Term:
    reader = _Feel(text, _TOKENS)
    whole = reader.expression()
    if reader.next.kind != "end":
        raise reader.unexpected("an operator of FEEL")
    return whole


class _Feel(Reader):
    _compared_with: frozenset[str] = frozenset()  # on the right of the present filter's comparisons

    def expression(self, least: int = 0) -> Term:
        with self.deeper():
            left = self._unary()
            while _BINDING.get(sign := self.next.text, -1) >= least:
                before, left = left.variables, self._operation(sign, left)
                if before and _BINDING[sign] == _BINDING["="]:
                    self._compared_with |= left.variables - before
            return left

    def _operation(self, sign: str, left: Term) -> Term:
        if sign in ("and", "or"):
            operands = [left]
            while self.accept(sign):
                operands.append(self.expression(_BINDING[sign] + 1))
            decisive = sign == "or"
            return term(
                lambda scope: rules.connect(decisive, (each.run(scope) for each in operands)),
                *operands,
            )
        self.take()
        if sign == "in":
            return call(rules.satisfies, left, *self._tests())
        if sign == "between":
            low = self.expression(_SUM)
            self.expect("and")
            return call(partial(rules.between, ">=", "<="), left, low, self.expression(_SUM))
        if sign == "instance":
            self.expect("of")
            for kind in rules.KINDS:
                if self.accept(*kind.split()):
                    return pick(partial(rules.is_instance, kind), left)
            raise self.unexpected("a type")
        return call(partial(rules.binary, sign), left, self.expression(_BINDING[sign] + 1))

    def _tests(self) -> list[Term]:
        """Read what follows `in`: one test, or several in brackets."""
        if not self.accept("("):
            return [self._test()]
        with self.deeper():
            tests = [self._test()]
            if self.accept(".."):
                return [self._range(">", tests[0])]
            while self.accept(","):
                tests.append(self._test())
        self.expect(")")
        return tests

    def _test(self) -> Term:
        if (sign := self.next.text) in ("<", "<=", ">", ">="):
            self.take()
            return pick(partial(rules.one_sided, sign), self.expression(_SUM))
        if self.accept("]") or self._opens_range():
            sign = ">=" if sign == "[" else ">"
            low = self.expression(_SUM)
            self.expect("..")
            return self._range(sign, low)
        return self.expression(_SUM)

    def _opens_range(self) -> bool:
        """Take the next bracket if `..` follows directly within it."""
        first, depth = self.next, 0
        if first.text not in ("(", "["):
            return False
        while (token := self.take()).kind != "end" and token.text != "for":
            depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
            if not depth or token.text == "..":
                break
        self.next = first
        return token.text == ".." and depth == 1 and self.accept(first.text)

    def _range(self, lower: str, low: Term) -> Term:
        high = self.expression(_SUM)
        if self.next.text not in ("]", ")", "["):
            raise self.unexpected("the end of the range")
        upper = "<=" if self.take().text == "]" else "<"
        return pick(partial(rules.two_sided, lower, upper), low, high)

    def _unary(self) -> Term:
        if self.accept("-"):
            with self.deeper():
                return pick(rules.negative, self._unary())
        owner = self._primary()
        while True:
            if self.accept("."):
                owner = term(partial(rules.path, owner, self._property()), owner)
            elif self._opens_filter():
                owner = self._filter(owner)
            else:
                return owner

    def _filter(self, owner: Term) -> Term:
        """Read a filter. Only the data can tell a key from a variable, so `keys` go by custom."""
        outer, self._compared_with = self._compared_with, frozenset()
        test = self.expression()
        self.expect("]")
        inner = term(test.run, test, binds=["item"])
        if "item" not in test.variables and not test.name:  # a name alone may be a position
            inner = replace(inner, keys=inner.keys | inner.variables - self._compared_with)
        self._compared_with |= outer
        return term(partial(rules.filtered, owner, test), owner, inner)

    def _opens_filter(self) -> bool:
        """Take the next [ unless it closes a range, as in [1..5[."""
        first = self.next
        if not self.accept("["):
            return False
        if self.next.kind == "end" or self.next.text in _RESERVED | {")", ",", "]", "}"}:
            self.next = first
        return self.next != first

    def _property(self) -> str:
        return "time offset" if self.accept("time", "offset") else self._name()

    def _name(self) -> str:
        if self.next.kind != "name":
            raise self.unexpected("a name")
        return self.take().text.strip("`")

    def _string(self) -> str:
        if self.next.kind != "string":
            raise self.unexpected("a string")

        def unescaped(found: re.Match[str]) -> str:
            return "'" if found[0] == "\\'" else str(json.loads(f'"{found[0]}"'))

        return re.sub(r"""(?:\\u[0-9a-fA-F]{4})+|\\["'\\nrt]""", unescaped, self.take().text[1:-1])

    def _primary(self) -> Term:
        kind, text, _ = self.next
        if kind == "string":
            return terms.constant(self._string())
        if kind == "number":
            return terms.constant(rules.CONTEXT.create_decimal(self.take().text))
        if self.accept("@"):
            if (value := rules.or_null(temporal, written := self._string())) is None:
                raise UntranslatableError(f"{brief(written)} is no date, time or duration")
            return terms.constant(value)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.accept("["):
            return terms.listed(*self.several(self.expression, "]"))
        if self.accept("{"):
            return self._context()
        if text == "function":
            raise UntranslatableError("it defines a function, which has no translation")
        if kind != "name" or text in _RESERVED:
            raise self.unexpected("a value")
        return self._named(text)

    def _named(self, text: str) -> Term:
        if self.accept("if"):
            test = self.expression()
            self.expect("then")
            then = self.expression()
            self.expect("else")
            return terms.choice(lambda value: value is True, test, then, self.expression())
        if text in ("for", "some", "every"):
            return self._loop(self.take().text)
        for words in _SPACED:
            if words[0] == text and self.accept(*words, "("):
                return self._call(" ".join(words))
        if text in _CONSTANTS:
            return terms.constant(_CONSTANTS[self.take().text])
        words = [self._name()]
        while self.next.kind == "name" and self.next.text not in _NO_WORDS:
            words.append(self.take().text)
        name = " ".join(words)
        if self.accept("("):
            raise UntranslatableError(f"it calls {brief(name)}, which has no translation")
        variable = terms.variable(name, Decimal)
        return variable.nullable or variable

    def _call(self, name: str) -> Term:
        def argument() -> Term:
            value = self.expression()
            if self.next.text == ":":
                raise UntranslatableError(f"{name}() has arguments by name, and not by position")
            return value

        arguments = self.several(argument, ")")
        own = [terms.now()] if name in ("now", "today") else []
        terms.check_arguments(name, FUNCTIONS[name], len(arguments), len(own))
        return call(partial(rules.or_null, FUNCTIONS[name]), *own, *arguments)

    def _context(self) -> Term:
        keys: list[str] = []

        def entry() -> Term:
            key = self._string() if self.next.kind == "string" else self._name()
            self.expect(":")
            value = self.expression()
            known = term(value.run, value, binds=keys)
            keys.append(key)
            return known

        values = self.several(entry, "}")

        def run(scope: Scope) -> dict[str, Any]:
            context: dict[str, Any] = {}
            for key, value in zip(keys, values, strict=True):
                context[key] = scope.within(context, value)
            return context

        return term(run, *values)

    def _loop(self, kind: str) -> Term:
        bound: list[str] = []
        parts: list[Term] = []
        loops: list[Callable[[Scope, dict[str, Any]], Iterator[dict[str, Any]]]] = []
        while not bound or self.accept(","):
            if len(bound) == limits.DIALECT_DEPTH:
                raise terms.too_deep()
            name = self._name()
            self.expect("in")
            source = self.expression()
            if self.accept(".."):
                source = call(partial(rules.or_null, rules.counted), source, self.expression())
            parts.append(term(source.run, source, binds=bound))
            loops.append(partial(rules.elements, name, source))
            bound.append(name)
        self.expect("return" if kind == "for" else "satisfies")
        body = self.expression()

        def run(scope: Scope) -> Any:
            results: list[Any] = []
            so_far = {"partial": results} if kind == "for" else {}
            try:
                for names in terms.bindings(scope, loops):
                    value = scope.within(so_far | names, body)
                    results.append(list(results) if value is results else value)
            except rules.NoListError:
                return None
            return results if kind == "for" else rules.connect(kind == "some", results)

        return term(run, *parts, term(body.run, body, binds=[*bound, "partial"]))
