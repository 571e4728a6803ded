"""Lays out the questions of a form as fields, for `templates/fields.html`."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

from kgwf.server.pages import forms, showing, typed
from kgwf.server.pages.reader import zone_named
from kgwf.server.pages.request import PageRequest
from kgwf.services.forms.differences import Difference, difference
from kgwf.services.forms.questions import Form, Question
from kgwf.values import File
from kgwf.values.user_input import as_typed

MATCHES = 20  # things that a search shows
_CONTROLS = {
    "boolean": "choice",
    "string": "lines",  # so that Enter gives a new line, and never sends the form
    "langString": "lines",
    "JSON": "code",
    "XML": "code",
    "File": "file",
    "ChangeSet": "change",
}
_PICKERS = {"date": "date", "dateTime": "datetime-local"}
_HINTS = {
    "integer": "A whole number",
    "decimal": "A number, such as 1250.50",
    "double": "A number",
    "date": "Such as 2030-01-31",
    "time": "Such as 14:30",
    "dateTime": "Such as 2030-01-31 14:30, in {zone}",
    "duration": "A duration, such as PT2H or P3D",
    "IRI": "An IRI, such as https://example.org/acme",
    "JSON": 'JSON, such as ["a", "b"]',
    "XML": "XML",
    "langString": "Text and its language, such as Stern@de",
}


@dataclass
class Field:
    key: str
    name: str
    label: str
    help: str
    required: bool
    control: str  # "text", "select", "thing", or one of _CONTROLS
    hint: str
    was: str  # the present value
    text: str
    proposed: bool
    rows: int = 3
    picker: str | None = None
    choices: list[tuple[str, str]] | None = None  # each text, with what it is called
    total: int = 0  # of the things that match
    file: File | None = None
    parts: dict[str, str] = field(default_factory=dict)  # of a change set
    difference: Difference | None = None


@dataclass
class Entry:
    """A value that is there to be read."""

    label: str
    value: Any
    difference: Difference | None


class Sheet:
    """A form as one reader sees it. What they have typed goes before the present values."""

    def __init__(self, request: PageRequest, form: Form) -> None:
        self._request, self._touched = request, forms.touched(request.form)
        # What was typed stays in the zone for which it was typed.
        self.zone: tzinfo = zone_named(request.form.get("zone", "")) or request.reader.zone
        self.heading = request.reader.choose(form.wording.labels)
        self.help = request.reader.choose(form.wording.comments)
        self.open = form.open
        self.seen = forms.seen(form)
        self.fields = [self._field(each) for each in form.questions]
        self.given = [self._entry(each) for each in form.given]
        known = {each.name: each for each in (*form.given, *form.questions)}
        self.news = [
            (self._label(known.get(name) or Question(name)), form.watched.get(name))
            for name in forms.outdated(form, request.form)
        ]

    def has(self, control: str) -> bool:
        return any(each.control == control for each in self.fields)

    def _label(self, question: Question) -> str:
        labels = question.hint.wording.labels
        return self._request.reader.choose(labels) or showing.words(question.name)

    def _entry(self, question: Question) -> Entry:
        is_change = question.type == "ChangeSet"
        changes = difference(self._request.core, question.value) if is_change else None
        return Entry(self._label(question), question.value, changes)

    def _field(self, question: Question) -> Field:
        name, kind, hint = question.name, question.type, question.hint
        if kind == "ChangeSet":
            was = forms.change_set_text(question.value or {})
        else:
            zone = self.zone if hint.choices is None else None
            was = forms.lines(typed.written(question.value, kind, zone))
        made = Field(
            key=f"value:{kind}:{name}",
            name=name,
            label=self._label(question),
            help=self._request.reader.choose(hint.wording.comments) or "",
            required=hint.required,
            control=_CONTROLS.get(kind, "lines" if "\n" in was else "text"),
            hint=_HINTS.get(kind, "").format(zone=self.zone),
            was=was,
            text=self._touched.get(name, was),
            proposed=question.proposed,
            picker=_PICKERS.get(kind),
        )
        if hint.choices is not None and kind != "boolean":
            self._offer(made, hint.choices)
        elif kind == "IRI" and hint.kind:
            self._search(made, hint.kind)
        elif kind == "File":
            with suppress(ValueError):
                made.file = File.parse(made.text)
        elif kind == "ChangeSet":
            made.parts = json.loads(made.text or "{}")
            made.difference = difference(self._request.core, made.parts) if made.parts else None
        elif made.control == "lines":
            made.rows = 5 if hint.long else min(5, 1 + made.text.count("\n") + len(made.text) // 60)
        return made

    def _offer(self, made: Field, values: list[Any]) -> None:
        choices = {"": "", **{as_typed(v): self._request.reader.shown(v) for v in values}}
        choices.setdefault(made.text, made.text)  # a browser would put another in its place
        made.control, made.hint, made.choices = "select", "", list(choices.items())

    def _search(self, made: Field, kind: str) -> None:
        request = self._request
        wanted = request.form.get(f"find:{made.name}", "")
        found = request.finder.find(kind, wanted, MATCHES)
        iris = dict.fromkeys(filter(None, [made.text, *found.things]))
        made.control, made.hint, made.total = "thing", "", found.total
        made.choices = [(str(iri), request.reader.label(iri)) for iri in iris]
