"""Calls the handlers of one worker's jobs and records their results, a round at a time.

A round waits for the disk once, however many jobs it has. The jobs that its results start make up
the next round.
"""

from contextvars import ContextVar
from functools import partial
from time import perf_counter

from kgwf.core.core import Core, Decision
from kgwf.core.viewing import item_view
from kgwf.handlers import calling, leases
from kgwf.handlers.jobs import THIS_PROCESS, Job, Run, WorkerSlot
from kgwf.runtime.commands import items
from kgwf.runtime.flow.settle import settle
from kgwf.runtime.step import Step

# A handler that has been this quick this often takes less time than handing it to a thread, or
# than an fsync. Its items are taken in batches.
QUICK_SECONDS, QUICK_CALLS, BATCH_SECONDS = 0.0005, 8, 0.1
ROUNDS = 16

_calling: ContextVar["Rounds | None"] = ContextVar("calling", default=None)


class Rounds:
    """Does the jobs of an engine's workers, and learns which handlers are quick."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._quick_calls: dict[str, int] = {}
        self.succeeding: set[str] = set()  # tasks with a breaker, whose last call went well
        self.closed = False

    @property
    def in_handler(self) -> bool:
        """Whether the caller is one of the handlers that these rounds have called."""
        return _calling.get() is self

    def gives_items_to(self, run: Run) -> bool:
        return run.takes_items and not (run.error or run.stopped or self.closed)

    def is_quick(self, handler: str) -> bool:
        return self._quick_calls.get(handler, 0) >= QUICK_CALLS

    def _note_time(self, handler: str, took: float) -> None:
        """Note how long a handler took, to tell quick handlers from slow ones.

        One slightly slow call may be the scheduler's or the garbage collector's doing.
        """
        calls = self._quick_calls.get(handler, 0)
        if took >= QUICK_SECONDS:
            self._quick_calls[handler] = calls // 2 if took < BATCH_SECONDS else 0
        elif calls < 2 * QUICK_CALLS:
            self._quick_calls[handler] = calls + 1

    def relieve(self, slot: WorkerSlot) -> None:
        """Note if a worker's call is slow or not wanted, and free the items that wait behind it."""
        core, job = self._core, slot.jobs[0]
        slot.hung = not job.is_wanted(core)
        if not slot.slow and perf_counter() - slot.began > BATCH_SECONDS:
            slot.slow, self._quick_calls[job.handler] = True, 0
        while (slot.hung or slot.slow) and len(slot.jobs) > 1:
            if (behind := slot.jobs.pop()).is_wanted(core):
                leases.give_back(core, behind)

    def do(self, slot: WorkerSlot) -> None:
        """Run the worker's jobs in rounds.

        Each round takes the successors of its items along, until others must have a turn.
        """
        then = partial(self._take_successor, slot)
        for left in reversed(range(ROUNDS)):
            if not slot.jobs or self.closed:
                return
            self._do_round(slot, then if left else None)

    def _take_successor(self, slot: WorkerSlot, step: Step) -> None:
        """Start a quick item in the step that enables it, which halves the steps of a sequence."""
        core, case = self._core, step.case
        if core.rules.any or not self.gives_items_to(slot.run):
            return
        settle(step)
        for added, fact, handler, _, iri in case.postings:
            if not (added and fact == "readyFor" and (item := case.activities.get(iri))):
                continue
            if "readyFor" in item.facts and item.kind == "item" and self.is_quick(handler):
                task = item.task
                if task.staffing or task.awaits or task.attempt_timeout or case.timers:
                    return  # something else may be meant to come first
                if items.lease(step, item, THIS_PROCESS, None):
                    view = item_view(core, case, item)
                    slot.jobs.append(Job(handler, "", iri, view.lease, view))
                return

    def _do_round(self, slot: WorkerSlot, then: Decision | None) -> None:
        core, jobs, run, spent = self._core, slot.jobs, slot.run, 0.0
        core.finish()  # no handler hears of an item before it is on disk
        slot.began_at = core.now()
        for job in list(jobs):
            with core.lock:
                if self.closed or not jobs or jobs[0] is not job:  # it was relieved
                    return
                wanted = job.is_wanted(core)  # an earlier result in its batch may have ended it
                if not wanted or spent > BATCH_SECONDS:
                    if wanted:  # it is not quick after all, so others may have the rest
                        leases.give_back(core, job)
                    jobs.popleft()
                    continue
                slot.calling, slot.began = True, perf_counter()
                run.count += 1
                run.chasing_since = None
            outcome, took = self._call(job)
            spent += took
            with core.lock:
                slot.calling = slot.slow = slot.hung = False
                self._note_time(job.handler, took)
                if outcome.code is None:
                    self.succeeding.add(job.guarded)
                else:
                    self.succeeding.discard(job.guarded)
                if not self.closed:
                    calling.record(core, job, outcome, then)
                jobs.popleft()

    def _call(self, job: Job) -> tuple[calling.Outcome, float]:
        token, began = _calling.set(self), perf_counter()
        try:
            core = self._core
            outcome = calling.call(core.handlers[job.handler], job.item, core.files.read)
            if outcome.files:
                outcome = calling.keep_files(core, outcome)
            return outcome, perf_counter() - began
        finally:
            _calling.reset(token)
