"""What a File trigger starts runs for. tests/scheduler/test_triggers.py has it under a real scheduler."""

import json
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from harness import pipeline, read, write

from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.triggers.watch import FileWatcher


@pytest.fixture
def look(workspace, monkeypatch):
    """`look(definition, day, *names)` adds the files, and gives the days of March 2026 for which runs start."""
    monkeypatch.setenv(
        "AIRFLOW_CONN_LUSID_DEFAULT", json.dumps({"conn_type": "rcf_local", "host": str(workspace.book)})
    )

    def look(definition, day, *names):
        workspace.put(dict.fromkeys(names, ""))
        watch = FileWatcher(load_dataflow(workspace.define(definition)), workspace.store, date(2026, 3, day))
        for delivery in (found := watch.new_deliveries()):
            watch.remember(delivery)
        return [delivery.file_date.day for delivery in found]

    return look


def test_a_delivery_is_whole_and_has_stopped_changing(workspace, look):
    feed = pipeline(*(read(name, settleSeconds=600) for name in ("/a.csv", "/b.csv")), write())
    assert look(feed, 2, "a.csv") == []
    (workspace.drive / "b.csv").touch()
    assert look(feed, 2) == []
    assert [look(feed, 2, "b.csv"), look(feed, 2), look(feed, 3), look(feed, 3, "a.csv")] == [[2], [], [], [3]]


@pytest.mark.parametrize("source", [read("/FILEDATE:dd/in.csv"), read("in.csv", rootPath="/FILEDATE:dd")])
def test_a_dated_file_that_comes_within_a_week_runs_for_its_own_day(look, source):
    feed = pipeline(source, write())
    assert look(feed, 2, "01/in.csv") == [], "It was due before the first look."
    assert look(feed, 5, "05/in.csv", "03/in.csv") == [3, 5]
    assert look(feed, 6) == []
    assert look(feed, 11, "02/in.csv", "04/in.csv") == [4]


def test_a_marker_that_is_new_each_day_brings_back_no_earlier_one(look):
    feed = pipeline(read("/FILEDATE:dd.csv", fileAvailabilityMarker="done"), write())
    assert [look(feed, 2, "02.csv", "done"), look(feed, 3, "03.csv", "done"), look(feed, 4, "done")] == [[2], [3], []]


@pytest.mark.parametrize(("marker", "days"), [("done", [4]), ("FILEDATE:dd.done", [3, 4])])
def test_only_a_marker_of_its_own_day_vouches_for_a_late_file(look, marker, days):
    feed = pipeline(read("/FILEDATE:dd.csv", fileAvailabilityMarker=marker), write())
    assert [look(feed, 3, "03.csv"), look(feed, 4, "04.csv", "done", "03.done", "04.done")] == [[], days]


def test_a_file_with_no_date_is_never_taken_for_an_earlier_day_s(look):
    feed = pipeline(read("/FILEDATE:dd.csv"), read("/cash.csv"), write())
    assert [look(feed, 2), look(feed, 3, "02.csv", "cash.csv")] == [[], []]


def test_friday_s_file_runs_once_over_a_weekend(look):
    feed = pipeline(read("/COBDATE:dd.csv"), write(), calendar="Weekdays")
    assert [look(feed, 7, "06.csv"), look(feed, 8), look(feed, 9), look(feed, 10)] == [[7], [], [], []]


def test_a_late_run_is_guarded_as_a_backfill_is(workspace, look, dags_of, monkeypatch):
    from airflow.sdk.exceptions import DagRunTriggerException

    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(workspace.book))
    feed = pipeline(read("/FILEDATE:yyyy-MM-dd.csv"), write()) | {"triggers": [{"type": "File"}]}
    sensor, day = dags_of(feed)["feed.watch"].task_dict["look"], datetime.now(UTC).date() - timedelta(2)
    FileWatcher(load_dataflow(workspace.define(feed)), workspace.store, day)
    workspace.put({f"{day}.csv": ""})
    task = SimpleNamespace(get_dag=lambda id: SimpleNamespace(is_paused=False), get_dr_count=lambda **which: 0)
    with pytest.raises(DagRunTriggerException) as started:
        sensor.poke({"ti": task})
    assert started.value.conf == {"file_date": str(day), "for_backfill": True}
