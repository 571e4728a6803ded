"""Defines a compiled spec: nets in which every condition is explicit.

Nothing here changes once built. `iri` is always the IRI that the author wrote, and `node` the one
scoped to the spec's version. Within a net, tasks and places go by name.
"""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Literal

from kgwf.expressions.base import Expression, Update
from kgwf.expressions.graphs import Select
from kgwf.names import LaunchedOn
from kgwf.values import Duration, Value

START = "(start)"
END = "(end)"
# The names that wf:counters offers, as BPMN and as Camunda 7 have them, with what each counts.
COUNTERS = {
    f"{start}Of{state}Instances": state
    for start in ("number", "nr")
    for state in ("", "Completed", "Active", "Terminated")
}
CHOICE = "choice"  # the output by which a person picks a flow

Gate = Literal["AND", "XOR", "OR"]
Moment = Literal["enabled", "started"]


@dataclass(frozen=True)
class Wording:
    """What people read of a variable, a task or a net. Texts go by language tag, or by ""."""

    labels: dict[str, str] = field(default_factory=dict)  # rdfs:label
    comments: dict[str, str] = field(default_factory=dict)  # rdfs:comment


@dataclass(frozen=True)
class Variable:
    name: str
    type: str  # the IRI of the datatype, or of rdfs:Resource
    default: Value | None = None
    required: bool = False
    shared: bool = False  # wf:shared: held by the case, and seen by all of its sub-nets
    label: str | None = None
    # Declared with wf:xmlText: takes XML Schema text, in which "0" is false and "" is unset.
    xml_text: bool = False
    options: tuple[tuple[str, str], ...] = ()  # of a task's `choice`: each wf:option and its label
    wording: Wording = field(default_factory=Wording, compare=False)
    order: Decimal = field(default=Decimal("Infinity"), compare=False)  # wf:order


@dataclass(frozen=True)
class Place:
    """A condition: written, implied between two tasks ("a → b"), START, END, or a debt."""

    name: str
    node: str
    iri: str | None = None  # None unless it was written
    label: str | None = None
    between: tuple[str, str] | None = None  # the two tasks of an implied condition
    # A partial join that fires without an input marks this place; the late token settles it.
    debt_of: str | None = None  # the name of that input


@dataclass(frozen=True)
class Flow:
    place: str  # gets the token
    target: str  # the IRI that the author pointed to: a task, a condition or wf:end
    guard: Expression | None = None
    default: bool = False  # wf:otherwise
    option: str | None = None  # wf:option: it is taken if the output CHOICE has this value


@dataclass(frozen=True)
class ForEach:
    """wf:forEach. The elements come from exactly one of `source`, `count` and `elements`."""

    source: str | None = None  # wf:in: a JSON list variable
    count: int | None = None  # wf:count: the elements are 1 to n
    elements: Expression | None = None  # wf:value: gives a JSON list, or a count
    name: str | None = None  # wf:as; has the type of a task or sub-net variable so named, if any
    # wf:collect "name", or wf:collect [ wf:value "expr" ] over the instance's data and outputs
    collect: str | Expression | None = None
    into: str | None = None  # wf:into: a JSON variable of the task, else of the net
    minimum: int | Expression | None = None  # wf:minimum
    maximum: int | Expression | None = None  # wf:maximum
    threshold: int | Expression | None = None  # wf:threshold; 0 waits for none
    finish_rest: bool = False  # wf:rest wf:Finished, not wf:Cancelled
    completion_order: bool = False  # wf:resultOrder wf:CompletionOrder, not wf:ElementOrder
    fail_fast: bool = False  # wf:failFast: one failure cancels the rest
    dynamic: bool = True  # wf:dynamic: instances may be added while others run
    # wf:from wf:Started: as in YAWL, one item stands for the task until it is started
    created: Moment = "enabled"
    complete_when: Expression | None = None  # wf:completeWhen: asked after each instance
    sequential: bool = False  # wf:sequential: one instance at a time
    counters: bool = False  # wf:counters: wf:completeWhen may read the numbers of instances
    # The names under which an instance sees its place, with the first's: wf:position 1, wf:offset 0
    numbering: tuple[tuple[str, int], ...] = ()

    @property
    def names(self) -> list[str]:
        """The names under which each instance has a value of its own: its element and its place."""
        return [name for name in (self.name, *dict(self.numbering)) if name]

    def gives(self, name: str) -> bool:
        return name in self.names


@dataclass(frozen=True)
class Calendar:
    region: str | None = None  # wf:region
    time_zone: str = "UTC"  # wf:timeZone
    closed: frozenset[date] = frozenset()  # wf:closedOn
    hours: tuple[time, time] | None = None  # wf:opens, wf:closes


@dataclass(frozen=True)
class Timer:
    """A timer of a task, from wf:timer or wf:reminder."""

    when: Duration | datetime | date | Expression  # wf:after, wf:at, or wf:value giving either
    start: Moment = "enabled"  # wf:from
    calendar: Calendar | None = None
    on_expiry: Flow | None = None  # None: wf:continue, a delay, or a reminder
    every: Duration | None = None  # wf:every: a reminder repeats
    # wf:asWritten. Without it, the days of a computed xsd:duration are 24 open hours each.
    as_written: bool = False


@dataclass(frozen=True)
class Awaits:
    message: str  # empty where it is a signal
    key: Expression | None = None
    signal: str | None = None
    by_case: bool = False  # wf:byCase: the case's id is a key too
    payload: str | None = None  # wf:payload: the output that gets all of the message's data


@dataclass(frozen=True)
class Start:
    """One wf:launchOn, or the schedule of a timer."""

    kind: LaunchedOn
    text: str  # the schedule, the name of the message or signal, or the query
    time_zone: str = "UTC"
    catch_up: bool = False
    select: Select | None = field(default=None, compare=False)
    into: str | None = None  # wf:into: the variable that gets `text`
    payload: str | None = None  # wf:payload: the variable that gets all of the message's data


@dataclass(frozen=True)
class Retry:
    attempts: int = 3
    delay: timedelta = timedelta(seconds=1)
    factor: float = 2.0
    cap: timedelta | None = None  # wf:maxDelay
    jitter: float = 0.0  # wf:jitter: up to this share of each delay is taken off at random
    unless_caught: bool = False  # wf:unlessCaught


@dataclass(frozen=True)
class Breaker:
    """The settings of a circuit breaker, from wf:breaker."""

    failures: int  # wf:failures
    reset: timedelta  # wf:resetAfter


@dataclass(frozen=True)
class ErrorRoute:
    code: str | None  # None catches every code
    flow: Flow
    code_into: str | None = field(default=None, kw_only=True)  # wf:codeInto
    message_into: str | None = field(default=None, kw_only=True)  # wf:messageInto


@dataclass(frozen=True)
class EscalationRoute(ErrorRoute):
    interrupts: bool = False


@dataclass(frozen=True)
class Recruit:
    """A participant who is made for one case, from wf:recruit."""

    name: Expression | None  # wf:value; without it, one is made of the case's id
    roles: frozenset[str]  # wf:hasRole


@dataclass(frozen=True)
class Staffing:
    """Who may do a task, and how its items reach them."""

    roles: frozenset[str] = frozenset()  # wf:role: one of these, or
    people: frozenset[str] = frozenset()  # wf:participant: one of these names
    needs: tuple[tuple[str, int], ...] = ()  # wf:needs: capabilities, with their lowest levels
    eligible: Expression | None = None  # wf:eligible, which also sees ?actor
    not_by: frozenset[str] = frozenset()  # wf:notBy: the IRIs of tasks
    same_as: str | None = None  # wf:sameActorAs
    allocation: str | None = None  # wf:allocation, by its local name; None offers it to all
    starts_on_allocation: bool = False  # wf:starts wf:OnAllocation
    starts_at: Timer | None = None  # wf:starts [ … ]
    recruit: Recruit | None = None  # made if no one qualifies
    max_reassignments: int | None = None  # wf:maxReassignments
    computed: tuple[Expression, ...] = ()  # wf:participant [ … ]: more names, item by item
    not_by_launcher: bool = False  # wf:notBy wf:Launcher
    binds_worklets: bool = False  # wf:bindsWorklets
    computed_roles: tuple[Expression, ...] = ()  # wf:role [ … ]: more roles, item by item

    @property
    def computes(self) -> bool:
        """Whether each item has its own addressees."""
        return bool(self.computed or self.computed_roles)


@dataclass(frozen=True)
class Check:
    """One check of a policy, as it applies to one task."""

    policy: str
    on: str  # wf:on: "Enabling", "Starting", "Completing" or "Routing"
    test: Expression | None  # wf:requires, or for routing wf:when
    hook: str | None
    reason: str | None
    target: str | None = None  # wf:to, for routing


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    iri: str
    node: str
    net: str  # the name of its net
    label: str | None = None
    wording: Wording = field(default_factory=Wording)
    routing: bool = False
    # True for an absorber, the AND-join that consumes a late token together with its debt. The
    # compiler makes it, and no drawing or report shows it.
    absorbs: bool = False

    preset: tuple[str, ...] = ()  # input places, in a fixed order
    join: Gate = "AND"
    quorum: int | None = None  # wf:quorum
    debts: tuple[str, ...] = ()  # of a partial join: a place for each of `preset`, in its order
    merges: int = 1  # wf:merges: tokens taken from each input that it uses
    flows: tuple[Flow, ...] = ()  # by wf:order, the default last; two may share a place
    split: Gate = "AND"
    threads: int = 1  # wf:threads: tokens put on each flow that it takes
    empties: tuple[str, ...] = ()  # wf:cancels, as places
    withdraws: tuple[str, ...] = ()  # wf:cancels, as tasks

    # Local variables. In its inputs, outputs and wf:set values one hides a net variable of the
    # same name; wf:set writes, and guards read, the net's.
    variables: dict[str, Variable] = field(default_factory=dict)
    inputs: tuple[str, ...] | None = None  # copied by name; None: every variable
    computed_inputs: dict[str, Expression] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    assignments: dict[str, Expression] = field(default_factory=dict)  # wf:set, all at once
    # wf:inOrder: the computed inputs and the assignments that begin to see those before them
    input_turns: frozenset[str] = frozenset()
    set_turns: frozenset[str] = frozenset()
    publishes: frozenset[str] | None = None  # wf:publishes: the only outputs that reach the net

    handler: str | None = None
    subnet: str | None = None  # the name of a net of the same spec
    for_each: ForEach | None = None
    timer: Timer | None = None
    reminders: tuple[Timer, ...] = ()
    awaits: Awaits | None = None
    throws: str | None = None  # wf:throws: the name of a signal
    retry: Retry | None = None
    breaker: Breaker | None = None
    attempt_timeout: timedelta | None = None  # wf:attemptTimeout
    error_routes: tuple[ErrorRoute, ...] = ()  # the one without a code last
    undo: str | None = None  # wf:undo: a task of the same net that has no places
    undo_order: int | None = None  # wf:order, on such a task
    # wf:compensates: firing undoes the work of these tasks. It is empty if it names the net, which
    # means all of them.
    compensates: tuple[str, ...] | None = None

    compensates_in: str | None = None  # the net of those tasks, if it is one around this task's
    nested_undo: bool = False  # wf:nestedUndo, on its workflow
    raises: str | Expression | None = None  # wf:raises: the code of an error
    error_message: str | Expression | None = None  # wf:errorMessage
    escalates: str | Expression | None = None  # wf:escalates: the code of an escalation
    launches: str | None = None  # wf:launches: the name of a workflow
    escalation_routes: tuple[EscalationRoute, ...] = ()  # the one without a code last

    concurrent: bool = False  # wf:concurrent: each token gets an activity, which takes it at once
    optional: bool = False  # wf:optional: its net does not wait for it
    structural: bool = False  # wf:structural: its OR-join looks only at the paths of the net
    undeclared: bool = False  # wf:undeclared, on its workflow
    calls: bool = False  # wf:calls: `subnet` names a workflow, which is looked up when it starts
    callee: Expression | None = None  # computes that name; `subnet` then has its text
    returns_all: bool = False  # its outputs are all the variables of the workflow that it calls

    staffing: Staffing | None = None
    priority: int | Expression = 0
    # Where the task's actor is recorded for another task's staffing: in its own net, or anywhere.
    remembered: Literal["net", "case"] | None = None
    remembered_in_worklets: bool = False  # and so are the actors of the worklets that run for it
    until: Expression | None = None  # wf:until
    update: Update | None = None  # wf:update. A wf:select is among the assignments.
    commits: str | None = None  # wf:commits: the name of a variable that holds a change set
    graph: str | None = None  # wf:graph: the knowledge graph that these two add to
    shape: str | None = None  # wf:shape, as N-Triples in which it is <urn:kgwf:shape>
    checks: tuple[Check, ...] = ()
    rules: dict[str, str] = field(default_factory=dict)  # see Spec.rules

    def gives(self, name: str) -> bool:
        """Whether the task may have an output of that name."""
        return self.undeclared or name in self.outputs

    @cached_property
    def eager(self) -> bool:
        """Whether the task fires as soon as it can, ahead of any that competes for its tokens."""
        if self.awaits or self.until:
            return False
        return not self.timer if self.routing else self.subnet is not None

    @property
    def plain(self) -> bool:
        """Whether the task is a routing task that can fire in one event."""
        return (
            self.routing
            and self.compensates is None
            and not (self.raises or self.escalates or self.launches)
            and not (self.for_each or self.undo or self.update or self.commits or self.throws)
        )


@dataclass(frozen=True)
class Region:
    """A cancellation region, from wf:Region.

    Its wf:member nodes mean what they would in wf:cancels.
    """

    empties: tuple[str, ...]
    withdraws: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Net:
    name: str
    iri: str
    node: str
    places: dict[str, Place]
    tasks: dict[str, Task]  # in a fixed order, which breaks ties: absorbers, then from the start
    # The net's own variables, and the workflow's shared ones unless the net has one of that name.
    variables: dict[str, Variable] = field(default_factory=dict)
    regions: dict[str, Region] = field(default_factory=dict)
    # wf:termination. wf:Implicit: ends when nothing is left to do, and a task needs no outgoing
    # flow. wf:Explicit: as without it, but cancelling what remains is intended.
    termination: Literal["implicit", "explicit"] | None = None
    label: str | None = None
    undeclared: bool = False  # wf:undeclared, on its workflow
    nullable: bool = False  # wf:nullable, on its workflow
    internal: frozenset[str] = frozenset()  # wf:internal, on its workflow
    endless: bool = False  # wf:endless: it need not be able to end
    wording: Wording = field(default_factory=Wording)
    diagram: str | None = None  # wf:diagram, which spec/diagram.py reads

    @cached_property
    def shown_variables(self) -> dict[str, Variable]:
        return {name: each for name, each in self.variables.items() if name not in self.internal}


@dataclass(frozen=True, eq=False)
class Spec:
    """One version of one workflow, with every net that it calls."""

    name: str
    version: str  # 16 hex digits of the hash of its canonical content
    node: str  # vocab.SPEC + version, also the name of its graph
    nets: dict[str, Net]  # the workflow's own is nets[name]
    timeout: Duration | None = None  # wf:timeout: for work items without a timer
    recruits: tuple[Recruit, ...] = ()  # made when a case starts
    # The IRI of a rule tree's root, by what it decides: "Selection" for wf:rules, or the local
    # name of the wf:on of a wf:onException.
    rules: dict[str, str] = field(default_factory=dict)
    prefixes: dict[str, str] = field(default_factory=dict)  # those that its expressions use
    inputs: tuple[str, ...] | None = None  # wf:input: what a launch may give; None: any variable
    shape: str | None = None  # wf:shape, for its launch form, written as that of a task

    @cached_property
    def launch_variables(self) -> dict[str, Variable]:
        """The variables that a launch may give."""
        names = self.root.shown_variables if self.inputs is None else self.inputs
        return {name: self.root.variables[name] for name in names}

    starts: tuple[Start, ...] = ()  # wf:launchOn

    @property
    def root(self) -> Net:
        return self.nets[self.name]
