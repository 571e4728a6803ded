"""Holds a case in memory, and tracks the quads that each change adds and removes.

A part that runs a net may be large, so its changes are tracked line by line. Any other part is
small, and often changes several times in a step or ends in it. Such a part becomes a *draft*: all
of its lines count as removed, and at the end of the step the lines that it then has count as added.
"""

import heapq
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from kgwf.case.involved import NAMING, Involved
from kgwf.case.lines import part_lines, variable_iri
from kgwf.case.notes import NOTED, notes
from kgwf.case.parts import DETACHED, INCIDENT, RESULT, TIMER, UNDO, Activity, Part
from kgwf.case.spec_tables import layout_of
from kgwf.case.timer_loop import TimerLoop
from kgwf.model import Net, Spec
from kgwf.names import IndexedFact, Mark, PartFact
from kgwf.store import LineChanges
from kgwf.values import Iri, Value, encode
from kgwf.vocab import CASE, WF

# Facts by which parts are found across cases.
INDEXED: frozenset[PartFact] = frozenset(
    {
        "due",
        "listening",
        "readyFor",
        "awaiting",
        "worker",
        "open",
        "holder",
        "queuedFor",
        "recruited",
        "watching",
    }
)
_FOLLOWED = INDEXED.union(NAMING)

# A change to an index: added or removed, the fact, its value, the part's age, and the part's id.
Posting = tuple[bool, IndexedFact, Any, Any, Iri]
NO_HASH = "0" * 64
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Case:
    def __init__(self, id: str, spec: Spec, specs: Callable[[str], Spec]) -> None:
        self.id = id
        self.iri = Iri(CASE + id)
        self.spec = spec
        self.layout = layout_of(spec)
        self.specs = specs  # by Spec.node, for migration
        self.root = Activity(self.iri)
        self.launcher: Iri | None = None  # the actor of its first event, and no fact of its state
        self.activities: dict[Iri, Activity] = {self.iri: self.root}
        self.timers: dict[Iri, Part] = {}
        self.incidents: dict[Iri, Part] = {}
        self.undos: dict[Iri, Part] = {}
        self._deadlines: list[tuple[datetime, str, Iri]] = []
        self._involved: Involved | None = None  # made when it is first needed
        # The head of its receipt chain.
        self.steps = 0
        self.serial = 0
        self.receipt_hash = NO_HASH
        self.state_hash = NO_HASH
        self.head: list[str] = []  # the above as stored lines, cached
        self.line_hashes: dict[str, int] = {}  # of the lines that its last step added
        self.updated_at = _LONG_AGO
        self.timer_loop: TimerLoop | None = None
        # What has changed since the last receipt.
        self._changes = LineChanges()
        self._drafts: set[Part] = set()
        self._moved: dict[tuple[Activity, str], int] = {}  # the tokens that these places had
        self.postings: list[Posting] = []

    @property
    def status(self) -> Iri:
        return self.root.status

    @property
    def involved(self) -> Involved:
        if self._involved is None:
            self._involved = Involved(self.parts())
        return self._involved

    def next_timer(self) -> Part | None:
        while self._deadlines:
            timer = self.timers.get(self._deadlines[0][2])
            if timer and "due" in timer.facts:
                return timer
            heapq.heappop(self._deadlines)
        return None

    def schedule(self, timer: Part) -> None:
        if "due" in timer.facts:
            heapq.heappush(self._deadlines, (timer.facts["due"], timer.facts["since"], timer.id))

    def take_changes(self) -> tuple[set[str], set[str]]:
        """Return the lines that were added and those that were removed since the last call."""
        if self._moved:
            self._track_moves()
        changes, self._changes = self._changes, LineChanges()
        for part in self._drafts:
            lines = part_lines(part)
            changes.add(lines)
            part.lines = None if part.net else lines
        self._drafts.clear()
        return changes.added, changes.removed

    def take_postings(self) -> list[Posting]:
        """Return the postings since the last call, without those that undo each other."""
        postings, self.postings = self.postings, []
        if len(postings) < 3:
            return postings
        left: dict[object, Posting] = {}
        for posting in postings:
            if not left.pop(entry := posting[1:], None):
                left[entry] = posting
        return list(left.values())

    def _track_moves(self) -> None:
        """Track the changes of markings. A token often comes and goes before this is called."""
        for (scope, place), old in self._moved.items():
            if (new := scope.marking.get(place, 0)) != old:
                self._replace(scope, scope.running_net.places[place].node, old or None, new or None)
        self._moved.clear()

    def redraft(self, part: Part) -> None:
        """Make the part a draft, so that it may be changed in any way until the step ends."""
        if part not in self._drafts:
            if part.net and self._moved:
                self._track_moves()
            self._changes.remove(part.lines or part_lines(part))
            self._drafts.add(part)

    def _replace(self, part: Part, predicate: str, old: Value | None, new: Value | None) -> None:
        """Track the change of one value of a part that is not a draft.

        Call it before the change.
        """
        if part.net is None:
            self.redraft(part)
            return
        start = f"<{part.id!s}> <{predicate}> "
        if old is not None:
            self._changes.remove((start + encode(old),))
        if new is not None:
            self._changes.add((start + encode(new),))

    def put(self, part: Part, fact: PartFact, value: Value | None) -> None:
        facts = part.facts
        old = facts.get(fact)
        if old == value:
            return
        if part not in self._drafts:
            self._replace(part, WF + fact, old, value)
        if value is None:
            del facts[fact]
        else:
            facts[fact] = value
        if fact not in _FOLLOWED:
            return
        if value is not None and self._involved and fact in NAMING:
            self._involved.note(part)
        if fact in INDEXED:
            if old is not None:
                self.postings.append((False, fact, old, facts["since"], part.id))
            if value is not None:
                self.postings.append((True, fact, value, facts["since"], part.id))

    def assign(self, part: Part, name: str, value: Value | None) -> None:
        if part not in self._drafts:
            predicate, old = variable_iri(name), part.data.get(name)
            self._replace(part, predicate, old, value)
            if type(old) in NOTED or type(value) in NOTED:
                before, after = notes(predicate, old), notes(predicate, value)
                for term in before | after:
                    self._replace(part, term, before.get(term), after.get(term))
        part.data.pop(name, None)
        if value is not None:
            part.data[name] = value

    def move(self, scope: Activity, tokens: dict[str, int]) -> None:
        marking, tracked = scope.marking, scope not in self._drafts
        for place, change in tokens.items():
            old = marking.pop(place, 0)
            if old + change:
                marking[place] = old + change
            if tracked:
                self._moved.setdefault((scope, place), old)

    def mark(self, scope: Activity, term: Mark, task: str, present: bool) -> None:
        if ((term, task) in scope.marks) != present:
            scope.marks ^= {(term, task)}
            if scope not in self._drafts:
                node = Iri(scope.running_net.tasks[task].node)
                self._replace(scope, WF + term, *((None, node) if present else (node, None)))

    def run_net(self, scope: Activity, net: Net | None) -> None:
        self.redraft(scope)
        scope.marking.clear()
        scope.marks.clear()
        scope.net = net

    def add(self, part: Part) -> None:
        """Add a new part to the case, with the facts that it already has."""
        if part is not self.root:
            self.link(part)
        self._drafts.add(part)
        self._post_all(part, True)

    def link(self, part: Part) -> None:
        if self._involved:
            self._involved.note(part)
        parent = part.parent
        if isinstance(part, Activity):
            self.activities[part.id] = parent.children[part.id] = part
            if part.in_flow and part.facts["status"] != DETACHED:
                parent.by_task[part.key] = part
            return
        kind = part.facts["kind"]
        if kind == UNDO:
            self.undos[part.id] = part
            return
        (parent.results if kind == RESULT else parent.attached)[part.id] = part
        if kind == INCIDENT:
            self.incidents[part.id] = part
        elif kind == TIMER:
            self.timers[part.id] = part
            self.schedule(part)

    def remove(self, part: Part) -> None:
        parent = part.parent
        if isinstance(part, Activity):
            if part.attached or part.results:
                for attached in [*part.attached.values(), *part.results.values()]:
                    self.remove(attached)
            del self.activities[part.id], parent.children[part.id]
            if parent.by_task.get(key := part.key) is part:
                del parent.by_task[key]
        else:
            for table in (parent.attached, parent.results, self.timers, self.incidents, self.undos):
                table.pop(part.id, None)
        self.redraft(part)
        self._drafts.remove(part)
        self._post_all(part, False)

    def _post_all(self, part: Part, added: bool) -> None:
        facts = part.facts
        for fact in INDEXED.intersection(facts):
            self.postings.append((added, fact, facts[fact], facts["since"], part.id))

    def parts(self) -> Iterator[Part]:
        for activity in self.activities.values():
            yield activity
            yield from activity.attached.values()
            yield from activity.results.values()
        yield from self.undos.values()

    def lines(self) -> list[str]:
        """Return the case's whole state as the lines that the store holds."""
        return [line for part in self.parts() for line in part_lines(part)]
