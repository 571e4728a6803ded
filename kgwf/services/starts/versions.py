"""Hands the starts of a workflow over from one version to the next."""

import logging
from datetime import datetime

from kgwf.core.core import Transaction
from kgwf.core.records import Facts
from kgwf.model import Spec, Start
from kgwf.services.starts import due, rows, schedules, triggers
from kgwf.spec import cycles
from kgwf.spec.schedules import KINDS, following
from kgwf.vocab import START_GRAPH


def hand_over(transaction: Transaction, spec: Spec) -> None:
    """Make a version's starts the current ones. Call it before the version becomes current.

    A start that both versions have keeps its position. Launches that are queued stay so.
    """
    core, records, now = transaction.core, transaction.records, transaction.now
    had = spec.name in core.specs.current and records.having(START_GRAPH, "startKind")
    own = had and set(had) & records.having(START_GRAPH, "workflowName", spec.name)
    old = core.specs.named(spec.name) if own else None
    if old and old.version == spec.version:
        return
    new = {triggers.record_of(spec, start): start for start in spec.starts}
    launched: set[str] = set()
    begins = now
    for start in old.starts if old else ():
        assert old is not None
        iri = triggers.record_of(old, start)
        if start.kind == "select":
            launched |= rows.forget(transaction, iri)
        elif start.kind in KINDS and iri not in new:
            if any(each.kind in KINDS for each in spec.starts):  # a time that is due is not lost
                schedules.queue(transaction, old, start, min(core.runs, default=now), most=None)
            begins = max(begins, records.get(START_GRAPH, iri).get("lastLaunch", now))
        if iri not in new or start.kind == "select":
            # A date that has launched its case stays spent, should a later version have it again.
            spent = records.get(START_GRAPH, iri).get("lastLaunch") if start.kind == "at" else None
            records.put(START_GRAPH, iri, {"lastLaunch": spent} if spent else {})
    for iri, start in new.items():
        if "startKind" in (earlier := records.get(START_GRAPH, iri)):
            continue
        facts: Facts = {"workflowName": spec.name, "startKind": start.kind, "startText": start.text}
        if start.kind in KINDS:
            facts |= earlier or _first_time(spec, start, begins)
        records.put(START_GRAPH, iri, facts)
        if start.kind == "select":
            rows.begin(transaction, spec, start, launched)
    if new:
        due.follow(transaction)


def _first_time(spec: Spec, start: Start, begins: datetime) -> Facts:
    first = following(start, begins, begins)
    if start.kind == "at" and start.catch_up:
        first = cycles.moment(start.text, start.time_zone)
    if first is None:
        logging.getLogger("kgwf").warning(
            "'%s' is not launched for %s, which has passed; launch it by hand, or give it a later "
            "time",
            spec.name,
            start.text,
        )
    return {"nextLaunch": first, "countsFrom": begins if start.kind == "cycle" else None}
