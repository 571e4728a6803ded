"""Tells whose work an item or a case is."""

from collections.abc import Iterable
from typing import Literal

from kgwf.case.parts import STALLED, case_id_of
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.core.lookups import select
from kgwf.services import listing, worklists
from kgwf.values import Iri, decode
from kgwf.vocab import CASE, WF


def is_for(core: Core, item_id: str, name: str) -> bool:
    """Tell whether the person holds the item, or it is offered to them."""
    with core.reading():
        case, iri = finding.locate(core, item_id, "item")
        item = finding.activity(core, case, iri)
        return item.is_item and worklists.is_for(core, case, item, core.actors.iri(name))


def is_leased_to(core: Core, item_id: str, name: str) -> bool:
    """Tell whether the item is leased to this worker, or to no one.

    In the second case the command itself refuses the lease, and says why.
    """
    with core.reading():
        case, iri = finding.locate(core, item_id, "item")
        return bool(finding.activity(core, case, iri).facts.get("worker", name) == name)


def trouble_with(core: Core, item_id: str) -> tuple[str, Literal["over", "stalled"] | None]:
    """Return the id of the item's case, and what keeps everyone from working on the item."""
    with core.reading():
        case, iri = finding.locate(core, item_id, "item")
        if (item := case.activities.get(iri)) is None:
            return case.id, "over"
        return case.id, "stalled" if item.status == STALLED else None


def case_with_key(core: Core, workflow: str, key: str) -> str | None:
    quads = core.store.match(None, WF + "launchKey", key, None)
    with core.reading():
        cases = core.sound_cases(Iri(str(decode(quad.subject))) for quad in quads)
        return next((case.id for case in cases if case.spec.name == workflow), None)


def part_in(core: Core, case_id: str, name: str) -> Literal["launched", "works"] | None:
    """Tell what part a person has in a case.

    Whoever has an item in a case, or has taken a step in it, works in it.
    """
    with core.reading():
        case = finding.find_case(core, case_id)
        who = core.actors.iri(name)
        if case.launcher == who:
            return "launched"
        has_item = worklists.has_work(core, case, who)
    return "works" if has_item or core.store.match(None, WF + "actor", who, case.iri) else None


def cases_of(core: Core, name: str) -> listing.Among:
    """Return the cases in which a person has taken a step, or has an item."""
    who = core.actors.iri(name)
    acted = (row[0] for row in select(core.store, "cases-of-actor", actor=who))
    ids = {case_id_of(iri) for iri in acted if iri.startswith(CASE)}
    with core.reading():
        return listing.cases_with_work(core, who, ids)


def launched_by(core: Core, ids: Iterable[str], name: str) -> list[str]:
    """Keep the ids of the cases that a person has launched."""
    with core.reading():
        who, cases = core.actors.iri(name), map(core.cases.peek, ids)
        return [case.id for case in cases if case and case.launcher == who]
