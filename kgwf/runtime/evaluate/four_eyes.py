"""Says whom their part in a case keeps from an item: wf:notBy and wf:sameActorAs."""

from itertools import filterfalse

from kgwf.case.parts import DEED, Activity, Part
from kgwf.case.scopes import replaced_by_worklets
from kgwf.errors import ForbiddenError
from kgwf.runtime.step import Step
from kgwf.values import Iri
from kgwf.vocab import ACTOR, segment


def holds(step: Step, item: Activity, name: str) -> bool:
    """Whether the named person holds the item.

    Names are compared, and not IRIs, since someone may have acted before they became a participant.
    """
    return "holder" in item.facts and step.host.actors.name(item.facts["holder"]) == name


def _ruling(step: Step, item: Activity) -> list[Activity]:
    """List the activities whose staffing counts for the item: itself, and those that bind it."""
    own = [item] if item.task.staffing else []
    replaced = replaced_by_worklets(step.case, item)
    return own + [a for a in replaced if a.task.staffing and a.task.staffing.binds_worklets]


def objection(step: Step, item: Activity, name: str) -> str | None:
    """Return why this person is ruled out, or None if they are not."""
    for ruler in _ruling(step, item):
        if reason := _launched(step, ruler, name) or _past(step, item, ruler, name):
            return reason
    return None


def check_standing(step: Step, item: Activity) -> None:
    """Refuse an actor by the rules that hold even where the item's own staffing is not asked."""
    if step.actor is None:
        return
    for ruler in _ruling(step, item):
        name = step.host.actors.name(step.actor)
        reason = _launched(step, ruler, name)
        if reason := reason or (None if ruler is item else _past(step, item, ruler, name)):
            raise ForbiddenError(f"{name} may not do '{item.path}': {reason}")


def check_skipper(step: Step, activity: Activity) -> None:
    """Refuse to let the launcher pass over work that is not for them, here or further down."""
    if step.actor is None:
        return
    name, below = step.host.actors.name(step.actor), [activity]
    for each in below:  # the list grows during the loop
        below += each.children.values()
        if any(_launched(step, ruler, name) for ruler in _ruling(step, each)):
            raise ForbiddenError(f"{name} may not skip '{each.path}': they launched this case")


def _launched(step: Step, ruler: Activity, name: str) -> str | None:
    rules, launcher = ruler.task.staffing, step.case.launcher
    if rules and rules.not_by_launcher and launcher and step.host.actors.name(launcher) == name:
        return "they launched this case"
    return None


def binding_deed(step: Step, item: Activity) -> Part | None:
    """Return the latest work on the task that the item's wf:sameActorAs names."""
    same_as = item.task.staffing.same_as if item.task.staffing else None
    keepers = {item.scope, step.case.root} if same_as else ()
    deeds = (deed for keeper in keepers for deed in keeper.having(DEED))
    alike = [deed for deed in deeds if deed.task and deed.task.iri == same_as]
    return sorted(alike, key=lambda deed: deed.facts["since"])[-1] if alike else None


def _past(step: Step, item: Activity, ruler: Activity, name: str) -> str | None:
    rules = ruler.task.staffing
    assert rules is not None
    same_as = rules.same_as if ruler is item else None
    if not (rules.not_by or same_as):
        return None
    keepers, theirs = {ruler.scope, step.case.root}, holds(step, item, name)
    parts = _parts_naming(step, name) if rules.not_by else []
    for deed in (part for part in parts if part.facts.get("kind") == DEED):
        assert deed.task is not None
        own = deed.task is ruler.task and theirs  # the record is from starting this item
        if deed.parent in keepers and deed.task.iri in rules.not_by and not own:
            return f"they have worked on '{deed.task.name}' in this case"
    if same_as and (latest := binding_deed(step, item)):
        assert latest.task is not None
        if (performer := step.host.actors.name(latest.facts["performer"])) != name:
            return f"it is for {performer}, who did '{latest.task.name}'"
    # Check open items too, or one person could get two parallel items that exclude each other.
    for held in (part for part in parts if isinstance(part, Activity) and not theirs):
        for depth, other in enumerate(held.lineage() if holds(step, held, name) else ()):
            reached = depth <= 1 or rules.binds_worklets  # the task's item, or an instance of it
            in_net = ruler.scope.by_task.get(other.key) is other
            if reached and in_net and other.task.iri in rules.not_by:
                return f"they hold '{held.path}' in this case"
    return None


def _parts_naming(step: Step, name: str) -> list[Part]:
    """List a person's deeds and held items, oldest first, under each IRI that has their name."""
    actors, involved = step.host.actors, step.case.involved
    former = filterfalse(actors.participants.__contains__, involved.described)
    iris = {Iri(ACTOR + segment(name)), *actors.named(name), *former}
    parts = [part for iri in iris if actors.name(iri) == name for part in involved.of(iri)]
    return sorted(parts, key=lambda part: (part.facts["since"], part.id))
