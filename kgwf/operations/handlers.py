"""Calls a handler and records what came of it."""

import inspect
import logging
import threading
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from kgwf import limits, views
from kgwf.core.core import Core, Handler
from kgwf.core.texts import note
from kgwf.core.transaction import Decision
from kgwf.errors import ConflictError, DataError, ForbiddenError, TaskError
from kgwf.operations.leases import isolated
from kgwf.operations.shifts import Job
from kgwf.runtime import items as decide
from kgwf.runtime.parts import case_id_of, short
from kgwf.runtime.step import Step

if TYPE_CHECKING:
    import asyncio

log = logging.getLogger("kgwf")


@dataclass
class Outcome:
    outputs: Any = None
    code: str | None = None  # of the failure, if it failed
    message: str | None = None


def call(handler: Handler, item: views.Item) -> Outcome:
    try:
        returned = handler(item)
        if returned is not None and inspect.isawaitable(returned):
            returned = _wait_for(returned)
    except TaskError as error:
        return Outcome(code=f"{error.code}" or "TaskError", message=error.message)
    except (Exception, SystemExit) as error:
        log.warning("the handler '%s' raised an exception", item.handler, exc_info=True)
        return Outcome(code=type(error).__name__, message=str(error))
    if returned is None or isinstance(returned, Mapping):
        return Outcome(returned)
    problem = f"a handler returns a dict of outputs or None, not {returned!r:.60}"
    return Outcome(code="InvalidOutput", message=problem)


@cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One for all async handlers, since the clients that they share are bound to a loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="kgwf-async", daemon=True).start()
    return loop


_starting_loop = threading.Lock()


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    async def awaited() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except (SystemExit, KeyboardInterrupt) as error:  # these would end the loop for all
            return None, error

    with _starting_loop:
        loop = _event_loop()
    result, error = asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    if error:
        raise error
    return result


def record(core: Core, job: Job, outcome: Outcome, then: Decision | None = None) -> None:
    """A result that comes too late is dropped. The caller waits for the disk.

    `then` may add to the step of a completion.
    """
    with isolated(core, job.iri) as transaction:
        case = core.case(case_id_of(job.iri))  # it may have been erased meanwhile
        if case:
            transaction.fire_overdue(case)
        item = case.activities.get(job.iri) if case else None
        if case is None or item is None or decide.lease_token(item) != job.lease:
            log.info("the result of item %s comes too late, and is dropped", short(job.iri)[:8])
            return

        def end(step: Step) -> None:
            code, message = outcome.code, outcome.message
            if code is None:
                try:
                    decide.complete(step, item, outcome.outputs)
                except (DataError, ConflictError) as error:
                    code, message = "InvalidOutput", str(error)
                except ForbiddenError as error:
                    code, message = "Vetoed", str(error)
            if code is not None:
                decide.fail(step, item, f"{note(code)}"[: limits.NAME_CHARACTERS], note(message))
            elif then:
                then(step)

        transaction.step(case, end, core.actors.iri(f"handler:{item.task.handler}"))
