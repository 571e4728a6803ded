"""Who may call what. An operation that is not listed here is for admins alone."""

from dataclasses import dataclass
from functools import cache

from kgwf.errors import ForbiddenError

_OBSERVING = """
    workflows draw case cases why items item participants knowledge messages incidents history
    receipts verify query query_text queries export_chunks snapshots diff stats health events
    metrics rule_trees rules rule_versions try_rules
"""
_OPERATING = """
    launch launch_many set_data suspend resume cancel cancel_region compensate start complete
    complete_many fail skip cancel_item add_instance force_complete claim release delegate reassign
    set_priority recruit trigger send resolve run
"""
_DESIGNING = "load migrate add_rule correct_rules roll_back_rules"

# These hold for everyone's work.
WIDE = {
    "observer": set(_OBSERVING.split()),
    "operator": {*_OBSERVING.split(), *_OPERATING.split()},
    "designer": {*_OBSERVING.split(), *_DESIGNING.split()},
}
# These hold only for one's own, as `own_work` checks.
_PARTICIPATING = """
    workflows launch items item claim release delegate start complete fail case cases history why
    draw
"""
OWN = {
    "participant": set(_PARTICIPATING.split()),
    "worker": {"lease", "extend_lease", "end_lease", "complete", "fail", "run"},
}


@cache
def rights_for(operation: str) -> tuple[str, ...]:
    """Any one of them opens it."""
    return (*(right for right, names in (OWN | WIDE).items() if operation in names), "admin")


@dataclass(frozen=True)
class Principal:
    """Whoever a request comes from."""

    name: str
    rights: frozenset[str]
    # The store's owner, who could open it directly, and so may act as anyone or as no one.
    local: bool = False

    def has(self, right: str) -> bool:
        implied = right == "observer" and not self.rights.isdisjoint(WIDE)
        return implied or right in self.rights or "admin" in self.rights

    def may(self, operation: str) -> bool:
        return not self.rights.isdisjoint(rights_for(operation))

    def may_for_all(self, operation: str) -> bool:
        return not self.rights.difference(OWN).isdisjoint(rights_for(operation))

    def check(self, operation: str) -> None:
        if not self.may(operation):
            raise ForbiddenError(
                f"{self.name} may not use `{operation}`. That takes a token with the right "
                f"{' or '.join(rights_for(operation))}."
            )


LOCAL = Principal("local", frozenset({"admin"}), local=True)
