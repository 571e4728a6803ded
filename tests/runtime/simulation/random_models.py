"""Random BPMN models, as elements for the token game and as XML for the engine."""

from dataclasses import dataclass, field
from itertools import count

from formats.bpmn.modelling import HEAD, boundary, el, extended, flow, on, timer

WAITS = ["message", "signal", "timer", "conditional"]
CODES = ["red", "blue"]
ENDS = [None, None, None, "terminate", "escalation", "escalation", "compensate"]
SIGNALS = ["bell", "own"]  # the first comes from outside, and the model throws the second
SWITCHES = ["left", "right", "up"]  # the variables that gateways read


@dataclass(eq=False)
class Element:
    id: str
    tag: str
    scope: "Element | None"
    event: str | None = None  # such as "timer"
    which: str | int | None = None  # its code, signal, minutes or variable
    interrupts: bool = True
    marker: str | None = None  # "parallel", "sequential", "first" or "loop", each of two runs
    is_undone: bool = False  # by the task ID_un
    host: "Element | None" = None  # of a boundary event
    boundaries: list = field(default_factory=list)
    inner: list = field(default_factory=list)  # its start event comes first
    sources: list = field(default_factory=list)
    targets: dict = field(default_factory=dict)  # each with its variable, "default" or None

    def to(self, target, when=None):
        self.targets[target] = when
        target.sources.append(self)
        return target

    def around(self):
        return [self, *self.scope.around()] if self.scope else [self]


class RandomModel:
    def __init__(self, random, decks):
        self.random, self.decks, self.numbers = random, decks, count()
        self.process = Element("process", "process", None)
        self.elements = {"process": self.process}
        self.fill(self.process, self.pick([2, 3]))

    def chance(self, share):
        return self.random.random() < share

    def pick(self, options):
        """Deal from a shuffled deck, which outlasts the model, so that few models have it all."""
        deck = self.decks.setdefault(tuple(options), [])
        deck += [] if deck else self.random.sample(options, len(options))
        return deck.pop()

    def add(self, scope, tag, event=None, **more):
        element = Element(f"{tag[:4]}{next(self.numbers)}", tag, scope, event, **more)
        if event == "conditional" and any(each.tag == "callActivity" for each in scope.around()):
            element.event = "message"  # a called process has only a copy of the variables
        catches = tag in ("boundaryEvent", "startEvent")
        codes = [*CODES, None] if catches else CODES
        some = {"signal": SIGNALS, "timer": [5, 5, 30], "error": codes, "escalation": codes}
        element.which = element.which or self.pick(some.get(element.event, [None]))
        scope.inner.append(element)
        self.elements[element.id] = element
        return element

    def fill(self, scope, size, start=None):
        last = start or self.add(scope, "startEvent")
        if start:  # so that no event sub-process triggers itself without end
            last = last.to(self.task(scope))
        self.end(self.block(last, size, joined=False))
        caught = set()
        while size and len(caught) < 2 and self.chance(0.3 if scope.scope else 0.65):
            handler = self.add(scope, "eventSubProcess")
            event = self.pick([*WAITS, "error", "escalation"])
            start = self.add(handler, "startEvent", event)
            start.interrupts = event == "error" or self.chance(0.4)
            if (start.event, start.which) in caught:
                scope.inner.remove(handler)
                break
            caught.add((start.event, start.which))
            self.fill(handler, 0, start)
        return scope

    def end(self, last, events=ENDS):
        if last.scope.tag == "transaction":
            events = [*events, *["cancel"] * len(events)]
        if last.scope.scope:
            events = [*events, "error"]
        last.to(self.add(last.scope, "endEvent", self.pick(events)))

    def block(self, last, size, joined):
        """Add elements after `last`, and return the last of them.

        If a parallel gateway has `joined` them, one token leaves for each that comes.
        """
        scope = last.scope
        if size <= 0:
            return self.step(last, joined)
        shape = self.pick(
            ["row"] * 4 + ["parallel", "inclusive"] * 2 + ["exclusive", "race", "loop"]
        )
        if shape == "row":
            return self.block(self.block(last, size - 1, joined), size - 2, joined)
        if shape == "loop":
            merge = last.to(self.add(scope, "exclusiveGateway"))
            decision = self.block(merge, size - 2, joined).to(self.add(scope, "decision"))
            decision.to(merge)
            return decision.to(self.add(scope, "exclusiveGateway"))
        tags = ("eventBased", "exclusive") if shape == "race" else (shape, shape)
        split, join = (self.add(scope, f"{tag}Gateway") for tag in tags)
        last.to(split)
        whens = [*self.random.sample(SWITCHES, 2 if shape == "inclusive" else 1), "default"]
        for when in whens:
            if shape == "race":
                first = split.to(self.add(scope, "intermediateCatchEvent", self.pick(WAITS)))
            else:
                first = self.add(scope, "intermediateThrowEvent")
                split.to(first, None if shape == "parallel" else when)
            inner = 0 if when == "default" and shape == "inclusive" else size - 2
            end = self.block(first, inner, joined or shape == "parallel")
            if when == whens[0] and self.chance(0.2):
                is_awaited = joined or shape == "parallel"
                self.end(end, ["terminate"] if is_awaited else ENDS)
            else:
                end.to(join)
        return join

    def task(self, scope):
        return self.add(scope, "userTask", is_undone=self.chance(0.4))

    def step(self, last, joined):
        scope = last.scope
        kinds = ["userTask"] * 5 + ["catch", "throw", "throw"]
        if len(scope.around()) < 3 and len(self.elements) < 45:
            kinds += ["subProcess", "subProcess", "subProcess", "callActivity", "transaction"]
        kind = self.pick(kinds)
        if kind == "catch":
            return last.to(self.add(scope, "intermediateCatchEvent", self.pick(WAITS)))
        if kind == "throw":
            event = self.pick(["signal", "escalation", "compensate", "compensate"])
            which = "own" if event == "signal" else None
            return last.to(self.add(scope, "intermediateThrowEvent", event, which=which))
        work = last.to(self.task(scope) if kind == "userTask" else self.add(scope, kind))
        if kind != "userTask":
            self.fill(work, self.pick([0, 0, 1, 1, 2]))
        if self.chance(0.4):
            work.marker = self.pick(["parallel", "sequential", "first", "loop"])
        events = [*WAITS, "error"] + ["error", *["escalation"] * 3] * (kind != "userTask")
        events = [self.pick(events) for _ in range(self.pick([0, 0, 1, 1, 2]))]
        events = list(dict.fromkeys(events)) + ["cancel"] * (kind == "transaction")
        merge = work.to(self.add(scope, "exclusiveGateway")) if events else work
        for event in events:
            caught = self.add(scope, "boundaryEvent", event, host=work)
            caught.interrupts = event in ("error", "cancel") or self.chance(0.5)
            work.boundaries.append(caught)
            if work.inner and event in ("error", "escalation") and self.chance(0.7):
                end = self.random.choice([each for each in work.inner if each.tag == "endEvent"])
                end.event, end.which = event, caught.which or CODES[0]  # so that it may come
            after = caught.to(self.task(scope))
            if caught.interrupts if joined else self.chance(0.5):
                after.to(merge)
            else:
                after.to(self.add(scope, "endEvent"))
        return merge

    def xml(self, label, watched=()):
        """The `watched` activities get listeners for messages that never come."""
        named = [el("signal", name, name=name) for name in SIGNALS]
        for kind in ("error", "escalation"):
            named += [el(kind, f"{kind}_{code}", **{f"{kind}Code": code}) for code in CODES]
        calls = [each for each in self.elements.values() if each.tag == "callActivity"]
        called = [el("process", f"{call.id}_called", *map(xml, call.inner)) for call in calls]
        main = xml_in(self.process, watched) + idle_handler("process") * ("process" in watched)
        main = el("process", "process", main, name=label)
        return "".join([HEAD, *named, main, *called, "</definitions>"])


def definition(element):
    if element.event == "timer":
        return timer("timeDuration", f"PT{element.which}M")
    if element.event == "conditional":
        return on("conditional", "<condition>=hot</condition>")
    if element.which and element.event in ("signal", "error", "escalation"):
        prefix = "" if element.event == "signal" else f"{element.event}_"
        return on(element.event, **{f"{element.event}Ref": prefix + element.which})
    return on(element.event) if element.event else ""


def marker(element):
    if element.marker == "loop":
        return el("standardLoopCharacteristics", f"{element.id}_runs", loopMaximum=2)
    rules = "<loopCardinality>2</loopCardinality>"
    if element.marker == "first":
        rules += "<completionCondition>=numberOfCompletedInstances = 1</completionCondition>"
    in_turn = str(element.marker == "sequential").lower()
    return el("multiInstanceLoopCharacteristics", f"{element.id}_runs", rules, isSequential=in_turn)


def idle_handler(id):
    start = el("startEvent", f"{id}_idle_start", on("message"))
    return el("subProcess", f"{id}_idle_handler", start, triggeredByEvent="true")


def xml_in(scope, watched):
    return "".join(xml(each, watched) for each in scope.inner)


def xml(element, watched=()):
    """Write an element, with its flows and its compensation handler."""
    id, tag, attributes, beside = element.id, element.tag, {}, []
    inner = [definition(element), marker(element) if element.marker else ""]
    if tag == "callActivity":
        called = f'processId="{id}_called" propagateAllChildVariables="false"'
        inner.append(extended(f"<zeebe:calledElement {called}/>"))
    else:
        inner.append(xml_in(element, watched))
    if id in watched and tag in ("userTask", "subProcess", "callActivity"):
        beside.append(boundary(f"{id}_idle", id, on("message")))
        inner.append(idle_handler(id) * (tag == "subProcess"))
    if tag == "eventSubProcess":
        tag, attributes["triggeredByEvent"] = "subProcess", "true"
    elif tag == "boundaryEvent":
        attributes["attachedToRef"] = element.host.id
        attributes["cancelActivity"] = str(element.interrupts).lower()
    elif tag == "startEvent":
        attributes["isInterrupting"] = str(element.interrupts).lower()
    elif tag == "decision":
        tag = "exclusiveGateway"
    for target, when in element.targets.items():
        condition = f"={when}" if when in SWITCHES else ""
        beside.append(flow(id, target.id, condition, f"{id}_{target.id}"))
        if when == "default":
            attributes["default"] = f"{id}_{target.id}"
    if element.is_undone:
        beside.append(boundary(f"{id}_mark", id, on("compensate")))
        beside.append(el("association", f"{id}_link", sourceRef=f"{id}_mark", targetRef=f"{id}_un"))
        beside.append(el("userTask", f"{id}_un", isForCompensation="true"))
    return el(tag, id, *inner, **attributes) + "".join(beside)
