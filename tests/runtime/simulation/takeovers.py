"""Runs the simulation on PostgreSQL, where a follower answers the main views, and takes over."""

from itertools import count

from postgres import soon
from runtime.simulation.driver import Simulation

from kgwf import Engine, KgwfError

OF_THE_STORE = (
    "workflows", "cases", "items", "incidents", "participants", "knowledge", "graph_text",
    "changes", "constraints", "rule_trees", "messages", "stats", "groups", "tokens",
)  # fmt: skip
OF_A_CASE = ("case", "items", "why", "history", "receipts")


class SharedSimulation(Simulation):
    def __init__(self, postgres, folder, seed, lead):
        self.postgres, self.name = postgres, f"{folder.parent.name[-30:]}-{seed}"
        self.copies = (folder / f"copy-{number % 2}" for number in count())
        super().__init__(folder, seed, lead)
        self.follower = self.open()

    def open(self):
        url, snapshots = self.postgres.url(self.name), self.folder / "snapshots"
        return Engine(next(self.copies), self.clock, workers=1, journal=url, snapshots=snapshots)

    def close(self):
        self.follower.close()
        super().close()

    def stored_files(self):
        return set(self.engine._core.store.content.ids())

    def check(self):
        super().check()
        self.follower._core.handlers.update(self.engine._core.handlers)  # `why` names them
        views = [(name, {}) for name in OF_THE_STORE]
        views += [("items", {"actor": each.name}) for each in self.engine.participants()]
        for name, arguments in views:
            self.compare(name, **arguments)
        for case in self.changed:
            for name in OF_A_CASE:
                self.compare(name, case.id)

    def compare(self, view, *arguments, **named):
        def answer(engine):
            try:
                return getattr(engine, view)(*arguments, **named)
            except KgwfError as error:
                return type(error), str(error)

        assert answer(self.follower) == answer(self.engine), view

    def moves(self):
        return [
            (8, self.restart) if move == self.restore else (weight, move)
            for weight, move in super().moves()
        ]

    def restart(self):
        self.engine.close()
        self.engine = self.follower
        soon(lambda: self.engine.health().role == "leader")
        self.follower = self.open()
        self.tell("opened")
        self.reach("takeover")
