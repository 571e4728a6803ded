"""Reads the events of all cases, in the order in which they happened."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from kgwf import views
from kgwf.case.events import event_iri, serial_of
from kgwf.case.parts import short
from kgwf.core import codec
from kgwf.core.core import Core
from kgwf.history.receipts import event_view, step_iri
from kgwf.history.replay import BrokenHistoryError, Record
from kgwf.values import Iri, decode
from kgwf.vocab import WF


@dataclass
class Events:
    events: list[views.Event]
    cursor: str  # give it as `after` to get the next ones
    more: bool  # there may be some already


codec.register(Events)


def end_of_step(serial: int) -> Iri:
    """Return the id that sorts after each event of a step, and before those of the next."""
    return event_iri(serial, 9_999_999)


def events_of_steps(
    core: Core, serials: range, types: Collection[str] = ("*",)
) -> list[views.Event]:
    """Read the events of these steps: recent ones from memory, and others from history.

    Cases that were pruned or erased leave gaps.
    """
    with core.lock:
        recent = core.subscriptions.recent(serials)

    def is_wanted(type: str) -> bool:
        return "*" in types or type in types

    if recent is None:
        return [event for event in _replayed(core, serials) if is_wanted(event.type)]
    return [
        event_view(event, sealed.case, sealed.step, core.actors.name)
        for sealed in recent
        for event in sealed.events
        if is_wanted(event.type)
    ]


def _replayed(core: Core, serials: range) -> list[views.Event]:
    receipts = (core.store.match(step_iri(serial), WF + "hash", None, None) for serial in serials)
    graphs = {str(decode(quad.graph_name)) for quads in receipts for quad in quads}
    found: list[views.Event] = []
    for id in map(short, graphs):
        try:
            for _, sealed in Record.read(core.store, id).replay(core.specs):
                serial = serial_of(sealed.events[0].id)
                if serial >= serials.stop:
                    break
                if serial in serials:
                    found += (
                        event_view(e, id, sealed.step, core.actors.name) for e in sealed.events
                    )
        except BrokenHistoryError as error:
            logging.getLogger("kgwf").warning("%s Its later events are passed over.", error)
    return sorted(found, key=lambda event: event.id)
