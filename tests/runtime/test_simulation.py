"""Random commands on one store, each followed by the checks of all oracles in `simulation/`.

KGWF_SEEDS is a range such as 0-5000, of which each seed is a test. `make soak` runs many.
"""

import os
import random
from functools import partial
from itertools import count, islice

import pytest
from runtime.simulation.driver import LEADS, UPKEEP, Simulation
from runtime.simulation.takeovers import SharedSimulation

from kgwf import limits
from kgwf.services.starts import due

COMMANDS = 80
FEWEST, MOST = 2, 12  # seeds for each lead in a default run, which ends once all is reached
FIRST, LAST = map(int, os.environ.get("KGWF_SEEDS", "0-0").split("-"))


def lead_of(seed):
    return list(LEADS)[seed % len(LEADS)]


@pytest.fixture
def simulate(tmp_path, monkeypatch, record_property):
    monkeypatch.setattr(limits, "SOUNDNESS_WORK", 100)  # most of these nets are unsound anyway
    for limit in ("FIRINGS_PER_COMMAND", "FOLLOW_ON_STEPS", "EXCEPTIONS_PER_COMMAND", "RESTARTS"):
        monkeypatch.setattr(limits, limit, 20)
    monkeypatch.setattr(due, "AT_A_TIME", 2)  # so that launches and signals are left for `run`

    def simulate(seed, kind=Simulation):
        monkeypatch.setattr(os, "urandom", random.Random(seed).randbytes)  # ids break ties
        (folder := tmp_path / f"seed-{seed}").mkdir()
        simulation = kind(folder, seed, lead_of(seed))
        try:
            for _ in range(COMMANDS):
                simulation.step()
            simulation.finish()
        except BaseException as error:
            error.add_note(f"KGWF_SEEDS={seed}-{seed + 1} repeats this, with its files in {folder}")
            raise
        finally:
            simulation.close()
        record_property("seeds", 1)
        record_property("simulated steps", COMMANDS)
        return simulation.reached

    return simulate


# Every fourteenth seed, which takes turns among the leads.
@pytest.mark.parametrize("seed", range(FIRST, LAST, 14) if LAST else range(len(LEADS)))
def test_a_follower_answers_as_its_leader_and_takes_over(simulate, postgres, seed):
    assert simulate(seed, partial(SharedSimulation, postgres))["takeover"]


if LAST:

    @pytest.mark.parametrize("seed", range(FIRST, LAST))
    def test_every_oracle_agrees_after_every_step(simulate, seed):
        assert simulate(seed)

else:

    @pytest.mark.parametrize("lead", LEADS)
    def test_every_oracle_agrees_and_every_construct_is_reached(simulate, lead):
        missing = {each for subject in LEADS[lead] for each in subject.CONSTRUCTS}
        missing |= set(UPKEEP) if lead == "across" else set()
        seeds = (seed for seed in count() if lead_of(seed) == lead)
        for number, seed in enumerate(islice(seeds, MOST), 1):
            missing -= simulate(seed).keys()
            if number >= FEWEST and not missing:
                break
        assert not missing
