"""Values on their way in, and on their way out."""

import codecs
from datetime import timedelta
from decimal import Decimal

import pytest
from typer import BadParameter

from kgwf.cli import options

TYPES = {
    "text": "xsd:string",
    "flag": "xsd:boolean",
    "count": "xsd:integer",
    "money": "xsd:decimal",
    "ratio": "xsd:double",
    "day": "xsd:date",
    "length": "xsd:duration",
    "thing": "rdfs:Resource",
    "blob": "rdf:JSON",
}
FORM = f"""
:form a wf:Workflow ; wf:start :fill ; wf:variable
    {", ".join(f'[ wf:name "{name}" ; wf:type {type} ]' for name, type in TYPES.items())} .
:fill a wf:Task ; wf:output "text", "blob", "money" ; wf:next wf:end .
"""
MONEY = "12345678901234567.890123456789"


def sets(**texts):
    return [word for name, text in texts.items() for word in ("--set", f"{name}={text}")]


def data(kgwf, case):
    return kgwf("case", case, "--json").json["data"]


def test_set_is_read_by_the_declared_type(kgwf):
    typed = {"text": "007=[x]", "flag": "no", "count": "12", "money": MONEY, "ratio": "inf"}
    typed |= {"day": "2030-01-31", "length": "P1M", "thing": "https://example.org/a", "blob": "5"}
    case = kgwf.launch(FORM, *sets(**typed))
    read = {"flag": False, "count": 12, "money": Decimal(MONEY), "ratio": "INF", "blob": 5}
    assert data(kgwf, case) == typed | read
    assert MONEY in kgwf("case", case).out

    kgwf("set_data", case, *sets(text="[1]", blob='"[1]"', count=""))
    now = data(kgwf, case)
    assert (now["text"], now["blob"], "count" in now) == ("[1]", "[1]", False)

    kgwf("complete", kgwf.item("fill"), *sets(text="true", blob='{"a": [0.1, null]}'))
    now = data(kgwf, case)
    assert (now["text"], now["blob"]) == ("true", {"a": [Decimal("0.1"), None]})


def test_mistakes_are_named_together_and_change_nothing(kgwf):
    case = kgwf.launch(FORM)
    message = kgwf.refuses("launch", "form", *sets(money="1,250", cuont="1", day="01/02/2030"))
    assert "'1,250' is ambiguous" in message
    assert "Did you mean 'count'?" in message
    assert "year first" in message
    assert "double quotes" in kgwf.refuses("launch", "form", *sets(blob="word"))
    assert "NAME=VALUE" in kgwf.refuses("launch", "form", "--set", "count", status=2)
    assert "twice" in kgwf.refuses("launch", "form", *sets(count=1), *sets(count=2), status=2)
    assert "--set" in kgwf.refuses("set-data", case, status=2)
    assert kgwf("cases", "-q").out.split() == [case]


def test_a_data_file_as_windows_saves_it(kgwf):
    content = f'{{"money": {MONEY},\r\n "text": "Zoë", "count": 1}}'
    (kgwf.folder / "d.json").write_bytes(codecs.BOM_UTF16_LE + content.encode("utf-16-le"))
    case = kgwf.launch(FORM, "--data", "d.json", *sets(count=2))
    assert data(kgwf, case) == {"money": Decimal(MONEY), "text": "Zoë", "count": 2}
    bad = kgwf.write("bad.json", '{"count": 1,\n}')
    assert "bad.json: line 2" in kgwf.refuses("launch", "form", "--data", bad)
    assert "bad.json: line 2" in kgwf.refuses("launch-many", "form", "--data", bad)
    assert "list of objects" in kgwf.refuses("launch-many", "form", "--data", "d.json")


@pytest.mark.parametrize("terminal", [False, True])
def test_text_stays_text(kgwf, terminal):
    text = "[red]:smile:[/x]\x1b[2J\x9b\r\n\u202e"
    case = kgwf.launch(FORM, *sets(text=text))
    for line in (["case", case], ["items"], ["history", case], ["query", "SELECT * {?s ?p ?o}"]):
        printed = kgwf(*line, terminal=terminal).out
        assert r"[red]:smile:[/x]\x1b[2J\x9b\r\n\u202e" in printed
    as_json = kgwf("case", case, "--json", terminal=terminal)
    assert as_json.json["data"]["text"] == text
    assert not set("\x1b\x9b\r\u202e") & set(as_json.out)
    assert "\x1b" not in kgwf("launch", text, status=1).err


def test_a_row_is_one_line_in_a_pipe_and_wraps_on_a_terminal(kgwf):
    case = kgwf.launch(FORM, *sets(text="many words " * 30))
    narrow = {"COLUMNS": "60", "NO_COLOR": "1"}
    assert ("many words " * 30).strip() in kgwf("case", case, environment=narrow).out
    lines = kgwf("case", case, environment=narrow, terminal=True).out.splitlines()
    wrapped = [line for line in lines if "words" in line]
    assert max(map(len, wrapped)) <= 60
    assert "".join(wrapped).count("words") == 30


def test_wide_characters_keep_columns_in_line(kgwf, invoice):
    rows = 'SELECT * { VALUES (?a ?b) { ("日本語" 1) ("abcdef" 2) } }'
    assert kgwf("query", rows).out.splitlines()[1:] == ["日本語  1", "abcdef  2"]


@pytest.mark.parametrize(
    ("text", "seconds"), [("0.5s", 0.5), ("5m", 300), ("2 h", 7200), ("1d", 86400), ("PT1M", 60)]
)
def test_durations(text, seconds):
    assert options.duration(text, "--after") == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["5", "", "P1M", "-PT1S", "soon", "9" * 30 + "d"])
def test_what_is_no_duration(text):
    with pytest.raises(BadParameter):
        options.duration(text, "--after")
