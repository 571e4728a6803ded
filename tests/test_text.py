from decimal import Decimal

import pytest

from kgwf import limits
from kgwf.errors import KgwfError
from kgwf.text import read_json, read_text, suggest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding, mark, newline):
    (tmp_path / "a").write_bytes(f"{mark}# é{newline}😀{newline}".encode(encoding))
    assert read_text(tmp_path / "a", 100) == "# é\n😀\n"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{\r\n "é": 1}'.encode("cp1252"), "line 2, column 3: byte 0xE9 is not UTF-8"),
        (b"PK\3\4\0\0", "line 1, column 5: a zero byte"),
        (b" \n", "there is nothing"),
        (b"[1]", "expected a JSON object"),
        (b'{"a": 1,\n}', "no comma before a closing bracket"),
        (b"{'a': 1}", "line 1, column 2"),
        (b"// note\n{}", "no comments"),
        (b'{"a": {"b": 1}, "b": "\\"a\\":",\n "\\u0061": 2}', "line 2, column 2: the key 'a'"),
        (b'{"a": [true, NaN]}', "line 1, column 14: 'NaN' is not a number"),
        (b'{"a": ' + b"9" * 5000 + b"}", "line 1, column 7"),
        (b'{"a": 1e99999999999999999999}', "line 1, column 7"),
        (b"[" * 100_000, f"{limits.JSON_DEPTH} deep"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_the_place(tmp_path, content, reason):
    (tmp_path / "data.json").write_bytes(content)
    with pytest.raises(KgwfError, match=r"data\.json: ") as caught:
        read_json(tmp_path / "data.json")
    assert reason in str(caught.value)


def test_what_is_no_readable_file(tmp_path):
    with open(tmp_path / "data.json", "wb") as file:
        file.truncate(limits.DATA_FILE_BYTES + 1)
    for name, reason in (("data.json", "limit"), ("data.jsn", "mean 'data.json'"), ("", "folder")):
        with pytest.raises(KgwfError, match=reason):
            read_json(tmp_path / name)


def test_json_numbers_are_exact(tmp_path):
    (tmp_path / "a").write_text('{"amount": 0.10000000000000000001}')
    assert read_json(tmp_path / "a") == {"amount": Decimal("0.10000000000000000001")}


def test_suggestions():
    assert suggest("AMONT", ["risk", "amount"]) == " Did you mean 'amount'?"
    assert suggest("x", ["risk", "amount"]) == ""
