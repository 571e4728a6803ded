"""Does what follows from a step beyond its own case: for people, rules, messages and the graph."""

from functools import partial
from operator import attrgetter, itemgetter
from typing import cast

from kgwf import limits
from kgwf.case.events import Event
from kgwf.case.parts import Part
from kgwf.core.core import Core, Reactions, Transaction
from kgwf.handlers import breakers
from kgwf.handlers.leases import isolated
from kgwf.names import EventType, IndexedFact, Stage
from kgwf.runtime.commands import assigning, exceptions, repairs
from kgwf.runtime.flow.settle import settle
from kgwf.runtime.incidents import RESUME
from kgwf.runtime.step import Step
from kgwf.services import allocation, delivery, knowledge, watching
from kgwf.services.starts import due, rows, signals

_SECOND_TRIES: tuple[EventType, ...] = ("IncidentResolved", "TimerFired")
_WAKINGS: tuple[EventType, ...] = ("CaseResumed", "TaskResumed", "IncidentResolved")
_COMPLETIONS: tuple[EventType, ...] = ("TaskCompleted", "ActivityCompleted")
# These events need no reaction, in a workflow whose tasks are all routine by their plans.
_ROUTINE: frozenset[EventType] = frozenset(
    {"CaseLaunched", "TaskEnabled", "TaskStarted", "TaskCompleted", "TaskRouted", "CaseCompleted"}
)
_OF_PEOPLE: frozenset[IndexedFact] = frozenset({"holder", "queuedFor"})
_TYPE, _FACT = attrgetter("type"), itemgetter(1)


def _after_step(transaction: Transaction, step: Step) -> None:
    core, case, events = transaction.core, step.case, step.events
    if case.layout.reacts or core.rules.any or not _ROUTINE.issuperset(map(_TYPE, events)):
        _react_to_all(transaction, step)
    elif _OF_PEOPLE.isdisjoint(map(_FACT, case.postings)) or not core.actors.participants:
        return
    if events:
        watching.track_queues(core, step)
        allocation.follow_up(transaction, step)


def _react_to_all(transaction: Transaction, step: Step) -> None:
    case, events = step.case, step.events
    seen = 0
    while True:
        while seen < len(events):
            _react(transaction, step, events[seen])
            if step.touched:
                settle(step)
            seen += 1
        if case.layout.awaits:
            delivery.deliver_kept(transaction, step)
        if case.layout.watches:
            watching.review(transaction.core, step)
        if seen == len(events):
            break
    due.queue_launches(transaction, step)
    breakers.count_outcomes(transaction, step)


def _react(transaction: Transaction, step: Step, event: Event) -> None:
    core, case = transaction.core, step.case
    if event.task and event.task.staffing and (item := case.activities.get(event.subject)):
        awaits_names = event.type == "TaskEnabled" and event.task.staffing.computes
        if event.type in allocation.OFFERS and not awaits_names:  # TaskAddressed offers it
            allocation.offer(transaction, step, item)
        elif event.type in ("IncidentResolved", "TimerFired"):  # its start was held up, or is due
            assigning.start_if_due(step, item)
    if "assignee" in event.facts and event.type != "TaskClaimed":
        transaction.deltas.append(core.actors.introduce(event.facts["assignee"]))
    elif event.type == "CaseLaunched" and case.root.net:
        for number, wanted in enumerate(case.spec.recruits, 1):
            assigning.recruit(step, case.root, wanted, number)
    elif event.type == "CaseMigrated":
        for item in list(case.activities.values()):
            if item.task and item.task.staffing and item.task.staffing.recruit:
                allocation.offer(transaction, step, item)
    elif event.type == "KnowledgeChanged":
        knowledge.write_update(transaction, step, event)
        rows.note_cause(transaction, step)
    elif event.type == "TimerSet" and event.facts["purpose"].startswith(RESUME):
        transaction.afterwards.append(partial(_resume, core, case.id))
    elif event.type in _SECOND_TRIES and event.task and event.task.awaits:
        delivery.deliver_again(transaction, step, event.subject)
    if event.type in _WAKINGS and case.layout.awaits:
        signals.deliver_held(step, event)
    elif event.type in _COMPLETIONS and event.task and event.task.throws:
        due.throw(transaction, step, event, event.task.throws)
    if core.rules.any:
        exceptions.react(step, event)


def _resume(core: Core, case_id: str) -> None:
    with isolated(core, case_id) as transaction:
        if case := core.case(case_id):
            transaction.fire_overdue(case)


def _check_count(core: Core, step: Step) -> None:
    """Stop tasks that change and read the graph from keeping each other going for ever."""
    if core.follow_on_steps[step.case.id] >= limits.FOLLOW_ON_STEPS:
        step.runaway = (
            f"changes of the knowledge graph have moved the case {limits.FOLLOW_ON_STEPS:,} times "
            "with nothing to wait for, so this looks like an endless loop. Resolve the incident to "
            "go on, or cancel the case."
        )


def _on_timer(core: Core, step: Step, timer: Part) -> bool:
    purpose, activity = timer.facts["purpose"], timer.parent
    if purpose == allocation.LATER:
        assert core.open_transaction is not None
        allocation.offer(core.open_transaction, step, activity, again=True)
    elif purpose.startswith(RESUME):
        _check_count(core, step)
        core.follow_on_steps[step.case.id] += 1
        if purpose.startswith(exceptions.POSTPONED_RULES):
            return exceptions.handle_postponed(step, activity, purpose)
        repairs.retry(step, activity, cast(Stage, purpose.removeprefix(RESUME)))
    elif purpose != "start":
        return purpose == "expiry" and exceptions.handle(step, activity, "Timeout")
    return True


def _after_knowledge(core: Core) -> None:
    """Ask the waiting conditions again, and serve the queued items, that the change may concern."""
    if core.reviewed == core.actors.changes:  # one round answers for many commits
        return
    core.reviewed = core.actors.changes
    core.budget.reconsider()
    watching.stir(core)
    due.after_knowledge(core)
    for id in watching.due_cases(core):
        case = next(core.sound_cases([id]), None)
        if case is None or not case.layout.watches:
            core.watches.conditions.drop(id)
            continue
        with isolated(core, case.id) as transaction:
            transaction.fire_overdue(case)
            if transaction.step(case, partial(_check_count, core)):  # each reviews its conditions
                core.follow_on_steps[case.id] += 1
    allocation.serve_due(core)


REACTIONS = Reactions(_after_step, _on_timer, _after_knowledge, due.run_due, due.next_due)
