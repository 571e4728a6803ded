"""Writes event logs as OCEL 2.0 JSON.

The objects are cases, people, and the IRIs that variables hold.
"""

import math
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from kgwf.formats.logs.traces import Entry, Trace, text_of
from kgwf.values import Iri, Value, json_text

PERSON, RESOURCE = "Person", "Resource"
_TYPES = {bool: "boolean", int: "integer", Decimal: "float", float: "float", datetime: "time"}
_ALWAYS = "1970-01-01T00:00:00Z"  # the standard's time for a value that never changes


class _Types(dict[str, dict[str, str]]):
    """The attributes of each type of event or of object, as they turn up."""

    def attribute(self, owner: str, name: str, value: Value) -> dict[str, Any]:
        kind = _TYPES.get(type(value), "string")
        if isinstance(value, float) and not math.isfinite(value):
            kind = "string"  # readers do not agree on how to spell such a float
        known = self.setdefault(owner, {})
        if known.setdefault(name, kind) != kind:
            known[name] = "float" if {known[name], kind} == {"integer", "float"} else "string"
        # The schema takes only strings as values. The declared type says how to read them.
        return {"name": name, "value": text_of(value)}

    def declared(self) -> str:
        return json_text(
            [
                {"name": owner, "attributes": [{"name": n, "type": t} for n, t in known.items()]}
                for owner, known in sorted(self.items())
            ]
        )


def write(traces: Iterable[Trace]) -> Iterator[str]:
    """Yield the log as JSON text.

    The types come last, and the cases wait in a file, so that memory holds only one case.
    """
    events, objects = _Types(), _Types()
    shared: dict[str, tuple[str, str]] = {}  # the type and name of each object that is no case
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as waiting:
        yield '{"events":['
        first = True
        for trace in traces:
            waiting.write(json_text(_case(trace, objects, shared)) + "\n")
            if lines := [json_text(_event(entry, events, shared)) for entry in trace.entries]:
                yield ("\n" if first else ",\n") + ",\n".join(lines)
                first = False
        for id, (kind, name) in sorted(shared.items()):
            named = objects.attribute(kind, "name", name) | {"time": _ALWAYS}
            about = {"id": id, "type": kind, "attributes": [named], "relationships": []}
            waiting.write(json_text(about) + "\n")
        yield '\n],"objects":['
        waiting.seek(0)
        for number, line in enumerate(waiting):
            yield (",\n" if number else "\n") + line[:-1]
    yield f'\n],"eventTypes":{events.declared()},\n"objectTypes":{objects.declared()}}}\n'


def _case(trace: Trace, types: _Types, shared: dict[str, tuple[str, str]]) -> dict[str, Any]:
    kind = trace.facts["workflow"]
    attributes = [
        types.attribute(kind, f"kgwf:{name}", value) | {"time": _ALWAYS}
        for name, value in trace.facts.items()
    ]
    attributes += (
        types.attribute(kind, _variable(n), v) | {"time": at} for at, n, v in trace.changes
    )
    related = _resources(((name, value) for _, name, value in trace.changes), shared)
    return {"id": trace.case, "type": kind, "attributes": attributes, "relationships": related}


def _event(entry: Entry, types: _Types, shared: dict[str, tuple[str, str]]) -> dict[str, Any]:
    event = entry.event
    # OCEL has no lifecycle, and one type for all of an item's events would look like a loop.
    kind = f"{event.task}" + ("" if entry.transition == "complete" else f" ({entry.transition})")
    own = {
        "kgwf:task": event.task,
        "kgwf:item": event.item,
        "kgwf:transition": entry.transition,
        "kgwf:reason": event.details.get("reason"),
    }
    data = {_variable(name): value for name, value in entry.data.items()}
    values = {name: value for name, value in (data | own).items() if value is not None}
    related = [{"objectId": event.case, "qualifier": "case"}]
    if event.actor:
        shared[f"person:{event.actor}"] = PERSON, event.actor
        related.append({"objectId": f"person:{event.actor}", "qualifier": "actor"})
    return {
        "id": event.id,
        "type": kind,
        "time": event.at,
        "attributes": [types.attribute(kind, name, value) for name, value in values.items()],
        "relationships": related + _resources(entry.data.items(), shared),
    }


def _variable(name: str) -> str:
    """Keep a variable from passing for one of kgwf's own attributes."""
    return f"var:{name}" if name.startswith("kgwf:") else name


def _resources(
    values: Iterable[tuple[str, Value]], shared: dict[str, tuple[str, str]]
) -> list[dict[str, str]]:
    iris = dict.fromkeys((name, str(value)) for name, value in values if isinstance(value, Iri))
    for _, iri in iris:
        shared.setdefault(iri, (RESOURCE, iri))
    return [{"objectId": iri, "qualifier": name} for name, iri in iris]
