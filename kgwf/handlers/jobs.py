"""Tracks the items whose handlers this process runs. The engine's lock guards all of this."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import NamedTuple

from kgwf import limits, views
from kgwf.core.core import Core
from kgwf.runtime.commands.items import lease_token
from kgwf.values import Iri

THIS_PROCESS = "kgwf"  # the worker's name for handlers that the engine runs itself
RELAYED = "kgwf-celery"  # and for those that a relay has passed on


class Job(NamedTuple):
    handler: str
    guarded: str  # its task's IRI, if that has a breaker
    iri: Iri
    lease: str | None
    item: views.Item  # the handler's to change, so nothing is read back from it

    def is_wanted(self, core: Core) -> bool:
        """Tell whether the job's result is still wanted.

        It is not once its item has timed out, or been cancelled, suspended or done by hand.
        """
        case = core.sound_case(self.iri)
        item = case.activities.get(self.iri) if case else None
        return item is not None and lease_token(item) == self.lease


@dataclass(eq=False)
class Run:
    """Holds the state of one call of `run` or `work`."""

    forever: bool
    takes_items: bool
    began: datetime
    term: int  # of the store, in which it began
    stopped: bool = False
    count: int = 0
    error: BaseException | None = None  # from one of its threads
    chasing_since: float | None = None  # when only later timers began to keep it going

    def goes_on_for(self, deadline: datetime) -> bool:
        """Tell whether this due timer keeps the run going.

        Without a limit, a timer with a short period would do so for ever.
        """
        if deadline <= self.began:
            return True
        self.chasing_since = self.chasing_since or monotonic()
        return monotonic() - self.chasing_since < limits.CHASING_SECONDS


@dataclass(eq=False)
class WorkerSlot:
    """Holds one worker's jobs, for as long as it finds items.

    A job stays until its result is recorded.
    """

    run: Run
    jobs: deque[Job] = field(default_factory=deque)
    on_thread: bool = False
    calling: bool = False  # the handler of its first job
    began: float = 0.0  # when it last called one, by `perf_counter`
    began_at: datetime | None = None  # when its round began, by the engine's clock
    slow: bool = False  # this call has outlasted a batch's time
    hung: bool = False  # this call runs on, and its result is not wanted

    def is_abandoned(self, core: Core) -> bool:
        return self.calling and not any(job.is_wanted(core) for job in self.jobs)


def free_workers(workers: int, busy: int, hung: int) -> int:
    """Count the calls that may begin. Of the busy workers, hung ones are replaced up to a limit."""
    return workers - busy + min(hung, limits.HUNG_HANDLERS)
