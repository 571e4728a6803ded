"""What is loaded comes back the same, counts once, and compares by its value."""

import random

import pytest
import rdflib
from rdflib.compare import isomorphic

from kgwf import DataError, Engine, restore

EX = "PREFIX ex: <https://example.org/data#> "
A, B = "<urn:kgwf:knowledge:a>", "<urn:kgwf:knowledge:b>"
ODD = """ex:a ex:p 1.50, 1.5, 007, 1.0E3, "5"^^xsd:int, "1"^^xsd:boolean, "PT90M"^^xsd:duration,
    "colour"@en-GB, "2030-01-07T09:00:00"^^xsd:dateTime, 0.3333333333333333333333, "a\\n\\"b\\"" ;
    ex:list (1 1 [ ex:q 2.50 ]) . _:x ex:next _:y . _:y ex:next _:x ."""


def know(bench, turtle, name="a"):
    return bench.engine.load_data(bench.file(turtle, f"{name}.ttl"))


def test_a_graph_comes_back_as_it_was_given(bench, monkeypatch, tmp_path):
    monkeypatch.setattr(rdflib, "NORMALIZE_LITERALS", False)
    spelt = ODD.replace("007", '"007"^^xsd:integer').replace("1.0E3", '"1.0E3"^^xsd:double')
    given = rdflib.Graph().parse(bench.file(spelt))
    know(bench, ODD)
    know(bench, 'ex:a ex:p 1.500, "5"^^xsd:long .', "b")
    assert isomorphic(bench.engine.graph("a"), given)
    bench.engine.load_data(bench.engine.graph("a"), "a")
    assert len(bench.engine.changes()) == 2
    exported = "".join(bench.engine.export_chunks("nquads"))
    for fact in bench.engine.graph_text("a").splitlines():
        assert f"{fact[:-2]} {A} ." in exported
    bench.engine.snapshot()
    restore(bench.folder / "store/snapshots", "latest", tmp_path / "restored")
    with Engine(tmp_path / "restored") as restored:
        assert isomorphic(restored.graph("a"), given)
        assert restored.changes() == bench.engine.changes()
        assert restored.query(EX + "SELECT ?o { ex:a ex:p ?o FILTER (?o = 5) }") == [{"o": 5}]
        assert restored.verify()


@pytest.mark.parametrize(
    ("there", "absent"),
    [
        ("256", "255"),
        ("1000", '"0767"^^xsd:int'),
        ("1.5", "-1"),
        ("-256", "-257"),
        ("<<( ex:a ex:p 256 )>>", "<<( ex:a ex:p 255 )>>"),
    ],
)
def test_a_number_is_not_taken_for_one_that_is_stored_next_to_it(bench, there, absent):
    engine, fact = bench.engine, f"DATA {{ ex:a ex:p {absent} }}"
    know(bench, f"ex:a ex:p {there} .")
    assert engine.update_data(f"{EX} DELETE {fact}", "a") is None
    assert engine.update_data(f"{EX} INSERT {fact}", "a")
    assert engine.update_data(f"{EX} INSERT {fact}", "a") is None
    assert len(engine.query(EX + "SELECT ?o { ex:a ex:p ?o }")) == 2
    assert engine.verify()


def test_directions_and_triple_terms_are_kept(bench):
    know(bench, 'ex:a ex:p "x"@ar--rtl .')
    assert '"x"@ar--rtl' in bench.engine.graph().serialize(format="nt")
    know(bench, "ex:a ex:says <<( ex:a ex:p 2.50 )>> .")
    assert '"2.50"' in bench.engine.graph_text()
    with pytest.raises(DataError, match="graph_text"):
        bench.engine.graph()


@pytest.mark.parametrize(
    ("value", "test"),
    [
        ("0.3333333333333333333333", "?o > 0.25 && ?o = 0.3333333333333333333333"),
        ("0.0000000000000000000001", "?o > 0"),
        ('"3.15E1"^^xsd:decimal', "?o = 31.5"),
        ("10000000000000000000", "?o > 5"),
        ("1" + "0" * 30, "?o > 5"),
        ('"2030-01-07T09:00:00"^^xsd:dateTime', '?o < "2030-01-07T10:00:00Z"^^xsd:dateTime'),
        ('"2030-01-07T09:00:00"^^xsd:dateTime', '?o = "2030-01-07T09:00:00"^^xsd:dateTime'),
        ('"2030-01-07T09:00:00"^^xsd:dateTime', '?o = xsd:dateTime("2030-01-07T09:00:00")'),
    ],
)
def test_a_valid_literal_compares(bench, value, test):
    warnings = know(bench, f"ex:a ex:p {value} .").warnings
    assert bench.engine.query(EX + f"ASK {{ ex:a ex:p ?o FILTER ({test}) }}")
    assert bool(warnings) == (len(value) == 31)


QUERIES = [
    "SELECT * { GRAPH ?g { ex:s0 ex:n 0 } LATERAL { GRAPH ?g { ?s ex:up ?t } } }",
    "SELECT ?p ?o { ex:s0 ex:n 0 GRAPH A { [ ?p ?o ] } }",
    "SELECT ?s ?n { ?s ex:n ?n }",
    "SELECT ?s ?n FROM A { ?s ex:n ?n }",
    "SELECT ?s ?n { GRAPH A { ?s ex:n ?n ; ex:up+ ?t } }",
    "SELECT ?s ?t { GRAPH A { ?s ex:up ?t } GRAPH B { ?t ex:n ?n , ?m } }",
    "SELECT ?g ?s ?t { GRAPH ?g { ?s ex:up/ex:up ?t } }",
    "SELECT ?g ?s ?n FROM NAMED B { GRAPH ?g { ?s ex:n ?n } }",
    "SELECT ?g ?s { GRAPH ?g { ?s ex:label 'x'@en ; ex:n '1'^^xsd:integer . } }",
    "SELECT * { GRAPH ?g { ?s ex:n ?n OPTIONAL { ?s ex:up [ ex:n ?m ] } FILTER (?n > 1) } }",
    "SELECT ?s { ?s ex:n ?n FILTER NOT EXISTS { GRAPH B { ?s ex:n ?m FILTER (?m > ?n) } } }",
    "SELECT ?c { ex:s0 ex:n 0 GRAPH B { SELECT (COUNT(*) AS ?c) { ?s ?p ?o } } }",
]


def test_shared_facts_count_once_and_stay_in_their_graphs(bench):
    from pyoxigraph import NamedNode, RdfFormat, Store

    chance, plain = random.Random(4), Store()
    facts = [
        f"ex:s{s} {said} ."
        for s in range(5)
        for said in ("ex:n 1", "ex:n 2", f"ex:up ex:s{s + 1}", "ex:label 'x'@en")
    ]
    for name in "abc":
        path = bench.file(" ".join(["ex:s0 ex:n 0 .", *chance.sample(facts, 13)]), f"{name}.ttl")
        assert bench.engine.load_data(path).triples == 14
        for graph in (None, NamedNode(f"urn:kgwf:knowledge:{name}")):
            plain.load(path=path, format=RdfFormat.TURTLE, to_graph=graph)
    for query in QUERIES:
        text = EX + query.replace(" A ", f" {A} ").replace(" B ", f" {B} ")
        answer = plain.query("PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> " + text)
        names = [variable.value for variable in answer.variables]
        expected = sorted([str(term and term.value) for term in row] for row in answer)
        found = sorted([str(row[name]) for name in names] for row in bench.engine.query(text))
        assert found == expected != [], query
    both = EX + f"SELECT * FROM {A} FROM {B} {{ ex:s0 ex:n 0 }}"
    assert len(bench.engine.query(both)) == 1
    for name in "abc":
        assert bench.engine.query(EX + "ASK { ex:s0 ex:n 0 }")
        bench.engine.remove_data(name)
    assert not bench.engine.query(EX + "ASK { ex:s0 ex:n 0 }")


def test_the_named_queries_are_the_same_with_shared_facts(bench):
    run = bench.launch(":w a wf:Workflow ; wf:start :t . :t a wf:Task ; wf:next wf:end .")
    asked = {
        query.name: {each.name: run.id for each in query.parameters if each.name == "case"}
        for query in bench.engine.queries()
        if all(each.name == "case" or not each.required for each in query.parameters)
    }

    def answers():
        return {name: sorted(map(str, bench.engine.query(name, asked[name]))) for name in asked}

    before = answers()
    for name in "ab":
        know(bench, "ex:a a ex:Firm ; ex:p 1 .", name)
    assert answers() == before


def nodes(bench):
    rows = bench.engine.query(EX + "SELECT * { ?firm ex:site ?node . ?node ex:city ?city }")
    return {(row["firm"].partition("#")[2], row["city"]): row["node"] for row in rows}


def test_blank_nodes_keep_their_identity(bench):
    twins = "ex:c ex:has [ ex:in [ ex:n 1 ] ], [ ex:in [ ex:n 1 ] ] ; ex:list (0 0 0) ."
    know(bench, f"ex:a ex:site [ ex:city 'Graz' ] . ex:b ex:site [ ex:city 'Graz' ] . {twins}")
    first = nodes(bench)
    again = "ex:b ex:site _:p . _:q ex:city 'Graz' . _:p ex:city 'Graz' . ex:a ex:site _:q ."
    know(bench, twins + again)
    assert len(bench.engine.changes()) == 1
    know(bench, "ex:z ex:site [ ex:city 'Graz' ] . ex:x ex:likes _:q ." + again + twins)
    assert first.items() < nodes(bench).items()
    assert (bench.engine.changes()[-1].added, bench.engine.changes()[-1].removed) == (3, 0)
    know(bench, "ex:a ex:site [ ex:city 'Lund' ] .")
    assert nodes(bench)["a", "Lund"] not in first.values()
