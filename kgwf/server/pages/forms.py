"""Reads the answers that come back in a form, and checks that they can be acted on.

A field is named `value:TYPE:NAME`. With the type in the form, a second submit can be read like the
first, although its item is gone by then. The engine checks each value against its declaration.
These go with a field:

- `was:NAME` is the text that it began with. A field that still has it writes nothing,
- unless there is `send:NAME`. With `exact:NAME`, the text is one of the server's own choices.
- `find:NAME` is a search among things, and `drop:NAME` takes a file away.
- `add:NAME` and `remove:NAME` stand for the field of a change set.

The field `further` has a line `NAME = VALUE` for each variable that has no field of its own.
"""

from collections.abc import Iterator, Mapping
from datetime import UTC
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl, urlencode

from kgwf.errors import ConflictError, DataError
from kgwf.server.pages import typed
from kgwf.server.pages.reader import zone_named
from kgwf.services.forms.questions import Form
from kgwf.text import brief
from kgwf.values import json_text
from kgwf.values.datatypes import TYPE_IRIS
from kgwf.values.user_input import ANY, as_typed, read_typed

PARTS = ("add", "remove")
_ASKED = "please answer this"


def lines(text: str) -> str:
    """Turn CRLF, which browsers send for every line break, into LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def change_set_text(parts: Mapping[str, str]) -> str:
    filled = {part: lines(parts[part]) for part in PARTS if parts.get(part, "").strip()}
    return json_text(filled) if filled else ""


def texts(sent: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Give the name, the type and the text of each variable's field."""
    for key, text in sent.items():
        role, _, name = key.partition(":")
        if role == "add":
            parts = {part: sent.get(f"{part}:{name}", "") for part in PARTS}
            yield name, "ChangeSet", change_set_text(parts)
        elif role == "value":
            kind, _, name = name.partition(":")
            dropped = f"drop:{name}" in sent and text == sent[f"drop:{name}"]
            yield name, kind, "" if dropped else text


def touched(sent: Mapping[str, str]) -> dict[str, str]:
    """Give the texts that differ from what their fields began with, by variable."""
    return {name: text for name, _, text in texts(sent) if text != sent.get(f"was:{name}", "")}


def values(sent: Mapping[str, str], language: str) -> dict[str, Any]:
    """Read the values of a form. Emptying a field unsets its variable."""
    found: dict[str, Any] = {}
    mistakes: dict[str, str] = {}
    changed, zone = touched(sent), zone_named(sent.get("zone", "")) or UTC
    for name, kind, text in texts(sent):
        try:
            if name not in changed and sent.get(f"find:{name}", "").strip():
                raise ValueError("choose one of the matches, or empty the search")
            if name not in changed and not (text and f"send:{name}" in sent):
                continue
            if not text and kind not in TYPE_IRIS:
                found[name] = None
            elif f"exact:{name}" in sent or (name not in changed and kind != "dateTime"):
                found[name] = read_typed(text, kind) if text else None
            else:
                found[name] = typed.read(text, kind, zone, language)
        except ValueError as error:
            mistakes[name] = str(error)
    for line in filter(str.strip, lines(sent.get("further", "")).split("\n")):
        name, sign, text = map(str.strip, line.partition("="))
        if not (name and sign):
            mistakes["form:further"] = f"write {brief(line)} as a name, = and a value"
        elif name in found:
            mistakes["form:further"] = f"{brief(name)} is given twice; keep one of the values"
        else:
            found[name] = read_typed(text, ANY) if text else None
    _refuse(mistakes)
    return found


def _refuse(mistakes: dict[str, str]) -> None:
    if mistakes:
        raise DataError(
            "\n".join(f"{name.removeprefix('form:')}: {why}" for name, why in mistakes.items()),
            mistakes,
        )


def seen(form: Form) -> str:
    """Write a fingerprint of each value that the form shows, for the form to send back."""
    return urlencode(
        {n: sha256(as_typed(v).encode()).hexdigest()[:16] for n, v in form.watched.items()}
    )


def outdated(form: Form, sent: Mapping[str, str]) -> list[str]:
    """Name the values that have changed since the form that was sent was shown."""
    if "seen" not in sent:
        return []
    return sorted({name for name, _ in {*parse_qsl(sent["seen"])} ^ {*parse_qsl(seen(form))}})


def check_current(form: Form, sent: Mapping[str, str]) -> None:
    if outdated(form, sent):
        raise ConflictError("nothing was done. Check the new data, and then send the form again.")


def check_answered(form: Form, given: Mapping[str, Any]) -> None:
    answers = {q.name: given.get(q.name, q.value) for q in form.questions if q.hint.required}
    _refuse({name: _ASKED for name, value in answers.items() if value is None or value == ""})


def check_needs(form: Form, troubles: list[str]) -> None:
    """Ask for each variable for want of which one of these incidents has opened."""
    said = ("?{} is not set", "the variable '{}' is not set")  # the second in JUEL and Python
    lacking = (
        q.name for q in form.questions for t in troubles if any(s.format(q.name) in t for s in said)
    )
    _refuse(dict.fromkeys(lacking, f"{_ASKED}: the case cannot go on without it"))


def entered(sent: Mapping[str, str]) -> dict[str, str]:
    """Give what was typed, for a page that has no form to keep it in."""
    own = {
        key: sent.get(key, "") for key in ("key", "when", "then", "content", "reason", "further")
    }
    return {name: text for name, text in (touched(sent) | own).items() if text}
