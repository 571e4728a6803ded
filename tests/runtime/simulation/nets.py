"""Any command at all on random nets, which `Promises` then checks."""

import re
from contextlib import suppress
from datetime import timedelta
from functools import partial

from runtime.simulation.random_workflows import PEOPLE, RandomWorkflow
from runtime.simulation.subject import Subject

from kgwf import KgwfError, TaskError
from kgwf.case.parts import DEED

MOST_CALLS = 15  # of the handler in one run
WORK = ("TaskStarted", "TaskCompleted", "TaskSkipped")
ENDED = ("completed", "cancelled", "compensated")


class Nets(Subject):
    CONSTRUCTS = (
        *("CaseCompleted", "CaseMigrated", "ConditionMet", "EscalationCaught", "IncidentOpened"),
        *("KnowledgeChanged", "SignalReceived", "TaskFailed", "TimerFired"),
    )

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.turtle, self.calls = None, 0

    def opened(self):
        self.engine.handler("work")(self.work)

    def work(self, item):
        self.calls += 1
        if self.calls > MOST_CALLS:  # a loop of automated tasks is allowed to go on for ever
            self.engine.stop()
        if self.chance(0.3):
            raise TaskError(self.pick(["caught", "other"]))
        return {"ok": self.chance(0.5)} if item.outputs else None

    def end_runaways(self):
        """Cancel the cases if `work` had to stop the run, and say whether it had to."""
        stopped, self.calls = self.calls > MOST_CALLS, 0
        for case in self.engine.cases(workflow="main") if stopped else ():
            if case.status not in ENDED:
                self.engine.cancel(case.id)
        return stopped

    def moves(self):
        cases = [case for case in self.simulation.cases.values() if case.workflow == "main"]
        open_cases = [case for case in cases if case.status not in ENDED]
        if not open_cases or (len(open_cases) < 2 and self.chance(0.1)):
            return [(1, self.launch)]
        case = self.pick(open_cases if self.chance(0.95) else cases).id
        items = self.engine.items(case) + self.engine.items(case, status="suspended")
        moves = self.on_case(case) + (self.on_item(self.pick(items)) if items else [])
        moves += [(12, partial(self.repair, each)) for each in self.engine.incidents(case)[:1]]
        for name in ("bell", "whistle"):
            is_awaited = any(f"signal '{name}'" in each.message for each in self.engine.why(case))
            moves.append((10 if is_awaited else 0.5, partial(self.engine.signal, name, case=case)))
        attempts = [(weight, partial(self.attempt, move)) for weight, move in moves]
        return [(8, self.simulation.run), (4, self.simulation.wait), *attempts]

    def attempt(self, move):
        with suppress(KgwfError):
            move()

    def launch(self):
        if self.turtle is None:
            for name, roles in PEOPLE.items():
                self.engine.add_participant(name, roles, capacity=2)
        if self.turtle is None or self.chance(0.5):
            self.turtle = RandomWorkflow(self.random).turtle()
            # A migration may then add the rules of wf:notBy.
            lenient = re.sub(r"wf:notBy [^\s;]+", 'rdfs:comment ""', self.turtle)
            self.simulation.load(self.pick([self.turtle, lenient]))
        pick = self.pick
        data = {"n": pick([0, 0, 1]), "x": pick([None, 2, 2]), "xs": pick([[], [1], [1, 2, 3]])}
        after = pick([None] * 9 + [timedelta(minutes=3)])
        self.attempt(lambda: self.engine.launch("main", data, after=after))

    def on_case(self, case):
        engine, pick = self.engine, self.pick
        keep = pick([None, timedelta(hours=1)])
        return [
            (3, lambda: engine.send("m", pick(range(4)), keep=keep)),
            (2, lambda: engine.set_data(case, {"x": pick([None, 1]), "ok": pick([True, False])})),
            (1, lambda: engine.suspend(case)),
            (4, lambda: engine.resume(case)),
            (1, lambda: engine.trigger(case, "now")),
            (1, self.change_knowledge),
            (1.5, self.migrate),
            (1, lambda: engine.lease(["work"], "outside", duration=timedelta(minutes=5))),
            (0.5, lambda: engine.cancel_region(case, "zone")),
            (0.4, lambda: engine.compensate(case)),
            (0.6, lambda: engine.cancel(case)),
        ]

    def on_item(self, item):
        engine, pick = self.engine, self.pick
        actor = pick([None, None, *PEOPLE])
        some = {"ok": [True, False], "choice": ["left", "right"]}
        outputs = {each.name: pick(some[each.name]) for each in item.outputs}
        return [
            (30, lambda: engine.complete(item.id, outputs, actor=actor)),
            (8, lambda: engine.start(item.id, actor=actor)),
            (4, lambda: engine.fail(item.id, pick(["caught", "other"]))),
            (2, lambda: engine.skip(item.id)),
            (1, lambda: engine.cancel_item(item.id)),
            (1, lambda: engine.suspend(item.id)),
            (3, lambda: engine.resume(item.id)),
            (1, lambda: engine.trigger(item.id, "now")),
            (2, lambda: engine.claim(item.id, pick(list(PEOPLE)))),
            (2, lambda: engine.release(item.id)),
            (1, lambda: engine.reassign(item.id, pick(list(PEOPLE)))),
            (2, lambda: engine.add_instance(item.case, item.task, 7)),
            (1, lambda: engine.force_complete(item.case, item.task)),
            (1, lambda: engine.complete_many({item.id: outputs, "0" * 28: {}})),
        ]

    def repair(self, incident):
        if self.chance(0.6):
            self.engine.set_data(incident.item or incident.case, {"x": 2, "n": 2})
        self.engine.resolve(incident.id, self.pick(["retry", "retry", "skip", "cancel"]))

    def change_knowledge(self):
        fact = f"ex:it ex:seen {self.random.randint(0, 3)} ."
        self.engine.load_data(self.simulation.file("facts.ttl", fact))

    def migrate(self):
        """To the same net under another label, or to quite another."""
        turtle = self.pick([self.turtle, self.turtle, RandomWorkflow(self.random).turtle()])
        self.simulation.load(f'{turtle} :main rdfs:label "{self.random.random()}" .')
        for each in self.engine.migrate("main"):
            if each.migrated:
                self.check_deeds(each.case)

    def check_deeds(self, id):
        """A task of the main net that wf:notBy names knows all who have worked on it."""
        with self.engine._core.reading():
            case = self.engine._core.case(id)
            asked = {task.name for task in case.spec.root.tasks.values() if task.remembered}
            deeds = [(part.task.name, part.facts["performer"]) for part in case.root.having(DEED)]
            known = {(task, self.engine._core.actors.name(actor)) for task, actor in deeds}
        events = self.engine.history(id)
        done = {(e.task, e.actor) for e in events if e.type in WORK and e.actor and e.task in asked}
        assert known == done or not case.root.net
