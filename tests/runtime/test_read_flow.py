"""Which run's records `read_flow` gives to a task of another DAG."""

import pytest
from harness import csv, pipeline, processor, read

from airflow_rcf import read_flow
from airflow_rcf.reporting.failed_records import failed_csv
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.settings.errors import Stop

DOUBLE = processor(
    "MapTransform", None, ["doubled"], "Persist", valueSources=[{"name": "Twice", "expression": "Qty * 2"}]
)
FEED = pipeline(read(), DOUBLE)


@pytest.fixture(autouse=True)
def store(desk, monkeypatch):
    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(desk.book))


def doubled(**run):
    return list(read_flow("doubled", "feed", **run)["Twice"])


@pytest.mark.parametrize("trial", [{"is_dry": True}, {"row_limit": 1}])
def test_a_trial_is_not_the_latest_but_can_be_asked_for(desk, trial):
    desk.run(FEED, csv("Qty", "1", "2"))
    run_id = desk.run(FEED, csv("Qty", "7", "8"), **trial).report.folder.rpartition("/")[2]
    assert doubled() == [2, 4]
    assert doubled(run_id=run_id)[0] == 14


def test_a_replay_of_a_row_limited_run_is_a_trial_too(desk):
    desk.run(FEED, csv("Qty", "1", "2"), run_date="2026-03-01")
    trial = desk.run(FEED, csv("Qty", "x", "8"), row_limit=1)
    desk.run(
        FEED, replay=failed_csv(RunFolder(desk.store, trial.report.folder)).decode("utf-8-sig").replace(",x,", ",7,")
    )
    assert doubled() == [2, 4]


def test_a_row_limit_that_was_not_reached_hides_nothing(desk):
    desk.run(FEED, csv("Qty", "1", "2"))
    desk.run(pipeline(read(), DOUBLE, rowLimit=1000), csv("Qty", "7", "8"))
    assert doubled() == [14, 16]


def test_trials_alone_give_no_records(desk):
    desk.run(FEED, csv("Qty", "1", "2"), is_dry=True)
    with pytest.raises(Stop, match="Every run of feed was a dry run or reached its row limit"):
        doubled()


def test_a_run_that_stopped_is_not_passed_over_for_older_records(desk):
    desk.run(FEED, csv("Qty", "1"))
    desk.run(FEED, csv("Units", "7"))
    with pytest.raises(Stop, match="has not finished"):
        doubled()
