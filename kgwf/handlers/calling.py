"""Calls a handler and records what came of it."""

import inspect
import logging
import os
import threading
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from kgwf import limits, views
from kgwf.case.parts import Activity, case_id_of, short
from kgwf.core.checks import note
from kgwf.core.core import Core, Decision, Handler
from kgwf.errors import (
    ConflictError,
    DataError,
    ForbiddenError,
    KgwfError,
    StoreError,
    TaskError,
    UnavailableError,
)
from kgwf.handlers.jobs import Job
from kgwf.handlers.leases import isolated
from kgwf.runtime.commands import items as decide
from kgwf.runtime.evaluate import data
from kgwf.runtime.flow import failures
from kgwf.runtime.step import Step
from kgwf.system import tracing
from kgwf.system.isolation import attempt, log_error, text_of, traceback_of
from kgwf.values.file_search import files_in
from kgwf.values.files import File, Reader, check_size, with_files
from kgwf.values.json_form import plain

if TYPE_CHECKING:
    import asyncio

log = logging.getLogger("kgwf")


@dataclass
class Outcome:
    outputs: Any = None
    code: str | None = None  # of the failure, if it failed
    message: str | None = None
    files: Sequence[File] = ()  # among the outputs
    traceback: str | None = None
    final: bool = False  # the failure is not to be retried
    own_code: bool = False  # the handler chose the code, which may therefore quote case data
    unavailable: bool = False  # it failed because the store had lost its leader or its database


def named(item: views.Item) -> str:
    """Name an item and its case, for a line of the log."""
    return _named(item.id, item.path, item.case)


def _named(id: str, path: str, case: str) -> str:
    return f"item {id[:8]} ('{path}') of case {case}"


def call(handler: Handler, item: views.Item, reader: Reader) -> Outcome:
    """Call a handler. Whatever it raises is an outcome, unless SIGINT or SIGTERM raised it.

    The files among its inputs get their content from `reader`.
    """
    if not tracing.is_on():
        return _call(handler, item, reader)
    about = str(item.handler), item.case, item.workflow, item.task, item.attempt
    with tracing.attempt(*about) as span:
        outcome = _call(handler, item, reader)
        if outcome.code is not None:
            tracing.mark_failed(span, "TaskError" if outcome.own_code else outcome.code)
        return outcome


def _call(handler: Handler, item: views.Item, reader: Reader) -> Outcome:
    if item.data and files_in(item.data):
        item.data = with_files(item.data, reader)
    name, about = item.handler, (item.id, item.path, item.case)  # the handler may change the item
    outcome, error = attempt(_outcome, handler, item)
    if error is None:
        assert outcome is not None
        return outcome
    log_error(
        logging.WARNING, error, "%s: the handler '%s' raised an exception", _named(*about), name
    )
    failure = Outcome(None, type(error).__name__, text_of(error), traceback=traceback_of(error))
    failure.unavailable = type(error) is UnavailableError  # another server's is of a subclass
    return failure


def _outcome(handler: Handler, item: views.Item) -> Outcome:
    limit = item.attempt_timeout
    try:
        returned = handler(item)
        if returned is not None and inspect.isawaitable(returned):
            returned = _wait_for(returned, limit)
    except TaskError as error:
        if not hasattr(error, "code"):  # a subclass that does not call TaskError's constructor
            raise
        message = getattr(error, "message", None)
        message = None if message is None else text_of(message, format)
        return Outcome(
            code=text_of(error.code, format) or "TaskError",
            message=message,
            traceback=traceback_of(error),
            final=error.retry is False,
            own_code=True,
        )
    if returned is None:
        return Outcome()
    try:
        returned = plain(returned)
    except DataError as error:
        return Outcome(code="InvalidOutput", message=str(error))
    if returned is None or isinstance(returned, Mapping):
        return Outcome() if returned is None else of_outputs(dict(returned))  # a lazy one may raise
    problem = f"a handler returns a dict of outputs or None, not {text_of(returned, repr):.60}"
    return Outcome(code="InvalidOutput", message=problem)


def of_outputs(outputs: dict[str, Any]) -> Outcome:
    """Make an outcome of outputs, with the files among them."""
    found, unfit = attempt(files_in, outputs)
    if unfit is not None:
        return Outcome(code="InvalidOutput", message=unreadable(unfit))
    files = found or []
    try:
        for file in files:
            check_size(file)
    except DataError as error:
        return Outcome(code="InvalidOutput", message=str(error))
    return Outcome(outputs, files=files)


def keep_files(core: Core, outcome: Outcome) -> Outcome:
    """Put an outcome's new files on disk for `record`. It needs no lock."""
    try:
        for file in outcome.files:
            if file.is_new:
                core.files.upload(file, None, once=True)
            else:
                core.files.require(file)
    except (DataError, StoreError) as error:
        unavailable = isinstance(error, UnavailableError)
        return Outcome(code="InvalidOutput", message=str(error), unavailable=unavailable)
    return outcome


def unreadable(error: BaseException) -> str:
    """Say why outputs are invalid whose own methods raised this error."""
    return f"the outputs cannot be read: {text_of(error, repr)}"


@cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """Return the loop that all async handlers share, as their clients are bound to one loop."""
    import asyncio

    loop = asyncio.new_event_loop()

    def keep_running() -> None:
        # A task that a handler has started ends `run_forever` if it raises SystemExit.
        while not loop.is_closed():
            attempt(loop.run_forever)

    threading.Thread(target=keep_running, name="kgwf-async", daemon=True).start()
    return loop


_starting_loop = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child does not have the loop's thread
    os.register_at_fork(after_in_child=_event_loop.cache_clear)


def _wait_for(awaitable: Awaitable[Any], limit: timedelta | None) -> Any:
    """Run a coroutine on the shared loop, and cancel it when its attempt's time is up."""
    import asyncio

    async def awaited() -> tuple[Any, BaseException | None]:
        timeout = asyncio.timeout(limit.total_seconds() if limit else None)
        try:
            async with timeout:
                return await awaitable, None
        except BaseException as error:  # a future would change some, and refuse others
            if timeout.expired():
                return None, TaskError("Timeout", f"the attempt was cancelled after {limit}")
            return None, error

    with _starting_loop:
        loop = _event_loop()
    result, error = asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    if error is not None:
        raise error
    return result


def _complete(step: Step, item: Activity, outputs: Any) -> tuple[str | None, str | None]:
    """Complete the item, or give the code and the message with which it must fail."""
    try:
        decide.complete(step, item, outputs)
    except (DataError, ConflictError) as error:
        return "InvalidOutput", str(error)
    except ForbiddenError as error:
        return "Vetoed", str(error)
    except BaseException as error:
        # Reading a value runs its methods. They are to blame if reading alone fails the same way.
        again = None if step.events else attempt(data.checked_outputs, step, item, outputs)[1]
        if type(again) is not type(error) or isinstance(error, KgwfError):
            raise
        return "InvalidOutput", unreadable(error)
    return None, None


def record(core: Core, job: Job, outcome: Outcome, then: Decision | None = None) -> None:
    """Record a handler's outcome, unless it comes too late.

    The caller waits for the disk.

    `then` may add to the step of a completion.
    """
    with isolated(core, job.iri) as transaction:
        if outcome.files:
            new = [file.id for file in outcome.files if file.is_new]
            transaction.afterwards += (
                partial(core.files.used, new, None),
                partial(core.files.sweep, new),
            )
        case = core.case(case_id_of(job.iri))  # it may have been erased meanwhile
        if case:
            transaction.fire_overdue(case)
        item = case.activities.get(job.iri) if case else None
        if case is None or item is None or decide.lease_token(item) != job.lease:
            ids = short(job.iri)[:8], case_id_of(job.iri)
            log.info("the result of item %s of case %s comes too late, and is dropped", *ids)
            return

        def end(step: Step) -> None:
            code, message = outcome.code, outcome.message
            if code is None:
                code, message = _complete(step, item, outcome.outputs)
            if outcome.unavailable and core.store.is_shared:
                failures.interrupt(step, item)
            elif code is not None:
                code, trace = f"{note(code)}"[: limits.NAME_CHARACTERS], outcome.traceback
                decide.fail(step, item, code, note(message), traceback=trace, final=outcome.final)
            elif then:
                then(step)

        transaction.step(case, end, core.actors.iri(f"handler:{item.task.handler}"))
