"""Operations that read, verify and export history."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from datetime import datetime
from functools import cache
from os import PathLike
from typing import Literal

from kgwf import views
from kgwf.case.events import Event
from kgwf.case.parts import short
from kgwf.core.core import Core
from kgwf.core.finding import find_history
from kgwf.errors import DataError
from kgwf.history.progress import counted
from kgwf.history.receipts import event_view, receipt
from kgwf.history.removals import removals
from kgwf.history.replay import BrokenHistoryError, Record, by_subject
from kgwf.history.snapshots import Snapshots
from kgwf.history.verification import departure, excuse, verify_case, verify_files, verify_spec
from kgwf.history.views import Proof, Removal
from kgwf.knowledge import verification
from kgwf.services import knowledge_history, replaying
from kgwf.services.removing import stored_steps
from kgwf.store.files import write_file
from kgwf.text import suggest
from kgwf.values import Iri, decode
from kgwf.vocab import CASE, LABEL_GRAPH, SPEC, WF

Format = Literal["xes", "ocel", "nquads", "prov"]


def history(
    core: Core, case_id: str, *, first: int = 1, last: int | None = None
) -> list[views.Event]:
    """List a case's events, oldest first. From a break in its chain on, they are `unverified`.

    With `first` or `last`, it lists only the events of the steps from the one to the other.
    """
    if any(type(step) is not int or step < 1 for step in (first, 1 if last is None else last)):
        raise DataError("`first` and `last` are numbers of steps, which are counted from 1")
    if first > 1 and (stretch := replaying.from_checkpoint(core, case_id, first, last)):
        case, steps = stretch
        found = [event_view(e, case.id, s.step, core.actors.name) for s in steps for e in s.events]
    else:
        found = _replayed(core, case_id)
    return [event for event in found if first <= event.step <= (last or event.step)]


def _replayed(core: Core, case_id: str) -> list[views.Event]:
    record = find_history(core, case_id)
    found: list[views.Event] = []
    try:
        for _, sealed in replaying.from_launch(core, record):
            found += (
                event_view(e, record.id, sealed.step, core.actors.name) for e in sealed.events
            )
    except BrokenHistoryError as error:
        logging.getLogger("kgwf").warning("%s From there on, events are shown as found.", error)
        for step, (_, events) in enumerate(record.steps(leniently=True), 1):
            for event in events if step >= error.step else ():
                # a stored fact may have the wrong type
                with suppress(AttributeError, TypeError, ValueError):
                    found += _as_found(core, record, step, event)
    return found


def _as_found(core: Core, record: Record, step: int, event: Event) -> list[views.Event]:
    view = event_view(event, record.id, step, core.actors.name)
    view.details["unverified"] = True
    task = event.facts.get("router") or dict(record.said.get(event.subject, ())).get(WF + "task")
    if isinstance(task, Iri):
        names = core.store.match(task, WF + "name", None, LABEL_GRAPH)
        view.task = str(decode(names[0].object) if names else task)
    return [view] if isinstance(view.at, datetime) else []


def receipts(core: Core, case_id: str) -> list[views.Receipt]:
    """List the receipts of a case's commands, oldest first."""
    steps = find_history(core, case_id).replay(core.specs)
    return [receipt(sealed, core.actors.name) for _, sealed in steps]


def verify(core: Core, against: str | None = None) -> views.Verification:
    """Recompute every receipt chain, and replay each case's events against its stored state.

    `against` a snapshot, also check that each of its cases is still there, and has only gone on.
    """
    repository = Snapshots(core.snapshots)
    snapshot = None if against is None else repository.find(against)
    heads = repository.heads(snapshot.id) if snapshot else {}
    cases = steps = 0
    differences: list[views.Difference] = []
    removed: list[Removal] = []
    problem = cache(core.files.problem)
    for graph in core.store.graphs(SPEC):
        if changed := verify_spec(short(graph), core.store.match(None, None, None, graph)):
            differences.append(changed)
    witnessed = repository.change_hashes(snapshot.id) if snapshot else ()
    if witnessed or verification.has_knowledge(core.store):
        with knowledge_history.copied(core.store) as copy:
            altered = verification.differences(copy, witnessed)
            differences += (views.Difference("", None, why) for why in altered)
    for id in counted(sorted({*map(short, core.store.graphs(CASE)), *heads})):
        quads = core.store.match(None, None, None, CASE + id)
        difference = None
        if quads:  # a case without quads has been removed, perhaps only just
            held, difference = verify_case(id, quads, core.specs)
            cases, steps = cases + 1, steps + held
            lost = verify_files(id, quads, problem)
            if lost and stored_steps(core, id) is not None:  # else they have just gone with it
                differences += lost
        if id in heads and not difference:
            receipts = by_subject(q for q in quads if q.predicate.value == WF + "hash")
            difference = departure(id, heads[id], Record(id, receipts).hashes())
            if difference and (marker := excuse(heads[id], removals(core.store, id))):
                removed.append(marker)
                continue
        differences += [difference] if difference else []
    if snapshot:
        return Proof(not differences, cases, steps, differences, snapshot, removed)
    return views.Verification(not differences, cases, steps, differences)


def export(core: Core, format: Format, path: str | PathLike[str]) -> None:
    """Write the history to a file, which is replaced only once all of it is there."""
    with closing(export_chunks(core, format)) as chunks:
        write_file(path, chunks)


def export_chunks(core: Core, format: Format) -> Generator[str, None, None]:
    """Give the history as pieces of text: as xes, ocel or prov; or the whole store as nquads."""
    from kgwf.formats.logs import ocel, xes
    from kgwf.services.exporting import nquads, prov, traces

    writers: dict[str, Callable[[], Iterator[str]]] = {
        "xes": lambda: xes.write(traces(core)),
        "ocel": lambda: ocel.write(traces(core)),
        "nquads": lambda: nquads(core),
        "prov": lambda: prov(core),
    }
    if not isinstance(format, str) or format not in writers:
        hint = suggest(str(format), writers) or f" Use one of {', '.join(writers)}."
        raise DataError(f"there is no export format {format!r:.60}.{hint}")

    def chunks() -> Generator[str, None, None]:
        yield from writers[format]()

    return chunks()
