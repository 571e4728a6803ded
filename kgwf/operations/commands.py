"""What the commands on an existing case have in common."""

from collections.abc import Callable
from typing import Any

from kgwf import views
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.errors import ConflictError, DataError
from kgwf.history.receipts import receipt
from kgwf.runtime.parts import Activity
from kgwf.runtime.step import Step


def command(
    core: Core,
    id: str,
    kinds: tuple[str, ...],
    actor: str | None,
    decide: Callable[[Step, Activity], object],
) -> views.Receipt:
    """Run a decision on the case or item with that id."""
    who = None if actor is None else core.actors.iri(actor)
    with core.transaction() as transaction:
        case, iri = finding.locate(core, id, *kinds)
        transaction.fire_overdue(case)
        activity = finding.activity(core, case, iri)
        sealed = transaction.step(case, lambda step: decide(step, activity), who)
        if sealed is None:
            raise ConflictError(f"this would change nothing in case {case.id}")
        return receipt(sealed, core.actors.name)


def page(limit: Any, offset: Any) -> slice:
    if type(offset) is not int or offset < 0 or type(limit or 0) is not int or (limit or 0) < 0:
        raise DataError("limit and offset must be whole numbers, and not negative")
    return slice(offset, None if limit is None else offset + limit)
