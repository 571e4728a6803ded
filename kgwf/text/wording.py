"""Formats names, times and lists for messages, and suggests the name that was meant."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import unquote


def shorten(text: str, length: int) -> str:
    """Cut text after so many characters, and mark the cut with an ellipsis."""
    return text if len(text) <= length else text[:length] + "…"


def first_few(things: Iterable[object], most: int = 8) -> str:
    """List at most so many things for a message, as in "a, b and 3 more"."""
    every = list(things)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(str, every[:most])) + rest


def brief(text: str) -> str:
    """Put text in quotes, cut to a length that suits a message."""
    return repr(str(shorten(text, 60)))


def labelled(path: str, label: str | None, quote: str = "") -> str:
    """Add its label to a task's path, if a tool made the name up, as in Activity_0k3x9fa."""
    name = re.sub(r"\[\d+]", "", path).rpartition("/")[2]
    says_more = label and label != name and re.search(r"\d", name)
    return f"{quote}{path}{quote}" + (f" ({shorten(label or '', 60)})" if says_more else "")


def utc_text(moment: datetime) -> str:
    """Format a time as messages give it."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def local_name(iri: str) -> str:
    return unquote(re.split("[#/:]", iri.rstrip("#/:"))[-1])


def closest(name: str, names: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Return the one of `names` that a misspelt name was probably meant to be."""
    from difflib import get_close_matches

    known = {other.casefold(): other for other in sorted(names) if other != name}
    near = get_close_matches(name[:200].casefold(), known, n=1, cutoff=cutoff)
    return known[near[0]] if near else None


def suggest(name: str, names: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" with the nearest of `names`, or "" if none is near."""
    meant = closest(name, names, cutoff=0.6)
    return "" if meant is None else f" Did you mean '{meant}'?"
