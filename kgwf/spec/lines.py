"""Finds the line of the statement that a problem is about.

Oxigraph's parser gives no positions. So once there is a problem, the text is parsed again with each
term replaced by one that holds its line number. That gives the same triples in the same order.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, Triple, parse

from kgwf.errors import Problem
from kgwf.spec.editors import plain
from kgwf.spec.graph import TYPE, Finding, Graph, Node, normal
from kgwf.spec.source import STRING, Source
from kgwf.text import local_name
from kgwf.vocab import BASE

_LINE = "line:"
_OPENS = NamedNode("opens:")  # links a blank node to the line of its [
_NAME_PART = r"""(?:[^\x00-\x20.,;()\[\]{}<>"'#^@~|\\]|\\.)"""
_TOKEN = re.compile(
    rf"""(?P<comment>\#.*)
    |(?P<string>{STRING})
    |(?P<term><[^<>"\x00-\x20]*>
        |[+-]?(?:\d+\.\d*[eE][+-]?\d+|\d*\.?\d+(?:[eE][+-]?\d+)?)
        |[a-zA-Z]++(?!\.*+{_NAME_PART}*?:)(?!{_NAME_PART})
        |{_NAME_PART}(?:\.*+{_NAME_PART})*+)
    |@[a-zA-Z][a-zA-Z0-9-]*|\[\s*\]
    |\^\^|<<\(?|\)>>|>>|\{{\||\|\}}|[^\x00-\x20]""",
    re.VERBOSE | re.ASCII,
)
_DIRECTIVES = {"prefix": 2, "base": 1, "version": 1}  # how many terms follow each


class _Statement(NamedTuple):
    property: str  # as a message has it, such as wf:next
    name: str  # the property's local name
    value: Any  # a pyoxigraph term
    shown: str  # the value as a message quotes it
    line: int  # where its value begins
    subject_line: int


class Lines:
    """Gives problems their lines. It reads nothing until the first one comes."""

    def __init__(self, source: Source, graph: Graph) -> None:
        self._source = source
        self._graph = graph

    def problem(self, finding: Finding) -> Problem:
        statement = self._at_fault(finding)
        line = statement.line if statement else self.of_node(finding.node.term)
        return replace(finding.problem(), line=line)

    def of_net(self, problem: Problem) -> Problem:
        """Place a problem of a compiled net, which names its node by a whole IRI."""
        if not problem.node:
            return problem
        line = self.of_node(NamedNode(problem.node))
        return replace(problem, node=self._graph.shorten(problem.node), line=line)

    def of_node(self, term: NamedNode | BlankNode) -> int | None:
        """Return the line where a node gets its class, else is described, else is mentioned."""
        if own := self._statements.get(term):
            is_a = self._graph.shorten(TYPE)
            return next((each for each in own if each.property == is_a), own[0]).subject_line
        return self._mentions.get(term)

    def _at_fault(self, finding: Finding) -> _Statement | None:
        """Choose among a node's statements as they were written, and those in its brackets.

        A finding that does not point to one is about the one that its cause quotes.
        """
        own = self._statements.get(finding.node.term, [])
        if finding.value is not None:
            value = finding.value.term if isinstance(finding.value, Node) else finding.value
            own = [each for each in own if each.value == value] or own
        cause = finding.message.partition("; ")[0]
        if named := [each for each in own if each.name == (finding.term or finding.at)]:
            quoted = (each for each in self._with_parts(named) if _has(cause, each.shown))
            return named[0] if finding.value is not None else next(quoted, named[0])
        by_property = [each for each in own if _has(cause, each.property)]
        by_value = [each for each in self._with_parts(own) if _has(cause, each.shown)]
        by_both = [each for each in by_value if _has(cause, each.name, "wf:")]
        by_property.sort(key=lambda each: cause.find(each.property))
        return next(iter(by_both or by_property or by_value), None)

    def _with_parts(self, statements: list[_Statement]) -> list[_Statement]:
        blanks = (each.value for each in statements if isinstance(each.value, BlankNode))
        return statements + [each for part in blanks for each in self._statements.get(part, ())]

    def _shown(self, value: NamedNode | BlankNode | Literal) -> str:
        if isinstance(value, NamedNode):
            return self._graph.shorten(value.value)
        shown = self._graph.show(value) if isinstance(value, Literal) else ""
        return shown if shown.startswith('"') else ""  # a bare number may be there by chance

    @cached_property
    def _statements(self) -> dict[Any, list[_Statement]]:
        statements = defaultdict(list)
        for triple, subject_line, line in _placed(self._source):
            value = plain(triple).object
            if not isinstance(value, Triple):
                value = normal(value) if isinstance(value, Literal) else value
                iri = triple.predicate.value
                said = self._graph.shorten(iri), local_name(iri), value, self._shown(value)
                statements[triple.subject].append(_Statement(*said, line, subject_line))
        return statements

    @cached_property
    def _mentions(self) -> dict[Any, int]:
        every = (each for statements in self._statements.values() for each in statements)
        return {each.value: each.line for each in sorted(every, key=lambda each: -each.line)}


def line_of_query(source: Source, query: str) -> int | None:
    """Return the line of the first expression that has the pattern of this query."""
    text = query[query.find("{") + 1 :].partition("}")[0]
    literals = ((t.object, line) for t, _, line in _placed(source) if isinstance(t.object, Literal))
    return next((line for literal, line in literals if text in literal.value), None)


def _has(text: str, words: str, prefix: str = "") -> bool:
    """Tell whether a text has these as whole words, with or without the prefix."""
    if not words or words not in text:
        return False
    return bool(re.search(rf"(?<![\w:])(?:{prefix})?{re.escape(words)}(?![\w-])", text))


def _placed(source: Source) -> Iterator[tuple[Triple, int, int]]:
    """Yield each of a source's triples, with the lines of its subject and its value."""
    if not source.written:
        return
    text, syntax = source.written
    try:
        outline = [quad.triple for quad in parse(" ".join(_outline(text)), syntax)]
    except SyntaxError:  # the problems are still worth telling without their lines
        return
    begins: dict[Any, int] = {}  # of blank nodes: at the [, or at a list's member
    for triple in outline:
        if line := _line(triple.object, begins):
            begins.setdefault(triple.subject, line)
    outline = [triple for triple in outline if triple.predicate != _OPENS]
    # Blank nodes get new labels in each reading, so only its position identifies a triple.
    first: dict[Triple, Triple] = {}
    for quad, lines in zip(parse(text, syntax, base_iri=BASE), outline, strict=False):
        first.setdefault(quad.triple, lines)
    for triple, lines in zip(source.triples, first.values(), strict=False):
        subject, predicate, value = (_line(term, begins) for term in lines)
        if line := value or predicate or subject:
            yield triple, subject or line, line


def _line(term: Any, begins: dict[Any, int]) -> int | None:
    if isinstance(term, NamedNode | Literal) and term.value.startswith(_LINE):
        return int(term.value.removeprefix(_LINE))
    return begins.get(term)


def _outline(text: str) -> Iterator[str]:
    """Yield the tokens of valid Turtle without its directives, each term as its line."""
    tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup != "comment")
    line, position, previous = 1, 0, ""
    for token in tokens:
        line += text.count("\n", position, token.start())
        position, word = token.start(), token[0]
        count = 0 if previous == "string" else _DIRECTIVES.get(word.lower().removeprefix("@"))
        previous = "" if count else token.lastgroup or ""
        if count:
            list(islice(tokens, count + word.startswith("@")))  # with its dot
        elif token.lastgroup == "string":  # it stays one, as the parser gives its triple late
            yield f'"{_LINE}{line}"'
        elif word == "[":
            yield f"[ {_OPENS} <{_LINE}{line}> ;"
        elif token.lastgroup == "term" and word.upper() != "GRAPH":
            yield f"<{_LINE}{line}>"
        else:
            yield word
