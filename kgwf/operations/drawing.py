"""Pictures of workflows and cases."""

from collections import Counter
from os import PathLike
from typing import Literal

from kgwf.core.core import Core
from kgwf.core.finding import find_case
from kgwf.formats import drawing
from kgwf.operations.workflows import check_file
from kgwf.runtime.parts import ENABLED, Activity
from kgwf.runtime.state import Case

Format = Literal["mermaid", "dot", "svg"]


def draw(core: Core, workflow_or_case: str, format: Format = "mermaid") -> str:
    """Draw a loaded workflow, or a case with its marking."""
    with core.reading():
        if workflow_or_case in core.specs.current or not _is_hex(workflow_or_case):
            spec, live = core.specs.named(workflow_or_case), None
        else:
            case = find_case(core, workflow_or_case)
            spec, live = case.spec, net_states(case)
    return drawing.draw(spec, format, live=live)


def draw_file(path: str | PathLike[str], format: Format = "mermaid") -> str:
    """Draw the main workflow of a file, sound or not."""
    return drawing.draw(check_file(path, allow_unsound=True).main, format)


def _is_hex(text: str) -> bool:
    return all(character in "0123456789abcdef" for character in text)


def net_states(case: Case) -> dict[str, drawing.NetState]:
    """Where a net runs several times at once, its instances are shown on top of each other."""
    scopes: dict[str, list[Activity]] = {}
    for scope in case.activities.values():
        if scope.net:
            scopes.setdefault(scope.net.name, []).append(scope)
    troubled = {a for incident in case.incidents.values() for a in incident.parent.lineage()}
    states = {}
    for name, running in scopes.items():
        activities = [child for scope in running for child in scope.children.values()]
        states[name] = drawing.NetState(
            sum((Counter(scope.marking) for scope in running), Counter()),
            {a.task.name for a in activities if a.status == ENABLED},
            {a.task.name for a in activities if a.status != ENABLED},
            {a.task.name for a in activities if a in troubled},
        )
    return states
