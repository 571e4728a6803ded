"""Keeps a record for each start of the current versions, so that none has to be compiled."""

from collections.abc import Iterator
from hashlib import sha256

from kgwf import views
from kgwf.core.core import Transaction
from kgwf.model import Spec, Start
from kgwf.names import LaunchedOn
from kgwf.services.starts.launches import LAUNCH, is_paused
from kgwf.spec.schedules import KINDS
from kgwf.vocab import START_GRAPH


def record_of(spec: Spec, start: Start) -> str:
    """Name a start by what it says, so that it keeps its position from version to version."""
    prefixes = sorted(start.select.prefixes) if start.select else ()
    said = [spec.name, start.kind, start.text, start.time_zone, *map(spec.prefixes.get, prefixes)]
    return LAUNCH + sha256(ascii(said).encode()).hexdigest()[:28]


def current(
    transaction: Transaction, kind: LaunchedOn, text: str | None = None
) -> Iterator[tuple[Spec, Start, str]]:
    """Yield the current starts of a kind, each with its version and the IRI of its record."""
    fact, value = ("startKind", kind) if text is None else ("startText", text)
    records = transaction.records.find(START_GRAPH, fact, value)
    for name in sorted({facts["workflowName"] for facts in records.values()}):
        spec = transaction.core.specs.named(name)
        for start in spec.starts:
            if start.kind == kind and text in (None, start.text):
                yield spec, start, record_of(spec, start)


def start_views(transaction: Transaction, spec: Spec, current: bool) -> list[views.Start]:
    """Describe a version's starts. Only those of the current one have a next time."""
    paused = current and bool(spec.starts) and is_paused(transaction, spec.name)
    found = []
    for start in spec.starts:
        facts = transaction.records.get(START_GRAPH, record_of(spec, start))
        zone = start.time_zone if start.kind in KINDS else None
        due = facts.get("nextLaunch") if current and not paused else None
        found.append(views.Start(start.kind, start.text, zone, start.catch_up, due, paused))
    return found
