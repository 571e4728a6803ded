"""Cases of random BPMN models, whose open items must be those of the token game."""

from datetime import timedelta
from functools import partial
from random import Random

from runtime.simulation.random_models import CODES, SWITCHES, WAITS, RandomModel
from runtime.simulation.signals import Signals
from runtime.simulation.subject import Subject
from runtime.simulation.token_game import Board, Game, outside

MOST_STATES = 2000  # a case that races in more ways than this is cancelled


class Processes(Subject):
    CONSTRUCTS = (
        *("subProcess", "eventSubProcess", "callActivity", "decision", "race", "compensated"),
        *("parallelGateway joins 2", "inclusiveGateway joins 2", "migrated model", "process"),
        *(f"marker {each}" for each in ("parallel", "sequential", "first", "loop")),
        *(f"throw {each}" for each in ("error", "escalation", "signal", "terminate", "cancel")),
        *(
            f"{event} {each}"
            for event in ("boundaryEvent", "startEvent")
            for each in (*WAITS, "error", "escalation", "interrupting", "repeating")
        ),
    )

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.model = self.case = self.game = None
        self.decks = {}
        self.played = []  # for the message of a failure

    def moves(self):
        return [(1, self.move if self.case else self.launch)]

    def move(self):
        self.simulation.catch_up()
        if self.case is None:
            return
        moves = [(0.2, self.migrate), (0.1, self.cancel), (0.2, self.switch)]
        for item in self.engine.items(self.case):
            moves.append((4, partial(self.complete, item)))
            if not item.task.endswith("_un") and (codes := self.caught_codes(item)):
                moves.append((1, partial(self.fail, item, self.pick(codes))))
        for event in self.awaited():
            triggers = {"message": partial(self.send, event), "conditional": self.switch}
            triggers |= {"timer": self.wait, "signal": partial(self.signal, event.which)}
            is_new = not self.simulation.reached[f"{event.tag} {event.event}"]
            moves.append(
                (
                    6 if is_new and event.tag != "intermediateCatchEvent" else 1.5,
                    triggers[event.event],
                )
            )
        weights, moves = zip(*moves, strict=True)
        self.random.choices(moves, weights)[0]()

    def awaited(self):
        """Return the events that wait in each state that the case can be in."""
        ids = [{thing.id for thing in state if thing.kind == "waits"} for state in self.game.states]
        return [self.model.elements[id] for id in sorted(set.intersection(*ids))]

    def caught_codes(self, item):
        around = self.model.elements[item.task].around()
        events = [event for each in around for event in each.boundaries]
        events += [h.inner[0] for each in around for h in each.inner if h.tag == "eventSubProcess"]
        return [event.which or self.pick(CODES) for event in events if event.event == "error"]

    def load(self):
        path = self.simulation.folder / "process.bpmn"
        label = str(self.random.random())
        chance = Random(label).random
        watched = {id for id in ("process", *self.model.elements) if chance() < 0.3}
        path.write_text(self.model.xml(label, watched), "utf-8")
        self.engine.load(path, allow_unsound=True)

    def launch(self):
        for case in self.simulation.cases.values():
            if (case.workflow, case.status) == ("process", "running"):
                self.engine.cancel(case.id)  # the game gave it up, and its signals would disturb
        if self.model is None or self.chance(0.6):
            self.model = RandomModel(self.random, self.decks)
            self.load()
        data = {name: self.chance(0.7) for name in SWITCHES} | {"hot": self.chance(0.1)}
        self.case = self.engine.launch("process", data).id
        self.game = Game(self.model, data, self.simulation.clock.now())
        self.played = [dict(data)]

    def play(self, method, kind, id, *arguments):
        self.played.append(f"{method.__name__} {id} {arguments}")
        self.game.now = self.engine.case(self.case).updated_at
        self.game.apply(method, kind, id, *arguments)

    def complete(self, item):
        element = self.model.elements[item.task.removesuffix("_un")]
        choice = self.pick(list(element.targets)).id if element.tag == "decision" else None
        self.engine.complete(item.id, choice and {"choice": f"{element.id}_{choice}"})
        self.play(Board.finish, "item", element.id, choice)

    def fail(self, item, code):
        self.engine.fail(item.id, code)
        self.play(Board.fail, "item", item.task, code)

    def send(self, event):
        assert self.engine.send(event.id, self.case), self.played
        self.play(Board.trigger, "waits", event.id)

    def signal(self, name):
        if name == "bell":
            self.simulation[Signals].send()
        else:
            self.engine.signal(name, case=self.case)
            self.signalled(None, name)

    def signalled(self, number, name="bell"):
        if self.case:
            self.played.append(name)
            self.game.signal(name)

    def switch(self):
        self.game.data["hot"] = not self.game.data["hot"]
        self.engine.set_data(self.case, {"hot": self.game.data["hot"]})
        self.played.append("switch")

    def wait(self):
        self.simulation.clock.advance(timedelta(minutes=self.pick([3, 5, 30])))
        self.simulation.run()
        self.played.append(str(self.simulation.clock.now()))

    def migrate(self):
        """To the same model with other idle listeners, which must change nothing."""
        self.load()
        [result] = self.engine.migrate("process", cases=[self.case])
        excuses = "call", "deadline would begin again", "may have to be undone"
        assert result.migrated or any(each in result.reason for each in excuses), result.reason
        self.reach(*["migrated model"] * result.migrated)
        self.played.append("migrate")

    def cancel(self):
        self.engine.cancel(self.case)
        assert self.engine.items(self.case) == []
        self.case = None

    def removed(self, case, how):
        if case == self.case:
            self.case = None

    def check(self):
        if self.case is None:
            return
        case, game = self.simulation.cases[self.case], self.game
        game.now, game.clock = case.updated_at, self.simulation.clock.now()
        if not game.settle(self.simulation.is_late, MOST_STATES):
            self.give_up("bpmn: too many states")
            return
        seen = sorted(item.task for item in self.engine.items(case.id))
        seen = "incident" if case.incidents else seen if case.status == "running" else case.status
        allowed = [outside(state) for state in game.states]
        assert seen in allowed, (self.played, case.incidents)
        game.states = {state: by for state, by in game.states.items() if outside(state) == seen}
        self.reach(*set.intersection(*game.states.values()))
        game.states = {state: set() for state in game.states}
        if isinstance(seen, str):
            self.give_up(f"bpmn: {seen}")

    def give_up(self, why):
        """Follow the case no further."""
        self.reach(why)
        self.case = None
