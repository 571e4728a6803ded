"""SPARQL over everything in the store."""

from typing import Any

from kgwf import resources
from kgwf.core.core import Core
from kgwf.errors import NotFoundError, QueryError
from kgwf.expressions.vetting import vet_query
from kgwf.formats import results
from kgwf.net.firing import stored_query
from kgwf.store import Result
from kgwf.text import suggest


def _names() -> list[str]:
    return sorted(["enabled", *(file.stem for file in (resources.ROOT / "queries").glob("*.rq"))])


def _answer(core: Core, query: str) -> Result:
    if not isinstance(query, str):
        raise QueryError(f"a query is a text, not {query!r:.60}")
    name = query.strip()
    if name == "enabled":
        query = stored_query()
    elif name in _names():
        query = resources.read(f"queries/{name}.rq")
    elif name.replace("-", "_").isidentifier():
        hint = suggest(name, _names()) or f" The named ones: {', '.join(_names())}."
        raise NotFoundError(f"no query is named '{name}'.{hint}")
    vet_query(query)
    return core.store.query(query)


def query(core: Core, query: str) -> Any:
    """Answer a SPARQL query, or a named one: a list of dicts of Python values; for ASK a bool."""
    return results.rows(_answer(core, query))


def query_text(core: Core, query: str, format: str = "json") -> str:
    """Answer a query in a standard format: json, xml, csv, tsv, turtle or ntriples."""
    return results.render(_answer(core, query), format)
