"""A process is killed while it commits, catches up, compacts, snapshots and restores."""

import os
import random
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from kgwf.history.snapshots import Snapshots
from kgwf.store import Store

KILLS = int(os.environ.get("KGWF_KILLS", "3"))  # in each activity
CHILD = """
import sys
from datetime import UTC, datetime
from pathlib import Path
from kgwf.history.snapshots import Snapshots, git
from kgwf.store import Delta, Store, database, writer
writer.BATCH_BYTES, writer.JOURNAL_BYTES, writer.BULK_QUADS = 2_000, 20_000, 40
database._DELETE_QUADS = 3
git._PACK_OBJECTS = 14
folder, activity, n = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
snapshots = Snapshots(folder / "snapshots")
print(n, flush=True)
while activity == "restore":
    snapshots.restore("latest", folder, overwrite=True)
store = Store(folder)
while True:
    n += 1
    last = Delta("urn:last", [f'<urn:s> <urn:last> "{n}"'], [f'<urn:s> <urn:last> "{n - 1}"'])
    did = Delta(f"urn:kgwf:case:{n % 7}", [f'<urn:s> <urn:did> "{n}"'])
    store.sync(store.append([did, last if n > 1 else last._replace(removed=[])]))
    print(n, flush=True)
    if activity == "compact" and n % 3 == 0:
        store.compact()
    if activity == "snapshot" and n % 3 == 0:
        taken = snapshots.take(store, None, datetime.now(UTC))
        if n % 2:
            snapshots.drop([snapshots.list()[0].id])
"""


def steps(store):
    """How many commits the store has. They must be whole, and without gaps."""
    did, last = (
        sorted(int(quad.object.value) for quad in store.match(None, predicate, None, None))
        for predicate in ("urn:did", "urn:last")
    )
    assert did == list(range(1, len(did) + 1))
    assert last == did[-1:]
    return len(did)


def kill(folder, activity, start, delay):
    """The last step that was acknowledged."""
    with (folder.parent / "output").open("w+") as output:
        command = [sys.executable, "-c", CHILD, folder, activity, str(start)]
        with subprocess.Popen(command, stdout=output) as child:
            while not os.fstat(output.fileno()).st_size and child.poll() is None:
                time.sleep(0.005)
            time.sleep(delay)
            assert child.poll() is None
            child.kill()
        output.seek(0)
        return int(output.read().split()[-1])


@pytest.mark.parametrize("activity", ["commit", "compact", "snapshot", "restore"])
def test_every_acknowledged_step_survives_and_no_half_step(
    tmp_path, activity, require, record_property
):
    record_property("kills", KILLS)
    chance, folder, found = random.Random(activity), tmp_path / "store", 0
    snapshots = Snapshots(folder / "snapshots")
    while activity == "restore" and not found:
        kill(folder, "commit", 0, 0.1)
        with Store(folder) as store:
            found = steps(store)
            snapshots.take(store, None, datetime.now(UTC))
    for _ in range(KILLS):
        acknowledged = kill(folder, activity, found, chance.uniform(0, 0.3))
        if chance.random() < 0.5:  # and the power went: Oxigraph never syncs its newest log
            for graph in folder.glob("data-*/graph"):
                for log in sorted(graph.glob("*.log"))[-1:]:
                    os.truncate(log, chance.randint(0, log.stat().st_size))
        with Store(folder) as store:
            found = steps(store)
            assert found in (acknowledged, acknowledged + 1)
            if activity == "snapshot":
                snapshots.take(store, None, datetime.now(UTC))
                with snapshots.store_at("latest") as frozen:
                    assert steps(frozen) == found
        assert len([*folder.glob("data-*"), *folder.glob("data-*/copy-*")]) == 1
    if activity == "snapshot":
        git = require(shutil.which("git"), "git")
        subprocess.run([git, "-C", snapshots.repository, "fsck", "--strict"], check=True)
