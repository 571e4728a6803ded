"""A durable subscriber gets every event once and in order, though it fails or is away."""

from runtime.simulation.subject import Subject


class Subscribers(Subject):
    CONSTRUCTS = ("subscriber: failed", "subscriber: was away", "subscriber: erased unheard")

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.events = {}  # the case of each event that it must get, by the event's id
        self.steps, self.heard = {}, []
        self.leave, self.fails_at = None, None
        self.has_run = self.has_failed = False
        simulation.engine.on("*", self.hear, group="all")()  # the group begins, and is left

    def moves(self):
        return [(2, self.subscribe), (1, self.fail_soon), (2, self.simulation.run)]

    def opened(self):
        self.leave = None
        if self.chance(0.6):
            self.subscribe()

    def subscribe(self):
        """This also ends the pause after a failure."""
        if self.leave:
            self.leave()
        self.leave = self.engine.on("*", self.hear, group="all")
        self.fails_at, self.has_failed = None, False

    def fail_soon(self):
        self.fails_at = len(self.heard) + self.random.randrange(4)

    def hear(self, event):
        if len(self.heard) == self.fails_at:
            self.fails_at, self.has_failed = None, True
            self.reach("subscriber: failed")
            raise OSError("the other system is down")
        self.heard.append(event.id)
        self.has_failed = False

    def ran(self):
        self.has_run = self.leave and not self.has_failed
        if not self.leave:
            self.reach("subscriber: was away")

    def removed(self, case, how):
        self.steps.pop(case, None)
        if how == "erase":  # but pruning must wait for it
            for id in {id for id, each in self.events.items() if each == case} - {*self.heard}:
                del self.events[id]
                self.reach("subscriber: erased unheard")

    def check(self):
        for case in self.simulation.changed:
            for event in self.engine.history(case.id, first=self.steps.get(case.id, 0) + 1):
                assert event.id not in self.events
                self.events[event.id] = case.id
                self.reach(*[event.type] * (case.workflow == "main"))
            self.steps[case.id] = case.steps
        expected = sorted(self.events)
        assert self.heard == (expected if self.has_run else expected[: len(self.heard)])
        self.has_run = False
