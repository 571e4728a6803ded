"""Puts the counts of a workflow's work on its picture, with heat and with links to the lists.

It knows of a picture only that a node is a group of the class "node" with a `data-name`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape, unescape
from math import ceil

from markupsafe import Markup

from kgwf.formats import drawing
from kgwf.model import Net, Spec, Task
from kgwf.server.pages.request import url
from kgwf.spec.diagram import pages_of
from kgwf.views import TaskCount

STATES = ("waiting", "started", "suspended", "failed", "awaiting")
_HOTTEST = 3
_NODE = re.compile(
    r'(<g id="[^"]*" class="node)([^"]*" data-name="([^"]*)"(?: data-net="([^"]*)")?>)(.*?</g>)',
    re.DOTALL,
)


@dataclass
class Stuck(TaskCount):
    """How many cases have a token at one join of a deadlocked net."""

    stuck: int = 0


def list_of(count: TaskCount, state: str) -> str:
    """Return the address of the list that has just what was counted."""
    place = {"workflow": count.workflow, "version": count.version, "task": f"/{count.path}"}
    if state == "stuck":  # the deadlock is an incident of the net around the join
        return url("incidents", **place | {"task": "/" + count.path.rpartition("/")[0]})
    if state == "failed":
        return url("incidents", **place)
    return url(of="everyone", **place, status="enabled" if state == "waiting" else state)


def tasks_along(spec: Spec, path: str) -> list[Task]:
    """Follow a path as far as the workflow's own nets go. A worklet's tasks lie beyond."""
    net: Net | None = spec.root
    tasks = []
    for name in path.split("/"):
        if net is None or name not in net.tasks:
            break
        tasks.append(task := net.tasks[name])
        net = spec.nets.get(task.subnet) if task.subnet and not task.calls else None
    return tasks


def picture(spec: Spec, counts: Iterable[TaskCount]) -> Markup:
    diagrams = {net.diagram for net in spec.nets.values() if net.diagram}
    figures = {f.id for diagram in diagrams for page in pages_of(diagram) for f in page.figures}
    at: dict[tuple[str, str], list[TaskCount]] = defaultdict(list)
    for count in counts:
        for task in tasks_along(spec, count.path)[-1:]:
            figure = task.name  # in an author's diagram, a.b is drawn on a, whatever its net
            while figure and figure not in figures:
                figure = figure.rpartition(".")[0]
            at[("", figure) if figure else (task.net, task.name)].append(count)
    notes = {
        (net, name): "\n".join(f"{n:,} {state}" for state, n in _sums(here).items())
        for (own, name), here in at.items()
        for net in ([own] if own else spec.nets)
    }
    most = max((_sums(here).total() for here in at.values()), default=0)

    def marked(node: re.Match[str]) -> str:
        start, names, name, net, body = node.groups("")
        here = at.get((unescape(net), unescape(name))) or at.get(("", unescape(name)), [])
        if not (sums := _sums(here)):
            return node[0]
        for state, n in sums.items():
            if state == "awaiting":  # there is no list of waits
                continue
            own = [count for count in here if getattr(count, state, 0)]
            link = list_of(own[0], state) if len(own) == 1 else "#tasks"
            # The line comes after the task's own words, which might read the same.
            for line in re.findall(rf"<text [^>]*>{n:,} {state}</text>", body)[-1:]:
                body = body.replace(line, f'<a class="{state}" href="{escape(link)}">{line}</a>')
        failing = " failing" * ("failed" in sums or "stuck" in sums)
        heat = f" heat-{ceil(_HOTTEST * sums.total() / most)}{failing}"
        return start + heat + names + body

    return Markup(_NODE.sub(marked, drawing.draw(spec, "svg", notes=notes)))


def _sums(counts: Sequence[TaskCount]) -> Counter[str]:
    return +Counter({s: sum(getattr(c, s, 0) for c in counts) for s in (*STATES, "stuck")})
