"""Compiles variables, and the expressions that read them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from pyoxigraph import Literal

from kgwf.errors import ExpressionError
from kgwf.expressions import SparqlExpression, compile_expression
from kgwf.expressions.base import Expression
from kgwf.expressions.built_ins import with_built_ins
from kgwf.model import Variable
from kgwf.spec import built_ins
from kgwf.spec.durations import AS_WRITTEN
from kgwf.spec.expression_types import CONDITIONS, TRUTH, WHOLE_NUMBER, Expected, mistakes
from kgwf.spec.graph import Node, as_flag, as_integer, as_node, as_text, quoted, well_formed
from kgwf.text import closest
from kgwf.values import Duration, Iri, Value, decode
from kgwf.values.datatypes import TYPES, coerce, from_text
from kgwf.vocab import PREFIXES, RDF, RDFS, XQUERY, XSD


@dataclass(frozen=True)
class View:
    """What an expression can refer to at one spot of a net."""

    variables: Mapping[str, Variable | None]  # None: a name that needs no declaration
    prefixes: Mapping[str, str]
    timers: Collection[str] = ()  # the tasks of the net that have a timer
    undeclared: str = "declare it with wf:variable"  # the remedy for a name that is not here
    used_prefixes: set[str] = field(default_factory=set)  # one set for the whole spec
    local: frozenset[str] = frozenset()  # the names that the task itself declares
    untyped: frozenset[str] = frozenset()  # declared names that may hold a value of another type
    people: tuple[str, ...] = ()  # the built-in variables that stand for someone here
    stored: bool = False  # whether this is a stored version, and not what an author has written
    any_name: bool = False  # wf:undeclared
    nullable: bool = False  # wf:nullable

    def on_completion(self, task: Node) -> "View":
        """Return the view of what is evaluated when one of the task's work items is completed."""
        is_work = not (task.is_a("RoutingTask") or task.has("subnet"))
        return replace(self, people=(*self.people, "actor")) if is_work else self

    def built_ins(self, node: Node, value: Node | Literal) -> frozenset[str]:
        """Return the built-in variables that a text uses, and that no declared one hides."""
        offered = [n for n in self.people if n not in self.variables and not self.any_name]
        return built_ins.mentioned(node, value, offered, stored=self.stored)

    def plus(self, variables: Mapping[str, Variable | None]) -> "View":
        if not variables:
            return self
        view = self.unsure_of(self.retyped(variables))
        return replace(
            view, variables={**self.variables, **variables}, local=self.local.union(variables)
        )

    def plus_names(self, *names: str | None) -> "View":
        """Add names whose values may be of any type."""
        view = self.plus({name: None for name in names if name and name not in self.variables})
        return view.unsure_of(name for name in names if name and name not in self.local)

    def unsure_of(self, names: Iterable[str]) -> "View":
        untyped = self.untyped.union(names)
        return self if untyped == self.untyped else replace(self, untyped=untyped)

    def retyped(self, variables: Mapping[str, Variable | None]) -> list[str]:
        """Return the names that these declarations give another type."""
        return [
            name
            for name, other in variables.items()
            if (own := self.variables.get(name)) and (not other or other.type != own.type)
        ]

    def expression(
        self, node: Node, term: str, expected: Expected | Variable | None = None
    ) -> Expression | None:
        """Return the expression that `node` has for `term`, or None if it is missing or faulty.

        `expected` is what its value must be, or the variable that gets it.
        """

        people = frozenset[str]().union(*(self.built_ins(node, v) for v in node.values(term)))

        def convert(value: Node | Literal) -> Expression:
            if not isinstance(value, Literal):
                raise ValueError('write an expression in quotes, such as "?amount > 1000"')
            return to_expression(value, self.plus_names(*people))

        expression = node.get(term, convert)
        if isinstance(expression, SparqlExpression):
            self.check_pattern(node, expression.pattern_variables, term)
            expected = TRUTH if term in CONDITIONS else expected
            node.graph.on_loading.append(
                partial(self._check_types, node, term, expression, expected)
            )
        return expression and with_built_ins(expression, people)

    def _check_types(
        self,
        node: Node,
        term: str,
        expression: SparqlExpression,
        expected: Expected | Variable | None,
    ) -> None:
        names = expression.variables - self.untyped
        types = {name: v.type for name in names if (v := self.variables.get(name))}
        shown = node.graph.show(Literal(expression.text))
        for mistake in mistakes(expression, types, expected):
            node.warn(f"wf:{term} {shown}: {mistake}", at=term)
        undeclared = expression.pattern_variables - {*self.variables, "case"}
        for name in sorted(undeclared) if self.any_name else ():
            if _is_only_a_subject(name, expression.text):
                node.warn(
                    f"?{name} is not declared, so it cannot hold an IRI: with a value it matches "
                    "nothing, and without one anything. Declare it with `wf:type rdfs:Resource`, "
                    "or write [] to match anything",
                    at=term,
                )

    def integer(self, node: Node, term: str) -> int | Expression | None:
        """Read a whole number, or the expression that gives one."""
        types = (value.datatype.value for value in node.values(term) if isinstance(value, Literal))
        if XSD + "integer" in types:
            return node.get(term, as_integer)
        return self.expression(node, term, WHOLE_NUMBER)

    def check_pattern(self, node: Node, names: frozenset[str], term: str | None = None) -> None:
        """Warn of a variable in a graph pattern that looks like a misspelt one of the workflow.

        The same goes for ?launcher and ?actor where they stand for no one.
        """
        unused = {*self.variables, *{"launcher"}.intersection(self.people)} - names
        for name in sorted(names - {*self.variables, *self.people, "case"}):
            if name in ("launcher", "actor") and not self.any_name:
                node.warn(
                    f"no one is ?{name} here, so it matches anything; keep that person in a "
                    "variable with wf:set, or to match anyone, use another name",
                    at=term,
                )
            elif found := closest(name, unused):
                node.warn(
                    f"?{name} is no variable, so it matches anything; did you mean ?{found}?",
                    at=term,
                )

    def require(self, node: Node, term: str, name: str) -> None:
        if name not in self.variables and not self.any_name:
            remedy = nearest(name, self.variables) or self.undeclared
            node.refuse(
                f"wf:{term} names {quoted(name)}, which is no variable here; {remedy}", term
            )


def _is_only_a_subject(name: str, text: str) -> bool:
    """Whether a variable begins triple patterns, and nothing in them gives it a value."""
    variable = rf"[?$]{re.escape(name)}\b"
    subjects = re.findall(rf"[{{.]\s*{variable}", text)
    tests = re.findall(rf"(?i:BOUND)\s*\(\s*{variable}", text)
    return bool(subjects) and len(subjects) + len(tests) == len(re.findall(variable, text))


def to_expression(literal: Literal, view: View) -> Expression:
    """Compile a literal to an Expression, as all of a spec's are. Raises ExpressionError."""
    if literal.datatype.value == XQUERY:
        from kgwf.expressions import xquery

        return xquery.compile_xquery(literal.value, declared=view.variables)
    expression = compile_expression(literal.value, view.prefixes, view.variables, view.nullable)
    view.used_prefixes.update(expression.prefixes)
    for name in () if view.any_name else sorted(expression.variables - view.variables.keys()):
        if name == "actor" and view.people:
            raise ExpressionError(built_ins.NO_ACTOR)
        found = closest(name, view.variables)
        remedy = f"did you mean ?{found}?" if found else view.undeclared
        raise ExpressionError(f"?{name} is not a declared variable; {remedy}")
    for task in sorted(expression.timers):
        if task not in view.timers:
            remedy = nearest(task, view.timers) or "name one that has"
            raise ExpressionError(f"no task {quoted(task)} of this net has a timer; {remedy}")
    return expression


def nearest(name: str, names: Collection[str]) -> str | None:
    bare = name.removeprefix("?")  # as an expression would have it
    found = bare if bare in names else closest(name, names)
    return f"did you mean {quoted(found)}?" if found else None


def declared_prefixes(nodes: Collection[Node], of_file: Mapping[str, str]) -> dict[str, str]:
    """Return the prefixes that expressions see: the standard ones, the file's, and wf:prefix."""
    declared: dict[str, str] = {}
    for node in nodes:
        for part in node.parts("prefix"):
            name = part.get("name", as_text)
            namespace = part.get("namespace", lambda v: v.iri if isinstance(v, Node) else v.value)
            if name is not None and namespace and declared.setdefault(name, namespace) != namespace:
                part.refuse("this prefix already stands for another namespace; rename one of them")
    return PREFIXES | dict(of_file) | declared


def variables_of(owner: Node) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for node in sorted(owner.parts("variable"), key=lambda node: (node.rank(), node.name)):
        if not node.has("name") and not node.iri:
            continue
        if node.name in variables:
            node.refuse("this variable is declared twice; remove or rename one of them")
        variable = variables[node.name] = _variable(node)
        if variable.shared and not owner.is_a("Workflow"):
            node.refuse("only a workflow's variable can be wf:shared; declare it on the workflow")
    return variables


def _variable(node: Node) -> Variable:
    datatype = node.get("type", _datatype)
    xml_text = node.get_or("xmlText", as_flag, False)
    default = None
    if datatype:
        default = node.get("default", lambda value: _default(value, datatype, xml_text))
    if isinstance(default, Duration) and not node.has(AS_WRITTEN):
        default = replace(default, in_days=None)  # a stored case must replay to the same quads
    return Variable(
        name=node.name,
        type=datatype or XSD + "string",
        default=default,
        required=node.get_or("required", as_flag, False),
        shared=node.get_or("shared", as_flag, False),
        label=node.label,
        xml_text=xml_text,
        wording=node.wording,
        order=node.rank(),
    )


def _datatype(value: Node | Literal) -> str:
    if (iri := as_node(value).iri) not in TYPES:
        raise ValueError("write a type such as xsd:string")
    return iri


def _default(value: Node | Literal, datatype: str, xml_text: bool) -> Value | None:
    if isinstance(value, Node):
        if value.is_list or not value.iri:
            raise ValueError('write a list or an object as JSON, such as "[1, 2]"^^rdf:JSON')
        if datatype != RDFS + "Resource":
            raise ValueError("only a variable of type rdfs:Resource holds an IRI")
        return coerce(Iri(value.iri), datatype)
    if datatype == RDF + "JSON" and value.datatype.value in (datatype, XSD + "string"):
        return from_text(value.value, datatype)
    if value.language and datatype == RDF + "langString":
        return coerce(value, datatype)
    return coerce(decode(value) if well_formed(value) else value.value, datatype, xml_text=xml_text)
