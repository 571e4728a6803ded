"""Compiles who may do a task, and how its items reach them."""

from dataclasses import replace

from pyoxigraph import Literal

from kgwf.expressions.base import Expression
from kgwf.model import Net, Recruit, Staffing, Task
from kgwf.spec.graph import Node, as_flag, as_integer, as_term, as_text, quoted
from kgwf.spec.knowledge import listing
from kgwf.spec.net_structure import TASKS, Layout, not_found
from kgwf.spec.variables import View
from kgwf.spec.waiting import timer_of


def with_people(task: Task, node: Node, view: View) -> Task:
    starts = node.part("starts")
    same = node.part("sameActorAs")
    named, barred = node.values("participant"), node.parts("notBy")
    roles = node.values("role")
    staffing = Staffing(
        roles=frozenset(each.value for each in roles if isinstance(each, Literal)),
        people=frozenset(each.value for each in named if isinstance(each, Literal)),
        needs=tuple(
            sorted((n.name, n.get_or("level", as_integer, 1)) for n in node.parts("needs"))
        ),
        eligible=view.plus_names("actor").expression(node, "eligible"),
        not_by=frozenset(other.iri for other in barred if other.wf != "Launcher"),
        same_as=same.iri if same else None,
        allocation=node.get("allocation", as_term),
        starts_on_allocation=starts is not None and starts.wf == "OnAllocation",
        starts_at=timer_of(starts, view) if starts and starts.wf is None else None,
        recruit=next(iter(recruits_of(node, view)), None),
        max_reassignments=node.get("maxReassignments", as_integer),
        computed=_computed([each for each in named if isinstance(each, Node)], view),
        not_by_launcher=any(other.wf == "Launcher" for other in barred),
        binds_worklets=node.get_or("bindsWorklets", as_flag, False),
        computed_roles=_computed([each for each in roles if isinstance(each, Node)], view),
    )
    for name in sorted(staffing.people):
        if name.startswith("?"):
            remedy = f"for an expression, write [ wf:value {quoted(name)} ]"
            node.warn(f"wf:participant takes {quoted(name)} as a name; {remedy}", at="participant")
    if staffing.binds_worklets and not barred:
        node.refuse("wf:bindsWorklets extends wf:notBy, which this task lacks; add that")
    if staffing.computes and task.for_each and task.for_each.created == "started":
        term = "wf:participant" if staffing.computed else "wf:role"
        node.refuse(f"{term} is computed for each instance; remove `wf:from wf:Started`")
    if staffing.allocation == "Offer":
        staffing = replace(staffing, allocation=None)
    if staffing.same_as in staffing.not_by:
        node.refuse(f"wf:sameActorAs and wf:notBy both name {same}, so no one could do it")
    if staffing != Staffing() and task.subnet:
        node.refuse("a sub-net does this task, not a person; staff the tasks of that net")
    if staffing.allocation and task.handler:
        node.refuse("its handler does this task; remove wf:allocation, or wf:handler")
    if staffing.allocation == "BestFit" and not staffing.needs:
        node.refuse("wf:BestFit goes by capabilities; name some with wf:needs")
    return replace(
        task,
        staffing=None if staffing == Staffing() else staffing,
        priority=view.integer(node, "priority") or 0,
    )


def _computed(parts: list[Node], view: View) -> tuple[Expression, ...]:
    found = (view.expression(part, "value") or listing(part, view) for part in parts)
    return tuple(sorted(filter(None, found), key=lambda expression: expression.text))


def recruits_of(owner: Node, view: View) -> tuple[Recruit, ...]:
    recruits = [
        Recruit(view.expression(part, "value"), frozenset(part.read("hasRole", as_text)))
        for part in owner.parts("recruit")
    ]
    return tuple(sorted(recruits, key=lambda r: (sorted(r.roles), r.name.text if r.name else "")))


def note_performers(nets: dict[str, Net], layouts: list[Layout]) -> None:
    """Mark the tasks whose actors the staffing of other tasks asks about."""
    for layout in layouts:
        for node in layout.tasks:
            for term in ("notBy", "sameActorAs"):
                for other in node.parts(term):
                    if term == "notBy" and other.wf == "Launcher":
                        continue
                    binds = term == "notBy" and node.get_or("bindsWorklets", as_flag, False)
                    homes = [each for each in layouts if other in each.tasks]
                    if not homes or other.is_a("RoutingTask") or other.has("subnet"):
                        what = "a task of this workflow that a person does; name one"
                        node.refuse(f"wf:{term} names {not_found(other, TASKS, what)}")
                    if other.has("calls"):
                        node.warn(
                            f"wf:{term} has no effect, as '{other.name}' calls a workflow and "
                            "no person does it. Put the rule within that workflow, or make it a "
                            "sub-net and name its tasks."
                        )
                    for home in homes:
                        tasks = nets[home.net.name].tasks
                        if (task := tasks.get(other.name)) and task.remembered != "case":
                            scope = "net" if home is layout else "case"
                            tasks[other.name] = replace(task, remembered=scope)  # type: ignore[arg-type]
                        if task and binds:
                            task = tasks[other.name]
                            tasks[other.name] = replace(task, remembered_in_worklets=True)
