"""What holds for every command."""

import os
import subprocess
import sys
from dataclasses import fields

import pytest
from cli.inprocess import clean_environment
from support import EXAMPLES

import kgwf as package
from kgwf.cli.declaring import all_commands
from kgwf.operations.methods import OPERATIONS

# Methods that another command stands for.
AS_OPTIONS = {"query_text", "graph_text", "export_chunks", "file_chunks"}


def test_each_operation_has_a_command():
    names = {name.replace("_", "-") for name in OPERATIONS.keys() - AS_OPTIONS}
    assert names - all_commands().keys() == set()


def test_the_commands_that_are_one_commit_take_a_key():
    atomic = {name.replace("_", "-") for name, each in OPERATIONS.items() if each.kind == "command"}
    assert [name for name in atomic & all_commands().keys() if not all_commands()[name].keyed] == []


def test_help_lists_each_command_in_a_panel(kgwf):
    text = kgwf("--help").out
    assert [c.name for c in all_commands().values() if f" {c.name} " not in text] == []
    assert text.index("─ Workflows") < text.index("─ Work items") < text.index("─ Store")


def test_version(kgwf):
    assert kgwf("--version").out == f"kgwf {package.__version__}\n"


def test_wrong_usage(kgwf):
    assert "Did you mean 'items'?" in kgwf.refuses("itmes", status=2)
    assert "--help` lists them" in kgwf.refuses("help", status=2)
    assert "Missing argument" in kgwf.refuses("complete", status=2)
    assert "is empty" in kgwf.refuses("--store", "", "cases", status=2)
    assert "does not take one" in kgwf.refuses("--idempotency-key", "k", "cases", status=2)
    assert "--limit" in kgwf.refuses("items", "--limit", 10**20, status=2)
    assert "No such option" in kgwf.refuses("cases", "--jsno", status=2)


def test_completion_offers_commands_and_options(kgwf):
    def offered(typed):
        words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
        return kgwf(environment={"_KGWF_COMPLETE": "complete_bash", **words}).out.split()

    assert offered("kgwf cancel-") == ["cancel-region", "cancel-item"]
    assert offered("kgwf complete --act") == ["--actor"]
    assert not kgwf.store.exists()


def test_shared_options_stand_before_or_after_the_command(kgwf, invoice):
    kgwf.store.rename(kgwf.folder / "other")
    before = kgwf("--json", "--store", "other", "case", invoice[:5]).json
    assert before == kgwf("case", invoice, "--store", "other", "--json").json
    assert before == kgwf("case", invoice, "--json", environment={"KGWF_STORE": "other"}).json
    assert list(before) == [field.name for field in fields(package.Case)]
    kgwf("--store", "other", "cases", environment={"KGWF_STORE": "nowhere"})


def test_snapshots_may_lie_elsewhere(kgwf, invoice):
    kgwf("--snapshots", "backup", "snapshot", "first")
    assert not (kgwf.store / "snapshots").exists()
    kgwf("--store", "gone", "restore", "first", "--into", "copy", "--snapshots", "backup")
    assert kgwf("--store", "copy", "cases", "-q").out.split() == [invoice]


def test_the_engine_takes_its_options(kgwf, invoice):
    assert "cap" in kgwf.refuses("--max-open-cases", 1, "launch", "invoice", "--set", "amount=1")
    kgwf("--default-timeout", "2h", "complete", kgwf.item("register"))
    assert all(item["deadline"] for item in kgwf("items", "--json").json)


@pytest.mark.parametrize(
    "line", ["items", "cases", "verify", "stats", "health", "query ASK{}", "why 1", "launch x"]
)
def test_no_store_is_made_by_looking(kgwf, line):
    assert "there is no store at .kgwf" in kgwf.refuses(*line.split())
    assert os.listdir(kgwf.folder) == []


@pytest.mark.parametrize("name", ["load", "run"])
def test_no_store_is_made_for_a_refused_file(kgwf, name):
    assert "line 8" in kgwf.refuses(name, kgwf.write("bad.ttl", ":a :b ."))
    assert "no such file" in kgwf.refuses(name, "none.ttl")
    assert not kgwf.store.exists()


def test_a_store_that_cannot_be_one(kgwf):
    kgwf.write("file", "")
    assert "is a file" in kgwf.refuses("--store", "file", "load", EXAMPLES / "invoice.ttl")


def test_a_closed_pipe_ends_it_silently(kgwf, invoice):
    reading, writing = os.pipe()
    os.close(reading)
    processes = [kgwf.spawn("items", *extra, stdout=writing) for extra in ([], ["--json"])]
    os.close(writing)
    assert [(p.communicate()[1], p.returncode) for p in processes] == [("", 1), ("", 1)]


def test_a_command_imports_only_what_it_needs(kgwf, invoice):
    script = f"""
import gc, sys
from kgwf.cli import main
assert main(["items"]) == 0 and gc.isenabled() and not gc.get_freeze_count()
late = "formats.drawing formats.logs formats.bpmn formats.yawl shacl server aio net.soundness"
late += " spec.source spec.load spec.diagram expressions.xquery expressions.dialects cli.cases"
late += " services.exporting services.knowledge_files history.snapshots.git remote.backend"
late = ["kgwf." + name for name in late.split()]
assert not [name for name in late if name in sys.modules], sys.modules.keys() & late
for line in ("launch invoice --set amount=1", "complete {kgwf.item("register")}",
             "case {invoice}", "why {invoice}", "history {invoice}", "verify", "draw invoice"):
    assert main(line.split()) == 0, line
    heavy = {{"pyshacl", "rdflib", "dulwich", "holidays", "fastapi", "starlette", "celery"}}
    heavy &= set(sys.modules)
    assert not heavy, (line, heavy)
assert main(["query", "ASK {{}}"]) == 0 and "pyshacl" not in sys.modules
assert main(["validate", {str(EXAMPLES / "invoice.ttl")!r}]) == 0 and "pyshacl" in sys.modules
from importlib.util import find_spec
assert all(map(find_spec, late))
"""
    options = {"cwd": kgwf.folder, "env": clean_environment(), "capture_output": True}
    ran = subprocess.run([sys.executable, "-c", script], text=True, **options)
    assert ran.returncode == 0, ran.stderr
