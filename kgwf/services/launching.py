"""Launches one case, or finds the case that its key has launched before."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from kgwf import views
from kgwf.case import scopes
from kgwf.case.events import Writes, read_event
from kgwf.case.state import Case
from kgwf.core.checks import checked_text, in_utc, later
from kgwf.core.core import Core
from kgwf.core.viewing import case_view
from kgwf.errors import ConflictError, DataError
from kgwf.history.replay import by_subject
from kgwf.model import Spec
from kgwf.names import EventFacts
from kgwf.runtime.commands import cases as decide
from kgwf.services import screening
from kgwf.values import Iri, Json, Value, encode


def launch_case(
    core: Core,
    workflow: str,
    data: Mapping[str, Any] | None,
    screened: tuple[Spec, Writes] | None,
    who: Iri | None,
    key: str | None = None,
    at: datetime | None = None,
    after: timedelta | None = None,
    origin: EventFacts | None = None,
) -> views.Case:
    with core.transaction() as transaction:
        spec = core.specs.named(workflow)
        if key is None:
            id = os.urandom(8).hex()
        else:
            key = checked_text(key, "a launch key")
            id = screening.keyed_id(spec, key)
            if known := core.case(id):
                return _launched_before(core, known, data, key)
        values = screened[1] if screened and screened[0] is spec else decide.launch_data(spec, data)
        cap = core.max_open_cases
        if cap is not None and len(core.indexes.find("open")) >= cap:
            raise ConflictError(
                f"{cap:,} cases are open, which is the cap; try again when one ends"
            )
        when = None if at is None else in_utc(at, "`at`")
        when = when if after is None else later(transaction.now, after, "`after`")
        case = Case(id, spec, core.specs)
        transaction.step(
            case, lambda step: decide.launch(step, values, key, when, origin or {}), who
        )
        transaction.conclude()
        return case_view(case)


def _launched_before(
    core: Core, case: Case, data: Mapping[str, Any] | None, key: str
) -> views.Case:
    first = case.root.facts["since"]
    pending = core.open_transaction.sealed if core.open_transaction else []
    event = next((step.events[0] for step in pending if step.events[0].id == first), None)
    if event is None:
        said = by_subject(core.store.match(first, None, None, case.iri))
        event = read_event(first, said[first], {})
    spec = core.specs(event.facts["version"])
    before = scopes.defaults(spec.root.variables)
    added = (name for start in spec.starts for name in (start.into, start.payload))
    marked = dict.fromkeys(filter(None, added))  # no one gave these
    try:
        given = {**decide.launch_data(spec, data), **marked}
        same = _terms(before, given) == _terms(before, {**event.given, **marked})
    except DataError:
        same = False
    if not same or case.root.facts.get("launchKey") != key:
        raise ConflictError(
            f"the key '{key}' has launched case {case.id} with other data. "
            "Give the same data to get that case, or another key for a new one."
        )
    return case_view(case)


def _terms(defaults: Writes, given: Writes) -> dict[str, object]:
    def comparable(value: Value) -> object:
        return value.parse() if isinstance(value, Json) else encode(value)

    return {name: comparable(v) for name, v in {**defaults, **given}.items() if v is not None}
