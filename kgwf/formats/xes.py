"""Event logs as XES (IEEE 1849), a trace at a time."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from html import escape

from kgwf.formats.logs import Trace
from kgwf.text import NOT_XML
from kgwf.values import Value, lexical

_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1849-2016" xes.features="" xmlns="http://www.xes-standard.org/">
  <extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
  <extension name="Lifecycle" prefix="lifecycle" uri="http://www.xes-standard.org/lifecycle.xesext"/>
  <extension name="Organizational" prefix="org" uri="http://www.xes-standard.org/org.xesext"/>
  <extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
  <classifier name="Activity" keys="concept:name"/>
  <classifier name="Activity and transition" keys="concept:name lifecycle:transition"/>
  <string key="lifecycle:model" value="standard"/>
"""
_TAGS = {bool: "boolean", int: "int", Decimal: "float", float: "float", datetime: "date"}
# A reader turns these into spaces, unless they are written as numbers.
_WHITE = str.maketrans({"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"})


def write(traces: Iterable[Trace]) -> Iterator[str]:
    yield _HEAD
    for trace in traces:
        own = {"concept:name": trace.case} | {f"kgwf:{n}": v for n, v in trace.facts.items()}
        parts = ["  <trace>\n", *_attributes(own, trace.data, 4)]
        for entry in trace.entries:
            event = entry.event
            facts = {
                "concept:name": event.task,
                "concept:instance": event.item,
                "lifecycle:transition": entry.transition,
                "time:timestamp": event.at,
                "org:resource": event.actor,
                "kgwf:event": str(event.id),
                "kgwf:reason": event.details.get("reason"),
            }
            parts += ["    <event>\n", *_attributes(facts, entry.data, 6), "    </event>\n"]
        yield "".join(parts) + "  </trace>\n"
    yield "</log>\n"


def _attributes(
    own: Mapping[str, Value | None], data: Mapping[str, Value], indent: int
) -> Iterator[str]:
    # A variable must not pass for an attribute of the standard, all of which have a colon.
    variables = {(f"var:{name}" if ":" in name else name): v for name, v in data.items()}
    for key, value in {**own, **variables}.items():
        if value is not None:
            tag, text = _TAGS.get(type(value), "string"), lexical(value)
            yield f'{" " * indent}<{tag} key="{_quoted(key)}" value="{_quoted(text)}"/>\n'


def _quoted(text: str) -> str:
    return escape(NOT_XML.sub("\ufffd", text)).translate(_WHITE)
