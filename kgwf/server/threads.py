"""Runs blocking calls for the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

R = TypeVar("R")
_Job = tuple[asyncio.Future[Any], Callable[..., Any], tuple[Any, ...]]


class Threads:
    """Not `run_in_executor`, which takes several locks and wakes the loop for each result."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._started = self._unfinished = 0  # only the loop's thread touches these
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._done: deque[tuple[asyncio.Future[Any], Any, BaseException | None]] = deque()
        self._told = False

    def run(self, function: Callable[..., R], *args: Any) -> asyncio.Future[R]:
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((future, function, args))
        self._unfinished += 1
        if self._started < min(self._unfinished, self._most):
            self._started += 1
            threading.Thread(target=self._work, name="kgwf-request", daemon=True).start()
        return future

    def _work(self) -> None:
        while self._do(self._jobs.get()):  # so that no idle thread holds on to a request
            pass

    def _do(self, job: _Job | None) -> bool:
        if job is None:
            return False
        future, function, args = job
        try:
            self._done.append((future, function(*args), None))
        except StopIteration as error:  # no future takes one
            self._done.append((future, None, RuntimeError(repr(error))))
        except BaseException as error:
            self._done.append((future, None, error))
        if not self._told:
            self._told = True
            with suppress(RuntimeError):  # the loop has ended
                future.get_loop().call_soon_threadsafe(self._hand_over)
        return True

    def _hand_over(self) -> None:
        self._told = False
        while self._done:
            future, result, error = self._done.popleft()
            self._unfinished -= 1
            if error and not future.cancelled():
                future.set_exception(error)
            elif not future.cancelled():
                future.set_result(result)

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)
