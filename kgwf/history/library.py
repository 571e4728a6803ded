"""The named queries of queries/, and the header in which a query declares its parameters.

# The purpose, on the first line.
# @param ?case case required: The case.
# @param ?limit integer = 10: How many.
"""

import re
from functools import cache
from itertools import takewhile

from kgwf.errors import NotFoundError, QueryError
from kgwf.history.views import NamedQuery, Parameter
from kgwf.net.firing import stored_query
from kgwf.system import resources
from kgwf.text import brief, suggest
from kgwf.values.datatypes import TYPE_IRIS

_TYPES = ("case", "workflow", "task", *TYPE_IRIS)
_PARAMETER = re.compile(r"@param +[?$]?(\w+) +(\w+)(?: +(required)| *= *(\S+?))?(?::(?: +(.*))?)?")
_ENABLED = "# The tasks that can fire now, by the firing rule on the stored markings.\n"


@cache
def names() -> tuple[str, ...]:
    files = (resources.ROOT / "queries").glob("*.rq")
    return tuple(sorted(["enabled", *(file.stem for file in files)]))


def text_of(query: str) -> str:
    """Return the text of a named query, or any other text as it is."""
    name = query.strip().replace("_", "-")
    if name == "enabled":
        return _ENABLED + stored_query()
    if name in names():
        return resources.read(f"queries/{name}.rq")
    if name.replace("-", "_").isidentifier():
        hint = suggest(name, names()) or f" The named ones: {', '.join(names())}."
        raise NotFoundError(f"no query is named {brief(query.strip())}.{hint}")
    return query


def describe(name: str) -> NamedQuery:
    text = text_of(name)
    return NamedQuery(name, _header(text)[0], parameters_of(text))


def parameters_of(text: str) -> list[Parameter]:
    found = []
    for number, line in enumerate(_header(text), 1):
        if not line.startswith("@param "):
            continue
        match = _PARAMETER.fullmatch(line)
        if not match or match[2] not in _TYPES:
            raise QueryError(
                f"line {number}: write `# @param ?name TYPE: What it is.`, if need be with "
                f"`required` or `= DEFAULT` after the type. The types: {', '.join(_TYPES)}."
            )
        found.append(Parameter(match[1], match[2], match[5] or "", bool(match[3]), match[4]))
    return found


def _header(text: str) -> list[str]:
    lines = (line.strip() for line in text.split("\n"))
    return [line.lstrip("# ") for line in takewhile(lambda line: line[:1] in ("", "#"), lines)]
