"""Moves the parts of a case over to another version of its spec."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kgwf.case import enclosing, scopes
from kgwf.case.parts import TIMER, Activity, Part
from kgwf.case.spec_tables import layout_of, spec_node
from kgwf.case.state import Case
from kgwf.model import Net, Place, Spec, Task
from kgwf.values import Iri

NAMES = re.compile(r"(?<![^/])[^/\[]+")  # in a path such as "review/price[2]"


@dataclass
class Counterparts:
    """Finds in the new version what the old one had. `renames` maps old names to new ones."""

    spec: Spec
    renames: Mapping[str, str]
    moved: Mapping[Task, Task] = field(default_factory=dict)  # into an enclosure, or out of one

    def through(self, case: Case, enclosures: Mapping[Iri, Iri | None]) -> "Counterparts":
        """Follow the work that gains an enclosure, and that of each enclosure that ends."""
        moved = {}
        for id, enclosure in enclosures.items():
            activity = case.activities[id]
            new = self.task(activity.task)
            assert new is not None
            if enclosure:
                moved[activity.task] = self.spec.nets[new.subnet or ""].tasks[new.name]
            else:
                moved[activity.running_net.tasks[activity.task.name]] = new
        return replace(self, moved=moved)

    def name(self, old: str) -> str:
        return self.renames.get(old, old)

    def net(self, name: str) -> Net | None:
        return self.spec.nets.get(self.name(name))

    def task(self, old: Task) -> Task | None:
        if old in self.moved:
            return self.moved[old]
        net, name = self.net(old.net), self.name(old.name)
        if net and name in net.tasks:
            return net.tasks[name]
        # An undo task goes with its work, which may have moved into an enclosure or out of one.
        nets = self.spec.nets.values() if old.undeclared and not old.preset else ()
        namesakes = (net.tasks[name] for net in nets if name in net.tasks)
        return next((new for new in namesakes if new.iri == old.iri and not new.preset), None)

    def place(self, net: Net, name: str) -> Place | None:
        old, new = net.places[name], self.net(net.name)
        if new is None:
            return None
        if old.debt_of and name not in self.renames:
            owed = self.place(net, old.debt_of)
            return next((p for p in new.places.values() if owed and p.debt_of == owed.name), None)
        if not old.between or name in self.renames:
            return new.places.get(self.name(name))
        # A token between two tasks waits for the second, wherever that is now reached from.
        source, target = map(self.name, old.between)
        before = [p for p in new.places.values() if p.between and p.between[1] == target]
        same = [p for p in before if p.between == (source, target)]
        return (same or before)[0] if same or len(before) == 1 else None


def own_parts(case: Case) -> list[Part]:
    """List the parts that a migration moves. Those of a called workflow stay on its version."""

    def is_own(part: Part) -> bool:
        if isinstance(part, Activity):
            return part.scope.home is case.root
        return not part.task or spec_node(part.task.node) == case.spec.node

    return list(filter(is_own, case.parts()))


def rebind(
    case: Case,
    spec: Spec,
    renames: Mapping[str, str],
    timers: Mapping[str, int | None],
    enclosures: Mapping[Iri, Iri | None],
) -> None:
    """Point every part of the case to its counterpart in the new version.

    That each has one was checked before the event was emitted. `timers` has the new position of
    each reminder that moves, and None for a timer that ends. `enclosures` has the id of the one
    that an activity gains, and None for one that ends.
    """
    outer = Counterparts(spec, renames)
    find = outer.through(case, enclosures)
    gained = {id: outer.task(case.activities[id].task) for id in enclosures if enclosures[id]}
    for id in enclosures:
        if id not in gained:
            enclosing.release(case, case.activities[id])
    for timer, index in timers.items():
        if index is None:
            case.remove(case.timers[Iri(timer)])
        else:
            case.put(case.timers[Iri(timer)], "index", index)
    case.put(case.root, "spec", Iri(spec.node))
    case.put(case.root, "workflow", Iri(spec.root.iri))
    for part in own_parts(case):
        _revise(case, part, find)
    for part in own_parts(case):
        case.redraft(part)
        if part.task:
            part.task = find.task(part.task)
    for activity in case.activities.values():
        if activity.task:
            activity.locate()
        if activity.net and activity.home is case.root:
            _rebind_scope(activity, activity.net, find)
        elif activity is case.root:
            _rebind_data(activity, case.spec.root, spec.root)
    for id, task in gained.items():
        assert task is not None
        net = spec.nets[task.subnet or ""]
        made = enclosing.enclose(case, case.activities[id], Iri(enclosures[id]), task, net)
        made.data |= scopes.defaults(net.variables)
    if enclosures:
        enclosing.put_in_order(case)
    case.spec, case.layout = spec, layout_of(spec)
    called = {spec_node(part.task.node) for part in case.parts() if part.task}
    called |= {each.facts["runs"] for each in case.activities.values() if "runs" in each.facts}
    for node in called - {spec.node}:
        case.layout.adopt(case.specs(node))
    for activity in case.activities.values():
        case.put(activity, "readyFor", None)  # its handler may be gone


def _revise(case: Case, part: Part, find: Counterparts) -> None:
    """End the waits that the new version has dropped, and rename the path of an undo record."""
    if "path" in part.facts:
        case.put(part, "path", NAMES.sub(lambda name: find.name(name[0]), part.facts["path"]))
    if not (isinstance(part, Activity) and part.task and (new := find.task(part.task))):
        return
    old = part.task
    for timer in part.having(TIMER):  # for an event of format 1, which names no timers
        purpose = timer.facts["purpose"]
        if (purpose == "expiry" and old.timer and not new.timer) or (
            purpose == "reminder" and timer.facts["index"] > len(new.reminders)
        ):
            case.remove(timer)
    if old.awaits and _awaited(old) != _awaited(new):
        case.put(part, "awaiting", None)
        case.put(part, "address", None)
        case.put(part, "listening", None)
        case.put(part, "heldSignal", None)


def _awaited(task: Task) -> tuple[str, str | None] | None:
    awaits = task.awaits
    if awaits and awaits.signal:
        return "", awaits.signal
    return (awaits.message, awaits.key.text if awaits.key else None) if awaits else None


def _rebind_scope(scope: Activity, old: Net, find: Counterparts) -> None:
    new = scope.net = find.net(old.name)
    assert new is not None
    marking: dict[str, int] = {}
    for name, count in scope.marking.items():
        if place := find.place(old, name):
            marking[place.name] = marking.get(place.name, 0) + count
    scope.marking = marking
    marks = {(term, find.name(task)) for term, task in scope.marks if term != "holdsBack"}
    scope.marks = {mark for mark in marks if mark[1] in new.tasks}
    scope.by_task = {child.key: child for child in scope.by_task.values()}
    _rebind_data(scope, old, new)


def _rebind_data(scope: Activity, old: Net, new: Net) -> None:
    for name, variable in new.variables.items():
        held_here = scope.kind == "case" or not variable.shared
        if name not in old.variables and variable.default is not None and held_here:
            scope.data.setdefault(name, variable.default)
