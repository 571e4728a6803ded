"""Between an actor's name, which the API uses, and the IRI that history has."""

from urllib.parse import unquote

from kgwf.core.texts import checked_text
from kgwf.store import Delta, Store
from kgwf.values import Iri, decode, encode
from kgwf.vocab import ACTOR, ACTOR_GRAPH, WF, segment


class Actors:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.stored: set[Iri] = set()  # those whose names are known to be in the store

    def iri(self, name: str) -> Iri:
        return Iri(ACTOR + segment(checked_text(name, "an actor's name")))

    def name(self, iri: Iri) -> str:
        if iri.startswith(ACTOR):
            return unquote(iri.removeprefix(ACTOR))
        names = self._store.match(iri, WF + "name", None, None)
        return str(decode(names[0].object)) if names else iri

    def introduce(self, iri: Iri) -> Delta:
        """The name stands once in the store, as the union of graphs would repeat it otherwise."""
        line = f"<{iri}> <{WF}name> {encode(self.name(iri))}"
        return Delta(ACTOR_GRAPH, [line] if iri.startswith(ACTOR) else [], exact=False)
