import shutil
from contextlib import ExitStack
from datetime import timedelta
from importlib.util import find_spec

import pytest

from kgwf.workers import Dispatcher


@pytest.fixture
def cluster(tmp_path, require):
    require(shutil.which("redis-server"), "redis-server")
    require(find_spec("celery"), "Celery")
    from workers.cluster import PASSWORD, Cluster

    made = Cluster(tmp_path)
    try:
        made.start_redis()
        yield made
    finally:
        made.close()
        print(made.log)
    assert PASSWORD not in made.log


@pytest.fixture
def dispatch(bench, cluster):
    """Starts a dispatcher for the rest of the test."""
    with ExitStack() as running:

        def start(seconds=30, **options):
            lease = timedelta(seconds=seconds)
            running.enter_context(Dispatcher(bench.engine, cluster.url, lease=lease, **options))

        start.stop = running.close
        yield start
