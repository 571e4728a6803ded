import pytest
from history.claims import play
from support import MONDAY

from kgwf import Engine, ManualClock


@pytest.fixture(scope="session")
def claims(tmp_path_factory):
    """Played once. Tests only read it."""
    folder = tmp_path_factory.mktemp("claims")
    clock = ManualClock(MONDAY)
    with Engine(folder / "store", clock) as engine:
        yield play(engine, clock, folder)
