"""Ends an activity's work and lets the flow go on."""

from kgwf.case import scopes
from kgwf.case.events import Writes
from kgwf.case.parts import Activity
from kgwf.errors import ExpressionError
from kgwf.names import EventFacts, EventType
from kgwf.runtime.evaluate import data, knowledge, policies, worklets
from kgwf.runtime.flow import escalations, failures, routing
from kgwf.runtime.flow.leaving import leave
from kgwf.runtime.flow.routing import Way
from kgwf.runtime.incidents import close_incidents, open_incident, postpone
from kgwf.runtime.step import Step
from kgwf.values import NULL, lexical


def complete(
    step: Step,
    activity: Activity,
    outputs: Writes,
    facts: EventFacts | None = None,
    *,
    type: EventType | None = None,
    way: Way | None = None,
) -> None:
    """End the activity's work and route the flow onwards.

    If an expression then fails, the outputs are kept and the activity stalls.
    """
    task = activity.task
    type = type or ("TaskCompleted" if activity.kind == "item" else "ActivityCompleted")
    facts = facts or {}
    if step.case.incidents:
        close_incidents(step, activity, "completed")
    is_certain = activity.plan.plain and task.split == "AND" and not task.assignments
    if is_certain and activity.in_flow and type == "TaskCompleted" and not step.host.rules.any:
        step.performer = facts.get("actor")  # nothing is evaluated, so nothing can hold it up
        leave(step, activity, type, facts, outputs, way or Way(task.flows))
        return
    done = type in ("TaskCompleted", "ActivityCompleted") and "reason" not in facts
    # After a stall, the command's actor is whoever resolves it, and not who did the work.
    performer = activity.facts.get("performer") if type == "FlowResumed" else facts.get("actor")
    stalls: EventFacts = {"stalls": True, "performer": performer} if performer else {"stalls": True}
    unchecked = (
        done and step.host.rules.any and not worklets.check_completion(step, activity, outputs)
    )
    if unchecked and activity.net:  # ending its net would drop the variables to check
        postpone(step, activity, "net")
        return
    undoable = task.undo and done and activity.kind != "instances"
    if unchecked:
        if undoable:
            _record_undo(step, activity, outputs)
        step.emit(type, activity, facts | stalls, outputs)
        postpone(step, activity, "check")
        return
    if "handles" in activity.facts:
        facts |= {fact: activity.facts[fact] for fact in ("handles", "remaining")}
    # What stalled as it was skipped, or as its timer ran out, has done no work on resuming either.
    works = way is None and (done or (type == "FlowResumed" and "reason" not in activity.facts))
    change = problem = code = message = passed = None
    step.performer = performer
    try:
        if activity.in_flow and way is None:
            way = _choose_way(step, activity, outputs, facts)
        elif activity.is_instance and works:
            facts |= _result(step, activity, outputs)
        if works and (thrown := task.raises or task.escalates):
            code = data.name_of(step, activity, thrown, "the code", outputs)
            message = _error_message(step, activity, outputs)
        if works and task.launches:
            passed = scopes.copied_inputs(step.case, activity) | data.computed_inputs(
                step, activity
            )
        if (task.update or task.commits) and works and activity.kind != "instances":
            seen = data.overlaid(
                data.as_completed(step, activity, outputs), way.assigned if way else {}
            )
            change = knowledge.proposed(step, activity, seen)
    except knowledge.RefusedError as refusal:
        _refuse(step, activity, type, facts, outputs, refusal)
        return
    except ExpressionError as error:
        problem = str(error)
    if undoable:
        _record_undo(step, activity, outputs)
    if problem is not None:
        step.emit(type, activity, facts | stalls, outputs)
        open_incident(step, activity, "expression", "route", problem)
        return
    if change:
        knowledge.record(step, activity, *change)
    if task.raises and code:
        step.emit(type, activity, facts | stalls, outputs)
        reason = f"'{activity.path}' raised the error '{code}'" + f": {message}" * bool(message)
        failures.escalate(step, activity, code, reason, "route", message=message)
        return
    leave(step, activity, type, facts, outputs, way)
    if task.throws and works:
        step.thrown.append(task.throws)
    if task.launches and passed is not None:
        step.launches.append((task.launches, passed))
    if code:
        escalations.throw(step, activity, code)


def _error_message(step: Step, activity: Activity, outputs: Writes) -> str | None:
    given = activity.task.error_message
    if given is None or isinstance(given, str):
        return given
    with data.explained("the error's message", given):
        value = data.evaluate(step, activity, given, outputs)
    return None if value is None or value is NULL else str(lexical(value))


def _refuse(
    step: Step,
    activity: Activity,
    type: EventType,
    facts: EventFacts,
    outputs: Writes,
    refusal: knowledge.RefusedError,
) -> None:
    """Fail an activity whose change the knowledge graph cannot take."""
    has_received = activity.task.awaits and not activity.facts.keys() & {"address", "listening"}
    if activity.kind == "item" and not has_received:
        failures.fail(step, activity, refusal.code, str(refusal), outputs)
        return
    # It has no work to do again, so a retry of its incident only tries the change again.
    step.emit(type, activity, facts | {"stalls": True}, outputs)
    reason = f"'{activity.path}' failed with '{refusal.code}': {refusal}"
    failures.escalate(step, activity, refusal.code, reason, "route")


def _choose_way(step: Step, activity: Activity, outputs: Writes, facts: EventFacts) -> Way:
    task = activity.task
    if task.split == "AND" and not task.assignments:
        return Way(task.flows)
    written = {n: v for n, v in outputs.items() if not scopes.stays_local(activity, n)}
    way = routing.choose_way(
        step, activity.scope, task, written, data.own_values(activity, outputs)
    )
    if task.checks and (chosen := policies.choose(step, activity, outputs, way.assigned)):
        facts["policyName"], way.flows = chosen
    return way


def _result(step: Step, instance: Activity, outputs: Writes) -> EventFacts:
    collect = instance.task.for_each.collect if instance.task.for_each else None
    if collect is None:
        return {}
    if isinstance(collect, str):
        with data.explained(f"the result '{collect}'"):
            return {"result": data.as_json(data.overlaid(instance.data, outputs).get(collect))}
    around = scopes.visible(step.case, instance.scope)
    values = {name: value for name, value in around.items() if name not in instance.task.variables}
    values |= scopes.defaults(instance.task.variables) | instance.data
    with data.explained("the result", collect):
        result = collect.evaluate(data.overlaid(values, outputs), step.world(instance.scope))
        return {"result": data.as_json(result)}


def _record_undo(step: Step, activity: Activity, outputs: Writes) -> None:
    seen = activity.data
    if activity.kind != "item":
        seen = scopes.copied_inputs(step.case, activity)
    step.emit("UndoRecorded", activity, {"record": step.new_id()}, set=data.overlaid(seen, outputs))
