"""Works out the structure of a net: which nodes belong to it, and the places between them."""

from collections import defaultdict
from collections.abc import Iterable

from kgwf.model import END, START, Flow, Place
from kgwf.spec.graph import Node, as_flag, by_name, quoted
from kgwf.text import closest, local_name
from kgwf.vocab import WF, segment
from kgwf.walks import closure

NETS = ("Workflow", "Net")
TASKS = ("Task", "RoutingTask")
NODES = (*TASKS, "Condition")
_FLOWS = ("next", "flow", "otherwise")
_SUGGESTIONS = 50  # each suggestion searches the whole file


def normal_targets(node: Node) -> list[Node]:
    flows = (target for flow in node.parts("flow") for target in flow.parts("to"))
    written = [*node.parts("start"), *node.parts("next"), *flows, *node.parts("otherwise")]
    return written or after_delay(node)


def is_delay(node: Node) -> bool:
    """Tell whether a node is a routing task that only its timer can end."""
    others = ("awaits", "until", "compensates")
    return node.is_a("RoutingTask") and node.has("timer") and not any(map(node.has, others))


def after_delay(node: Node) -> list[Node]:
    """Return the wf:onExpiry of a delay that has no flows, which then stands for its wf:next."""
    return _expiries(node) if is_delay(node) and not any(map(node.has, _FLOWS)) else []


def _expiries(node: Node) -> list[Node]:
    found = (target for timer in node.parts("timer") for target in timer.parts("onExpiry"))
    return [target for target in found if target.wf != "continue"]


def targets(node: Node) -> list[Node]:
    """Return the nodes to which a node can pass a token."""
    routes = (*node.parts("onError"), *node.parts("onEscalation"))
    errors = (target for route in routes for target in route.parts("to"))
    return list(dict.fromkeys([*normal_targets(node), *_expiries(node), *errors]))


def is_node(node: Node) -> bool:
    """Tell whether a node can be part of a net.

    A task that lacks its class counts, so that one mistake gives one message.
    """
    if node.classes and any(kind.wf for kind in node.classes):
        return node.is_a(*NODES)
    return any(predicate.startswith(WF) for predicate in node.properties)


def not_found(node: Node, classes: Iterable[str], what: str) -> str:
    """Explain why `node` is not `what`, which would have one of `classes`, and the remedy."""
    if node.properties or node.wf:
        return f"{node}, which is not {what}"
    remedy = "describe it, or name another"
    if len(node.graph.findings) < _SUGGESTIONS:
        names = {local_name(other.iri): other for other in node.graph.of_class(*classes)}
        if found := names.get(node.name) or names.get(closest(node.name, names) or ""):
            remedy = f"did you mean {found}?"
    return f"{node}, which the file does not describe; {remedy}"


class Layout:
    def __init__(self, net: Node, spec_node: str) -> None:
        self.net = net
        self.node = f"{spec_node}/{segment(net.name)}"
        self.implicit = any(mode.wf == "Implicit" for mode in net.parts("termination"))
        self.endless = net.get_or("endless", as_flag, False)
        self.places: dict[str, Place] = {}
        self.presets: dict[Node, set[str]] = defaultdict(set)
        self.feeders: dict[str, set[Node]] = defaultdict(set)  # of each place
        self.exits: dict[Node, list[Node]] = {}  # of the net and of each node in its flow
        self.members = self._explore()  # breadth first
        self.undoers = self._undoers()
        self.tasks = [node for node in self.members if not node.is_a("Condition")] + self.undoers
        self.conditions = [node for node in self.members if node.is_a("Condition")]
        # Maps a condition that leads straight to another to that flow. A routing task goes between
        # them.
        self.bridges: dict[Node, Flow] = {}
        self._check_names()
        self._connect()
        self._check_ends()

    def add_place(self, place: Place) -> str:
        if self.places.setdefault(place.name, place) != place:
            self.net.refuse(f"two of its conditions are named {quoted(place.name)}; rename a node")
        return place.name

    def node_of(self, kind: str, name: str) -> str:
        return f"{self.node}/{kind}/{segment(name)}"

    def place_of(self, condition: Node) -> str:
        return START if condition is self.net else condition.name

    def flow(self, source: Node, target: Node) -> Flow:
        """Return the flow from a task to a target.

        A flow to a missing target has been reported already, and is led to the end.
        """
        if target not in self.exits or target is self.net:
            return Flow(END, WF + "end")
        if target.is_a("Condition"):
            return Flow(target.name, target.iri)
        return Flow(f"{source.name} → {target.name}", target.iri)

    def _explore(self) -> list[Node]:
        members: list[Node] = []
        level = [self.net]
        while level:
            self.exits.update((node, targets(node)) for node in level)
            found = {target for node in level for target in self.exits[node] if is_node(target)}
            level = sorted(found - self.exits.keys(), key=lambda node: (node.name, node.iri))
            members += level
        return members

    def _undoers(self) -> list[Node]:
        undoers = set()
        for task in self.members:
            if not (undoer := task.part("undo")):
                continue
            if not is_node(undoer) or undoer.is_a("Condition"):
                task.refuse(f"wf:undo names {not_found(undoer, TASKS, 'a task; name one')}")
            elif undoer in self.exits or targets(undoer) or undoer.has("undo"):
                task.refuse(
                    f"wf:undo names {undoer}, which has flows or a wf:undo of its own; "
                    "name a task that stands outside the flow"
                )
            else:
                undoers.add(undoer)
        return sorted(undoers, key=lambda node: (node.name, node.iri))

    def _check_names(self) -> None:
        for nodes in (self.tasks, self.conditions):
            by_name(nodes, " in the same net")
            for node in nodes:
                if not node.iri and not node.classes:
                    node.refuse("brackets cannot stand for a node; name a task or a condition")
                elif not node.is_a(*NODES):
                    node.refuse(
                        "it has no class; add `a wf:Task` (or wf:RoutingTask, wf:Condition)"
                    )

    def _connect(self) -> None:
        self.add_place(Place(START, self.node + "/start"))
        for node in self.conditions:
            self.add_place(Place(node.name, self.node_of("place", node.name), node.iri, node.label))
        for source, exits in self.exits.items():
            for target in exits:
                if target.wf != "end" and (target not in self.exits or target is self.net):
                    self._refuse_target(source, target)
            if source is self.net or source.is_a("Condition"):
                self._connect_condition(source, exits)
                continue
            for target in sorted(exits, key=lambda node: node.name):
                place = self.flow(source, target).place
                self.feeders[place].add(source)
                if place != END and not target.is_a("Condition"):
                    between = (source.name, target.name)
                    self.add_place(Place(place, self.node_of("place", place), between=between))
                    self.presets[target].add(place)
        self.add_place(Place(END, self.node + "/end"))

    def _refuse_target(self, source: Node, target: Node) -> None:
        if target.is_a(*NETS):
            source.refuse(f"it flows to {target}, which is a net; call that by a task's wf:subnet")
        elif not target.properties and target.name.lower() == "end":
            source.refuse(f"it flows to {target}, which is not described; did you mean wf:end?")
        else:
            what = "a task, a condition or wf:end; name one of those"
            source.refuse(f"it flows to {not_found(target, NODES, what)}")

    def _connect_condition(self, source: Node, exits: list[Node]) -> None:
        if source is not self.net and any(flow.has("when") for flow in source.parts("flow")):
            source.refuse("a condition's flows take no guards; make it a wf:RoutingTask to decide")
        if not exits and self.implicit:
            self.bridges[source] = Flow(END, WF + "end")
        for target in exits:
            if target.wf != "end" and not target.is_a("Condition"):
                self.presets[target].add(self.place_of(source))
            elif len(exits) == 1 and target is not source:
                self.bridges[source] = self.flow(source, target)
                self.feeders[self.bridges[source].place].add(source)
            else:
                source.refuse(
                    f"it offers a choice, and {target} is no task that could make it; "
                    "put a task on that flow (a wf:RoutingTask with a wf:timer, if no one acts)"
                )

    def _check_ends(self) -> None:
        before: dict[Node, list[Node]] = defaultdict(list)
        ending = []  # a dead end counts too: it is reported, and what leads to it need not be
        for node, exits in self.exits.items():
            for target in exits:
                before[target].append(node)
            stops = not normal_targets(node)
            if stops or any(target not in self.exits or target is self.net for target in exits):
                ending.append(node)
            malformed = any(map(node.has, _FLOWS))  # which has its own message
            if stops and node is not self.net and not (self.implicit or malformed):
                node.refuse(
                    "it has no outgoing flow, so there is no way to the end; add `wf:next wf:end`, "
                    "or give the net `wf:termination wf:Implicit`"
                )
        reached = set(closure(ending, before.__getitem__))
        trapped = [node for node in self.members if node not in reached]
        for node in () if self.endless else trapped:
            node.refuse("there is no way from here to the end; add a flow that leads to wf:end")
