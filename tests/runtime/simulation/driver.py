"""Mixes the commands of all subjects on one store, with clock jumps, restarts and removals."""

import random
from collections import Counter
from datetime import timedelta
from itertools import chain

from runtime.simulation.files import Files
from runtime.simulation.knowledge import Knowledge
from runtime.simulation.nets import Nets
from runtime.simulation.processes import Processes
from runtime.simulation.promises import Promises
from runtime.simulation.signals import Signals
from runtime.simulation.starts import Starts
from runtime.simulation.subscribers import Subscribers
from runtime.simulation.votes import Votes
from support import MONDAY, PREFIXES

from kgwf import Engine, ManualClock, restore

# A seed gives most of its commands to one of these groups, so that it gets deep into them.
# A subject that is listed more often gets more.
LEADS = {
    "nets": [Nets],
    "bpmn": [Processes],
    "across": [*[Knowledge, Starts, Signals] * 3, Files, Votes, Subscribers],
}
UPKEEP = ("restart", "restore", "compact", "erase", "prune", "clock back")


class Simulation:
    def __init__(self, folder, seed, lead):
        self.folder, self.random = folder, random.Random(seed)
        self.clock, self.reached = ManualClock(MONDAY), Counter()
        self.engine = self.open()
        self.cases = {}  # all that the store has, as the last command left them
        self.changed = []  # those that it changed
        self.is_late = False  # timers may be overdue
        self.subjects, self.lead = {}, LEADS[lead]
        for kind in dict.fromkeys([Promises, *chain(*LEADS.values())]):
            self.subjects[kind] = kind(self, seed)
        self.tell("opened")

    def open(self):
        return Engine(self.folder / "store", self.clock, workers=1)

    def close(self):
        self.engine.close()

    def stored_files(self):
        return {path.name for path in self.folder.glob("store/files/*/*")}

    def __getitem__(self, kind):
        return self.subjects[kind]

    def reach(self, *constructs):
        self.reached.update(constructs)

    def tell(self, what, *arguments):
        for subject in self.subjects.values():
            getattr(subject, what)(*arguments)

    def file(self, name, turtle):
        (self.folder / name).write_text(PREFIXES + turtle, "utf-8")
        return self.folder / name

    def load(self, turtle):
        return self.engine.load(self.file("net.ttl", turtle), allow_unsound=True)

    def step(self):
        anyone = [subject for subject in self.subjects.values() if type(subject) is not Promises]
        leaders = [self[kind] for kind in self.lead]
        [group] = self.random.choices([leaders, anyone, [self]], [75, 12, 13])
        weights, moves = zip(*self.random.choice(group).moves(), strict=True)
        self.random.choices(moves, weights)[0]()
        self.check()

    def check(self):
        before, self.cases = self.cases, {case.id: case for case in self.engine.cases()}
        assert before.keys() <= self.cases.keys(), "a case is lost"
        self.changed = [case for id, case in self.cases.items() if case != before.get(id)]
        self.tell("check")

    def finish(self):
        self[Subscribers].subscribe()
        self.run()
        self.check()
        self[Knowledge].look_back()
        assert self.engine.verify().differences == []

    def moves(self):
        upkeep = [(4, self.restart), (2, self.restore), (1.5, self.compact)]
        return [(8, self.run), (8, self.wait), (3, self.erase), (2, self.prune), *upkeep]

    def run(self):
        self.engine.run()
        while self[Nets].end_runaways():
            self.engine.run()
        self.is_late = False
        self.tell("ran")

    def catch_up(self):
        """Fire the overdue timers, before a command whose oracle does not expect them."""
        if self.is_late:
            self.run()
            self.check()

    def wait(self):
        minutes = self.random.choice([1, 6, 40, 70, -20])
        self.clock.advance(timedelta(minutes=minutes))
        self.is_late = True
        if minutes < 0:
            self.reach("clock back")

    def restart(self, meanwhile=None):
        self.engine.close()
        if meanwhile:
            meanwhile()
        self.engine = self.open()
        self.tell("opened")
        self.reach("restart")

    def restore(self):
        store, taken = self.folder / "store", self.engine.snapshot()
        self.restart(lambda: restore(store / "snapshots", taken.id, store, overwrite=True))
        self.reach("restore")

    def compact(self):
        self.engine.compact()
        self.reach("compact")

    def erase(self):
        if self.cases:
            case = self.random.choice(list(self.cases))
            self.engine.erase(case)
            self.forget(case, "erase")

    def prune(self):
        self.engine.snapshot()
        for case in self.engine.prune(timedelta(0)).cases:
            assert self.cases[case].status in ("completed", "cancelled", "compensated")
            self.forget(case, "prune")

    def forget(self, case, how):
        del self.cases[case]
        self.tell("removed", case, how)
        self.reach(how)
