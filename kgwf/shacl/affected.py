"""Finds the focus nodes whose results a change of some triples can alter.

A shape reads triples along paths from its focus node. So each path is walked backwards from the
changed triples, and from there back along the links of the shapes that rest on that one.
"""

from collections import defaultdict
from collections.abc import Iterable

from pyoxigraph import NamedNode, Triple

from kgwf.shacl.facts import Facts, Term
from kgwf.shacl.paths import Path, Read, follow, properties, sequence
from kgwf.shacl.shapes import Shapes
from kgwf.shacl.targets import Target
from kgwf.shacl.validation import Goal
from kgwf.walks import closure


class Affected:
    """Shapes with their targets, and for each shape those that link to it."""

    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._targets: dict[Term, list[Target]] = defaultdict(list)
        for target in shapes.targets:
            self._targets[target.shape].append(target)
        self._askers: dict[Term, list[Term]] = defaultdict(list)
        self._used = list(closure(list(self._targets), self._linked))

    def _linked(self, shape: Term) -> list[Term]:
        linked = [other for link in self._shapes[shape].links for other in link.shapes]
        for other in dict.fromkeys(linked):
            self._askers[other].append(shape)
        return linked

    def is_target(self, data: Facts, shape: Term, node: Term) -> bool:
        return any(target.includes(data, node) for target in self._targets.get(shape, ()))

    def goals(self, after: Facts, changed: Iterable[Triple]) -> list[Goal]:
        """Give the targets, after a change, that are new or whose results may differ.

        The facts after it are enough: up to the first changed triple that a walk from a focus
        node meets, the walk is the same before and after.
        """
        change = _Change(after, changed)
        goals: dict[Goal, None] = {}
        for shape in self._used:
            for read in self._shapes[shape].reads:
                if read.anywhere or read.start:
                    nodes = self._reached(after, shape) if change.alters(read) else []
                else:
                    nodes = change.starts(sequence(*read.steps))
                goals.update(dict.fromkeys((shape, node) for node in nodes))
        todo = list(goals)
        for shape, node in todo:  # grows
            for asker in self._askers.get(shape, ()):
                path = self._shapes[asker].path
                for focus in [node] if path is None else follow(after, path, [node], True):
                    if (asker, focus) not in goals:
                        goals[asker, focus] = None
                        todo.append((asker, focus))
        for target in self._shapes.targets:
            if target.path:
                goals.update(dict.fromkeys((target.shape, n) for n in change.starts(target.path)))
        # These need no search, which for a node that many facts refer to would be long.
        sure = {
            (target.shape, node)
            for target in self._shapes.targets
            if target.kind == "targetObjectsOf"
            for node in change.objects(target.term)
        }
        return [goal for goal in goals if goal in sure or self.is_target(after, *goal)]

    def _reached(self, data: Facts, shape: Term) -> list[Term]:
        """Give every node that validation can hold to a shape."""
        above = set(closure([shape], lambda each: self._askers.get(each, ())))
        targets = (target for target in self._shapes.targets if target.shape in above)
        goals = list({(each.shape, node): None for each in targets for node in each.nodes(data)})
        seen = set(goals)
        for asker, focus in goals:  # grows
            own = self._shapes[asker]
            if linked := [other for link in own.links for other in link.shapes if other in above]:
                values = [focus] if own.path is None else follow(data, own.path, [focus])
                new = {(other, value) for other in linked for value in values} - seen
                seen |= new
                goals += new
        return [node for each, node in goals if each == shape]


class _Change:
    def __init__(self, data: Facts, changed: Iterable[Triple]) -> None:
        self._data = data
        self._triples: dict[Term | None, list[Triple]] = defaultdict(list)
        for triple in changed:
            self._triples[triple.predicate].append(triple)
            self._triples[None].append(triple)

    def objects(self, property: Term) -> list[Term]:
        """Give the objects of the changed triples with this property that the facts have."""
        changed = self._triples.get(property, ())
        return [found for triple in changed for _, _, found in self._data.triples(*triple)]

    def alters(self, read: Read) -> bool:
        """Tell whether it touches a read that does not begin at the focus node."""
        if read.anywhere:
            return any(self._triples.get(property) for property in properties(read.steps[0]))
        return read.start in self.starts(sequence(*read.steps))

    def starts(self, path: Path, backwards: bool = False) -> list[Term]:
        """Give the nodes from which a walk along the path meets a changed triple."""
        data = self._data
        data.deadline.check()
        if isinstance(path, NamedNode) or path.kind == "any":
            triples = self._triples.get(path if isinstance(path, NamedNode) else None, ())
            return list({t.object if backwards else t.subject: None for t in triples})
        inner = path.parts[0]
        match path.kind:
            case "inversePath":
                return self.starts(inner, not backwards)
            case "sequence":
                nodes: list[Term] = []
                for part in path.parts if backwards else reversed(path.parts):
                    nodes = follow(data, part, nodes, not backwards) + self.starts(part, backwards)
                return nodes
            case "alternativePath" | "zeroOrOnePath":
                return [node for part in path.parts for node in self.starts(part, backwards)]
        first = self.starts(inner, backwards)
        return list(closure(first, lambda node: follow(data, inner, [node], not backwards)))
