"""What a decision needs from outside its case."""

from typing import TYPE_CHECKING, Protocol

from kgwf.runtime.parts import Part
from kgwf.store import Result
from kgwf.values import Duration

if TYPE_CHECKING:
    from kgwf.runtime.step import Step


class Host(Protocol):
    @property
    def default_timeout(self) -> Duration | None: ...

    def answer(self, query: str) -> Result:
        """Over the store as the previous command left it."""

    def intercepts(self, step: "Step", timer: Part) -> bool:
        """Act on a timer that has just fired, in place of the runtime."""
