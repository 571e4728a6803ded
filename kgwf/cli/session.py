"""What all commands share: the store that they open, and the form of their answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from kgwf import Engine, NotFoundError
from kgwf.cli import output

T = TypeVar("T")


@dataclass
class Session:
    store: Path
    snapshots: Path | None = None
    json: bool = False
    idempotency_key: str | None = None
    default_timeout: timedelta | None = None
    max_open_cases: int | None = None

    @property
    def repository(self) -> Path:
        return self.snapshots or self.store / "snapshots"

    @property
    def has_store(self) -> bool:
        return (self.store / "store.json").exists()

    @contextmanager
    def open(
        self, *, create: bool = False, workers: int = 4, snapshot_every: timedelta | None = None
    ) -> Iterator[Engine]:
        """The one place that opens an engine. Print after leaving it: a pager can block a pipe."""
        if not (create or self.has_store):
            raise NotFoundError(
                f"there is no store at {self.store}. `kgwf load FILE` or `kgwf run FILE` makes "
                "one; --store DIR or $KGWF_STORE names another."
            )
        with Engine(
            self.store,
            workers=workers,
            snapshots=self.snapshots,
            snapshot_every=snapshot_every,
            default_timeout=self.default_timeout,
            max_open_cases=self.max_open_cases,
        ) as engine:
            yield engine if self.idempotency_key is None else engine.once(self.idempotency_key)

    def show(self, result: T, for_people: Callable[[T], object]) -> None:
        """Print a result as JSON if that was asked for, and else through `for_people`."""
        if self.json:
            output.print_json(result)
        else:
            for_people(result)
