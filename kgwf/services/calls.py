"""Finds the workflows that run as a part of another, and so are not offered for launching."""

from collections.abc import Mapping

from kgwf.core.core import Core
from kgwf.model import Spec
from kgwf.spec.rules import places
from kgwf.walks import closure


def worklet_names(core: Core) -> set[str]:
    """Return the current workflows that another has as a sub-net, or names in its rules.

    A call does not count if the called workflow leads back to its caller, since one of the two
    must be launched.
    """
    specs = [core.specs(node) for node in core.specs.current.values()]
    names = {spec.root.iri: spec.name for spec in specs}
    calls = {spec.name: _called_by(core, spec, names) for spec in specs}
    return {
        name
        for caller, called in calls.items()
        for name in called
        if caller not in closure([name], lambda each: calls.get(each, ()))
    }


def _called_by(core: Core, spec: Spec, names: Mapping[str, str]) -> set[str]:
    called = {names[net.iri] for net in spec.nets.values() if net.iri in names}
    found = (core.rules.tree_for(spec, *place) for place in places(spec)) if core.rules.any else ()
    for tree in {tree.iri: tree for tree in found if tree}.values():
        called.update(tree.resolve(word) for rule in tree.rules.values() for word in rule.then)
    return called
