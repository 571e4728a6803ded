"""Lets each token at an event-based gateway wait for its own events.

A deferred choice serves its tokens one after another. So where several may come at once, each
makes the choice in a net of its own, and says by an escalation which event it was.
"""

from dataclasses import replace

from kgwf.formats.bpmn.nets import Exit, Net, Node, around
from kgwf.vocab import segment


def separate(net: Net) -> None:
    nodes = net.nodes()
    gateways = [node for node in nodes if node.kind == "Condition" and len(node.exits) > 1]
    for gateway in [each for each in gateways if _may_crowd(net, nodes, each)]:
        _enclose(gateway)


def _may_crowd(net: Net, nodes: list[Node], gateway: Node) -> bool:
    """Tell whether some node may send two tokens on their way to the gateway."""
    before = net.leading_to([gateway])
    for node in nodes:
        ways = sum(each.target in before for each in node.exits)
        guarded = any(each.terms or each.default for each in node.exits)
        chooses = node.kind == "Condition" or (node.split == "XOR" and guarded)
        if (ways > 1 and not chooses) or (ways and node.has("threads")):
            return True
        if any(to in before and not interrupts for to, interrupts in node.escalations.values()):
            return True
    return False


def _enclose(gateway: Node) -> None:
    events = gateway.targets()
    choice = replace(gateway, exits=[], escalations={})
    task = around(choice, "race")
    gateway.kind, gateway.suffix, gateway.subnet = task.kind, task.suffix, task.subnet
    gateway.exits = []
    for event in events:
        waiting = choice.then(replace(event, exits=[], suffix=f".{segment(gateway.name)}"))
        after = Node(f"{event.name}.after_{gateway.name}", exits=event.exits, split=event.split)
        event.exits = [Exit(after)]  # for other flows that lead to it
        if event is events[0]:
            gateway.then(after)
        else:
            waiting.then(
                Node(f"{event.name}.won_{gateway.name}", terms=[("escalates", after.name)])
            )
            gateway.escalations[after.name] = after, True
