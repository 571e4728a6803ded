"""Damage to files, lost power and a full disk: nothing acknowledged is lost in silence."""

import random
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from support import FUZZ

from kgwf.errors import StoreError
from kgwf.store import Delta, Store, journal_format, writer

ROUNDS = 10_000 * FUZZ


def commit(store, n):
    added = [f'<urn:s> <urn:did> "{n}"', f'<urn:s> <urn:last> "{n}"']
    store.sync(store.append([Delta("urn:g", added, [f'<urn:s> <urn:last> "{n - 1}"'][: n - 1])]))


def steps(folder):
    """How many commits the store has. They must be whole, and without gaps."""
    with Store(folder) as store:
        did, last = (
            sorted(int(quad.object.value) for quad in store.match(None, predicate, None, None))
            for predicate in ("urn:did", "urn:last")
        )
    assert did == list(range(1, len(did) + 1))
    assert last == did[-1:]
    return len(did)


@pytest.fixture
def crashed(tmp_path, monkeypatch):
    """The files of a running store: 5 commits flushed, 10 in Oxigraph's log, 5 in neither."""
    monkeypatch.setattr(writer, "BATCH_SECONDS", 1000)
    with Store(tmp_path / "live") as store:
        for n in range(1, 6):
            commit(store, n)
    with Store(tmp_path / "live") as store:
        for n in range(6, 21):
            commit(store, n)
            if n <= 15:
                store.query("ASK {}")
        return copy_of(store.directory, tmp_path / "crashed")


def copy_of(folder, copy):
    """Copy a live folder as it is at one moment, though RocksDB may be merging its files."""
    while True:
        shutil.rmtree(copy, ignore_errors=True)
        with suppress(shutil.Error, FileNotFoundError):
            manifests = [path.read_bytes() for path in folder.glob("*/graph/MANIFEST-*")]
            shutil.copytree(folder, copy)
            if manifests == [path.read_bytes() for path in folder.glob("*/graph/MANIFEST-*")]:
                return copy


def journal_of(folder):
    (path,) = folder.glob("data-1/journal-*")
    return path, path.read_bytes().rstrip(b"\0")


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :]


@pytest.mark.parametrize("harm", ["none", "cut", "removed", "flipped", "zeroed"])
def test_the_journal_makes_up_for_oxigraphs_log(crashed, harm):
    log = max(crashed.glob("data-1/graph/*.log"))
    data = log.read_bytes()
    middle = len(data) // 2
    assert middle > 1000
    harmed = {"cut": data[:middle], "flipped": flip(data, middle), "zeroed": bytes(len(data))}
    log.unlink() if harm == "removed" else log.write_bytes(harmed.get(harm, data))
    assert steps(crashed) == 20


@pytest.mark.parametrize("zeros", [0, 4096])
@pytest.mark.parametrize("lost", [1, 100])
def test_a_torn_last_record_is_dropped(crashed, lost, zeros, caplog):
    path, data = journal_of(crashed)
    path.write_bytes(data[:-lost] + bytes(zeros))
    with Store(crashed) as store:
        commit(store, 20)
        commit(store, 21)
    assert "torn record that follows commit 19" in caplog.text
    assert steps(crashed) == 21


@pytest.mark.parametrize("position", [0, 10, 60, 1000, -5])
def test_a_damaged_record_is_reported_and_left_as_it_is(crashed, position):
    path, data = journal_of(crashed)
    path.write_bytes(flip(data, position % len(data)))
    with pytest.raises(StoreError, match=r"journal-0+5 is damaged: the record at byte"):
        Store(crashed)
    path.write_bytes(data)
    assert steps(crashed) == 20


def test_a_journal_that_is_cut_or_gone_is_reported(crashed):
    path, data = journal_of(crashed)
    path.write_bytes(data[:500])
    with pytest.raises(StoreError, match="but 15 was acknowledged"):
        Store(crashed)
    path.unlink()
    with pytest.raises(StoreError, match="journal is missing"):
        Store(crashed)


def test_oxigraph_files_that_are_old_or_gone_are_reported(crashed, tmp_path):
    graph = crashed / "data-1" / "graph"
    shutil.copytree(graph, tmp_path / "old")
    assert steps(crashed) == 20
    shutil.rmtree(graph)
    with pytest.raises(StoreError, match="files are missing"):
        Store(crashed)
    (tmp_path / "old").rename(graph)
    with pytest.raises(StoreError, match="disagree on commit 20"):
        Store(crashed)


def test_fuzzed_journals_give_a_prefix_or_an_error(record_property):
    record_property("fuzzed inputs", ROUNDS)
    chance = random.Random(7)
    deltas = [
        Delta("urn:g", [f'<a:> <a:> "ÿkgj\0{n}"'] * n, ["x"], False, n == 2) for n in range(6)
    ]
    frames = [
        journal_format.Frame(n, n + 1, journal_format.encode([delta]))
        for n, delta in enumerate(deltas)
    ]
    assert [delta for frame in frames for delta in journal_format.decode(frame.payload)] == deltas
    packed = [journal_format.pack(*frame) for frame in frames]
    whole = b"".join(packed)
    refused = 0
    for _ in range(ROUNDS):
        start, length = chance.randrange(len(whole)), chance.randint(1, 30)
        patch = chance.choice([b"", bytes(length), chance.randbytes(length), b"\xffkgj"])
        end = start + chance.choice([0, length])
        data = whole[:start] + patch + whole[end:] + bytes(chance.choice([0, 512]))
        try:
            found, _ = journal_format.unpack(data)
        except ValueError:
            refused += 1
            continue
        assert found == frames[: len(found)]
        if packed[-1] in data:  # then nothing before it may pass for a torn write
            assert found == frames
    assert 0 < refused < ROUNDS


FULL_DISK = """
import os, resource, sys
from kgwf.errors import StoreError
from kgwf.store import Delta, Store
store, where, n = Store(sys.argv[1]), sys.argv[2], 0
def commit():
    added = [f'<urn:s> <urn:{p}> "{n + 1}"' for p in ("did", "last")]
    added += [f'<urn:s> <urn:bulk> "{os.urandom(20).hex()}"' for _ in range(20)]
    store.sync(store.append([Delta("urn:g", added, [f'<urn:s> <urn:last> "{n}"'][:n])]))
while where == "compact" and n < 300:
    commit()
    n += 1
with store.frozen():
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, -1))
try:
    if where == "compact":
        store.compact()
    while True:
        commit()
        n += 1
        if where == "oxigraph":
            store.query("ASK {}")
except StoreError as error:
    assert "too large" in str(error), error
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
assert store.failed == (where != "compact")
try:
    commit()
    n += 1
    assert where == "compact"
except StoreError as error:
    assert store.failed and "reopen" in str(error)
store.close()
Store(sys.argv[1]).close()
print(n)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("where", ["journal", "oxigraph", "compact"])
def test_a_full_disk_loses_nothing_and_acknowledges_nothing_more(tmp_path, where):
    command = [sys.executable, "-c", FULL_DISK, tmp_path, where]
    acknowledged = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert steps(tmp_path) == acknowledged > 0
