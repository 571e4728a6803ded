"""Runs a command on an existing case, with the steps that all such commands share."""

from collections.abc import Callable
from functools import partial
from sys import maxsize
from typing import Any

from kgwf import views
from kgwf.case.parts import Activity, case_id_of
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.errors import ConflictError, DataError
from kgwf.history.receipts import receipt
from kgwf.runtime.commands import exceptions
from kgwf.runtime.evaluate.policies import RecordedRefusalError
from kgwf.runtime.step import Step
from kgwf.values import Iri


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
        try:
            sealed = transaction.step(case, lambda step: decide(step, activity), who)
        except RecordedRefusalError as refusal:
            # Once the refused command is undone, with whatever batch it is part of.
            core.afterwards.append(partial(_record, core, iri, refusal, who))
            raise
        if sealed is None:
            raise ConflictError(f"this would change nothing in case {case.id}")
        transaction.conclude()
        return receipt(sealed, core.actors.name)


def _record(core: Core, iri: Iri, refusal: RecordedRefusalError, who: Iri | None) -> None:
    """Record a refusal in history.

    A veto is always recorded, and a shape's refusal only where rules could act on it.
    """

    def note(step: Step) -> None:
        item = step.case.activities.get(iri)
        if item and ("policyName" in refusal.facts or exceptions.trees(step, item, "Violation")):
            step.emit("TaskVetoed", item, step.by_actor(refusal.facts))

    with core.transaction(wait=False) as transaction:
        if case := core.case(case_id_of(iri)):
            transaction.step(case, note, who)


def page(limit: Any, offset: Any) -> slice:
    if any(type(n) is not int or n < 0 for n in (offset, 0 if limit is None else limit)):
        raise DataError("limit and offset must be whole numbers, and not negative")
    return slice(min(offset, maxsize), None if limit is None else min(offset + limit, maxsize))
