from datetime import UTC, datetime, timedelta

import pytest

from kgwf import Engine, ManualClock, SpecError

MONDAY = datetime(2030, 3, 25, 8, tzinfo=UTC)
HEAD = "@prefix wf: <https://w3id.org/kgwf#> . @prefix : <https://example.org/w#> .\n"
WORK = ":t a wf:Task ; wf:next wf:end ."


def load(engine, folder, start, body=WORK):
    starts = f"; wf:launchOn [ {start} ]" if start else ""
    (folder / "w.ttl").write_text(f"{HEAD}:w a wf:Workflow ; wf:start :t {starts} . {body}")
    engine.load(folder / "w.ttl")


def launches(engine):
    times = (engine.history(case.id)[0].details["scheduledFor"] for case in engine.cases())
    return [f"{each:%m-%d %H:%M}" for each in sorted(times)]


@pytest.mark.parametrize(
    ("start", "times"),
    [
        ('wf:cycle "R3/PT7M"', "03-25 08:07,03-25 08:14,03-25 08:21"),
        ('wf:cycle "R/P2W/2030-04-30"', "04-08 08:00,04-22 08:00"),
        ('wf:cycle "R4/2030-01-31T09:00Z/P1M"', "03-31 09:00,04-30 09:00"),
        (
            'wf:cycle "R2/2030-03-30T09:00/P2D" ; wf:timeZone "Europe/Berlin"',
            "03-30 08:00,04-01 07:00",
        ),
        ('wf:cycle "R2/2030-03-26T09:00Z/2030-03-26T10:30Z"', "03-26 09:00,03-26 10:30"),
        ('wf:at "2030-04-01T12:00:00+02:00"', "04-01 10:00"),
        ('wf:at "2030-01-01"', "01-01 00:00"),
    ],
)
def test_each_time_launches_one_case(tmp_path, start, times):
    clock = ManualClock(MONDAY)
    with Engine(clock=clock) as engine:
        load(engine, tmp_path, start + " ; wf:catchUp true")
        clock.advance(timedelta(days=400))
        engine.run()
        assert launches(engine) == times.split(",")
        assert engine.workflows()[0].next_launch is None


def test_a_schedule_keeps_its_place_across_restarts_and_versions(tmp_path):
    clock, date = ManualClock(MONDAY), 'wf:at "2030-03-25T09:30:00Z" ; wf:catchUp true'
    starts = f'wf:cycle "R4/PT1H" ] , [ {date}'
    for hours, start in [(0, starts), (2, starts), (0, 'wf:cycle "R4/PT1H"'), (1, starts)]:
        clock.advance(timedelta(hours=hours))
        with Engine(tmp_path / "store", clock=clock) as engine:
            load(engine, tmp_path, start)
            engine.run()
            found = launches(engine)
    assert found == ["03-25 09:30", "03-25 10:00", "03-25 11:00"]


def test_a_date_that_has_passed_on_loading_launches_nothing(tmp_path, caplog):
    with Engine(clock=ManualClock(MONDAY)) as engine:
        load(engine, tmp_path, 'wf:at "2030-01-01"')
        engine.run()
        assert (launches(engine), "has passed" in caplog.text) == ([], True)


@pytest.mark.parametrize(
    ("timer", "hours"),
    [
        ('wf:cron "0 12 * * *" ; wf:timeZone "Europe/Berlin"', 3),
        ('wf:cycle "R/2030-01-01T10:00Z/P1D"', 2),
        ('wf:cycle "R2/2030-01-01T10:00Z/P1D"', 0),
    ],
)
def test_a_delay_lasts_until_the_next_time_of_its_schedule(tmp_path, timer, hours):
    clock = ManualClock(MONDAY)
    with Engine(clock=clock) as engine:
        load(engine, tmp_path, "", f":t a wf:RoutingTask ; wf:timer [ {timer} ] ; wf:next wf:end .")
        id, ended = engine.launch("w").id, []
        for _ in range(4):
            engine.run()
            ended.append(engine.case(id).status == "completed")
            clock.advance(timedelta(hours=1))
        assert ended.index(True) == hours


@pytest.mark.parametrize(
    ("start", "reason"),
    [
        ('wf:cycle "hourly"', "write a cycle"),
        ('wf:cycle "R0/PT1H"', "write a cycle"),
        ('wf:cycle "R/PT0.5S"', "shorter than a second"),
        ('wf:cycle "R/2030-02-30/P1D"', "is no time"),
        ('wf:at "soon"', "is no time"),
    ],
)
def test_a_faulty_schedule_is_refused(tmp_path, start, reason):
    with Engine() as engine, pytest.raises(SpecError, match=reason):
        load(engine, tmp_path, start)
