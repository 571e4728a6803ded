"""Parses SPARQL expressions by recursive descent. `scan` has already bounded their depth."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from kgwf.expressions import nodes
from kgwf.expressions.base import World
from kgwf.expressions.cursor import Cursor, excerpt
from kgwf.expressions.exists import Pattern
from kgwf.expressions.functions import BUILT_INS, CASTS, Function
from kgwf.expressions.json_functions import JSON_FUNCTIONS
from kgwf.expressions.nodes import Node
from kgwf.expressions.operators import COMPARISONS, negate, number
from kgwf.store.lexer import Fault, Token
from kgwf.text import suggest
from kgwf.values import Iri, Value
from kgwf.vocab import WF, XSD

_DIALECTS = {WF + name: name for name in ("feel", "juel", "python")}
FUNCTIONS = frozenset(
    (*JSON_FUNCTIONS, *_DIALECTS.values(), "launcherName", "timer", "var", "violations")
)


class Form(NamedTuple):
    """What a node was made of, for checking types. A node without one may give anything."""

    operation: str  # a function's keyword or IRI, or a word such as "comparison"
    operands: Sequence[Node]
    source: str
    detail: Any  # a constant's value, a variable's name, or an operator's signs


class Parser(Cursor):
    """Reads one expression, and notes what it refers to. Raises a Fault."""

    def __init__(
        self,
        text: str,
        prefixes: Mapping[str, str],
        declared: Collection[str],
        nullable: bool = False,
    ) -> None:
        super().__init__(text, prefixes)
        self._declared = declared
        self._known = declared if nullable else None
        self.variables: set[str] = set()
        self.keys: set[str] = set()  # names in FEEL's filters, which may be variables too
        self.pattern_variables: set[str] = set()
        self.timers: set[str] = set()
        self.copies: dict[Node, str] = {}  # the nodes that only read a variable
        self.nullable: dict[Node, Node] = {}  # for a node, its twin that gives None for null
        self.forms: dict[Node, Form] = {}

    def parse(self) -> Node:
        node = self._disjunction()
        if self._next.kind != "end":
            raise self._unexpected("an operator")
        return node

    def _formed(
        self, node: Node, operation: str, *operands: Node, source: str = "", detail: Any = None
    ) -> Node:
        self.forms[node] = Form(operation, operands, source, detail)
        return node

    def _truth(self, operand: Node, start: int) -> Node:
        source = self._since(start)
        return self._formed(nodes.boolean(operand, source), "truth", operand, source=source)

    def _negation(self, operand: Node) -> Node:
        return self._formed(nodes.negation(operand), "logic", operand)

    def _disjunction(self) -> Node:
        return self._connected("||", self._conjunction)

    def _conjunction(self) -> Node:
        return self._connected("&&", self._relation)

    def _connected(self, sign: str, read: Callable[[], Node]) -> Node:
        operands: list[Node] = []
        while not operands or self._accept(sign):
            start = self._next.start
            operand = read()
            if not operands and self._next.key != sign:
                return operand
            operands.append(self._truth(operand, start))
        return self._formed(nodes.connective(sign == "||", operands), "logic", *operands)

    def _relation(self) -> Node:
        start = self._next.start
        left = self._sum()
        if self._next.key in COMPARISONS:
            sign, right, source = self._take().key, self._sum(), self._since(start)
            node = nodes.comparison(sign, left, right, source)
            return self._formed(node, "comparison", left, right, source=source, detail=sign)
        if self._next.key not in ("IN", "NOT"):
            return left
        negated = self._accept("NOT")
        self._expect("IN")
        members, source = self._arguments(), self._since(start)
        node = nodes.membership(left, members, source)
        self._formed(node, "membership", left, *members, source=source)
        return self._negation(node) if negated else node

    def _sum(self) -> Node:
        return self._chain(("+", "-"), self._product)

    def _product(self) -> Node:
        return self._chain(("*", "/"), self._unary)

    def _chain(self, signs: tuple[str, str], read: Callable[[], Node]) -> Node:
        start, first, steps = self._next.start, read(), []
        while self._next.key in signs:
            steps.append((self._take().key, read()))
        if not steps:
            return first
        (used, others), source = zip(*steps, strict=True), self._since(start)
        node = nodes.arithmetic(first, steps, source)
        return self._formed(node, "arithmetic", first, *others, source=source, detail=used)

    def _unary(self) -> Node:
        start = self._next.start
        if self._accept("!"):
            return self._negation(self._truth(self._primary(), start))
        if self._next.key in ("+", "-") and self._tokens[self._index + 1].kind != "number":
            sign = negate if self._take().key == "-" else number
            operand, source = self._primary(), self._since(start)
            node = nodes.signed(sign, operand, source)
            return self._formed(node, "sign", operand, source=source, detail=sign)
        return self._primary()

    def _primary(self) -> Node:
        token = self._next
        if self._accept("("):
            node = self._disjunction()
            self._expect(")")
            return node
        if token.kind == "variable":
            return self._variable(self._take().text[1:])
        if token.key in ("NOT", "EXISTS"):
            return self._exists()
        if token.kind == "word" and token.key not in ("TRUE", "FALSE"):
            return self._built_in(self._take())
        try:
            value = self._constant()
        except ValueError as error:
            raise Fault(token.start, str(error)) from None
        if type(value) is Iri and self._next.key == "(":
            return self._function(token, value)
        return self._formed(nodes.constant(value), "constant", detail=value)

    def _variable(self, name: str) -> Node:
        if name == "case" and name not in self._declared:
            return self._formed(nodes.case, "?case")
        self.variables.add(name)
        node = nodes.variable(name)
        self.copies[node] = name
        return self._formed(node, "variable", detail=name)

    def _arguments(self) -> list[Node]:
        self._expect("(")
        arguments: list[Node] = []
        while not self._accept(")"):
            if arguments and not self._accept(","):
                raise self._unexpected("',' or ')'")
            arguments.append(self._disjunction())
        return arguments

    def _counted(self, token: Token, least: int, most: int | None) -> list[Node]:
        arguments = self._arguments()
        if len(arguments) < least or (most is not None and len(arguments) > most):
            count = f"{least}" if most == least else f"{least} or {most or 'more'}"
            noun = "argument" if count == "1" else "arguments"
            raise Fault(token.start, f"{token.text} takes {count} {noun}, not {len(arguments)}")
        return arguments

    def _call(self, token: Token, function: Function, name: str = "") -> Node:
        apply, least, most = function
        arguments, source = self._counted(token, least, most), self._since(token.start)
        return self._formed(nodes.call(apply, arguments, source), name, *arguments, source=source)

    def _built_in(self, token: Token) -> Node:
        match token.key:
            case "IF":
                condition, *branches = self._counted(token, 3, 3)
                operands = self._truth(condition, token.start), *branches
                return self._formed(nodes.choice(*operands), "IF", *operands)
            case "COALESCE":
                options = self._counted(token, 1, None)
                return self._formed(nodes.coalescence(options), "COALESCE", *options)
            case "NOW":
                self._counted(token, 0, 0)
                return self._formed(lambda values, world: world.now, "NOW")
            case "BOUND":
                (operand,) = self._counted(token, 1, 1)
                if operand not in self.copies:
                    raise Fault(token.start, "BOUND takes a variable of the workflow")
                return self._formed(nodes.is_set(self.copies[operand]), "BOUND")
            case key if key in BUILT_INS:
                return self._call(token, BUILT_INS[key], key)
        name = token.text.lower()
        hint = f" For a JSON list use wf:{name}." if name in FUNCTIONS else ""
        if self._next.key != "(":
            hint = f" A variable is written ?{token.text}."
        raise Fault(token.start, f"{token.text} has no meaning in an expression.{hint}")

    def _function(self, token: Token, iri: str) -> Node:
        if iri in (WF + "var", WF + "timer"):
            self._expect("(")
            name = self._string()
            self._expect(")")
            if iri == WF + "var":
                return self._variable(name)
            self.timers.add(name)
            return self._formed(lambda values, world: world.timer(name), iri)
        if iri in _DIALECTS:
            return self._dialect(token, _DIALECTS[iri])
        if iri == WF + "launcherName":
            self._counted(token, 0, 0)
            return self._formed(_launcher_name, iri)
        if iri == WF + "violations":
            return self._violations(token)
        if function := CASTS.get(iri) or JSON_FUNCTIONS.get(iri.removeprefix(WF)):
            return self._call(token, function, iri)
        known = [f"wf:{name}" for name in FUNCTIONS] + [c.replace(XSD, "xsd:") for c in CASTS]
        hint = suggest(token.text, known) or suggest(re.split("[:#/]", iri)[-1], BUILT_INS)
        raise Fault(token.start, f"unknown function {excerpt(token.text)}.{hint}")

    def _dialect(self, token: Token, language: str) -> Node:
        from kgwf.expressions import dialects  # late, since only BPMN models need it

        self._expect("(")
        text = self._string()
        self._expect(")")
        try:
            term = dialects.translate(language, text)
        except dialects.UntranslatableError as error:
            raise Fault(token.start, f"{token.text} cannot take this text: {error}") from None
        self.variables |= term.variables - term.keys
        self.keys |= term.keys
        node, self.nullable[node] = dialects.nodes_of(term, excerpt(text), self._known)
        return node

    def _violations(self, token: Token) -> Node:
        (operand,), source = self._counted(token, 1, 1), self._since(token.start)

        def check(values: nodes.Values, world: World) -> Value:
            try:
                return world.violations(operand(values, world))
            except ValueError as error:
                raise nodes.failure(source, error) from None

        return check

    def _exists(self) -> Node:
        start = self._next.start
        negated = self._accept("NOT")
        self._expect("EXISTS")
        opening = self._next.start
        self._expect("{")
        depth = 1
        while depth:
            depth += {"{": 1, "}": -1}.get(self._take().key, 0)
        try:
            pattern = Pattern(
                self._text[opening : self._tokens[self._index - 1].end],
                self._namespaces,
                self._declared,
            )
        except Fault as fault:
            raise Fault(opening + fault.offset, str(fault)) from None
        self.pattern_variables |= pattern.variables
        self.variables.update(pattern.needed)
        self.prefixes.update(pattern.prefixes)
        node = self._formed(nodes.existence(pattern, self._since(start)), "EXISTS")
        return self._negation(node) if negated else node


def _launcher_name(values: nodes.Values, world: World) -> Value:
    if (name := world.launcher_name()) is None:
        raise nodes.failure("wf:launcherName()", ValueError("the launch named no actor"))
    return name
