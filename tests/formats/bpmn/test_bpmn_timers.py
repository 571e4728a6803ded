from datetime import UTC, datetime, timedelta

import pytest
from formats.bpmn.modelling import boundary, el, extended, flows, model, tasks, timer

from kgwf import Engine, ManualClock

MONDAY = datetime(2030, 1, 7, 8, tzinfo=UTC)
ZEEBE = extended("<zeebe:properties/>")


@pytest.fixture
def engine():
    with Engine(clock=ManualClock(MONDAY)) as made:
        yield made


@pytest.mark.parametrize(
    ("tag", "text", "tool", "first"),
    [
        ("timeDate", '=date and time("2030-02-01T09:00:00Z")', "", "02-01 09:00:00"),
        ("timeDuration", "PT90M", "", "01-07 09:30:00"),
        ("timeCycle", "R/PT7M", "", "01-07 08:07:00"),
        ("timeCycle", "R/2029-07-01T09:00+02:00[Europe/Berlin]/P1D", "", "01-08 08:00:00"),
        ("timeCycle", "0 0 9 ? * 3", "", "01-08 09:00:00"),
        ("timeCycle", "0 0 9 * * 3", ZEEBE, "01-09 09:00:00"),
        ("timeCycle", "0/5 * * * * ?", "", "01-07 08:00:05"),
        ("timeCycle", "0 0/20 * * * ?", "", "01-07 08:20:00"),
    ],
)
def test_a_timer_start_launches_at_its_time(bench, engine, tag, text, tool, first):
    engine.load(
        model(bench, el("startEvent", "s", tool, timer(tag, text)), tasks("a"), flows("s a"))
    )
    assert f"{engine.workflows()[0].next_launch:%m-%d %H:%M:%S}" == first


@pytest.mark.parametrize(
    ("cycle", "times"),
    [("R2/2030-01-07T09:30Z/PT1H", 2), ("0 0 9-11 * * ?", 3), ("R9/PT1H/2030-01-07T12:00Z", 4)],
)
def test_a_boundary_event_follows_its_schedule(bench, cycle, times):
    clock, late = ManualClock(MONDAY), boundary("late", "a", timer("timeCycle", cycle), False)
    with Engine(clock=clock) as engine:
        engine.load(model(bench, tasks("a remind"), late, flows("late remind")))
        id = engine.launch("p").id
        for _ in range(12):
            clock.advance(timedelta(minutes=30))
            engine.run()
        items = engine.items(case=id)
        assert sorted(each.task for each in items) == ["a"] + ["remind"] * times
        for each in items:
            engine.complete(each.id)
        assert engine.case(id).status == "completed"
