"""Look-up tables of a spec, for reading events and stored state back."""

from weakref import WeakKeyDictionary

from kgwf.model import Spec


class Layout:
    def __init__(self, spec: Spec) -> None:
        nets = spec.nets.values()
        tasks = [task for net in nets for task in net.tasks.values()]
        self.nets = {net.node: net for net in nets}
        self.tasks = {task.node: task for task in tasks}
        self.places = {place.node: place.name for net in nets for place in net.places.values()}
        self.written = {(task.net, task.iri): task for task in tasks if not task.absorbs}
        # Most steps move one token along every arc. Their events leave that unsaid.
        self.usual_takes = {task: dict.fromkeys(task.preset, -1) for task in tasks}
        self.usual_gives = {task: {flow.place: 1 for flow in task.flows} for task in tasks}


_LAYOUTS: WeakKeyDictionary[Spec, Layout] = WeakKeyDictionary()


def layout_of(spec: Spec) -> Layout:
    if spec not in _LAYOUTS:
        _LAYOUTS[spec] = Layout(spec)
    return _LAYOUTS[spec]
