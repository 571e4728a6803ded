"""Vets a query, and binds the values of its parameters."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any

from pyoxigraph import Literal, NamedNode

from kgwf.case.parts import plain_id
from kgwf.core.finding import only_one, with_key
from kgwf.core.lookups import select
from kgwf.errors import DataError, NotFoundError, QueryError
from kgwf.expressions.vetting import bind, vet_query
from kgwf.history import library
from kgwf.history.views import Parameter
from kgwf.store import Store
from kgwf.store.lexer import scan
from kgwf.text import brief, suggest
from kgwf.values import Iri, decode, from_rdflib
from kgwf.values.datatypes import TYPE_IRIS, canonical, coerce, from_text
from kgwf.values.user_input import read_day
from kgwf.vocab import CASE, ENGINE_GRAPH, LABEL_GRAPH, WF, as_stored

# No bound value can look like this, as its line breaks are escaped.
_NO_CASES = "VALUES ?case {\n}"
# How the named queries with `since` begin, and how they begin when they are given their cases.
_OPENINGS = {
    (
        "GRAPH <urn:kgwf:labels> { ?definition wf:name ?workflow }\n"
        "  LATERAL { ?case wf:workflow ?definition }"
    ): (
        "LATERAL { GRAPH ?case { ?case wf:workflow ?definition } }\n"
        "GRAPH <urn:kgwf:labels> { ?definition wf:name ?workflow }"
    ),
    "?opened a wf:IncidentOpened .": "LATERAL { GRAPH ?case { ?opened a wf:IncidentOpened } }",
}


def final_text(
    store: Store,
    now: datetime,
    query: str,
    parameters: Mapping[str, Any] | None = None,
    cases_since: Callable[[datetime], Collection[str] | None] | None = None,
) -> str:
    """Return the vetted text of a query or a named query, with its parameters bound.

    The text can run on any copy of the store. With `cases_since`, which gives the ids of the cases
    with a step since a time, a named query reads only those, and so suits no later copy.
    """
    text = vetted(query)
    if parameters is not None and not isinstance(parameters, Mapping):
        raise DataError(f"parameters are a mapping of names to values, not {parameters!r:.60}")
    given = {str(name).lstrip("?$"): value for name, value in (parameters or {}).items()}
    declared = {parameter.name: parameter for parameter in library.parameters_of(text)}
    if not (given or declared):
        return bind(text, {})
    known = set(declared) or {token.text[1:] for token in scan(text) if token.kind == "variable"}
    values: dict[str, Any] = {}
    problems: dict[str, str] = {}
    for name in given.keys() - known:
        hint = suggest(name, known) or f" It has: {', '.join(sorted(known)) or 'none'}."
        problems[name] = f"the query has no such parameter.{hint}"
    for name in known:
        try:
            if (value := _value(store, now, declared.get(name), given.get(name))) is not None:
                values[name] = Iri(as_stored(value)) if type(value) is Iri else value
        except ValueError as error:
            problems[name] = str(error)
    if problems:
        lines = (f"parameter {brief(name)}: {problems[name]}" for name in sorted(problems))
        raise DataError("\n".join(lines), problems)
    bound = bind(text, values)
    vet_query(bound)
    if cases_since and text is not query and isinstance(since := values.get("since"), datetime):
        opening = next((each for each in _OPENINGS if each in text), None)
        if opening and (ids := cases_since(since)) is not None:
            narrow = bind(text.replace(opening, f"{_NO_CASES} {_OPENINGS[opening]}"), values)
            cases = " ".join(f"<{CASE}{id}>" for id in ids)
            return narrow.replace(_NO_CASES, f"VALUES ?case {{ {cases} }}")
    return bound


def vetted(query: str) -> str:
    if not isinstance(query, str):
        raise QueryError(f"a query is a text, not {query!r:.60}")
    text = library.text_of(query)
    if text is query:  # the named ones are vetted with their parameters, or by the tests
        vet_query(text)
    return text


def _value(store: Store, now: datetime, parameter: Parameter | None, given: Any) -> Any:
    if from_rdflib.is_term(given):
        given = from_rdflib.term(given)
    if isinstance(given, Literal) and parameter is None:
        return given  # as it is, since the graph may hold datatypes that no variable has
    if isinstance(given, Literal | NamedNode):
        given = canonical(given)
    if parameter is None:
        return None if given is None else canonical(given)
    if given is None or (given == "" and parameter.type != "string"):
        if parameter.required:
            remedy = f"Give it in `parameters`, or with --set {parameter.name}=…"
            raise ValueError(
                " ".join(filter(None, ["it is required.", parameter.description, remedy]))
            )
        if (given := parameter.default) is None:
            return None
    if parameter.type == "case":
        return _case(store, given)
    if parameter.type == "workflow":
        return _workflow(store, given)
    if parameter.type == "task":
        return _task(store, given)
    if parameter.type == "dateTime":
        given = now if given == "now" else _midnight(given)
    type = TYPE_IRIS[parameter.type]
    return from_text(given, type) if isinstance(given, str) else coerce(given, type)


def _midnight(given: Any) -> Any:
    """Turn a bare day into the time of its beginning, and leave anything else as it is."""
    day = read_day(str(given))
    return f"{day}T00:00:00Z" if day else given


def _case(store: Store, given: Any) -> Iri:
    """Find a case's IRI by its id, its launch key, or the beginning of its id.

    It does not use `full_id`, which reads the engine's caches, as this may be a snapshot.
    """
    id = plain_id(given)
    if store.match(CASE + id, WF + "head", None, CASE + id):
        return Iri(CASE + id)
    if keyed := with_key(store, given):
        return Iri(CASE + only_one(keyed, given))
    found = select(store, "case-by-prefix", prefix=id) if id.isascii() and id.isalnum() else []
    if len(found) > 1:
        raise NotFoundError(f"several ids begin with {id}; give more")
    if not found:
        raise NotFoundError(f"no case has the id {given!r:.80}; `cases` lists them")
    return Iri(found[0][0])


def _workflow(store: Store, given: Any) -> str:
    quads = store.match(None, WF + "workflowName", None, ENGINE_GRAPH)
    names = [str(decode(quad.object)) for quad in quads]
    if given not in names:
        raise NotFoundError(f"no workflow is named {given!r:.80}.{suggest(str(given), names)}")
    return names[names.index(given)]


def _task(store: Store, given: Any) -> str:
    """Refuse a name that no version has, since no rows would look like a clean audit."""
    names = {str(decode(quad.object)) for quad in store.match(None, WF + "name", None, LABEL_GRAPH)}
    if not isinstance(given, str) or given not in names:
        raise NotFoundError(f"no task is named {given!r:.80}.{suggest(str(given), names)}")
    return str(given)
