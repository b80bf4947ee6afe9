from datetime import UTC, date, datetime, timedelta

import pytest
from harness import pipeline, read, write

from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError


def feed(*triggers, details=None, **instance):
    listed = [{"type": "time", "cronExpression": cron, "timeZone": zone} for cron, zone in triggers]
    return pipeline(read(), write(), **details or {}) | {"triggers": listed} | instance


@pytest.fixture
def as_scheduled(dags_of):
    """The DAG as the scheduler has it, once it has been through the database."""
    from airflow.serialization.serialized_objects import DagSerialization

    return lambda definition: DagSerialization.from_json(DagSerialization.to_json(dags_of(definition)["feed"]))


@pytest.fixture
def backfilled(workspace, as_scheduled):
    """The (file date, run date) of each run between two days."""

    def dates(definition, first, last):
        span = (datetime.fromisoformat(f"{first}T00:00Z"), datetime.fromisoformat(f"{last}T23:59Z"))
        runs = as_scheduled(definition).iter_dagrun_infos_between(*span)
        found = map(load_dataflow(workspace.define(definition)).dates, (run.logical_date for run in runs))
        return [(f"{one.file_date:%m-%d}", f"{one.run_date:%m-%d}") for one in found]

    return dates


def next_run(dag, after=None):
    from airflow.timetables.base import DagRunInfo

    info = dag.next_dagrun_info(last_automated_run_info=after and DagRunInfo.exact(after))
    return info and info.run_after


def test_each_trigger_gives_the_day_in_its_own_zone(backfilled):
    both = feed(("0 0 7 * * ?", "Asia/Tokyo"), ("30 22 * * *", "Eastern Standard Time"))
    assert backfilled(both, "2026-12-01", "2026-12-01") == [("11-30", "11-29"), ("12-02", "12-01")]


@pytest.mark.parametrize("crons", [["0 0 6 ? * 2-6"], ["0 6 * * 1,2,3,4,5"], ["0 6 * * MON-THU", "0 5 * * FRI"]])
def test_monday_loads_friday_when_the_triggers_fire_on_weekdays(backfilled, crons):
    weekdays = feed(*((cron, "UTC") for cron in crons))
    assert backfilled(weekdays, "2026-03-06", "2026-03-09") == [("03-06", "03-05"), ("03-09", "03-06")]


@pytest.mark.parametrize(
    ("days", "offset", "expected"),
    [
        ("*", 1, [("04-02", "04-01"), ("04-06", "04-02"), ("04-07", "04-06")]),
        ("TUE-SAT", 1, [("04-02", "04-01"), ("04-03", "04-02"), ("04-07", "04-06")]),
        ("*", 0, [("04-02", "04-02"), ("04-06", "04-06"), ("04-07", "04-07")]),
        ("FRI", 0, [("04-03", "04-02")]),
    ],
)
def test_over_good_friday_no_business_date_is_repeated_or_lost(backfilled, days, offset, expected):
    definition = feed((f"0 6 * * {days}", "UTC"), details={"calendar": "NYSE", "runDateOffset": offset})
    assert backfilled(definition, "2026-04-02", "2026-04-07") == expected


@pytest.mark.parametrize("days", ["*", "MON-FRI", "TUE-SAT", "SUN-THU"])
@pytest.mark.parametrize("offset", [0, 1, 2])
def test_a_run_date_given_by_hand_has_the_file_date_of_its_scheduled_run(workspace, days, offset):
    details = {"calendar": "NYSE", "runDateOffset": offset}
    dataflow = load_dataflow(workspace.define(feed((f"0 6 * * {days}", "UTC"), details=details)))
    tick = datetime(2026, 3, 26, tzinfo=UTC)
    for _ in range(10):
        tick = dataflow.ticks.first_from(tick + timedelta(hours=1))
        scheduled = dataflow.dates(tick)
        assert dataflow.dates(datetime.now(UTC), run_date=scheduled.run_date) == scheduled


@pytest.mark.parametrize("calendar", ["GB", "uk", "LSE", "TARGET2"])
def test_the_tuesday_after_easter_loads_thursday(backfilled, calendar):
    assert backfilled(feed(details={"calendar": calendar}), "2026-04-03", "2026-04-07") == [("04-07", "04-02")]


@pytest.mark.parametrize("definition", [feed(), feed(("0 6 * * *", "UTC"), enabled=False, startDate="2026-06-01")])
def test_a_dataflow_that_is_never_scheduled_can_still_be_backfilled(as_scheduled, backfilled, definition):
    dag = as_scheduled(definition)
    assert next_run(dag) is None
    assert dag.timetable.periodic
    assert backfilled(definition, "2026-03-03", "2026-03-04") == [("03-03", "03-02"), ("03-04", "03-03")]


def test_a_new_dag_waits_for_its_next_tick_and_an_old_one_makes_up_only_the_latest(as_scheduled):
    missed = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)
    dag = as_scheduled(feed((f"0 {missed.hour} * * *", "UTC")))
    assert next_run(dag) == next_run(dag, after=missed) == missed + timedelta(days=1)
    assert next_run(dag, after=missed - timedelta(days=9)) == missed


def test_catching_up_begins_at_the_start_date(as_scheduled):
    dag = as_scheduled(feed(("0 6 * * *", "Asia/Tokyo"), startDate="2026-03-02", catchUp=True))
    assert (first := next_run(dag)) == datetime(2026, 3, 1, 21, tzinfo=UTC)
    assert next_run(dag, after=first) == first + timedelta(days=1)
    assert next_run(as_scheduled(feed(("0 6 * * *", "UTC"), startDate="2150-01-01"))).date() == date(2150, 1, 1)


@pytest.mark.parametrize(
    ("instance", "why"),
    [
        (feed(("0 6 30 2 *", "UTC")), "never comes"),
        (feed(("0 6 * * *", "Europe")), "not a time zone"),
        (feed(("", "UTC")), 'needs "cronExpression"'),
        (feed(catchUp=True), 'needs "startDate"'),
        (feed(alertRules=[{"type": "MustStartBy"}]), 'needs "timeOfDay"'),
        (feed(postProcessTasks=[{"action": "RunIntegration", "triggerOn": "Always"}]), 'needs "targetInstance"'),
        (feed(postProcessTasks=[{"action": "RunWorkflow", "triggerOn": "Always"}]), 'needs "taskDefinitionScope"'),
        (
            pipeline(read("https://x.test/", sourceType="Api"), write()) | {"triggers": [{"type": "File"}]},
            "reads files",
        ),
    ],
)
def test_a_fault_in_the_schedule_is_found_by_checking(workspace, instance, why):
    with pytest.raises(DefinitionError, match=rf"feed.json:\d+: .*{why}"):
        load_dataflow(workspace.define(instance))


def test_each_tick_of_an_open_day_runs_and_none_of_a_closed_one(backfilled):
    twice = feed(("0 6,18 * * *", "UTC"), details={"calendar": "NYSE"})
    assert backfilled(twice, "2026-04-02", "2026-04-06") == [("04-02", "04-01")] * 2 + [("04-06", "04-02")] * 2


def test_a_tick_is_not_dated_by_a_trigger_for_which_the_day_is_closed(backfilled):
    """Friday's 18:00 in New York is Saturday's 07:00 in Tokyo."""
    both = feed(("0 7 * * *", "Asia/Tokyo"), ("0 18 * * *", "America/New_York"), details={"calendar": "Weekdays"})
    assert backfilled(both, "2026-06-05", "2026-06-07") == [("06-05", "06-04"), ("06-08", "06-05")]
