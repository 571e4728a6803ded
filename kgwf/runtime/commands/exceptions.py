"""Finds the exceptions in what happens to a case, and lets its rules handle them."""

from collections import Counter

from kgwf import limits
from kgwf.case import parts
from kgwf.case.apply import is_suspended
from kgwf.case.events import Event, Writes
from kgwf.case.parts import Activity
from kgwf.errors import ConflictError
from kgwf.names import EventType
from kgwf.rules.tree import EXCEPTIONS
from kgwf.rules.verdict import Action, Tree
from kgwf.runtime.commands import cases, remedies
from kgwf.runtime.evaluate import worklets
from kgwf.runtime.incidents import RESUME, postpone
from kgwf.runtime.step import Step
from kgwf.values import Iri

_KINDS: dict[EventType, str] = {
    "CaseLaunched": "Before",
    "TaskEnabled": "Before",
    "TaskVetoed": "Violation",
    "CaseSuspended": "Suspension",
    "TaskSuspended": "Suspension",
    "TaskUnstaffed": "NoResource",
}
_RULES = "rules "
POSTPONED_RULES = RESUME + _RULES  # begins the purpose of a timer; the kind and its detail follow
_HANDOVERS: tuple[EventType, ...] = ("TaskReleased", "TaskDelegated", "TaskReassigned")


def trees(step: Step, activity: Activity, kind: str) -> list[Tree]:
    """Return the exception trees that apply: the task's, then those of the enclosing workflows.

    The search stops at a worklet that itself handles an exception.
    """
    if not step.host.rules.any or "handles" in activity.facts:
        return []
    if activity.kind == "case":
        found = [worklets.general_tree(step, activity, kind)]
    elif activity.task.routing:  # whose timer is a delay
        return []
    else:
        found = [worklets.tree_for(step, activity.task, kind)]
        if kind == "Before" and "runs" in activity.facts:
            found.append(worklets.general_tree(step, activity, kind))
        for home in worklets.homes(activity) if kind != "Before" else ():
            found.append(worklets.general_tree(step, home, kind))
            if "handles" in home.facts:
                break
    return list(dict.fromkeys(filter(None, found)))


def react(step: Step, event: Event) -> None:
    """Raise the exception that an event stands for, or go on with the handling of one."""
    root, facts = step.case.root, event.facts
    activity = step.case.activities.get(event.subject)
    if event.type == "ActivityCompleted" and "remaining" in facts:
        remedies.after_worklet(step, event)
    elif event.type == "RulesConsulted" and facts.get("exception") == "After":
        if "actions" in facts and activity is not root and _has_room(step, root, "After"):
            remedies.act(step, event.subject, _actions(event), event.set)
    elif event.type == "EndReached":
        _end(step, event)
    elif event.type == "CaseResumed" and not root.children:
        step.touch(root)  # it may have reached its end meanwhile
    elif activity is None or facts.get("reason") == remedies.BY_RULE:
        return
    elif event.type in _KINDS:
        handle(step, activity, _KINDS[event.type])
    elif event.type == "RulesConsulted" and "worklet" in facts:
        handle(step, activity, "Before")
    elif event.type == "IncidentOpened" and facts["cause"] == "failure":
        handle(step, activity, "Failure", {"code": facts["errorCode"]})
    elif event.type in _HANDOVERS and (staffing := activity.task.staffing):
        most = staffing.max_reassignments
        if most is not None and activity.facts.get("reassignments", 0) > most:
            handle(step, activity, "Reassignments")


def _end(step: Step, reached: Event) -> None:
    root = step.case.root
    if step.case.status != parts.RUNNING:
        return
    if any(
        timer.facts["purpose"].startswith(POSTPONED_RULES) for timer in root.having(parts.TIMER)
    ):
        return  # `handle_postponed` asks the net again
    if reached is not step.events[-1]:  # rules have acted since, so the net must be asked again
        if step.events[-1].type != "EndReached":
            step.touch(root)
        return
    tree = worklets.general_tree(step, root, "After")
    if tree and worklets.must_wait(step, root, [tree]):
        postpone(step, root, "net")
        return
    asks = tree is not None and _has_room(step, root, "After")
    consulted = worklets.ask_about(step, root, "After", tree) if tree and asks else None
    if consulted is None:
        step.emit("CaseCompleted", root, reached.facts)
        return
    actions = _actions(consulted)
    restarts = Action("restart", "case") in actions and remedies.may_restart(root)
    ending = [] if restarts else [Action("end", "case")]
    remedies.act(step, root.id, actions + ending, consulted.set)


def trigger(step: Step, activity: Activity, name: str) -> None:
    cases.expect(step, "triggered", parts.RUNNING, parts.SUSPENDED)
    if not trees(step, activity, "Trigger"):
        raise ConflictError(
            f"'{activity.path or step.case.spec.name}' has no rules for triggers; "
            "give it `wf:onException [ wf:on wf:Trigger ; wf:rules … ]`"
        )
    step.emit("ExceptionRaised", activity, step.by_actor({"exception": name}))
    handle(step, activity, "Trigger", {"trigger": name})


def handle(step: Step, activity: Activity, kind: str, more: Writes | None = None) -> bool:
    """Consult the exception rules and act on them.

    Return True if a rule concluded something, or if consulting them was postponed.
    """
    if step.case.status in parts.ENDED:
        return False
    found = trees(step, activity, kind)
    # Do not postpone for a suspended activity, since its timer would not fire.
    if worklets.must_wait(step, activity, found, more) and not is_suspended(step.case, activity):
        postpone(step, activity, _RULES + " ".join([kind, *map(str, (more or {}).values())]))
        return True
    for tree in found:
        if not _has_room(step, activity, kind):
            break
        if consulted := worklets.ask_about(step, activity, kind, tree, more):
            remedies.act(step, activity.id, _actions(consulted), consulted.set)
            return True
    return False


def handle_postponed(step: Step, activity: Activity, purpose: str) -> bool:
    """Handle a postponed exception. Return False for a timeout that no rule has handled."""
    kind, _, detail = purpose.removeprefix(POSTPONED_RULES).partition(" ")
    handled = handle(step, activity, kind, dict.fromkeys(EXCEPTIONS[kind], detail))
    if activity is step.case.root and step.case.status == parts.RUNNING:
        step.touch(activity)  # it may have reached its end meanwhile
    return handled or kind != "Timeout"


def _actions(consulted: Event) -> list[Action]:
    return [Action(*each) for each in consulted.facts["actions"].parse()]


def _has_room(step: Step, activity: Activity, kind: str) -> bool:
    step.firings = step.firings or Counter()
    step.firings[Iri(kind), activity.path] += 1
    excess = step.firings[Iri(kind), activity.path] - limits.EXCEPTIONS_PER_COMMAND
    if excess == 1:
        reason = (
            f"the rules for wf:{kind} keep raising their own exception, so they are passed over"
        )
        worklets.note_refusal(step, activity, reason)
    return excess <= 0
