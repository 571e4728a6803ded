"""Runs XQuery in a child process, which all threads take turns at.

In this process a runaway query could not be stopped, and would hold the engine's lock for ever.
"""

import re
from importlib.util import find_spec

from kgwf import limits
from kgwf.errors import ExpressionError, missing_extra
from kgwf.expressions import budget
from kgwf.system.child import SharedChild

Item = tuple[str, str]  # "xml" or the name of an XML Schema type, and the text


class SaxonError(ExpressionError):
    """What Saxon said about a query, beginning with the W3C's error code if there is one."""


def installed() -> bool:
    return find_spec("saxonche") is not None


class _Saxon:
    def __init__(self) -> None:
        self._child = SharedChild("kgwf.expressions.xquery_worker", {"TZ": "UTC"})
        self._checked = False

    def run(
        self,
        query: str,
        document: str | None = None,
        form: str | None = None,
        key: str | None = None,
    ) -> list[Item]:
        """Return the items that a query gives on a document.

        With a `key`, the time is charged to the command's budget.
        """
        if not (self._checked or installed()):
            raise ExpressionError(missing_extra("XQuery", "yawl"))
        self._checked = True
        account = budget.current() if key else budget.for_compiling()
        seconds, memory = limits.XQUERY_SECONDS, limits.XQUERY_BYTES
        with self._child.lock:
            reply = account.ask(self._child, key or query, (query, document, form), seconds, memory)
        if isinstance(reply, str):
            message = " ".join(reply.split())
            raise SaxonError(re.sub(r"^.*?\b(?=[A-Z]{4}\d{4}\b)", "", message)[:500])
        return list(reply)

    def stop(self) -> None:
        self._checked = False
        self._child.stop()


saxon = _Saxon()
