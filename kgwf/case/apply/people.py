"""Applies the events that change who holds an item, and records who has worked on a task."""

from hashlib import sha256

from kgwf.case import parts, scopes
from kgwf.case.apply.base import applies, attach, copy
from kgwf.case.events import Event
from kgwf.case.parts import Activity, Part
from kgwf.case.state import Case
from kgwf.model import Task
from kgwf.values import Iri
from kgwf.vocab import ITEM


@applies("TaskClaimed", "TaskAllocated", "TaskDelegated", "TaskReassigned")
def _assigned(case: Case, item: Activity, event: Event) -> None:
    if "holder" in item.facts:
        case.put(item, "reassignments", item.facts.get("reassignments", 0) + 1)
    case.put(item, "holder", event.facts["assignee"])
    case.put(item, "exclusive", True)
    case.put(item, "releasedBy", None)


@applies("TaskReleased")
def _released(case: Case, item: Activity, event: Event) -> None:
    case.put(item, "reassignments", item.facts.get("reassignments", 0) + 1)
    case.put(item, "releasedBy", item.facts["holder"])
    case.put(item, "holder", None)
    case.put(item, "exclusive", None)


@applies("TaskAddressed")
def _addressed(case: Case, item: Activity, event: Event) -> None:
    copy(case, item, event, "addressees", "addressedRoles")


@applies("PrioritySet")
def _prioritised(case: Case, item: Activity, event: Event) -> None:
    copy(case, item, event, "rank")


@applies("ParticipantRecruited")
def _recruited(case: Case, activity: Activity, event: Event) -> None:
    recruit = Part(event.facts["record"], case.root)
    attach(case, recruit, parts.RECRUIT, event, "roles")
    case.put(recruit, "recruited", event.facts["assignee"])


def record_performer(case: Case, item: Activity, event: Event) -> None:
    """Record that the event's actor has worked on the task.

    There is one record for each task and actor, however many items they have done.
    """
    if "actor" not in event.facts:
        return
    if item.task.remembered:
        _record_deed(case, item, event)
    for replaced in scopes.replaced_by_worklets(case, item):
        if replaced.task.remembered_in_worklets:
            _record_deed(case, replaced, event)


def _record_deed(case: Case, item: Activity, event: Event) -> None:
    keeper = item.scope if item.task.remembered == "net" else case.root
    _keep_deed(case, keeper, item.task, event.facts["actor"], event)


@applies("DeedRecalled")
def _recalled(case: Case, keeper: Activity, event: Event) -> None:
    task = case.layout.tasks[event.facts["deedOn"]]
    _keep_deed(case, keeper, task, event.facts["performer"], event)


def _keep_deed(case: Case, keeper: Activity, task: Task, actor: Iri, event: Event) -> None:
    digest = sha256(f"{keeper.id} {task.iri} {actor}".encode()).hexdigest()[:12]
    deed = Part(Iri(f"{ITEM}deed-{digest}{case.id}"), keeper, task)
    if earlier := keeper.attached.get(deed.id):
        case.remove(earlier)
    attach(case, deed, parts.DEED, event)
    case.put(deed, "performer", actor)
