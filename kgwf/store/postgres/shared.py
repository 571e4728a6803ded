"""Defines the `Store` whose commit point is PostgreSQL.

A commit waits in memory until the database has it, and only then goes to the local copy. So a
leader that is deposed has nothing to undo but its caches. Locks are taken in this order: `_basing`,
`_sending`, `_queueing`, `_applying`, the copy's own.
"""

import logging
import shutil
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from time import monotonic, sleep
from typing import NamedTuple

from kgwf import limits
from kgwf.errors import DataError, StoreError, UnavailableError
from kgwf.store import forking, journal_format
from kgwf.store.backlog import Delta
from kgwf.store.generations import store_errors
from kgwf.store.postgres import bases, packing
from kgwf.store.postgres.content import DatabaseContent, DatabasePrivate
from kgwf.store.postgres.copy import LocalCopy
from kgwf.store.postgres.tables import Frame, State, Tables, chained
from kgwf.store.store import Frozen, Store
from kgwf.store.writer import Writer
from kgwf.text import doubt

_log = logging.getLogger("kgwf.store.shared")
_WAITING_BYTES = 4 * 2**20  # past this, the waiting commits are sent before another is taken
# Up to this size, a commit is sent at once, and goes to the copy while the next is under way.
_SMALL_BYTES = 2**16
_RETRY_SECONDS = 0.05


class _Commit(NamedTuple):
    ticket: int
    deltas: Sequence[Delta]
    payload: bytes


class _Seen(threading.local):
    ticket = 0  # the last waiting commit that this thread may have seen


class SharedStore(LocalCopy):
    """A copy that can also commit, while it has an epoch. A `Keeper` gives it one."""

    private: DatabasePrivate

    def __init__(self, directory: Path, tables: Tables) -> None:
        self.leads = False
        self.epoch = ""  # the last one in which it has led
        self.is_unsettled = False  # the caches have yet to learn that it has ceased to lead
        self._ceased = ""  # why that epoch has ended
        self._waiting: deque[_Commit] = deque()
        self._waiting_bytes = 0
        self._under_way: Iterator[None] | None = None  # a `_send` that has yet to be finished
        self._give_up = 0.0  # when to stop trying that
        self._last = self._decided = 0  # the last ticket, and the last that is not waiting
        self._dropped: list[tuple[range, str]] = []  # tickets, and why
        self._seen = _Seen()
        self._newest = Frame(0, "", b"", b"", 0, b"")  # the last one, while it leads
        self._pack = packing.Packer()
        self._basing, self._sending = threading.Lock(), threading.Lock()
        self._queueing = threading.Lock()
        super().__init__(directory, tables)
        self.identity = tables.id[:8]
        self.content = DatabaseContent(tables, self.leading_epoch)
        self.private = DatabasePrivate(tables, self.leading_epoch)

    def leading_epoch(self) -> str:
        epoch = self.epoch
        if not self.leads:
            self._writer.check()
            refusal = f"{self._ceased} This process is not the leader at present. Try again."
            raise UnavailableError(refusal.lstrip())
        return epoch

    def confirm_lead(self, term: int) -> None:
        state = self.tables.state()
        if (state.epoch, term) != (self.leading_epoch(), self.term) or not state.is_led:
            raise UnavailableError("This process has ceased to lead meanwhile. Try again.")

    def lead(self, state: State) -> None:
        """Begin to commit. The copy has all earlier frames, and the caller guards the caches."""
        self._newest = Frame(state.head, state.epoch, b"", state.hash, state.total, b"")
        self.epoch, self.leads = state.epoch, True
        self.term += 1

    def step_down(self, epoch: str, why: str) -> None:
        """Cease to lead in that epoch, and drop the commits that have not been sent."""
        with self._sending:
            self._finish_sending()
            if self.leads and self.epoch == epoch:
                self._drop(why)

    def _drop(self, cause: str) -> None:
        with self._queueing:
            # Even if nothing is under way, a command's earlier commits may have been sent.
            self._ceased, why = cause, f"{cause} {doubt.IN_DOUBT}"
            self.is_unsettled, self.leads = True, False
            self.term += 1
            if self._last > self._decided:
                self._dropped.append((range(self._decided + 1, self._last + 1), why))
            self._waiting.clear()
            self._decided, self._waiting_bytes = self._last, 0
        for alarm in self.alarms:
            alarm()
        _log.info("This process no longer leads. %s", cause)

    def settle(self) -> None:
        """Take what was dropped out of the caches, after this process has ceased to lead."""
        self.apply_committed()
        if self.is_unsettled:
            with self.caches.guard():
                self.is_unsettled, self._seen.ticket = False, 0
                if self._dropped and self._dropped[-1][0][-1] == self._last:
                    self._last = self._decided = self._last + 1  # one that no reader need fear
                    self.caches.forget(rebuilt=False)
                self.caches.change_role()

    def halt(self, why: str) -> None:
        """Take no more work, as when the disk is full, so that the process ends."""
        self._writer.refusal, self._writer.failed = why, True
        for alarm in self.alarms:
            alarm()

    @property
    def committed(self) -> int:
        """The number of the last frame that this process knows to be in the database."""
        return self._newest.number if self.leads else self.head

    @property
    def last_commit(self) -> int:
        return self._last + self.committed

    def append(self, deltas: Sequence[Delta]) -> int:
        Store._current(self).check()
        try:
            payload = journal_format.encode(deltas)
        except ValueError as error:
            raise StoreError(f"That cannot be stored: {error}") from None
        if len(payload) > limits.FRAME_BYTES:
            raise DataError(
                f"with a journal in PostgreSQL, one commit may have {limits.FRAME_BYTES:,} bytes "
                f"of quads, and this has {len(payload):,}. Send it in parts."
            )
        if self._waiting_bytes > _WAITING_BYTES:
            self._flush(self._last)
        with self._queueing:
            self.leading_epoch()
            self._waiting.append(_Commit(self._last + 1, deltas, payload))
            self._last += 1
            self._waiting_bytes += len(payload)
            ticket = self._last
        if not (self._under_way or self._sending.locked()) and self.tables.connections.has_idle:
            self._send_early()
        self.note_seen()
        return ticket

    def _send_early(self) -> None:
        """Send the waiting commits, so that the database works while their command ends."""
        with self._sending:
            if not self._under_way and 0 < self._waiting_bytes <= _SMALL_BYTES:
                self._under_way = self._send()
                next(self._under_way, None)

    def _finish_sending(self) -> None:
        self._give_up = monotonic() + limits.DATABASE_SECONDS
        for _ in self._under_way or ():
            pass
        self._under_way = None

    def note_seen(self) -> None:
        seen = self._seen
        if not (seen.ticket and self._why_dropped(seen.ticket)):
            seen.ticket = self._last

    def sync(self, ticket: int | None = None) -> None:
        forking.refuse_child()
        if self._writer.refusal:
            Store._current(self).check()
        if ticket is not None:
            return self._flush(ticket)
        seen, self._seen.ticket = self._seen.ticket, 0
        self._flush(self._last)
        return self._flush(seen) if self._dropped else None

    def _why_dropped(self, ticket: int) -> str | None:
        for tickets, why in reversed(self._dropped):
            if ticket >= tickets.start:
                return why if ticket in tickets else None
        return None

    def _flush(self, ticket: int) -> None:
        """Wait until the database has a commit. The first thread to arrive sends for all."""
        if ticket > self._decided:
            with self._sending:
                while ticket > self._decided:
                    self._under_way = self._under_way or self._send()
                    self._finish_sending()
        if self._dropped and (why := self._why_dropped(ticket)):
            raise UnavailableError(why)

    def _send(self) -> Iterator[None]:
        """Commit all that wait as one frame. It yields before each wait."""
        with self._queueing:
            commits = list(self._waiting)
        try:
            last, deltas, payload = commits[0] if len(commits) == 1 else _joined(commits)
            number, epoch, _, previous, total, _ = self._newest
            packed, total = self._pack(deltas, payload), total + len(payload)
            hash = chained(previous, epoch, packed)
            frame = Frame(number + 1, epoch, previous, hash, total, packed)
            for _ in self._commit(frame):
                self.apply_committed()
                yield
            self._newest, self._unapplied = frame, (frame, payload, deltas)
            if len(payload) > _SMALL_BYTES:
                self.apply_committed()
            with self._queueing:
                for _ in commits:
                    self._waiting.popleft()
                self._decided = last
                self._waiting_bytes -= len(payload)
        except StoreError as error:
            self._drop(str(error))
        except BaseException:
            self._drop("A commit was interrupted.")
            raise

    def _commit(self, frame: Frame) -> Iterator[None]:
        """Send a frame. If the answer is lost, sending it again finds out whether it is there."""
        while True:
            try:
                if (yield from self.tables.commit(frame)):
                    return
                break
            except UnavailableError:
                yield
                if monotonic() > self._give_up:
                    raise
                sleep(_RETRY_SECONDS)
        raise UnavailableError("Another process has taken over as the leader.")

    def _current(self, graph: str | None = None, terms: Sequence[str] = ()) -> Writer:
        """Give the writer, once it has each waiting commit that could change the answer."""
        if self._waiting:
            forking.refuse_child()
            with self._queueing:
                commits = list(self._waiting)
            if commits and (graph is None or any(_bears(c, graph, terms) for c in commits)):
                self._flush(commits[-1].ticket)
        self.apply_committed()
        return super()._current()

    @contextmanager
    def frozen(self, since: str | None = None) -> Iterator[Frozen]:
        self._current()
        with super().frozen(since) as frozen:
            yield frozen

    def trim(self) -> None:
        """Write a new base, and delete the frames that no follower is likely to need."""
        with self._basing:
            self._write_base(purge=False)

    def compact(self) -> None:
        """Rebuild the base and delete all frames, upon which each follower rebuilds its copy."""
        with self._basing:
            self._current()
            purges = self._write_base(purge=True)
            super().compact()
            self._purges = purges
            with store_errors(self.directory, "written"):
                self._note_position(self.head)

    def _write_base(self, *, purge: bool) -> int:
        with self._sending:
            epoch, last = self.leading_epoch(), self._newest
            self.apply_committed()
            scratch = self._set_aside()
        try:
            with store_errors(self.directory, "copied"):
                base = bases.write(self.tables, bases.dump(scratch))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        state = bases.publish(self.tables, epoch, base, last, purge=purge)
        bases.vacuum(self.tables)
        return state.purges


def _joined(commits: Sequence[_Commit]) -> _Commit:
    deltas = [delta for commit in commits for delta in commit.deltas]
    return _Commit(commits[-1].ticket, deltas, b"".join([commit.payload for commit in commits]))


def _bears(commit: _Commit, graph: str, terms: Sequence[str]) -> bool:
    """Tell whether a commit could change a line of that graph which has all of these terms."""
    return any(
        delta.clear
        or any(
            all(term in line for term in terms)
            for line in chain(delta.added, delta.removed, delta.lasting)
        )
        for delta in commit.deltas
        if delta.graph == graph
    )
