"""Translates the control flow of one net."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cmp_to_key, partial

from pyoxigraph import NamedNode

from kgwf.formats.description import Description, remarks, wf
from kgwf.formats.xml import Element
from kgwf.formats.yawl import work as doing
from kgwf.formats.yawl.decompositions import Decomposition
from kgwf.formats.yawl.mappings import TaskData
from kgwf.formats.yawl.predicates import guard
from kgwf.formats.yawl.queries import Document
from kgwf.formats.yawl.timers import timer_of
from kgwf.text import brief, suggest
from kgwf.vocab import segment
from kgwf.walks import closure

_NODES = ("inputCondition", "outputCondition", "condition", "task")
_Iris = Mapping[str, NamedNode]  # by id


@dataclass(frozen=True)
class Flow:
    target: str
    predicate: str = ""
    ordering: int | None = None
    default: bool = False


class Net:
    def __init__(
        self,
        net: Decomposition,
        namespace: str,
        decompositions: Mapping[str, Decomposition],
        warn: Callable[[str, str], None],
    ) -> None:
        self.net, self.namespace, self.warn = net, namespace, warn
        self.decompositions = decompositions
        elements = net.element.need("processControlElements")
        self.start = elements.need("inputCondition").attribute("id")
        self.end = elements.need("outputCondition").attribute("id")
        self.nodes: dict[str, Element] = {}
        for node in elements.children:
            if node.tag in _NODES and self.nodes.setdefault(node.attribute("id"), node) is not node:
                raise node.fault(f"the id {brief(node.attribute('id'))} is used twice; change one")
        self.flows = {id: self._flows(node) for id, node in self.nodes.items() if id != self.end}
        self.flows[self.end] = {}
        self._close_dead_ends()
        self.reached = _reach(self.start, self.flows)
        self.tasks = {id: self.nodes[id] for id in self.reached if self.nodes[id].tag == "task"}
        self.atomic = {
            id: self._iri(id)
            for id, task in self.tasks.items()
            if (work := self.work_of(task)) and not work.is_net
        }
        self.splits = {id: _gate(task.need("split")) for id, task in self.tasks.items()}
        self.before: dict[str, list[str]] = {id: [] for id in self.nodes}
        for source in self.reached:
            for target in self.flows[source]:
                self.before[target].append(source)
        self.loops_to_start = bool(self.before[self.start])
        self._block_joins()
        self._open_traps()
        self.cancelled = {id: self._cancelled(task) for id, task in self.tasks.items()}
        self.written_out = self._conditions_to_name()

    def work_of(self, task: Element) -> Decomposition | None:
        reference = task.find("decomposesTo")
        return self.decompositions.get(reference.attributes.get("id", "")) if reference else None

    def starts(self) -> Description:
        first = [self.start] if self.loops_to_start else self.flows[self.start]
        return [("start", self._iri(id)) for id in first]

    def members(self, nets: _Iris, atomic: _Iris) -> Iterator[tuple[NamedNode, Description]]:
        """Yield the IRI and description of each node of the net.

        `nets` are those that a task may call, and `atomic` their tasks that have work items.
        """
        colleagues = {**atomic, **self.atomic}
        for id in self.nodes:
            if id not in self.reached and id != self.end:
                self.warn(id, "it is left out, as no flow from the start leads to it")
        for id in self.reached:
            node = self.nodes[id]
            if id in self.tasks:
                yield self._iri(id), self._task(id, node, nets, colleagues)
                for target in self.flows[id]:
                    if name := self.written_out.get((id, target)):
                        after = self._iri(target)
                        yield self._iri(name), [("a", wf("Condition")), ("next", after)]
            elif id != self.end and (id != self.start or self.loops_to_start):
                yield (
                    self._iri(id),
                    [
                        ("a", wf("Condition")),
                        *remarks(id, node.word("name"), node),
                        *self._next(id),
                    ],
                )

    def _iri(self, id: str) -> NamedNode:
        return wf("end") if id == self.end else NamedNode(self.namespace + segment(id))

    def _id(self, reference: Element) -> str:
        if (id := reference.attribute("id")) not in self.nodes:
            raise reference.fault(
                f"the net {self.net.id} has no element {brief(id)}.{suggest(id, self.nodes)}"
            )
        return id

    def _flows(self, node: Element) -> dict[str, Flow]:
        flows = {}
        for element in node.all("flowsInto"):
            target, predicate = self._id(element.need("nextElementRef")), element.find("predicate")
            if "task" not in (node.tag, self.nodes[target].tag):
                lost = f"its flow to {target} is left out: no token passes between two conditions"
                self.warn(node.attribute("id"), lost)
                continue
            ordering = predicate.attributes.get("ordering", "").strip() if predicate else ""
            flows[target] = Flow(
                target,
                element.word("predicate"),
                int(ordering) if re.fullmatch(r"-?[0-9]{1,10}", ordering) else None,
                element.find("isDefaultFlow") is not None,
            )
        return flows

    def _close_dead_ends(self) -> None:
        """Lead each dead end to a task that waits for itself, since every node must lead on."""
        reached = _reach(self.start, self.flows)
        if not (dead := [id for id in reached if id != self.end and not self.flows[id]]):
            return
        never = "never"
        while never in self.nodes:
            never += "_"
        gates = [Element(tag, {"code": "and"}, 0) for tag in ("join", "split")]
        self.nodes[never] = Element("task", {}, 0, gates)
        self.flows[never] = {to: Flow(to) for to in (never, self.end)}
        for id in dead:
            self.warn(id, f"it has no outgoing flow, so it gets one to a task, {never}, that waits")
            self.flows[id][never] = Flow(never)

    def _block_joins(self) -> None:
        """Make an AND-join wait for itself, if it waits for an element that was left out."""
        idle = {to: id for id in self.nodes if id not in self.reached for to in self.flows[id]}
        for id, task in self.tasks.items():
            if id in idle and _gate(task.need("join")) == "AND" and id not in self.flows[id]:
                self.warn(
                    id, f"it never starts, as it waits for {idle[id]}; a loop stands for that"
                )
                self._add_untaken(id, id)

    def _open_traps(self) -> None:
        """Give each loop with no way out an exit that is never taken.

        Every node must have a way out.
        """
        ending = _reach(self.end, self.before)
        for id in reversed(self.tasks):
            if id in ending:
                continue
            self.warn(id, "no flow leads from it to the end, so one is added that is never taken")
            self._add_untaken(id, self.end)
            ending |= _reach(id, self.before)

    def _add_untaken(self, id: str, target: str) -> None:
        flows = self.flows[id]
        if self.splits[id] == "AND":
            self.splits[id] = "OR"
            flows |= {to: Flow(to, "true()", default=True) for to in flows}
        elif not any(flow.default for flow in flows.values()):
            last = max(reversed(flows.values()), key=cmp_to_key(_compare))
            flows[last.target] = replace(last, default=True)
        flows[target] = Flow(target, "false()")
        self.before[target].append(id)

    def _cancelled(self, task: Element) -> tuple[list[str], list[tuple[str, str]]]:
        """Return the nodes that a task cancels, and the flows between two tasks that it cancels.

        The net's input and output conditions are left out, as cancelling them has no effect.
        """
        moot = {self.end} if self.loops_to_start else {self.start, self.end}
        nodes = [self._id(node) for node in task.all("removesTokens")]
        flows = [
            (self._id(flow.need("flowSource")), self._id(flow.need("flowDestination")))
            for flow in task.all("removesTokensFromFlow")
        ]
        return (
            [id for id in nodes if id in self.reached and id not in moot],
            [
                (a, b)
                for a, b in flows
                if a in self.tasks and b in self.tasks and b in self.flows[a]
            ],
        )

    def _conditions_to_name(self) -> dict[tuple[str, str], str]:
        """Return the implied conditions that need a name.

        wf:cancels empties the ones before a task, whereas YAWL cancels a task and a flow apart.
        """
        names: dict[tuple[str, str], str] = {}
        taken = set(self.nodes)
        for nodes, flows in self.cancelled.values():
            tasks = self.tasks.keys() & nodes
            implied = {(by, id) for id in tasks for by in self.before[id] if by in self.tasks}
            for flow in sorted(implied.symmetric_difference(flows) - names.keys()):
                name = "-to-".join(flow)
                while name in taken:
                    name += "_"
                taken.add(name)
                names[flow] = name
        return names

    def _target(self, source: str, target: str) -> NamedNode:
        return self._iri(self.written_out.get((source, target), target))

    def _next(self, id: str) -> Description:
        return [("next", self._target(id, target)) for target in self.flows[id]]

    def _task(self, id: str, task: Element, nets: _Iris, colleagues: _Iris) -> Description:
        warn, work = partial(self.warn, id), self.work_of(task)
        documented = [task, work.element] if work and not work.is_net else [task]
        description: Description = [
            ("a", wf("Task" if work else "RoutingTask")),
            *remarks(id, task.word("name"), *documented),
        ]
        join = _gate(task.need("join"))
        if len(self.before[id]) > 1:
            description.append(("join", wf(join)))
        if not work:
            if task.find("decomposesTo"):
                warn("its decomposition is missing, so it is a routing task")
            if task.find("miDataInput"):
                warn("its instances are left out, as they would have no work to do")
        elif work.is_net:
            description.append(("subnet", nets[work.id]))
        else:
            description += doing.performer(task, work, colleagues, warn)
        if work:
            description += TaskData(task, self.net, work, warn).description()
        if (timer := task.find("timer")) and work and not work.is_net:
            delay = doing.is_delay(task, work)
            description += timer_of(timer, self.net, self.decompositions.values(), delay, warn)
        elif timer:
            warn("its timer is left out: YAWL, too, times only tasks that have work items")
        doing.warn_of_leftovers(task, work, warn)
        nodes, flows = self.cancelled[id]
        names = [*nodes, *(self.written_out[flow] for flow in flows if flow in self.written_out)]
        description += [("cancels", self._iri(name)) for name in names]
        return description + self._split(id, self.splits[id])

    def _split(self, id: str, split: str) -> Description:
        flows = sorted(self.flows[id].values(), key=cmp_to_key(_compare))
        if split == "AND" or len(flows) < 2:
            return self._next(id)
        default = next((flow for flow in flows if flow.default), None)
        if not default:
            default = flows[-1]
            self.warn(id, f"it has no default flow, so the one to {default.target} is made that")
        description: Description = [("split", wf(split))]
        guarded = [f for f in flows if f is not default or (split == "OR" and f.predicate)]
        tried = flows.index(default)
        for position, flow in enumerate(guarded, 1):
            predicate = flow.predicate or "false()"
            if split == "XOR" and position > tried:
                self.warn(id, f"the flow to {flow.target} is never taken: the default comes first")
                predicate = "false()"
            elif flow is default and not all(later.default for later in flows[tried:]):
                # Its ordering makes it the default of only the flows before it.
                earlier = " or ".join(f"({f.predicate or 'false()'})" for f in flows[:tried])
                predicate = f"({predicate}) or not({earlier})" if earlier else "true()"
            document = Document(self.net.root, self.net.variables)
            when = guard(predicate, document, self._timed_task, partial(self.warn, id))
            order: Description = [("order", position)] * (split == "XOR" and len(guarded) > 1)
            to = self._target(id, flow.target)
            description.append(("flow", [*order, ("when", when), ("to", to)]))
        return [*description, ("otherwise", self._target(id, default.target))]

    def _timed_task(self, name: str) -> str | None:
        """Return the id of the task that a timer predicate names.

        The predicate gives a task's name, for which its id stands in.
        """
        timed = {id: self.tasks[id] for id in self.atomic if self.tasks[id].find("timer")}
        named = [id for id, task in timed.items() if task.word("name") == name]
        alike = [id for id in timed if name in (id, re.sub(r"^\d+_|_.*", "", id, count=1))]
        return next(iter(named + alike), None)


def _reach(first: str, neighbours: Mapping[str, Iterable[str]]) -> dict[str, None]:
    """Return the reachable nodes breadth first, which is the order in which a case meets them."""
    return dict.fromkeys(closure([first], neighbours.__getitem__))


def _gate(element: Element) -> str:
    if (code := element.attribute("code").upper()) not in ("AND", "XOR", "OR"):
        raise element.fault(
            f"a {element.tag} cannot be {brief(code.lower())}; write and, xor or or"
        )
    return code


def _compare(one: Flow, other: Flow) -> int:
    """Compare two flows by the order in which YAWL tries them.

    A default comes last only if it has no ordering.
    """
    if one.ordering is not None and other.ordering is not None:
        return one.ordering - other.ordering
    return one.default - other.default
