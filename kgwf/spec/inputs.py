"""Compiles what a launch may give, and warns where that lets a launcher decide for others."""

from collections.abc import Collection, Iterator, Mapping

from pyoxigraph import Literal

from kgwf.model import Net, Spec, Task, Variable
from kgwf.spec.graph import Node, quoted
from kgwf.spec.variables import View
from kgwf.walks import closure


def inputs_of(workflow: Node, variables: Mapping[str, Variable]) -> tuple[str, ...] | None:
    """Return the names in a workflow's wf:input, in the order of its variables."""
    if not workflow.has("input"):
        return None
    names = set()
    for value in workflow.values("input"):
        if isinstance(value, Literal):
            View(variables, {}).require(workflow, "input", value.value)
            names.add(value.value)
        elif not value.is_list:
            workflow.refuse(
                "a workflow's wf:input takes names of variables in quotes, or () for none; "
                "to compute a value, use wf:set on its first task",
                value=value,
                at="input",
            )
    return tuple(name for name in variables if name in names)


def check_inputs(workflow: Node, spec: Spec) -> None:
    """Check the inputs of a workflow that is meant to be launched."""
    declarations = {part.name: part for part in workflow.parts("variable")}
    for name, variable in spec.root.variables.items():
        given = spec.inputs is None or name in spec.inputs
        if variable.required and variable.default is None and not given:
            # With wf:input () it may be a worklet of another file, which gets it from its caller.
            report = workflow.refuse if spec.inputs else workflow.warn
            report(
                f"no launch can give {quoted(name)}, which is required; "
                "add it to wf:input, or give it a wf:default",
                at="input",
            )
        elif given and not variable.required and (task := _decided_by(spec, name)):
            danger = (
                f"whoever launches a case can preset {quoted(name)}, which the staffed task "
                f"{workflow.graph.shorten(task.iri)} outputs and a guard reads"
            )
            if spec.inputs is None:
                declarations.get(name, workflow).warn(
                    f"{danger}; list what a launch may give with wf:input on {workflow}, "
                    "or write `wf:input ()` for nothing",
                    at="name",
                )
            else:
                workflow.warn(
                    f"{danger}; take it out of wf:input, or if the launcher is meant to give it, "
                    "declare it `wf:required true`",
                    at="input",
                )


def _decided_by(spec: Spec, name: str) -> Task | None:
    """Return a staffed task that outputs a variable of the case, if a guard reads that too."""
    tasks = [task for net in _nets_with(spec, name) for task in net.tasks.values()]
    if not any(name in names for task in tasks for names in _read_by_guards(task)):
        return None
    writers = (task for task in tasks if name in task.outputs and name not in task.variables)
    return next((task for task in writers if task.staffing), None)


def _read_by_guards(task: Task) -> Iterator[Collection[str]]:
    guards = [flow.guard for flow in task.flows]
    guards += [check.test for check in task.checks if check.on == "Routing"]
    return (getattr(guard, "variables", ()) for guard in (*guards, task.until))


def _nets_with(spec: Spec, name: str) -> list[Net]:
    """Return the nets that the variable's value reaches, by being shared or passed by name."""

    def passed_to(net: Net) -> Iterator[Net]:
        for task in net.tasks.values():
            called = spec.nets.get(task.subnet or "")
            passed = name not in task.variables if task.inputs is None else name in task.inputs
            if called and passed and name in called.variables:
                yield called

    sharing = (net for net in spec.nets.values() if (v := net.variables.get(name)) and v.shared)
    return list(closure([spec.root, *sharing], passed_to))
