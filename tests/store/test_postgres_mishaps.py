"""What a shared store does about a damaged copy, and about long work whose leader is deposed."""

import logging
import shutil
from contextlib import suppress
from datetime import timedelta

import pyoxigraph as ox
import pytest
from postgres import soon
from store.test_postgres import depose, ids, site  # noqa: F401

import kgwf
from kgwf import Engine, KgwfError, UnavailableError
from kgwf.history.snapshots import contents
from kgwf.store import damage, database

# ruff: noqa: F811


def test_a_copy_that_shows_damage_stops_and_is_built_again_on_opening(site):
    leader = site.leader(lease=timedelta(seconds=0.5))
    leader.launch_many("net", [{}] * 5)
    cases, folder = ids(leader), site.folder / "leader"
    leader._core.store.checkpoint()
    for path in folder.glob("data-*/graph/*.sst"):
        with path.open("r+b") as file:
            file.write(b"\xff" * (path.stat().st_size // 2))
    with pytest.raises(KgwfError, match="Corruption"):
        leader.query("SELECT * { ?s ?p ?o }")
    soon(lambda: leader._core.store.failed)
    with pytest.raises(KgwfError, match="builds this copy again"):
        leader.launch("net")
    with suppress(KgwfError):
        leader.close()
    again = site.open("leader")
    assert ids(again) == cases and not damage.is_marked(folder)


def test_only_damage_to_a_copy_is_marked(tmp_path):
    corruption = RuntimeError("Corruption: block checksum mismatch")
    assert not damage.note(tmp_path, corruption)
    (tmp_path / ".journal").touch()
    assert not damage.note(tmp_path, OSError("No space left on device"))
    assert not damage.note(tmp_path, KgwfError("The query does not parse: Corruption: x"))
    assert not damage.is_marked(tmp_path)
    assert damage.note(tmp_path, corruption) and damage.is_marked(tmp_path)


def test_an_emptied_folder_is_not_taken_for_the_copy_of_a_restored_store(site):
    folder, repository = site.folder / "restored", site.folder / "snapshots"
    with Engine(snapshots=repository) as engine:
        engine.load(site.net)
        case = engine.launch("net")
        engine.snapshot()
    kgwf.restore(repository, "latest", folder)
    kgwf.move(folder, to=site.url)
    for path in folder.glob("[!.]*"):  # as `rm -r folder/*` does
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert ids(site.open("restored")) == {case.id}


def test_a_deposed_leader_leaves_nothing_of_the_snapshot_that_it_had_begun(site, monkeypatch):
    leader, write = site.leader(), contents.write
    leader.launch("net", {"note": "to be erased by the next leader"})

    def write_and_lose_the_lead(*args):
        site.postgres.sql("UPDATE kgwf_stores SET epoch = 'other' WHERE name = %s", site.name)
        return write(*args)

    monkeypatch.setattr(contents, "write", write_and_lose_the_lead)
    with pytest.raises(UnavailableError, match="takes no idempotency key"):
        leader.snapshot()
    assert leader.snapshots() == []
    objects = site.folder / "leader" / "snapshots" / "objects"
    assert not [path for path in objects.rglob("*") if path.is_file()]


def test_each_change_of_role_is_logged_with_its_cause(site, caplog):
    with caplog.at_level(logging.INFO, "kgwf.store.shared"):
        depose(site.leader())
    built, leads, ceased = caplog.messages[:3]
    assert "is being built, since it is new" in built and leads.startswith("This process leads")
    assert ceased == "This process no longer leads. It was deposed."


def test_compacting_lets_other_threads_run_between_small_pieces(site, monkeypatch):
    leader, serialize, sizes = site.leader(), ox.serialize, []
    cases = {case.id for case in leader.launch_many("net", [{}] * 5)}

    def counting(quads, **options):
        sizes.append(len(quads := list(quads)))
        return serialize(quads, **options)

    monkeypatch.setattr(database, "_PIECE_QUADS", 50)
    monkeypatch.setattr(database, "_CHUNK_PIECES", 3)
    monkeypatch.setattr(ox, "serialize", counting)
    leader.compact()
    assert max(sizes) == 50 and len(sizes) > 4
    assert ids(leader) == cases and leader.verify().ok
