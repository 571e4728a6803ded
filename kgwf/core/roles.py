"""Keeps a Core's caches right while its process follows a shared journal, leads it, or changes."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from kgwf.case.parts import case_id_of
from kgwf.core.core import Core
from kgwf.core.mirrored_indexes import MirroredIndexes
from kgwf.errors import KgwfError, StoreError, UnavailableError
from kgwf.store import Delta
from kgwf.vocab import CASE, ENGINE_GRAPH, REQUEST_GRAPH, WF

_SERIAL = f"<{ENGINE_GRAPH}> <{WF}serial> "
_LOOK_SECONDS = 0.05  # between a duty's looks at the role
_RETRY_SECONDS = 1.0
_LOADED_LINES = 1_000  # so many are taken for a load, after which a quick query may be slow


class CoreCaches:
    """Carries out for a Core what `store.postgres.copy.Caches` describes."""

    def __init__(self, core: Core, ceased: Callable[[], None]) -> None:
        self._core, self._ceased = core, ceased
        self._indexes = core.indexes = MirroredIndexes(core.store)
        self._has_tried = False  # to build the catalogue

    @contextmanager
    def guard(self, *, long: bool = False) -> Iterator[None]:
        with self._core.archive() if long else nullcontext(), self._core.lock:
            yield

    def absorb(self, deltas: Sequence[Delta]) -> None:
        core, changed = self._core, set()
        core.catalogue.committing(deltas)
        self._indexes.absorb(deltas)
        concerns_all = False
        for delta in deltas:
            if delta.graph.startswith(CASE):
                changed.add(case_id_of(delta.graph))
            elif delta.graph == ENGINE_GRAPH and _is_serial(delta):
                core.serial = int(next(iter(delta.added)).split('"')[1])
            elif delta.graph != REQUEST_GRAPH:
                concerns_all = True
                if len(delta.added) > _LOADED_LINES:
                    core.asker.distrust()
        for id in changed:
            core.cases.drop(id)
            core.broken.pop(id, None)
        if concerns_all:
            self._forget_records()
        core.catalogue.followed(changed, core.serial)
        self._wake()

    def _forget_records(self) -> None:
        core = self._core
        core.specs.forget_current()
        core.rules.forget()
        core.actors.forget()
        core.watches.forget()
        core.subscriptions.forget()
        core.last_change = core.changed_facts = core.reviewed = core.no_start_before = None

    def forget(self, *, rebuilt: bool) -> None:
        core = self._core
        self._has_tried = False
        core.cases.forget()
        core.broken.clear()
        self._indexes.forget()
        self._forget_records()
        core.serial = core.stored_serial()
        core.catalogue.lose_track(core.serial, wholly=rebuilt)
        self._wake()

    def change_role(self) -> None:
        core = self._core
        self._indexes.mirror(not core.store.leads)
        self._forget_records()
        core.asker.distrust()
        core.budget.reconsider()
        core.begin_anew()
        if not core.store.leads:
            core.files.forget_uploads()
            self._ceased()
        self._wake()

    def resume(self) -> None:
        self._core.resumed_at = self._core.now()

    def warm(self, *, lists: bool) -> bool:
        core = self._core
        with core.lock:
            if self._indexes.warm(but=() if core.max_open_cases is not None else ("open",)):
                return True
            if lists and not (core.catalogue.is_built or self._has_tried):
                self._has_tried = True  # a list reports why it cannot be built
                with suppress(StoreError):
                    core.catalogue.ask(True, id)
            return False

    def _wake(self) -> None:
        self._core.wake()
        self._core.waiters.ring()


def _is_serial(delta: Delta) -> bool:
    lines = (*delta.added, *delta.removed)
    return len(delta.added) == 1 and all(line.startswith(_SERIAL) for line in lines)


@contextmanager
def while_leading(core: Core, duty: Callable[[], AbstractContextManager[object]]) -> Iterator[None]:
    """Have a duty entered whenever this process leads, for as long as the block lasts."""
    if not core.store.is_shared:
        with duty():
            yield
        return
    store, over = core.store, threading.Event()

    def keep() -> None:
        pause = 0.0
        while not over.wait(pause):
            term, pause = store.term, _LOOK_SECONDS
            try:
                with ExitStack() as entered:
                    if store.leads:
                        entered.enter_context(duty())
                    while store.term == term and not over.wait(_LOOK_SECONDS):
                        pass
            except UnavailableError:
                continue
            except KgwfError as error:
                logging.getLogger("kgwf").error("a duty of the leader has failed: %s", error)
                pause = _RETRY_SECONDS

    thread = threading.Thread(target=keep, name="kgwf-duty", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
