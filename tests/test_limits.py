"""Every limit stands in the one table, with its value, and some test has a look at it."""

import re

import pytest
from support import ROOT

from kgwf import QueryError, limits
from kgwf.expressions.vetting import vet_query

LIMITS = {name: value for name, value in vars(limits).items() if name.isupper()}
UNITS = {None: 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def test_the_table_has_each_limit_with_its_value():
    text = (ROOT / "docs" / "limits.md").read_text("utf-8")
    rows = re.finditer(r"^\| `(\w+)` \| ([\d,]+)(?: ([KMG]iB))?", text, re.MULTILINE)
    assert {row[1]: int(row[2].replace(",", "")) * UNITS[row[3]] for row in rows} == LIMITS


def test_each_limit_is_named_by_a_test():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("*.py"))
    assert set(LIMITS) - set(re.findall(r"\w+", tests)) == set()


def test_calls_that_oxigraph_would_read_exponentially_often_are_refused():
    def nested(depth):
        return "SELECT (" + "SUBSTR(" * depth + '"a"' + ", 1)" * depth + " AS ?x) {}"

    vet_query(nested(3))
    with pytest.raises(QueryError, match="too many calls of SUBSTR"):
        vet_query(nested(limits.SPARQL_WORK.bit_length()))
