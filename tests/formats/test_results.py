import csv
import io
from datetime import timedelta
from decimal import Decimal

import pyoxigraph as ox
import pytest
import rdflib

from kgwf.errors import QueryError
from kgwf.formats.results import MEDIA_TYPES, render, rows
from kgwf.store import Result
from kgwf.vocab import RDF, XSD


def typed(text, datatype):
    return ox.Literal(text, datatype=ox.NamedNode(datatype))


A = ox.NamedNode("https://example.org/a")
ODD = ox.Literal(' "a",\tb\r\n<&é ')
TABLE = Result(
    "select",
    ["x", "y"],
    [(A, ODD), (None, typed("-1.5", XSD + "decimal")), (ox.Literal("a", language="en"), None)],
)
GRAPH = Result("graph", triples=[ox.Triple(A, A, ODD)])


@pytest.mark.parametrize("format", ["json", "xml", "tsv"])
def test_a_table_reads_back(format):
    table = Result("select", ["x", "y"], [*TABLE.rows, (ox.BlankNode("b"), ox.Triple(A, A, A))])
    kind = ox.QueryResultsFormat.from_media_type(MEDIA_TYPES[format])
    assert [tuple(row) for row in ox.parse_query_results(render(table, format), kind)] == table.rows
    assert not ox.parse_query_results(render(Result("ask"), format), kind)


@pytest.mark.parametrize("format", ["json", "xml"])
def test_another_reader_finds_the_same_text(format):
    read = rdflib.query.Result.parse(io.BytesIO(render(TABLE, format).encode()), format=format)
    assert str(next(iter(read)).y) == ODD.value


def test_csv_keeps_text_from_being_a_formula():
    table = Result("select", ["x", "y"], [*TABLE.rows, (ox.Literal("=1+1"), ox.Literal("-1+A1"))])
    assert list(csv.reader(io.StringIO(render(table, "csv"), newline=""))) == [
        ["x", "y"],
        [A.value, ODD.value],
        ["", "-1.5"],
        ["a", ""],
        ["'=1+1", "'-1+A1"],
    ]


@pytest.mark.parametrize("format", ["turtle", "ntriples"])
def test_rdf(format):
    kind = ox.RdfFormat.from_media_type(MEDIA_TYPES[format])
    assert [quad.triple for quad in ox.parse(render(GRAPH, format), kind)] == GRAPH.triples
    store = ox.Store()
    store.load(render(TABLE, format), kind)
    found = store.query(
        "SELECT ?v { ?set rs:solution [ rs:index 1; rs:binding [ rs:variable 'y'; rs:value ?v ]] }",
        prefixes={"rs": "http://www.w3.org/2001/sw/DataAccess/tests/result-set#"},
    )
    assert [value for (value,) in found] == [ODD]


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_every_format_takes_every_kind(format):
    assert "true" in render(Result("ask", boolean=True), format)
    assert A.value in render(GRAPH, format)
    assert "name" in render(Result("select", ["name"]), format)
    assert render(Result("select", [], [()]), format)


def test_python_values():
    assert rows(TABLE)[1] == {"x": None, "y": Decimal("-1.5")}
    assert rows(Result("ask")) is False
    assert rows(GRAPH) == [{"subject": A.value, "predicate": A.value, "object": ODD.value}]
    row = typed("[1.10]", RDF + "JSON"), typed("{", RDF + "JSON"), typed("PT1H", XSD + "duration")
    assert rows(Result("select", ["a", "b", "c", "d"], [(*row, typed("7", XSD + "int"))])) == [
        {"a": [Decimal("1.10")], "b": "{", "c": timedelta(hours=1), "d": 7}
    ]


def test_refusals():
    with pytest.raises(QueryError, match="Did you mean 'json'"):
        render(TABLE, "jsno")
    with pytest.raises(QueryError, match="Use json"):
        render(Result("select", ["x"], [(ox.Literal("\0"),)]), "xml")
