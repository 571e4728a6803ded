"""Holds nets while they are being built, and writes them as triples."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from pyoxigraph import NamedNode, Triple

from kgwf.formats.description import Description, triples, wf
from kgwf.formats.xml import Element
from kgwf.vocab import RDF, segment

NOTHING = NamedNode(RDF + "nil")  # the empty list, as in `wf:input ()`


@dataclass
class Exit:
    """A flow out of a node. Without a target it leads to the end."""

    target: "Node | None"
    terms: Description = field(default_factory=list)  # its guard or its option
    default: bool = False


@dataclass(eq=False)
class Node:
    """A task or a condition. Those that are written around an activity all have its name."""

    name: str
    kind: str = "RoutingTask"
    terms: Description = field(default_factory=list)
    suffix: str = ""  # tells its IRI from that of the activity which it is around
    element: Element | None = None  # if it stands for one
    exits: list[Exit] = field(default_factory=list)
    split: str = "AND"
    join: str = "XOR"
    subnet: "Net | None" = None
    errors: "dict[str | None, Node]" = field(default_factory=dict)
    escalations: "dict[str | None, tuple[Node, bool]]" = field(default_factory=dict)
    notes: Description = field(default_factory=list)  # said of each error route that leads here
    timer: Description = field(default_factory=list)
    expiry: "Node | None" = None
    undo: "Node | None" = None
    compensates: "tuple[Net, Node | None] | None" = None
    cancels_all: bool = False
    sends: "Node | None" = None  # a task that it has done in a case of its own

    def then(self, target: "Node") -> "Node":
        self.exits.append(Exit(target))
        return target

    def has(self, term: str) -> bool:
        return any(name == term for name, _ in self.terms)

    def targets(self) -> "list[Node]":
        found = [each.target for each in self.exits]
        found += [*self.errors.values(), *(node for node, _ in self.escalations.values())]
        return [node for node in dict.fromkeys([*found, self.expiry]) if node]


@dataclass(eq=False)
class Net:
    name: str
    start: Node
    terms: Description = field(default_factory=list)
    suffix: str = ""

    def nodes(self) -> list[Node]:
        """Return the nodes that a token can reach, in the order of the flow."""
        return _closure([self.start], Node.targets)

    def keep_dead_inputs(self, sources: Iterable[Node]) -> None:
        """Let an AND-join wait for ever for a source that nothing reaches, and that is left out."""
        reached = set(self.nodes())
        for source in (each for each in sources if each not in reached):
            for join in (t for t in source.targets() if t.join == "AND" and t in reached):
                join.then(Node(f"{source.name}.never_to_{join.name}")).then(join)

    def endless(self) -> list[Node]:
        """Return the nodes from which no way leads to the end."""
        nodes = self.nodes()
        last = (n for n in nodes if not n.exits or any(e.target is None for e in n.exits))
        ending = self.leading_to(last)
        return [node for node in nodes if node not in ending]

    def leading_to(self, last: Iterable[Node]) -> set[Node]:
        """Return these nodes, and those from which a way leads to one of them."""
        before = defaultdict(list)
        for node in self.nodes():
            for target in node.targets():
                before[target].append(node)
        return set(_closure(last, before.__getitem__))


def _closure(first: Iterable[Node], following: Callable[[Node], list[Node]]) -> list[Node]:
    found: dict[Node, None] = {}
    waiting = list(first)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += reversed(following(node))
    return list(found)


def within(net: Net) -> Iterator[tuple[Net, list[Node]]]:
    """Yield a net and each net that it runs, with their nodes and the tasks that undo those."""
    nets = [net]
    for each in nets:  # the list grows during the loop
        nodes = each.nodes()
        nodes += [node.undo for node in nodes if node.undo]
        nets += [node.subnet for node in nodes if node.subnet]
        yield each, nodes


def around(work: Node, suffix: str, start: Node | None = None) -> Node:
    """Return a task that runs a net which has the work in it."""
    net = Net(f"{work.name}.{suffix}", start or work, suffix=".net")
    labels = [term for term in work.terms if term[0] == "label"]
    return Node(work.name, "Task", labels, f".{suffix}", work.element, subnet=net)


class Writer:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace

    def write(self, workflow: Net) -> Iterator[Triple]:
        nets, written = dict(within(workflow)), set[Node]()
        for net, nodes in nets.items():
            yield from triples(self._iri(net), self._net(net, net is workflow))
            flow = net.nodes()
            inputs: dict[Node, int] = defaultdict(int, {net.start: 1})
            for target in (target for node in flow for target in node.targets()):
                inputs[target] += 1
            for node in (node for node in nodes if node not in written):
                written.add(node)
                said = self._head(node, node.kind) + self._join(node, inputs[node])
                said += self._work(node, net, nets) + self._split(node) + self._routes(node)
                yield from triples(self._iri(node), said)
            if any(node.cancels_all for node in flow):
                members: Description = [("member", self._iri(node)) for node in flow]
                yield from triples(self._region(net), [("a", wf("Region")), *members])

    def _region(self, net: Net) -> NamedNode:
        return NamedNode(f"{self._namespace}{segment(net.name)}.all")

    def _iri(self, part: Node | Net | None) -> NamedNode:
        if part is None:
            return wf("end")
        return NamedNode(self._namespace + segment(part.name) + part.suffix)

    def _head(self, part: Node | Net, kind: str) -> Description:
        renamed = part.suffix or segment(part.name) != part.name
        name: Description = [("name", part.name)] if renamed else []
        return [("a", wf(kind)), *name, *part.terms]

    def _net(self, net: Net, is_workflow: bool) -> Description:
        said = self._head(net, "Workflow" if is_workflow else "Net")
        said += [("undeclared", True), ("nullable", True)] if is_workflow else []
        said += [("termination", wf("Implicit")), ("concurrent", True)]
        said += [("endless", True)] if net.endless() else []
        said.append(("start", self._iri(net.start)))
        return sorted(said, key=lambda term: term[0] == "diagram")  # which is long, and so last

    def _join(self, node: Node, inputs: int) -> Description:
        if inputs < 2 or node.kind == "Condition":
            return []
        rule: Description = [("structural", True)] if node.join == "OR" else []
        return [("join", wf(node.join)), *rule]

    def _work(self, node: Node, own: Net, nets: dict[Net, list[Node]]) -> Description:
        said: Description = [("subnet", self._iri(node.subnet))] if node.subnet else []
        said += [("undo", self._iri(node.undo))] if node.undo else []
        if node.timer:
            expiry: Description = [("onExpiry", self._iri(node.expiry))] if node.expiry else []
            said.append(("timer", node.timer + expiry))
        if node.compensates:
            net, task = node.compensates
            if task is None or task in nets[net]:  # else it never runs, and has nothing to undo
                named = [task] if task and net is own else [net, task]
                said += [("compensates", self._iri(each)) for each in named if each]
        if node.cancels_all:
            said.append(("cancels", self._region(own)))
        return said

    def _split(self, node: Node) -> Description:
        if not any(each.terms or each.default for each in node.exits):
            return [("next", self._iri(each.target)) for each in node.exits]
        said: Description = [("split", wf(node.split))]
        for order, each in enumerate(node.exits, 1):
            to = self._iri(each.target)
            if each.default:
                said.append(("otherwise", to))
            elif not each.terms:
                said.append(("next", to))
            else:
                rank: Description = [("order", order)] if node.split == "XOR" else []
                said.append(("flow", [*rank, *each.terms, ("to", to)]))
        guarded = any(term == "when" for each in node.exits for term, _ in each.terms)
        if guarded and not any(each.default for each in node.exits):
            said.append(("exhaustive", True))
        return said

    def _routes(self, node: Node) -> Description:
        def route(code: str | None, target: Node) -> Description:
            named: Description = [("code", code)] if code else []
            return [*named, ("to", self._iri(target))]

        said: Description = [
            ("onError", route(code, to) + to.notes) for code, to in node.errors.items()
        ]
        for code, (target, interrupts) in node.escalations.items():
            stops: Description = [("interrupts", True)] if interrupts else []
            said.append(("onEscalation", route(code, target) + stops))
        return said
