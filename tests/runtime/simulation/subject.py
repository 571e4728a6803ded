"""What the simulation asks of each of its subjects."""

import random


class Subject:
    """One side of the product: random commands for it, and an oracle that says what they must do.

    The oracle is kept in plain Python, apart from the engine.
    """

    CONSTRUCTS = ()  # what the default seeds must reach

    def __init__(self, simulation, seed):
        self.simulation = simulation
        self.random = random.Random(f"{type(self).__name__} {seed}")
        self.pick, self.reach = self.random.choice, simulation.reach

    @property
    def engine(self):
        return self.simulation.engine

    def chance(self, share):
        return self.random.random() < share

    def moves(self):
        """Return the commands that it could give, each after its weight."""
        return []

    def check(self):
        """Hold the engine to the oracle, after any command of any subject."""

    def opened(self):
        """The store was opened again."""

    def ran(self):
        """`run` has done all that was due."""

    def signalled(self, number):
        """The signal "bell" went to all cases, with that number in its data or with None."""

    def removed(self, case, how):
        """A case was erased or pruned."""
