"""The rule trees that tasks and workflows name."""

from kgwf.rules.tree import EXCEPTIONS, SELECTION
from kgwf.spec.graph import Node, as_term, closest


def rules_of(node: Node) -> dict[str, str]:
    """The IRI of each tree that a task or a workflow names, by what the tree decides."""
    return {kind: root.iri for kind, root in roots_of(node).items()}


def roots_of(node: Node) -> dict[str, Node]:
    named = [(SELECTION, root) for root in node.parts("rules")[:1]]
    for handler in node.parts("onException"):
        for kind in handler.read("on", as_term):
            if kind in EXCEPTIONS:
                named += [(kind, root) for root in handler.parts("rules")[:1]]
            else:
                meant = closest(kind, EXCEPTIONS)
                kinds = ", ".join(f"wf:{other}" for other in EXCEPTIONS)
                remedy = f"did you mean wf:{meant}?" if meant else f"use one of {kinds}"
                handler.refuse(f"wf:{kind} is no kind of exception; {remedy}")
    roots: dict[str, Node] = {}
    for kind, root in named:
        if not root.iri:
            node.refuse("a tree keeps the IRI of its first rule; give that one, such as :large")
        elif roots.setdefault(kind, root) is not root:
            node.refuse(f"it has two trees of rules for wf:{kind}; join them with wf:ifFalse")
    return roots
