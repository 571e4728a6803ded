"""Decides whether a case fits another version of its spec, and moves it there."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from kgwf.case import parts
from kgwf.case.earlier_work import EarlierWork
from kgwf.case.parts import ENABLED, Activity
from kgwf.case.rebinding import Counterparts, own_parts
from kgwf.case.state import Case
from kgwf.errors import ExpressionError
from kgwf.model import END, Net, Spec, Task, Variable
from kgwf.net.choices import Splits
from kgwf.net.steps import State, Steps
from kgwf.runtime.commands import relistening
from kgwf.runtime.commands.recalling import recall
from kgwf.runtime.evaluate.addressees import address
from kgwf.runtime.evaluate.data import JSON, fit
from kgwf.runtime.flow import starting
from kgwf.runtime.flow.cancelling import cancel, remove_tokens
from kgwf.runtime.flow.firing import fire
from kgwf.runtime.flow.retiming import Retiming, retiming
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.values import NULL, Iri, Json, Value

_STATES_SEARCHED = 5_000


def misfit(case: Case, spec: Spec, renames: Mapping[str, str]) -> str | None:
    """Return the reason why the case cannot migrate, or None if it can."""
    if case.spec.name != spec.name:
        return f"it is a case of '{case.spec.name}'"
    if case.spec.node == spec.node:
        return "it is on that version already"
    if case.status not in (parts.RUNNING, parts.SCHEDULED):
        return f"it is {parts.word(case.status)}"
    if any(a.net and "runs" in a.facts and not a.task.calls for a in case.activities.values()):
        return "a worklet is running in it; migrate it when that has ended"
    reasons = "; ".join(dict.fromkeys(_misfits(case, Counterparts(spec, renames))))
    remedy = "; if a node has a new name, give that with `rename`" * (" has no " in reasons)
    return reasons + remedy or None


def with_derived(old: Spec, new: Spec, renames: Mapping[str, str]) -> dict[str, str]:
    """Let a renaming of `a` cover `a.b` too, which is how the nodes around a BPMN element go."""
    before, after = names_in(old), names_in(new)
    derived = {
        name: to + name.removeprefix(stem)
        for stem, to in sorted(renames.items())
        for name in sorted(before - after)
        if name.startswith(f"{stem}.") and to + name.removeprefix(stem) in after
    }
    return derived | dict(renames)


def names_in(spec: Spec) -> set[str]:
    """Return the names of the nets, tasks and conditions."""
    return {name for net in spec.nets.values() for name in (net.name, *net.tasks, *net.places)}


def _misfits(case: Case, find: Counterparts) -> Iterator[str]:
    enclosures = relistening.enclosures(case, find)
    yield from relistening.misfits(case, find, enclosures)
    ending = {id for id, enclosure in enclosures.items() if enclosure is None}
    find = find.through(case, enclosures)
    for part in own_parts(case):
        if part.id in ending:
            continue
        if part.task and not _can_be_dropped(part) and not _alike(part.task, find):
            lacks = "has no task" if find.task(part.task) is None else "changes the kind of"
            yield f"the new version {lacks} '{find.name(part.task.name)}', which is in use"
        elif isinstance(part, Activity) and part.task and (task := find.task(part.task)):
            yield from _local_misfits(part, task)
    for scope in case.activities.values():
        old = scope.net or (case.spec.root if scope is case.root else None)
        if old is None or scope.home is not case.root or scope.id in ending:
            continue
        new = find.net(old.name)
        if new is None:
            yield f"the new version has no net '{old.name}', which is running"
            continue
        marking: Counter[str] = Counter()
        kept = scope.marking.keys() - relistening.unheard(scope, find)
        tokens = {place: count for place, count in scope.marking.items() if place in kept}
        for place, count in tokens.items():
            if counterpart := find.place(old, place):
                marking[counterpart.name] += count
            else:
                yield f"the token in '{place}' has no place in the new version"
        in_use = {a.task.name for a in scope.by_task.values() if not _can_be_dropped(a)}
        busy = list(map(find.name, in_use))
        if len(set(busy)) < len(busy):
            yield "two busy tasks would get the same name"
        whole = marking.total() == sum(tokens.values()) and new.tasks.keys() >= set(busy)
        if (
            scope.net
            and whole
            and not new.endless
            and not _can_end(new, State.of(marking, set(busy)))
        ):
            yield f"from where it stands, the new version of '{new.name}' can never end"
        yield from _variable_misfits(case, scope, old, new)


@lru_cache(maxsize=256)  # most of a workflow's cases stand in a few states
def _can_end(net: Net, start: State) -> bool:
    """Whether the net can reach its end from this marking, with guards ignored.

    If the search is cut short, the answer is yes.
    """
    steps = Steps(net)
    splits, seen, waiting = Splits(steps, None), {start}, [start]
    while waiting and len(seen) < _STATES_SEARCHED:
        state = waiting.pop()
        marking, busy = state.marking, frozenset(state.busy)
        if END in marking:
            return True
        eager, ready = steps.ready(marking, busy)
        for task in [eager] if eager else ready:
            choices, complete = splits.of(task, state.places + state.busy)
            if not complete:
                return True
            following = set(steps.take(task, marking, busy, choices)) - seen
            seen |= following
            waiting += sorted(following)
    return bool(waiting)


def _variable_misfits(case: Case, scope: Activity, old: Net, new: Net) -> Iterator[str]:
    for name, variable in new.variables.items():
        held = (case.root if variable.shared else scope).data
        if name in held and _is_retyped(held[name], old.variables.get(name), variable):
            yield f"the variable '{name}' has a value, and changes its type"
        if name not in held and variable.required and variable.default is None:
            yield f"the new version requires '{name}', which is unset"


def _local_misfits(activity: Activity, new: Task) -> Iterator[str]:
    for name, variable in new.variables.items():
        old = activity.task.variables.get(name)
        if name in activity.data and _is_retyped(activity.data[name], old, variable):
            yield f"the variable '{name}' of '{new.name}' has a value, and changes its type"


def _is_retyped(value: Value, old: Variable | None, new: Variable) -> bool:
    """Whether a variable changes its type, or cannot hold an undeclared value as it is."""
    if old:
        return old.type != new.type
    try:
        return not (new.type == JSON or value is NULL or fit(value, new) == value)
    except ValueError:
        return True


def _can_be_dropped(part: parts.Part) -> bool:
    """Whether a part may be dropped when the new version lacks its task.

    An enabled activity may, since it holds no token.
    """
    return isinstance(part, Activity) and any(
        not activity.is_busy and activity.in_flow for activity in part.lineage()
    )


def _alike(old: Task, find: Counterparts) -> bool:
    new = find.task(old)
    subnet = old.calls or (old.subnet and find.name(old.subnet))  # a call keeps its workflow
    return new is not None and (
        old.routing,
        subnet,
        bool(old.for_each),
        old.compensates is None,
    ) == (
        new.routing,
        new.calls or new.subnet,
        bool(new.for_each),
        new.compensates is None,
    )


def migrate(
    step: Step, spec: Spec, renames: Mapping[str, str], earlier: Callable[[], EarlierWork]
) -> None:
    """Move the case to another version. Items keep their ids and deadlines."""
    case, old, find = step.case, step.case.spec, Counterparts(spec, renames)
    enclosures = relistening.enclosures(case, find)
    find = find.through(case, enclosures)
    nets = {scope: scope.net for scope in _own_scopes(case)}
    for scope in filter(step.is_live, nets):
        names = {find.name(a.task.name) for a in scope.by_task.values() if a.is_busy}
        for activity in [a for a in scope.by_task.values() if not a.is_busy]:
            if not _alike(activity.task, find) or find.name(activity.task.name) in names:
                cancel(step, activity, "the new version has no such task", withdrawn=True)
            else:
                names.add(find.name(activity.task.name))
        remove_tokens(
            step, scope, relistening.unheard(scope, find), "the new version has no such task"
        )
    step.touched.clear()
    timings = {
        activity: retiming(activity, new, case.spec, spec)
        for activity in own_parts(case)
        if isinstance(activity, Activity) and activity.task and (new := find.task(activity.task))
        if enclosures.get(activity.id, True)
    }
    moved = {timer.id: to for timing in timings.values() for timer, to in timing.moved.items()}
    facts = step.by_actor(
        {
            "version": Iri(spec.node),
            "renames": Json.of(dict(renames)) if renames else None,
            "retimed": Json.of(moved) if moved else None,
            "enclosures": Json.of(enclosures) if enclosures else None,
        }
    )
    step.emit("CaseMigrated", case.root, facts)
    recall(step, old, Counterparts(spec, renames), earlier)
    for scope in _own_scopes(case):
        relistening.listen(step, scope, nets.get(scope), find)
    for activity in list(case.activities.values()):
        if activity.net:
            step.touch(activity, activity.net.tasks)
        if activity in timings and step.is_live(activity) and "queued" not in activity.facts:
            _begin_new_waits(step, activity, timings[activity])
            if step.is_live(activity):
                _ask_again(step, activity)


def _own_scopes(case: Case) -> list[Activity]:
    return [each for each in case.activities.values() if each.net and each.home is case.root]


def _ask_again(step: Step, activity: Activity) -> None:
    """Ask the new version whom an item is for, and whether a group's instances go on."""
    if "instances" in activity.facts:
        step.touch(activity)
    elif activity.kind == "item" and activity.is_item and activity.status != parts.STALLED:
        try:
            address(step, activity)
        except ExpressionError as error:
            if not activity.having(parts.INCIDENT):
                open_incident(step, activity, "expression", "prepare", str(error))
            step.postponed = False


def _begin_new_waits(step: Step, activity: Activity, timing: Retiming) -> None:
    """Begin the waits that the new version adds, and repeat none that the activity has had."""
    task, waits = activity.task, activity.status in (ENABLED, parts.STARTED)
    if task.routing and activity.status != ENABLED:
        return
    if incidents := activity.having(parts.INCIDENT):
        # Retrying a "prepare" incident sets the timers, and a "route" incident needs none.
        if timing.gains and all(each.facts["stage"] == "work" for each in incidents):
            starting.add_timers(step, activity, timing.had)
    elif activity.status == ENABLED and task.eager and activity.is_busy:
        fire(step, activity)
    elif activity.status == ENABLED and task.eager:
        cancel(step, activity, "the new version does not wait here", withdrawn=True)
    elif waits and (starting.must_listen(activity) or timing.gains):
        starting.prepare(step, activity, () if "pending" in activity.facts else timing.had)
