"""Runs one command on one case: collects its events, and the activities that may then go on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kgwf.case import parts
from kgwf.case.apply import apply
from kgwf.case.events import POSITION_DIGITS, Event, Writes, event_stem
from kgwf.case.parts import Activity, part_iri
from kgwf.case.state import Case
from kgwf.knowledge.view import Knowledge
from kgwf.model import Task
from kgwf.names import EventFacts, EventType, Mark, Purpose
from kgwf.runtime import change_sets
from kgwf.runtime.host import Host
from kgwf.store import Result
from kgwf.values import Iri, Json, Value
from kgwf.vocab import ACTOR

_NOTHING: Writes = {}
_NO_FACTS: EventFacts = {}


class Step:
    via: Iri | None = None  # the program that acts for the actor
    performer: Iri | None = None  # who did the item that is being completed: ?actor
    firings: Counter[tuple[Iri, str]] | None = None
    firing_since = 0.0  # by the system's monotonic clock
    runaway: str | None = None  # why nothing more may fire by itself
    too_deep: frozenset[Task] = frozenset()  # those that have met the limit of nesting
    # How many of the case's postings are counted, and what they have changed in holdings.
    tally: tuple[int, Counter[Iri]] | None = None
    stale = False  # the knowledge graph has changes that no query can see yet
    edited: Knowledge | None = None  # the knowledge after its own changes, if any
    overrun: str | None = None  # why a wf:eligible was stopped, since this was cleared
    postponed = False  # the last ExpressionError was a PostponedError

    def __init__(
        self, case: Case, host: Host, serial: int, now: datetime, actor: Iri | None = None
    ) -> None:
        self.case = case
        self.host = host
        self.serial = serial
        self.now = max(now, case.updated_at)  # keeps history in order if the clock steps back
        self.actor = actor
        self.author = actor  # of its changes of knowledge; for postponed work, who began it
        self.events: list[Event] = []
        self._event_stem = event_stem(serial)
        # Activities that may now go on; for a scope, with the tasks to ask about.
        self.touched: dict[Activity, set[str]] = {}
        self.thrown: list[str] = []  # signals that its optional tasks have yet to hear
        self.launches: list[tuple[str, Writes]] = []  # of wf:launches: each workflow and its data

    def emit(
        self,
        type: EventType,
        subject: Activity | Iri,
        facts: EventFacts | None = None,
        given: Writes = _NOTHING,
        set: Writes = _NOTHING,
    ) -> None:
        events = self.events
        id = Iri(self._event_stem + str(len(events)).zfill(POSITION_DIGITS))
        about = subject if isinstance(subject, str) else subject.id
        events.append(event := Event(id, type, self.now, about, facts or {}, given, set))
        apply(self.case, event)

    def by_actor(self, facts: EventFacts = _NO_FACTS) -> EventFacts:
        """Add the actor to the facts of an event that they asked for, and drop any that is None."""
        given: EventFacts = {f: v for f, v in facts.items() if v is not None} if facts else {}
        if self.actor is not None:
            given["actor"] = self.actor
            if self.via is not None:
                given["via"] = self.via
        return given

    def new_id(self) -> Iri:
        """Return the id for the part that the next event creates."""
        return part_iri(self.case.id, self.case.steps, len(self.events))

    def touch(self, activity: Activity, tasks: Iterable[str] = ()) -> None:
        self.touched.setdefault(activity, set()).update(tasks)

    def is_live(self, activity: Activity) -> bool:
        return activity.id in self.case.activities

    def known(self) -> Knowledge:
        """Give the knowledge with every change so far, even those that no query can see yet."""
        return self.edited or self.host.known()

    def world(self, scope: Activity, finishing: str | None = None) -> "StepWorld":
        return StepWorld(self.now, self.case.iri, self, scope, finishing)


class PostponedError(Exception):
    """Stops a query that would miss what this very command changes.

    The work that needed it goes on after the commit. This is not an ExpressionError, because
    COALESCE and || would swallow that.
    """

    def __init__(self, step: Step) -> None:
        self.step = step


@dataclass(slots=True)
class StepWorld:
    now: datetime
    case: Iri
    step: Step
    scope: Activity
    finishing: str | None  # the task whose split is being decided
    _last: tuple[str, Sequence[Sequence[Any]]] = ("", ())

    def person(self, name: str) -> Iri | None:
        who = self.step.case.launcher if name == "launcher" else self.step.performer
        actors = self.step.host.actors
        # They may have become a participant, with an IRI of the graph's, since they acted.
        return actors.iri(actors.name(who)) if who and who.startswith(ACTOR) else who

    def launcher_name(self) -> str | None:
        who = self.step.case.launcher
        return self.step.host.actors.name(who) if who else None

    def ask(self, query: str) -> bool:
        return bool(self._answer(query).boolean)

    def rows(self, query: str) -> Sequence[Sequence[Any]]:
        if self._last[0] != query:  # the columns of one SELECT must come from one answer
            answer = self._answer(query)
            self._last = query, answer.rows or [tuple(triple) for triple in answer.triples]
        return self._last[1]

    def _answer(self, query: str) -> Result:
        if self.step.stale:
            raise PostponedError(self.step)
        return self.step.host.answer(query)

    def violations(self, change_set: Value) -> Json:
        return change_sets.violations(change_set, self.step.host, self.step.known())

    def timer(self, task: str) -> str:
        activity = next((a for a in self.scope.by_task.values() if a.task.name == task), None)
        if activity and timer_of(activity, "expiry"):
            return "closed" if task == self.finishing else "active"
        states: Mapping[Mark, str] = {"timerExpired": "expired", "timerClosed": "closed"}
        marks = self.scope.marks
        return next((word for term, word in states.items() if (term, task) in marks), "dormant")


def timer_of(activity: Activity, purpose: Purpose, index: int | None = None) -> parts.Part | None:
    for timer in activity.having(parts.TIMER):
        if timer.facts["purpose"] == purpose and timer.facts.get("index") == index:
            return timer
    return None
