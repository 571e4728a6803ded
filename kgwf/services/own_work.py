"""The limits that keep participants and workers to their own work.

An operation names its limit where it is declared, in `kgwf.engine`.

A task shows only its inputs. So a case's data is for whoever launched it; others who work in it
see how far it is.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from kgwf import views
from kgwf.case.parts import plain_id
from kgwf.core import finding
from kgwf.core.checks import checked_text
from kgwf.errors import ConflictError, ForbiddenError, NotFoundError
from kgwf.history.views import PastCase
from kgwf.services import belonging, explaining, files, filters, listing
from kgwf.services.commands import page
from kgwf.services.rights import Call

_SHORTEST_ID = 8  # with shorter prefixes, one could list the ids of others' work


def _id(given: Any) -> str:
    if len(plain_id(given)) < _SHORTEST_ID:
        raise NotFoundError(f"give at least {_SHORTEST_ID} characters of an id, not {given!r:.60}")
    return str(given)


def _case_id(call: Call, name: str) -> str:
    """Put a case's full id in place of an argument.

    Only the keys of the caller's own launches count, or one could try which keys exist.
    """
    core, given = call.core, call.arguments[name]
    with core.reading():
        # An id goes before a key, and the search for a key makes Oxigraph catch up.
        is_id = finding.is_case_id(core, plain_id(given))
        keyed = [] if is_id else finding.with_key(core.store, given)
        if own := belonging.launched_by(core, keyed, call.caller):
            id = finding.only_one(own, given)
        else:
            id = finding.full_id(core, _id(given), "case", keys=False)
    call.arguments[name] = id
    return id


def items(call: Call) -> Any:
    """List only the caller's own worklist."""
    if call.arguments.get("actor") not in (None, call.caller):
        raise ForbiddenError(f"{call.caller} may see only their own worklist")
    if call.arguments.get("case") is not None:
        return call.perform(actor=call.caller, case=_case_id(call, "case"))
    return call.perform(actor=call.caller)


@contextmanager
def _discreetly(call: Call) -> Iterator[str]:
    """Keep back why an item has ended or is stalled, since that may quote its case's data."""
    id = _id(call.arguments["item_id"])
    try:
        yield id
    except ConflictError as error:
        case, trouble = belonging.trouble_with(call.core, id)
        if (
            trouble is None
            or (part := belonging.part_in(call.core, case, call.caller)) == "launched"
        ):
            raise
        message = f"item {plain_id(id)[:8]} is no longer open"
        if trouble == "stalled":
            message += "; an incident must be resolved"
        elif part:  # who ended it and when is in the history that they see
            message = error.public
        raise ConflictError(message) from None


def on_item(call: Call) -> Any:
    """Allow the call if its `item_id` is on the caller's worklist."""
    with _discreetly(call) as id:
        if not belonging.is_for(call.core, id, call.caller):
            raise ForbiddenError(
                f"item {plain_id(id)[:8]} is not on the worklist of {call.caller}: it is for "
                "others, or someone else has taken it"
            )
        return call.perform()


def on_lease(call: Call) -> Any:
    """Allow the call if it gives a `lease`, and its `item_id` is leased to the caller."""
    if call.arguments.get("lease") is None:
        raise ForbiddenError("a worker needs the item's `lease` for this; `lease` gives one")
    with _discreetly(call) as id:
        if not belonging.is_leased_to(call.core, id, call.caller):
            raise ForbiddenError(f"item {plain_id(id)[:8]} is leased to another worker")
        return call.perform()


def _launched(call: Call, name: str = "case_id") -> bool:
    """Whether the caller launched the case. A case in which they have no part is refused."""
    id = _case_id(call, name)
    part = belonging.part_in(call.core, id, call.caller)
    if part is None:
        raise ForbiddenError(f"{call.caller} has no part in case {id[:8]}")
    return part == "launched"


def _as_seen(case: views.Case, launched: bool) -> views.Case:
    if not launched:
        return replace(case, key=None, data={}, incidents=[])
    return replace(case, incidents=[replace(each, traceback=None) for each in case.incidents])


def case(call: Call) -> Any:
    """Show a case in which the caller has a part, with its data only if they launched it."""
    launched = _launched(call)
    case = _as_seen(call.perform(case_id=call.arguments["case_id"]), launched)
    if isinstance(case, PastCase):
        case.items = [replace(item, data={}, lease=None, key=case.key) for item in case.items]
    return case


def cases(call: Call) -> Any:
    """List the cases in which the caller has a part. Keys and values find only their launches."""
    core, given = call.core, call.arguments
    wanted = filters.of_cases(*map(given.get, ("workflow", "version", "status", "key", "where")))
    sort = listing.turned(given.get("sort", "launched"), given.get("newest_first", False))
    rows = page(given.get("limit"), given.get("offset", 0))
    window = listing.Window(rows, given.get("total", False))
    among = None
    if wanted.key is not None or wanted.where:
        wanted = wanted._replace(launcher=core.actors.iri(call.caller))
    elif sort in ("key", "-key"):
        raise ForbiddenError(f"{call.caller} does not see every case's key, so cannot sort by it")
    else:
        among = belonging.cases_of(core, call.caller)
    found = listing.cases(core, wanted, sort, window, among)
    own = set(belonging.launched_by(core, (case.id for case in found), call.caller))
    return views.Page((_as_seen(case, case.id in own) for case in found), found.total)


def launch(call: Call) -> Any:
    """Refuse another's launch key, which would show their case or confirm a guess at its data."""
    if call.arguments.get("key") is None:
        return call.perform()
    key = checked_text(call.arguments["key"], "a launch key")
    with call.core.transaction():  # so that no one takes the key in between
        known = belonging.case_with_key(call.core, call.arguments["workflow"], key)
        if known and belonging.part_in(call.core, known, call.caller) != "launched":
            raise ConflictError(f"someone else has used the key '{key}'; give another")
        return _as_seen(call.perform(), True)


def history(call: Call) -> Any:
    """Show a case's events, with their data only if the caller launched it."""
    launched = _launched(call)
    steps = {name: call.arguments[name] for name in ("first", "last") if name in call.arguments}
    events = call.perform(case_id=call.arguments["case_id"], **steps)
    if not launched:
        return [replace(event, data={}, details={}) for event in events]
    for event in events:
        event.details.pop("traceback", None)
    return events


def why(call: Call) -> Any:
    """Explain a case, without quoting its data unless the caller launched it."""
    if _launched(call):
        return call.perform(case_id=call.arguments["case_id"])
    return explaining.reasons(call.core, call.arguments["case_id"], discreet=True)


def draw(call: Call) -> Any:
    """Draw any workflow, but only a case in which the caller has a part."""
    what = call.arguments["workflow_or_case"]
    with call.core.reading():
        is_workflow = what in call.core.specs.current
    if not is_workflow:
        _launched(call, "workflow_or_case")
    return call.perform(workflow_or_case=call.arguments["workflow_or_case"])


def file(call: Call, *, as_participant: bool = True) -> Any:
    """Give a file that the caller sees in a variable. The refusal does not tell if it exists."""
    id = checked_text(call.arguments["id"], "a file's id")
    if not files.seen_by(call.core, id, call.caller, as_participant=as_participant):
        raise ForbiddenError(
            f"{call.caller} sees no file with the id {id!r:.80} in their own work, "
            "and may neither fetch nor attach it"
        )
    return call.perform()


def leased_file(call: Call) -> Any:
    """Give a file that is an input of an item which is leased to the caller."""
    return file(call, as_participant=False)


def anyones(call: Call) -> Any:
    """Allow the call as it is, since it concerns no one's work in particular."""
    return call.perform()
