from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from harness import find_instruments, find_portfolios, load_trades, pipeline, read, trades

from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.retention import apply_retention, clean_up, schedule_cleanup
from airflow_rcf.settings.errors import Stop

FEED = pipeline(read(), find_portfolios(mode="PersistAndContinue"), find_instruments(), load_trades())


def in_days(days):
    return datetime.now(UTC) + timedelta(days)


def flows(run):
    return {key.split("/")[4] for key in run.store.keys(run.folder.key) if "/flows/" in key}


@pytest.fixture
def run(workspace, open_store):
    workspace.store = open_store()
    workspace.put({"in.csv": trades(("T1", 5), ("T2", "five"))})
    run_all(run := workspace.start(FEED), fused=False)
    return run


def test_only_flows_that_were_not_persisted_go_and_only_when_they_are_due(run):
    before = run.store.keys("runs") + run.store.keys("history")
    apply_retention(run)
    assert run.store.keys("runs") + run.store.keys("history") == before
    clean_up(run.store, in_days(2))
    assert flows(run) == {"load.PortfolioResolver-1"}
    assert all("/flows/" in key for key in set(before) - {*run.store.keys("runs"), *run.store.keys("history")})
    assert run.store.folders("uncleaned") == []
    with pytest.raises(Stop, match="cleaned up"):
        execute_step(run, run.steps[-1])


def test_an_old_run_that_was_taken_up_again_gets_its_time_afresh(run):
    schedule_cleanup(run.folder, in_days(-40))
    schedule_cleanup(RunFolder(run.store, "runs/feed/removed_by_hand"), in_days(-40))
    clean_up(run.store, in_days(-30))
    assert len(flows(run)) == 3
    clean_up(run.store, in_days(2))
    assert len(flows(run)) == 1


def test_a_bad_setting_is_logged_and_removes_nothing(run, monkeypatch, caplog):
    monkeypatch.setenv("AIRFLOW__RCF__KEEP_FLOWS_DAYS", "a month")
    apply_retention(run)
    assert "keep_flows_days" in caplog.text
    assert len(flows(run)) == 3


def test_clearing_the_report_of_a_cleaned_run_loses_nothing(run):
    kept = [f"{run.folder}/{name}" for name in ("report.json", "failed.parquet")]
    before = [run.store.read(key) for key in kept]
    apply_retention(run)
    clean_up(run.store, in_days(2))
    with suppress(Stop):
        write_report(run)
    assert [run.store.read(key) for key in kept] == before
