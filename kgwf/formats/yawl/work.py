"""Who or what does a task, and the settings of YAWL's services that have no counterpart here."""

from collections.abc import Mapping

from pyoxigraph import NamedNode

from kgwf.formats.yawl.decompositions import Decomposition, Warn
from kgwf.formats.yawl.description import Description
from kgwf.formats.yawl.document import Element
from kgwf.spec.language import authoring_properties

_OF_TASK = {
    "customForm": "the custom form",
    "configuration": "the process configuration",
    "enablementMappings": "the enablement mappings",
    "inputLogData": "the log data",
    "outputLogData": "the log data",
}
_OF_RESOURCING = {
    "offer/distributionSet/initialSet/participant": "the participant",
    "offer/distributionSet/initialSet/param": "the offer by the variable",
    "offer/distributionSet/filters/filter": "the filter",
    "offer/familiarParticipant": "the offer to whoever did",
    "allocate/allocator": "the allocator",
    "secondary": "the secondary resources",
    "privileges/privilege": "the privilege",
}


def is_delay(task: Element, work: Decomposition) -> bool:
    automated = work.element.word("externalInteraction") == "automated"
    return automated and bool(task.find("timer")) and not work.element.find("yawlService")


def performer(
    task: Element, work: Decomposition, colleagues: Mapping[str, NamedNode], warn: Warn
) -> Description:
    """`colleagues` are the tasks of its net that have work items, by id."""
    service, codelet = work.element.find("yawlService"), work.element.word("codelet")
    automated = work.element.word("externalInteraction") == "automated"
    if is_delay(task, work):
        if codelet:
            warn(f"it is only a delay: the codelet {codelet} is not run; add a task for that")
        return []
    if not service and not automated:
        return _people(task, colleagues, warn)
    if service:
        cause = f"the service {service.attributes.get('id', '')} is not called"
    else:
        cause = f"the codelet {codelet} is not run" if codelet else "it is automated"
    warn(f"{cause}; register a handler named {work.id!r}, or complete its items by hand")
    return [("handler", work.id)]


def _people(task: Element, colleagues: Mapping[str, NamedNode], warn: Warn) -> Description:
    resourcing = task.find("resourcing")
    if not resourcing:
        return []
    offered = "offer/distributionSet/"
    people: Description = []
    lost = []
    for role in resourcing.all(offered + "initialSet/role"):
        if "role" in authoring_properties():
            people.append(("role", role.text.strip()))
        else:
            lost.append(f"the role {role.text.strip()}")
    for constraint in resourcing.all(offered + "constraints/constraint"):
        name, other = constraint.word("name"), constraint.word("params/param/value")
        if (
            name == "SeparationOfDuties"
            and other in colleagues
            and "notBy" in authoring_properties()
        ):
            people.append(("notBy", colleagues[other]))
        else:
            lost.append(f"the constraint {name} {other}".strip())
    for path, what in _OF_RESOURCING.items():
        for found in resourcing.all(path):
            detail = found.word("name") or found.attributes.get("taskID") or found.text.strip()
            lost.append(f"{what} {detail}".strip())
    if any(start.attributes.get("initiator") == "system" for start in resourcing.all("start")):
        lost.append("the start on allocation")
    if lost:
        warn(f"not carried over: {'; '.join(dict.fromkeys(lost))}")
    return people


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
