"""Counts cases and their work by the catalogue's shelves, without reading any case."""

from collections import Counter

from kgwf import views
from kgwf.case.parts import CASE_STATUSES, word
from kgwf.core.core import Core
from kgwf.services.listing import shelves
from kgwf.services.starts import failures

_COLUMNS = {"enabled": "waiting", "started": "started", "suspended": "suspended"}
_COLUMNS |= {"incident": "failed", "wait": "awaiting"}  # these kinds have no status


def stats(core: Core) -> views.Stats:
    """Count everything. Call it with the lock held."""
    cases, timers = dict.fromkeys(map(word, CASE_STATUSES), 0), 0
    for shelf, count in shelves(core, "case").items():
        cases[shelf.status] += count.size
        timers += count.timers
    by_place: dict[tuple[str, str, str], views.TaskCount] = {}
    for kind in ("item", "wait", "incident"):
        for shelf, count in shelves(core, kind).items():
            place = shelf.workflow, shelf.version, shelf.path
            task = by_place.setdefault(place, views.TaskCount(*place))
            vars(task)[_COLUMNS[shelf.status or kind]] += count.size
    tasks = [by_place[place] for place in sorted(by_place)]
    items = sum(task.waiting + task.started for task in tasks)
    return views.Stats(cases, items, timers, sum(t.failed for t in tasks), core.serial, tasks)


def incident_groups(core: Core) -> Counter[tuple[str, str, str]]:
    """Count the open incidents by workflow, path and code. A failed launch has no path."""
    with core.inspecting() as transaction:
        unmade = failures.incidents(transaction)
        groups = Counter((each.workflow or "", "", each.code or "") for each in unmade)
        for shelf, count in sorted(shelves(core, "incident").items()):
            groups[shelf.workflow, shelf.path, shelf.code] += count.size
    return groups
