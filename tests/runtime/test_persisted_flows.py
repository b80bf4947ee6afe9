"""Which run's records `read_flow` gives to a task of another DAG."""

import pytest
from harness import (
    APPLE,
    BP,
    csv,
    pipeline,
    positions,
    processor,
    read,
    write,
)

from airflow_rcf import read_flow
from airflow_rcf.settings.errors import Stop

DOUBLE = processor(
    "MapTransform", None, ["doubled"], "Persist", valueSources=[{"name": "Twice", "expression": "Qty * 2"}]
)
FEED = pipeline(read(), DOUBLE)


@pytest.fixture(autouse=True)
def store(workspace, monkeypatch):
    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(workspace.book))


def doubled(**run):
    return list(read_flow("doubled", "feed", **run)["Twice"])


@pytest.mark.parametrize("trial", [{"is_dry": True}, {"row_limit": 1}])
def test_a_trial_is_not_the_latest_but_can_be_asked_for(workspace, trial):
    workspace.run(FEED, csv("Qty", "1", "2"))
    run_id = workspace.run(FEED, csv("Qty", "7", "8"), **trial).report.folder.rpartition("/")[2]
    assert doubled() == [2, 4]
    assert doubled(run_id=run_id)[0] == 14


def test_a_replay_of_a_row_limited_run_is_a_trial_too(workspace):
    workspace.run(FEED, csv("Qty", "1", "2"), run_date="2026-03-01")
    trial = workspace.run(FEED, csv("Qty", "x", "8"), row_limit=1)
    workspace.run(
        FEED,
        replay=workspace.failed_csv(trial).replace(",x,", ",7,"),
    )
    assert doubled() == [2, 4]


@pytest.mark.parametrize("limit", [2, 1000])
def test_a_row_limit_that_left_nothing_unread_hides_nothing(workspace, limit):
    workspace.run(FEED, csv("Qty", "1", "2"))
    workspace.run(pipeline(read(), DOUBLE, rowLimit=limit), csv("Qty", "7", "8"))
    assert doubled() == [14, 16]


def test_trials_alone_give_no_records(workspace):
    workspace.run(FEED, csv("Qty", "1", "2"), is_dry=True)
    with pytest.raises(Stop, match="Every run of feed was a dry run or was cut short by its row limit"):
        doubled()


def test_a_run_that_stopped_is_not_passed_over_for_older_records(workspace):
    workspace.run(FEED, csv("Qty", "1"))
    workspace.run(FEED, csv("Units", "7"))
    with pytest.raises(Stop, match="has not finished"):
        doubled()


def test_a_persisted_flow_feeds_a_later_task_and_users_own_code(workspace, monkeypatch):
    double = processor(
        "MapTransform", None, ["doubled"], "Persist", valueSources=[{"name": "Twice", "expression": "Qty * 2"}]
    )
    tasks = [
        {"name": "stage", "processors": [read(), double]},
        {"sourceTaskName": "stage", "sortKey": "Qty", "processors": [write()]},
    ]
    workspace.run({"name": "feed", "tasks": tasks}, positions(("A", APPLE, 10), ("B", BP, 9)))
    assert [row["Twice"] for row in workspace.exported()] == [18, 20]
    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(workspace.book))
    assert list(read_flow("doubled", "feed")["Twice"]) == [20, 18]
    with pytest.raises(Stop, match="PersistAndContinue"):
        read_flow("Ingest-1", "feed")
