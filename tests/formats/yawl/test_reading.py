import random
import re
from pathlib import Path

import pytest
from formats.yawl.builder import flow, gives, mappings, net, specification, task, variable, work
from support import FUZZ

from kgwf import limits
from kgwf.errors import SpecError
from kgwf.formats.sources import read_source
from kgwf.formats.yawl import convert, read_yawl
from kgwf.spec.load import check
from kgwf.spec.source import parse_rdf

EXAMPLE = Path(__file__).parents[3] / "examples" / "review.yawl"
TEXT = EXAMPLE.read_text("utf-8")


def body(path):
    return convert(path)[0].partition("\n")[2]


def warnings(path):
    return "\n".join(map(str, convert(path)[1]))


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [
        ("UTF-8", "utf-8-sig"),
        ("UTF-16", "utf-16"),
        ("UTF-8", "utf-16"),
        ("UTF-16", "utf-8"),
        ("UTF-16BE", "utf-16-be"),
        ("UTF-32", "utf-32"),
        ("ISO-8859-1", "latin-1"),
        ("windows-1252", "cp1252"),
        ("GB18030", "gb18030"),
    ],
)
def test_encodings(tmp_path, declared, encoding):
    path = tmp_path / "saved.xml"
    path.write_bytes(TEXT.replace("UTF-8", declared).replace("\n", "\r\n").encode(encoding))
    assert any("Björn" in str(triple.object) for triple in read_source(path).triples)
    assert body(path) == body(EXAMPLE)


def test_rdf_xml_is_not_taken_for_yawl(tmp_path):
    path = tmp_path / "a.xml"
    path.write_text(
        '<!-- <specificationSet> --><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="urn:a"><rdf:value>1</rdf:value></rdf:Description></rdf:RDF>'
    )
    assert [triple.subject.value for triple in read_source(path).triples] == ["urn:a"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "line 1, column 1: this is not well-formed XML"),
        (TEXT[:900], r"line \d+, column \d+: this is not well-formed XML"),
        ("<html/>", "its root is <html>"),
        (TEXT.replace('"4.0"', '"5.0"'), "line 2: the schema version '5.0' is unknown"),
        (TEXT.replace("UTF-8", "klingon"), "the encoding klingon is unknown"),
        (TEXT.replace("UTF-8", "ascii"), "byte 0xC3 is not ASCII"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><specificationSet>&e;</specificationSet>', "DOCTYPE"),
        ('<!DOCTYPE a SYSTEM "other.dtd"><specificationSet/>', "DOCTYPE"),
        ("<a>" * (limits.XML_DEPTH + 1), "nested at most 100"),
        (" " * (limits.YAWL_FILE_BYTES + 1), "larger than the limit"),
        (TEXT.replace('Ref id="Publish"', 'Ref id="Publsh"'), "Did you mean 'Publish'"),
        (TEXT.replace('task id="Publish"', 'task id="Score"'), "'Score' is used twice"),
        (TEXT.replace(' isRootNet="true"', ""), "no root net"),
        (TEXT.replace('code="xor"', 'code="maybe"'), "write and, xor or or"),
        (TEXT.replace("P14D", "a fortnight"), "is not a time"),
    ],
    ids=lambda text: text[:24],
)
def test_refusals(tmp_path, text, reason):
    path = tmp_path / "bad.yawl"
    path.write_text(text, "utf-8")
    with pytest.raises(SpecError, match=f"bad.yawl: .*{reason}"):
        read_source(path)


def test_turtle_is_the_same_version_as_the_xml(saxon):
    text, found = convert(EXAMPLE)
    checked = check(parse_rdf(text, "review.ttl"))
    assert checked.main.version == check(read_yawl(EXAMPLE)).main.version
    assert (checked.main.name, found, checked.warnings) == ("review", [], [])


def test_copies_and_comparisons_are_native():
    text = convert(EXAMPLE)[0]
    assert 'wf:input "title", "referees" ;\n    wf:output "referees" ;' in text
    assert 'wf:when "COALESCE(?average >= 3, false)"' in text
    assert """wf:when 'wf:timer("Send_final_version") = "expired"'""" in text


def test_types(write):
    schema = (
        '<schema><simpleType name="Small"><restriction base="xs:byte"/></simpleType>'
        '<simpleType name="Tiny"><restriction base="Small"/></simpleType>'
        '<simpleType name="Loop"><restriction base="Loop"/></simpleType>'
        '<simpleType name="Many"><list itemType="xs:int"/></simpleType>'
        '<complexType name="string2"/></schema>'
    )
    expected = {
        "Tiny": "integer",
        "float": "double",
        "unsignedLong": "integer",
        "anyURI": "string",
        "duration": "string",
        "Many": "string",
        "dateTime": "dateTime",
        "string2": "XMLLiteral",
        "Loop": "XMLLiteral",
        "anyType": "XMLLiteral",
    }
    path = write(schema, net(task("A", "o"), variables=[variable(t, t) for t in expected]))
    variables = check(read_yawl(path)).main.root.variables
    assert {name: v.type.partition("#")[2] for name, v in variables.items()} == expected


def test_initial_values(write):
    given = [("a", "boolean", "0"), ("b", "int", ""), ("c", "string", "R&D"), ("d", "int", "many")]
    path = write(net(task("A", "o"), variables=[variable(*each) for each in given]))
    variables = check(read_yawl(path)).main.root.variables
    assert [v.default for v in variables.values()] == [False, None, "R&D", "many"]
    assert "d is made a string" in warnings(path)


def test_what_is_lost_is_told_with_its_task(write):
    more = "<customForm>http://forms.example/a.jsp</customForm>" + mappings(
        "completed", x="#external:Database:x", y="<y/>"
    )
    path = write(
        net(
            task("A", "B", does="Service", more=more),
            task("B", flow("o", "true()", 0), flow("A", "false()", 1), split="xor", does="Code"),
            task("Island", "o"),
            variables=[variable("x"), variable("a b")],
        ),
        net(task("A", "o"), id="Unused"),
        work("Service", '<yawlService id="http://services.example/ib"/>', gives("x")),
        work("Code", "<codelet>Dice</codelet><externalInteraction>automated</externalInteraction>"),
    )
    told = warnings(path)
    for pattern in (
        ":A: not carried over: the custom form http://forms.example/a.jsp",
        ":A: the service http://services.example/ib is not called; .* named 'Service'",
        ":A: the mapping to x is left out: #external",
        ":A: the mapping to 'y' is left out",
        ":B: the codelet Dice is not run",
        ":B: it has no default flow, so the one to A",
        "line 3: the variable 'a b' is left out",
        ":Island: it is left out",
        "Unused: this net is left out",
    ):
        assert re.search(f"^{pattern}", told, re.MULTILINE), pattern
    assert check(read_yawl(path), allow_unsound=True).main.root.tasks["A"].handler == "Service"
    assert "# - :B: the codelet Dice" in convert(path)[0]


def test_resourcing_is_carried_over_or_told(write):
    resourcing = (
        "<resourcing><offer><distributionSet><initialSet><role>RO-1</role></initialSet>"
        "<filters><filter><name>OrgFilter</name></filter></filters></distributionSet></offer>"
        "</resourcing>"
    )
    path = write(net(task("A", "o", more=resourcing)))
    assert re.match(":A: not carried over: .*the filter OrgFilter", warnings(path))
    assert 'wf:role "RO-1"' in body(path)


def test_beta_2_has_its_own_layout_and_checks_no_types(tmp_path, saxon):
    path = tmp_path / "old.xml"
    variables = "".join(
        f'<localVariable name="{name}"><type>xs:{type}</type></localVariable>'
        for name, type in (("songs", "string"), ("note", "string"), ("n", "int"))
    )
    first = task("A", flow("A", "/data/songs/* and /data/note/text()", 0), flow("o"), split="xor")
    root = net(first, variables=[variables]).replace("decomposition", "rootNet")
    path.write_text(specification(root).replace(' version="4.0"', ""))
    found = check(read_source(path)).main.root.variables
    types = {name: variable.type.partition("#")[2] for name, variable in found.items()}
    assert types == {"songs": "XMLLiteral", "note": "string", "n": "decimal"}


def test_odd_names_stay_names(write):
    odd = 'a "b" <c>/#é.'
    path = write(
        net(task("A", odd, does="test"), task(odd, "test"), task("test", "o")),
        net(task("A", "o"), id="test"),
    )
    spec = check(parse_rdf(convert(path)[0], "test.ttl")).main
    assert (spec.name, list(spec.root.tasks)) == ("test", ["A", odd, "test"])
    assert spec.root.tasks["A"].subnet == "test_"


def test_only_the_first_specification_is_read(tmp_path):
    path = tmp_path / "two.yawl"
    second = '<specification uri="second"/></specificationSet>'
    path.write_text(specification(net(task("A", "o"))).replace("</specificationSet>", second))
    assert "the specification second is left out" in warnings(path)


def test_damaged_files_are_read_or_refused(tmp_path, record_property):
    """Half of the changes keep the XML well-formed, so that they reach past the parser."""
    record_property("fuzzed inputs", 400 * FUZZ)
    rng = random.Random(7)
    words = ["", " ", "0", "-1", "9" * 30, "Score", "Closed", "Submitted", "a b", "é", "&lt;", "{"]
    words += ["/Paper/title", "timer(", "P1Y", "true", "int", "'", "or", "Paper", "²", "\\"]
    spots = [m.span() for m in re.finditer(r'(?<==")[^"]*|(?<=>)[^<\n]+', TEXT)]
    spots += [m.span() for m in re.finditer(r"(?s)<(\w+)[^<>]*/>|<(\w+)>[^<]*</\2>", TEXT)]
    path, outcomes = tmp_path / "fuzz.yawl", set()
    for round in range(400 * FUZZ):
        start, end = rng.choice(spots)
        content = bytearray((TEXT[:start] + rng.choice(words) + TEXT[end:]).encode())
        if round % 2:
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(40)] = rng.randbytes(rng.randrange(3))
        path.write_bytes(content)
        try:
            parse_rdf(text := convert(path)[0], "fuzz.ttl")
            outcomes.add("wf:Workflow" in text)
        except SpecError as error:
            outcomes.add(error.source)
    assert outcomes == {True, str(path)}
