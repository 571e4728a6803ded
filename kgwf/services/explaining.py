"""Puts into words what a case and its activities are waiting for."""

from collections.abc import Iterator
from dataclasses import replace

from kgwf import limits
from kgwf.case import parts
from kgwf.case.parts import Activity, short
from kgwf.case.state import Case
from kgwf.core.core import Core, Transaction
from kgwf.core.finding import find_case
from kgwf.errors import ExpressionError
from kgwf.handlers import breakers
from kgwf.names import Purpose
from kgwf.runtime.commands import assigning
from kgwf.runtime.evaluate import data, knowledge, staffing
from kgwf.runtime.flow.joins import blocked_joins
from kgwf.runtime.step import Step
from kgwf.text import first_few, labelled, utc_text
from kgwf.views import Reason

_TIMERS: dict[Purpose, str] = {
    "launch": "the case is to be launched",
    "expiry": "the timer of '{}' runs out",
    "reminder": "a reminder of '{}' is due",
    "retry": "'{}' has failed, and is tried again",
    "lease": "the lease on '{}' runs out",
    "attempt": "the attempt at '{}' times out",
    "start": "'{}' is to be started",
}
_INTERRUPTED = "'{}' has lost its leader {} times, perhaps by crashing it, and is tried again"
_GOES_ON = "'{}' reads a change of the knowledge graph, and goes on"
# These stand in for the kinds of reason that may quote a case's data.
_DISCREET = {
    "incident": "An incident must be resolved.",
    "message": "It waits for a message.",
    "condition": "It waits for a condition to hold.",
}


def reasons(core: Core, case_id: str, *, discreet: bool = False) -> list[Reason]:
    """List what a case is waiting for. With `discreet`, no reason quotes the case's data."""
    with core.inspecting() as transaction:
        case = find_case(core, case_id)
        if case.status in parts.ENDED:
            return [Reason("ended", f"the case is {parts.word(case.status)}")]
        found = [
            Reason("incident", i.facts["reason"], i.parent.path or None, _item_id(i.parent))
            for i in case.incidents.values()
        ]
        if case.id in core.broken:
            found.append(Reason("incident", f"the engine passes it over: {core.broken[case.id]}"))
        if case.status == parts.SUSPENDED:
            found.append(Reason("suspended", "the case is suspended; `resume` lets it go on"))
        for activity in case.activities.values():
            for kind, message in _waits(transaction, case, activity, discreet):
                said = _with_label(message, activity)
                found.append(Reason(kind, said, activity.path or None, _item_id(activity)))
        for scope in case.activities.values():
            for task, message in blocked_joins(scope) if scope.net else ():
                found.append(Reason("join", message, f"{scope.path}/{task}".lstrip("/")))
    if discreet:
        return [replace(each, message=_DISCREET.get(each.kind, each.message)) for each in found]
    return found


def _with_label(message: str, activity: Activity) -> str:
    if not activity.task:
        return message
    task, label = activity.task, activity.task.label
    outer = activity.scope.scope.net
    if task.optional and outer and not label:  # it may wait for a boundary event
        event = outer.tasks.get(task.name.rpartition(".")[0])
        label = event.label if event else None
    return message.replace(f"'{activity.path}'", labelled(activity.path, label, "'"), 1)


def _item_id(activity: Activity) -> str | None:
    return short(activity.id) if activity.task else None


def _waits(
    transaction: Transaction, case: Case, activity: Activity, discreet: bool
) -> Iterator[tuple[str, str]]:
    facts, path = activity.facts, activity.path
    timers = activity.having(parts.TIMER)
    is_held_up = any(timer.facts["purpose"] == "retry" for timer in timers) or (
        activity.task and activity.task.handler and activity.having(parts.INCIDENT)
    )
    if "suspended" in facts:
        yield "suspended", f"'{path}' is suspended; `resume` lets it go on"
    if "address" in facts:
        message, _, key = facts["address"].partition("\n")
        yield (
            "message",
            f"'{path}' waits for the message '{message}'" + f" with the key '{key}'" * bool(key),
        )
    elif "listening" in facts:
        held = "; it has come, and is held" * ("heldSignal" in facts)
        yield "signal", f"'{path}' waits for the signal '{facts['listening']}'{held}"
    elif "watching" in facts and activity.task.until:
        yield "condition", f"'{path}' waits until this holds: {activity.task.until.text}"
    elif "worker" in facts:
        yield "handler", f"'{path}' is with the worker '{facts['worker']}'"
    elif "readyFor" in facts:
        yield "handler", _handler_wait(transaction, activity)
    elif "listed" in facts and not is_held_up:
        yield (
            "item",
            _person_wait(Step(case, transaction.core, 0, transaction.now), activity, discreet),
        )
    if "listed" in facts and activity.task.commits and not discreet:
        yield from _doomed(Step(case, transaction.core, 0, transaction.now), activity)
    if "instances" in facts and activity.status in (parts.ENABLED, parts.STARTED):
        yield from (("instances", wait) for wait in _group_waits(activity))
    for timer in timers:
        deadline = timer.facts["deadline"]
        overdue = "due" in timer.facts and deadline <= transaction.now
        late = "; that is past, and `run` or `kgwf work` will fire it" * overdue
        what = _TIMERS.get(timer.facts["purpose"], _GOES_ON).format(path)
        if timer.facts["purpose"] == "retry" and facts.get("interruptions", 0) > limits.LOST_LEASES:
            what = _INTERRUPTED.format(path, facts["interruptions"])
        yield "timer", f"{what} at {utc_text(deadline)}{late}"


def _doomed(step: Step, item: Activity) -> Iterator[tuple[str, str]]:
    """Say so if the knowledge graph, as it stands, would refuse an item's change."""
    try:
        knowledge.proposed(step, item, data.as_completed(step, item, {}))
    except knowledge.RefusedError as refusal:
        yield (
            "change",
            f"as things stand, '{item.path}' would fail with '{refusal.code}': {refusal}",
        )
    except ExpressionError:
        return  # its outputs may yet give what is missing


def _group_waits(group: Activity) -> Iterator[str]:
    each, path = group.task.for_each, group.path
    if each and each.complete_when:
        done = f"{group.facts.get('finished', 0):,} of {group.facts['instances']:,} instances"
        yield f"'{path}' has completed {done}, and ends once this holds: {each.complete_when.text}"
    if queued := [
        instance.path for instance in group.children.values() if "queued" in instance.facts
    ]:
        yield f"'{path}' runs one instance at a time; still to come: {first_few(queued)}"


def _person_wait(step: Step, item: Activity, discreet: bool) -> str:
    path, rules = item.path, item.task.staffing
    started = item.status != parts.ENABLED
    if holder := item.facts.get("holder"):
        name = step.host.actors.name(holder)
        held = "was started by" if started else "is held by"
        if reason := staffing.holder_objection(step, item):
            since = "" if discreet else f", as {reason}"
            return f"'{path}' {held} {name}, who may not do it now{since}; it can be reassigned"
        return f"'{path}' {held} {name}, and waits for them"
    if rules is None:
        return f"'{path}' is {parts.word(item.status)}, and waits for someone to complete it"
    if assigning.is_unstaffed(step, item):
        candidates = () if discreet else staffing.considered(step, item)  # objections quote data
        near = [w for w in candidates if not staffing.lacks(rules, w, item)][:3]
        but = "".join(f"; not {w.name}, as {staffing.objection(step, item, w)}" for w in near)
        return f"'{path}' is for {staffing.wanted(rules, item)}, and no one qualifies{but}"
    qualified = assigning.qualified(step, item)
    free = [w.name for w in qualified if staffing.is_free(step, w)]
    if qualified and not free:
        return f"'{path}' is queued until someone is free: {first_few([w.name for w in qualified])}"
    return f"'{path}' is offered to {first_few(free) or staffing.wanted(rules, item)}"


def _handler_wait(transaction: Transaction, item: Activity) -> str:
    task = item.task
    if task.breaker and breakers.room(transaction, task.iri) == 0:
        state = breakers.state(transaction, task.iri)
        return (
            f"'{item.path}' waits, as its circuit breaker is open after {state['failed']} failures "
            f"in a row; one trial is allowed from {utc_text(state['openUntil'])}"
        )
    if task.handler in transaction.core.handlers:
        return f"'{item.path}' is ready for its handler '{task.handler}'; `run` will call it"
    if (relay := transaction.core.relay) and task.handler:
        return f"'{item.path}' {relay.explain(task.handler)}"
    return (
        f"'{item.path}' waits for the handler '{task.handler}', which is not registered here; "
        "register it, let a worker lease the item, or complete it by hand"
    )
