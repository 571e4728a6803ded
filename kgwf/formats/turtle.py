"""Writes triples as Turtle for people: blank nodes in brackets, and everything in the given order.

The serialisers of Oxigraph and rdflib name their blank nodes or sort their subjects, which
scatters a workflow.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from kgwf.vocab import RDF, XSD

_WIDTH = 100
_NIL, _FIRST, _REST = (NamedNode(RDF + name) for name in ("nil", "first", "rest"))
_LOCAL_NAME = re.compile(r"\w(?:[\w.-]*[\w-])?", re.ASCII)
_BARE = {XSD + "boolean": "true|false", XSD + "integer": r"-?\d+", XSD + "decimal": r"-?\d+\.\d+"}


def write_turtle(
    triples: Iterable[Triple], prefixes: Mapping[str, str], comment: Iterable[str] = ()
) -> str:
    """Write triples as Turtle.

    `comment` has the lines that open the file. Prefixes that nothing uses are left out.
    """
    writer = _Writer(triples, prefixes)
    blocks = list(writer.blocks())
    used = [name for name in prefixes if name in writer.used]
    width = max(map(len, used), default=0) + 1
    parts = [
        "\n".join(f"# {' '.join(line.splitlines())}".rstrip() for line in comment),
        "\n".join(f"@prefix {name + ':':<{width}} <{prefixes[name]}> ." for name in used),
        *blocks,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


class _Writer:
    def __init__(self, triples: Iterable[Triple], prefixes: Mapping[str, str]) -> None:
        self.prefixes = {namespace: name for name, namespace in prefixes.items()}
        self.used: set[str] = set()
        self.about: dict[Any, dict[NamedNode, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self.mentions: Counter[Any] = Counter()
        for triple in dict.fromkeys(triples):
            self.about[triple.subject][triple.predicate].append(triple.object)
            self.mentions[triple.object] += 1
        self.unwritten = dict.fromkeys(self.about)

    def blocks(self) -> Iterable[str]:
        # Of the nodes that belong in brackets, only those on a cycle are left for the second pass.
        for subject in sorted(self.about, key=self.is_inner):
            if subject in self.unwritten:
                del self.unwritten[subject]
                self.mentions[subject] += 2
                name = self.term(subject, 0)
                yield f"{name} " + " ;\n    ".join(self.statements(subject, 4)) + " ."

    def is_inner(self, term: Any) -> bool:
        return isinstance(term, BlankNode) and self.mentions[term] == 1

    def cells(self, term: Any) -> list[Any]:
        """Return the cells of the list that begins at a term, or none if it is no plain list."""
        found: list[Any] = []
        while self.is_inner(term) and len(found) <= len(self.about):
            about = self.about.get(term, {})
            if {name: len(objects) for name, objects in about.items()} != {_FIRST: 1, _REST: 1}:
                break
            found.append(term)
            term = about[_REST][0]
        return found if term == _NIL else []

    def statements(self, subject: Any, indent: int) -> list[str]:
        lines = []
        for predicate, objects in self.about.get(subject, {}).items():
            verb = "a" if predicate.value == RDF + "type" else self.term(predicate, indent)
            column = indent + len(verb) + 1
            terms = ["()" if term == _NIL else self.term(term, column) for term in objects]
            text = ", ".join(terms)
            if "[" in text or column + len(text) > _WIDTH:
                text = (" ,\n" + " " * column).join(terms)
            lines.append(f"{verb} {text}")
        return lines

    def term(self, term: Any, column: int) -> str:
        if isinstance(term, Literal):
            return self.literal(term)
        if isinstance(term, NamedNode):
            namespace, mark, local = term.value.rpartition("#" if "#" in term.value else "/")
            prefix = self.prefixes.get(namespace + mark)
            if prefix is not None and _LOCAL_NAME.fullmatch(local):
                self.used.add(prefix)
                return f"{prefix}:{local}"
        elif cells := self.cells(term):
            for cell in cells:
                self.unwritten.pop(cell, None)
            return f"( {' '.join(self.term(self.about[c][_FIRST][0], column) for c in cells)} )"
        elif self.is_inner(term):
            self.unwritten.pop(term, None)
            lines = self.statements(term, column + 2)
            text = " ; ".join(lines)
            if "\n" in text or column + len(text) + 6 > _WIDTH:
                text = (" ;\n" + " " * (column + 2)).join(lines)
            return f"[ {text} ]" if text else "[]"
        return str(term)

    def literal(self, literal: Literal) -> str:
        text, datatype = literal.value, literal.datatype.value
        if datatype in _BARE and re.fullmatch(_BARE[datatype], text, re.ASCII):
            return text
        if literal.language:
            return str(literal)
        quoted = str(Literal(text))
        if "\n" in text or '"' in text:
            body = text.replace("\\", "\\\\").replace("\r", "\\r").replace("\0", "\\u0000")
            if "\n" not in text and "'" not in text:
                quoted = f"'{body}'"
            else:
                quoted = '"""' + re.sub(r'"(?="|\Z)', r'\\"', body) + '"""'
        if datatype == XSD + "string":
            return quoted
        return f"{quoted}^^{self.term(literal.datatype, 0)}"
