"""Shows an item with its form, and takes what is done with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from kgwf.errors import DataError, KgwfError, NotFoundError
from kgwf.server.pages import forms, showing
from kgwf.server.pages.fields import Sheet
from kgwf.server.pages.request import PageRequest, page, url
from kgwf.server.pages.work import item_title, titles
from kgwf.services.forms import handing, questions

_DONE = {
    "claim": "The item is yours now.",
    "start": "You have started the item.",
    "release": "You have given the item back.",
}


@page("/items/{id}", needs="item")
def item(request: PageRequest, id: str) -> Response:
    found = request.engine.item(id)
    sheet = Sheet(request, questions.of_item(request.core, id))
    handover = "delegate" if found.actor == request.name else "reassign"
    return request.render(
        "item",
        item=found,
        heading=sheet.heading or showing.words(found.task),
        workflow=titles(request).get(found.workflow),
        sheet=sheet,
        handover=handover,
        people=handing.takers(request.core, id) if request.may(handover) else None,
    )


@page("/items/{id}", post=True)
def act_on_item(request: PageRequest, id: str) -> Response:
    action = request.form.get("action", "")
    try:
        if action == "keep":
            return item(request, id)
        if action == "complete":
            return _complete(request, id)
        if action in ("delegate", "reassign"):
            return _hand_over(request, id, action)
        if action not in _DONE:
            raise NotFoundError("an item can be claimed, started, released, delegated or completed")
        getattr(request.once(), action)(id)
        if action != "release" and forms.entered(request.form):
            return request.stay(_DONE[action], item, id)
    except KgwfError as error:
        return request.refuse(error, item, id)
    return request.redirect("/" if action == "release" else url("items", id), _DONE[action])


def _complete(request: PageRequest, id: str) -> Response:
    given, title = request.values(), ""

    @contextmanager
    def checked() -> Iterator[None]:
        nonlocal title
        found, form = request.engine.item(id), questions.of_item(request.core, id)
        title = item_title(request, found)
        forms.check_current(form, request.form)
        forms.check_answered(form, given)
        before = _troubles(request, found.case)
        yield
        after = _troubles(request, found.case)
        forms.check_needs(form, [reason for iri, reason in after.items() if iri not in before])

    receipt = request.once().within(checked).complete(id, given)
    task = title or showing.words(receipt.task or "item")
    if receipt.action == "fail":
        return request.redirect("/", f"Failed: {task}. Its change was refused.", bad=True)
    return request.redirect("/", f"Completed: {task}.")


def _troubles(request: PageRequest, case_id: str) -> dict[Any, str]:
    case = request.core.case(case_id)
    return {iri: each.facts["reason"] for iri, each in case.incidents.items()} if case else {}


def _hand_over(request: PageRequest, id: str, action: str) -> Response:
    to = request.form.get("to", "")

    @contextmanager
    def checked() -> Iterator[None]:
        request.engine.item(id)
        known = to in handing.takers(request.core, id)
        yield  # the engine says better why someone does not qualify
        if not known:
            raise DataError("choose one of those who can take this item")

    with request.blaming("to"):
        if not to:
            raise DataError("choose who is to have this item")
        getattr(request.once().within(checked), action)(id, to)
    return request.redirect("/", f"The item is with {to} now.")
