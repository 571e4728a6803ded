"""Moves a net instance on until it has to wait, ends, or is found stuck."""

from collections.abc import Mapping

from kgwf.case import scopes
from kgwf.case.apply import is_suspended
from kgwf.case.events import Writes
from kgwf.case.parts import DETACHED, ENABLED, INCIDENT, Activity, Part
from kgwf.errors import ExpressionError
from kgwf.model import END, START, Task
from kgwf.names import EventFacts
from kgwf.net.firing import FiringRule, rule_of
from kgwf.runtime.evaluate import data, worklets
from kgwf.runtime.evaluate.policies import seen_by_checks
from kgwf.runtime.flow import cancelling, routing
from kgwf.runtime.flow.cancelling import cancel, remove_tokens
from kgwf.runtime.flow.completing import complete
from kgwf.runtime.flow.firing import fire, runs_away
from kgwf.runtime.flow.joins import busy_tasks, deadlock
from kgwf.runtime.flow.starting import enable
from kgwf.runtime.incidents import close_incident, open_incident
from kgwf.runtime.step import PostponedError, Step
from kgwf.values import Iri


def advance(step: Step, scope: Activity, asked: set[str]) -> None:
    """Enable and fire what the net's marking allows.

    `asked` are the tasks whose input conditions have changed.
    """
    net = scope.running_net
    rule = rule_of(net)
    ends_at_once = net.termination != "implicit"
    while not (ends_at_once and END in scope.marking):
        for task in rule.listeners:  # they must wait before anything can be thrown at them
            if task.name in asked:
                _offer(step, scope, rule, task)
        if step.thrown:
            _tell_listeners(step)
            if scope.net is None or not step.is_live(scope):
                return
            asked |= step.touched.pop(scope, set())
        # A token anywhere before an OR-join may change its answer.
        for join in rule.or_joins:
            asked.add(join.name)
        if rule.eager.isdisjoint(asked) or not _fire_one(step, scope, rule, asked):
            break
        if scope.net is None or not step.is_live(scope):  # what it raised has ended this net
            return
        asked |= step.touched.pop(scope, set())
    else:
        _end(step, scope)
        return
    for name in sorted(asked, key=rule.rank.__getitem__):
        _offer(step, scope, rule, net.tasks[name])
    if not ends_at_once and _is_idle(scope) and not _unfinished(scope):
        if not _meet_condition(step, scope):
            _end(step, scope)
    elif not scope.by_task or step.case.incidents:
        _report_deadlock(step, scope)


def _tell_listeners(step: Step) -> None:
    """Give the case's own signals to its optional tasks, whose nets might end before the commit."""
    thrown, step.thrown = step.thrown, []
    for each in [a for a in step.case.activities.values() if a.facts.get("listening") in thrown]:
        waits = step.is_live(each) and each.kind == "routing" and each.status == ENABLED
        if waits and each.task.optional and not is_suspended(step.case, each):
            step.emit("SignalReceived", each, {"signalName": each.facts["listening"]})
            fire(step, each)


def _meet_condition(step: Step, scope: Activity) -> bool:
    """Fire an optional task whose wf:until holds, since its net would end before the commit."""
    for each in () if step.stale else scope.by_task.values():
        until = each.task.until
        if not (until and each.kind == "routing" and "watching" in each.facts):
            continue
        try:
            holds = until.holds(seen_by_checks(step, each, {}), step.world(scope))
        except (ExpressionError, PostponedError):
            continue
        if holds and not runs_away(step, scope, each.task):
            step.emit("ConditionMet", each)
            fire(step, each)
            step.touch(scope)
            return True
    return False


def _is_idle(scope: Activity) -> bool:
    """Whether the net has no activity but those of optional tasks that have not begun."""
    return all(each.task.optional and not each.is_busy for each in scope.by_task.values())


def _unfinished(scope: Activity) -> list[str]:
    """Return the conditions that hold a token for some task.

    A debt place does not count, since it says only that a token may come. Nor does the input of an
    optional task.
    """
    needless = rule_of(scope.running_net).needless
    return [name for name in scope.marking if name != END and name not in needless]


def _takes(scope: Activity, rule: FiringRule, task: Task) -> Mapping[str, int] | None:
    takes = rule.takes(task, scope.marking)
    if takes and task.join == "OR" and rule.held_by(task, scope.marking, busy_tasks(scope)):
        return None
    return takes


def _fire_one(step: Step, scope: Activity, rule: FiringRule, asked: set[str]) -> bool:
    tasks = scope.running_net.tasks
    eager = [name for name in asked if tasks[name].eager and name not in scope.by_task]
    if not eager:
        return False
    for name in sorted(eager, key=rule.rank.__getitem__):
        task = tasks[name]
        takes = _takes(scope, rule, task)
        if takes is None:
            if task.join != "OR":
                asked.discard(name)
            continue
        if not runs_away(step, scope, task) and task.plain:
            try:
                routing.route(step, scope, task, takes)
                return True
            except ExpressionError:
                pass  # it becomes an activity, on which the incident can hang
        elif task.absorbs:
            routing.route(step, scope, task, takes)
            return True
        fire(step, enable(step, scope, task))
        return True
    return False


def _offer(step: Step, scope: Activity, rule: FiringRule, task: Task) -> None:
    activity = scope.by_task.get(task.name)
    if activity is None and task.join != "OR" and not task.concurrent:
        if rule.takes(task, scope.marking) is not None:
            enable(step, scope, task)
        return
    while task.concurrent and activity is None and _takes(scope, rule, task) is not None:
        enable(step, scope, task)
    busy = activity is not None and activity.status != ENABLED
    enabled = not busy and _takes(scope, rule, task) is not None
    if task.join == "OR":
        held = not (busy or enabled) and rule.takes(task, scope.marking) is not None
        if held != (("holdsBack", task.name) in scope.marks):
            step.emit("JoinHeld" if held else "JoinReleased", scope, {"router": Iri(task.iri)})
    if enabled and activity is None:
        enable(step, scope, task)
    elif activity and not (busy or enabled):
        cancel(step, activity, "it was no longer enabled", withdrawn=True)


def _deadlock(scope: Activity) -> Part | None:
    return next((i for i in scope.having(INCIDENT) if i.facts["cause"] == "deadlock"), None)


def _report_deadlock(step: Step, scope: Activity) -> None:
    incident = _deadlock(scope)
    if scope.by_task and incident:
        close_incident(step, incident, "the net moves again")
    elif not scope.by_task and not incident:
        open_incident(step, scope, "deadlock", "net", deadlock(scope))


def _end(step: Step, scope: Activity) -> None:
    net = scope.running_net
    reason = f"the net '{net.name}' ended"
    left = [c for c in scope.children.values() if c.status != DETACHED and "handles" not in c.facts]
    tokens = [place for place in scope.marking if place != END]
    remains = [child.task.name for child in left if child.status != ENABLED] + _unfinished(scope)
    for child in left:
        cancel(step, child, reason)
    remove_tokens(step, scope, tokens, reason)
    step.touched.pop(scope, None)
    if scope.children:  # instances that were left to finish, or an exception's worklet
        return
    facts: EventFacts = {"leftover": ", ".join(sorted(remains))} if remains else {}
    if scope is step.case.root:
        if incident := _deadlock(scope):
            close_incident(step, incident, "completed")
        step.emit("EndReached" if worklets.checks_end(step) else "CaseCompleted", scope, facts)
        return
    values, outputs = scopes.visible(step.case, scope), {}
    try:
        task = scope.task
        public = (n for n in values if n not in net.internal)
        returned = [n for n in public if not scopes.is_passed(task, n)] if task.returns_all else ()
        for name in returned or task.outputs:
            if name in values:
                with data.explained(f"the output '{name}'"):
                    variable = scopes.declaration(step.case, scope.task, name)
                    outputs[name] = data.fit(values[name], variable) if variable else values[name]
    except ExpressionError as error:
        if not scope.having(INCIDENT):
            open_incident(step, scope, "expression", "net", str(error))
        return
    complete(step, scope, outputs, facts)


def begin_case(step: Step, facts: EventFacts | None = None, values: Writes | None = None) -> None:
    step.emit("CaseLaunched", step.case.root, facts, values or {})
    cancelling.tokens_moved(step, step.case.root, {START: 1}, "")
