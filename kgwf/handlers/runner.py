"""Runs handlers and timers, outside the lock and with bounded concurrency.

A worker takes items, waits for the disk, calls their handlers, records the results and takes the
next, so each item costs at most one fsync. The caller of `run` fires timers and starts workers,
and is the worker itself where no one could gain from a thread. It clears its wake-up before it
looks for work, and each commit and each worker that ends sets that, so it misses nothing asleep.
"""

import logging
import threading
from collections import Counter
from contextlib import ExitStack, suppress

from kgwf.case.parts import case_id_of
from kgwf.core import expiry
from kgwf.core.core import Core
from kgwf.errors import StoreError, UnavailableError
from kgwf.handlers import leases, rounds
from kgwf.handlers.jobs import THIS_PROCESS, Job, Run, WorkerSlot, free_workers
from kgwf.system.clock import sleep
from kgwf.system.isolation import SignalWatch

BATCH = 256  # the items of quick handlers that a worker takes at once, and the timers of one turn


class Runner:
    def __init__(self, core: Core, workers: int) -> None:
        self._core = core
        self._workers = core.vitals.workers = workers
        self._slots: set[WorkerSlot] = core.slots
        self._rounds = rounds.Rounds(core)
        self._runs: set[Run] = set()
        self._stop_pending = False

    @property
    def stopping(self) -> bool:
        """Whether the next `work` is to stop at once.

        Setting it stops every run under way, or else that `work`, and takes no lock.
        """
        return self._stop_pending

    @stopping.setter
    def stopping(self, stop: bool) -> None:
        self._stop_pending = stop
        for run in self._runs.copy() if stop else ():
            run.stopped, self._stop_pending = True, False

    def run(self, *, forever: bool = False) -> int:
        """Run handlers and timers, and return how many have run."""
        core = self._core
        core.store.sync()  # refuses if it is closed
        # A handler that waited for other handlers could be waiting for its own worker.
        run = Run(forever, not self._rounds.in_handler, core.now(), core.store.term)
        try:
            self._runs.add(run)
            core.runs.append(run.began)
            if forever and self.stopping:
                run.stopped = True
            core.catch_up()
            with leases.wakeful(core) as wake, ExitStack() as signals:
                while not self._rounds.closed and self._turn(run, wake, signals):
                    pass
            core.finish()
        except StoreError:
            if not core.closing:
                raise
        finally:
            self._runs.discard(run)
            with suppress(ValueError):
                core.runs.remove(run.began)
            with core.lock:  # Ctrl-C may come anywhere
                run.takes_items = False
                self._end(*(s for s in self._slots if s.run is run and not s.on_thread))
        return run.count

    def close(self) -> None:
        self._rounds.closed = True
        self._core.wake()

    def _turn(self, run: Run, wake: threading.Event, signals: ExitStack) -> bool:
        """Do what is due, or sleep until something may be. Return False if this run is over."""
        core = self._core
        wake.clear()
        began = core.now()
        expiry.forget_expired(core)
        fired = leases.fire_due_timers(core, BATCH) + core.reactions.starts(core)
        with core.lock:
            run.count += fired
            leases.take_up_orphans(core)
            for busy in [each for each in self._slots if each.calling and not each.hung]:
                self._rounds.relieve(busy)
            slot = WorkerSlot(run)
            if self._free() > 0 and not self._waits_to_take_over(run):
                self._slots.add(slot)
                self._take(slot)
                if not slot.jobs:
                    self._slots.discard(slot)
                elif not self._suits_caller(slot):
                    # A daemon, so that a handler that hangs does not keep the program from ending.
                    work = self._work_apart
                    threading.Thread(None, work, "kgwf-handler", [slot], daemon=True).start()
                    slot.on_thread = True
                    return True
        if slot.jobs:
            if not SignalWatch.outermost:  # once for the run, while the lease is being committed
                signals.enter_context(SignalWatch())
            self._rounds.do(slot)
            self._end(slot)
            return True
        if core.subscriptions.has_news:  # a subscriber may make more work
            core.finish()
        with core.lock:
            if run.error:
                raise run.error
            moments = leases.next_deadline(core, began), core.reactions.next_start(core)
            deadline = min(filter(None, moments), default=None)
            due = deadline is not None and deadline <= core.now() and run.goes_on_for(deadline)
            if not self._goes_on(run, due):
                return False
            # No commit tells of a quick handler that has turned slow.
            watching = any(self._counts_on_speed(slot) for slot in self._slots)
        core.finish()
        if not self._rounds.closed:
            sleep(core.clock, wake, deadline, rounds.BATCH_SECONDS if watching else None)
        return True

    def _free(self) -> int:
        hung = sum(slot.hung for slot in self._slots)
        return free_workers(self._workers, len(self._slots), hung)

    def _counts_on_speed(self, slot: WorkerSlot) -> bool:
        jobs = slot.jobs
        return (
            bool(jobs)
            and not slot.slow
            and (len(jobs) > 1 or self._rounds.is_quick(jobs[0].handler))
        )

    def _stops(self, run: Run) -> bool:
        return self._rounds.closed or run.stopped

    def _goes_on(self, run: Run, timer_due: bool) -> bool:
        """Tell whether the run has more to wait for.

        A handler whose item is over is not waited for, unless other items need its worker.
        """
        core = self._core
        if run.forever and run.term != core.store.term:  # the next term has a run of its own
            return False
        awaited = [slot for slot in self._slots if not slot.is_abandoned(core)]
        if any(slot.run is run for slot in awaited):
            return True
        if self._stops(run):
            return False
        if run.forever or timer_due:
            return True
        # Where another run has workers and none is free, those take what is left.
        mine = self._free() > 0 or not awaited
        return run.takes_items and mine and self._next_ready() is not None

    def _next_ready(self) -> leases.Ready | None:
        # Until a task has gone well, no more calls begin than its breaker has failures left.
        guarded = [job.guarded for s in self._slots if not s.hung for job in s.jobs if job.guarded]
        sure = self._rounds.succeeding
        doubtful = Counter(task for task in guarded if task not in sure) if guarded else None
        return leases.next_ready(self._core, self._core.handlers, doubtful)

    def _waits_to_take_over(self, run: Run) -> bool:
        """Tell whether the caller should let the threads end, and then work alone.

        Threads with quick items soon end, and the caller alone is faster than several.
        """
        core, mine = self._core, [slot for slot in self._slots if slot.run is run]
        if run.forever or not mine or any(slot.is_abandoned(core) for slot in mine):
            return False
        busy = {job.handler for slot in mine for job in slot.jobs}
        ready = self._next_ready()
        return ready is not None and all(map(self._rounds.is_quick, {ready.handler, *busy}))

    def _suits_caller(self, slot: WorkerSlot) -> bool:
        run, jobs = slot.run, slot.jobs
        if run.forever or any(other.run is run for other in self._slots - {slot}):
            return False
        if any(map(self._may_time_out, jobs)):  # the caller must stay free to notice that
            return False
        if self._workers == 1:
            return True
        if self._rounds.is_quick(jobs[0].handler) and not any(job.item.deadline for job in jobs):
            return True
        return not (self._core.indexes["due"] or self._next_ready())

    def _may_time_out(self, job: Job) -> bool:
        cases = self._core.sound_cases((job.iri,)) if job.item.deadline else ()
        items = (case.activities.get(job.iri) for case in cases)
        return any(item and item.task.attempt_timeout for item in items)

    def _take(self, slot: WorkerSlot) -> None:
        core, run, jobs = self._core, slot.run, slot.jobs
        while len(jobs) < BATCH and self._rounds.gives_items_to(run):
            ready = leases.next_ready(core, core.handlers) if jobs else self._next_ready()
            # Behind a breaker, each result decides whether the next item may go at all.
            batches = (
                ready is not None and self._rounds.is_quick(ready.handler) and not ready.guarded
            )
            if ready is None or (jobs and not batches):
                break
            if item := leases.take(core, ready.iri, THIS_PROCESS, None):
                jobs.append(Job(*ready, item.lease, item))
                if not batches:
                    break

    def _work_apart(self, slot: WorkerSlot) -> None:
        core = self._core
        try:
            while slot.jobs and not self._rounds.closed:
                self._rounds.do(slot)
                with core.lock:
                    # Threads that share quick items only take the interpreter from each other.
                    ready = self._next_ready()
                    alone = slot.run.forever and len(self._slots) == 1
                    replaced = self._free() < 0
                    if not replaced and (
                        alone or not (ready and self._rounds.is_quick(ready.handler))
                    ):
                        self._take(slot)
            core.finish()
        except BaseException as error:
            if slot.run.takes_items:
                slot.run.error = error
            elif not (core.closing or core.store.failed or isinstance(error, UnavailableError)):
                # Of those, the next command will tell.
                where = f" in case {case_id_of(slot.jobs[0].iri)}" if slot.jobs else ""
                logging.getLogger("kgwf").exception("a handler's worker has failed%s", where)
        finally:
            self._end(slot)

    def _end(self, *slots: WorkerSlot) -> None:
        """Take these workers out of service. Jobs that they still have become orphans."""
        with self._core.lock:
            self._slots.difference_update(slots)
            if slots:
                self._core.wake()
