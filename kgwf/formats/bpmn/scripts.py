"""Translates script tasks, and the scripts that SpiffWorkflow runs before and after an element."""

from contextlib import suppress
from itertools import pairwise

from kgwf.formats.bpmn import expressions
from kgwf.formats.bpmn.document import Document, extension, get, is_expression, own
from kgwf.formats.bpmn.expressions import Translation, UntranslatableError
from kgwf.formats.bpmn.nets import Node, around
from kgwf.formats.description import Description
from kgwf.formats.xml import Element

Script = list[tuple[str, Translation]]
_HOOKS = ("preScript", "postScript")


def task(document: Document, element: Element, node: Node) -> Node | None:
    """Let a node make the assignments of a script task. Return None if a handler must do it."""
    if (script := _script_of(document, element)) is None:
        return None
    return _scripted(node, script)


def _scripted(node: Node, script: Script) -> Node:
    node.kind = "RoutingTask"
    first, *rest = _in_steps(script) or [[]]
    node.terms += first
    return _as_one(node, _in_a_row([node], [], rest, "script"), "script")


def expression(document: Document, element: Element, node: Node) -> Node | None:
    """Let a node do a service task whose expression only computes or sets a variable."""
    source = own(element, "expression")
    result = own(element, "resultVariable") or own(element, "resultVariableName")
    if not is_expression(source) or not (result or "setVariable" in source):
        return None
    try:
        if result:
            script = [(result, document.translate(expressions.value, source))]
        else:
            script = document.translate(expressions.script, source, "juel")
    except UntranslatableError:
        return None
    return _scripted(node, script)


def on_instances(element: Element) -> bool:
    """Tell whether an activity's scripts run for each of its passes, and not around them all."""
    markers = (each for each in element.children if each.tag.endswith("LoopCharacteristics"))
    return all(own(each, "scriptsOnInstances") == "true" for each in markers)


def around_work(document: Document, element: Element, work: Node) -> Node:
    """Return a node that does the work between its scripts."""
    before, after = (_hook(document, element, tag) for tag in _HOOKS)
    return _as_one(work, _in_a_row([work], before, after, "scripts"), "scripts")


def around_event(
    document: Document, element: Element, row: list[Node], *, leads: bool
) -> list[Node]:
    """Add an event's scripts to its row. If it `leads`, no token is there before it happens."""
    before, after = (_hook(document, element, tag) for tag in _HOOKS)
    return _in_a_row(row, *(([], before + after) if leads else (before, after)), "scripts")


def _script_of(document: Document, element: Element) -> Script | None:
    """Return the assignments of a script task, or None if a handler must do it."""
    zeebe = extension(element, "script")
    source = get(zeebe, "expression") or element.word("script")
    result = get(zeebe, "resultVariable") or own(element, "resultVariable")
    if not source:
        return None
    language, script = get(element, "scriptFormat"), element.find("script")
    script_text = script.text if script else source  # with its first line's indentation
    if result and not zeebe and "feel" not in language.lower():
        with suppress(UntranslatableError):  # assignments have no result
            return document.translate(expressions.script, script_text, language)
    try:
        if result:
            return [(result, document.translate(expressions.value, source, language))]
        return document.translate(expressions.script, script_text, language)
    except UntranslatableError as error:
        document.warn(
            element,
            f"its script cannot be translated: {error}; it becomes a task for the handler "
            f"'{get(element, 'id')}', so register one that does the same",
        )
        return None


def _hook(document: Document, element: Element, tag: str) -> list[Description]:
    script = extension(element, tag)
    if script is None or not script.text.strip():
        return []
    try:
        return _in_steps(document.translate(expressions.script, script.text, "python"))
    except UntranslatableError as error:
        document.warn(
            element, f"its {tag} is not run: {error}; move it to a script task, for a handler"
        )
        return []


def _in_steps(script: Script) -> list[Description]:
    """Group assignments into steps. Those of one step are made at once."""
    steps: list[Description] = []
    assigned: set[str] = set()
    for name, value in script:
        if not steps or not assigned.isdisjoint({name, *value.variables}):
            steps.append([])
            assigned = set()
        assigned.add(name)
        when: Description = [("when", value.when)] if value.when else []
        steps[-1].append(("set", [("name", name), *when, ("value", value.text)]))
    return steps


def _in_a_row(
    row: list[Node], before: list[Description], after: list[Description], suffix: str
) -> list[Node]:
    name = row[0].name
    steps = [Node(f"{name}.{suffix}{n}", terms=step) for n, step in enumerate(before + after, 1)]
    first, last = steps[: len(before)], steps[len(before) :]
    for one, following in (*pairwise([*first, row[0]]), *pairwise([row[-1], *last])):
        one.then(following)
    return [*first, *row, *last]


def _as_one(work: Node, row: list[Node], suffix: str) -> Node:
    return around(work, suffix, row[0]) if len(row) > 1 else work
