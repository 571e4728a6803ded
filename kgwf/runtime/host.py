"""Declares what a decision needs from outside its case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from kgwf.errors import Violation
from kgwf.knowledge.facts import Edit
from kgwf.knowledge.view import Knowledge
from kgwf.model import Spec, Task
from kgwf.rules.verdict import Tree
from kgwf.store import Result
from kgwf.values import Duration, Iri
from kgwf.views import Proposal

Hook = Callable[[Proposal], object]


@dataclass(frozen=True)
class Person:
    """A participant, who may be a system. An actor who is not a participant has no roles."""

    iri: Iri
    name: str
    roles: frozenset[str] = frozenset()
    capabilities: Mapping[str, int] = field(default_factory=dict)
    capacity: int | None = None
    system: bool = False
    email: str | None = None


class Directory(Protocol):
    @property
    def participants(self) -> Mapping[Iri, Person]:
        """The participants, in the order of their names."""

    def person(self, iri: Iri) -> Person: ...

    def signed_in(self) -> list[Iri]: ...

    def named(self, name: str) -> frozenset[Iri]: ...

    def iri(self, name: str) -> Iri: ...

    def name(self, iri: Iri) -> str: ...


class Rulebooks(Protocol):
    @property
    def any(self) -> bool: ...

    def tree_for(self, spec: Spec, task: Task | None, kind: str) -> Tree | None: ...


class Host(Protocol):
    @property
    def default_timeout(self) -> Duration | None: ...

    @property
    def actors(self) -> Directory: ...

    @property
    def rules(self) -> Rulebooks: ...

    def answer(self, query: str) -> Result:
        """Run a query over the store as the previous command left it."""

    def known(self) -> Knowledge:
        """Give the knowledge, with what this command has changed in it so far."""

    def violations(self, edit: Edit, before: Knowledge | None = None) -> list[Violation]:
        """Give the violations that an edit would add to `before`, which by default is `known()`.

        Nothing is changed. A DataError says why there is no verdict.
        """

    def holdings(self, person: Iri) -> int:
        """Count the items that the person held when the previous command ended."""

    def fell_in_outage(self, deadline: datetime) -> bool:
        """Tell whether a deadline passed while the store could take no worker's result."""

    def workflow(self, name: str) -> Spec:
        """Return the current version of a workflow. Raises NotFoundError."""

    def call_hook(self, name: str, proposal: Proposal) -> object:
        """Call the named hook. Raises NotFoundError, and whatever the hook raises."""
