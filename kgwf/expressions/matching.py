"""Regular expressions, which mean the same to REGEX, REPLACE and sh:pattern, within the limits.

Without backtracking, a search takes at worst the length of the text times the size of the pattern,
and REPLACE makes a search for each match. What could take long by that measure, and whatever
backtracks, goes to a child, which can be killed.
"""

from typing import Any

from kgwf import limits
from kgwf.expressions import budget
from kgwf.system.child import SharedChild
from kgwf.text import regexes

_child = SharedChild(regexes.__name__)


class Regex:
    """A regular expression with its flags. A ValueError says why it cannot be used."""

    def __init__(self, pattern: str, flags: str = "") -> None:
        self._text = regexes.with_flags(pattern, flags)

    def matches(self, text: str, seconds: float | None = None) -> bool:
        """Tell whether a part of the text matches.

        It counts towards the command's budget. A caller with an account of its own gives
        `seconds`, and gets a StoppedError after them.
        """
        return bool(self._apply(text, None, seconds))

    def replace(self, text: str, replacement: str) -> str:
        return str(self._apply(text, replacement, None))

    def _apply(self, text: str, replacement: str | None, seconds: float | None) -> Any:
        arguments = (self._text, text, replacement)
        if seconds is None:
            reply = budget.metered(self._text, self._if_quick, text, replacement)
        else:
            reply = self._if_quick(text, replacement)
        if reply is None:
            reply = _in_child(arguments, seconds)
        if isinstance(reply, ValueError):
            raise reply
        return reply

    def _if_quick(self, text: str, replacement: str | None) -> Any:
        quick = regexes.is_quick(self._text, text, replacing=replacement is not None)
        return regexes.answer(self._text, text, replacement) if quick else None


def _in_child(arguments: tuple[str, str, str | None], seconds: float | None) -> Any:
    most, memory = limits.EVALUATION_SECONDS, limits.QUERY_BYTES
    with _child.lock:
        if seconds is None:
            return budget.current().ask(_child, arguments[0], arguments, most, memory)
        return _child.ask(*arguments, seconds=min(max(seconds, 0.001), most), memory=memory)[0]
