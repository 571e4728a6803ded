"""Keeps a process in its role: it follows the journal, takes the lease, and renews it."""

import json
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from kgwf import limits
from kgwf.errors import ConflictError, StoreError, UnavailableError
from kgwf.store import damage, forking
from kgwf.store.postgres import tables
from kgwf.store.postgres.connections import Connections
from kgwf.store.postgres.copy import Caches, has_own_journal, read_mark
from kgwf.store.postgres.shared import SharedStore
from kgwf.store.postgres.tables import GoneError, State, Tables

_log = logging.getLogger("kgwf.store.shared")
POLL_SECONDS = 0.05  # between a follower's looks at the journal
TRIM_BYTES = 64 * 2**20  # a new base is written once the frames outgrow this and the old base
_LARGE_BYTES = 256 * 2**20  # of a store whose indexes take seconds to read
_TRIM_PAUSE = 60  # seconds, after an attempt that failed
_RENEWALS = 5  # in the time of one lease
_TRUSTED = 0.8  # of a lease, for reading without a look at the database
_REBUILDING = "This process is catching up with the journal. Try again, or ask another."
UNSERVED = (
    "Another process leads this store, and takes no commands from others, as it does not serve. "
    "Run it as `kgwf serve`, or stop it."
)


class Address(NamedTuple):
    """Where a leader takes the commands that followers pass on."""

    url: str
    token: str


class Keeper:
    """Opens a copy of a shared store, which leads if no other does."""

    def __init__(self, directory: Path, url: str, lease: float, *, moving: bool = False) -> None:
        forking.refuse_child()
        self.lease, self._moving = lease, moving
        self.away: str | None = None  # why the journal cannot be followed
        self._address = ""
        self._took_over = False  # from a leader that did not hand over
        self._valid_until = (0.0, 0.0)
        self._looked = 0.0  # when the last look that brought the copy up to date began
        self._pulling = threading.Lock()  # taken before the engine's locks
        self._stopping = threading.Event()
        self._followed = ""  # the last epoch of another leader that the log has named
        self._threads: list[threading.Thread] = []
        self._trimming: threading.Thread | None = None
        with ExitStack() as undo:
            connections = Connections(url)
            undo.callback(connections.close)
            self.state = _find_or_create(connections, directory, moving)
            self.tables = Tables(connections, self.state.id)
            self.store = store = SharedStore(directory, self.tables)
            undo.callback(store.close)
            # The folder's lock shows that an earlier process in this place has ended.
            place = f"{socket.gethostname()} {store.directory} {read_mark(store.directory)}"
            place = sha256(place.encode(errors="replace")).hexdigest()[:16]
            # But with a large store, a follower that is ready would be at work sooner.
            size = self.state.base_bytes + self.state.total - self.state.base_total
            yields = size > _LARGE_BYTES and lease <= limits.LEASE_SECONDS and not moving
            is_heir = self.state.epoch.startswith(place) and not yields
            self._earlier = self.state.epoch if is_heir else None
            self._process = f"{place}-{uuid4().hex[:16]}"  # how each of its epochs begins
            self._taken = ""  # the last epoch for which it has taken the lease
            undo.callback(self._release)
            self._begin(self._renew, "kgwf-lease")
            undo.callback(self._stopping.set)
            self._turn()
            undo.pop_all()

    def start(self, caches: Caches) -> None:
        """Begin to follow, or to lead, for the engine that has these caches."""
        self.store.caches = caches
        with caches.guard():
            if self._took_over:
                caches.resume()
            caches.change_role()
        self._begin(self._follow, "kgwf-follow")

    def _begin(self, work: Callable[[], None], name: str) -> None:
        self._threads.append(threading.Thread(target=work, name=name, daemon=True))
        self._threads[-1].start()

    @property
    def is_current(self) -> bool:
        """Whether this process leads, so surely that no other can have committed."""
        # One clock stands still while the machine sleeps, and the other may be set back.
        steady, wall = self._valid_until
        in_time = time.monotonic() < steady and time.time() < wall
        return in_time and self.store.leads and not self.away

    @property
    def leader(self) -> Address | None:
        """The address of another process that leads and serves, as last seen."""
        state = self.state
        is_another = state.is_led and not self._is_own(state.epoch)
        return Address(*json.loads(state.address)) if is_another and state.address else None

    @property
    def is_unserved(self) -> bool:
        """Whether another process leads and does not serve, as last seen."""
        state = self.state
        return state.is_led and not (state.address or self._is_own(state.epoch))

    def _is_own(self, epoch: str) -> bool:
        return epoch == self._earlier or epoch.startswith(self._process)

    def get_ready(self) -> None:
        """Read what a leader needs, so that a takeover waits for none of it."""
        with self._pulling:  # meanwhile the lease is left to those that are ready
            while not self.store.leads and self.store.caches.warm(lists=True):
                pass
        with suppress(StoreError):
            self.refresh()

    def announce(self, address: tuple[str, str] | None) -> None:
        """Tell the followers where this process serves, whenever it leads."""
        self._address = json.dumps(address) if address else ""
        with suppress(StoreError):  # the next renewal does it
            self._renew_once()

    def refresh(self) -> None:
        """Make sure that the copy has every commit that any process has acknowledged."""
        if self.is_current:
            return
        asked = time.monotonic()
        while self._looked < asked:
            self.store.sync(0)  # refuses if it is closed
            if self.away or time.monotonic() > asked + limits.DATABASE_SECONDS + self.lease:
                raise UnavailableError(self.away or _REBUILDING)
            if self._pulling.acquire(timeout=POLL_SECONDS):
                try:  # Threads that have waited together share one look.
                    if self._looked >= asked or self._pull(may_rebuild=False):
                        return
                finally:
                    self._pulling.release()
                time.sleep(POLL_SECONDS)  # while the thread that follows builds the copy again

    def _pull(self, *, may_rebuild: bool) -> bool:
        """Look at the journal, and catch up with it. Give False if the copy is still behind."""
        store, began = self.store, time.monotonic()
        state = self.tables.state()
        if store.leads and state.epoch != store.epoch:
            store.step_down(store.epoch, "Another process has taken over as the leader.")
        store.private.follow(state.documents)
        self.state = state
        if not store.leads:
            if store.is_unsettled:  # it may have committed since that look
                store.settle()
                state = self.state = self.tables.state()
            if not store.catch_up(state, may_rebuild=may_rebuild):
                return False
        self._looked = began
        return True

    def _turn(self) -> None:
        """Catch up, and take over if no other process leads."""
        store = self.store
        with self._pulling:
            store.settle()
            self._pull(may_rebuild=True)
            state = self.state
            if state.leaving and not self._moving:
                raise GoneError(f"The store is being moved out of {self.tables.connections.shown}.")
            if self.away:
                store.caches.resume()
                _log.info("The journal %s can be followed again.", self.tables.connections.shown)
            self.away = None
            is_free = not state.is_led or self._is_own(state.epoch)
            if is_free and not store.leads:
                with store.caches.guard():  # first, or long work could outlast the new lease
                    self._take_over(state)
            elif not store.leads and state.epoch != self._followed and (leader := self.leader):
                self._followed = state.epoch
                _log.info("This process follows the leader at %s.", leader.url)

    def _take_over(self, state: State) -> None:
        store, began = self.store, (time.monotonic(), time.time())
        epoch = f"{self._process}-{uuid4().hex[:8]}"
        own = state.epoch if self._is_own(state.epoch) else ""
        if self._stopping.is_set():
            return
        if not (taken := self.tables.take(epoch, self.lease, self._address, own)):
            return
        self._taken, self.state = epoch, taken
        if taken.leaving and not self._moving:
            return
        store.private.follow(taken.documents)
        if not store.catch_up(taken, may_rebuild=False) or store.head != taken.head:
            return  # the next turn finds out why
        self._trust(began)
        if state.epoch:
            self._took_over = True
            store.caches.resume()
        store.lead(taken)
        store.caches.change_role()
        _log.info("This process leads %s.", self.tables.connections.shown)

    def _trust(self, began: tuple[float, float]) -> None:
        self._valid_until = began[0] + _TRUSTED * self.lease, began[1] + _TRUSTED * self.lease

    def _follow(self) -> None:
        store, busy = self.store, False
        while not self._stopping.wait(0 if busy else POLL_SECONDS) and not store.failed:
            busy = False
            try:
                store.apply_committed()
                store.save()
                if not self.is_current:
                    self._turn()
                    busy = not store.leads and store.caches.warm(lists=bool(self._address))
            except GoneError as error:
                store.step_down(store.epoch, str(error))
                self._note_away(error)
                store.halt(str(error))
            except StoreError as error:
                self._note_away(error)
                self._stopping.wait(4 * POLL_SECONDS)
            except Exception as error:  # a fault in kgwf, after which the caches cannot be trusted
                _log.exception("Following the journal has failed.")
                store.halt(f"Following the journal has failed ({error!r:.200}). Restart kgwf.")

    def _note_away(self, error: StoreError) -> None:
        if not (self.away or self._stopping.is_set()):
            _log.warning("%s", error)
        self.away = str(error)

    def _renew(self) -> None:
        """Renew the lease. It waits for none of the engine's locks, so long work does no harm."""
        while not self._stopping.wait(self.lease / _RENEWALS):
            try:
                if not self.store.failed and damage.is_marked(self.store.directory):
                    place = self.store.directory
                    self.store.halt(f"The copy in {place} is damaged. {damage.REMEDY}")
                if self.store.failed:
                    return self._release()
                self._renew_once()
            except StoreError as error:
                self._note_away(error)
        return None

    def _renew_once(self) -> None:
        store, began = self.store, (time.monotonic(), time.time())
        epoch, head = store.epoch, store.committed
        if not store.leads:
            return
        state = self.tables.renew(epoch, self.lease, self._address)
        if state is None or state.head < head:
            store.step_down(epoch, "Another process has taken over as the leader.")
        elif store.epoch == epoch:
            store.private.follow(state.documents)
            self._trust(began)
            since_base = state.total - state.base_total
            is_due = since_base > max(TRIM_BYTES, state.base_bytes) and not self._moving
            if is_due and not (self._trimming and self._trimming.is_alive()):
                self._trimming = threading.Thread(target=self._trim, name="kgwf-trim", daemon=True)
                self._trimming.start()

    def _trim(self) -> None:
        term = self.store.term
        try:
            self.store.trim()
        except StoreError as error:
            if not self._stopping.is_set() and self.store.term == term:
                _log.warning("The journal could not be trimmed. %s", error)
                self._stopping.wait(_TRIM_PAUSE)

    def problems(self) -> list[str]:
        """List what is wrong with the journal, for `health`."""
        found = [away] if (away := self.away) else []
        found += [UNSERVED] if self._address and self.is_unserved and not away else []
        return found + [
            f"the database has lost commits; the store {place} has them. Delete it when you have "
            "dealt with that"
            for place in sorted(self.store.directory.glob("lost-*"))
        ]

    def _release(self) -> None:
        self.store.step_down(self.store.epoch, "This process is stopping.")
        if self._taken and not self.away:
            with suppress(StoreError):  # then the lease expires by itself
                self.tables.release(self._taken)

    def close(self) -> None:
        """Hand over at once, and stop following. Call it before the store is closed."""
        if forking.is_child() or self._stopping.is_set():
            return
        self._stopping.set()
        with suppress(StoreError):
            self.store.sync()
        for thread in self._threads:
            thread.join(limits.DATABASE_SECONDS + self.lease)
        self._release()
        self.tables.connections.close()
        if self._trimming:
            self._trimming.join()


def _find_or_create(connections: Connections, directory: Path, moving: bool) -> State:
    tables.prepare(connections)
    if state := tables.find(connections):
        return state
    directory = Path(directory).expanduser()
    if moving or read_mark(directory):
        raise ConflictError(
            f"There is no store at {connections.shown}. Check the URL. To begin a new store there, "
            "name a new folder."
        )
    if any(directory.glob("data-*")):
        raise has_own_journal(directory)
    tables.create(connections)
    return _find_or_create(connections, directory, True)
