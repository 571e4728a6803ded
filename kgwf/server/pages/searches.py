"""Reads a list's search, filters and order from the address, and fetches a page of the list."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from kgwf import views
from kgwf.errors import DataError
from kgwf.server.pages import typed
from kgwf.server.pages.request import Paged, PageRequest
from kgwf.services.labels import folded

KEY = "launch key"  # where a search looks first; no variable's name has a space
WORDS = "any words"  # where it looks last: within the keys and values, as they are shown
COUNTED = 1_000  # rows, where they can only be counted one by one
SEARCHED = 10_000  # rows that one request reads for words; a link leads on to the next ones
_AT_ONCE = 500  # of those, as commands wait meanwhile
_AGAIN = 50  # rows that are read twice, since rows move up while earlier ones leave the list
_READ = ("integer", "decimal", "double", "date", "time", "dateTime")
_TRUTHS = {"yes": True, "no": False}

Fetch = Callable[..., views.Page[Any]]


class Search:
    """What the address asks of a list. `names` are the filters that the list has."""

    def __init__(self, request: PageRequest, fetch: Fetch, sort: str, *names: str) -> None:
        self._request, query = request, request.query
        self.text = (query.get("q") or query.get("id", "")).strip()
        self.sort = query.get("sort") or sort
        chosen = {name: query[name] for name in ("workflow", "version", *names) if query.get(name)}
        self.fetch = partial(fetch, **chosen, sort=self.sort)
        workflows = request.engine.workflows() if request.may("workflows") else []
        meant = [each for each in workflows if chosen.get("workflow") in (None, each.name)]
        self.tasks = sorted({task for each in meant for task in each.tasks})
        self.types: dict[str, str | None] = {}
        for variable in (variable for each in meant for variable in each.variables):
            if self.types.setdefault(variable.name, variable.type) != variable.type:
                self.types[variable.name] = None
        self.place, self.elsewhere = query.get("in", ""), list[str]()
        # A search for words reads from the row `first`. `rest` is the first that it has left.
        self.first, self.rest = 1, 0
        if self.text and not self.place:
            self.place, *self.elsewhere = list(filter(self._has, [KEY, *self.types])) or [WORDS]
        self.by_words = bool(self.text) and self.place == WORDS
        if self.by_words:
            self.first = request.number("from", 1)
            self.fetch = partial(self._with_words, self.fetch)
        elif self.text:
            try:
                self.fetch = partial(self.fetch, **self._sought(self.place))
            except ValueError as error:
                raise DataError(f"{self.place}: {error}") from None

    def _sought(self, place: str) -> dict[str, Any]:
        if place == KEY:
            return {"key": self.text}
        value: Any = self.text
        if (kind := self.types.get(place) or "") in _READ:
            value = typed.read(value, kind, self._request.reader.zone, self._request.language)
        elif kind == "boolean":
            value = _TRUTHS.get(value.lower(), value)
        elif kind == "IRI":
            value = self._thing() or value
        return {"where": {place: value}}

    def _thing(self) -> str | None:
        """Return the thing that has the text as its label, if just one has."""
        wanted, label = folded(self.text), self._request.reader.label
        near = self._request.finder.find(None, self.text, COUNTED).things
        named = [thing for thing in near if folded(label(thing)) == wanted]
        return named[0] if len(named) == 1 else None

    def _with_words(
        self, fetch: Fetch, limit: int, offset: int = 0, total: bool = False, **order: str
    ) -> views.Page[Any]:
        """Fetch the rows that show each word of the text. Beyond COUNTED, there is no total."""
        if order.get("sort", self.sort) != self.sort:  # the same rows, from the other end
            return views.Page(list(self._matches(fetch))[::-1][offset : offset + limit])
        most = max(COUNTED, offset + limit)
        found = list(islice(self._matches(fetch), most + 1))
        counted = total and len(found) <= most
        return views.Page(found[offset : offset + limit], len(found) if counted else None)

    def _matches(self, fetch: Fetch) -> Iterator[Any]:
        """Read SEARCHED rows of the list, and yield those that show each word of the text."""
        words, seen = folded(self.text).split(), set()
        begin, end = self.first - 1, self.first - 1 + SEARCHED
        for at in range(begin, end, _AT_ONCE):
            offset = max(begin, at - _AGAIN)
            size = min(at + _AT_ONCE, end) - offset
            rows = fetch(limit=size + 1, offset=offset)
            for row in (row for row in rows[:size] if row.id not in seen):
                seen.add(row.id)
                if all(map(self._text(row).__contains__, words)):
                    yield row
            if len(rows) <= size:
                return
        self.rest = end + 1

    def _text(self, row: views.Case | views.Item | views.Incident) -> str:
        """Join a row's key and values. They are only those that its reader may see."""
        if isinstance(row, views.Incident):
            values = [
                row.message,
                *(self._request.engine.case(row.case).data.values() if row.case else ()),
            ]
        else:
            values = list(row.data.values())
        return folded("\n".join(map(self._request.reader.shown, [row.key, *values])))

    def _has(self, place: str) -> bool:
        try:
            return bool(self.fetch(**self._sought(place), limit=1))
        except (ValueError, DataError):  # the text is no value for that place
            return False

    def page(self, *, one_by_one: bool = False) -> Paged:
        """Fetch the page. Rows that are counted `one_by_one` have no total beyond COUNTED."""
        one_by_one |= any(self.fetch.keywords.get(name) for name in ("where", "due_before"))
        counted = self.by_words or not (one_by_one and self.fetch(limit=1, offset=COUNTED))
        return self._request.paged(partial(self.fetch, total=counted))

    def telling(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Order each row's values: the one searched for, then those that tell the rows apart."""
        names = {name for row in rows for name in row}
        variety = {name: len({str(row.get(name)) for row in rows}) for name in names}
        return [
            {name: row[name] for name in sorted(row, key=lambda n: (n != self.place, -variety[n]))}
            for row in rows
        ]
