"""Cases that start by themselves: each launch is made exactly once, and none during a pause."""

from collections import Counter
from datetime import timedelta

from runtime.simulation.files import Files
from runtime.simulation.knowledge import Knowledge
from runtime.simulation.subject import Subject
from support import MONDAY

STARTED = """
:started a wf:Workflow ; rdfs:label "{label}" ; wf:start :look ;
    wf:variable [ wf:name "node" ; wf:type rdfs:Resource ] , [ wf:name "paper" ; wf:type wf:File ] ,
        [ wf:name "number" ; wf:type xsd:integer ] ;
    wf:launchOn [ wf:cron "0 * * * *" ; wf:catchUp {catches_up} ] , [ wf:message "go" ] ,
        [ wf:signal "bell" ] , [ wf:select "SELECT ?node {{ ?node ex:flag ?any }}" ] .
:look a wf:Task ; wf:next wf:end .
"""
HOUR = timedelta(hours=1)


class Starts(Subject):
    CONSTRUCTS = (
        *("start: cron", "start: message", "start: signal", "start: select", "start: paused"),
        *("start: repeated key", "start: failed", "start: new version"),
    )

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.due, self.made = Counter(), Counter()  # launches, each as its kind and its cause
        self.cases, self.rows, self.papers = set(), set(), {}
        self.is_paused, self.has_run = False, False
        self.next_time, self.catches_up = MONDAY + HOUR, self.chance(0.5)
        self.load()

    def moves(self):
        versions = [(1, self.new_version), (1, self.send_badly), (2, self.simulation.wait)]
        return [(6, self.send), (5 if self.is_paused else 2, self.pause), (2, self.end), *versions]

    def load(self):
        label, catches_up = self.random.random(), str(self.catches_up).lower()
        self.simulation.load(STARTED.format(label=label, catches_up=catches_up))

    def new_version(self):
        self.load()
        self.engine.migrate("started")
        self.reach("start: new version")

    def send(self):
        key, files = f"key {self.random.randrange(5)}", self.simulation[Files]
        is_repeated = key in self.papers
        content = self.papers.setdefault(key, files.content())
        delivery = self.engine.send("go", key, {"paper": files.file(content)})
        assert delivery.duplicate == is_repeated
        if is_repeated:
            self.reach("start: repeated key")
        else:
            self.due["message", key] += 1
            files.hold(key, content)

    def send_badly(self):
        """A launch that cannot be made waits as an incident, until it is corrected."""
        if self.is_paused:
            return
        key = f"bad {self.random.random()}"
        assert self.engine.send("go", key, {"number": "many"}).kept
        self.simulation.check()
        [incident] = self.engine.incidents(code="Launch")
        self.engine.set_data(incident.id, {"number": 1})
        self.engine.resolve(incident.id)
        self.due["message", key] += 1
        self.reach("start: failed")

    def pause(self):
        self.is_paused = not self.is_paused
        if self.is_paused:
            self.engine.pause_starts("started")
        else:
            self.reach(*["start: paused"] * bool(self.due - self.made))
            self.engine.resume_starts("started")
            self.simulation.run()

    def end(self):
        for item in self.engine.items(workflow="started")[:2]:
            self.engine.complete(item.id)

    def signalled(self, number):
        self.due["signal", number] += 1

    def ran(self):
        self.has_run, times = not self.is_paused, []
        while self.has_run and self.next_time <= self.simulation.clock.now():
            times.append(("cron", self.next_time))
            self.next_time += HOUR
        self.due.update(times if self.catches_up else times[-1:])

    def removed(self, case, how):
        self.cases.discard(case)  # so a key that launches it again is counted again

    def check(self):
        rows = self.simulation[Knowledge].flagged()
        self.due.update(("select", node) for node in rows - self.rows)
        self.rows = rows
        for case in self.simulation.changed:
            if case.workflow == "started" and case.id not in self.cases:
                assert not self.is_paused, "it was launched during a pause"
                self.note(case)
        assert not self.made - self.due, "these launches are too many"
        assert not (self.has_run and self.due - self.made), "these launches are missing"
        self.has_run = False

    def note(self, case):
        details = self.engine.history(case.id)[0].details
        kind, given = details["launchedOn"], case.data.get("node", case.data.get("number"))
        cause = {"cron": details.get("scheduledFor"), "message": case.key}.get(kind, given)
        self.made[kind, cause] += 1
        self.cases.add(case.id)
        self.simulation[Files].hand_over(case.key, case.id)
        self.reach(f"start: {kind}")
