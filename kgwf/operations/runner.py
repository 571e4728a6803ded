"""Runs handlers and timers, outside the lock and with bounded concurrency.

A worker takes items, waits for the disk, calls their handlers, records the results and takes the
next, so each item costs at most one fsync. The caller of `run` fires timers and starts workers,
and is the worker itself where no one could gain from a thread.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter
from typing import NamedTuple

from kgwf import views
from kgwf.clock import sleep
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.operations import handlers, leases, requests
from kgwf.operations.leases import THIS_PROCESS, isolated
from kgwf.runtime import failures
from kgwf.runtime.parts import case_id_of, short
from kgwf.values import Iri
from kgwf.vocab import ITEM

# A handler that has been this quick this often takes less time than handing it to a thread, or
# than an fsync. Its items are taken in batches.
QUICK_SECONDS, QUICK_CALLS, BATCH, BATCH_SECONDS = 0.0005, 8, 256, 0.1


class Job(NamedTuple):
    handler: str
    lease: str | None
    id: str
    item: views.Item  # the handler's to change, so nothing is read back from it


class Runner:
    def __init__(self, core: Core, workers: int) -> None:
        self._core = core
        self._workers = workers
        self._pool: ThreadPoolExecutor | None = None
        # The engine's lock guards these two.
        self._busy = 0
        self._taken: dict[tuple[str, str | None], object] = {}  # item and lease: whose run it is
        self._quick_calls: dict[str, int] = {}
        self.stopping = False

    def run(self, *, forever: bool = False) -> int:
        """How many handlers and timers have run."""
        core = self._core
        count = 0
        futures: list[Future[int]] = []
        requests.forget_expired(core)
        with core.wakeful() as wake:
            try:
                while not (core.closing or (forever and self.stopping)):
                    wake.clear()
                    count += leases.fire_due_timers(core)
                    count += sum(futures.pop(n).result() for n in _done(futures))
                    with core.lock:
                        self._take_up_orphans()
                        jobs = self._take(wake, forever) if self._busy < self._workers else []
                        here = bool(jobs) and not (forever or futures) and self._suits_caller(jobs)
                        self._busy += bool(jobs)
                    if here:
                        count += self._work(jobs, wake, forever, once=True)
                    elif jobs:
                        futures.append(self._submit(jobs, wake, forever))
                    elif not self._wait(wake, futures, forever):
                        break
                if forever:  # a clean stop lets the handlers that have begun finish
                    count += sum(future.result() for future in futures)
            finally:
                if not core.closing:
                    core.finish()
        return count

    def _wait(self, wake: threading.Event, futures: list[Future[int]], forever: bool) -> bool:
        """Sleep until there may be something to do. False if this run is over."""
        core = self._core
        core.finish()
        if wake.is_set():  # a timer, a subscriber or a worker has made more work
            return True
        if not forever and not (futures and self._awaits_results(wake)):
            return wake.is_set()
        requests.forget_expired(core)
        sleep(core.clock, wake, leases.next_deadline(core))
        return True

    def _awaits_results(self, run: object) -> bool:
        """A handler whose item has timed out or was cancelled is not waited for."""
        with self._core.lock:
            mine = {id for (id, _), whose in self._taken.items() if whose is run}
            leased = self._core.indexes.find("worker", THIS_PROCESS)
            return not mine or any(short(iri) in mine for _, iri in leased)

    def _suits_caller(self, jobs: list[Job]) -> bool:
        core = self._core
        if self._workers == 1 or self._is_quick(jobs[0].handler):
            return True
        return not (core.indexes["due"] or leases.next_ready(core, core.handlers))

    def _is_quick(self, handler: str) -> bool:
        return self._quick_calls.get(handler, 0) >= QUICK_CALLS

    def _take(self, run: object, forever: bool) -> list[Job]:
        core = self._core
        jobs: list[Job] = []
        while len(jobs) < BATCH and not (core.closing or (forever and self.stopping)):
            ready = leases.next_ready(core, core.handlers)
            if ready is None or (jobs and not self._batches(ready[0])):
                break
            alone = not self._batches(ready[0])
            if item := leases.take(core, ready[1], THIS_PROCESS, None):
                jobs.append(Job(ready[0], item.lease, item.id, item))
                self._taken[item.id, item.lease] = run
                if alone:
                    break
        return jobs

    def _batches(self, handler: str) -> bool:
        """Behind a breaker, each result decides whether the next item may go at all."""
        guarded = any(queue.startswith(handler + "\n") for queue in self._core.indexes["readyFor"])
        return self._is_quick(handler) and not guarded

    def _take_up_orphans(self) -> None:
        """Items that a process before this one had taken, or a run that was interrupted."""
        core = self._core
        leased = core.indexes.find("worker", THIS_PROCESS)
        taken = {id for id, _ in self._taken}
        for iri in [iri for _, iri in leased if short(iri) not in taken]:
            if case_id_of(iri) not in core.broken:
                with isolated(core, iri) as transaction:
                    case = finding.find_case(core, case_id_of(iri))
                    item = case.activities[iri]
                    transaction.step(case, lambda step: failures.lose_lease(step, item))  # noqa: B023

    def _submit(self, jobs: list[Job], run: threading.Event, forever: bool) -> Future[int]:
        self._pool = self._pool or ThreadPoolExecutor(self._workers, "kgwf-handler")
        future = self._pool.submit(self._work, jobs, run, forever)
        future.add_done_callback(lambda _: self._core.wake())
        return future

    def _work(self, jobs: list[Job], run: object, forever: bool, once: bool = False) -> int:
        core = self._core
        count = 0
        try:
            while jobs:
                core.finish()
                count += self._do(jobs)
                with core.lock:
                    self._forget(jobs)
                    jobs = [] if once or run not in core.sleepers else self._take(run, forever)
            if not (once or core.closing):
                core.finish()
        finally:
            with core.lock:
                self._forget(jobs)
                self._busy -= 1
        return count

    def _forget(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._taken.pop((job.id, job.lease), None)

    def _do(self, jobs: list[Job]) -> int:
        core = self._core
        count, spent = 0, 0.0
        for job in jobs:
            if core.closing:
                break
            if not self._still_wanted(job):
                continue
            if spent > BATCH_SECONDS:  # it is not quick after all, so others may have the rest
                with isolated(core, job.id):
                    leases.end_lease(core, job.id, job.lease or "")
                continue
            began = perf_counter()
            outcome = handlers.call(core.handlers[job.handler], job.item)
            took = perf_counter() - began
            calls = self._quick_calls.get(job.handler, 0)
            self._quick_calls[job.handler] = calls + 1 if took < QUICK_SECONDS else 0
            spent += took
            count += 1
            if not core.closing:
                handlers.record(core, job.id, job.lease, outcome)
        return count

    def _still_wanted(self, job: Job) -> bool:
        """An earlier result in its batch may have cancelled it."""
        with self._core.lock:
            case = self._core.case(case_id_of(job.id))
            item = case.activities.get(Iri(ITEM + job.id)) if case else None
            return item is not None and "lease" in item.facts

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)


def _done(futures: list[Future[int]]) -> list[int]:
    return [n for n in reversed(range(len(futures))) if futures[n].done()]
