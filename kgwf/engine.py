"""The facade: one Engine, over a local or a remote back end.

To add an operation, write its function in `kgwf.operations`, declare it by one line in
`Operations` below, and give it a command in `kgwf.cli`.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from os import PathLike
from typing import Any, Self, TypeVar

from kgwf import views
from kgwf.backend import Backend, LocalBackend
from kgwf.core.checks import checked_text
from kgwf.core.core import Core
from kgwf.errors import ConflictError, DataError
from kgwf.handlers.typed import adapted
from kgwf.operations import cases as _cases
from kgwf.operations import changes as _changes
from kgwf.operations import constraints as _constraints
from kgwf.operations import files as _files
from kgwf.operations import groups as _groups
from kgwf.operations import history as _history
from kgwf.operations import incidents as _incidents
from kgwf.operations import items as _items
from kgwf.operations import knowledge as _knowledge
from kgwf.operations import leases, maintenance, people, starts, uploads, waiting
from kgwf.operations import messages as _messages
from kgwf.operations import queries as _queries
from kgwf.operations import rules as _rules
from kgwf.operations import snapshots as _snapshots
from kgwf.operations import tokens as _tokens
from kgwf.operations import workflows as _workflows
from kgwf.operations.methods import Operation, command, job, view
from kgwf.runtime.host import Hook
from kgwf.services import own_work
from kgwf.services.starts import due
from kgwf.store import forking
from kgwf.system.clock import Clock

H = TypeVar("H", bound=Callable[..., object])
K = TypeVar("K", bound=Hook)


class Operations:
    """Declares each operation, and has a method for it that goes through the subclass's `_call`.

    A line gives the operation's kind, its function, and the right that opens it for everyone's
    work on a server. `participant` and `worker` open it to those rights too, within a limit from
    `own_work`. `kgwf.operations.methods` explains the kinds and the other options.
    """

    load = job(_workflows.load, "designer", upload=uploads.load)
    workflows = view(_workflows.workflows, "observer", participant=own_work.anyones)
    migrate = job(_workflows.migrate, "designer")
    draw = view(_workflows.draw, "observer", participant=own_work.draw)

    launch = command(_cases.launch, "operator", participant=own_work.launch)
    launch_many = command(_cases.launch_many, "operator")
    case = view(_cases.case, "observer", participant=own_work.case)
    cases = view(_cases.cases, "observer", participant=own_work.cases)
    wait = view(waiting.wait, "observer", participant=own_work.case, waits=waiting.FOR_CASE)
    why = view(_cases.why, "observer", participant=own_work.why)
    set_data = command(_cases.set_data, "operator")
    suspend = command(_cases.suspend, "operator")
    resume = command(_cases.resume, "operator")
    cancel = command(_cases.cancel, "operator")
    cancel_region = command(_cases.cancel_region, "operator")
    compensate = command(_cases.compensate, "operator")

    file = view(_files.file, "observer", participant=own_work.file, worker=own_work.leased_file)
    file_chunks = view(
        _files.file_chunks, "observer", participant=own_work.file, worker=own_work.leased_file
    )

    items = view(_items.items, "observer", participant=own_work.items, quick=True)
    item = view(_items.item, "observer", participant=own_work.on_item, quick=True)
    start = command(_items.start, "operator", participant=own_work.on_item)
    complete = command(
        _items.complete, "operator", participant=own_work.on_item, worker=own_work.on_lease
    )
    complete_many = command(_items.complete_many, "operator")
    fail = command(_items.fail, "operator", participant=own_work.on_item, worker=own_work.on_lease)
    skip = command(_items.skip, "operator")
    cancel_item = command(_items.cancel_item, "operator")
    add_instance = command(_items.add_instance, "operator")
    force_complete = command(_items.force_complete, "operator")

    claim = command(people.claim, "operator", participant=own_work.on_item)
    release = command(people.release, "operator", participant=own_work.on_item)
    delegate = command(people.delegate, "operator", participant=own_work.on_item)
    reassign = command(people.reassign, "operator")
    set_priority = command(people.set_priority, "operator")
    candidates = view(people.candidates, "observer")
    participants = view(people.participants, "observer")
    add_participant = command(people.add_participant, "admin")
    remove_participant = command(people.remove_participant, "admin")
    recruit = command(people.recruit, "operator")
    trigger = command(_rules.trigger, "operator")

    load_data = job(_knowledge.load_data, "admin", upload=uploads.load_data)
    remove_data = command(_knowledge.remove_data, "admin")
    update_data = command(_knowledge.update_data, "admin")
    knowledge = view(_knowledge.knowledge, "observer")
    graph = view(_changes.graph, "observer", upload=uploads.graph, on_client=_changes.graph_of_text)
    graph_text = view(_changes.graph_text, "observer")
    changes = view(_changes.changes, "observer")
    blame = view(_changes.blame, "observer")
    revert = command(_changes.revert, "admin")

    constrain = job(_constraints.constrain, "admin", upload=uploads.constrain)
    constraints = view(_constraints.constraints, "observer")
    remove_constraint = command(_constraints.remove_constraint, "admin")

    rule_trees = view(_rules.rule_trees, "observer")
    rules = view(_rules.rules, "observer")
    rule_versions = view(_rules.rule_versions, "observer")
    try_rules = view(_rules.try_rules, "observer")
    add_rule = command(_rules.add_rule, "designer")
    correct_rules = command(_rules.correct_rules, "designer")
    roll_back_rules = command(_rules.roll_back_rules, "designer")

    lease = job(
        leases.lease, "admin", worker=own_work.anyones, polled=True, waits=waiting.FOR_ITEMS
    )
    extend_lease = command(leases.extend_lease, "admin", worker=own_work.on_lease)
    end_lease = command(leases.end_lease, "admin", worker=own_work.on_lease)

    send = command(_messages.send, "operator")
    signal = command(starts.signal, "operator", then=due.finish)
    pause_starts = command(starts.pause_starts, "operator")
    resume_starts = command(starts.resume_starts, "operator", then=due.finish)
    messages = view(_messages.messages, "observer")
    incidents = view(_incidents.incidents, "observer")
    resolve = command(_incidents.resolve, "operator")
    resolve_many = command(_incidents.resolve_many, "operator")

    history = view(_history.history, "observer", participant=own_work.history)
    receipts = view(_history.receipts, "observer")
    verify = view(_history.verify, "observer")
    query = view(_queries.query, "observer")
    query_text = view(_queries.query_text, "observer")
    queries = view(_queries.queries, "observer")
    export = job(_history.export, "admin", served=False, on_client=uploads.download)
    export_chunks = view(_history.export_chunks, "observer")

    snapshot = job(_snapshots.snapshot, "admin")
    snapshots = view(_snapshots.snapshots, "observer")
    diff = view(_snapshots.diff, "observer")
    drop_snapshots = job(_snapshots.drop_snapshots, "admin")
    prune = job(maintenance.prune, "admin")
    erase = job(maintenance.erase, "admin")
    erase_facts = job(_changes.erase_facts, "admin")
    compact = job(maintenance.compact, "admin")
    stats = view(maintenance.stats, "observer")
    health = view(maintenance.health, "observer")

    groups = view(_groups.groups, "observer")
    drop_group = command(_groups.drop_group, "admin")

    add_token = job(_tokens.add_token, "admin")
    tokens = view(_tokens.tokens, "admin")
    revoke_token = job(_tokens.revoke_token, "admin")


class Engine(Operations):
    """Runs workflows in a store, which is made if it is not there. Threads may share it.

    Without `store`, the store is thrown away on closing. `workers` bounds how many handlers run at
    once; with 1 they run on the thread that calls `run`. `default_timeout` is the timer of work
    items that have none. `snapshots` is the git repository, if not `snapshots/` in the store;
    with `snapshot_every`, a snapshot is taken at that interval if anything has changed.

    With `journal`, a PostgreSQL URL, the folder is a copy of the store in that database. One of the
    processes that share it leads, and another takes over when that one is silent for `lease`.

    `kgwf.connect` gives an Engine for a store that a server holds.
    """

    _once: str | None = None

    def __init__(
        self,
        store: str | PathLike[str] | None = None,
        clock: Clock | None = None,
        *,
        workers: int = 4,
        default_timeout: timedelta | None = None,
        max_open_cases: int | None = None,
        snapshots: str | PathLike[str] | None = None,
        snapshot_every: timedelta | None = None,
        journal: str | None = None,
        lease: timedelta | None = None,
    ) -> None:
        backend: Callable[..., Backend] = LocalBackend
        if journal is not None:
            from kgwf.shared_backend import SharedBackend  # late, as it needs an extra

            backend = partial(SharedBackend, journal, lease)
        elif lease is not None:
            raise DataError("`lease` is that of a journal in PostgreSQL, so it needs `journal`")
        self._backend: Backend = backend(
            store,
            clock,
            workers=workers,
            default_timeout=default_timeout,
            max_open_cases=max_open_cases,
            snapshots=snapshots,
            snapshot_every=snapshot_every,
        )

    def once(self, key: str) -> Self:
        """Give a command an idempotency key: `engine.once("request-7").complete(item_id)`."""
        self._usable()
        keyed = copy.copy(self)
        keyed._once = checked_text(key, "an idempotency key")
        return keyed

    def acting_for(self, name: str) -> Self:
        """Give an engine that sees and does what this person may, on the same connections.

        It needs `connect`, and a token with the right `act-as`.
        """
        self._usable()
        raise ConflictError(
            "rights are checked by a server, so `acting_for` needs an engine from `connect`; "
            "here, give `actor=` to a command"
        )

    def handler(self, name: str) -> Callable[[H], H]:
        """Register a function, plain or async, for the tasks with this `wf:handler`.

        It takes the `Item`, or a pydantic model of the inputs. A model that cannot fit is refused.
        """
        backend = self._usable()
        checked_text(name, 'the name in `@engine.handler("name")`')

        def register(function: H) -> H:
            backend.add_handler(name, adapted(function))
            return function

        return register

    def hook(self, name: str) -> Callable[[K], K]:
        """Register a function for the checks of policies with this `wf:hook`."""
        self._usable()
        if not self._is_local:
            raise ConflictError(
                "a hook decides in the middle of a command, so it must be in the process that "
                "holds the store: give its file to `kgwf serve --handlers`"
            )
        checked_text(name, 'the name in `@engine.hook("name")`')

        def register(function: K) -> K:
            self._core.hooks[name] = function
            return function

        return register

    def on(
        self, event_type: str, callback: Callable[[views.Event], object], group: str | None = None
    ) -> Callable[[], None]:
        """Subscribe to a type of event, such as "TaskCompleted", or "*". The result stops it.

        With `group` it is durable: `run` and `work` deliver each event since the group was first
        named, in order and at least once.
        """
        return self._usable().subscribe(event_type, callback, group)

    def run(self) -> int:
        """Run handlers and due timers until nothing is due, and say how many there were."""
        return self._usable().run()

    def work(self) -> int:
        """Keep running handlers and timers until `stop` is called, asleep while nothing is due."""
        return self._usable().work()

    def stop(self) -> None:
        """Let `run` and `work` return once begun handlers are done. Any thread may call it."""
        self._usable().stop()

    def close(self) -> None:
        """Release the store or the connection. A handler that is still running will run again."""
        self._usable().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A forked child leaves the block when it exits, and must not close its parent's store.
        if not (self._is_local and forking.is_child()):
            self.close()

    def _call(self, operation: Operation, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self._usable().call(operation, args, kwargs, self._once)

    def _usable(self) -> Backend:
        """Return the back end, unless this process is a fork of the one that holds its store."""
        if self._is_local:
            forking.refuse_child()  # This comes before any lock, which the parent may have held.
        return self._backend

    @property
    def _is_local(self) -> bool:
        """Whether this process holds the store, rather than a server."""
        return isinstance(self._backend, LocalBackend)

    @property
    def _core(self) -> Core:
        """The Core, for a server or a dispatcher, which run only beside the store."""
        if not isinstance(self._backend, LocalBackend):
            raise ConflictError(
                "this needs the Engine that holds the store, and not one from `connect`"
            )
        return self._backend.core
