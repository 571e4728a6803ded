"""Moves a case to another version of its spec, which `misfits` has found it to fit."""

from collections.abc import Mapping

from kgwf.case import parts
from kgwf.case.earlier_work import EarlierWork
from kgwf.case.parts import ENABLED, Activity
from kgwf.case.rebinding import Counterparts, own_parts
from kgwf.case.state import Case
from kgwf.errors import ExpressionError
from kgwf.model import Spec
from kgwf.runtime.commands import relistening
from kgwf.runtime.commands.misfits import is_alike
from kgwf.runtime.commands.recalling import recall
from kgwf.runtime.evaluate import staffing
from kgwf.runtime.evaluate.addressees import address
from kgwf.runtime.flow import starting
from kgwf.runtime.flow.cancelling import cancel, remove_tokens
from kgwf.runtime.flow.firing import fire
from kgwf.runtime.flow.retiming import Retiming, retiming
from kgwf.runtime.incidents import open_incident
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json


def migrate(
    step: Step, spec: Spec, renames: Mapping[str, str], earlier: EarlierWork | None
) -> None:
    """Move the case to another version. Items keep their ids and deadlines."""
    case, old, find = step.case, step.case.spec, Counterparts(spec, renames)
    enclosures = relistening.enclosures(case, find)
    find = find.through(case, enclosures)
    nets = {scope: scope.net for scope in _own_scopes(case)}
    for scope in filter(step.is_live, nets):
        names = {find.name(a.task.name) for a in scope.by_task.values() if a.is_busy}
        for activity in [a for a in scope.by_task.values() if not a.is_busy]:
            if not is_alike(activity.task, find) or find.name(activity.task.name) in names:
                cancel(step, activity, "the new version has no such task", withdrawn=True)
            else:
                names.add(find.name(activity.task.name))
        remove_tokens(
            step, scope, relistening.unheard(scope, find), "the new version has no such task"
        )
    step.touched.clear()
    held = [each for each in case.activities.values() if "holder" in each.facts]
    fitting = [item for item in held if not staffing.holder_objection(step, item)]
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
    if earlier:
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
    for item in filter(step.is_live, fitting):
        is_open = item.status in (ENABLED, parts.STARTED) and "lease" not in item.facts
        if is_open and (reason := staffing.holder_objection(step, item)):
            step.emit("TaskReleased", item, {"reason": f"in the new version, {reason}"})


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
