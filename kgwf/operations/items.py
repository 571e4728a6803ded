"""Operations that list work items and act on them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from kgwf import views
from kgwf.case.parts import Activity
from kgwf.core import finding
from kgwf.core.checks import checked_text, note
from kgwf.core.core import Core
from kgwf.core.viewing import item_view
from kgwf.errors import DataError
from kgwf.runtime.commands import items as decide
from kgwf.runtime.commands.groups import running_group
from kgwf.runtime.flow import instances
from kgwf.runtime.step import Step
from kgwf.services import filters, listing, screening
from kgwf.services.commands import command, page
from kgwf.system.isolation import cut_traceback
from kgwf.values.json_form import plain

_ITEM = ("item",)
_AS_IT_IS = (None,) * 10, 0, int, "priority", False


def items(
    core: Core,
    case: str | None = None,
    *,
    actor: str | None = None,
    task: str | None = None,
    status: str | None = None,
    limit: int | None = None,
    offset: int = 0,
    key: str | None = None,
    where: Mapping[str, Any] | None = None,
    workflow: str | None = None,
    version: str | None = None,
    due_before: datetime | None = None,
    due_after: datetime | None = None,
    sort: str = "priority",
    total: bool = False,
) -> views.Page[views.Item]:
    """List the open items by priority, then oldest first; with `actor`, that person's worklist.

    `task` is a name or a path. Suspended ones show only with `status="suspended"`. `key` and
    `where` are as for `cases`. `sort` is "priority", "age" or "due", and a minus before it turns
    the order. With `total`, the list's `total` says how many items fit.
    """
    narrowing = actor, task, status, limit, key, where, workflow, version, due_before, due_after
    if case is not None and (narrowing, offset, type(offset), sort, total) == _AS_IT_IS:
        return listing.all_items_of(core, case)
    if status not in (None, "enabled", "started", "suspended"):
        raise DataError(f"an open item is enabled, started or suspended, not {status!r}")
    statuses = listing.LISTED if status is None else [status]
    wanted = filters.Filter(workflow, version, task, statuses, key=key, where=where)
    window = listing.Window(page(limit, offset), total)
    due = filters.due_between(due_after, due_before)
    return listing.items(core, case, actor, wanted, due, sort, window)


def item(core: Core, item_id: str) -> views.Item:
    """Show an open item."""
    with core.reading():
        case, iri = finding.locate(core, item_id, "item")
        found = finding.activity(core, case, iri)
        decide.check_workable(found)
        return item_view(core, case, found)


def start(core: Core, item_id: str, *, actor: str | None = None) -> views.Receipt:
    """Start an item. That fixes its inputs, and withdraws its rivals in a deferred choice."""
    return command(core, item_id, _ITEM, actor, decide.start)


def complete(
    core: Core,
    item_id: str,
    data: Mapping[str, Any] | None = None,
    *,
    actor: str | None = None,
    lease: str | None = None,
) -> views.Receipt:
    """Complete an item with its outputs, starting it if need be."""
    screening.outputs(core, item_id, data)
    return command(core, item_id, _ITEM, actor, lambda s, i: decide.complete(s, i, data, lease))


def complete_many(
    core: Core, outputs: Mapping[str, Mapping[str, Any] | None], *, actor: str | None = None
) -> list[views.Receipt]:
    """Complete the items with these ids, all or none, in one commit."""
    if not isinstance(outputs, Mapping):
        raise DataError(f"give a mapping of the items' ids to their outputs, not {outputs!r:.60}")
    outputs = {id: plain(data) for id, data in outputs.items()}
    if actor is not None:
        core.actors.iri(actor)  # so that a wrong actor is not blamed on one of the items
    screening.many_outputs(core, outputs)
    receipts = []
    with core.transaction():
        for index, (id, data) in enumerate(outputs.items()):
            with screening.position("item", index, len(outputs), id):
                receipts.append(complete(core, id, data, actor=actor))
    return receipts


def fail(
    core: Core,
    item_id: str,
    code: str,
    message: str | None = None,
    *,
    actor: str | None = None,
    lease: str | None = None,
    traceback: str | None = None,
    retry: bool = True,
) -> views.Receipt:
    """Report a failed attempt. It is retried, caught by an error route, or becomes an incident.

    With `retry=False` it is not retried.
    """
    code, message = checked_text(code, "an error code"), note(message)
    trace = cut_traceback(traceback)
    return command(
        core,
        item_id,
        _ITEM,
        actor,
        lambda s, i: decide.fail(s, i, code, message, lease, trace, not retry),
    )


def skip(
    core: Core,
    item_id: str,
    data: Mapping[str, Any] | None = None,
    *,
    reason: str | None = None,
    actor: str | None = None,
) -> views.Receipt:
    """Go on without an item's work, optionally with outputs in its place."""
    screening.outputs(core, item_id, data, forced=True)

    def skip_item(step: Step, item: Activity) -> None:
        decide.check_skip(step, item, data)
        decide.skip(step, item, data, note(reason) or "it was not needed")

    return command(core, item_id, _ITEM, actor, skip_item)


def cancel_item(
    core: Core, item_id: str, reason: str | None = None, *, actor: str | None = None
) -> views.Receipt:
    """Cancel an item, and end its branch there. To let the branch go on, `skip` it."""
    why = note(reason) or "it was cancelled from outside"
    return command(core, item_id, _ITEM, actor, lambda s, i: decide.cancel_item(s, i, why))


def add_instance(
    core: Core, case_id: str, task: str, element: Any = None, *, actor: str | None = None
) -> views.Receipt:
    """Add an instance to a running multi-instance task, given by its name or path."""
    screening.sizes("the instance", {"element": element})

    def add(step: Step, _: Activity) -> None:
        instances.add_instance(step, running_group(step, task), element)

    return command(core, case_id, ("case",), actor, add)


def force_complete(
    core: Core, case_id: str, task: str, *, actor: str | None = None
) -> views.Receipt:
    """Complete a multi-instance task with the results so far, and cancel its other instances."""

    def finish(step: Step, _: Activity) -> None:
        decide.skip(step, running_group(step, task), None, "it was completed by force")

    return command(core, case_id, ("case",), actor, finish)
