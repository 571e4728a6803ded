"""Copies what the runtime holds into what the API hands out."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from kgwf import model, views
from kgwf.case import parts, scopes
from kgwf.case.parts import Activity, Part, short
from kgwf.case.state import Case
from kgwf.core.catalogue_rows import deadline_of
from kgwf.core.core import Core
from kgwf.errors import ExpressionError
from kgwf.runtime.commands.items import lease_token
from kgwf.runtime.evaluate import data
from kgwf.runtime.step import Step
from kgwf.values import Value, to_python
from kgwf.values.datatypes import TYPES
from kgwf.values.user_input import ANY

_word = cache(parts.word)


def _data(values: Mapping[str, Value | None], declared: Mapping[str, Any]) -> dict[str, Any]:
    """Return values for a view in the order of their declaration, which the store does not keep."""
    shown = {}
    for name in declared if values.keys() <= declared.keys() else (*declared, *sorted(values)):
        if (value := values.get(name)) is not None:
            shown[name] = to_python(value)
    return shown


def variable_view(name: str, variable: model.Variable | None) -> views.Variable:
    if variable is None:
        return views.Variable(name, None)
    default = to_python(variable.default)
    return views.Variable(name, TYPES[variable.type], variable.required, default, variable.label)


def workflow_view(
    spec: model.Spec, current: bool, warnings: Iterable[object] = ()
) -> views.Workflow:
    variables = [variable_view(name, each) for name, each in spec.root.shown_variables.items()]
    inputs = [each for each in variables if each.name in spec.launch_variables]
    notes = [str(warning) for warning in warnings]
    tasks = sorted({name for net in spec.nets.values() for name in net.tasks})
    return views.Workflow(
        spec.name,
        spec.version,
        spec.root.iri,
        spec.root.label,
        current,
        variables,
        notes,
        inputs,
        tasks=tasks,
        undeclared=spec.root.undeclared,
    )


def input_views(net: model.Net, task: model.Task) -> list[views.Variable]:
    declared = net.variables | task.variables
    copied = net.shown_variables | task.variables if task.inputs is None else task.inputs
    names = [*copied, *task.computed_inputs]
    names += task.for_each.names if task.for_each else ()
    return [variable_view(name, declared.get(name)) for name in dict.fromkeys(names)]


def output_views(net: model.Net, task: model.Task) -> list[views.Variable]:
    outputs = [
        variable_view(name, task.variables.get(name) or net.variables.get(name))
        for name in task.outputs
    ]
    for output in outputs:  # a net's variable is required at launch, not of each task
        output.required = output.required and output.name in task.variables
        output.type = output.type or (ANY if task.undeclared else None)
    return outputs


def item_view(core: Core, case: Case, item: Activity) -> views.Item:
    task, facts = item.task, item.facts
    inputs: Mapping[str, Value | None] = item.data
    status = facts["status"]
    if status == parts.ENABLED:  # its inputs are fixed only when it starts
        inputs = scopes.copied_inputs(case, item)
        if task.computed_inputs and item.kind == "item":
            with suppress(ExpressionError):
                inputs = {**inputs, **data.computed_inputs(Step(case, core, 0, core.now()), item)}
    net = case.layout.net_of[task]
    return views.Item(
        id=short(item.id),
        case=case.id,
        workflow=case.spec.name,
        task=task.name,
        path=item.path,
        status=_word(status) if "listed" in facts else "suspended",
        data=_data(inputs, net.variables) if inputs else {},
        outputs=output_views(net, task) if task.outputs else [],
        enabled_at=facts["enabledAt"],
        label=task.label,
        actor=core.actors.name(facts["holder"]) if "holder" in facts else None,
        priority=item.priority,
        handler=task.handler,
        undeclared=task.undeclared,
        awaits_signal=bool(task.awaits and task.awaits.signal),
        awaits=(task.awaits.signal or task.awaits.message) if task.awaits else None,
        deadline=deadline_of(item) if case.timers else None,
        attempt=facts.get("failed", 0) + 1,
        lease=lease_token(item),
        key=case.root.facts.get("launchKey"),
        inputs=input_views(net, task) if task.handler and "undoes" not in facts else None,
        attempt_timeout=task.attempt_timeout,
        first_undo=short(facts["firstUndo"]) if "firstUndo" in facts else None,
    )


def incident_view(case: Case, incident: Part) -> views.Incident:
    activity, facts = incident.parent, incident.facts
    on_task = activity is not case.root
    return views.Incident(
        id=short(incident.id),
        case=case.id,
        task=activity.task.name if on_task else None,
        path=activity.path or None,
        item=short(activity.id) if on_task else None,
        cause=facts["cause"],
        message=facts["reason"],
        code=facts.get("errorCode"),
        at=facts["openedAt"],
        key=case.root.facts.get("launchKey"),
        attempts=activity.facts.get("failed", 0),
        traceback=facts.get("traceback"),
        label=activity.task.label if on_task else None,
        workflow=case.spec.name,
    )


def case_view(case: Case) -> views.Case:
    root, net = case.root, case.spec.root
    marking = {
        f"{scope.path}/{place}" if scope.path else place: count
        for scope in case.activities.values()
        for place, count in sorted(scope.marking.items())
    }
    return views.Case(
        id=case.id,
        workflow=case.spec.name,
        version=case.spec.version,
        status=parts.word(case.status),
        key=root.facts.get("launchKey"),
        data=_data({n: v for n, v in root.data.items() if n not in net.internal}, net.variables),
        marking=marking,
        incidents=[incident_view(case, incident) for incident in case.incidents.values()],
        steps=case.steps,
        launched_at=root.facts["launchedAt"],
        updated_at=case.updated_at,
    )
