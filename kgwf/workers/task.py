"""The Celery task: claim the item, call its handler, and report."""

import logging
import os
import re
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from uuid import uuid4

from kgwf import limits, views
from kgwf.core import codec
from kgwf.core.core import Handler
from kgwf.core.texts import note
from kgwf.errors import DataError
from kgwf.operations.handler_files import read_handlers
from kgwf.operations.handlers import Outcome, call
from kgwf.workers import messages
from kgwf.workers.broker import BrokerError, Line
from kgwf.workers.messages import ANSWERS, REPORTS, TASK, Report, Ticket

log = logging.getLogger("kgwf")

_ANSWER_SECONDS = 15  # at most, that a worker waits for an engine
_RESULT_SECONDS = 3600  # that it keeps a result for a broker that is down
_RETRY_SECONDS = 0.25


def register(app: Any, handlers: Mapping[str, Handler] | str | os.PathLike[str]) -> None:
    """Let a Celery app's workers run these handlers: a handlers file, or functions by name."""
    functions = dict(handlers) if isinstance(handlers, Mapping) else read_handlers([Path(handlers)])
    idle: dict[int, deque[_Caller]] = defaultdict(deque)  # by process: a fork must not share them

    def run(task: Any, item: str, handler: str, reports: str, seconds: float, **_: Any) -> None:
        if not reports.startswith(REPORTS):
            raise DataError("this ticket does not name an engine's queue")
        callers = idle[os.getpid()]
        try:
            caller = callers.pop()
        except IndexError:
            caller = _Caller(Line(app))
        try:
            ticket = Ticket(item, handler, reports, seconds)
            caller.serve(ticket, task.request.id, functions.get(handler))
        finally:
            callers.append(caller)

    # Acknowledged late, so that a busy worker holds no ticket that an idle one could take.
    options = {"acks_late": True, "ignore_result": True, "serializer": "json", "shared": False}
    app.task(name=TASK, bind=True, **options)(run)


class _Caller:
    """A connection with its queue for answers, which one task at a time uses."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._queue = ANSWERS + uuid4().hex
        self._answers: deque[bytes] = deque()

    def serve(self, ticket: Ticket, id: str, handler: Handler | None) -> None:
        about = Report("claim", ticket.item, uuid4().hex, id, self._queue)
        if handler is None:
            self._tell(ticket, about._replace(kind="unknown"))
            return
        try:
            item = self._claim(ticket, about)
        except (BrokerError, TimeoutError):
            log.warning("no answer from the engine; it will offer the item again")
            self._tell(ticket, about._replace(kind="release"), ticket.seconds)
            return
        if item is None:
            return
        about = about._replace(lease=item.lease or "")
        with self._beating(ticket, about._replace(kind="beat")):
            outcome = call(handler, item)
            result = _result(about, outcome)
        # So Celery's pool ends a process at a signal. That is no failure of the item.
        if outcome.code == "SystemExit" and re.fullmatch(r"-2\d\d", outcome.message or ""):
            self._tell(ticket, about._replace(kind="release"))
            raise SystemExit(int(outcome.message or ""))
        if not self._tell(ticket, result, _RESULT_SECONDS):
            log.error("the broker is down, so a result of '%s' is lost", ticket.handler)

    def _claim(self, ticket: Ticket, claim: Report) -> views.Item | None:
        try:
            self._ask(ticket, claim)
        except BrokerError:  # the connection may have died while it was idle
            self._ask(ticket, claim)
        give_up = monotonic() + min(ticket.seconds / 2, _ANSWER_SECONDS)
        while True:
            while self._answers:
                with suppress(DataError):
                    answer = messages.decode(self._answers.popleft())
                    if answer.get("call") == claim.call:  # else it is one that came too late
                        item = codec.thaw(answer["item"])
                        return item if isinstance(item, views.Item) else None
            if (left := give_up - monotonic()) <= 0:
                raise TimeoutError
            self._line.wait(left)

    def _ask(self, ticket: Ticket, claim: Report) -> None:
        self._line.listen(self._queue, self._answers.append)
        self._line.send(ticket.reports, messages.encode(claim._asdict()))

    def _tell(self, ticket: Ticket, report: Report, seconds: float = _RETRY_SECONDS) -> bool:
        body, give_up = messages.encode(report._asdict()), monotonic() + seconds
        while True:
            last = monotonic() >= give_up
            with suppress(BrokerError):
                self._line.send(ticket.reports, body)
                return True
            if last:
                return False
            sleep(_RETRY_SECONDS)

    @contextmanager
    def _beating(self, ticket: Ticket, beat: Report) -> Iterator[None]:
        done = threading.Event()

        def keep_beating() -> None:
            while not done.wait(ticket.seconds / 5):
                self._tell(ticket, beat)

        thread = threading.Thread(target=keep_beating, name="kgwf-heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def _result(about: Report, outcome: Outcome) -> Report:
    result = about._replace(kind="result")
    if outcome.code is not None:
        code = outcome.code[: limits.NAME_CHARACTERS]
        return result._replace(code=code, message=note(outcome.message) or "")
    try:
        outputs = codec.freeze(outcome.outputs)
        if len(messages.encode({"content": outputs})) > limits.MESSAGE_BYTES:
            most = limits.MESSAGE_BYTES >> 20
            raise DataError(f"the outputs of a Celery worker may take at most {most} MiB as JSON")
    except DataError as error:
        return result._replace(code="InvalidOutput", message=str(error))
    return result._replace(content=outputs)
