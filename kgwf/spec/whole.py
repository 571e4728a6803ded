"""Checks a file as a whole, and chooses its main workflow."""

from collections.abc import Mapping
from pathlib import PurePath

from kgwf.spec import calendars
from kgwf.spec.compiler import Compiled
from kgwf.spec.graph import Graph, Node, by_name
from kgwf.spec.net_structure import NETS, NODES, Layout, not_found
from kgwf.spec.waiting import calendar_of


def check_file(graph: Graph, drafts: Mapping[Node, Compiled]) -> None:
    by_name(drafts)
    for draft in drafts.values():
        _check_overlap(draft)
    layouts = {layout.net: layout for draft in drafts.values() for layout in draft.layouts}
    for net in graph.of_class("Net"):
        if net not in layouts:
            net.warn("no workflow calls this net; name it in a task's wf:subnet, or remove it")
            layouts[net] = Layout(net, "")
    _check_reach(graph, list(layouts.values()))
    used = (calendar for node in graph.nodes.values() for calendar in node.parts("calendar"))
    for calendar in dict.fromkeys([*graph.of_class("Calendar"), *used]):
        if problem := calendars.problem(calendar_of(calendar)):
            calendar.refuse(problem)


def _check_overlap(draft: Compiled) -> None:
    homes: dict[Node, Node] = {}
    for layout in draft.layouts:
        common = [
            node for node in layout.members if homes.setdefault(node, layout.net) != layout.net
        ]
        if common:
            common[0].warn(
                f"both {homes[common[0]]} and {layout.net} flow here, and each runs its own copy; "
                "to return from a sub-net, flow to wf:end"
            )


def _check_reach(graph: Graph, layouts: list[Layout]) -> None:
    if not all(net.parts("start") for net in graph.of_class(*NETS)):
        return  # that has been reported, and explains the rest
    reached = {node for layout in layouts for node in (*layout.exits, *layout.undoers)}
    undoers = {undoer for node in graph.nodes.values() for undoer in node.parts("undo")}
    for node in graph.nodes.values():
        if node.is_a("Region"):
            for member in node.parts("member"):
                if not member.properties:
                    reason = not_found(member, NODES, "a task or a condition; name one")
                    node.refuse(f"wf:member names {reason}")
        elif node in reached or node in undoers:
            continue
        elif node.is_a(*NODES) or node.has("next") or node.has("flow"):
            node.refuse("it is unreachable from the start; add a flow to it, or remove it")
        elif node.has("start"):
            node.refuse("it has a start but no class; add `a wf:Workflow` or `a wf:Net`")


def launched(drafts: Mapping[Node, Compiled], worklets: set[Node]) -> list[Node]:
    """Return the workflows that no other calls, or all if they call one another."""
    called = worklets | {layout.net for draft in drafts.values() for layout in draft.layouts[1:]}
    tasks = (t for d in drafts.values() for net in d.spec.nets.values() for t in net.tasks.values())
    named = {task.subnet if task.calls else task.launches for task in tasks}
    return [w for w in drafts if w not in called and w.name not in named] or list(drafts)


def main_workflow(drafts: Mapping[Node, Compiled], worklets: set[Node], file: str) -> Node:
    """Return the workflow that no other calls.

    If there are several, it is the one named like the file, or else the first.
    """
    candidates = launched(drafts, worklets)
    namesakes = [workflow for workflow in candidates if workflow.name == PurePath(file).stem]
    if len(candidates) > 1 and not namesakes:
        candidates[0].warn(
            f"it is taken as the main one of the file's {len(drafts)} workflows, being the first; "
            "to choose another, name the file after it"
        )
    return (namesakes or candidates)[0]
