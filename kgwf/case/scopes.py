"""Decides which variables an activity sees, and where a written value goes."""

from collections.abc import Mapping

from kgwf.case.parts import Activity
from kgwf.case.state import Case
from kgwf.model import Net, Task, Variable
from kgwf.values import Value


def defaults(variables: Mapping[str, Variable]) -> dict[str, Value]:
    return {name: v.default for name, v in variables.items() if v.default is not None}


def visible(case: Case, scope: Activity) -> Mapping[str, Value]:
    """Return the variables of a net instance, together with those that the case shares."""
    if scope is case.root:
        return scope.data
    declared = scope.running_net.variables
    if _sees_caller(scope):
        around = visible(case, scope.scope).items()
        return {name: value for name, value in around if not _owns(scope, name)} | scope.data
    if not any(variable.shared for variable in declared.values()):
        return scope.data
    shared = {n: v for n, v in scope.home.data.items() if n in declared and declared[n].shared}
    return shared | scope.data


def _sees_caller(scope: Activity) -> bool:
    """Whether a net instance shares the variables of its caller, by wf:undeclared."""
    return scope.kind != "case" and scope.task.undeclared and "runs" not in scope.facts


def _owns(scope: Activity, name: str) -> bool:
    variable = scope.running_net.variables.get(name)
    return not variable.shared if variable else is_passed(scope.task, name)


def is_passed(task: Task, name: str) -> bool:
    """Whether the name is that of a task's computed input, or one that its instances get."""
    return name in task.computed_inputs or bool(task.for_each and task.for_each.gives(name))


def surroundings(case: Case, activity: Activity) -> Mapping[str, Value]:
    """Return the values from which an activity takes its inputs.

    These are its net's variables or, for an undo step, the data of the work that it undoes.
    """
    if "undoes" in activity.facts:
        return case.undos[activity.facts["undoes"]].data
    return visible(case, activity.scope)


def holder(case: Case, scope: Activity, name: str) -> Activity:
    while _sees_caller(scope) and not _owns(scope, name):
        scope = scope.scope
    variable = scope.net.variables.get(name) if scope.net else None
    return scope.home if variable and variable.shared else scope


def stays_local(activity: Activity, name: str) -> bool:
    """Whether an output of that name is the activity's own, and not a variable of its net."""
    task = activity.task
    writes = activity.in_flow or activity.is_instance or task.undeclared
    if name in task.variables or not writes or "handles" in activity.facts:
        return True
    if activity.is_instance and task.for_each and task.for_each.collect == name:
        return True
    if task.publishes is not None and name not in task.publishes and activity.kind != "instances":
        return True
    if task.undeclared:
        return is_passed(task, name) and name not in task.outputs and activity.kind != "instances"
    return name not in activity.scope.running_net.variables


def declaration(case: Case, task: Task, name: str) -> Variable | None:
    return task.variables.get(name) or case.layout.net_of[task].variables.get(name)


def copied_inputs(case: Case, activity: Activity) -> dict[str, Value]:
    """Return the inputs that are copied by name.

    An instance gets its own element in place of the whole list, unless its sub-net declares the
    list. Otherwise the list would be copied once for each element.
    """
    task, around = activity.task, surroundings(case, activity)
    if task.inputs is not None:
        seen = defaults(task.variables) | dict(around) if task.variables else around
        return {name: seen[name] for name in task.inputs if name in seen} | activity.data
    inputs = dict(around)
    for name in case.layout.net_of[task].internal:
        inputs.pop(name, None)
    source = task.for_each.source if task.for_each else None
    if (
        source
        and not task.calls
        and not (task.subnet and source in case.layout.called(task).variables)
    ):
        inputs.pop(source, None)
    if task.variables and "undoes" not in activity.facts:
        inputs = {n: v for n, v in inputs.items() if n not in task.variables}
        inputs |= defaults(task.variables)
    return inputs | activity.data


def replaced_by_worklets(case: Case, item: Activity) -> list[Activity]:
    """List the open activities in whose place, or for whose exception, the item's worklets run."""
    found: list[Activity] = []
    activity = item.scope
    while activity is not case.root:
        if "runs" in activity.facts:
            handled = activity.facts.get("handles")
            activity = case.activities.get(handled, case.root) if handled else activity
            found += [activity] if activity is not case.root else []
        activity = activity.scope
    return found


def net_to_run(case: Case, activity: Activity) -> Net:
    """Return the net of the activity's worklet, or else its task's sub-net."""
    worklet = activity.facts.get("runs")
    return case.specs(worklet).root if worklet else case.layout.called(activity.task)
