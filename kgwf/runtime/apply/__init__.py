"""The only code that changes a case. It evaluates nothing, so replay gives the same state."""

from kgwf.runtime.apply import activities, cases, people, rules, waiting, workers  # noqa: F401
from kgwf.runtime.apply.base import APPLIERS
from kgwf.runtime.apply.publishing import is_suspended, publish
from kgwf.runtime.events import Event
from kgwf.runtime.state import Case

__all__ = ["APPLIERS", "apply", "is_suspended"]


def apply(case: Case, event: Event) -> None:
    activity = case.activities.get(event.subject) or activities.create(case, event)
    event.task = activity.task
    APPLIERS[event.type](case, activity, event)
    if activity.task and activity.id in case.activities:
        publish(case, activity)
