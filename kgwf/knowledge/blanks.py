"""Gives the blank nodes of a file their IRIs, and keeps those that an earlier load gave them.

A node keeps its IRI if all that is joined to it through blank nodes is the same; or else if its own
description is the same, and it still hangs from the same thing. Any other gets an IRI made from its
description, so that an IRI which a case holds never comes to mean another node.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import count

from kgwf.store.literals import stored_forms
from kgwf.vocab import NODE

_TERM = re.compile(rf'"(?:[^"\\]++|\\.)*+"|(_:\S+|<{NODE}[0-9a-f]{{32}}>)|<[^<>\s]*>')
_ROUNDS = 8  # of telling alike nodes apart by their neighbours


def _hash(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


def has_blank(fact: str) -> bool:
    return "_:" in fact and any(term.startswith("_:") for term in _TERM.findall(fact))


def _renamed(fact: str, names: dict[str, str]) -> str:
    return _TERM.sub(lambda term: names.get(term[0], term[0]), fact)


class _Nodes:
    """The blank nodes of some facts, each with hashes that do not depend on labels or order."""

    def __init__(self, facts: Iterable[str], fixed: set[str]) -> None:
        # For each node, its facts: the text with `_` for each node, and those nodes in order.
        self.own: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        self.mentions: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        facts = list(facts)
        # By value, so that a literal's spelling is no part of a node's description.
        forms = stored_forms(fact for fact in facts if not fact.endswith(">>"))
        for fact in map(forms.get, facts, facts):
            nodes = [term for term in _TERM.findall(fact) if term and term not in fixed]
            entry = _renamed(fact, dict.fromkeys(nodes, "_")), nodes
            for position, node in enumerate(nodes):
                is_subject = position == 0 and entry[0].startswith("_")
                (self.own if is_subject else self.mentions)[node].append(entry)
        self.all = sorted({*self.own, *self.mentions})
        order = self._leaves_first()
        self.description = self._descriptions(order)
        self.anchors: dict[str, list[str]] = {}
        for node in [*(n for n in self.all if n not in order), *reversed(order)]:
            self.anchors[node] = self._anchors(node, order)

    def _leaves_first(self) -> dict[str, None]:
        """Order the nodes that lead to no cycle, each after those that describe it."""
        waiting = {node: sum(len(nodes) - 1 for _, nodes in self.own[node]) for node in self.all}
        order = [node for node in self.all if not waiting[node]]
        for node in order:  # grows
            for text, nodes in self.mentions[node]:
                if text.startswith("_"):
                    waiting[nodes[0]] -= 1
                    order += [nodes[0]] * (not waiting[nodes[0]])
        return dict.fromkeys(order)

    def _descriptions(self, order: dict[str, None]) -> dict[str, str]:
        hashes: dict[str, str] = {}

        def described(node: str) -> str:
            said = (
                (text, [hashes.get(n, "") for n in nodes[1:]]) for text, nodes in self.own[node]
            )
            return _hash(sorted(said))

        for node in order:
            hashes[node] = described(node)
        cyclic = [node for node in self.all if node not in order]
        for _ in range(_ROUNDS):
            hashes |= {node: described(node) for node in cyclic}
        return hashes

    def _anchors(self, node: str, order: dict[str, None]) -> list[str]:
        """Hash each way by which a node hangs from a named thing."""
        found = set()
        for text, nodes in self.mentions[node]:
            below = text.startswith("_") and node in order
            found.add(_hash(text, self.anchors[nodes[0]][0] if below else ""))
        return sorted(found) or [""]

    def _colours(self) -> dict[str, str]:
        colours = {node: _hash(self.description[node], self.anchors[node]) for node in self.all}
        for _ in range(_ROUNDS):
            times = Counter(colours.values())
            alike = [node for node in self.all if times[colours[node]] > 1]
            colours |= {
                node: _hash(colours[node], [key for key, _ in self._around(node, colours)])
                for node in alike
            }
            if len(set(colours.values())) == len(times):
                break
        return colours

    def _around(self, node: str, colours: dict[str, str]) -> list[tuple[object, list[str]]]:
        entries = (*self.own[node], *self.mentions[node])
        return sorted(((t, ns.index(node), [colours[n] for n in ns]), ns) for t, ns in entries)

    def clusters(self) -> Iterator[tuple[str, list[str]]]:
        """Give each set of joined nodes in an order of its own, with a hash of all its facts."""
        colours = self._colours()
        numbers: dict[str, int] = {}
        for first in sorted(self.all, key=colours.__getitem__):
            if first in numbers:
                continue
            numbers[first], members, said = 0, [first], []
            for node in members:  # grows
                for _, nodes in self._around(node, colours):
                    for other in nodes:
                        if other not in numbers:
                            numbers[other] = len(members)
                            members.append(other)
                entries = (*self.own[node], *self.mentions[node])
                said += [(text, [numbers[n] for n in nodes]) for text, nodes in entries]
            yield _hash(sorted(said)), members


def iris_in(facts: Iterable[str]) -> set[str]:
    """Find the IRIs of blank nodes that these facts name outright, as an export does."""
    terms = (term for fact in facts if NODE in fact for term in _TERM.findall(fact))
    return {term for term in terms if term.startswith("<")}


def skolemised(facts: set[str], earlier: Iterable[str], seed: str, fixed: set[str]) -> set[str]:
    """Give facts with IRIs for their blank nodes, other than the `fixed` ones.

    `earlier` are the facts that they replace.
    """
    new = _Nodes(facts, fixed)
    old = _Nodes((fact for fact in earlier if NODE in fact), fixed)
    names: dict[str, str] = {}
    clusters = list(new.clusters())
    same: dict[str, list[list[str]]] = defaultdict(list)
    for key, members in old.clusters():
        same[key].append(members)
    for key, members in clusters:
        if same[key]:
            names.update(zip(members, same[key].pop(), strict=True))

    used = set(names.values())
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in old.all:
        for anchor in old.anchors[node]:
            alike[old.description[node], anchor].append(node)
    taken = {*old.all, *fixed}
    numbers: dict[tuple[str, str], Iterator[int]] = defaultdict(count)
    for node in (node for _, members in clusters for node in members if node not in names):
        keys = [(new.description[node], anchor) for anchor in new.anchors[node]]
        name = next((n for key in keys for n in _drain(alike[key]) if n not in used), None)
        if name is None:
            fresh = (f"<{NODE}{_hash(seed, keys[0], n)}>" for n in numbers[keys[0]])
            name = next(each for each in fresh if each not in taken)
        names[node] = name
        used.add(name)
    return {_renamed(fact, names) for fact in facts}


def _drain(nodes: list[str]) -> Iterator[str]:
    while nodes:
        yield nodes.pop()
