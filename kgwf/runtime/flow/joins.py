"""Says why the joins of a net instance cannot fire. Of BPMN, it names the model's elements."""

import re
from collections.abc import Iterable

from kgwf.case.parts import Activity
from kgwf.model import END, START, Net, Task
from kgwf.net.firing import rule_of
from kgwf.text import first_few, shorten
from kgwf.vocab import BPMN

_GATEWAYS = {"AND": "parallel gateway", "OR": "inclusive gateway"}
# How the names of the nodes end that the BPMN reader puts after an element.
_ADDED = re.compile(r"\.(?:(?:never_to|after)_.+|begun|\d+|scripts\d+)$")


def busy_tasks(scope: Activity) -> list[str]:
    return [activity.task.name for activity in scope.by_task.values() if activity.is_busy]


def deadlock(scope: Activity) -> str:
    net = scope.running_net
    joins = "; ".join(reason for _, reason in blocked_joins(scope)) or "no token is left"
    if not _is_bpmn(net):
        return f"the net '{net.name}' is deadlocked: {joins}."
    kind, label = (
        ("process", net.label) if scope is scope.home else ("sub-process", scope.task.label)
    )
    return f"the {kind} {_labelled(net.name, label)} is deadlocked: {joins}."


def blocked_joins(scope: Activity) -> list[tuple[str, str]]:
    """Return each task that has a token before it but cannot fire, with the reason."""
    net, marking = scope.running_net, scope.marking
    rule = rule_of(net)
    waiting = {task.name for place in marking for task in rule.readers.get(place, ())}
    reasons = []
    for name in sorted(waiting - scope.by_task.keys(), key=rule.rank.__getitem__):
        task = net.tasks[name]
        present = [place for place in task.preset if place in marking]
        lacking = [place for place in task.preset if marking.get(place, 0) < task.merges]
        owed = [net.places[debt].debt_of or "" for debt in task.debts if debt in marking]
        if task.absorbs or not present:
            continue
        if rule.takes(task, marking) is not None:
            holders = rule.held_by(task, marking, busy_tasks(scope))
            reason = f"is held back by {_tokens(net, holders)}, which can still reach it"
        elif owed:
            reason = f"has fired, and waits for {_tokens(net, owed)} before it fires again"
        elif task.merges > 1:
            short = (f"{marking.get(place, 0)} {_where(net, place)}" for place in lacking)
            reason = f"needs {task.merges} tokens from an input, and has {first_few(short)}"
        elif task.quorum:
            reason = (
                f"has {len(present)} of {task.quorum} inputs, and lacks {_tokens(net, lacking)}"
            )
        else:
            reason = f"has {_tokens(net, present)}, and lacks {_tokens(net, lacking)}"
        reasons.append((name, _join(net, task, reason)))
    return reasons


def _is_bpmn(net: Net) -> bool:
    return net.iri.startswith(BPMN)


def _join(net: Net, task: Task, reason: str) -> str:
    if not _is_bpmn(net):
        return f"the {task.join}-join '{task.name}' {reason}"
    if task.optional:  # it joins the triggers of a multiple event
        event = _labelled(task.name.removesuffix(".wait"), task.label)
        return f"the event {event} has had some of its triggers, and waits for the others"
    kind = "activity" if task.merges > 1 else _GATEWAYS.get(task.join, "element")
    return f"the {kind} {_named(net, task.name)} {reason}"


def _named(net: Net, name: str) -> str:
    if not _is_bpmn(net):
        return f"'{name}'"
    task = net.tasks.get(name)
    if task and task.routing and not task.label:
        task = net.tasks.get(name := _ADDED.sub("", name))
    return _labelled(name, task.label if task else None)


def _labelled(name: str, label: str | None) -> str:
    return f"'{name}'" + (f' ("{shorten(label, 80)}")' if label else "")


def _tokens(net: Net, names: Iterable[str]) -> str:
    return first_few(
        f"the token {_where(net, name)}"
        if name in net.places
        else f"the work on {_named(net, name)}"
        for name in names
    )


def _where(net: Net, place: str) -> str:
    if between := net.places[place].between:
        source, target = (_named(net, name) for name in between)
        return f"from {source}" if _is_bpmn(net) else f"from {source} to {target}"
    return f"in {place if place in (START, END) else repr(place)}"
