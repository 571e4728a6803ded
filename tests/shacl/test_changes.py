"""Checking only what a change can affect finds what validating everything finds."""

import random
from collections import Counter

import pytest
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Store, Triple, parse
from support import FUZZ

from kgwf.shacl import Checker, Facts, Shapes, among
from kgwf.shacl.checking import sameness
from kgwf.vocab import PREFIXES, RDF, RDFS

NAMES = PREFIXES | {"sh": "http://www.w3.org/ns/shacl#", "": "urn:t:"}
HEAD = "".join(f"@prefix {name}: <{iri}> . " for name, iri in NAMES.items())
NODES = [NamedNode(f"urn:t:n{n}") for n in range(7)]
CLASSES = [NamedNode(f"urn:t:{name}") for name in "ABC"]
LINKS = [NamedNode(f"urn:t:{name}") for name in "pqr"]
LITERALS = [Literal(1), Literal(2), Literal("a", language="en"), Literal("b", language="en")]
GRAMMAR = {
    "LINK": [":p", ":q", ":r"],
    "CLASS": [":A", ":B", ":C"],
    "PATH": [
        *["LINK"] * 6,
        "( PATH PATH )",
        "[ sh:alternativePath ( PATH PATH ) ]",
        *(
            f"[ sh:{kind}Path PATH ]"
            for kind in ("inverse", "zeroOrMore", "oneOrMore", "zeroOrOne")
        ),
    ],
    "TARGET": [
        "sh:targetClass CLASS",
        "sh:targetNode :n0, :n1",
        "sh:targetSubjectsOf LINK",
        "sh:targetObjectsOf LINK",
    ],
    "VALUE": [
        "sh:class CLASS",
        "sh:nodeKind sh:IRI",
        "sh:closed true ; sh:ignoredProperties ( rdf:type LINK )",
        "sh:property PROPERTY",
        "sh:property PROPERTY",
        "sh:node [ VALUE ]",
        "sh:not [ VALUE ]",
        "sh:or ( [ VALUE ] PROPERTY )",
        "sh:xone ( [ VALUE ] PROPERTY )",
        "sh:node :Chain",
    ],
    "PROPERTY": [
        *["[ sh:path PATH ; VALUE ]"] * 3,
        "[ sh:path PATH ; sh:minCount 1 ]",
        "[ sh:path PATH ; sh:maxCount 1 ]",
        "[ sh:path PATH ; sh:uniqueLang true ]",
        "[ sh:path PATH ; sh:hasValue :n2 ]",
        *(f"[ sh:path PATH ; sh:{pair} LINK ]" for pair in ("equals", "disjoint", "lessThan")),
        "[ sh:path PATH ; sh:qualifiedValueShape [ VALUE ] ; sh:qualifiedMinCount 1 ]",
    ],
}
CHAIN = ":Chain sh:property [ sh:path :p ; sh:node :Chain ; sh:maxCount 1 ] ."
PATTERNS = [
    "$this :p+ $this",
    "$this :p ?value . ?other :p ?value FILTER (?other != $this)",
    "$this :q ?value FILTER NOT EXISTS { ?value :p/^:r ?x . ?x a/rdfs:subClassOf* :A }",
    "$this :q ?value OPTIONAL { ?value :r [ :p ?x ] } FILTER (!BOUND(?x))",
    "$this :p ?x { ?y :q ?value OPTIONAL { ?value :r ?x } }",
    "$this :p ?x { ?y :q ?value FILTER NOT EXISTS { ?x :r ?y } }",
    "{ $this :p ?value } UNION { ?value :q $this } ?value :r ?x",
    "{ SELECT $this (COUNT(?x) AS ?n) { $this (:p|:q)/:r* ?x } GROUP BY $this } FILTER (?n > 1)",
    "$this ?p ?value . ?value !:q :n3",
    "FILTER NOT EXISTS { :n4 :p* ?x . ?x :q ?y }",
    "$this :r ?x BIND (?x AS ?y) ?y :q ?value",
    "$this :r ?value BIND (EXISTS { ?value :q ?y } AS ?has) FILTER (?has)",
    "$this :p ?value FILTER EXISTS { ?value :q ?x FILTER NOT EXISTS { ?x :r ?y } }",
    "$this :p ?value LATERAL { SELECT ?value { ?value :q ?x } }",
]


def expanded(rng, text):
    words = text.split()
    return " ".join(expanded(rng, rng.choice(GRAMMAR[w])) if w in GRAMMAR else w for w in words)


def some_triple(rng):
    kind = rng.random()
    if kind < 0.2:
        return Triple(rng.choice(NODES), NamedNode(RDF + "type"), rng.choice(CLASSES))
    if kind < 0.25:
        return Triple(rng.choice(CLASSES), NamedNode(RDFS + "subClassOf"), rng.choice(CLASSES))
    return Triple(rng.choice(NODES), rng.choice(LINKS), rng.choice(NODES * 2 + LITERALS))


def checker_of(text):
    return Checker(Shapes(among(parse(HEAD + text, RdfFormat.TURTLE))))


def counted(found):
    extents = Counter()
    for shape, result in found:
        extents[shape, sameness(result)] += result.extent
    return extents


def walk(rng, checker, steps):
    """Change a graph at random. Yields each graph, its results, and how many of them are new."""
    triples = {some_triple(rng) for _ in range(24)}
    before = Facts(among(triples))
    old = counted(checker.results(before))
    for _ in range(steps):
        changed = {some_triple(rng) for _ in range(rng.randrange(3))}
        changed.update(rng.sample(sorted(triples, key=str), rng.randrange(3)))
        triples = triples ^ changed
        after = Facts(among(triples))
        results = list(checker.results(after))
        added = counted(checker.added(before, Facts(among(triples)), changed))
        new = counted(results) - old
        assert added.keys() == new.keys()
        assert added >= new
        before, old = after, counted(results)
        yield triples, [result for _, result in results], added.total()


def test_fuzzed_shapes_of_shacl_core(record_property):
    record_property("fuzzed inputs", 75 * FUZZ)
    added = 0
    for seed in range(75 * FUZZ):
        rng = random.Random(seed)
        checker = checker_of(expanded(rng, ":S TARGET ; VALUE ; sh:property PROPERTY .") + CHAIN)
        added += sum(count for _, _, count in walk(rng, checker, 6))
    assert added > 50 * FUZZ


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_query_sees_all_that_it_would_in_the_whole_graph(pattern):
    query = f"PREFIX : <urn:t:> SELECT $this ?value {{ {pattern} }}"
    checker = checker_of(f':S sh:targetSubjectsOf :p, :r ; sh:sparql [ sh:select "{query}" ] .')
    whole = query.replace("?value { ", "?value { VALUES $this { %s } ", 1)
    added = 0
    for seed in range(4):
        for triples, results, count in walk(random.Random(seed), checker, 8):
            store = Store()
            store.extend(Quad(*triple) for triple in triples)
            expected = Counter(
                (focus, row["value"] or focus)
                for focus in {t.subject for t in triples if t.predicate in (LINKS[0], LINKS[2])}
                for row in store.query(whole % focus, prefixes=PREFIXES)
            )
            assert Counter((result.focus, result.value) for result in results) == expected
            added += count
    assert added


def test_a_small_change_reads_little_of_a_large_graph():
    checker = checker_of("""
        :S sh:targetClass :A ; sh:property [ sh:path :p ; sh:class :A ] ; sh:sparql [
            sh:select '''PREFIX : <urn:t:> SELECT $this {
                $this :p+ $this FILTER NOT EXISTS { $this :q [ a :B ] } }''' ] .""")
    text = "".join(f":n{n} a :A ; :p :n{n // 2} . " for n in range(1, 2000))
    graph = among(parse(HEAD + text, RdfFormat.TURTLE))
    loop = Triple(NamedNode("urn:t:n1500"), LINKS[0], NamedNode("urn:t:n1500"))
    read = []

    def source(*pattern):
        read.extend(graph(*pattern))
        return graph(*pattern)

    [(_, result)] = checker.added(Facts(source), Facts(source, among([loop])), [loop])
    assert result.focus == loop.subject
    assert len(read) < 100
