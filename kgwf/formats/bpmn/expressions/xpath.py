"""Rewrites in FEEL the XPath by which the standard's own conditions read data objects."""

import json
import re

from kgwf.expressions.dialects.terms import UntranslatableError
from kgwf.text import brief

MARK = "getDataObject"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?:\w+:)?{MARK}\(\s*(?P<quote>['"])(?P<name>[^'"`]+)(?P=quote)\s*\)(?P<path>(?:/\w+)*)
      | (?P<text>'[^']*'|"[^"]*")
      | (?P<truth>true|false)\(\s*\)
      | (?P<same>[0-9]+(?:\.[0-9]+)?|[<>!]=|[-+<>=()]|\*(?!\*)|(?:and|or|not)\b)
    )""",
    re.VERBOSE,
)


def as_feel(text: str) -> str:
    """Return the FEEL in which a data object is the variable of its name."""
    words, place = [], 0
    while place < len(text):
        if not (token := _TOKEN.match(text, place)):
            raise UntranslatableError(
                f"it is XPath, and {brief(text[place:].strip())} is more than a comparison of data"
            )
        if token["name"]:
            keys = [token["name"], *token["path"].split("/")[1:]]
            words.append(".".join(f"`{key}`" for key in keys))
        elif token["text"]:
            words.append(json.dumps(token["text"][1:-1], ensure_ascii=False))
        else:
            words.append(token["truth"] or token["same"])
        place = token.end()
    return " ".join(words)
