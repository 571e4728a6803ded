import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from kgwf import limits
from kgwf.model import Calendar
from kgwf.spec.calendars import deadline, problem
from kgwf.values import Duration

PLAIN = Calendar()
CALIFORNIA = Calendar("US-CA", "America/Los_Angeles")
OFFICE = Calendar("DE-BY", "Europe/Berlin", hours=(time(9), time(17)))
NIGHTS = Calendar(hours=(time(22), time(6)))


@pytest.mark.parametrize(
    ("calendar", "start", "after", "expected"),
    [
        (None, "2024-01-31T10:00Z", "P1M", "2024-02-29T10:00Z"),
        (PLAIN, "2024-03-01T10:00Z", "PT2H", "2024-03-01T12:00Z"),  # a Friday
        (PLAIN, "2024-03-01T23:00Z", "PT2H", "2024-03-04T01:00Z"),
        (PLAIN, "2024-03-01T10:00Z", "P10D", "2024-03-15T10:00Z"),
        (PLAIN, "2024-03-02T10:00Z", "PT2H", "2024-03-04T12:00Z"),
        (PLAIN, "2024-03-02T10:00Z", "PT0S", "2024-03-02T10:00Z"),
        (Calendar(closed={date(2024, 3, 4)}), "2024-03-01T10:00Z", "P1D", "2024-03-05T10:00Z"),
        (Calendar("EG"), "2024-02-29T10:00Z", "P1D", "2024-03-03T10:00Z"),  # open on Sundays
        (CALIFORNIA, "2024-07-03T10:00-07:00", "P1D", "2024-07-05T10:00-07:00"),
        (CALIFORNIA, "2024-03-08T10:00-08:00", "P1D", "2024-03-11T10:00-07:00"),
        (CALIFORNIA, "2024-11-01T23:00-07:00", "PT2H", "2024-11-04T01:00-08:00"),
        (CALIFORNIA, "2021-12-30T10:00-08:00", "P1D", "2022-01-03T10:00-08:00"),  # observed early
        (OFFICE, "2024-03-04T06:00+01:00", "PT8H", "2024-03-04T17:00+01:00"),
        (OFFICE, "2024-03-04T20:00+01:00", "PT1H", "2024-03-05T10:00+01:00"),
        (OFFICE, "2024-03-04T11:00+01:00", "PT40H", "2024-03-11T11:00+01:00"),
        (OFFICE, "2024-03-28T16:00+01:00", "PT2H", "2024-04-02T10:00+02:00"),  # Easter
        (NIGHTS, "2024-03-02T05:00Z", "PT2H", "2024-03-04T23:00Z"),
    ],
)
def test_deadline(calendar, start, after, expected):
    end = deadline(datetime.fromisoformat(start), Duration.parse(after), calendar)
    assert (end, end.tzinfo) == (datetime.fromisoformat(expected), UTC)


def test_working_hours_agree_with_counting_them():
    rng, zone = random.Random(1), ZoneInfo("Europe/Berlin")
    calendar = Calendar(None, zone.key, frozenset({date(2024, 4, 2)}), (time(9), time(17)))
    for _ in range(200):
        moment = start = datetime(2024, 3, 20, tzinfo=UTC) + timedelta(hours=rng.randrange(500))
        left = hours = rng.randrange(1, 60)
        while left:
            local = moment.astimezone(zone)
            open_day = local.weekday() < 5 and local.date() not in calendar.closed
            left -= open_day and 9 <= local.hour < 17
            moment += timedelta(hours=1)
        assert deadline(start, Duration(0, timedelta(hours=hours)), calendar) == moment


@pytest.mark.parametrize("calendar", [PLAIN, NIGHTS])
@pytest.mark.parametrize("after", [f"P{limits.CALENDAR_DAYS - 1}D", "P500Y", "P9999Y"])
def test_a_huge_duration_is_refused(calendar, after):
    with pytest.raises(ValueError, match="deadline"):
        deadline(datetime(2024, 1, 1, tzinfo=UTC), Duration.parse(after), calendar)


@pytest.mark.parametrize(
    ("calendar", "reason"),
    [
        (Calendar("Germany"), "Did you mean 'DE'?"),
        (Calendar("us-ca"), "Did you mean 'US-CA'?"),
        (Calendar("US-CAL"), "Did you mean"),
        (Calendar("utils"), "ISO 3166"),
        (Calendar(time_zone="los angeles"), "Did you mean 'America/Los_Angeles'?"),
        (Calendar(time_zone="Europe"), "no time zone"),
        (Calendar(time_zone="../x"), "no time zone"),
        (Calendar(hours=(time(9), time(9))), "never open"),
        (Calendar(hours=(time(9, tzinfo=UTC), time(17))), "local times"),
        (Calendar(closed={date(2024, 1, 1) + timedelta(n) for n in range(400)}), "no open day"),
    ],
)
def test_problem(calendar, reason):
    assert reason in problem(calendar)


def test_good_calendars_have_no_problem():
    assert [problem(calendar) for calendar in (PLAIN, CALIFORNIA, OFFICE, NIGHTS)] == [None] * 4
