"""The back end for a store whose journal is in PostgreSQL, which may lead or follow."""

import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from uuid import uuid4

from kgwf import limits
from kgwf.backend import CLIENTS, LeaderClient, LocalBackend, check_period, is_repeatable, listed
from kgwf.core.core import Core
from kgwf.core.roles import CoreCaches
from kgwf.errors import DataError, UnavailableError
from kgwf.operations.methods import Operation
from kgwf.services import groups
from kgwf.services.group_delivery import LocalSource
from kgwf.store import Store
from kgwf.store.postgres.keeper import POLL_SECONDS, UNSERVED, Address, Keeper
from kgwf.text import doubt

_SHORTEST_LEASE = timedelta(seconds=0.5)
LEASES_WAITED = 1.5  # by a command, for a leader


class _SharedSource(LocalSource):
    """Lets a follower name a group, although that takes a commit.

    If no leader takes it, the group is made once this process leads, as of when it was named.
    """

    def __init__(self, core: Core, join_at_leader: Callable[[str, Sequence[str]], bool]) -> None:
        super().__init__(core)
        self._join_at_leader = join_at_leader
        self._named_at: dict[str, int] = {}  # the serial, for each group that is yet to be made

    def call(self, name: str, /, **arguments: Any) -> Any:
        core, group, types = self._core, arguments["group"], arguments["types"]
        if name == "join_group" and not core.store.leads:
            if group in self._named_at or not self._join_at_leader(group, types):
                self._named_at.setdefault(group, core.serial)
            return None
        if (serial := self._named_at.get(group)) is not None:
            groups.join_since(core, group, types, serial)
            self._named_at.pop(group, None)
        return super().call(name, **arguments)


class SharedBackend(LocalBackend):
    """Answers views from its copy. It runs commands if it leads, and else passes them on."""

    def __init__(self, journal: str, lease: timedelta | None, *args: Any, **options: Any) -> None:
        check_period(lease, "`lease`")
        if lease and not _SHORTEST_LEASE <= lease <= timedelta(days=1):
            raise DataError("a leader's lease lasts from half a second to a day")
        self._opening: Callable[[Path], Keeper] | None = partial(
            Keeper, url=journal, lease=lease.total_seconds() if lease else limits.LEASE_SECONDS
        )
        self._stopped = threading.Event()
        self._client: tuple[Address, LeaderClient] | None = None
        try:
            super().__init__(*args, **options)
        except BaseException:
            if self._opening is None:
                self.keeper.close()
            raise

    def _open(self, directory: Path, *, durable: bool) -> Store:
        assert self._opening
        self.keeper, self._opening = self._opening(directory), None
        return self.keeper.store

    def _begin(self) -> None:
        self._hand_over = weakref.finalize(self.core, self.keeper.close)  # also when Python ends
        self.core.journal_problems = self._problems
        self.keeper.start(CoreCaches(self.core, super().stop))
        if self.core.store.leads:  # it may have been moved here in format 1
            super()._begin()

    def _problems(self) -> list[str]:
        try:
            self.refresh()
        except UnavailableError as error:
            return self.keeper.problems() or [str(error)]
        return self.keeper.problems()

    def refresh(self) -> None:
        """Make sure that the next read sees every acknowledged commit."""
        # Within a command or a hook, it sees what that sees.
        if not (self.keeper.is_current or self.core.lock._is_owned()):  # type: ignore[attr-defined]
            self.keeper.refresh()

    def call(
        self, operation: Operation, args: Sequence[Any], kwargs: Mapping[str, Any], key: str | None
    ) -> Any:
        if operation.name != "health":  # which says why it cannot
            self.refresh()
        if self.core.store.leads or operation.kind == "view" or not operation.served:
            return self._call_here(operation, args, kwargs, key)
        key = key or (uuid4().hex if operation.kind == "command" else None)
        args, kwargs = [*map(listed, args)], {name: listed(v) for name, v in kwargs.items()}
        failures: list[UnavailableError] = []
        try:
            return self._pass_on(operation, args, kwargs, key, failures)
        except UnavailableError as error:
            if error in failures[:1] or not any(map(doubt.is_in_doubt, failures)):
                raise
            its_key = key if operation.kind == "command" else None
            raise type(error)(doubt.after_attempt(error, its_key)) from None

    def _call_here(
        self, operation: Operation, args: Sequence[Any], kwargs: Mapping[str, Any], key: str | None
    ) -> Any:
        try:
            return super().call(operation, args, kwargs, key)
        except UnavailableError as error:
            if is_repeatable(operation):
                raise
            raise doubt.interrupted(error) from None

    def _pass_on(
        self,
        operation: Operation,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        key: str | None,
        failures: list[UnavailableError],
    ) -> Any:
        """Have whoever leads carry a call out, and note each attempt that fails."""
        give_up = monotonic() + LEASES_WAITED * self.keeper.lease
        while not self.core.store.leads:
            if leader := self.keeper.leader:
                try:
                    return self._client_of(leader).call(operation, args, kwargs, key)
                except UnavailableError as error:
                    failures.append(error)
                    if monotonic() > give_up or not is_repeatable(operation):
                        raise
            elif monotonic() > give_up:
                leaderless = "The store has no leader at present. Try again."
                raise UnavailableError(UNSERVED if self.keeper.is_unserved else leaderless)
            sleep(POLL_SECONDS)
            self.refresh()
        return self._call_here(operation, args, kwargs, key)

    def _client_of(self, leader: Address) -> LeaderClient:
        known = self._client
        if known is None or known[0] != leader:
            if known:
                known[1].close()
            known = self._client = leader, CLIENTS[0](*leader)
        return known[1]

    def _group_source(self) -> LocalSource:
        return _SharedSource(self.core, self._join_at_leader)

    def _join_at_leader(self, group: str, types: Sequence[str]) -> bool:
        """Have another process that leads make a group, and tell whether it has."""
        self.refresh()
        if leader := self.keeper.leader:
            with suppress(UnavailableError):
                self._client_of(leader).join_group(group, types)
                return True
        return False

    def run(self) -> int:
        self.refresh()
        if not self.core.store.leads:
            return 0
        return super().run()

    def work(self) -> int:
        """Work in each term in which this process leads, and wait between them."""
        core, count = self.core, 0
        core.store.sync(0)  # refuses if it is closed
        try:
            while not (self._stopped.is_set() or core.closing):
                if self.keeper.is_current:
                    with suppress(UnavailableError):
                        count += super().work()
                elif core.store.failed:
                    core.store.sync(0)
                self._stopped.wait(POLL_SECONDS)
        finally:
            self._stopped.clear()
        return count

    def stop(self) -> None:
        self._stopped.set()
        super().stop()

    def close(self) -> None:
        self.core.refuse_in_hook()
        self.core.closing = True
        self._runner.close()
        self._hand_over()
        if self._client:
            self._client[1].close()
        super().close()
