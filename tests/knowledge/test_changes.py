"""The history of the knowledge graph: its changes, blame, reverts and the past."""

import json
import tarfile
from datetime import timedelta
from pathlib import Path

import pytest

from kgwf import ConflictError, DataError, Engine, NotFoundError, QueryError
from kgwf.knowledge import draft
from kgwf.services import knowledge_files, knowledge_staging
from kgwf.store import Delta, Store

NS = "https://example.org/data#"
EX = f"PREFIX ex: <{NS}> "
PRICE = EX + "SELECT ?price { ex:tea ex:price ?price }"
RAISE = EX + "DELETE { ?s ex:price ?old } INSERT { ?s ex:price ?new } "
RAISE += "WHERE { ?s ex:price ?old BIND (?old + 1 AS ?new) }"
NET = """:w a wf:Workflow ; wf:start :look . :look a wf:Task ; wf:next :raise .
    :raise a wf:Task ; wf:next :end ;
        wf:update "DELETE DATA { ex:tea ex:price 2 } ; INSERT DATA { ex:tea ex:price 3 }" .
    :end a wf:Task ; wf:next wf:end ."""


def know(bench, turtle, name="shop", **options):
    return bench.engine.load_data(bench.file(turtle, f"{name}.ttl"), **options)


def prices(engine, when=None):
    return [row["price"] for row in engine.query(PRICE, knowledge_at=when)]


@pytest.fixture(params=["listed", "unlisted", "staged"])
def size(request, monkeypatch):
    """Has a small first load take each of the ways that larger ones do."""
    if request.param != "listed":
        monkeypatch.setattr(draft, "_UNLISTED", 1)
    if request.param == "staged":
        monkeypatch.setattr(knowledge_files, "STAGED_FACTS", 1)


def test_each_change_is_recorded_and_can_be_undone(bench, size):
    engine, began = bench.engine, bench.clock.now()
    know(bench, "ex:tea a ex:Good .", "other")
    know(bench, "ex:tea a ex:Good ; ex:price 1.50 .", actor="ann", reason="new list")
    know(bench, "ex:tea ex:price 1.50 ; a ex:Good .")
    bench.clock.advance(timedelta(hours=1))
    raised = engine.update_data(RAISE, "shop", actor="bob")
    assert engine.update_data(EX + "DELETE DATA { ex:tea ex:price 9 }", "shop") is None
    engine = bench.reopen()
    said = [(c.actor, c.reason, c.added, c.removed) for c in engine.changes("shop")]
    assert said == [("ann", "new list", 2, 0), ("bob", None, 1, 1)]
    blamed = [(str(f.object), f.added, f.actor) for f in engine.blame(NS + "tea", NS + "price")]
    assert blamed == [("1.50", True, "ann"), ("1.50", False, "bob"), ("2.5", True, "bob")]
    assert [f.change for f in engine.blame(NS + "tea", object="2.5")] == ["3"]
    assert [f.graph for f in engine.blame(NS + "tea", "rdf:type", NS + "Good")] == ["other", "shop"]
    assert (prices(engine), prices(engine, began)) == ([2.5], [1.5])
    assert len(engine.query(EX + "SELECT * { ?s a ex:Good }", knowledge_at=began)) == 1
    assert '"1.50"' in engine.graph_text("shop", began)
    assert len(engine.graph(at=began - timedelta(seconds=1))) == 0
    assert prices(engine, began - timedelta(seconds=1)) == []
    with pytest.raises(ConflictError, match="changed since"):
        engine.revert("2")
    engine.revert(raised.id)
    assert engine.graph_text() == engine.graph_text(at=began)
    engine.revert("2", actor="cat")
    assert [graph.name for graph in engine.knowledge()] == ["other"]
    assert len(engine.graph("shop", began)) == 2
    assert "new list" in "".join(engine.export_chunks("prov"))


def test_a_receipt_tells_what_its_step_knew_though_the_clock_stands_still(bench):
    engine = bench.engine
    know(bench, "ex:tea ex:price 1 .")
    run = bench.launch(NET)
    engine.update_data(RAISE)
    run.do("look").do("raise", actor="ann").do("end")
    engine.update_data(EX + "DELETE WHERE { ?s ex:price ?any }", "(task updates)")
    receipts = engine.receipts(run.id)
    assert [prices(engine, each.hash) for each in receipts] == [[1], [2], [2], [3]]
    [by_task] = [f for f in engine.blame(NS + "tea", object=3) if f.added]
    assert (by_task.actor, by_task.case, by_task.task) == ("ann", run.id, "raise")
    bench.clock.advance(timedelta(days=2))
    engine.snapshot()
    engine.prune(timedelta(days=1))
    assert engine.cases() == []
    assert [prices(engine, each) for each in receipts] == [[1], [2], [2], [3]]


def test_mistakes_are_refused_and_change_nothing(bench):
    engine = bench.engine
    know(bench, 'ex:ann a wf:Participant ; wf:name "ann" . ex:bob a wf:Participant .')
    for error, match, call in [
        (NotFoundError, "shop", lambda: engine.graph("shpo")),
        (NotFoundError, "no change", lambda: engine.revert("2")),
        (NotFoundError, "receipt", lambda: prices(engine, "0" * 64)),
        (DataError, "knowledge_at", lambda: prices(engine, "soon")),
        (DataError, "IRI", lambda: engine.blame("ann")),
        (DataError, "give `name`", lambda: engine.load_data(engine.graph())),
        (QueryError, "LOAD", lambda: engine.update_data("LOAD <urn:x:y>")),
        (QueryError, "`name`", lambda: engine.update_data("INSERT DATA { GRAPH <a:> {} }")),
        (DataError, "own", lambda: engine.update_data("INSERT DATA { <a:> a wf:Case }")),
        (
            DataError,
            "one wf:name",
            lambda: engine.update_data(f"INSERT DATA {{ <{NS}bob> wf:name 'x' }}"),
        ),
    ]:
        with pytest.raises(error, match=match):
            call()
    assert len(engine.changes()) == 1


def test_a_load_is_one_commit(bench, size):
    store = bench.engine._core.store
    before = store.last_commit
    know(bench, "ex:tea ex:price 3 .")
    assert store.last_commit == before + 1


def test_cases_and_changes_go_on_during_a_large_load(bench, monkeypatch):
    monkeypatch.setattr(knowledge_files, "STAGED_FACTS", 1)
    run, hashing = bench.launch(NET), knowledge_staging.hash_of_facts

    def meanwhile(facts):
        if run.open == ["look"]:
            assert prices(bench.engine) == []
            run.do("look").do("raise")
        return hashing(facts)

    monkeypatch.setattr(knowledge_staging, "hash_of_facts", meanwhile)
    know(bench, "ex:tea ex:price 03 ; a ex:Good .")
    assert prices(bench.engine) == [3]
    assert prices(bench.reopen()) == [3]
    assert run.open == ["end"]
    assert [change.graph for change in bench.engine.changes()] == ["(task updates)", "shop"]


SHOP, FIRST = "urn:kgwf:knowledge:shop", "<urn:kgwf:change:000000000001> <https://w3id.org/kgwf#"


@pytest.mark.parametrize(
    ("delta", "said"),
    [
        (Delta(SHOP, [f"<{NS}tea> <{NS}price> <{NS}none>"]), "no change explains"),
        (Delta(SHOP, clear=True), "no change removed"),
        (Delta(SHOP + "2", ["<a:> <a:> <a:>"]), "'shop2' has been altered"),
        (Delta("urn:kgwf:spellings:shop", clear=True), "'shop' has been altered"),
        (Delta("urn:kgwf:changes", [FIRST + 'changeReason> "forged"']), "its hash"),
        (Delta("urn:kgwf:changes", [FIRST + 'factRemoved> "<a:> <a:> <a:>"']), "its hashes"),
        (Delta("urn:kgwf:changes", clear=True), "damaged"),
    ],
)
def test_verify_finds_what_was_altered(tmp_path, delta, said):
    (tmp_path / "shop.ttl").write_text(f"<{NS}tea> <{NS}price> 1.50 .")
    with Engine(tmp_path / "store") as engine:
        engine.load_data(tmp_path / "shop.ttl")
    with Store(tmp_path / "store") as store:
        store.append([delta])
    with Engine(tmp_path / "store") as engine:
        [difference] = engine.verify().differences
    assert said in difference.message


def test_the_knowledge_of_format_1_becomes_the_first_change(tmp_path, clock):
    with tarfile.open(Path(__file__).parents[1] / "formats/released/format-1.tar.xz") as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(tmp_path)
    facts = [f'<{NS}tea> <{NS}price> "0.{"3" * 22}"^^<http://www.w3.org/2001/XMLSchema#decimal>']
    with Store(tmp_path / "store") as store:  # as a crash would leave it, with the number raised
        store.append([Delta(SHOP, facts), Delta(SHOP + "2", facts)])
    assert json.loads((tmp_path / "store/store.json").read_text())["format"] == 2
    for _ in range(2):
        with Engine(tmp_path / "store", clock) as engine:
            sizes = [(graph.name, graph.triples) for graph in engine.knowledge()]
            assert [(change.graph, change.added) for change in engine.changes()] == sizes
            assert len(engine.query(PRICE[:-1] + "FILTER (?price > 0.3) }")) == 1
            assert engine.graph_text("shop2") == facts[0] + " .\n"
            assert engine.verify(against="released")
            with pytest.raises(NotFoundError, match="format 1"):
                prices(engine, engine.receipts(engine.cases()[0].id)[0])


def test_a_client_sees_the_same_history(bench, quick_stops):
    from backends import ThroughServer

    began, path = bench.clock.now(), bench.file("ex:tea ex:price 1.50 ; ex:site [] .", "shop.ttl")
    with ThroughServer(bench.folder / "served", bench.clock) as remote:
        remote.load_data(path, reason="new list")
        remote.load(bench.file(NET))
        [receipt] = remote.receipts(remote.launch("w").id)
        remote.snapshot()
        bench.clock.advance(timedelta(hours=1))
        raised = remote.update_data(RAISE)
        assert [prices(remote, when) for when in (None, began, receipt)] == [[2.5], [1.5], [1.5]]
        assert len(remote.query(PRICE, at="latest", knowledge_at=receipt)) == 1
        assert len(remote.blame(NS + "tea", NS + "price")) == 3
        remote.revert(raised.id)
        remote.load_data(remote.graph(at=receipt), "shop")
        assert [change.reason for change in remote.changes()] == [
            "new list",
            None,
            "Revert change 2",
        ]
