"""Two stores that are played once. Tests only read them."""

import pytest
from history.claims import play as play_claims
from history.varied import play as play_varied
from support import MONDAY

from kgwf import Engine, ManualClock


def played(play, folder):
    clock = ManualClock(MONDAY)
    with Engine(None, clock) as engine:
        yield play(engine, clock, folder)


@pytest.fixture(scope="session")
def claims(tmp_path_factory):
    yield from played(play_claims, tmp_path_factory.mktemp("claims"))


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    yield from played(play_varied, tmp_path_factory.mktemp("varied"))
