"""The public surface: what is in it, and how it refuses an argument of the wrong type."""

import os
import re

import pytest
from support import EXAMPLES

import kgwf
from kgwf import DataError, KgwfError

WRONG = [5.5, [["x"]], {"x": []}, b"x"]  # no id begins with an x


def test_arguments_of_the_wrong_type(bench):
    run = bench.launch(EXAMPLES / "invoice.ttl", {"amount": 5})
    engine = bench.engine
    for call in [
        lambda x: engine.migrate("invoice", to=x),
        lambda x: engine.migrate("invoice", cases=x),
        lambda x: engine.migrate("invoice", rename=x),
        lambda x: engine.draw("invoice", x),
        lambda x: engine.launch_many("invoice", x),
        lambda x: engine.cases(status=x),
        lambda x: engine.items(limit=x[:0] if isinstance(x, list) else x),
        lambda x: engine.cancel_region(run.id, x),
        lambda x: engine.complete_many(x),
        lambda x: engine.load_data(x),
        lambda x: engine.query_text("ASK {}", x),
        lambda x: engine.drop_snapshots(x),
        lambda x: engine.add_token("ann", x),
        lambda x: kgwf.restore(x, "latest", bench.folder / "copy"),
        lambda x: kgwf.restore(bench.folder, "latest", x),
    ]:
        for wrong in WRONG:
            with pytest.raises(KgwfError):
                call(wrong)
    assert engine.stats().steps == 1


def test_a_workflow_given_for_its_name_is_told_so(bench):
    with pytest.raises(KgwfError, match=r"give the `\.name`"):
        bench.engine.launch(bench.engine.load(EXAMPLES / "invoice.ttl"), {"amount": 5})


def test_an_id_is_not_taken_for_a_list_of_prefixes(bench):
    run = bench.launch(EXAMPLES / "invoice.ttl", {"amount": 5})
    with pytest.raises(DataError, match="must be a list"):
        bench.engine.migrate("invoice", cases=run.id[0])


def test_a_number_is_not_taken_for_an_open_file(bench):
    with bench.file("ex:a ex:p 1 .").open() as file:
        with pytest.raises(DataError, match="must be a path"):
            bench.engine.load_data(file.fileno())
        assert os.fstat(file.fileno()).st_size


def test_items_of_one_task(bench):
    for _ in range(3):
        bench.launch(EXAMPLES / "invoice.ttl", {"amount": 5}).do("register")
    found = bench.engine.items(task="checkSupplier", offset=1)
    assert [(item.case, item.task) for item in found] == [
        (run.id, "checkSupplier") for run in bench.runs[1:]
    ]


@pytest.mark.parametrize(
    "option",
    [
        "store",
        "clock",
        "workers",
        "default_timeout",
        "max_open_cases",
        "snapshots",
        "snapshot_every",
    ],
)
def test_options_of_the_wrong_type(tmp_path, option):
    for wrong in WRONG:
        with pytest.raises(DataError, match=option):
            kgwf.Engine(**{"store": tmp_path / "store", option: wrong})
    assert list(tmp_path.iterdir()) == []


def test_the_manual_names_all_that_is_public():
    manual = (EXAMPLES.parent / "docs/api.md").read_text("utf-8")
    names = [*kgwf.__all__, *(name for name in dir(kgwf.Engine) if name[0] != "_")]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", manual)] == []
