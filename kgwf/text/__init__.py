"""Text as people save it, and as messages show it to them.

Start with `reading`, through which text and JSON files are read. `file_kinds` names the kind of a
file that a reader has refused, and `wording` has what error messages are built from.
"""

from kgwf.text.reading import NOT_XML, parse_json, place, read_any_json, read_json, read_text
from kgwf.text.wording import (
    brief,
    closest,
    first_few,
    labelled,
    local_name,
    shorten,
    suggest,
    utc_text,
)

__all__ = [
    "NOT_XML",
    "brief",
    "closest",
    "first_few",
    "labelled",
    "local_name",
    "parse_json",
    "place",
    "read_any_json",
    "read_json",
    "read_text",
    "shorten",
    "suggest",
    "utc_text",
]
