"""Carries out the actions that exception rules conclude, in order, waiting for each worklet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kgwf import limits
from kgwf.case import parts
from kgwf.case.events import Event, Writes
from kgwf.case.parts import ENABLED, INCIDENT, STALLED, Activity
from kgwf.errors import ConflictError, KgwfError
from kgwf.names import EventFacts, EventType
from kgwf.rules.verdict import Action
from kgwf.runtime.commands import cases, items, repairs
from kgwf.runtime.evaluate import data, worklets
from kgwf.runtime.flow import cancelling, failures, starting
from kgwf.runtime.flow.settle import settle
from kgwf.runtime.incidents import close_incidents
from kgwf.runtime.step import Step
from kgwf.values import Iri, Json

BY_RULE = "an exception rule said so"


@contextmanager
def _attempt(step: Step, activity: Activity) -> Iterator[None]:
    """Run an action with no actor, and record it as refused if the state forbids it."""
    commander, step.actor = step.actor, None
    try:
        yield
    except KgwfError as error:
        worklets.note_refusal(step, activity, str(error))
    finally:
        step.actor = commander


def act(step: Step, affected: Iri, actions: Sequence[Action], more: Writes) -> None:
    """Carry out the actions in order. `more` is what the rules saw besides the variables."""
    root = step.case.root
    for position, (verb, target) in enumerate(actions, 1):
        activity, rest = step.case.activities.get(affected), actions[position:]
        with _attempt(step, activity or root):
            if verb == "run":
                _run(step, affected, target, rest, more)
                return
            if target == "case":
                _on_case(step, verb)
            elif activity is None or activity is root:
                raise ConflictError(f"there is no open item to {verb}")
            else:
                if verb in ("complete", "restart") and Action("continue", "case") in rest:
                    _on_case(step, "continue")  # now, since a suspended case would refuse
                _on_item(step, activity, verb)
            settle(step)


def _run(step: Step, affected: Iri, name: str, rest: Sequence[Action], more: Writes) -> None:
    cases.expect(step, "given a worklet", parts.RUNNING, parts.SUSPENDED)
    spec, root = step.host.workflow(name), step.case.root
    seen = data.overlaid(
        worklets.seen_by_rules(step, step.case.activities.get(affected, root)), more
    )
    passed = {name: value for name, value in seen.items() if name in spec.root.variables}
    facts: EventFacts = {"handles": affected, "remaining": Json.of(rest)}
    caller = step.case.layout.adopt(spec)
    starting.enable(step, root, caller, passed, facts | {"version": Iri(spec.node)})


def after_worklet(step: Step, completed: Event) -> None:
    """Go on with the remaining actions once a worklet has completed.

    What its tasks wrote is copied back to the nearest variables of the same names.
    """
    facts = completed.facts
    affected = step.case.activities.get(facts["handles"], step.case.root)
    results = dict(completed.given)
    for holder in dict.fromkeys((affected, affected.scope, *worklets.homes(affected))):
        net = holder.net or holder.scope.net
        declared = {*(net.variables if net else ()), *(() if holder.net else _own(holder))}
        if back := {name: results.pop(name) for name in sorted(declared & results.keys())}:
            with _attempt(step, affected):
                cases.set_data(step, holder, back)
    act(step, facts["handles"], [Action(*each) for each in facts["remaining"].parse()], {})


def _own(activity: Activity) -> Sequence[str]:
    return [] if activity.kind == "case" else list(activity.task.variables)


def may_restart(activity: Activity) -> bool:
    return bool(activity.facts.get("restarts", 0) <= limits.RESTARTS)


def _check_restarts(activity: Activity) -> None:
    if not may_restart(activity):
        raise ConflictError(
            f"rules have restarted it {limits.RESTARTS} times; let them test ?restarts and give up"
        )


def _on_item(step: Step, item: Activity, verb: str) -> None:
    if verb == "suspend":
        if "suspended" not in item.facts and step.case.status == parts.SUSPENDED:
            step.emit("TaskSuspended", item, {"reason": BY_RULE})
        elif "suspended" not in item.facts:
            cases.suspend(step, item, BY_RULE)
        return
    if "suspended" in item.facts:
        cases.resume(step, item)
    if verb == "complete":
        items.skip(step, item, None, BY_RULE)
    elif verb == "cancel":
        items.cancel_item(step, item, BY_RULE)
    elif verb == "fail" and item.status != STALLED:
        items.check_workable(item)
        starting.take_tokens(step, item)
        step.emit("TaskFailed", item, {"errorCode": "Exception", "stalls": True})
        failures.escalate(step, item, "Exception", BY_RULE)
    elif verb == "restart":
        _restart(step, item)


def _restart(step: Step, item: Activity) -> None:
    _check_restarts(item)
    if incidents := item.having(INCIDENT):
        repairs.resolve(step, incidents[0], "retry")
    elif item.net:
        raise ConflictError(f"'{item.path}' runs a net, which cannot be restarted")
    elif item.kind == "item" and item.status != ENABLED:
        step.emit("TaskRestarted", item)
    if step.is_live(item) and not item.having(INCIDENT):
        starting.prepare(step, item)  # a timer that has run out is set again


def _on_case(step: Step, verb: str) -> None:
    root = step.case.root
    if verb == "end":
        if step.case.status == parts.RUNNING and not root.children:
            step.emit("CaseCompleted", root)
        return
    if verb == "suspend":
        if step.case.status != parts.SUSPENDED:
            cases.suspend(step, root, BY_RULE)
        return
    if step.case.status == parts.SUSPENDED:
        cases.resume(step, root)
    cases.expect(step, "changed by a rule", parts.RUNNING)
    if verb in ("cancel", "fail"):
        cases.cancel(step, f"an exception rule {'failed' if verb == 'fail' else 'cancelled'} it")
    elif verb in ("complete", "restart"):
        if verb == "restart":
            _check_restarts(root)
        cancelling.cancel_children(step, root, BY_RULE)
        close_incidents(step, root, "cancelled")
        type: EventType = "CaseCompleted" if verb == "complete" else "CaseRestarted"
        step.emit(type, root, {"reason": BY_RULE})
        step.touch(root, root.net.tasks if root.net else ())
