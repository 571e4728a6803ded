"""A signal reaches just the tasks that waited when it was sent, and each of them once."""

from dataclasses import dataclass
from functools import partial
from itertools import count

from runtime.simulation.subject import Subject

from kgwf import File

LISTENER = """
:listener a wf:Workflow ; wf:endless true ; wf:start :before ;
    wf:variable [ wf:name "number" ; wf:type xsd:integer ] , [ wf:name "note" ; wf:type wf:File ] .
:before a wf:Task ; wf:join wf:XOR ; wf:next :wait .
:wait a wf:Task ; wf:awaits [ wf:signal "bell" ] ; wf:output "number", "note" ; wf:next :ring .
:ring a wf:Task ; wf:throws "bell" ; wf:next :before .
"""


@dataclass
class Listener:
    task: str = "before"
    number: int | None = None  # of the last signal with data that it took
    is_suspended: bool = False
    held: tuple = ()  # the number of the signal that came while it was suspended

    def hear(self, number):
        if self.task == "wait" and self.is_suspended:
            self.held = self.held or (number,)
        elif self.task == "wait":
            self.task, self.number, self.held = "ring", number or self.number, ()


class Signals(Subject):
    CONSTRUCTS = ("signal: taken", "signal: held", "signal: to one case", "signal: thrown")

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.listeners, self.numbers = {}, count(1)
        simulation.load(LISTENER)

    def moves(self):
        if len(self.listeners) < 3:
            return [(1, self.launch)]
        holders = [case for case, listener in self.listeners.items() if listener.held]
        case = self.pick(holders or list(self.listeners))
        listener = self.listeners[case]
        moves = [(3, self.send), (1, partial(self.send, case))]
        if listener.is_suspended:
            return [*moves, (9 if listener.held else 1, partial(self.resume, case))]
        if listener.task == "wait":
            return [*moves, (7, partial(self.suspend, case))]
        return [*moves, (9, partial(self.throw if listener.task == "ring" else self.go_on, case))]

    def launch(self):
        while len(self.listeners) < 3:
            self.listeners[case := self.engine.launch("listener").id] = Listener()
            if self.chance(0.7):
                self.go_on(case)

    def go_on(self, case):
        self.engine.complete(self.engine.items(case)[0].id)
        listener = self.listeners[case]
        listener.task = "wait" if listener.task == "before" else "before"

    def suspend(self, case):
        self.engine.suspend(case)
        self.listeners[case].is_suspended = True

    def resume(self, case):
        self.engine.resume(case)
        listener = self.listeners[case]
        listener.is_suspended = False
        for number in listener.held:
            listener.hear(number)
            self.reach("signal: held")

    def send(self, case=None):
        self.simulation.catch_up()
        number = next(self.numbers)
        self.engine.signal("bell", {"number": number, "note": File("n", b"%d" % number)}, case)
        if case:
            self.listeners[case].hear(number)
            self.reach("signal: to one case")
        else:
            self.simulation.tell("signalled", number)

    def throw(self, case):
        """`run` delivers most of it, so a restart and a task that is too late come in between."""
        self.simulation.catch_up()
        self.go_on(case)
        self.simulation.tell("signalled", None)
        if self.chance(0.3):
            self.simulation.restart()
        if self.chance(0.6):
            self.go_on(case)
        self.simulation.run()
        self.reach("signal: thrown")

    def signalled(self, number):
        for listener in self.listeners.values():
            listener.hear(number)

    def removed(self, case, how):
        self.listeners.pop(case, None)

    def check(self):
        for case, listener in self.listeners.items():
            [item] = self.engine.items(case, status="suspended" if listener.is_suspended else None)
            data = self.simulation.cases[case].data
            assert (item.task, data.get("number")) == (listener.task, listener.number)
            if listener.number:
                assert self.engine.file(data["note"].id) == b"%d" % listener.number
                self.reach("signal: taken")
