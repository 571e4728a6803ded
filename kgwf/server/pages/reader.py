"""Shows values to one reader: in their language and time zone, and things by their labels."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from starlette.requests import Request

from kgwf.core.core import Core
from kgwf.runtime import change_sets
from kgwf.server.pages import showing
from kgwf.services import labels
from kgwf.services.forms.differences import Difference, difference
from kgwf.text import local_name
from kgwf.values import File, Iri, Json

_ZONE = "kgwf_zone"  # a cookie, which static/forms.js sets
_AS_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")  # in German, 1.125 reads as 1125
_LANGUAGE = re.compile(r"([a-z]+(?:-[a-z\d]+)*) *(?:; *q=([01](?:\.\d*)?))?")


def zone_named(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        return None


def _change_set(value: Any) -> change_sets.ChangeSet | None:
    if isinstance(value, dict) and value and value.keys() <= {"add", "remove"}:
        with suppress(ValueError):
            return change_sets.read(Json.of(value))
    return None


class Reader:
    def __init__(self, core: Core, request: Request) -> None:
        self._core = core
        self._labels: dict[str, str | None] = {}
        asked = _LANGUAGE.findall(request.headers.get("accept-language", "").lower())
        self.languages = [tag for tag, _ in sorted(asked, key=lambda each: -float(each[1] or 1))]
        self.zone = zone_named(request.cookies.get(_ZONE, "")) or UTC

    def choose(self, texts: Mapping[str, str]) -> str | None:
        """Choose the reader's text among those in several languages."""
        return labels.in_language(texts, self.languages)

    def label(self, iri: str) -> str:
        """Give the label of a thing, or its IRI if it has none."""
        if iri not in self._labels:
            self._labels[iri] = labels.label(self._core, iri, self.languages)
        return self._labels[iri] or str(iri)

    def property(self, iri: str) -> str:
        """Give the label of a property, or else words made of its name."""
        label = self.label(iri)
        return showing.words(local_name(iri)) if label == iri and " " not in iri else label

    def difference(self, value: Any, judged: bool) -> Difference | None:
        """Spell out a value whose declaration is not at hand, if it reads as a change set."""
        return difference(self._core, value, judged=judged) if _change_set(value) else None

    def shown(self, value: Any) -> str:
        """Write a value as plain text."""
        if isinstance(value, Iri):
            return self.label(value)
        if isinstance(value, File):
            return value.name
        if change := _change_set(value):
            return f"{len(change.add):,} to add, {len(change.remove):,} to remove"
        if isinstance(value, datetime) and value.tzinfo:
            with suppress(OverflowError):
                local = value.astimezone(self.zone)
                return f"{showing.wall_clock(local)} {local.tzname()}"
        text = showing.shown(value)
        if isinstance(value, Decimal | float) and _AS_THOUSANDS.fullmatch(text):
            english = next(iter(self.languages), "en").partition("-")[0] == "en"
            return text if english else text + "0"
        return text
