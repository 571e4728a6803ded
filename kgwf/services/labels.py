"""Names the things of the knowledge graph in a reader's language, and finds them by name."""

import threading
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nsmallest
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, Quad

from kgwf.core.core import Core
from kgwf.knowledge import layout
from kgwf.knowledge.changes import History
from kgwf.knowledge.facts import subject_of
from kgwf.store import Store
from kgwf.values import Iri
from kgwf.vocab import ACTOR, KNOWLEDGE, RDF, RDFS, SHARED, WF

_SKOS = "http://www.w3.org/2004/02/skos/core#"
# The properties that name a thing, the best first.
_NAMES = (
    _SKOS + "prefLabel",
    RDFS + "label",
    "https://schema.org/name",
    "http://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
    "http://purl.org/dc/terms/title",
    WF + "name",
)
_SYNONYMS = (_SKOS + "altLabel", _SKOS + "hiddenLabel")
_FEW = 2_000  # changed facts; with more, it is quicker to read all names again


def in_language(texts: Mapping[str, str], languages: Sequence[str]) -> str | None:
    """Choose among texts by language tag: the reader's, else none, else English, else the first."""
    for wanted in (*languages, "", "en"):
        if wanted in texts:
            return texts[wanted]
        base = wanted.partition("-")[0]
        if kindred := [tag for tag in texts if tag.partition("-")[0] == base]:
            return texts[min(kindred)]
    return texts[min(texts)] if texts else None


def label(core: Core, iri: str, languages: Sequence[str]) -> str | None:
    """Return what the knowledge graph calls a thing, or an actor's name, if there is one."""
    texts: dict[str, str] = {}
    for name in _NAMES:
        for text in _texts(core.store, iri, name):
            texts.setdefault(text.language or "", text.value)
    if not texts and iri.startswith(ACTOR):
        return core.actors.name(Iri(iri))
    return in_language(texts, languages)


class Found(NamedTuple):
    things: list[Iri]
    total: int


class Finder:
    """Searches things by their names, which it keeps in memory and in step with the knowledge."""

    def __init__(self, core: Core) -> None:
        self._store = core.store
        self._changes = 0  # of the knowledge, as many as it has taken in
        self._last = ""  # the hash of the last of those
        self._names: dict[str, str] | None = None  # by IRI: folded, each between line breaks
        self._members: dict[str, set[str]] = {}  # by class, without those of its subclasses
        self._lock = threading.Lock()

    def find(self, kind: str | None, text: str, most: int) -> Found:
        """Find the members of a class, or any things, whose names have each word of the text.

        First come those with the text as a whole name, then as a name's start, then as words.
        """
        words = folded(text).split()
        with self._lock:
            names = self._caught_up()
            among = names.keys() if kind is None else self._members_of(kind)
            found = [(names.get(iri) or _joined([iri]), iri) for iri in among]
            by_iri = [("", text.strip())] if text.strip() in among else []
        for word in words:
            found = [entry for entry in found if word in entry[0]]
        found, phrase = found or by_iri, " ".join(words)
        fits = (f"\n {phrase} \n", f"\n {phrase}", f" {phrase} ") if words else ()
        best = nsmallest(most, found, key=lambda e: ([fit not in e[0] for fit in fits], e))
        return Found([Iri(iri) for _, iri in best], len(found))

    def _caught_up(self) -> dict[str, str]:
        history = History(self._store)
        count = history.count()
        changed = None if self._names is None else self._changed(history, count)
        if self._names is None or changed is None:
            texts: dict[str, list[str]] = defaultdict(list)
            for name in (*_NAMES, *_SYNONYMS):
                for thing, text in self._pairs(f"?a <{name}> ?b FILTER isLiteral(?b)"):
                    texts[thing.value].append(text.value)
            self._names, self._members = {iri: _joined(t) for iri, t in texts.items()}, {}
        for iri in changed or ():
            self._names.pop(iri, None)
            if said := [
                t.value for n in (*_NAMES, *_SYNONYMS) for t in _texts(self._store, iri, n)
            ]:
                self._names[iri] = _joined(said)
            for kind, members in self._members.items():
                members.discard(iri)
                members.update(_subjects(self._store, iri, RDF + "type", kind))
        self._changes, self._last = count, history.record(count).hash if count else ""
        return self._names

    def _changed(self, history: History, count: int) -> set[str] | None:
        """Give the subjects of the changes not yet taken in, or None if all must be read again."""
        taken = self._changes
        if taken > count or (taken and history.record(taken).hash != self._last):
            return None  # the database of a shared journal has lost commits
        facts: set[str] = set()
        for record in map(history.record, range(self._changes + 1, count + 1)):
            if record.fills or record.erases or len(facts) + record.added + record.removed > _FEW:
                return None
            facts.update(*history.listed(record))
        return {subject_of(fact) for fact in facts}

    def _members_of(self, kind: str) -> set[str]:
        kinds = [kind]
        for each in kinds:  # the list grows during the loop
            kinds += _subjects(self._store, None, RDFS + "subClassOf", each) - {*kinds}
            if each not in self._members:
                rows = self._pairs(f"?a a {NamedNode(each)}")
                self._members[each] = {thing.value for thing, _ in rows}
        return set[str]().union(*(self._members[each] for each in kinds))

    def _pairs(self, pattern: str) -> list[tuple[Any, ...]]:
        graphs = [*self._store.graphs(KNOWLEDGE), *self._store.graphs(SHARED)]
        query = f"SELECT ?a ?b {{ {pattern} FILTER isIRI(?a) }}"
        return self._store.query(query, default_graphs=graphs).rows if graphs else []


def _is_knowledge(quad: Quad) -> bool:
    return bool(layout.names_of(str(quad.graph_name)[1:-1]))


def _texts(store: Store, iri: str, predicate: str) -> list[Literal]:
    quads = filter(_is_knowledge, store.match(iri, predicate, None, None))
    return sorted((quad.object for quad in quads if isinstance(quad.object, Literal)), key=str)


def _subjects(store: Store, subject: str | None, predicate: str, value: str) -> set[str]:
    quads = filter(_is_knowledge, store.match(subject, predicate, Iri(value), None))
    return {quad.subject.value for quad in quads if isinstance(quad.subject, NamedNode)}


def _joined(names: list[str]) -> str:
    return "".join(f"\n {' '.join(folded(name).split())} " for name in names) + "\n"


def folded(text: str) -> str:
    """Drop case and accents, so that "muller" finds "Müller"."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text.casefold())
    return "".join(part for part in parts if not unicodedata.combining(part))
