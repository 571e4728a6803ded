"""Compiles retries, circuit breakers, error routes and compensation."""

from dataclasses import replace
from datetime import timedelta

from pyoxigraph import Literal

from kgwf.model import Breaker, ErrorRoute, EscalationRoute, Retry, Task
from kgwf.spec.data import name_or_value
from kgwf.spec.graph import Node, as_duration, as_flag, as_integer, as_number, as_text, quoted
from kgwf.spec.net_structure import NETS, TASKS, Layout, not_found, targets
from kgwf.spec.variables import View
from kgwf.vocab import XSD
from kgwf.walks import closure


def with_failure(task: Task, node: Node, layout: Layout, view: View) -> Task:
    retry, breaker, undo = node.part("retry"), node.part("breaker"), node.part("undo")
    if (
        task.routing
        and node.has("onError")
        and not any(map(node.has, ("commits", "update", "raises")))
    ):
        reason = "a routing task can fail only by its wf:commits or wf:update"
        node.refuse(f"{reason}; remove wf:onError, or make it a wf:Task", "onError")
    if node.has("attemptTimeout") and not node.has("handler"):
        remedy = "add a wf:handler, or give the task a deadline with wf:timer"
        node.refuse(f"wf:attemptTimeout limits a call of a handler; {remedy}", "attemptTimeout")
    if node.has("onEscalation") and not task.subnet:
        node.refuse("an escalation comes from within a sub-net; put wf:onEscalation on its caller")
    if node.has("raises") and any(map(node.has, ("set", "escalates", "launches"))):
        node.refuse("a task that raises an error does nothing else; put wf:raises on its own task")
    outer = next(
        (n for n in node.parts("compensates") if n.is_a(*NETS) and n is not layout.net), None
    )
    return replace(
        task,
        raises=name_or_value(node, "raises", view),
        error_message=name_or_value(node, "errorMessage", view),
        escalates=name_or_value(node, "escalates", view),
        escalation_routes=_escalation_routes(node, layout),
        compensates_in=outer.name if outer else None,
        retry=_retry(retry) if retry else None,
        breaker=_breaker(breaker) if breaker else None,
        attempt_timeout=node.get("attemptTimeout", _as_time_limit),
        error_routes=_error_routes(node, layout, view),
        undo=undo.name if undo else None,
        undo_order=None if node in layout.exits else node.get("order", as_integer),
        compensates=_compensates(node, layout, outer) if node.has("compensates") else None,
    )


def _as_pause(value: Node | Literal) -> timedelta:
    duration = as_duration(value)
    if duration.months:
        raise ValueError("months and years vary in length; write days, or PT1M for a minute")
    return duration.rest


def _as_time_limit(value: Node | Literal) -> timedelta:
    if (limit := _as_pause(value)) <= timedelta():
        raise ValueError("it must be longer than zero")
    return limit


def _retry(node: Node) -> Retry:
    usual = Retry()
    return Retry(
        attempts=node.get_or("attempts", as_integer, usual.attempts),
        delay=node.get_or("delay", _as_pause, usual.delay),
        factor=node.get_or("factor", lambda value: float(as_number(value)), usual.factor),
        cap=node.get("maxDelay", _as_pause),
        jitter=node.get_or("jitter", lambda value: float(as_number(value)), usual.jitter),
        unless_caught=node.get_or("unlessCaught", as_flag, False),
    )


def _breaker(node: Node) -> Breaker:
    return Breaker(
        node.get_or("failures", as_integer, 1), node.get_or("resetAfter", _as_pause, timedelta())
    )


def _text_variable(route: Node, term: str, view: View) -> str | None:
    if name := route.get(term, as_text):
        view.require(route, term, name)
        if (variable := view.variables.get(name)) and variable.type != XSD + "string":
            route.refuse(f"wf:{term} gives a text; declare {quoted(name)} as an xsd:string", term)
    return name


def _error_routes(node: Node, layout: Layout, view: View) -> tuple[ErrorRoute, ...]:
    routes: dict[str | None, ErrorRoute] = {}
    for part in node.parts("onError"):
        code_into = _text_variable(part, "codeInto", view)
        message_into = _text_variable(part, "messageInto", view)
        codes: list[str | None] = [*part.read("code", as_text)] or [None]
        for code, target in ((code, target) for code in codes for target in part.parts("to")[:1]):
            if code in routes:
                what = "every code" if code is None else f"the code {quoted(code)}"
                node.refuse(f"it has two wf:onError routes for {what}; keep one of them")
            routes[code] = ErrorRoute(
                code, layout.flow(node, target), code_into=code_into, message_into=message_into
            )
    return tuple(sorted(routes.values(), key=lambda route: (route.code is None, route.code)))


def _escalation_routes(node: Node, layout: Layout) -> tuple[EscalationRoute, ...]:
    routes: dict[str | None, EscalationRoute] = {}
    for part in node.parts("onEscalation"):
        codes: list[str | None] = [*part.read("code", as_text)] or [None]
        interrupts = part.get_or("interrupts", as_flag, False)
        for code, target in ((code, target) for code in codes for target in part.parts("to")[:1]):
            if code in routes:
                node.refuse("it has two wf:onEscalation routes for one code; keep one of them")
            routes[code] = EscalationRoute(code, layout.flow(node, target), interrupts)
    return tuple(sorted(routes.values(), key=lambda route: (route.code is None, route.code)))


def _compensates(node: Node, layout: Layout, outer: Node | None) -> tuple[str, ...]:
    named = node.parts("compensates")
    if outer:
        named = [other for other in named if other is not outer]
        members = set(closure([outer], targets))
        callers = [each for each in node.graph.of_class("Task") if each.part("subnet") is outer]
        homes = [outer, *(undoer for each in callers for undoer in each.parts("undo"))]
        if layout.net not in closure(homes, _within):
            node.refuse(f"wf:compensates names {outer}, within which it does not run; name its net")
        for other in named:
            if other not in members:
                node.refuse(f"wf:compensates names {other}, which is no task of {outer}; name one")
        return tuple(sorted(other.name for other in named))
    for other in named:
        if other is layout.net:
            continue
        if other not in layout.exits or other.is_a("Condition"):
            what = f"a task of {layout.net}; name one, or the net itself for all of its work"
            node.refuse(f"wf:compensates names {not_found(other, TASKS, what)}")
        elif not any(map(other.has, ("undo", "subnet", "calls"))):
            node.warn(f"wf:compensates names {other}, which nothing undoes; give it a wf:undo")
    return () if layout.net in named else tuple(sorted(other.name for other in named))


def _within(node: Node) -> list[Node]:
    """Return what runs after or inside a node."""
    return [*targets(node), *node.parts("subnet"), *node.parts("undo")]
