"""Who or what does a task, and the settings of YAWL's services that have no counterpart here."""

from kgwf.formats.yawl.decompositions import Decomposition, Warn
from kgwf.formats.yawl.description import Description
from kgwf.formats.yawl.document import Element

_OF_TASK = {
    "customForm": "the custom form",
    "configuration": "the process configuration",
    "enablementMappings": "the enablement mappings",
    "inputLogData": "the log data",
    "outputLogData": "the log data",
}


def is_delay(task: Element, work: Decomposition) -> bool:
    automated = work.element.word("externalInteraction") == "automated"
    return automated and bool(task.find("timer")) and not work.element.find("yawlService")


def performer(task: Element, work: Decomposition, warn: Warn) -> Description:
    service, codelet = work.element.find("yawlService"), work.element.word("codelet")
    automated = work.element.word("externalInteraction") == "automated"
    if is_delay(task, work):
        if codelet:
            warn(f"it is only a delay: the codelet {codelet} is not run; add a task for that")
        return []
    if not service and not automated:
        return _people(task, warn)
    if service:
        cause = f"the service {service.attributes.get('id', '')} is not called"
    else:
        cause = f"the codelet {codelet} is not run" if codelet else "it is automated"
    warn(f"{cause}; register a handler named {work.id!r}, or complete its items by hand")
    return [("handler", work.id)]


def _people(task: Element, warn: Warn) -> Description:
    resourcing = task.find("resourcing")
    if resourcing and any(part.children for part in resourcing.children):
        warn("its resourcing is not carried over")
    return []


def warn_of_leftovers(task: Element, work: Decomposition | None, warn: Warn) -> None:
    lost = [
        f"{what} {found.text.strip()}".strip()
        for tag, what in _OF_TASK.items()
        if (found := task.find(tag))
    ]
    if work:
        paths = ("logPredicate", "inputParam/logPredicate", "outputParam/logPredicate")
        if any(work.element.find(path) for path in paths):
            lost.append("the log predicates")
        parameters = (*work.inputs.values(), *work.outputs.values())
        hints = {name for found in parameters for name in found.element.attributes}
        if hints := hints - {"name", "label"}:
            lost.append(f"the form hints {', '.join(sorted(hints))}")
    if lost:
        warn(f"not carried over: {'; '.join(dict.fromkeys(lost))}")
