"""Shows the list of cases, and one case step by step."""

from contextlib import suppress
from functools import partial

from markupsafe import Markup
from starlette.responses import Response

from kgwf.case.parts import CASE_STATUSES, word
from kgwf.errors import ForbiddenError, KgwfError, NotFoundError
from kgwf.server.pages import timeline, trail
from kgwf.server.pages.request import PAGE, PageRequest, page, url
from kgwf.server.pages.searches import Search
from kgwf.server.pages.work import titles

_PRINTED_ID = 8  # digits; fewer are more likely a mistyped launch key
_DONE = {"suspend": "suspended", "resume": "going on", "cancel": "cancelled"}

_NEAR = 200  # the rules' decisions are listed for so many steps around the one that is shown


@page("/cases", needs="cases")
def cases(request: PageRequest) -> Response:
    search = Search(request, request.engine.cases, "-launched", "status")
    no_whole_match = search.by_words and not request.query.get("in")
    if (id := _begun(request, search.text)) and (no_whole_match or not search.fetch(limit=1)):
        return request.redirect(url("cases", id))
    found = search.page(one_by_one=not request.observes)
    late = partial(request.engine.items, due_before=request.now, limit=1)
    return request.render(
        "cases",
        cases=found,
        search=search,
        titles=titles(request),
        statuses=[word(status) for status in CASE_STATUSES],
        overdue={case.id for case in found.rows if late(case.id)} if late() else (),
    )


def _begun(request: PageRequest, text: str) -> str | None:
    """Return the id of the case that begins with the text, if there is one."""
    with suppress(NotFoundError, ForbiddenError):
        if len(text) >= _PRINTED_ID and (id := request.engine.case(text).id).startswith(text):
            return str(id)
    return None


def drawing(request: PageRequest, workflow_or_case: str, **options: object) -> Markup | str:
    """Return the picture, in which Graphviz has escaped all text, or plain text on why it fails."""
    try:
        return Markup(request.engine.draw(workflow_or_case, "svg", **options))
    except KgwfError as error:
        return str(error)


@page("/cases/{id}", needs="case")
def case(request: PageRequest, id: str) -> Response:
    latest = request.engine.case(id)
    if request.query.get("seen") == str(latest.steps):  # the open page asks whether there is news
        return Response(status_code=204)
    at = request.number("at", latest.steps)
    past = at != latest.steps
    shown = request.engine.case(latest.id, at=at) if past else latest
    first = max(1, min(at - PAGE // 2, latest.steps - PAGE + 1))
    steps = range(first, min(first + PAGE, latest.steps + 1))
    near = {"first": max(1, at - _NEAR), "last": at + _NEAR}
    events = request.engine.history(latest.id, **near) if request.may("history") else []
    items = shown.items if past else request.engine.items(latest.id, limit=PAGE)
    with request.core.reading():
        held = request.core.cases.peek(latest.id)
        labels, diagram = timeline.labels(held), held and held.spec.root.diagram
    net = request.may("draw") and drawing(request, latest.id, at=at if past else None)
    if diagram and isinstance(net, Markup):
        net = trail.shaded(net, diagram, (event for event in events if event.step <= at))
    return request.render(
        "case",
        case=shown,
        latest=latest,
        past=past,
        heading=titles(request).get(latest.workflow),
        net=net,
        reasons=request.engine.why(latest.id) if request.may("why") and not past else [],
        items={item.id: item for item in items},
        steps=steps,
        decisions={
            (event.details["tree"], event.item): event
            for event in events
            if event.type == "RulesConsulted" and "tree" in event.details and request.may("rules")
        }.values(),
        moments=timeline.moments((event for event in events if event.step in steps), labels),
    )


@page("/cases/{id}", post=True)
def steer(request: PageRequest, id: str) -> Response:
    action = request.form.get("action", "")
    reason = (
        {"reason": request.form.get("reason", "").strip() or None} if action != "resume" else {}
    )
    try:
        if action not in _DONE:
            raise NotFoundError("a case can be suspended, resumed or cancelled")
        receipt = getattr(request.once(), action)(id, **reason)
    except KgwfError as error:
        return request.refuse(error, case, id)
    return request.redirect(url("cases", receipt.case), f"The case is {_DONE[action]}.")
