"""Operations that launch cases, show them, and steer them as a whole."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from kgwf import views
from kgwf.case.parts import ENABLED, STARTED
from kgwf.core.checks import checked_list, checked_text, note
from kgwf.core.core import Core
from kgwf.core.finding import explaining_removal, find_case
from kgwf.core.viewing import case_view
from kgwf.errors import DataError, NotFoundError
from kgwf.history.views import PastCase
from kgwf.runtime.commands import cases as decide
from kgwf.services import explaining, filters, listing, screening
from kgwf.services.commands import command, page
from kgwf.services.launching import launch_case
from kgwf.services.past import When, case_at, past_item
from kgwf.services.starts import failures
from kgwf.values.json_form import plain
from kgwf.views import Reason


def launch(
    core: Core,
    workflow: str,
    data: Mapping[str, Any] | None = None,
    key: str | None = None,
    *,
    actor: str | None = None,
    at: datetime | None = None,
    after: timedelta | None = None,
) -> views.Case:
    """Start a case: now, `at` a time, or `after` a duration.

    The same key and data give the same case again; the same key with other data is refused.
    """
    who = None if actor is None else core.actors.iri(actor)
    if at is not None and after is not None:
        raise DataError("give either `at` or `after`, not both")
    screened = screening.launch(core, workflow, data, key)
    return launch_case(core, workflow, data, screened, who, key, at, after)


def launch_many(
    core: Core, workflow: str, data: Sequence[Mapping[str, Any]], *, actor: str | None = None
) -> list[views.Case]:
    """Launch a case for each of `data`, all or none, in one commit."""
    data = list(map(plain, checked_list(data, "`data`")))
    who = None if actor is None else core.actors.iri(actor)
    screened, launched = screening.launch_many(core, workflow, data), []
    with core.transaction():
        for index, each in enumerate(data):
            core.specs.named(workflow)  # so that a wrong name is not blamed on one of the objects
            with screening.position("object", index, len(data)):
                launched.append(launch_case(core, workflow, each, screened[index], who))
    return launched


def cases(
    core: Core,
    *,
    workflow: str | None = None,
    status: str | None = None,
    newest_first: bool = False,
    limit: int | None = None,
    offset: int = 0,
    key: str | None = None,
    where: Mapping[str, Any] | None = None,
    version: str | None = None,
    sort: str = "launched",
    total: bool = False,
) -> views.Page[views.Case]:
    """List cases, by their launch `key` or by the values of their variables in `where`.

    `sort` is "launched", "updated" or "key", and a minus before it turns the order.
    With `total`, the list's `total` says how many cases fit.
    """
    wanted = filters.of_cases(workflow, version, status, key, where)
    window = listing.Window(page(limit, offset), total)
    return listing.cases(core, wanted, listing.turned(sort, newest_first), window)


def cancel(
    core: Core, case_id: str, reason: str | None = None, *, actor: str | None = None
) -> views.Receipt:
    """Cancel a case, with all of its items, sub-nets and timers."""
    return command(core, case_id, ("case",), actor, lambda s, _: decide.cancel(s, note(reason)))


def cancel_region(
    core: Core, case_id: str, region: str, reason: str | None = None, *, actor: str | None = None
) -> views.Receipt:
    """Cancel the tasks and empty the conditions of a named region."""
    region = checked_text(region, "a region's name")
    return command(
        core, case_id, ("case",), actor, lambda s, _: decide.cancel_region(s, region, note(reason))
    )


def compensate(
    core: Core, case_id: str, reason: str | None = None, *, actor: str | None = None
) -> views.Receipt:
    """Stop a case and undo its completed work, also if it has ended."""
    return command(core, case_id, ("case",), actor, lambda s, _: decide.compensate(s, note(reason)))


def set_data(
    core: Core, id: str, data: Mapping[str, Any], *, actor: str | None = None
) -> views.Receipt:
    """Change variables of a case; or, given an item, those that the item's task sees.

    Given the incident of a launch that could not be made, correct the data of that launch.
    """
    screening.variables(core, id, data)
    try:
        return command(core, id, ("case", "item"), actor, lambda s, a: decide.set_data(s, a, data))
    except NotFoundError:
        with core.transaction() as transaction:
            if launch := isinstance(id, str) and failures.find(core, id):
                return failures.correct(transaction, launch, data, actor)
        raise


def suspend(
    core: Core, id: str, reason: str | None = None, *, actor: str | None = None
) -> views.Receipt:
    """Hold a case or an item: it leaves the worklist, and its timers wait."""
    return command(
        core, id, ("case", "item"), actor, lambda s, a: decide.suspend(s, a, note(reason))
    )


def resume(core: Core, id: str, *, actor: str | None = None) -> views.Receipt:
    """Let a suspended case or item go on."""
    return command(core, id, ("case", "item"), actor, decide.resume)


def case(core: Core, case_id: str, *, at: When | None = None) -> views.Case:
    """Show a case; with `at`, as it was after that step or at that time, and with its `items`."""
    if at is None:
        with explaining_removal(core, case_id), core.reading():
            return case_view(find_case(core, case_id))
    past = case_at(core, case_id, at)
    items = [a for a in past.activities.values() if a.is_item and a.status in (ENABLED, STARTED)]
    with core.reading():
        return PastCase(
            **vars(case_view(past)), items=[past_item(core, past, item) for item in items]
        )


def why(core: Core, case_id: str) -> list[Reason]:
    """Say what a case is waiting for: items, handlers, timers, messages, joins and incidents."""
    return explaining.reasons(core, case_id)
