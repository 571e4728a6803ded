"""The only code that changes a case. It evaluates nothing, so replay gives the same state.

Start with `apply` below, which calls the applier that `@applies` has registered for an event's
type. The appliers are grouped by subject, and `publishing` then updates the facts that are indexed.
"""

from kgwf.case.apply import (
    activities,
    cases,  # noqa: F401
    people,  # noqa: F401
    rules,  # noqa: F401
    waiting,  # noqa: F401
    workers,  # noqa: F401
)
from kgwf.case.apply.base import APPLIERS
from kgwf.case.apply.publishing import is_suspended, publish
from kgwf.case.events import Event
from kgwf.case.state import Case

__all__ = ["APPLIERS", "apply", "is_suspended"]


def apply(case: Case, event: Event) -> None:
    activity = case.activities.get(event.subject) or activities.create(case, event)
    task = event.task = activity.task
    APPLIERS[event.type](case, activity, event)
    if task and activity.id in case.activities:
        publish(case, activity)
