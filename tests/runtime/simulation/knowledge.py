"""Changes of knowledge, change sets and constraints, against sets of triples."""

from collections import Counter
from contextlib import suppress

import pytest
from runtime.simulation.subject import Subject

from kgwf import ConflictError, NotFoundError, ViolationError

EX = "https://example.org/data#"
NODES = [f"<{EX}n{number}>" for number in range(3)]
FLAG, SIZE, PARENT = (f"<{EX}{name}>" for name in ("flag", "size", "parent"))
OBJECTS = {FLAG: ['"on"'], SIZE: ['"s"', '"m"', '"l"'], PARENT: NODES}
SHAPES = {
    "one size": "sh:targetSubjectsOf ex:size ; sh:property [ sh:path ex:size ; sh:maxCount 1 ]",
    "flagged parents": """sh:targetSubjectsOf ex:parent ; sh:property [ sh:path ex:parent ;
        sh:node [ sh:property [ sh:path ex:flag ; sh:minCount 1 ] ] ]""",
}
AMEND = """
:amend a wf:Workflow ; wf:start :propose ; wf:variable [ wf:name "change" ; wf:type wf:ChangeSet ] .
:propose a wf:Task ; wf:output "change" ; wf:commits "change" ; wf:graph "a" ; wf:next wf:end ;
    wf:onError [ wf:code "Conflict" ; wf:to :Conflict ] ,
        [ wf:code "Violation" ; wf:to :Violation ] .
:Conflict a wf:Task ; wf:next wf:end .
:Violation a wf:Task ; wf:next wf:end .
"""
ERRORS = {"Conflict": ConflictError, "Violation": ViolationError}


def violations(constraint, facts):
    """Each value too many counts as one, since a count that is wrong may not get worse."""
    if constraint == "one size":
        counts = Counter(s for s, p, _ in facts if p == SIZE)
        return {(s, excess) for s, count in counts.items() for excess in range(1, count)}
    return {(s, o) for s, p, o in facts if p == PARENT and (o, FLAG, '"on"') not in facts}


def union(graphs):
    return graphs["a"] | graphs["b"]


def text(facts):
    return "".join(f"{s} {p} {o} .\n" for s, p, o in sorted(facts))


class Knowledge(Subject):
    CONSTRUCTS = (
        *("load", "update", "revert", "change set", "erased facts", "old violation"),
        *("change set: Conflict", "change set: Violation", "load: Violation", "past", "blame"),
    )

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.graphs = {"a": set(), "b": set()}
        self.constraints = set()
        self.past = {}  # the graphs, by each time at which they changed
        self.found = []  # receipts, each with the graphs as its step found them
        self.log = []  # (change's id, graph, fact, whether it was added)
        self.unrevertable = set()
        simulation.load(AMEND)

    def moves(self):
        changes = [(4, self.load), (4, self.update), (7, self.propose), (2, self.revert)]
        upkeep = [(1, self.remove), (2, self.erase), (1, self.look_back), (2, self.blame)]
        return [*changes, *upkeep, (2 if self.constraints else 6, self.constrain)]

    def some(self, most):
        predicates = self.random.choices(list(OBJECTS), k=self.random.randint(1, most))
        return {(self.pick(NODES), p, self.pick(OBJECTS[p])) for p in predicates}

    def some_known(self):
        known = sorted(union(self.graphs))
        return {self.pick(known)} if known and self.chance(0.7) else self.some(1)

    def refusal(self, graphs):
        old, new = union(self.graphs), union(graphs)
        gains = any(violations(name, new) - violations(name, old) for name in self.constraints)
        return "Violation" if gains else None

    def change(self, how, name, facts, command, refusal=None):
        """Give a command that must either leave those facts in the graph, or be refused."""
        graphs = self.graphs | {name: facts}
        if refusal := refusal or self.refusal(graphs):
            with pytest.raises(ERRORS[refusal]):
                command()
        else:
            command()
            self.note(graphs)
        self.reach(f"{how}: {refusal}" if refusal else how)

    def note(self, graphs):
        for name, facts in graphs.items():
            if differing := facts ^ self.graphs[name]:
                change = self.engine.changes(name)[-1]
                added = len(facts - self.graphs[name])
                assert (change.added, change.removed) == (added, len(differing) - added)
                self.log += [(change.id, name, fact, fact in facts) for fact in sorted(differing)]
                self.past[change.at] = graphs
        self.graphs = graphs

    def load(self):
        name, facts, replace = self.pick("ab"), self.some(4), self.chance(0.5)
        path = self.simulation.file("data.ttl", text(facts))
        facts = facts if replace else facts | self.graphs[name]
        self.change("load", name, facts, lambda: self.engine.load_data(path, name, replace))

    def update(self):
        name, old, new = self.pick("ab"), self.some_known(), self.some(2)
        update = f"DELETE {{ {text(old)} }} INSERT {{ {text(new)} }} WHERE {{}}"
        facts = self.graphs[name] - old | new
        self.change("update", name, facts, lambda: self.engine.update_data(update, name))

    def remove(self):
        if self.graphs[name := self.pick("ab")]:
            self.change("remove", name, set(), lambda: self.engine.remove_data(name))

    def revert(self):
        if changes := [entry[:2] for entry in self.log if entry[0] not in self.unrevertable]:
            id, name = self.pick(changes[-8:])
            facts = {fact: added for change, _, fact, added in self.log if change == id}
            stands = all((fact in self.graphs[name]) == added for fact, added in facts.items())
            left, conflict = self.graphs[name] ^ set(facts), None if stands else "Conflict"
            self.change("revert", name, left, lambda: self.engine.revert(id), conflict)

    def propose(self):
        old, new = self.some_known() if self.chance(0.5) else set(), self.some(3)
        graphs = {"a": self.graphs["a"] - old | new, "b": self.graphs["b"] - old}
        refusal = "Conflict" if old - union(self.graphs) else self.refusal(graphs)
        case, changes = self.engine.launch("amend").id, self.engine.changes()
        outputs = {"change": {"add": text(new), "remove": text(old)}}
        receipt = self.engine.complete(self.engine.items(case)[0].id, outputs)
        self.found.append((receipt, self.graphs))
        assert receipt.enabled == ([refusal] if refusal else [])
        if refusal:
            assert (self.engine.case(case).data, self.engine.changes()) == ({}, changes)
        else:
            self.note(graphs)
        self.reach(f"change set: {refusal}" if refusal else "change set")

    def constrain(self):
        name = self.pick(list(SHAPES))
        if name in self.constraints and self.chance(0.5):
            self.engine.remove_constraint(name)
            self.constraints.remove(name)
            return
        shape = f"@prefix sh: <http://www.w3.org/ns/shacl#> . ex:shape {SHAPES[name]} ."
        found = self.engine.constrain(name, self.simulation.file("shapes.ttl", shape)).violations
        self.constraints.add(name)
        at_fault = {focus for focus, _ in violations(name, union(self.graphs))}
        assert {f"<{each.focus}>" for each in found} == at_fault
        self.reach("old violation" if found else "constraint")

    def erase(self):
        """From then on, it is as if the facts had never been stated."""
        if not self.log:
            return
        s, p, _ = self.pick(self.log)[2]

        def without(graphs):
            return {name: {f for f in facts if f[:2] != (s, p)} for name, facts in graphs.items()}

        self.engine.erase_facts(s[1:-1], p[1:-1])
        self.graphs = without(self.graphs)
        self.past = {at: without(graphs) for at, graphs in self.past.items()}
        self.found = [(receipt, without(graphs)) for receipt, graphs in self.found]
        self.unrevertable |= {entry[0] for entry in self.log if entry[2][:2] == (s, p)}
        self.log = [entry for entry in self.log if entry[2][:2] != (s, p)]
        self.reach("erased facts")

    def look_back(self):
        if moments := [*self.past.items(), *self.found]:
            (at, graphs), name = self.pick(moments), self.pick("ab")
            assert self.stated(name, at) == text(graphs[name])
            self.reach("past")

    def blame(self):
        node = self.pick(NODES)
        told = [
            (e.change, e.graph, e.fact.rstrip(" ."), e.added) for e in self.engine.blame(node[1:-1])
        ]
        own = [(id, name, " ".join(f), added) for id, name, f, added in self.log if f[0] == node]
        assert sorted(told) == sorted(own)
        self.reach(*["blame"] * bool(own))

    def stated(self, name, at=None):
        with suppress(NotFoundError):
            return self.engine.graph_text(name, at)
        return ""

    def flagged(self):
        return {s[1:-1] for s, p, _ in union(self.graphs) if p == FLAG}

    def check(self):
        for name, facts in self.graphs.items():
            rows = self.engine.query(
                f"SELECT * {{ GRAPH <urn:kgwf:knowledge:{name}> {{ ?s ?p ?o }} }}"
            )
            found = [(row["s"], row["p"], row["o"]) for row in rows]
            assert sorted(found) == sorted(tuple(term[1:-1] for term in fact) for fact in facts)
        rows = self.engine.query(f"SELECT ?node {{ ?node {FLAG} ?any }}")
        assert sorted(row["node"] for row in rows) == sorted(self.flagged())
