"""Lets rules handle an exception: their actions are taken in order, waiting for each worklet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from kgwf import limits
from kgwf.errors import ConflictError, KgwfError
from kgwf.rules.verdict import Action, Tree
from kgwf.runtime import (
    cancelling,
    cases,
    data,
    failures,
    items,
    parts,
    repairs,
    starting,
    worklets,
)
from kgwf.runtime.events import Event
from kgwf.runtime.incidents import close_incidents
from kgwf.runtime.parts import ENABLED, INCIDENT, STALLED, Activity
from kgwf.runtime.settle import settle
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json, Value

_KINDS = {
    "CaseLaunched": "Before",
    "TaskEnabled": "Before",
    "TaskVetoed": "Violation",
    "CaseSuspended": "Suspension",
    "TaskSuspended": "Suspension",
    "TaskUnstaffed": "NoResource",
}
_HANDOVERS = ("TaskReleased", "TaskDelegated", "TaskReassigned")
_BY_RULE = "an exception rule said so"


def trees(step: Step, activity: Activity, kind: str) -> list[Tree]:
    """Its task's, and then the workflow's."""
    if not step.host.rules.any or "handles" in activity.facts:
        return []
    own = worklets.tree_for(step, activity.task, kind) if activity.kind != "case" else None
    general = activity.kind == "case" or kind not in ("Before", "After")
    shared = step.host.rules.tree_for(step.case.spec, None, kind) if general else None
    return [tree for tree in (own, shared) if tree]


def react(step: Step, event: Event) -> None:
    """Raise the exception that an event stands for, or go on after the worklet of one."""
    activity = step.case.activities.get(event.subject)
    facts = event.facts
    if event.type == "ActivityCompleted" and "remaining" in facts:
        _after_worklet(step, event)
    elif event.type == "TaskCompleted" and event.task:
        tree = worklets.tree_for(step, event.task, "After")
        if tree and step.case.status == parts.RUNNING:
            _consult(
                step, step.case.root, "After", tree, {"task": event.task.name, **_given(event)}
            )
    elif activity is None or facts.get("reason") == _BY_RULE:
        return
    elif event.type in _KINDS:
        handle(step, activity, _KINDS[event.type])
    elif event.type == "IncidentOpened" and facts["cause"] == "failure":
        handle(step, activity, "Failure", {"code": facts["errorCode"]})
    elif event.type in _HANDOVERS and (staffing := activity.task.staffing):
        most = staffing.max_reassignments
        if most is not None and activity.facts["reassignments"] > most:
            handle(step, activity, "Reassignments")


def _given(event: Event) -> dict[str, Value]:
    return {name: value for name, value in event.given.items() if value is not None}


def trigger(step: Step, activity: Activity, name: str) -> None:
    cases.expect(step, "triggered", parts.RUNNING, parts.SUSPENDED)
    if not trees(step, activity, "Trigger"):
        raise ConflictError(
            f"'{activity.path or step.case.spec.name}' has no rules for triggers; "
            "give it `wf:onException [ wf:on wf:Trigger ; wf:rules … ]`"
        )
    step.emit("ExceptionRaised", activity, step.by_actor(exception=name))
    handle(step, activity, "Trigger", {"trigger": name})


def handle(
    step: Step, activity: Activity, kind: str, more: Mapping[str, Value] | None = None
) -> bool:
    """Whether a rule had something to say."""
    seen: dict[str, Value] = {"task": activity.task.name if activity.path else "", **(more or {})}
    return any(_consult(step, activity, kind, tree, seen) for tree in trees(step, activity, kind))


def _consult(
    step: Step, activity: Activity, kind: str, tree: Tree, more: Mapping[str, Value]
) -> bool:
    step.firings = step.firings or Counter()
    step.firings[Iri(kind), activity.path] += 1
    try:
        if step.firings[Iri(kind), activity.path] > limits.EXCEPTIONS_PER_COMMAND:
            raise ConflictError(f"the rules '{tree.name}' keep raising their own exception")
        verdict, facts = worklets.consult(step, activity, tree, more)
    except KgwfError as error:
        _refused(step, activity, error)
        return False
    if verdict.actions:
        step.emit("RulesConsulted", activity, facts | {"exception": kind})
        _act(step, activity.id, verdict.actions)
    return bool(verdict.actions)


def _refused(step: Step, activity: Activity, error: KgwfError) -> None:
    step.postponed = False
    about = activity if step.is_live(activity) else step.case.root
    step.emit("ActionRefused", about, {"reason": str(error)})


def _act(step: Step, affected: Iri, actions: Sequence[Action]) -> None:
    commander, step.actor = step.actor, None
    try:
        for position, (verb, target) in enumerate(actions, 1):
            root = step.case.root
            activity = step.case.activities.get(affected)
            try:
                if verb == "run":
                    _run(step, activity or root, affected, target, actions[position:])
                    return
                if target == "case":
                    _on_case(step, verb)
                elif activity is None or activity is root:
                    raise ConflictError(f"there is no open item to {verb}")
                else:
                    _on_item(step, activity, verb)
            except KgwfError as error:
                _refused(step, activity or root, error)
            settle(step)
    finally:
        step.actor = commander


def _run(step: Step, activity: Activity, affected: Iri, name: str, rest: Sequence[Action]) -> None:
    cases.expect(step, "given a worklet", parts.RUNNING, parts.SUSPENDED)
    spec = step.host.workflow(name)
    seen = worklets.seen_by_rules(step, activity)
    passed = {name: value for name, value in seen.items() if name in spec.root.variables}
    facts: dict[str, Any] = {"handles": affected, "remaining": Json.of(rest)}
    caller = step.case.layout.adopt(spec)
    starting.enable(step, step.case.root, caller, passed, version=Iri(spec.node), **facts)


def _after_worklet(step: Step, event: Event) -> None:
    """What the worklet's tasks wrote goes back to the variables of the same names."""
    affected = step.case.activities.get(event.facts["handles"], step.case.root)
    scope = affected.scope
    if scope.net:
        declared = scope.net.variables
        try:
            with data.explained("a result of the worklet"):
                back = {
                    n: data.fit(v, declared[n]) for n, v in event.given.items() if n in declared
                }
            if back:
                step.emit("DataSet", scope, None, back)
        except KgwfError as error:
            _refused(step, affected, error)
    _act(step, event.facts["handles"], [Action(*each) for each in event.facts["remaining"].parse()])


def _on_item(step: Step, item: Activity, verb: str) -> None:
    if verb == "suspend":
        if "suspended" not in item.facts:
            cases.suspend(step, item, _BY_RULE)
        return
    if "suspended" in item.facts:
        cases.resume(step, item)
    if verb == "complete":
        items.skip(step, item, None, _BY_RULE)
    elif verb == "cancel":
        items.cancel_item(step, item, _BY_RULE)
    elif verb == "fail" and item.status != STALLED:
        starting.take_tokens(step, item)
        cancelling.cancel_children(step, item, _BY_RULE)
        step.emit("TaskFailed", item, {"errorCode": "Exception", "stalls": True})
        failures.escalate(step, item, "Exception", _BY_RULE)
    elif verb == "restart":
        _restart(step, item)


def _restart(step: Step, item: Activity) -> None:
    if incidents := item.having(INCIDENT):
        repairs.resolve(step, incidents[0], "retry")
        return
    items.check_workable(item)
    if item.status != ENABLED:
        step.emit("TaskRestarted", item)
    starting.prepare(step, item)  # a timer that has run out is set again


def _on_case(step: Step, verb: str) -> None:
    root = step.case.root
    if verb == "suspend":
        if step.case.status != parts.SUSPENDED:
            cases.suspend(step, root, _BY_RULE)
        return
    if step.case.status == parts.SUSPENDED:
        cases.resume(step, root)
    cases.expect(step, "changed by a rule", parts.RUNNING)
    if verb in ("cancel", "fail"):
        cases.cancel(step, f"an exception rule {'failed' if verb == 'fail' else 'cancelled'} it")
    elif verb in ("complete", "restart"):
        cancelling.cancel_children(step, root, _BY_RULE)
        close_incidents(step, root, "cancelled")
        step.emit(
            "CaseCompleted" if verb == "complete" else "CaseRestarted", root, {"reason": _BY_RULE}
        )
        step.touch(root, root.net.tasks if root.net else ())
