"""A task's plan only saves work: the short way and the long way give the same receipts."""

from datetime import UTC, datetime
from pathlib import Path

from kgwf import Engine, ManualClock
from kgwf.case import plans, spec_tables

INVOICE = Path(__file__).parents[2] / "examples" / "invoice.ttl"
OUTPUTS = {"checkSupplier": {"risk": "low"}, "approve": {"approved": True}}


def hashes_and_plainness():
    with Engine(clock=ManualClock(datetime(2030, 1, 1, tzinfo=UTC)), workers=1) as engine:
        engine.load(INVOICE)
        engine.handler("pay")(lambda item: None)
        cases = [engine.launch("invoice", {"amount": n}, key=str(n)).id for n in (5, 5000)]
        while items := [item for item in engine.items() if not item.handler]:
            engine.complete(items[0].id, OUTPUTS.get(items[0].task), actor="ann")
        engine.run()
        assert {engine.case(id).status for id in cases} == {"completed"}
        tasks = engine._core.case(cases[0]).spec.root.tasks
        plain = {name for name, task in tasks.items() if plans.plan_of(task).plain}
        return [receipt.hash for id in cases for receipt in engine.receipts(id)], plain


def test_plain_tasks_give_the_receipts_that_they_would_without_their_plans(monkeypatch):
    hashes, plain = hashes_and_plainness()
    assert plain == {"register", "checkBudget", "checkSupplier", "approve", "pay"}
    plans.plan_of.cache_clear()
    monkeypatch.setattr(plans, "_OTHER_FIELDS", ["name"])
    always = property(lambda _: True, lambda *_: None)
    monkeypatch.setattr(spec_tables.Layout, "reacts", always, raising=False)
    assert hashes_and_plainness() == (hashes, set())
    plans.plan_of.cache_clear()
