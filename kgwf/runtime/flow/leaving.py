"""Records that an activity has ended, and moves the tokens on along the way that it takes."""

from kgwf.case.events import Writes
from kgwf.case.parts import Activity
from kgwf.model import Flow
from kgwf.names import EventFacts, EventType
from kgwf.runtime import coverage
from kgwf.runtime.flow import routing
from kgwf.runtime.flow.cancelling import cancel_children
from kgwf.runtime.flow.routing import Way
from kgwf.runtime.flow.starting import take_tokens
from kgwf.runtime.incidents import close_incidents
from kgwf.runtime.step import Step


def leave(
    step: Step,
    activity: Activity,
    type: EventType,
    facts: EventFacts,
    outputs: Writes,
    way: Way | None,
) -> None:
    if way is None or not activity.in_flow:
        if "undoes" in activity.facts:
            coverage.note_way(step.case.spec, activity.task, ())
        step.emit(type, activity, facts, outputs)
        step.touch(activity.parent)
        return
    task, scope = activity.task, activity.scope
    recorded, tokens = routing.way_facts(step, scope, task, way)
    step.emit(type, activity, facts | recorded, outputs, way.assigned)
    routing.follow(step, scope, task, way, tokens, activity)


def leave_by(
    step: Step,
    activity: Activity,
    flow: Flow,
    type: EventType,
    facts: EventFacts,
    noted: Writes | None = None,
) -> None:
    """End an activity on an error or expiry route, which sets only what it has `noted`."""
    take_tokens(step, activity)
    cancel_children(step, activity, facts["reason"])
    close_incidents(step, activity, "completed")
    leave(step, activity, type, facts, {}, Way([flow], noted or {}, normal=False))
