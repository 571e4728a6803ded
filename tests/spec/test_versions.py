import random
import subprocess
import sys

import pytest
from pyoxigraph import NamedNode, RdfFormat, Store, parse, serialize
from support import FUZZ

from kgwf.errors import SpecError, StoreError
from kgwf.spec.load import check
from kgwf.spec.source import FORMATS, Source, parse_rdf
from kgwf.spec.versions import restore
from kgwf.vocab import WF

EX = "@prefix ex:   <https://example.org/terms#> ."


def load(text):
    return check(parse_rdf(text, "order.ttl"))


def document(result):
    return "".join(f"{line} .\n" for line in result.lines[result.main.version])


def test_a_version_is_the_same_in_every_release(checked):
    """Stores hold these, so a change here needs a new store format."""
    text = """:w a wf:Workflow ; wf:start :a ;
                  wf:variable [ wf:name "n" ; wf:type xsd:decimal ; wf:default 1.50 ] .
              :a a wf:Task ; wf:next wf:end ."""
    assert checked(text).main.version == "fbc90379b71a4063"


@pytest.mark.parametrize("format", ["ttl", "trig", "nt", "nq", "jsonld", "rdf"])
def test_syntax_order_and_blank_node_labels_do_not_matter(everything, plain, format):
    declared = ':order wf:prefix [ wf:name "ex" ; wf:namespace ex: ] .'
    triples = parse_rdf(everything + declared, "order.ttl").triples
    random.Random(format).shuffle(triples)
    text = serialize(triples, format=FORMATS[format]).decode()
    result, expected = check(parse_rdf(text, "other", format)), load(everything)
    assert result.lines == expected.lines
    assert plain(result.main) == plain(expected.main)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (EX, EX + "\n# a remark\n@prefix more: <https://example.org/more#> .", True),
        (EX, EX + "<https://example.org/acme> ex:supplies ex:Trusted .", True),
        (":quote a", ":other a wf:Workflow ; wf:start :quote ; wf:termination wf:Implicit ;"
         ' wf:variable [ wf:name "price" ; wf:type xsd:double ] . :quote a', True),
        ("wf:default 1.50", "wf:default 01.500", True),
        ('"PT90M"', '"PT1H30M"', True),
        ("wf:default 1.50", "wf:default 1.51", False),
        ('"Order"@en', '"Sale"@en', False),
        ("https://example.org/risk#", "https://example.org/danger#", False),
        ("wf:member :askA, :askB", "wf:member :askB, :askA, :askC", False),
        (":quote a", ":spare a wf:Region ; wf:member :ship . :quote a", False),
        ('"2030-12-31"', '"2030-12-30"', False),
        ('wf:after "PT1H"', 'wf:after "PT2H"', False),
    ],
)  # fmt: skip
def test_only_what_the_workflow_reaches_counts(everything, old, new, same):
    assert old in everything
    assert (
        load(everything.replace(old, new)).main.version == load(everything).main.version
    ) == same


def test_a_prefix_that_an_expression_uses_counts(checked):
    text = """:w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "x" ; wf:type rdfs:Resource ] .
              :a a wf:Task ; wf:set [ wf:name "x" ; wf:value "p:x" ] ; wf:next wf:end ."""
    one, other = (checked(f"@prefix p: <https://example.org/{n}#> . {text}") for n in (1, 2))
    assert one.main.version != other.main.version


def test_the_stored_graph_says_nothing_about_the_authors_iris(everything):
    result = load(everything)
    spec = result.main
    quads = list(parse(document(result), RdfFormat.N_TRIPLES))
    assert all(quad.subject.value.startswith(spec.node) for quad in quads)
    assert "_:" not in document(result)
    ship = spec.root.tasks["ship"]
    assert f"<{ship.node}> <{WF}definedAs> <{ship.iri}>" in result.lines[spec.version]
    assert f"<{spec.node}> <{WF}workflow> <{spec.root.iri}>" in result.lines[spec.version]
    assert f'<{ship.iri}> <{WF}name> "ship"' in result.labels[spec.version]
    assert sum("#label>" in line for line in result.labels[spec.version]) == 1


def test_a_version_comes_back_from_a_store_that_normalised_its_literals(
    everything, plain, tmp_path
):
    result = load(everything)
    store = Store(tmp_path / "store")
    store.load(document(result), RdfFormat.N_TRIPLES, to_graph=NamedNode(result.main.node))
    quads = list(store)
    random.Random(1).shuffle(quads)
    assert plain(restore(result.main.version, quads)) == plain(result.main)


def test_restoring_imports_no_heavy_library(everything):
    result = load(everything)
    program = f"""
import sys, pyoxigraph
from kgwf.spec import load, versions
quads = pyoxigraph.parse(sys.stdin.buffer.read(), pyoxigraph.RdfFormat.N_TRIPLES)
spec = versions.restore({result.main.version!r}, quads)
print(spec.name, *sys.modules.keys() & {{"rdflib", "pyshacl", "holidays"}})"""
    run = subprocess.run(
        [sys.executable, "-c", program], input=document(result).encode(), capture_output=True
    )
    assert run.stdout.decode() == "order\n", run.stderr.decode()


def test_a_stored_guard_that_cannot_be_read_is_not_left_out(everything, monkeypatch):
    result = load(everything)
    monkeypatch.setattr("kgwf.limits.EXPRESSION_CHARACTERS", 3)
    with pytest.raises(SpecError, match=r"stored version \w+ of 'order'.*wf:when"):
        restore(result.main.version, parse(document(result), RdfFormat.N_TRIPLES))


def test_a_missing_version_is_a_store_error():
    with pytest.raises(StoreError, match="no version 0123"):
        restore("0123", [])


def test_a_damaged_spec_is_refused_or_comes_back_the_same(everything, plain, record_property):
    """Each round moves one value to another triple."""
    record_property("fuzzed inputs", 40 * FUZZ)
    source, chance, accepted = parse_rdf(everything, "order.ttl"), random.Random(7), 0
    for _ in range(40 * FUZZ):
        triples = list(source.triples)
        victim = triples.pop(chance.randrange(len(triples)))
        triples.append(
            type(victim)(victim.subject, victim.predicate, chance.choice(triples).object)
        )
        try:
            result = check(Source("order.ttl", triples, source.prefixes), allow_unsound=True)
        except SpecError:
            continue
        store = Store()
        store.load(document(result), RdfFormat.N_TRIPLES)
        assert plain(restore(result.main.version, store)) == plain(result.main)
        accepted += 1
    assert 0 < accepted < 30 * FUZZ
