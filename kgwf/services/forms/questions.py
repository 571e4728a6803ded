"""Builds the questions of a form from declarations, a shape, and the present values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kgwf.case import scopes
from kgwf.case.parts import Activity
from kgwf.case.state import Case
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.core.viewing import item_view
from kgwf.model import Net, Variable, Wording
from kgwf.services.forms.hints import Hint, hints
from kgwf.services.forms.needs import is_needed, open_names
from kgwf.values import to_python
from kgwf.values.datatypes import TYPES
from kgwf.values.user_input import ANY
from kgwf.vocab import XSD

_EVER_NEW = re.compile(r"\b(now|rand|(str)?uuid|current-\w+)\s*\(", re.IGNORECASE)
_OPEN_TYPES = {XSD + name for name in ("boolean", "string", "integer", "decimal", "double", "date")}


@dataclass
class Question:
    name: str
    type: str = ""  # such as "decimal"; empty where it is not declared
    hint: Hint = field(default_factory=Hint)
    value: Any = None  # what its field begins with
    proposed: bool = False  # the variable does not have that value unless the form gives it


@dataclass
class Form:
    questions: list[Question]
    wording: Wording = field(default_factory=Wording)
    given: list[Question] = field(default_factory=list)  # what is there only to be read
    watched: dict[str, Any] = field(default_factory=dict)  # the values on which an answer rests
    open: bool = False  # whether it takes further variables, by wf:undeclared


def question(
    name: str, variable: Variable | None, value: Any = None, hint: Hint | None = None
) -> Question:
    """Make a question. Where a variable and a shape both say something, the variable wins."""
    hint = hint or Hint()
    if variable is None:
        return Question(name, "", replace(hint), value)
    own, shaped = variable.wording, hint.wording
    wording = Wording(shaped.labels | own.labels, shaped.comments | own.comments)
    order = variable.order if variable.order.is_finite() else hint.order
    return Question(name, TYPES[variable.type], replace(hint, wording=wording, order=order), value)


def _in_order(questions: list[Question]) -> list[Question]:
    return sorted(questions, key=lambda each: each.hint.order)


def of_item(core: Core, item_id: str) -> Form:
    """Ask for an item's outputs. No value is told that its task does not see."""
    with core.reading():
        case, iri = finding.locate(core, item_id, "item")
        item = finding.activity(core, case, iri)
        task, data = item.task, item_view(core, case, item).data
        hinted = hints(task.shape)
        questions = [_output(case, item, name, data, hinted.get(name)) for name in task.outputs]
        given = [
            question(name, scopes.declaration(case, task, name), value, hinted.get(name))
            for name, value in data.items()
        ]
    watched = data | {each.name: each.value for each in questions if each.value is not None}
    for name, expression in task.computed_inputs.items():
        if _EVER_NEW.search(expression.text):
            watched.pop(name, None)
    return Form(_in_order(questions), task.wording, _in_order(given), watched, task.undeclared)


def wording_of(core: Core, item_id: str) -> Wording:
    """Return the labels and help of an item's task."""
    with core.reading():
        return finding.activity(core, *finding.locate(core, item_id, "item")).task.wording


def _output(
    case: Case, item: Activity, name: str, data: Mapping[str, Any], hint: Hint | None
) -> Question:
    task, variable = item.task, scopes.declaration(case, item.task, name)
    made = question(name, variable, data.get(name), hint)
    if variable and variable.options:
        values, labels = zip(*variable.options, strict=True)
        distinct = len({*labels} - {*values}) == len(labels)
        made.hint.choices = list(labels if distinct else values)
    elif variable is None and task.undeclared:
        made.type = _open_type(made.hint)
    made.proposed = scopes.stays_local(item, name) or name in task.computed_inputs
    if variable and variable.required and name in task.variables:
        # It is the task's own, so a value of that name in the net is not its answer.
        made.value, made.hint.required = None, True
        return made
    if made.proposed:
        present = variable.default if variable and name in task.variables else None
    else:
        present = scopes.visible(case, item.scope).get(name)
        if task.inputs is None or name in task.inputs:
            made.value = to_python(present)  # a started item's own copy may be older
    if (
        variable is None
        and present is None
        and made.value is None
        and made.hint.default is not None
    ):
        made.value, made.proposed = made.hint.default, True
    if present is not None and made.value is None:
        made.hint.required = False  # it has a value, which the task does not see
    elif variable and variable.required and not made.proposed:
        made.hint.required = True
    elif made.type == "boolean" and item.in_flow:
        made.hint.required |= is_needed(item.scope.running_net, task, name)
    return made


def _open_type(hint: Hint) -> str:
    """Return the type of the field for a variable that is not declared."""
    return TYPES[hint.datatype] if hint.datatype in _OPEN_TYPES else ANY


def _of_net(net: Net, variable: Variable, value: Any, own: Hint | None = None) -> Question:
    """Ask for a variable outside any task. Its class is the one that the tasks' shapes agree on."""
    shaped = (hints(task.shape).get(variable.name) for task in net.tasks.values() if task.shape)
    kinds = {hint.kind for hint in shaped if hint and hint.kind}
    own, agreed = own or Hint(), kinds.pop() if len(kinds) == 1 else None
    hint = replace(own, required=own.required or variable.required, kind=own.kind or agreed)
    return question(variable.name, variable, to_python(value), hint)


def of_launch(core: Core, workflow: str) -> Form:
    """Ask for a workflow's inputs."""
    with core.reading():
        spec = core.specs.named(workflow)
    net, hinted = spec.root, hints(spec.shape)
    questions = [
        _of_net(net, v, v.default, hinted.get(n)) for n, v in spec.launch_variables.items()
    ]
    for each in questions:
        each.hint.required |= each.type == "boolean" and is_needed(net, None, each.name)
    if is_open := net.undeclared and spec.inputs is None:
        undeclared = (name for name in (*hinted, *open_names(spec)) if name not in net.variables)
        for name in dict.fromkeys(undeclared):
            hint = hinted.get(name) or Hint()
            proposed = hint.default is not None
            questions.append(Question(name, _open_type(hint), hint, hint.default, proposed))
    return Form(_in_order(questions), net.wording, open=is_open)


def of_incident(core: Core, incident_id: str) -> Form:
    """Ask for the variables of the net in which an incident arose, and for those of its task."""
    with core.reading():
        case, iri = finding.locate(core, incident_id, "incident")
        activity = case.incidents[iri].parent
        on_task = activity is not case.root and not activity.net
        scope = activity.scope if on_task else activity
        net, own = scope.net or case.spec.root, activity.task.variables if on_task else {}
        values = {n: v for n, v in scopes.visible(case, scope).items() if n not in own}
        values |= scopes.defaults(own) | {n: v for n, v in activity.data.items() if n in own}
    asked = net.shown_variables | own
    questions = [_of_net(net, v, values.get(name)) for name, v in asked.items()]
    for each in questions:
        each.hint.required &= each.name not in own
    watched = {q.name: q.value for q in questions if q.value is not None}
    return Form(questions, watched=watched, open=net.undeclared)
