"""Translates the control flow of a process or a sub-process into a net."""

from collections import defaultdict

from kgwf.formats.bpmn import (
    activities,
    boundaries,
    compensation,
    event_sub_processes,
    events,
    forms,
    mappings,
    races,
    scripts,
    staffing,
    starts,
    vendors,
)
from kgwf.formats.bpmn.document import ACTIVITIES, SUB_PROCESSES, Document, flag, get, label_of
from kgwf.formats.bpmn.expressions import Translation
from kgwf.formats.bpmn.nets import Exit, Net, Node, around
from kgwf.formats.bpmn.repetition import repeated
from kgwf.formats.description import Description
from kgwf.formats.xml import Element
from kgwf.text import brief

_GATES = {"exclusiveGateway": "XOR", "parallelGateway": "AND", "inclusiveGateway": "OR"}
_UNSUPPORTED = {
    "complexGateway": "use an inclusive or a parallel gateway, or wf:quorum in Turtle",
    "adHocSubProcess": "use a sub-process in which a gateway lets a person pick the next task",
}


def flow_nodes(scope: Element) -> list[Element]:
    kinds = (each for each in scope.children if not each.tag.startswith("implicit"))
    return [e for e in kinds if e.tag in ACTIVITIES or e.tag.endswith(("Event", "Gateway"))]


class Scope:
    def __init__(self, document: Document, element: Element, outer: "Scope | None" = None) -> None:
        self.document, self.element, self._outer = document, element, outer
        self.id = get(element, "id")
        self.net = Net(self.id, Node(f"{self.id}.start"), suffix=".net" if outer else "")
        self.elements = {get(each, "id"): each for each in flow_nodes(element)}
        self.first: dict[str, Node] = {}  # by an element's id: the node that its flows lead to
        self._last: dict[str, Node] = {}
        self._handles_event = flag(element, "triggeredByEvent")
        self._lanes: dict[str, str] = dict(outer._lanes) if outer else {}
        self._read_lanes(element)
        self._flows: dict[str, list[Element]] = defaultdict(list)
        self._conditions: dict[Element, Translation] = {}
        self._raced: set[str] = set()  # what follows an event-based gateway
        self._read_flows()
        self._attached: dict[str, list[Element]] = defaultdict(list)
        self._undoers: dict[str, Element] = {}
        self._undoing: dict[Element, Node] = {}
        self._read_boundaries()
        # Throw events of this scope and of its event sub-processes, with what they compensate.
        self._compensating: list[tuple[Element, Node, str]] = []

    def translate(self) -> Net:
        handlers = [e for e in self.elements.values() if flag(e, "triggeredByEvent")]
        self.net.terms += vendors.data_objects(self.document, self.element)
        self.net.start.terms += vendors.empty_data_objects(self.document, self.element)
        aside = {*handlers, *self._undoers.values()}
        for element in self.elements.values():
            vendors.report_unread(self.document, element)
        # Boundary events come first, since their activities lead to them.
        for id, element in sorted(self.elements.items(), key=lambda e: e[1].tag != "boundaryEvent"):
            if element not in aside:
                row = self._nodes(element)
                self.first[id], self._last[id] = row[0], row[-1]
        for id in self.first:
            self._connect(self.elements[id], self._last[id])
        self._begin()
        triggered = set(handlers) - {*self._undoers.values()}
        event_sub_processes.add(self.document, triggered, self.net, self._work)
        for event, node, id in self._compensating:
            if id in self.first:
                node.compensates = self.net, self.first[id]
            else:
                self.document.refuse(
                    event,
                    f"it compensates {brief(id)}, which is not beside it; name an activity that is",
                )
        races.separate(self.net)
        self.net.keep_dead_inputs(self._last.values())
        start = self.net.start
        if start.element is None and len(start.exits) == 1 and not start.terms:
            self.net.start = start.exits[0].target or start
        return self.net

    def _read_lanes(self, holder: Element) -> None:
        for lane in (*holder.all("laneSet/lane"), *holder.all("childLaneSet/lane")):
            for member in lane.all("flowNodeRef") if label_of(lane) else ():
                self._lanes[member.text.strip()] = label_of(lane)
            self._read_lanes(lane)

    def _lane(self, id: str) -> str:
        return self._lanes.get(id) or (self._outer._lane(self.id) if self._outer else "")

    def _read_flows(self) -> None:
        for flow in self.element.all("sequenceFlow"):
            vendors.report_unread(self.document, flow)
            source = self.elements.get(get(flow, "sourceRef"))
            if source is None or get(flow, "targetRef") not in self.elements:
                self.document.refuse(
                    flow,
                    "it does not join two elements of one process or sub-process; "
                    "connect both of its ends",
                )
                continue
            self._flows[get(source, "id")].append(flow)
            if source.tag == "eventBasedGateway":
                self._raced.add(get(flow, "targetRef"))
            written = flow.find("conditionExpression")
            if source.tag in ("parallelGateway", "eventBasedGateway"):
                if written and written.text.strip():
                    self.document.warn(flow, "its gateway asks no conditions; remove this one")
            elif get(flow, "id") != get(source, "default") and (
                condition := self.document.condition(flow, written)
            ):
                self._conditions[flow] = condition

    def _read_boundaries(self) -> None:
        for id, event in self.elements.items():
            if event.tag != "boundaryEvent":
                continue
            host = get(self.document.find(get(event, "attachedToRef")), "id")
            if host not in self.elements or self.elements[host].tag not in ACTIVITIES:
                self.document.warn(event, "it is attached to no activity beside it; attach it")
            elif self._kinds(event) == ["compensate"]:
                linked = (self.elements.get(e) for e in self.document.associated[id] if e != host)
                if undoer := next((e for e in linked if e and e.tag in ACTIVITIES), None):
                    self._undoers[host] = undoer
                else:
                    self.document.warn(event, "it undoes nothing; associate it with an activity")
            else:
                self._attached[host].append(event)

    def _kinds(self, event: Element) -> list[str]:
        return [kind for kind, _ in events.definitions(self.document, event)]

    def _nodes(self, element: Element) -> list[Node]:
        """Translate an element into a row of nodes, which is mostly just one."""
        document, tag = self.document, element.tag
        raced = get(element, "id") in self._raced
        if tag in ACTIVITIES and not (raced and tag == "receiveTask"):
            return [self._activity(element)]
        if tag in ("intermediateCatchEvent", "receiveTask"):
            row = [events.catch(document, element, raced=raced)]
        elif tag in ("intermediateThrowEvent", "endEvent"):
            row = self._throw(element)
        else:
            row = [self._plain(element)]
        leads = raced or tag in ("startEvent", "boundaryEvent")
        return scripts.around_event(document, element, row, leads=leads)

    def _plain(self, element: Element) -> Node:
        """Translate a gateway, or an event whose trigger is awaited elsewhere."""
        document, tag = self.document, element.tag
        node = events.node_for(
            element, "Condition" if tag == "eventBasedGateway" else "RoutingTask"
        )
        if tag in _GATES:
            node.join = _GATES[tag]
        elif tag == "eventBasedGateway":
            if get(element, "eventGatewayType") == "Parallel":
                document.refuse(element, "it waits for all of its events; use a parallel gateway")
        elif tag in ("startEvent", "boundaryEvent"):
            node.terms += mappings.outputs(document, element) + staffing.initiator(element)
            if tag == "startEvent" and self._outer:
                forms.no_form(document, element)
            if tag == "startEvent" and self._handles_event:  # the event itself is in the outer net
                node = Node(f"{node.name}.begun")
            elif tag == "startEvent" and self._outer and self._kinds(element):
                document.warn(
                    element, "a sub-process begins at once; await the trigger by a catch event"
                )
        else:
            self._unsupported(element)
        if flag(element, "instantiate"):
            document.warn(element, "it launches no case; put a message start event before it")
        return node

    def _unsupported(self, element: Element) -> None:
        remedy = _UNSUPPORTED.get(element.tag, "use another element")
        self.document.refuse(element, f"this kind of element is not supported; {remedy}")

    def _throw(self, event: Element) -> list[Node]:
        scope = self._outer if self._handles_event and self._outer else self
        row = events.throw(self.document, event, scope.net, self.id * self._is_cancellable())
        if "cancel" in self._kinds(event) and not self._is_cancellable():
            self.document.warn(
                event,
                "the flow goes on as after a plain end; put it right in a transaction that has a "
                "cancel boundary event",
            )
        named = (get(each, "activityRef") for _, each in events.definitions(self.document, event))
        if id := next(filter(None, named), "").rpartition(":")[2]:
            for node in (node for node in row if node.compensates):
                (self if id in self.elements else scope)._compensating.append((event, node, id))
        return row

    def _is_cancellable(self) -> bool:
        attached = self._outer._attached[self.id] if self._outer else []
        return any("cancel" in self._kinds(each) for each in attached)

    def _activity(self, element: Element) -> Node:
        id = get(element, "id")
        handler = None
        if (undoer := self._undoers.get(id)) is not None:
            handler = self._undoing.get(undoer) or self._handler(undoer)
            self._undoing[undoer] = handler  # several activities may share it
            compensation.show_locals(self.document, handler, [element, *self._sub_processes()])
        node = compensation.repeated(self.document, element, self._work(element), handler)
        attached = [(event, self.first[get(event, "id")]) for event in self._attached[id]]
        node = boundaries.attach(self.document, node, attached)
        is_cancellable = any("cancel" in self._kinds(event) for event, _ in attached)
        if is_cancellable and element.find("multiInstanceLoopCharacteristics"):
            self.document.warn(
                element,
                "an instance that is cancelled ends all, but only its own work is compensated; "
                "put the marker on a sub-process around the transaction and its cancel event",
            )
        for attribute, term in (("startQuantity", "merges"), ("completionQuantity", "threads")):
            if (count := get(element, attribute)).isdecimal() and int(count[:9]) > 1:
                node.terms.append((term, int(count[:9])))
        if flag(element, "instantiate"):
            self.document.warn(element, "it launches no case; use a message start event")
        return node

    def _work(self, element: Element) -> Node:
        id = get(element, "id")
        if element.tag not in SUB_PROCESSES:
            work = activities.work_of(self.document, element, self._lane(id), self._asked_after(id))
            return activities.with_data(self.document, element, work)
        if element.tag in _UNSUPPORTED:
            self._unsupported(element)
        work, inner = events.node_for(element, "Task"), Scope(self.document, element, self)
        for handler in inner.elements.values():
            if flag(handler, "triggeredByEvent") and "compensate" in event_sub_processes.triggers(
                self.document, handler
            ):
                inner._undoers[id] = handler
                work.undo = inner._handler(handler)
                compensation.show_locals(self.document, work.undo, inner._sub_processes())
        work.subnet = inner.translate()
        return activities.with_data(self.document, element, work)

    def _sub_processes(self) -> list[Element]:
        """Return this sub-process and those around it."""
        return [self.element, *self._outer._sub_processes()] if self._outer else []

    def _handler(self, element: Element) -> Node:
        """Translate a compensation handler."""
        node = repeated(self.document, element, self._work(element))
        is_item = node.kind == "Task" and not (node.has("forEach") or node.has("set") or node.undo)
        return node if is_item else around(node, "undoing")

    def _asked_after(self, id: str) -> list[str]:
        """Return the variables that the conditions right after a task read."""
        flows = list(self._flows[id])
        for target in [get(flow, "targetRef") for flow in flows]:
            flows += self._flows[target] if self.elements[target].tag in _GATES else []
        known = (self._conditions[flow] for flow in flows if flow in self._conditions)
        return sorted({name for condition in known for name in condition.wanted})

    def _connect(self, element: Element, node: Node) -> None:
        flows = self._flows[get(element, "id")]
        if element.tag == "intermediateThrowEvent" and "link" in self._kinds(element):
            linked = events.link_target(self.document, element, self.elements.values())
            node.exits += [Exit(self.first[linked])] if linked else []
        guarded = any(flow in self._conditions for flow in flows)
        exclusive = element.tag == "exclusiveGateway"
        is_choice = exclusive and len(flows) > 1 and not guarded
        node.split = "XOR" if exclusive else "OR"
        if is_choice:
            lane = self._lane(node.name)
            node.kind = "Task"
            node.terms += [("role", lane)] if lane else []
        reached: set[Node] = set()
        for flow in flows:
            id, target = get(flow, "id"), self.first.get(get(flow, "targetRef"))
            if target is None:
                self.document.refuse(
                    flow, "it leads to an event sub-process or a compensation handler; remove it"
                )
                continue
            if node.kind == "Condition" and not (
                target.timer or target.has("awaits") or target.has("until")
            ):
                self.document.refuse(
                    flow,
                    "after an event-based gateway comes a catch event with one trigger, or a "
                    "receive task; lead it to one",
                )
            if target in reached:  # two flows between the same nodes need a place each
                target = Node(id, exits=[Exit(target)])
            reached.add(target)
            terms: Description = []
            default = id == get(element, "default") and len(flows) > 1 and not is_choice
            if is_choice:
                to = self.elements[get(flow, "targetRef")]
                terms = [("option", id), ("label", label_of(flow) or label_of(to) or get(to, "id"))]
            elif flow in self._conditions:
                terms = [("when", self._conditions[flow].text)]
            elif exclusive and guarded and not default:
                terms = [("when", "true")]
            node.exits.append(Exit(target, terms, default))

    def _begin(self) -> None:
        begun = [(self.elements[id], node) for id, node in self.first.items()]
        found = [each for each in begun if each[0].tag == "startEvent"]
        if found and self._outer is None:
            entries = [starts.entry(self.document, self.net, found)]
        elif found:
            entries = [node for _, node in (found[:1] if self._handles_event else found)]
        else:
            led_to = {get(flow, "targetRef") for flows in self._flows.values() for flow in flows}
            entries = [
                node
                for element, node in begun
                if get(element, "id") not in led_to
                and element.tag != "boundaryEvent"
                and not flag(element, "isForCompensation")
                and not (element.tag == "intermediateCatchEvent" and "link" in self._kinds(element))
            ]
        self.net.start.exits = [Exit(node) for node in entries]
