"""Writes event logs as XES (IEEE 1849), a trace at a time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from html import escape
from xml.parsers import expat

from kgwf.formats.logs.traces import Trace, text_of
from kgwf.text import NOT_XML
from kgwf.values import Value

# The standard's schema has no namespace, a decimal for the version, and no space in a classifier's
# name. The keys of a classifier must be declared as global.
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1849.2016" xes.features="">
  <extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
  <extension name="Lifecycle" prefix="lifecycle" uri="http://www.xes-standard.org/lifecycle.xesext"/>
  <extension name="Organizational" prefix="org" uri="http://www.xes-standard.org/org.xesext"/>
  <extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
  <global scope="trace">
    <string key="concept:name" value=""/>
  </global>
  <global scope="event">
    <string key="concept:name" value=""/>
    <string key="lifecycle:transition" value="complete"/>
    <date key="time:timestamp" value="1970-01-01T00:00:00Z"/>
  </global>
  <classifier name="Activity" keys="concept:name"/>
  <classifier name="ActivityAndTransition" keys="concept:name lifecycle:transition"/>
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
            tag, text = _TAGS.get(type(value), "string"), text_of(value)
            yield f'{" " * indent}<{tag} key="{_key(key)}" value="{_quoted(text)}"/>\n'


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """Spell a name as an XML name in the way of SQL/XML: `net price` gives `net_x0020_price`."""
    name = re.sub("_(?=x[0-9A-F]{4,}_)", "_x005F_", name)
    return "".join(
        letter if _is_name(f"{'a' * bool(position)}{letter}a") else f"_x{ord(letter):04X}_"
        for position, letter in enumerate(name)
    )


def _is_name(text: str) -> bool:
    """Tell whether a text is an XML name.

    Expat decides, as it has the same table of letters as XML Schema's type Name.
    """
    try:
        expat.ParserCreate().Parse(f"<{text}/>", True)
    except expat.ExpatError:
        return False
    return True


def _quoted(text: str) -> str:
    return escape(NOT_XML.sub("\ufffd", text)).translate(_WHITE)
