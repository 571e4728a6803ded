"""Checks the chain of changes, and that the facts in the store are those which it explains."""

from collections import Counter
from collections.abc import Collection, Iterator

from kgwf.knowledge import erasure, layout
from kgwf.knowledge.changes import (
    ABOUT,
    NO_HASH,
    DamagedRecordError,
    History,
    Record,
    hash_of_facts,
)
from kgwf.knowledge.facts import subject_of
from kgwf.knowledge.view import Knowledge, Source
from kgwf.store.literals import stored_forms
from kgwf.values import decode
from kgwf.vocab import CHANGE_GRAPH


def has_knowledge(source: Source) -> bool:
    """Tell whether there is any change or fact to verify."""
    return bool(History(source).count() or Knowledge(source).names())


def differences(source: Source, witnessed: Collection[str] = ()) -> Iterator[str]:
    """Say what has been altered. `witnessed` are hashes of changes that must be in the chain."""
    history, known = History(source), Knowledge(source)
    try:
        records = history.records()
    except DamagedRecordError as error:
        yield str(error)
        return
    previous, erased = NO_HASH, erasure.erased_sums(records)
    expected: Counter[str] = Counter()
    for record in records:
        if why := _fault(source, record, previous, erased.get(record.number, (0, 0))):
            yield f"change {record.number} of the knowledge graph has been altered: {why}"
            return
        previous = record.hash
        expected[record.name] += int(record.added_hash, 16) - int(record.removed_hash, 16)
    if not {record.hash for record in records}.issuperset(witnessed):
        yield "the history of the knowledge graph does not go on from that in the snapshot"
    for name in sorted({*expected, *known.names()}):
        if int(hash_of_facts(known.facts(name)), 16) != expected[name] % 2**256:
            why = _culprit(source, name, records) or "its facts are not those that its changes give"
        elif not _spellings_fit(source, name):
            why = "a fact is stored with another value than it was given"
        else:
            continue
        yield f"the knowledge graph '{name}' has been altered: {why}"


def _fault(source: Source, record: Record, previous: str, erased: tuple[int, int]) -> str | None:
    if record.previous != previous:
        return "it does not follow the change before it"
    if record.sealed() != record:
        return "its record does not give its hash"
    if record.fills:
        return None
    added, removed = History(source).listed(record)
    hashes = record.added_hash, record.removed_hash
    for facts, gone, hash in zip((added, removed), erased, hashes, strict=True):
        if f"{(int(hash_of_facts(facts), 16) + gone) % 2**256:064x}" != hash:
            return "the facts that it lists do not give its hashes"
    about = {decode(quad.object) for quad in source.match(record.iri, ABOUT, None, CHANGE_GRAPH)}
    if about != set(map(subject_of, added | removed)):
        return "it names other subjects than those of its facts"
    return None


def _culprit(source: Source, name: str, records: list[Record]) -> str | None:
    """Name an altered fact, where the changes list it."""
    history, facts = History(source), set(Knowledge(source).facts(name))
    said: dict[str, bool] = {}
    unlisted = False
    for record in (record for record in records if record.name == name):
        added, removed = history.listed(record)
        said |= dict.fromkeys(removed, False) | dict.fromkeys(added, True)
        unlisted |= bool(record.fills)
    if unlisted:
        return None
    if fact := min((fact for fact in facts if not said.get(fact)), default=None):
        return f"it has a fact that no change explains: {fact:.300}"
    if fact := min((fact for fact in said if said[fact] and fact not in facts), default=None):
        return f"it lacks a fact that no change removed: {fact:.300}"
    return None


def _spellings_fit(source: Source, name: str) -> bool:
    quads = source.scan(layout.spellings_iri(name))
    records = [(str(decode(quad.subject)), str(decode(quad.object))) for quad in quads]
    forms = stored_forms(fact for _, fact in records)
    return all(key == layout.spelling_key(forms.get(fact, fact)) for key, fact in records)
