"""Builds the look-up tables with which events and stored state are read back against a spec."""

from weakref import WeakKeyDictionary

from kgwf.case.plans import plan_of
from kgwf.model import Net, Spec, Task

_UNKNOWN = Net("", "", "", {}, {})


class Layout:
    """Finds the nets, tasks and places of a spec, and of the worklets that its cases run."""

    def __init__(self, spec: Spec) -> None:
        self.nets: dict[str, Net] = {}
        self.tasks: dict[str, Task] = {}
        self.places: dict[str, str] = {}
        self.written: dict[tuple[str, str], Task] = {}  # by its net's node and its own IRI
        self.net_of: dict[Task, Net] = {}
        self._nets_beside: dict[Task, dict[str, Net]] = {}
        self.watches = False  # whether any task has a wf:until
        self.awaits = False  # or a wf:awaits
        self.reacts = False  # whether enabling or doing a task may concern more than its case
        self.adopt(spec)

    def adopt(self, spec: Spec) -> Task:
        """Add a worklet's spec to the tables, and return a task that calls it.

        That task stands in when the worklet runs for no task of any net.
        """
        if known := self.tasks.get(spec.node):
            return known
        root = spec.root
        self.reacts |= bool(spec.recruits)
        written = {
            name for task in root.tasks.values() for name in (*task.outputs, *task.assignments)
        }
        caller = Task(
            root.name,
            root.iri,
            spec.node,
            root.name,
            root.label,
            subnet=root.name,
            outputs=tuple(sorted(written & root.variables.keys())),
        )
        for net in spec.nets.values():
            self.nets[net.node] = net
            self.places |= {place.node: place.name for place in net.places.values()}
            for task in (*net.tasks.values(), *([caller] if net is root else [])):
                self.net_of[task] = net
                self.watches |= task.until is not None
                self.awaits |= task.awaits is not None
                self.reacts |= task is not caller and not plan_of(task).routine
                self._nets_beside[task] = spec.nets
                if not task.absorbs and task is not caller:
                    self.written[net.node, task.iri] = self.tasks[task.node] = task
                elif task.absorbs:
                    self.tasks[task.node] = task
        self.tasks[spec.node] = caller
        return caller

    def called(self, task: Task) -> Net:
        """Return a task's sub-net. Nothing is known of a workflow that has yet to be looked up."""
        return _UNKNOWN if task.calls else self._nets_beside[task][task.subnet or ""]


def spec_node(node: str) -> str:
    """Return the node of the version that a net, a task or a place belongs to."""
    return node.partition("/")[0]


_LAYOUTS: WeakKeyDictionary[Spec, Layout] = WeakKeyDictionary()


def layout_of(spec: Spec) -> Layout:
    if spec not in _LAYOUTS:
        _LAYOUTS[spec] = Layout(spec)
    return _LAYOUTS[spec]
