"""Keeps many short lines in order, in little more memory than their characters take."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

_PAGE_CHARACTERS = 4_000  # a change copies its page


class PackedLines:
    """A sorted set of lines, none of which is empty or holds a line break.

    An object for each line would take several times its length, so neighbours share one string.
    """

    __slots__ = ("_bounds", "_count", "_pages")

    def __init__(self) -> None:
        self._pages = ["\n"]  # each line stands between two line breaks
        self._bounds: list[str] = []  # the least line that may be in each page but the first
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __contains__(self, line: str) -> bool:
        return f"\n{line}\n" in self._pages[bisect_right(self._bounds, line)]

    def add(self, line: str) -> None:
        at = bisect_right(self._bounds, line)
        page = self._pages[at]
        if line > page[page.rfind("\n", 0, -1) + 1 : -1]:
            page = f"{page}{line}\n"
        elif f"\n{line}\n" in page:
            return
        else:
            lines = _lines(page)
            insort(lines, line)
            page = "\n".join(("", *lines, ""))
        self._count += 1
        if len(page) > _PAGE_CHARACTERS and (cut := page.rfind("\n", 1, len(page) // 2)) > 0:
            self._pages[at : at + 1] = page[: cut + 1], page[cut:]
            self._bounds.insert(at, page[cut + 1 : page.index("\n", cut + 1)])
        else:
            self._pages[at] = page

    def discard(self, line: str) -> None:
        at = bisect_right(self._bounds, line)
        before, found, after = self._pages[at].partition(f"\n{line}\n")
        if not found:
            return
        self._count -= 1
        if before or after or not self._bounds:
            self._pages[at] = f"{before}\n{after}"
        else:
            del self._pages[at], self._bounds[max(at - 1, 0)]

    def starting_at(self, least: str = "") -> Iterator[str]:
        """Yield the lines from this one on. Lines may come and go meanwhile."""
        if not least and self._count:  # most callers want no more than the first
            page = self._pages[0]
            yield (first := page[1 : page.index("\n", 1)])
            least = first + "\0"
        while True:
            at = bisect_right(self._bounds, least)
            following = self._bounds[at : at + 1]
            lines = _lines(self._pages[at])
            yield from lines[bisect_left(lines, least) :]
            if not following:
                return
            least = following[0]

    def last_before(self, bound: str) -> str | None:
        for at in range(bisect_left(self._bounds, bound), -1, -1):
            lines = _lines(self._pages[at])
            if count := bisect_left(lines, bound):
                return lines[count - 1]
        return None


def _lines(page: str) -> list[str]:
    return page.split("\n")[1:-1]
