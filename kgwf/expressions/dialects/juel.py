"""Reads JUEL, the Unified Expression Language of Camunda 7 and Flowable."""

import re
from functools import partial
from typing import Any

from kgwf.expressions.dialects import juel_rules as rules
from kgwf.expressions.dialects import terms
from kgwf.expressions.dialects.terms import Scope, Term, UntranslatableError, call, pick
from kgwf.expressions.dialects.tokens import Reader
from kgwf.text import brief

_TOKENS = re.compile(
    r"""(?P<blank>\s+)
    |(?P<number>(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<string>"(?:[^"\\]|\\["'\\])*+"|'(?:[^'\\]|\\["'\\])*+')
    |(?P<function>(?:variables|vars|var):\w+(?=\s*\())
    |(?P<name>(?:[^\W\d]|\$)[\w$]*)
    |(?P<sign>[=!<>]=|&&|\|\||[-+*/%<>!?:.,()\[\]}])""",
    re.VERBOSE,
)
_OPENING = re.compile(r"\\?[$#]\{")
_WORDS = {"or": "||", "and": "&&", "not": "!", "eq": "==", "ne": "!=", "div": "/", "mod": "%"}
_WORDS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_LEVELS = ["||", "&&", "== !=", "< <= > >=", "+ -", "* / %"]
_BINDING = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_CONSTANTS = {"true": True, "false": False, "null": None}
_NULL = terms.constant(None)


def read(text: str) -> Term:
    """Translate text with ${…} or #{…} in it. One of those alone keeps the type of its value."""
    parts, at = [], 0
    while opening := _OPENING.search(text, at):
        escaped = opening[0].startswith("\\")
        if plain := text[at : opening.start()] + (opening[0][1:] if escaped else ""):
            parts.append(terms.constant(plain))
        at = opening.end()
        if not escaped:
            reader = _Juel(text, _TOKENS, at)
            parts.append(reader.expression())
            at = reader.next.start + 1
            reader.expect("}")
    if text[at:]:
        parts.append(terms.constant(text[at:]))
    if len(parts) == 1:
        return parts[0]
    return call(lambda *values: "".join(map(rules.text, values)), *parts)


def assignments(text: str) -> list[tuple[str, str]]:
    """Return the name and the expression of each ${execution.setVariable(…)} in a text."""
    found, at = [], 0
    while text[at:].strip():
        opening = re.compile(r"\s*[$#]\{").match(text, at)
        reader = _Juel(text, _TOKENS, opening.end() if opening else at)
        if not (opening and reader.accept("execution", ".", "setVariable", "(")):
            raise UntranslatableError("it does something other than execution.setVariable()")
        name = _name_in(reader.expression())
        reader.expect(",")
        start = reader.next.start
        reader.expression()
        found.append((name, f"${{{text[start : reader.next.start]}}}"))
        reader.expect(")")
        at = reader.next.start + 1
        reader.expect("}")
    return found


def _name_in(argument: Term) -> str:
    if not isinstance(argument.literal, str):
        raise UntranslatableError("it computes the name of a variable")
    return argument.literal


def _lenient(operand: Term) -> Term:
    return operand.nullable or operand


class _Juel(Reader):
    def expression(self) -> Term:
        with self.deeper():
            test = self._binary(0)
            if not self.accept("?"):
                return test
            then = self.expression()
            self.expect(":")
            return terms.choice(rules.truth, test, then, self.expression())

    @property
    def _sign(self) -> str:
        return _WORDS.get(self.next.text, self.next.text)

    def _binary(self, least: int) -> Term:
        left = self._unary()
        while _BINDING.get(sign := self._sign, -1) >= least:
            operands = [left]
            while self._sign == sign and (len(operands) == 1 or sign in ("&&", "||")):
                self.take()
                with self.deeper():
                    operands.append(self._binary(_BINDING[sign] + 1))
            if sign in ("&&", "||"):
                left = terms.term(partial(_connect, sign == "||", operands), *operands)
                continue
            if sign in ("==", "!=") and _NULL in operands:
                operands = [terms.tested_for_null(operand) for operand in operands]
            left = call(partial(rules.binary, sign), *operands)
        return left

    def _unary(self) -> Term:
        if (sign := self._sign) not in rules.UNARY:
            return self._path(self._primary())
        self.take()
        with self.deeper():
            operand = self._unary()
        return pick(
            rules.UNARY[sign], terms.tested_for_null(operand) if sign == "empty" else operand
        )

    def _path(self, owner: Term) -> Term:
        while True:
            if self.accept("["):
                owner = pick(rules.member, owner, self.expression())
                self.expect("]")
            elif not self.accept("."):
                return owner
            elif (name := self._name()) and not self.accept("("):
                owner = pick(rules.member, owner, terms.constant(name))
            elif name in rules.METHODS:
                arguments = self.several(self.expression, ")")
                terms.check_arguments(name, rules.METHODS[name][1], len(arguments), own=1)
                owner = call(partial(rules.method, name), owner, *arguments)
            else:
                raise UntranslatableError(f"it calls the Java method {brief(name)}")

    def _name(self) -> str:
        if self.next.kind != "name":
            raise self.unexpected("a name")
        return self.take().text

    def _primary(self) -> Term:
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        kind, text, _ = self.next
        if kind not in ("number", "string", "function", "name") or text in _WORDS:
            raise self.unexpected("a value")
        self.take()
        if kind == "string":
            return terms.constant(re.sub(r"\\(.)", r"\1", text[1:-1]))
        if kind == "number":
            if text.isdigit() and (len(text) > 19 or int(text) >= 2**63):
                raise UntranslatableError(f"the number {brief(text)} is too large")
            return terms.constant(int(text) if text.isdigit() else float(text))
        if text in _CONSTANTS:
            return _NULL if text == "null" else terms.constant(_CONSTANTS[text])
        if self.accept("("):
            return self._function(text, self.several(self.expression, ")"))
        return self._execution() if text == "execution" else terms.variable(text, float)

    def _execution(self) -> Term:
        self.expect(".")
        name = self._name()
        if name not in ("getVariable", "hasVariable"):
            raise UntranslatableError(f"execution.{name:.60} has no translation")
        self.expect("(")
        variable = _name_in(self.expression())
        self.expect(")")
        value = _lenient(terms.variable(variable, float))
        if name == "getVariable":
            return pick(lambda found: found, value)
        return terms.term(lambda scope: variable in scope.values, value)

    def _function(self, name: str, arguments: list[Term]) -> Term:
        if name in ("now", "dateTime") and not arguments:
            return terms.now()
        if name in ("S", "JSON") and len(arguments) == 1:
            return call(rules.spin, *arguments)
        function = rules.OF_VARIABLES.get(name.partition(":")[2])
        if not function:
            raise UntranslatableError(f"it calls {brief(name)}, which has no translation")
        terms.check_arguments(name, function, len(arguments))
        variable = terms.variable(arguments[0].name or _name_in(arguments[0]), float)
        return call(function, _lenient(variable), *arguments[1:])


def _connect(decisive: bool, operands: list[Term], scope: Scope) -> Any:
    found = any(rules.truth(operand.run(scope)) == decisive for operand in operands)
    return found == decisive
