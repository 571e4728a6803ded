"""Measures how long tasks waited and took, in the histories of some cases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from kgwf.core.core import Core
from kgwf.history.replay import Record


@dataclass
class Timing:
    """A task's completed items, and the sums of their times in seconds."""

    done: int = 0
    waited: float = 0
    worked: float = 0


def timings(core: Core, case_ids: Iterable[str]) -> dict[str, Timing]:
    """Return the timing of each task that was completed in these cases, by its latest IRI."""
    found: dict[str, Timing] = defaultdict(Timing)
    for id in case_ids:
        with core.reading():
            record = Record.read(core.store, id)
        enabled: dict[str, tuple[str, datetime]] = {}
        started: dict[str, datetime] = {}
        events = [event for _, step in record.steps(leniently=True) for event in step]
        renamed = {i: e.facts["renamedTo"] for e in events for i in e.facts.get("renamedItem", ())}
        for event in events:
            if event.type == "TaskEnabled":
                task = renamed.get(event.subject, event.facts["task"])
                enabled[event.subject] = str(task), event.at
            elif event.type == "TaskStarted":
                started[event.subject] = event.at
            elif event.type == "TaskCompleted" and event.subject in enabled:
                task, since = enabled[event.subject]
                began = started.get(event.subject, event.at)
                found[task].done += 1
                found[task].waited += (began - since).total_seconds()
                found[task].worked += (event.at - began).total_seconds()
    return dict(found)
