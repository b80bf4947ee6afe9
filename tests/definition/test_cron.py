from datetime import UTC, date, datetime, timedelta

import pytest
from croniter import croniter
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.definition.schedule.cron import parse_cron
from airflow_rcf.definition.schedule.ticks import Clock, Ticks


def ticks(expression, start, count, zone="UTC"):
    schedule, moment, found = Ticks((Clock(expression, zone),), "EveryDay", 1), start.replace(tzinfo=UTC), []
    while len(found) < count and (moment := schedule.first_from(moment)):
        found.append(moment)
        moment += timedelta(seconds=1)
    return found


def spelt(expression, start, count, zone="UTC"):
    return [f"{tick:%m-%d %H:%M}" for tick in ticks(expression, datetime.fromisoformat(start), count, zone)]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("? * 2-6", "02-02 02-03 02-04 02-05 02-06 02-09"),
        ("? * 1", "02-01 02-08"),
        ("? * L", "02-07 02-14"),
        ("? * fri-mon", "02-01 02-02 02-06 02-07 02-08"),
        ("? * 6L", "02-27 03-27 04-24"),
        ("? * FRIL", "02-27 03-27"),
        ("? * 6#3", "02-20 03-20"),
        ("? * 2#5", "03-30 06-29"),
        ("L * ?", "02-28 03-31"),
        ("L-2 * ?", "02-26 03-29"),
        ("LW * ?", "02-27 03-31 04-30 05-29"),
        ("15W * ?", "02-16 03-16 04-15"),
        ("1W AUG ?", "08-03"),
        ("31W * ?", "03-31 05-29 07-31"),
        ("1/10 * ?", "02-01 02-11 02-21 03-01"),
        ("1 NOV-FEB ?", "02-01 11-01 12-01 01-01"),
    ],
)
def test_quartz_days(days, expected):
    assert [tick[:5] for tick in spelt(f"0 0 6 {days}", "2026-02-01", len(expected.split()))] == expected.split()


def test_quartz_has_seconds_first_and_a_year_last():
    assert ticks("15 30 4 1 1 ? 2030", datetime(2026, 1, 1), 2) == [datetime(2030, 1, 1, 4, 30, 15, tzinfo=UTC)]
    assert spelt("0 0 22-1 * * ?", "2026-02-01T12:00", 4) == [
        "02-01 22:00",
        "02-01 23:00",
        "02-02 00:00",
        "02-02 01:00",
    ]


def field(low, high):
    spans = st.lists(st.integers(low, high), min_size=2, max_size=2, unique=True).map(sorted)
    forms = ("{0}", "{0},{1}", "{0}-{1}", "{0}-{1}/2", "*")
    return st.builds(lambda form, span: form.format(*span), st.sampled_from(forms), spans)


@given(st.tuples(field(0, 59), field(0, 23), field(2, 28), field(1, 12), field(1, 6)).map(" ".join))
def test_five_fields_agree_with_croniter(expression):
    peer = croniter(expression, datetime(2026, 3, 1, 0, 0, 1, tzinfo=UTC))
    assert ticks(expression, datetime(2026, 3, 1, 0, 0, 1), 5) == [peer.get_next(datetime) for _ in range(5)]


def test_sunday_is_0_or_7_in_five_fields():
    assert spelt("0 6 * * 0", "2026-02-02", 1) == spelt("0 6 * * 7", "2026-02-02", 1) == ["02-08 06:00"]


def test_there_is_one_run_on_the_days_that_clocks_change():
    london = "Europe/London"
    assert spelt("30 6 * * 1-5", "2026-03-27", 2, london) == ["03-27 06:30", "03-30 05:30"]
    assert spelt("30 1 * * *", "2026-03-28", 3, london) == ["03-28 01:30", "03-29 01:30", "03-30 00:30"]
    assert spelt("30 1 * * *", "2026-10-24", 3, london) == ["10-24 00:30", "10-25 00:30", "10-26 01:30"]
    assert spelt("30 1,2 * * *", "2026-03-29", 2, london) == ["03-29 01:30", "03-30 00:30"]


@pytest.mark.parametrize("day", [date(2026, 3, 29), date(2026, 10, 25)])
def test_an_hourly_schedule_keeps_its_pace_when_clocks_change(day):
    assert spelt("0 * * * *", str(day), 4, "Europe/London") == [f"{day:%m-%d} 0{hour}:00" for hour in range(4)]


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("0 6 30 2 *", "never comes"),
        ("0 6 * *", "has 4 fields"),
        ("0 0 6 ? * 0", "from 1 to 7"),
        ("0 0 6 1 * MON", 'Write "\\?"'),
        ("0 0 24 * * ?", "hour cannot be"),
        ("*/0 * * * *", "step of the minute"),
        ("0 0 6 ? * 6#6", "after #"),
        ("0 0 6 1,, * ?", "day of the month"),
    ],
)
def test_a_wrong_expression_says_why(expression, why):
    with pytest.raises(ValueError, match=why):
        parse_cron(expression)
