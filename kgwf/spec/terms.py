"""Finds terms that are misspelt, misplaced or in the wrong namespace.

SHACL cannot: a node with a mistyped class conforms, since no shape targets it. Each fault is
reported, and then mended in the graph, so that its consequences aren't reported as well.
"""

from pyoxigraph import NamedNode

from kgwf.spec import language
from kgwf.spec.graph import TYPE, Graph, Node
from kgwf.spec.knowledge import RESERVED
from kgwf.spec.net_structure import NETS, NODES, is_node
from kgwf.text import closest, local_name
from kgwf.vocab import OWN, WF


def check_terms(graph: Graph) -> None:
    _check_namespace(graph)
    _leave_out_participants(graph)
    nodes = [node for node in graph.nodes.values() if node.properties]
    for node in nodes:
        _check_subject(node)
        _check_values(node)
        _check_properties(node)
        _check_classes(node)
    roles = {node: {kind.wf for kind in node.classes if kind.wf} for node in graph.nodes.values()}
    for node in nodes:
        _check_parts(node, roles)
    own = {_namespace(workflow.iri) for workflow in graph.of_class("Workflow")}
    for node in nodes:
        if kinds := roles[node] & language.authoring_classes():
            _check_places(node, kinds, own)
    for node in nodes:
        _check_reserved_terms(node)


def _leave_out_participants(graph: Graph) -> None:
    people = [node for node in graph.of_class("Participant", "System") if not node.is_a(*NODES)]
    if people:
        who = f"{people[0]} and {len(people) - 1} more are" if people[1:] else "it is"
        people[0].warn(
            f"{who} left out, as participants belong to the knowledge graph; "
            "give this same file to `load_data` (`kgwf load-data`), which takes them"
        )
    for node in people:
        for capability in node.values("hasCapability"):
            if isinstance(capability, Node) and not capability.iri:
                capability.properties = {}
        node.properties = {}


def _check_reserved_terms(node: Node) -> None:
    """Report a statement that could pass for one of the engine's own.

    Queries see all graphs as one, so even a remark in a spec must not use the engine's terms in
    that way.
    """
    said = [kind.iri for kind in node.classes if kind.wf not in language.authoring_classes()]
    said += [
        p for p in node.properties if p.removeprefix(WF) not in language.authoring_properties()
    ]
    for term in said:
        if term.startswith(RESERVED):
            shown = node.graph.shorten(term)
            node.refuse(f"only kgwf writes {shown}, in state and history; use a term of your own")


def _namespace(iri: str) -> str:
    return iri[: max(iri.rfind("#"), iri.rfind("/")) + 1]


def _term(graph: Graph, name: str) -> Node:
    return graph.node(NamedNode(WF + name))


def _rename(node: Node, predicate: str, to: str | None) -> None:
    values = node.properties.pop(predicate)
    if to:
        node.properties.setdefault(to, {}).update(values)


def _check_namespace(graph: Graph) -> None:
    """Find a file whose every term is foreign, as when its wf: prefix lacks the final #."""
    if graph.of_class("Workflow"):
        return
    kinds = ((node, kind.iri) for node in graph.nodes.values() for kind in node.classes)
    for workflow, iri in kinds:
        if iri.endswith("Workflow") and not iri.startswith(WF):
            wrong = iri.removesuffix("Workflow")
            workflow.refuse(
                f"its class is in the namespace <{wrong}>, which is not kgwf's; "
                f"write `@prefix wf: <{WF}> .` and `a wf:Workflow`"
            )
            break
    else:
        return

    def mended(iri: str) -> str:
        name = iri.removeprefix(wrong)
        return WF + name if name in language.terms() else iri

    for node in list(graph.nodes.values()):
        node.properties = {
            mended(predicate): {
                graph.node(NamedNode(mended(value.iri)))
                if isinstance(value, Node) and value.iri and not value.properties
                else value: None
                for value in values
            }
            for predicate, values in node.properties.items()
        }


def _check_subject(node: Node) -> None:
    speaks = node.is_a(*NETS, *NODES) or any(key.startswith(WF) for key in node.properties)
    if speaks and (node.wf is not None or node.iri.startswith(OWN)):
        node.refuse("this IRI is kgwf's own and cannot be described; use a prefix of your own")
    if node.wf in ("end", "continue") or (not speaks and node.wf is not None):
        node.properties = {}


def _check_classes(node: Node) -> None:
    kinds = sorted(
        {kind.wf for kind in node.classes if kind.wf in language.authoring_classes() and kind.wf}
    )
    if len(kinds) > 1 and set(kinds) != set(NETS):
        node.refuse(
            f"it is both {_noun(kinds[0])} and {_noun(kinds[1])}; keep one of these classes"
        )
    if not node.iri and node.is_a(*NETS, *NODES):
        node.refuse("history refers to nets and nodes by IRI; give it one, such as :approve")


def _unknown(node: Node, name: str, what: str, candidates: frozenset[str]) -> str | None:
    """Report a term that the language lacks, and give the one that was probably meant."""
    spellings = language.spellings(candidates)
    meant = spellings.get(name) or spellings.get(closest(name, spellings) or "")
    remedy = f"did you mean wf:{meant}?" if meant else "docs/language.md lists the terms"
    if name in ("label", "comment", "description"):
        meant, remedy = None, f"did you mean rdfs:{'label' if name == 'label' else 'comment'}?"
    node.refuse(f"wf:{name} is not {what}; {remedy}")
    return meant


def _check_values(node: Node) -> None:
    for predicate, values in node.properties.items():
        for value in [value for value in values if isinstance(value, Node)]:
            if (name := value.wf) is None or value.properties:
                continue
            if predicate == TYPE and not (name in language.terms() and name[:1].isupper()):
                meant = _unknown(node, name, "a class", language.authoring_classes())
            elif predicate.startswith(WF) and not (
                name in language.authoring_values() or name in language.terms()
            ):
                meant = _unknown(node, name, "a term", language.authoring_values())
            else:
                continue
            if meant or predicate == TYPE:
                del values[value]
            if meant:
                values[_term(node.graph, meant)] = None


def _check_properties(node: Node) -> None:
    for predicate in [predicate for predicate in node.properties if predicate.startswith(WF)]:
        if (name := predicate.removeprefix(WF)) not in language.terms():
            _mend_property(node, name)


def _mend_property(node: Node, name: str) -> None:
    meant = _unknown(node, name, "a property of the language", language.authoring_properties())
    _rename(node, WF + name, meant and WF + meant)


def _noun(kind: str) -> str:
    label = language.terms()[kind].label or kind
    return f"{'an' if label[0] in 'aeiou' else 'a'} {label}"


def _check_parts(node: Node, roles: dict[Node, set[str]]) -> None:
    """Give each part in brackets its role, and find the nodes that stand where a part should."""
    for value in node.values("next"):
        if isinstance(value, Node) and value.has("to"):
            node.refuse("wf:next takes a node; for a flow in brackets write wf:flow")
            _move(node, value, "next", "flow")
    for predicate, values in list(node.properties.items()):
        name = predicate.removeprefix(WF)
        if not (kind := language.part_class(name)):
            continue
        for value in [value for value in values if isinstance(value, Node) and not value.is_list]:
            stands = value.is_a(*NETS, *NODES) or value.wf == "end"
            if name == "flow" and (stands or (is_node(value) and value.has("next"))):
                node.refuse(f"wf:flow takes [ wf:to … ]; without a guard write `wf:next {value}`")
                _move(node, value, "flow", "next")
            elif name == "onError" and stands:
                node.refuse(f"wf:onError takes a route; write `wf:onError [ wf:to {value} ]`")
                _move(node, value, name, None)
            elif kind == "Addressing" and value.iri and not value.properties:
                continue  # it was meant as a name, and its shape says how to write one
            elif stands or (value.iri and not value.properties):
                what = "something else" if stands else "not described in the file"
                node.refuse(f"wf:{name} takes {_noun(kind)}, but {value} is {what}; describe one")
                _move(node, value, name, None)
            else:
                roles[value].add(kind)


def _move(node: Node, value: Node, term: str, to: str | None) -> None:
    del node.properties[WF + term][value]
    if to:
        node.properties.setdefault(WF + to, {})[value] = None


def _check_places(node: Node, kinds: set[str], own_namespaces: set[str]) -> None:
    if kinds & {"Variable", "Assignment"} and not node.iri and not node.has("name"):
        node.refuse('it needs a name; add one, such as `wf:name "amount"`')
    for predicate in list(node.properties):
        name = local_name(predicate)
        if not predicate.startswith(WF):
            if name in language.authoring_properties() and _namespace(predicate) in own_namespaces:
                node.warn(f"{node.graph.shorten(predicate)} has no effect; did you mean wf:{name}?")
        elif name not in language.authoring_properties():
            _mend_property(node, name)  # a term of state or history
        elif (domain := language.domain(name)) and not kinds.intersection(domain):
            *others, last = map(_noun, domain)
            places = f"{', '.join(others)} or {last}" if others else last
            node.refuse(f"wf:{name} does not go on {_noun(min(kinds))}; put it on {places}")
            _rename(node, predicate, None)
