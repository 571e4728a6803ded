"""Finds a page of cases, items or incidents, and its total, through the catalogue.

Only the cases on the page are read, and none of them drives another out of the cache.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from kgwf import views
from kgwf.case.parts import Activity, case_id_of
from kgwf.case.state import Case
from kgwf.core import catalogue_rows as rows
from kgwf.core import catalogue_tables as tables
from kgwf.core import finding
from kgwf.core.case_cache import DamagedCaseError
from kgwf.core.catalogue_rows import NEVER, Shelf
from kgwf.core.catalogue_tables import Count, Search
from kgwf.core.core import Core
from kgwf.core.viewing import case_view, incident_view, item_view
from kgwf.errors import DataError
from kgwf.services import worklists
from kgwf.services.filters import Filter, sought_values
from kgwf.text import suggest
from kgwf.values import Iri, Value
from kgwf.vocab import SPEC

T = TypeVar("T")
Row = tuple[Any, ...]  # what it sorts by, and then an id
LISTED = ("enabled", "started")  # the statuses of the items that are not suspended
_ALL_LISTED = Filter(statuses=LISTED)
_MOST_ROWS = 2**40


class Window(NamedTuple):
    """Which rows of a list are wanted, and whether all are to be counted."""

    rows: slice
    total: bool


class Among(NamedTuple):
    """Some cases: those with these ids, and those with an item on one of these shelves."""

    cases: Collection[str]
    working: Collection[Shelf]


def turned(sort: str, turn: bool = True) -> str:
    return sort if not turn else sort[1:] if str(sort).startswith("-") else f"-{sort}"


def shelves(core: Core, kind: str) -> dict[Shelf, Count]:
    return core.catalogue.ask(core.open_transaction is None, tables.shelves, kind)


def _search(core: Core, table: str, sort: Any, orders: Collection[str], wanted: Filter) -> Search:
    order = str(sort).removeprefix("-")
    if order not in orders:
        hint = suggest(order, orders) or f" It is one of: {', '.join(orders)}."
        raise DataError(f"`sort` cannot be {sort!r:.60}.{hint} A minus before it turns the order.")
    wanted.check(core)
    return Search(table, order, order != sort, terms=wanted.terms())


def _on_shelves(core: Core, search: Search, kind: str, wanted: Filter) -> Search:
    return search._replace(shelves=list(filter(wanted.fits, shelves(core, kind))))


def _rows(core: Core, search: Search, start: int = 0, size: int | None = None) -> Iterator[Row]:
    """Yield the rows from `start` on. They are read `size` at first, then ever more at a time."""
    size = _MOST_ROWS if size is None else min(max(size, 1), _MOST_ROWS)
    while True:
        found = core.catalogue.ask(core.open_transaction is None, tables.page, search, start, size)
        yield from found
        if len(found) < size:
            return
        start, size = start + size, size * 4


def _count(core: Core, search: Search) -> int:
    return core.catalogue.ask(core.open_transaction is None, tables.count, search)


def _with_cases(core: Core, found: Iterable[Row]) -> Iterator[tuple[Case, Iri]]:
    """Yield each row's case and id, skipping a damaged case."""

    @lru_cache(100)
    def read(id: str) -> Case | None:
        changed = core.open_transaction.cases.get(id) if core.open_transaction else None
        try:
            return changed or core.cases.peek(id)
        except DamagedCaseError as error:
            core.set_aside(id, error)
            return None

    return ((case, Iri(row[-1])) for row in found if (case := read(case_id_of(row[-1]))))


def _direct(core: Core, search: Search, window: Window) -> Iterator[tuple[Case, Iri]]:
    """Yield a page of a search whose every row belongs in the list."""
    start, stop = window.rows.start, window.rows.stop
    size = None if stop is None else stop - start
    return islice(_with_cases(core, _rows(core, search, start, size)), size)


def _of_case(case: Case, search: Search, kind: str, wanted: Filter) -> list[tuple[Case, Iri]]:
    """Search one case in memory, which is quicker than writing its latest step to the file."""
    if search.terms and any(map(rows.terms_of(case).isdisjoint, search.terms)):
        return []
    first, last = search.due or (-NEVER, NEVER + 1)
    columns = tables.ORDERS["parts"][search.order]
    found = [
        row
        for row in rows.part_rows(case)
        if row.shelf.kind == kind and wanted.fits(row.shelf) and first <= row.due < last
    ]
    found.sort(key=lambda row: [getattr(row, name) for name in columns], reverse=search.descending)
    return [(case, row.id) for row in found]


def _cut(found: Iterable[T], window: Window) -> tuple[list[T], int | None]:
    """Return a page of rows that can only be counted by going through them all."""
    if not window.total:
        return list(islice(found, window.rows.start, window.rows.stop)), None
    page, total, stop = [], 0, window.rows.stop
    for total, each in enumerate(found, 1):
        if window.rows.start < total and (stop is None or total <= stop):
            page.append(each)
    return page, total


def cases(
    core: Core, wanted: Filter, sort: str, window: Window, among: Among | None = None
) -> views.Page[views.Case]:
    with core.reading():
        search = _search(core, "cases", sort, tables.ORDERS["cases"], wanted)
        search = _on_shelves(core, search, "case", wanted)
        if among:
            search = search._replace(cases=among.cases, working=among.working)
        page = [case_view(case) for case, _ in _direct(core, search, window)]
        return views.Page(page, _count(core, search) if window.total else None)


def incidents(
    core: Core, case_id: str | None, wanted: Filter, sort: str, window: Window
) -> views.Page[views.Incident]:
    with core.reading():
        search = _search(core, "parts", sort, ("age",), wanted)
        found: Iterable[tuple[Case, Iri]]
        if case_id is not None:
            found = _of_case(finding.find_case(core, case_id), search, "incident", wanted)
        else:
            search = _on_shelves(core, search, "incident", wanted)
            found = _with_cases(core, _rows(core, search, 0, window.rows.stop))
        if case_id is None and not wanted.names_instance:
            found = _direct(core, search, window)
            total = _count(core, search) if window.total else None
        else:
            found = ((case, id) for case, id in found if id in case.incidents)
            found, total = _cut(
                (f for f in found if wanted.has_task(f[0].incidents[f[1]].parent)), window
            )
        page = (incident_view(c, c.incidents[id]) for c, id in found if id in c.incidents)
        return views.Page(page, total)


def all_items_of(core: Core, case_id: str) -> views.Page[views.Item]:
    """List a case's open items by priority, which needs no search."""
    with core.reading():
        case = finding.find_case(core, case_id)
        return views.Page([item_view(core, case, item) for item in rows.listed_items(case)])


def items(
    core: Core,
    case_id: str | None,
    actor: str | None,
    wanted: Filter,
    due: tuple[int, int] | None,
    sort: str,
    window: Window,
) -> views.Page[views.Item]:
    """Find a page of items. On someone's worklist, `where` finds only what the items show."""
    with core.reading():
        search = _search(core, "parts", sort, tables.ORDERS["parts"], wanted)._replace(due=due)
        who = None if actor is None else core.actors.iri(actor)
        shown = sought_values(wanted.where) if who else {}

        def kept(found: Iterable[tuple[Case, Iri]]) -> worklists.Found:
            live = ((case, case.activities[id]) for case, id in found if id in case.activities)
            if shown or wanted.names_instance:
                live = (f for f in live if wanted.has_task(f[1]) and _shows(core, *f, shown))
            return worklists.only_for(core, live, who) if who else live

        if case_id is not None:
            case = finding.find_case(core, case_id)
            page, total = _cut(kept(_of_case(case, search, "item", wanted)), window)
        else:
            search = _on_shelves(core, search, "item", wanted)
            sure, unsure = _by_audience(core, search, who) if who else (search, [])
            if shown or wanted.names_instance:
                sure, unsure = sure._replace(shelves=()), [sure, *unsure]
            page, total = _page_of_items(core, sure, unsure, kept, window)
        return views.Page((item_view(core, *each) for each in page), total)


def _page_of_items(
    core: Core,
    sure: Search,
    unsure: list[Search],
    kept: Callable[[Iterable[tuple[Case, Iri]]], worklists.Found],
    window: Window,
) -> tuple[list[tuple[Case, Activity]], int | None]:
    """Merge the rows that surely belong in a list with those that must be judged one by one."""
    if unsure := [search for search in unsure if search.shelves]:
        streams = (_rows(core, search, 0, window.rows.stop) for search in (sure, *unsure))
        found = kept(_with_cases(core, merge(*streams, reverse=sure.descending)))
        page = list(islice(found, window.rows.start, window.rows.stop))
    else:
        page = list(kept(_direct(core, sure, window)))
    if not window.total:
        return page, None
    judged = (each for search in unsure for each in kept(_with_cases(core, _rows(core, search))))
    return page, _count(core, sure) + sum(1 for _ in judged)


def _by_audience(core: Core, search: Search, who: Iri) -> tuple[Search, list[Search]]:
    """Narrow a search to the items that are surely for someone, and to those that may be."""
    person = core.actors.person(who)
    has_room = worklists.has_room(core, person)
    # In a case that they were made for, they have further roles.
    recruits = {case_id_of(iri) for _, iri in core.indexes.find("recruited", who)}
    sure, unsure, others = [], [], []
    for shelf in search.shelves:
        staffed = shelf.audience.startswith(SPEC)
        if not shelf.audience:  # it is suspended
            unsure.append(shelf)
        elif not worklists.may_be_for(core, f"0 {shelf.audience}", person) or (
            staffed and not has_room
        ):
            others.append(shelf)
        elif shelf.basis != rows.HELD and not (shelf.basis and has_room):
            unsure.append(shelf)
        else:
            sure.append(shelf)
    recruited = search._replace(shelves=others if recruits else (), cases=recruits)
    return search._replace(shelves=sure), [search._replace(shelves=unsure), recruited]


def cases_with_work(core: Core, who: Iri, others: set[str]) -> Among:
    """Return the cases that have an item on someone's worklist, together with some others."""
    search = _on_shelves(core, Search("parts", "age"), "item", _ALL_LISTED)
    sure, unsure = _by_audience(core, search, who)
    found = (each for search in unsure for each in _with_cases(core, _rows(core, search)))
    live = ((case, case.activities[id]) for case, id in found if id in case.activities)
    judged = {case.id for case, _ in worklists.only_for(core, live, who)}
    return Among(judged | others, sure.shelves)


def _shows(core: Core, case: Case, item: Activity, values: Mapping[str, Value]) -> bool:
    data = item_view(core, case, item).data if values else {}
    return all(
        name in data
        and not rows.sought_terms(name, value).isdisjoint(
            rows.value_terms(name, sought_values({name: data[name]})[name])
        )
        for name, value in values.items()
    )
