"""Describes a case, its open items, its waits and its incidents as rows of the catalogue."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from kgwf.case.events import serial_of
from kgwf.case.parts import ENABLED, STARTED, Activity, Part, word
from kgwf.case.scopes import replaced_by_worklets
from kgwf.case.state import Case
from kgwf.runtime.evaluate.keys import family
from kgwf.runtime.step import timer_of
from kgwf.values import Iri, Value, lexical, with_tag
from kgwf.vocab import EVENT, SPEC

HELD, OFFERED = "held", "offered"
NEVER = 2**62  # when an item without a deadline is due
_OPEN = (ENABLED, STARTED)
_NUMBERS = (bool, int, Decimal)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONG_TEXT = 1_000  # a longer value is compared as it is written, since parsing it costs too much


class Shelf(NamedTuple):
    """What a group of rows has in common. A filter chooses shelves, and each has a count."""

    kind: str  # "case", "item", "wait" or "incident"
    workflow: str
    version: str
    status: str = ""
    task: str = ""
    path: str = ""  # without the numbers of instances
    audience: str = ""  # of an item, as in its `wf:listed`
    code: str = ""  # of an incident
    basis: str = ""  # HELD or OFFERED, where the audience alone says whom an item is for


class PartRow(NamedTuple):
    """An open item, a wait or an incident."""

    id: Iri
    shelf: Shelf
    rank: int  # minus the priority
    since: str
    due: int


def digest(text: str) -> int:
    hashed = blake2b(text.encode(errors="surrogatepass"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def number_of(case: Case) -> int:
    """Return the serial number of the step that launched the case."""
    return serial_of(case.root.facts["since"])


def case_shelf(case: Case) -> Shelf:
    return Shelf("case", case.spec.name, case.spec.version, word(case.status))


def part_rows(case: Case, among: Iterable[Iri] | None = None) -> Iterator[PartRow]:
    """Yield the rows of the case's items, waits and incidents, or of those `among` some parts."""
    for id in (*case.activities, *case.incidents) if among is None else among:
        if incident := case.incidents.get(id):
            yield _incident_row(case, incident)
        elif (activity := case.activities.get(id)) and activity.status in _OPEN:
            if activity.is_item:
                yield _item_row(case, activity)
            elif _is_wait(activity):
                yield _wait_row(case, activity)


def listed_items(case: Case) -> list[Activity]:
    """Return the case's open items that are not suspended, in the order "priority"."""
    listed = [
        item
        for item in case.activities.values()
        if "listed" in item.facts and item.is_item and item.status in _OPEN
    ]
    if len(listed) > 1:
        listed.sort(key=lambda item: (_rank(item), _since(item)))
    return listed


def _item_row(case: Case, item: Activity) -> PartRow:
    heading = item.facts.get("listed")
    status = word(item.status) if heading else "suspended"
    audience = heading.partition(" ")[2] if heading else ""
    spec, due = case.spec, deadline_of(item)
    place = item.task.name, _path(item)
    basis = _basis(case, item, audience) if heading else ""
    shelf = Shelf("item", spec.name, spec.version, status, *place, audience, "", basis)
    return PartRow(item.id, shelf, _rank(item), _since(item), microseconds(due) if due else NEVER)


def _rank(item: Activity) -> int:
    return max(-NEVER, min(NEVER, -item.priority))


def _basis(case: Case, item: Activity, audience: str) -> str:
    if "holder" in item.facts:
        return HELD
    if item.scope is not case.root and replaced_by_worklets(case, item):
        return ""
    if rules := item.task.staffing:
        if rules.eligible or rules.not_by or rules.same_as or rules.not_by_launcher:
            return ""
        if rules.computes and (rules.needs or audience.startswith(SPEC)):
            return ""
    return OFFERED


def _is_wait(activity: Activity) -> bool:
    """Whether it is a routing task that holds its case up. An optional one only listens."""
    if activity.kind != "routing":
        return False
    task = activity.task
    return bool(task.awaits or task.until or task.timer) and not task.optional


def _wait_row(case: Case, wait: Activity) -> PartRow:
    shelf = Shelf("wait", case.spec.name, case.spec.version, "", wait.task.name, _path(wait))
    return PartRow(wait.id, shelf, 0, _since(wait), NEVER)


def _incident_row(case: Case, incident: Part) -> PartRow:
    on, spec, code = incident.parent, case.spec, incident.facts.get("errorCode", "")
    task = "" if on is case.root else on.task.name
    shelf = Shelf("incident", spec.name, spec.version, "", task, _path(on), "", code)
    return PartRow(incident.id, shelf, 0, _since(incident), NEVER)


def _since(part: Part) -> str:
    return str(part.facts["since"])[len(EVENT) :]


def _path(activity: Activity) -> str:
    if "[" not in activity.path:
        return activity.path
    around = _path(activity.scope)
    return f"{around}/{activity.task.name}" if around else activity.task.name


def deadline_of(item: Activity) -> datetime | None:
    timed = item.parent if "index" in item.facts else item
    timer = timer_of(timed, "expiry") if timed.attached else None
    if item.task.attempt_timeout and item.attached:
        timers = filter(None, (timer, timer_of(item, "attempt")))
        timer = min(timers, key=lambda each: each.facts["deadline"], default=None)
    return timer.facts["deadline"] if timer else None


def key_term(key: str) -> int:
    return digest(f"key\n{key}")


def launcher_term(launcher: Iri) -> int:
    return digest(f"launcher\n{launcher}")


def terms_of(case: Case) -> set[int]:
    """Return the terms by which a case is found: hashes of its key, launcher and values."""
    terms = {term for pair in case.root.data.items() for term in value_terms(*pair)}
    if key := case.root.facts.get("launchKey"):
        terms.add(key_term(key))
    if case.launcher:
        terms.add(launcher_term(case.launcher))
    return terms


def value_terms(name: str, value: Value) -> set[int]:
    """Return the terms of a variable's value. Equal values, such as 5 and 5.0, have the same."""
    if isinstance(value, str):
        return {digest(f"text\n{name}\n{text}") for text in {str(value), with_tag(value)}}
    return {(_number_term if type(value) in _NUMBERS else _value_term)(name, value)}


def _value_term(name: str, value: Value) -> int:
    return _typed_term("truth" if type(value) is bool else "value", name, lexical(value))


# Each time that a case is written, it has mostly the values of the last time.
_number_term = lru_cache(4096, typed=True)(_value_term)


def sought_terms(name: str, value: Value) -> set[int]:
    """Return the terms that fit a value in a filter. Text also fits the values that it spells."""
    if not isinstance(value, str):
        return value_terms(name, value)
    spelt = {_typed_term(kind, name, str(value)) for kind in ("truth", "value")}
    return {digest(f"text\n{name}\n{with_tag(value)}"), *spelt}


def _typed_term(kind: str, name: str, text: str) -> int:
    common = text if len(text) > _LONG_TEXT else family("\n" + text)
    return digest(f"{kind}\n{name}\n{common}")
