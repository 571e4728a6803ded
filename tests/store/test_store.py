"""Commits and reads."""

import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest

from kgwf import vocab
from kgwf.errors import QueryError, StoreError
from kgwf.store import Copy, Delta, Store, database, writer
from kgwf.store.backlog import Backlog
from kgwf.values import Iri, decode, encode

G = "urn:g"
COUNT = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"


def line(value, subject="urn:s"):
    return f"<{subject}> <urn:p> {encode(value)}"


def values(store, graph=G):
    return {decode(quad.object) for quad in store.match(None, None, None, graph)}


def count(store):
    return decode(store.query(COUNT).rows[0][0])


@contextmanager
def opened(folder, journal):
    if journal is None:
        with Store(folder) as store:
            yield store
        return
    from kgwf.store.postgres.keeper import Keeper

    keeper = Keeper(folder, journal, 60)
    with keeper.store as store, closing(keeper):
        yield store


@pytest.fixture
def store(tmp_path, journal):
    with opened(tmp_path / "store", journal) as store:
        yield store


@pytest.fixture
def no_timer(monkeypatch):
    monkeypatch.setattr(writer, "BATCH_SECONDS", 1000)


@pytest.fixture(params=["transaction", "bulk"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(writer, "BULK_QUADS", 1 if request.param == "bulk" else 10**9)
    monkeypatch.setattr(database, "_DELETE_QUADS", 3)


@pytest.mark.both_journals
def test_random_deltas_do_what_they_would_to_sets(tmp_path, journal, either_way):
    chance = random.Random(1)
    model = {f"urn:g{n}": set() for n in range(3)}
    for _ in range(3):
        with opened(tmp_path, journal) as store:
            for _ in range(100 if journal else 300):
                graph = chance.choice(list(model))
                exact, clear = chance.random() < 0.9, chance.random() < 0.03
                held = set() if clear else model[graph]
                removed, added = (set(chance.sample(range(8), 2)) for _ in range(2))
                if exact:
                    removed &= held
                    added -= held - removed
                model[graph] = held - removed | added
                store.append(
                    [Delta(graph, [*map(line, added)], [*map(line, removed)], exact, clear)]
                )
                if chance.random() < 0.04:
                    assert values(store, graph) == model[graph]
    with opened(tmp_path / "new" if journal else tmp_path, journal) as store:
        assert {graph: values(store, graph) for graph in model} == model


@pytest.mark.both_journals
def test_awkward_text_stays_text(store, either_way):
    texts = {
        "",
        'a"b',
        "\\u0041\\",
        "\n\r\t\0\x0c\x85\u2028",
        "} ; DROP ALL #",
        "ÿkgj😀",
        "> <a:b> .",
    }
    store.append([Delta(G, [*map(line, texts)])])
    assert values(store) == texts
    assert all(len(store.match(None, None, text, G)) == 1 for text in texts)
    store.append([Delta(G, removed=[*map(line, texts)])])
    assert values(store) == set()


def test_a_line_that_came_and_went_never_reaches_oxigraph(tmp_path, no_timer):
    with Store(tmp_path) as store:
        store.append([Delta(G, [line("zqxjkvbw-fleeting-0123456789")])])
        store.append([Delta(G, removed=[line("zqxjkvbw-fleeting-0123456789")])])
    assert not any(b"zqxjkvbw" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_a_point_read_waits_only_for_commits_that_bear_on_it(store, no_timer):
    store.append([Delta(G, [line(1, "urn:old")]), Delta("urn:other", [line(2)])])
    assert count(store) == 2
    spent = store.writing_seconds
    store.append([Delta(G, [line(3, "urn:new")])])
    assert values(store, "urn:other") == {2}
    assert len(store.match("urn:old", "urn:p", None, G)) == 1
    assert store.match(None, None, Iri("urn:target"), G) == []
    assert store.match(None, "urn:p", "a key", G) == []
    assert store.writing_seconds == spent
    store.append([Delta(G, [line(Iri("urn:target"))])])
    assert len(store.match(None, None, Iri("urn:target"), G)) == 1
    assert store.writing_seconds > spent
    store.append([Delta(G, [line('a "key"')])])
    assert len(store.match(None, "urn:p", 'a "key"', G)) == 1
    store.append([Delta(G, clear=True)])
    assert store.match("urn:old", "urn:p", None, G) == []


@pytest.mark.both_journals
def test_match_compares_values(store):
    store.append([Delta(G, [line(Decimal("1.5")), line("1.5")])])
    assert len(store.match("urn:s", "urn:p", Decimal("1.50"), None)) == 1
    assert store.match("not an IRI", None, None, G) == []


def test_graphs_are_listed_unless_empty(tmp_path):
    names = [vocab.CASE + "a", vocab.SPEC + "1", vocab.SPEC + "2"]
    with Store(tmp_path) as store:
        store.append([Delta(name, [line(1)]) for name in names])
        assert store.graphs() == names
        store.append([Delta(names[1], removed=[line(1)])])
    for _ in range(2):
        with Store(tmp_path) as store:
            assert store.graphs(vocab.SPEC) == names[2:]
            assert store.graphs(vocab.CASE) == names[:1]
        (tmp_path / "data-1" / "graphs").write_text("damaged")


@pytest.mark.both_journals
def test_kinds_of_query(store):
    store.append([Delta(G, [line(1)]), Delta("urn:h", [line(2)])])
    selected = store.query("SELECT ?o ?none { ?s ?p ?o FILTER(DATATYPE(?o) = xsd:integer) }")
    assert selected.variables == ["o", "none"]
    assert {(decode(o), none) for o, none in selected.rows} == {(1, None), (2, None)}
    assert store.query("ASK { ?s ?p 2 }").boolean is True
    assert store.query("ASK { ?s ?p 2 }", default_graphs=[G]).boolean is False
    assert store.query("ASK { ?s ?p ?o }", default_graphs=[]).boolean is False
    assert len(store.query("CONSTRUCT WHERE { ?s ?p ?o }").triples) == 2
    with pytest.raises(QueryError, match="does not parse"):
        store.query("SELECT {")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("SELECT * FROM <urn:g> { ?s ?p ?o }", 1),
        ("select*from<urn:g>{?s ?p ?o}", 1),
        ("SELECT ?from { ?from ?p ?o FILTER(?o != wf:from) } # from <urn:g>", 2),
        ("SELECT ('a from b' AS ?x) ('''it's\nfrom ''' AS ?y) (<a:b/from> AS ?z) { ?s ?p ?o }", 2),
    ],
)
def test_a_from_clause_is_obeyed(store, text, rows):
    store.append([Delta(G, [line(1)]), Delta("urn:h", [line(2)])])
    assert len(store.query(text).rows) == rows


def test_a_line_that_is_not_rdf_cannot_block_the_store(store, either_way, caplog):
    with pytest.raises(StoreError, match="line break"):
        store.append([Delta(G, ['<urn:s> <urn:p> "a\nb"'])])
    with pytest.raises(StoreError, match="surrogate"):
        store.append([Delta(G, [line("\ud800")])])
    store.append([Delta(G, [line(1), line(Iri("no iri"))]), Delta("no graph", [line(2)])])
    assert values(store, None) == {1}
    assert "set aside" in caplog.text
    assert "no iri" in (store.directory / "data-1" / "rejected").read_text()


@pytest.mark.both_journals
def test_readers_see_whole_commits_while_threads_write(store, monkeypatch):
    monkeypatch.setattr(writer, "BULK_QUADS", 20)
    monkeypatch.setattr(database, "_DELETE_QUADS", 3)
    monkeypatch.setattr(writer, "BATCH_BYTES", 5_000)
    monkeypatch.setattr(writer, "BACKLOG_BYTES", 20_000)
    monkeypatch.setattr(writer, "JOURNAL_BYTES", 100_000)

    def lines(n):
        return [line(n, f"urn:s{k}") for k in range(10)]

    def write(graph):
        for n in range(150):
            store.sync(store.append([Delta(graph, lines(n + 1), lines(n))]))

    graphs = [f"urn:g{n}" for n in range(4)]
    store.append([Delta(graph, lines(0)) for graph in graphs])
    threads = [threading.Thread(target=write, args=[graph]) for graph in graphs]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        assert count(store) == 40
        assert len(values(store, graphs[0])) == 1
    assert values(store, None) == {150}


def test_a_full_backlog_makes_commits_wait(store, monkeypatch, no_timer):
    monkeypatch.setattr(writer, "BATCH_BYTES", 1_000)
    monkeypatch.setattr(writer, "BACKLOG_BYTES", 2_000)
    for n in range(500):
        store.append([Delta(G, [line(n)])])
        assert store._writer._backlog.size < 2_100
    assert count(store) == 500


def run(script, *arguments):
    command = [sys.executable, "-c", "from kgwf.store import *\nimport sys\n" + script]
    return subprocess.Popen([*command, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_an_endless_query_blocks_nothing_and_yields_to_ctrl_c(tmp_path):
    script = """
import signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def meanwhile():
    while not any(thread.name == "kgwf-query" for thread in threading.enumerate()):
        time.sleep(0.01)
    store.sync(store.append([Delta("urn:h", ["<urn:a> <urn:b> <urn:c>"])]))
    print(len(store.match(None, None, None, None)), flush=True)
with Store(sys.argv[1]) as store:
    store.append([Delta("urn:g", [f'<urn:s> <urn:p> "{n}"' for n in range(999)])])
    threading.Thread(target=meanwhile).start()
    try:
        store.query("SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }")
    except KeyboardInterrupt:
        print("stopped", flush=True)
"""
    with run(script, tmp_path) as child:
        try:
            assert child.stdout.readline() == "1000\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "stopped\n"
            assert child.returncode == 0
        finally:
            child.kill()


def test_a_deep_query_runs_from_a_thread_with_a_small_stack(tmp_path):
    script = """
import threading
threading.stack_size(2**18)
text = "ASK {" + "FILTER NOT EXISTS {" * 300 + "}" * 301
store = Store(sys.argv[1])
thread = threading.Thread(target=lambda: print(store.query(text).boolean))
thread.start()
thread.join()
"""
    assert run(script, tmp_path).communicate(timeout=60)[0] == "True\n"


@pytest.mark.both_journals
def test_a_backup_stays_as_it_was(store, tmp_path):
    store.append([Delta(G, [line(1)])])
    store.backup(tmp_path / "copy")
    store.append([Delta(G, [line(2)])])
    with Copy(tmp_path / "copy") as copy:
        assert (count(store), count(copy)) == (2, 1)
    with pytest.raises(StoreError, match="cannot be read"):
        Copy(tmp_path / "nowhere")


def test_compacting_leaves_a_deleted_string_in_no_file(store):
    secret = "zqxjkvbw-7f3a9-Hildegard-Wmpfl"

    def holders():
        files = (path for path in store.directory.rglob("*") if path.is_file())
        try:
            return [path for path in files if b"zqxjkvbw" in path.read_bytes()]
        except FileNotFoundError:  # RocksDB has just merged that file into another
            return holders()

    store.append([Delta("urn:zqxjkvbw", [line(secret)]), Delta(G, [line("kept")])])
    with store.frozen():
        store.sync(store.append([Delta("urn:zqxjkvbw", clear=True)]))
    assert holders()
    store.compact()
    assert holders() == []
    store.sync(store.append([Delta(G, [line("later")])]))
    store.close()
    with Store(store.directory) as again:
        assert values(again, None) == {"kept", "later"}
        assert again.graphs("urn:g") == [G]


@pytest.mark.both_journals
def test_other_threads_wait_for_a_compaction(store):
    store.append([Delta(G, [line(1)])])
    first = store._writer
    thread = threading.Thread(target=store.compact)
    thread.start()
    while not first.refusal:
        time.sleep(0.001)
    store.sync()
    assert count(store) == 1
    thread.join()


def test_lines_that_came_and_went_do_not_fill_the_backlog(store, no_timer):
    for n in range(1, 200):
        long = [line(n, "urn:" + "s" * 1000)]
        store.append([Delta(G, long)])
        store.append([Delta(G, [], long)])
    assert store._writer._backlog.size < 20_000
    assert count(store) == 0


def test_the_state_of_a_case_waits_for_a_few_batches_and_its_history_for_none():
    backlog = Backlog()
    backlog.merge([Delta(G, [line(1)], lasting=[line(2)], moving=True), Delta("urn:o", [line(3)])])
    written = []
    while backlog.graphs:
        graphs = backlog.take(whole=False).graphs.values()
        written.append({each for graph in graphs for each in (*graph.added, *graph.lasting)})
    assert written == [{line(2), line(3)}, set(), set(), set(), {line(1)}]


def test_small_writes_are_flushed_before_they_fill_the_memory(store, monkeypatch):
    monkeypatch.setattr(writer, "UNFLUSHED_QUADS", 25)
    monkeypatch.setattr(writer, "BATCH_SECONDS", 0.001)
    kept, flushed = store._writer.database, threading.Event()
    checkpoint = kept.checkpoint
    monkeypatch.setattr(kept, "checkpoint", lambda *given: (checkpoint(*given), flushed.set()))
    store.append([Delta("urn:g", [line(n) for n in range(20)])])
    assert (count(store), kept.unflushed, flushed.is_set()) == (20, 20, False)
    store.append([Delta("urn:g", removed=[line(n) for n in range(10)])])
    assert count(store) == 10
    store.append([Delta("urn:g", [line(20)])])
    assert flushed.wait(30)
    assert kept.unflushed <= 1
