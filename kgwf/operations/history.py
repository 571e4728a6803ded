"""Reading history, and checking it."""

from collections.abc import Iterator

from kgwf import views
from kgwf.core.core import Core
from kgwf.core.finding import full_id
from kgwf.history.receipts import Sealed, event_view, receipt
from kgwf.history.replay import Record, by_subject
from kgwf.history.verification import verify_case
from kgwf.runtime.parts import short
from kgwf.vocab import CASE


def _replayed(core: Core, case_id: str) -> Iterator[Sealed]:
    with core.reading():
        id = full_id(core, case_id, "case")
    record = Record(id, by_subject(core.store.match(None, None, None, CASE + id)))
    return (sealed for _, sealed in record.replay(core.specs))


def history(core: Core, case_id: str) -> list[views.Event]:
    """List a case's events, oldest first."""
    return [
        event_view(event, sealed.case, sealed.step, core.actors.name)
        for sealed in _replayed(core, case_id)
        for event in sealed.events
    ]


def receipts(core: Core, case_id: str) -> list[views.Receipt]:
    """List the receipts of a case's commands, oldest first."""
    return [receipt(sealed, core.actors.name) for sealed in _replayed(core, case_id)]


def verify(core: Core) -> views.Verification:
    """Recompute every receipt chain, and replay each case's events against its stored state."""
    graphs = core.store.graphs(CASE)
    steps, differences = 0, []
    for graph in graphs:
        quads = core.store.match(None, None, None, graph)
        held, difference = verify_case(short(graph), quads, core.specs)
        steps += held
        differences += [difference] if difference else []
    return views.Verification(not differences, len(graphs), steps, differences)
