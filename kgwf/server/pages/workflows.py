"""Shows the loaded workflows, and where the work is in one version of one."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from starlette.responses import Response

from kgwf.core.viewing import workflow_view
from kgwf.errors import KgwfError
from kgwf.model import Net, Spec, Task
from kgwf.server.pages import heat
from kgwf.server.pages.request import PageRequest, page
from kgwf.server.pages.work import titles, workflow_named
from kgwf.services.timings import Timing, timings
from kgwf.views import TaskCount
from kgwf.vocab import SPEC

_RECENT = 100  # cases that the mean times are taken from
_DEADLOCKS = 100  # incidents of one net that are read to find the joins that are stuck
_STEPS = 2_000  # of all those cases together


@page("/workflows", needs="query")
def workflows(request: PageRequest) -> Response:
    found, named = request.engine.workflows(), titles(request)
    return request.render("workflows", workflows=found, title=lambda each: named[each.name])


@page("/workflows/{name:path}", needs="query")
def workflow(request: PageRequest, name: str) -> Response:
    current = workflow_named(request, name)
    counts = [each for each in request.engine.stats().tasks if each.workflow == name]
    versions = Counter({current.version: 0})
    for each in counts:
        versions[each.version] += sum(getattr(each, state) for state in heat.STATES)
    version, specs = request.query.get("version") or current.version, request.core.specs
    with request.core.reading():
        spec = specs(SPEC + version) if version in versions else specs.named(name, version)
    counts = [each for each in counts if each.version == spec.version]
    failed = [each for each in counts if each.failed and _is_net(spec, each.path)]
    stuck = _stuck(request, spec, failed)
    try:
        net: str = heat.picture(spec, [*counts, *stuck])
    except KgwfError as error:  # the table is still worth showing
        net = str(error)
    recent = list(_recent(request, spec))
    trees = request.engine.rule_trees() if request.may("rule_trees") else []
    return request.render(
        "workflow",
        workflow=current if spec.version == current.version else workflow_view(spec, False),
        heading=titles(request)[name],
        versions=versions,
        current=current.version,
        net=net,
        rows=list(_rows(spec, counts, timings(request.core, recent))),
        label_at=partial(_label_at, spec),
        stuck=stuck,
        stuck_among=_DEADLOCKS if any(each.failed > _DEADLOCKS for each in failed) else None,
        recent=len(recent),
        states=[s for s in heat.STATES if s != "awaiting" or any(c.awaiting for c in counts)],
        list_of=heat.list_of,
        trees=[tree.name for tree in trees if any(use.workflow == name for use in tree.used_by)],
    )


def _task_at(spec: Spec, path: str) -> Task | None:
    """Return the task at a path, if it is one of the workflow's own."""
    along = heat.tasks_along(spec, path)
    return along[-1] if len(along) == len(path.split("/")) else None


def _label_at(spec: Spec, path: str) -> str | None:
    return task.label if (task := _task_at(spec, path)) else None


def _is_net(spec: Spec, path: str) -> bool:
    return not path or any(task.subnet for task in heat.tasks_along(spec, path)[-1:])


def _stuck(request: PageRequest, spec: Spec, nets: list[TaskCount]) -> list[heat.Stuck]:
    """Count the cases at each join of these nets, by their oldest incidents."""
    own, found = {"workflow": spec.name, "version": spec.version}, set()
    for net in nets:
        for incident in request.engine.incidents(**own, task=f"/{net.path}", limit=_DEADLOCKS):
            for reason in request.engine.why(incident.case) if incident.cause == "deadlock" else ():
                if reason.kind == "join" and reason.path.rpartition("/")[0] == (
                    incident.path or ""
                ):
                    found.add((re.sub(r"\[\d+]", "", reason.path), incident.case))
    joins = Counter(path for path, _ in found)
    return [heat.Stuck(spec.name, spec.version, path, stuck=n) for path, n in sorted(joins.items())]


def _recent(request: PageRequest, spec: Spec) -> Iterator[str]:
    """Yield the cases that changed last, as far as their histories are quickly read."""
    left = _STEPS
    own = {"workflow": spec.name, "version": spec.version}
    for case in request.engine.cases(**own, sort="-updated", limit=_RECENT):
        if case.steps <= left:
            left -= case.steps
            yield case.id


def _rows(
    spec: Spec, counts: list[TaskCount], times: dict[str, Timing]
) -> Iterator[tuple[TaskCount, Timing | None]]:
    """Yield each task that has work or times, with the busiest first."""
    by_path, timed = {count.path: count for count in counts}, {}
    for prefix, net in _nets(spec):
        for task in net.tasks.values():
            if task.iri in times and not task.routing:
                timed[task] = times[task.iri]
                path = prefix + task.name
                by_path.setdefault(path, TaskCount(spec.name, spec.version, path))
    for count in sorted(
        by_path.values(), key=lambda c: (-c.failed, -c.waiting - c.started - c.awaiting)
    ):
        own = _task_at(spec, count.path)
        yield count, timed.get(own) if own else None


def _nets(spec: Spec) -> list[tuple[str, Net]]:
    """List each net once, after the first path that leads into it."""
    found = [("", spec.root)]
    for prefix, net in found:
        for task in net.tasks.values():
            inner = spec.nets.get(task.subnet or "")
            if inner and all(inner is not known for _, known in found):
                found.append((f"{prefix}{task.name}/", inner))
    return found
