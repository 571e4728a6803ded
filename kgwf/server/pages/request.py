"""Holds one request for a page: who asks, what they sent, and the ways to answer."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from pyoxigraph import NamedNode
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kgwf.errors import DataError, KgwfError
from kgwf.remote.problems import status_of
from kgwf.server.pages import forms, showing
from kgwf.server.pages.reader import Reader
from kgwf.text import labelled, utc_text
from kgwf.values import File, Iri

if TYPE_CHECKING:
    from kgwf.server.rights import Principal
    from kgwf.server.service import Service

PAGE = 50  # rows
_NOTICE = "kgwf_notice"  # a cookie, so that no link can put words on a page
# The address of each, its name, and an operation without which it is of no use.
_SECTIONS = (
    ("/", "Worklist", "items"),
    ("/launch", "Launch", "launch"),
    ("/cases", "Cases", "cases"),
    ("/incidents", "Incidents", "incidents"),
    ("/workflows", "Workflows", "query"),
    ("/rules", "Rules", "rule_trees"),
    ("/things", "Knowledge", "blame"),
    ("/console", "SPARQL", "query"),
)

_HEADINGS = {403: "Not open to you", 404: "Not found", 409: "Not possible now"}

Handler = TypeVar("Handler", bound=Callable[..., Response])


class Page(NamedTuple):
    path: str
    method: str
    needs: str | None
    handler: Callable[..., Response]


PAGES: list[Page] = []


def page(
    path: str, *, post: bool = False, needs: str | None = None
) -> Callable[[Handler], Handler]:
    """Register a page, which `needs` the right to an operation.

    Its handler takes a PageRequest and the parts of the path.
    """

    def register(handler: Handler) -> Handler:
        PAGES.append(Page(path, "POST" if post else "GET", needs, handler))
        return handler

    return register


def url(*parts: str, **query: str) -> str:
    path = "/" + "/".join(quote(part, safe="") for part in parts)
    return f"{path}?{urlencode(query)}" if query else path


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"url": url, "sections": _SECTIONS}
for _name in ("cut", "relative", "sentence", "size", "span", "words"):
    _templates.filters[_name] = getattr(showing, _name)
_templates.filters["utc"] = utc_text
_templates.filters["labelled"] = labelled
_templates.filters["label"] = pass_context(lambda page, iri: page["request"].reader.label(iri))
_templates.filters["shown"] = pass_context(lambda page, value: page["request"].reader.shown(value))
_templates.filters["property"] = pass_context(
    lambda page, iri: page["request"].reader.property(iri)
)
_templates.filters["iri_of"] = lambda term: Iri(term.value) if isinstance(term, NamedNode) else None
_templates.filters["zip"] = zip
_templates.tests["iri"] = lambda value: isinstance(value, Iri)
_templates.tests["file"] = lambda value: isinstance(value, File)


@dataclass
class Paged:
    rows: list[Any]
    number: int
    previous: str | None
    next: str | None
    total: int | None = None  # of all pages, if the list has counted it


class PageRequest:
    def __init__(
        self, service: "Service", request: Request, who: "Principal | None", form: Mapping[str, str]
    ) -> None:
        self._request, self._who = request, who
        self._ids = count(1)
        self.name = who.name if who else None
        self.engine: Any = service.as_user(who) if who else None
        self.observes = bool(who and who.has("observer"))  # sees everyone's work
        # For what describes work that `engine` has let them see, such as its labels and its form.
        self.core, self.finder = service.core, service.finder
        self.reader = Reader(service.core, request)
        self.language = next(iter(self.reader.languages), "en")
        self.form = form
        self._notice: str | None = None
        self.query = request.query_params
        self.now = service.core.now()
        self.token = secrets.token_hex(16)
        self.error: KgwfError | None = None
        self.placed: set[str] = set()  # the mistakes that stand beside their fields
        section = request.url.path.split("/")[1]
        self.section = "/" if section == "items" else f"/{section}"

    def may(self, operation: str) -> bool:
        return self._who is not None and self._who.may(operation)

    def once(self, part: str = "") -> Any:
        """Return an engine on which the same form with the same input acts only once."""
        if "once" not in self.form:
            return self.engine
        sent = json.dumps([self._request.url.path, part, sorted(self.form.items())])
        return self.engine.once("form:" + sha256(sent.encode()).hexdigest())

    def values(self) -> dict[str, Any]:
        """Read the variables that the form changes."""
        return forms.values(self.form, self.language)

    def entered(self) -> dict[str, str]:
        return forms.entered(self.form)

    def number(self, name: str, default: int) -> int:
        text = self.query.get(name, str(default))
        if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text)):
            raise DataError(f"'{name}' is a number from 1 on, not {text!r:.40}")
        return int(text)

    def changed(self, **parameters: object) -> str:
        """Return this page's query string with other parameters. None takes one out."""
        query = {**self.query, **parameters}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    def paged(self, fetch: Callable[..., list[Any]]) -> Paged:
        number = self.number("page", 1)
        rows = fetch(limit=PAGE + 1, offset=(number - 1) * PAGE)
        before = self.changed(page=number - 1) if number > 1 else None
        after = self.changed(page=number + 1) if rows[PAGE:] else None
        return Paged(rows[:PAGE], number, before, after, getattr(rows, "total", None))

    def render(self, template: str, **context: Any) -> Response:
        notice = unquote(self._request.cookies.get(_NOTICE, ""))
        text = _templates.get_template(f"{template}.html").render(
            context, request=self, notice="" if self.error else self._notice or notice
        )
        status = status_of(self.error) if self.error else 200
        response = HTMLResponse(text, status)
        if notice:
            response.delete_cookie(_NOTICE)
        return response

    def redirect(self, to: str, notice: str = "", *, bad: bool = False) -> Response:
        response = RedirectResponse(to, 303)
        if notice:
            words = ("-" if bad else "+") + quote(showing.cut(notice, 200), safe="")
            response.set_cookie(_NOTICE, words, max_age=30, httponly=True, samesite="strict")
        return response

    def stay(self, notice: str, handler: Callable[..., Response], *parts: str) -> Response:
        """Say what was done on the form's own page, where a redirect would lose the other input."""
        self._notice = f"+{notice}"
        return handler(self, *parts)

    def refuse(self, error: KgwfError, handler: Callable[..., Response], *parts: str) -> Response:
        """Show the form's page again, with the input kept; if that page is gone, both as text."""
        self.error = error
        with suppress(KgwfError):
            return handler(self, *parts)
        self.error = None
        return self.problem(error, status_of(error))

    def problem(self, error: KgwfError, status: int) -> Response:
        heading = _HEADINGS.get(status, "That did not work")
        typed = self.entered()
        response = self.render("problem", heading=heading, message=str(error), typed=typed)
        response.status_code = status
        return response

    @contextmanager
    def blaming(self, field: str, kind: type[KgwfError] = KgwfError) -> Iterator[None]:
        try:
            yield
        except kind as error:
            raise DataError(str(error), {f"form:{field}": str(error)}) from None

    def new_id(self) -> str:
        return f"field-{next(self._ids)}"

    def place(self, name: str) -> str | None:
        """Return the mistake in a field, and note that the template shows it beside the field."""
        mistake = self.error.fields.get(name) if isinstance(self.error, DataError) else None
        if mistake:
            self.placed.add(name)
        return mistake

    def complaint(self) -> str:
        fields = self.error.fields if isinstance(self.error, DataError) else {}
        if fields and fields.keys() <= self.placed:
            return f"Nothing was done. Please check the marked field{'s' * (len(fields) > 1)}."
        return str(self.error)
