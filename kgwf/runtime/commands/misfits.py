"""Decides whether a case fits another version of its spec."""

from collections import Counter
from collections.abc import Iterator, Mapping

from kgwf.case import parts, scopes
from kgwf.case.parts import Activity
from kgwf.case.rebinding import NAMES, Counterparts, own_parts
from kgwf.case.state import Case
from kgwf.model import Net, Spec, Task, Variable
from kgwf.net.reachability import can_double, can_end, can_hold, waits
from kgwf.net.steps import State
from kgwf.runtime.commands import relistening
from kgwf.runtime.evaluate.data import JSON, fit
from kgwf.text import first_few
from kgwf.values import NULL, Value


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
        if part.task and not _can_be_dropped(part) and not is_alike(part.task, find):
            lacks = "has no task" if find.task(part.task) is None else "changes the kind of"
            yield f"the new version {lacks} '{find.name(part.task.name)}', which is in use"
        elif isinstance(part, Activity) and part.task and (task := find.task(part.task)):
            yield from _local_misfits(part, task)
            yield from _instance_misfits(part, task)
            if part.net and "runs" not in part.facts and (net := find.net(part.net.name)):
                yield from sorted(_input_misfits(case, part, task, net))
    yield from _undo_misfits(case, find)
    for scope in case.activities.values():
        old = scope.net or (case.spec.root if scope is case.root else None)
        if old is None or scope.home is not case.root or scope.id in ending:
            continue
        new = find.net(old.name)
        if new is None:
            yield f"the new version has no net '{old.name}', which is running"
            continue
        yield from _marking_misfits(scope, old, new, find)
        yield from _variable_misfits(case, scope, old, new)


def _marking_misfits(scope: Activity, old: Net, new: Net, find: Counterparts) -> Iterator[str]:
    marking: Counter[str] = Counter()
    kept = scope.marking.keys() - relistening.unheard(scope, find)
    tokens = {place: count for place, count in scope.marking.items() if place in kept}
    for place, count in tokens.items():
        if counterpart := find.place(old, place):
            marking[counterpart.name] += count
        else:
            yield f"the token in '{place}' has no place in the new version"
    in_use = {a.task.name for a in scope.by_task.values() if not _can_be_dropped(a)}
    busy = set(map(find.name, in_use))
    if len(busy) < len(in_use):
        yield "two busy tasks would get the same name"
    if not (scope.net and marking.total() == sum(tokens.values()) and new.tasks.keys() >= busy):
        return
    after = State.of(marking, busy)
    if not (new.endless or can_end(new, after)):
        yield f"from where it stands, the new version of '{new.name}' can never end"
    held = waits(new, after)
    if (
        sum(held.counts) + len(held.busy) > 1
        and not can_hold(new, held)
        and can_hold(old, waits(old, State.of(tokens, in_use)))  # or the search is no guide to it
        and can_double(new, after)
    ):
        where = first_few(f"'{name}'" for name in (*held.busy, *held.places))
        yield (
            f"it would be at {where} at once, which the new version of '{new.name}' never is, so "
            "what follows them could be done twice"
        )


def _variable_misfits(case: Case, scope: Activity, old: Net, new: Net) -> Iterator[str]:
    for name, variable in new.variables.items():
        held = (case.root if variable.shared else scope).data
        if name in held and _is_retyped(held[name], old.variables.get(name), variable):
            yield f"the variable '{name}' has a value, and changes its type"
        if name not in held and variable.required and variable.default is None:
            yield f"the new version requires '{name}', which is unset"
        was = old.variables.get(name)
        moves = scope is not case.root and was and was.shared != variable.shared
        if moves and scopes.visible(case, scope).get(name) != held.get(name):
            yield f"the variable '{name}' of '{scope.path}' has a value, and changes its wf:shared"


def _input_misfits(case: Case, scope: Activity, task: Task, net: Net) -> Iterator[str]:
    """Name the values that a running sub-net would have been given as it began."""
    old, around = scope.running_net, scopes.surroundings(case, scope)
    for name in {*net.variables, *task.computed_inputs}:
        if name in scope.data or scopes.is_passed(scope.task, name):
            continue
        variable = net.variables.get(name)
        is_new = variable is not None and not variable.shared and name not in old.variables
        copied = not net.undeclared and (task.inputs is None or name in task.inputs)
        differs = variable is not None and around.get(name) not in (None, variable.default)
        if name in task.computed_inputs or (is_new and copied and differs):
            yield f"'{scope.path}' has begun without '{name}', which the new version passes to it"


def _instance_misfits(group: Activity, new: Task) -> Iterator[str]:
    before, after = group.task.for_each, new.for_each
    if not (before and after and "instances" in group.facts):
        return
    if lacking := [name for name in after.names if not before.gives(name)]:
        yield f"the instances of '{group.path}' were made without '{lacking[0]}'"
    texts = {getattr(each.collect, "text", each.collect) for each in (before, after)}
    mends = any(child.having(parts.INCIDENT) for child in group.children.values())
    if after.collect and len(texts) > 1 and group.facts.get("finished") and not mends:
        yield f"'{group.path}' has results that its new wf:collect would not have given"


def _undo_misfits(case: Case, find: Counterparts) -> Iterator[str]:
    """Name completed work that a wf:compensates could no longer find by its task's name."""
    if any(task.compensates for net in find.spec.nets.values() for task in net.tasks.values()):
        kept = names_in(find.spec)
        gone = {name for name in names_in(case.spec) if find.name(name) not in kept}
        for record in case.undos.values():
            for name in filter(gone.__contains__, NAMES.findall(record.facts["path"])):
                yield f"the new version has no task '{name}', whose work may have to be undone"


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


def is_alike(old: Task, find: Counterparts) -> bool:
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
