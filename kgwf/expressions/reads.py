"""Works out which triples can change the answer to a query, as the store is now.

Each triple pattern is followed from an end whose values are known: a constant, a row of VALUES, or
what another pattern has led to. So a join reads only around its own nodes. While no triple that
fits one of the reads comes or goes, the same nodes are reached, and the answer stays the same.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from kgwf.expressions.outline import (
    Group,
    Part,
    Path,
    TriplePattern,
    UnknownFormError,
    is_variable,
    outline,
)
from kgwf.store.lexer import Fault
from kgwf.vocab import NODE, OWN, PREFIXES, RDF, WF

Read = tuple[str | None, str | None, str | None]  # terms in N-Triples. None fits any.
Nodes = frozenset[str] | None  # None stands for any
Neighbours = Callable[[Read], Nodes]  # gives the terms at the open end, or None if they are many
_Ties = dict[str, frozenset[str]]  # for a variable, every value that can matter

MOST_NODES = 100  # a pattern that reaches more is taken to read all triples of its property
_MOST_LOOKUPS = 500
_RECORDED = tuple(f"<{PREFIXES[prefix]}" for prefix in ("wf", "prov", "var", "given", "set"))
_OF_PEOPLE = {
    f"<{WF}{term}>" for term in ("hasRole", "hasCapability", "capacity", "level", "email")
}


def reads_of(query: str, neighbours: Neighbours) -> set[Read] | None:
    """Give the reads of a query, or None if more than the facts of knowledge may decide it."""
    try:
        group = outline(query)
        walk = _Walk(neighbours, Counter(_ends(group)))
        walk.group(group, {})
    except (Fault, UnknownFormError):
        return None
    return walk.reads


def _ends(group: Group) -> Iterator[str]:
    for part in group:
        yield from (end for each in part.triples for end in (each.subject, each.object))
        for inner in part.groups:
            yield from _ends(inner)


def _may_be_recorded(read: Read) -> bool:
    """Tell whether the engine's own records could fit, which change with every command."""
    subject, predicate, object = read
    if subject and (not subject.startswith(f"<{OWN}") or subject.startswith(f"<{NODE}")):
        return False
    if predicate == f"<{RDF}type>":
        return object is None or object.startswith(_RECORDED)
    return predicate is None or (predicate.startswith(_RECORDED) and predicate not in _OF_PEOPLE)


class _Walk:
    def __init__(self, neighbours: Neighbours, uses: Counter[str]) -> None:
        self.reads: set[Read] = set()
        self._neighbours = neighbours
        self._uses = uses
        self._lookups = 0

    def group(self, group: Group, outer: _Ties) -> _Ties:
        """Note a group's reads, and give the ties of the variables that it always binds.

        Only its solutions that agree with the `outer` ties matter.
        """
        own: _Ties = {}
        for part in group:
            own |= self._part(part, outer | own, own)
        return own

    def _part(self, part: Part, ties: _Ties, own: _Ties) -> _Ties:
        if part.kind == "values":
            return part.values
        if part.kind == "triples":
            return self._triples(list(part.triples), dict(ties))
        given = {"join": ties, "dependent": own, "apart": {}}[part.kind]
        found = [self.group(group, given) for group in part.groups]
        if part.kind != "join":
            return {}
        always = set(found[0]).intersection(*found)
        return {name: frozenset().union(*(each[name] for each in found)) for name in always}

    def _triples(self, patterns: list[TriplePattern], ties: _Ties) -> _Ties:
        def nodes(end: str) -> Nodes:
            return ties.get(end) if is_variable(end) else frozenset([end])

        def cost(way: tuple[TriplePattern, bool]) -> tuple[bool, ...]:
            # A constant is the same in every case, so it tells the least about this one.
            near = way[0].object if way[1] else way[0].subject
            return nodes(near) is None, not is_variable(near), way[1]

        named = {end for each in patterns for end in (each.subject, each.object)}
        while patterns:
            pattern, back = min(((p, b) for p in patterns for b in (False, True)), key=cost)
            patterns.remove(pattern)
            near, far = (pattern.subject, pattern.object)[:: -1 if back else 1]
            starts, goal = nodes(near), None if is_variable(far) else far
            if pattern.path.may_be_empty:  # it then asks whether the store has the node at all
                if starts is None:
                    raise UnknownFormError
                self.reads.update(r for n in starts for r in ((n, None, None), (None, None, n)))
            wanted = is_variable(far) and far not in ties and self._uses[far] > 1
            reached = self._follow(pattern.path, starts, back, goal, wanted=wanted)
            if wanted and reached is not None:
                ties[far] = reached
        return {name: values for name, values in ties.items() if name in named}

    def _follow(
        self, path: Path, starts: Nodes, back: bool, goal: str | None = None, *, wanted: bool = True
    ) -> Nodes:
        """Note what a path reads from these nodes, and give those that it reaches, if wanted."""
        match path.kind:
            case "link":
                return self._link(path.predicate, starts, back, goal, wanted=wanted)
            case "^":
                return self._follow(path.parts[0], starts, not back, goal, wanted=wanted)
            case "/":
                *first, last = path.parts[:: -1 if back else 1]
                for part in first:
                    starts = self._follow(part, starts, back)
                return self._follow(last, starts, back, goal, wanted=wanted)
            case "|":
                return _union(
                    [self._follow(p, starts, back, goal, wanted=wanted) for p in path.parts]
                )
            case "?":
                return _union([starts, self._follow(path.parts[0], starts, back)])
        reached = fresh = starts
        while fresh and reached is not None:
            found = self._follow(path.parts[0], fresh, back)
            fresh, reached = found and found - reached, _union([reached, found])
        return self._follow(path.parts[0], None, back) if reached is None else reached

    def _link(
        self, predicate: str | None, starts: Nodes, back: bool, goal: str | None, *, wanted: bool
    ) -> Nodes:
        found: list[Nodes] = []
        for start in [None] if starts is None else starts:
            read = (goal, predicate, start) if back else (start, predicate, goal)
            if _may_be_recorded(read):
                raise UnknownFormError
            self.reads.add(read)
            self._lookups += 1
            looks = wanted and start and self._lookups <= _MOST_LOOKUPS
            found.append(self._neighbours(read) if looks else None)
        return _union(found)


def _union(sets: list[Nodes]) -> Nodes:
    whole = frozenset().union(*(each for each in sets if each))
    return None if None in sets or len(whole) > MOST_NODES else whole
