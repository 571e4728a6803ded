"""What a release wrote opens, verifies and goes on in this one, and what it offered is there."""

import re
import runpy
import tarfile
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support import Run

from kgwf import Engine, ForbiddenError, ViolationError, restore

RELEASED = Path(__file__).parent / "released"
ARCHIVES = sorted(RELEASED.glob("format-*.tar.xz"))


@pytest.fixture(params=["store", "snapshot"])
def engine(request, archive, tmp_path, clock):
    with tarfile.open(archive) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # since Python 3.11.4
        files.extractall(tmp_path)
    if request.param == "snapshot":
        restore(tmp_path / "store" / "snapshots", "released", tmp_path / "snapshot")
    with Engine(tmp_path / request.param, clock, snapshots=tmp_path / "store/snapshots") as opened:
        yield opened


def test_there_is_an_archive():
    assert ARCHIVES


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_it_opens_whole_and_its_cases_go_on(engine, clock):
    assert engine.verify(against="released").differences == []
    runs = {case.key: Run(engine, case.id) for case in engine.cases()}
    assert len(runs) == 8
    assert runs["paid"].case.status == "completed"
    assert runs["paid"].case.data == {"amount": Decimal("1250.5"), "approved": True, "risk": "high"}
    assert [message.key for message in engine.messages()] == ["7"]
    assert engine.once("sent").send("early", "7", keep=timedelta(days=7)).kept
    assert len(engine.messages()) == 1

    assert runs["open"].item("checkSupplier").actor == "bob"
    assert runs["open"].do("checkSupplier").open == ["approve"]
    engine.resolve(runs["failed"].id)
    assert runs["failed"].open == ["checkSupplier"]
    with pytest.raises(ForbiddenError):
        runs["bought"].do("approve/decide", actor="ann", approved=True)
    assert runs["bought"].do("approve/decide", actor="cat", approved=True).open == ["order"]
    for key in ("wcp13-instances-design-time", "wcp30-structured-partial-join"):
        while runs[key].open:
            runs[key].do(runs[key].open[0])
        assert runs[key].case.status == "completed"
    clock.advance(timedelta(days=1))
    engine.run()
    assert runs["later"].open == ["register"]
    assert engine.verify(against="released").differences == []


@pytest.mark.parametrize("archive", ARCHIVES[1:], ids=lambda path: path.name)
def test_knowledge_keeps_its_spellings_history_and_constraints(engine):
    assert '"1.50"' in engine.graph_text("one", format="ntriples")
    sizes = engine.query("SELECT ?size { ?box <urn:example:size> ?size } ORDER BY ?size")
    assert [row["size"] for row in sizes] == [Decimal("1.5"), 2]
    removed = [change for change in engine.blame("urn:example:box") if not change.added]
    assert [(change.graph, change.actor) for change in removed] == [("one", "bob")]
    with pytest.raises(ViolationError):
        engine.update_data("INSERT DATA { <urn:example:box> <urn:example:size> 11 }", "one")


def test_programs_find_all_that_a_release_offered_and_need_give_no_more():
    now = runpy.run_path(RELEASED / "surface.py")["surface"]()
    duties = {line for line in now if line.endswith(" is required")}
    listings = sorted(RELEASED.glob("surface-*.txt"))
    assert listings
    for listing in listings:
        then = set(listing.read_text("utf-8").splitlines())
        assert {line for line in then - now if not line.endswith(" is required")} == set()
        assert {line for line in duties - then if re.split(r"\(| [<-]", line)[0] in then} == set()
