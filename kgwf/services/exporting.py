"""Writes history for other tools. Each format is written as it is read, a case at a time."""

import logging
import tempfile
from collections.abc import Iterator

from kgwf.case.parts import short, word
from kgwf.core.core import Core
from kgwf.expressions.vetting import bind
from kgwf.formats import results
from kgwf.formats.logs.traces import Trace
from kgwf.history import library
from kgwf.history.progress import counted
from kgwf.history.receipts import event_view
from kgwf.history.replay import BrokenHistoryError, Record
from kgwf.knowledge import archive
from kgwf.services.knowledge_history import copied
from kgwf.values import Iri
from kgwf.vocab import CASE, CHANGE_GRAPH

MEDIA_TYPES = {
    "xes": "application/xml",
    "ocel": "application/json",
    "nquads": "application/n-quads",
    "prov": "application/n-triples",
}


def traces(core: Core) -> Iterator[Trace]:
    for graph in counted(core.store.graphs(CASE)):
        trace = Trace(short(graph))
        try:
            for case, sealed in Record.read(core.store, trace.case).replay(core.specs):
                for event in sealed.events:
                    view = event_view(event, case.id, sealed.step, core.actors.name)
                    trace.note_event(view, {**event.given, **event.set})
                trace.note_data(case.updated_at, case.root.data)
                trace.facts = {"workflow": case.spec.name, "version": case.spec.version}
                trace.facts["status"] = word(case.status)
                if key := case.root.facts.get("launchKey"):
                    trace.facts["key"] = key
        except BrokenHistoryError as error:
            logging.getLogger("kgwf").warning("%s The export has only the steps before.", error)
        if trace.facts:
            yield trace


def prov(core: Core) -> Iterator[str]:
    text = library.text_of("prov")
    for graph in counted(core.store.graphs(CASE)):
        yield results.render(core.store.query(bind(text, {"case": Iri(graph)})), "ntriples")
    yield results.render(core.store.query(bind(text, {"case": Iri(CHANGE_GRAPH)})), "ntriples")


def nquads(core: Core) -> Iterator[str]:
    """Yield the store as N-Quads, from a copy, so that it shows one moment and can be loaded."""
    with copied(core.store) as copy:
        for graph in counted(sorted(archive.plain_graphs(copy.graphs()))):
            # Whole graphs, since Oxigraph's cursor must stay on the thread that made it.
            with tempfile.SpooledTemporaryFile(2**22) as spool:
                for lines in archive.plain_lines(copy, graph):
                    spool.write(b"".join(lines))
                spool.seek(0)
                while lines := spool.readlines(2**20):
                    yield b"".join(lines).decode()
