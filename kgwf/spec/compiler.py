"""Compiles the nodes of a workflow to its Spec. What is wrong is noted in the graph's findings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pyoxigraph import Literal

from kgwf.errors import Problem
from kgwf.model import Net, Spec, Task, Variable
from kgwf.spec import routing
from kgwf.spec.data import check_call, check_results, name_or_value, own_names, with_data
from kgwf.spec.failure import with_failure
from kgwf.spec.graph import Finding, Node, as_flag, as_term, as_text, by_name, quoted
from kgwf.spec.inputs import inputs_of
from kgwf.spec.knowledge import with_knowledge
from kgwf.spec.net_structure import NETS, Layout, not_found
from kgwf.spec.people import note_performers, recruits_of, with_people
from kgwf.spec.policies import check_policies, with_checks
from kgwf.spec.rules import rules_of
from kgwf.spec.starts import starts_of
from kgwf.spec.task_shapes import launch_shape_of
from kgwf.spec.variables import View, declared_prefixes, variables_of
from kgwf.spec.waiting import as_period, with_waiting
from kgwf.vocab import SPEC

UNVERSIONED = "0" * 16  # the version of a draft
_DATA_TERMS = ("when", "value", "key", "default", "type", "input", "output", "set", "in", "into")


@dataclass
class Compiled:
    spec: Spec
    layouts: list[Layout]  # the workflow's own net comes first
    regions: list[Node]


def compile_workflow(workflow: Node, version: str) -> Compiled:
    graph = workflow.graph
    layouts = _layouts(workflow, SPEC + version)
    variables = _variables([layout.net for layout in layouts])
    view = View({}, declared_prefixes([layout.net for layout in layouts], graph.prefixes))
    view = replace(view, people=("launcher",), stored=graph.stored)
    view = replace(view, any_name=workflow.get_or("undeclared", as_flag, False))
    view = replace(view, nullable=workflow.get_or("nullable", as_flag, False))
    all_regions = graph.of_class("Region")
    nets = {}
    regions: list[Node] = []
    for layout in layouts:
        timers = {task.name for task in layout.tasks if task.has("timer")}
        net_view = replace(view, variables=variables[layout.net], timers=timers)
        if layout.net is not workflow:
            remedy = f"declare it with wf:variable on {layout.net}: a sub-net has its own variables"
            net_view = replace(net_view, undeclared=remedy)
        own_regions = routing.regions_of(all_regions, layout)
        regions += own_regions.values()
        nets[layout.net.name] = _net(layout, net_view, variables, own_regions, workflow)
    for layout in layouts:
        for node in layout.tasks:
            check_results(node, nets[layout.net.name], nets)
    note_performers(nets, layouts)
    check_policies(workflow, layouts)
    spec = Spec(
        workflow.name,
        version,
        SPEC + version,
        nets,
        workflow.get("timeout", as_period),
        recruits_of(workflow, replace(view, variables=variables[workflow])),
        rules_of(workflow),
        {name: view.prefixes[name] for name in sorted(view.used_prefixes)},
        inputs_of(workflow, variables[workflow]),
        launch_shape_of(workflow, replace(view, variables=variables[workflow])),
    )
    if starts := starts_of(workflow, spec, view):
        prefixes = {name: view.prefixes[name] for name in sorted(view.used_prefixes)}
        spec = replace(spec, starts=starts, prefixes=prefixes)
    return Compiled(spec, layouts, regions)


def early_deadlocks(drafts: Iterable[Compiled], findings: Iterable[Finding]) -> list[Problem]:
    """Return the deadlocks of workflows that have errors, if those are all in expressions and data.

    Any other error may have changed the net, and would bring deadlocks that no one wrote.
    """
    errors = [finding for finding in findings if not finding.warning]
    if not errors or any(finding.term not in _DATA_TERMS for finding in errors):
        return []
    from kgwf.net import soundness

    return [problem for draft in drafts for problem in soundness.deadlocks(draft.spec)]


def _layouts(workflow: Node, spec_node: str) -> list[Layout]:
    layouts = [Layout(workflow, spec_node)]
    seen = {workflow}
    for layout in layouts:  # grows as calls are found
        for task in layout.tasks:
            if not (net := task.part("subnet")) or net in seen:
                continue
            if not net.is_a(*NETS):
                what = "a net; give it `a wf:Net` and a wf:start"
                task.refuse(f"wf:subnet names {not_found(net, NETS, what)}")
                continue
            seen.add(net)
            layouts.append(Layout(net, spec_node))
    by_name(layout.net for layout in layouts)
    return layouts


def _variables(nets: list[Node]) -> dict[Node, dict[str, Variable]]:
    """Return the variables of each net.

    A called workflow's shared ones are held by the case too.
    """
    own = {net: variables_of(net) for net in nets}
    shared: dict[str, Variable] = {}
    for net, variables in own.items():
        for name, variable in variables.items():
            if not variable.shared:
                continue
            held = own[nets[0]].get(name) or replace(variable, required=False)
            held = shared.setdefault(name, held)
            if not held.shared or held.type != variable.type:
                net.refuse(
                    f"its shared variable {quoted(name)} is declared otherwise by another workflow "
                    f"of a case of {nets[0]}; make both wf:shared and of one type, or rename one"
                )
    return {
        net: variables | {name: held for name, held in shared.items() if name not in variables}
        for net, variables in own.items()
    }


def _net(
    layout: Layout,
    view: View,
    variables: dict[Node, dict[str, Variable]],
    regions: dict[str, Node],
    workflow: Node,
) -> Net:
    net = layout.net
    views = dict.fromkeys(layout.tasks, view)
    for node in layout.members:  # an undoing task sees the data of the work that it undoes
        if (undoer := node.part("undo")) and undoer in layout.undoers:
            views[undoer] = views[undoer].plus_names(*own_names(node)).unsure_of(own_names(node))
    written = {node: _task(node, layout, views[node], workflow) for node in layout.tasks}
    for node, task in written.items():  # once every debt has its place
        written[node] = routing.with_cancellation(task, node, layout)
        if (subnet := node.part("subnet")) and subnet in variables:
            check_call(task, node, views[node], variables[subnet])
    written |= {condition: routing.bridge(condition, layout) for condition in layout.bridges}
    in_order = [
        written[node] for node in (net, *layout.members, *layout.undoers) if node in written
    ]
    absorbers = [absorber for task in in_order for absorber in routing.absorbers(task, layout)]
    tasks: dict[str, Task] = {}
    for task in absorbers + in_order:
        other = tasks.setdefault(task.name, task)
        if other is not task and (" → " in task.name or other.absorbs):
            net.refuse(
                f"the name {quoted(task.name)} is needed for a task that kgwf adds; use another"
            )
    termination = net.get("termination", as_term)
    return Net(
        name=net.name,
        iri=net.iri,
        node=layout.node,
        places=layout.places,
        tasks=tasks,
        variables=variables[net],
        regions={name: routing.region_of(node, "member", layout) for name, node in regions.items()},
        termination="implicit" if layout.implicit else "explicit" if termination else None,
        label=net.label,
        undeclared=view.any_name,
        nullable=view.nullable,
        internal=frozenset(workflow.read("internal", as_text)),
        endless=layout.endless,
        wording=net.wording,
        diagram=net.get("diagram", _as_diagram),
    )


def _as_diagram(value: Node | Literal) -> str:
    from kgwf.spec.diagram import as_diagram  # late, as few nets have one

    return as_diagram(value)


def _task(node: Node, layout: Layout, view: View, workflow: Node) -> Task:
    subnet, callee = (
        node.part("subnet"),
        name_or_value(node, "calls", view.plus_names(*own_names(node))),
    )
    called = callee if isinstance(callee, str | None) else callee.text
    task = Task(
        name=node.name,
        iri=node.iri,
        node=layout.node_of("task", node.name),
        net=layout.net.name,
        label=node.label,
        wording=node.wording,
        routing=node.is_a("RoutingTask"),
        handler=node.get("handler", as_text),
        subnet=subnet.name if subnet else called,
        calls=called is not None,
        callee=None if isinstance(callee, str) else callee,
        launches=node.get("launches", as_text),
        nested_undo=workflow.get_or("nestedUndo", as_flag, False),
        returns_all=called is not None and view.any_name and not node.has("output"),
        undeclared=view.any_name,
    )
    task = routing.with_join(task, node, layout)
    task = routing.with_activation(task, node, layout)
    task = with_data(task, node, view)
    # To a guard, the net's variable hides a local one.
    guard_view = view.plus(task.variables | dict(view.variables)) if task.variables else view
    if not task.for_each:  # which no one person completes
        guard_view = guard_view.on_completion(node)
    task = routing.with_split(
        task, node, layout, guard_view.plus_names(*(() if task.for_each else task.computed_inputs))
    )
    item_view = view.plus(task.variables).plus_names(*own_names(node))
    task = with_waiting(task, node, layout, item_view)
    task = with_knowledge(task, node, item_view)
    task = with_people(task, node, item_view)
    task = with_checks(task, node, layout, item_view, workflow)
    return replace(with_failure(task, node, layout, item_view), rules=rules_of(node))
