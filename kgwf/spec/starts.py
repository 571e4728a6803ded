"""Compiles `wf:launchOn`: what launches a workflow's cases without anyone asking."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pyoxigraph import Literal

from kgwf import limits
from kgwf.expressions.graphs import Select
from kgwf.model import Spec, Start, Variable
from kgwf.spec import schedules
from kgwf.spec.graph import Node, as_flag, as_text, quoted
from kgwf.spec.variables import View


def as_name(value: Node | Literal) -> str:
    """Return the name of a message or a signal, if a caller could give it."""
    name = as_text(value)
    if "\n" in name or len(name) > limits.NAME_CHARACTERS:
        raise ValueError(f"write one line of at most {limits.NAME_CHARACTERS:,} characters")
    return name


def starts_of(workflow: Node, spec: Spec, view: View) -> tuple[Start, ...]:
    found: dict[tuple[str, str, str], Start] = {}
    for node in workflow.parts("launchOn"):
        if (start := _start(node, view)) is None:
            continue
        if into := node.get("into", as_text):
            replace(view, variables=spec.root.variables).require(node, "into", into)
            start = replace(start, into=into)
        if payload := node.get("payload", as_text):
            replace(view, variables=spec.root.variables).require(node, "payload", payload)
            start = replace(start, payload=payload)
        if start.kind in (*schedules.KINDS, "select"):
            _check_data(node, start.select.columns if start.select else (), spec)
        if found.setdefault((start.kind, start.text, start.time_zone), start) != start:
            node.refuse("the workflow has this start twice; keep one of them")
    return tuple(found[key] for key in sorted(found))


def _start(node: Node, view: View) -> Start | None:
    catch_up = node.get_or("catchUp", as_flag, False)
    if schedule := schedules.schedule_of(node):
        return schedule
    if select := node.get("select", lambda value: _select(value, view)):
        return Start("select", select.text, catch_up=catch_up, select=select)
    if name := node.get("message", as_name):
        return Start("message", name)
    name = node.get("signal", as_name)
    return Start("signal", name) if name else None


def _select(value: Node | Literal, view: View) -> Select:
    select = Select(as_text(value), view.prefixes, ())
    view.used_prefixes.update(select.prefixes)
    if "case" in select.pattern_variables:
        raise ValueError("there is no ?case before a launch; give that variable another name")
    if select.pattern.reads_now:
        raise ValueError(
            "it is asked when the knowledge graph changes, and not as time passes, so NOW() would "
            "miss rows; launch by wf:cron, and ask in a task's wf:select"
        )
    return select


def _check_data(node: Node, given: Collection[str], spec: Spec) -> None:
    """Report a start whose data could never fit. That of a message or a signal is not known yet."""
    allowed: Mapping[str, Variable] = spec.launch_variables
    for name in given:
        if name not in allowed and not (spec.root.undeclared and spec.inputs is None):
            remedy = "list it in wf:input" if name in spec.root.variables else "declare it"
            node.refuse(
                f"a launch cannot give the column ?{name}; {remedy}, or leave it out of the SELECT"
            )
    for name, variable in spec.root.variables.items():
        if variable.required and variable.default is None and name not in given:
            node.warn(
                f"it gives no value to the required variable {quoted(name)}, so each of its "
                "launches would be an incident; give the variable a wf:default"
            )
