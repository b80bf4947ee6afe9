from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from harness import (
    find_instruments,
    find_portfolios,
    load_trades,
    pipeline,
    processor,
    read,
    trades,
    trades_feed,
    write,
)

ROWS = trades(("T1", 5), ("T2", 7))
WORKFLOW = {
    "taskDefinitionScope": "Ops",
    "taskDefinitionCode": "Review",
    "fields": {"Day": "{{COBDATE:yyyyMMdd}}"},
    "resultFields": {"Status": "status", "Loaded": "loaded"},
}


def then(action, when, **more):
    return {"postProcessTasks": [{"action": action, "triggerOn": when, **more}]}


def test_the_day_is_that_of_the_trigger_s_zone_not_airflow_s(run_dag):
    evening = {"triggers": [{"cronExpression": "30 22 * * *", "timeZone": "America/New_York"}]}
    run = run_dag(pipeline(read(), write()) | evening, ROWS, logical_date=datetime(2026, 12, 1, 3, 30, tzinfo=UTC))
    assert (run.outcome.report.file_date, run.outcome.report.run_date) == (date(2026, 11, 30), date(2026, 11, 29))


def test_a_run_with_no_logical_date_takes_its_own_day_and_the_form_s_limit(run_dag):
    before = datetime.now(UTC).date()
    run = run_dag(pipeline(read(), write()), ROWS, run_date=None, row_limit=1, **{"Ingest-1:batchSize": "50"})
    assert before <= run.outcome.report.file_date <= datetime.now(UTC).date()
    assert run.outcome.counts == {"loaded": 1}


@pytest.mark.parametrize(
    ("conf", "why"),
    [({"Ingest-1:path": "/other.csv"}, "path"), ({"dry_rum": True}, '"dry_run"'), ({"fileDate": "soon"}, "fileDate")],
)
def test_a_refused_request_loads_nothing_and_the_report_says_why(workspace, run_dag, conf, why):
    run = run_dag(trades_feed(), ROWS, **conf)
    assert (run.state, run.tasks["start"].state, workspace.transactions) == ("failed", "failed", {})
    assert why in run.outcome.report.message


def test_a_dry_run_in_any_spelling_writes_and_starts_nothing(workspace, run_dag):
    run = run_dag(trades_feed() | then("RunWorkflow", "Always", parameters=WORKFLOW), ROWS, dryRun=True)
    assert (run.state, run.tasks["report.RunWorkflow-1"].state) == ("success", "skipped")
    assert (workspace.transactions, workspace.table("tasks")) == ({}, [])


@pytest.mark.parametrize("when", ["OnFailure", "Always"])
def test_a_task_that_follows_a_failure_leaves_the_run_failed(workspace, run_dag, when):
    run = run_dag(pipeline(read(), write()) | then("RunWorkflow", when, parameters=WORKFLOW))
    assert (run.state, run.tasks["report.RunWorkflow-1"].state) == ("failed", "success")
    assert [task["fields"] for task in workspace.table("tasks")] == [
        {"Day": "20260302", "Loaded": 0, "Status": "Errored"}
    ]


def test_running_a_date_again_starts_no_second_workflow(workspace, run_dag):
    follows = [{"action": "RunWorkflow", "triggerOn": on, "parameters": WORKFLOW} for on in ("OnSuccess", "OnFailure")]
    states = [run_dag(pipeline(read(), write()) | {"postProcessTasks": follows}, ROWS).state for _ in range(2)]
    assert states == ["success", "success"]
    assert [task["fields"]["Loaded"] for task in workspace.table("tasks")] == [2]


@pytest.mark.parametrize("target", ["feed", "nowhere"])
def test_a_chain_to_itself_or_to_nothing_fails_the_run(run_dag, target):
    run = run_dag(pipeline(read(), write()) | then("RunIntegration", "OnSuccess", targetInstance=target), ROWS)
    assert (run.state, run.tasks["report.RunIntegration-1"].state) == ("failed", "failed")


def test_a_first_failure_can_raise_an_alert(run_dag, smtp):
    rules = {"alertRules": [{"type": "FailedAfterRetries", "alertOnFirstFailure": True, "severity": "High"}]}
    run_dag(pipeline(read(), write(), maxTaskRetries=2, mailTo="first@example.test") | rules)
    first, last = smtp.sent_to("first@example.test")
    assert first["Subject"] == "[High] feed: load.Ingest-1 failed, and will be tried again"
    assert "No file matches /in.csv" in first.get_content()
    assert "Errored" in last["Subject"]


@pytest.mark.parametrize(
    ("source", "lack"),
    [
        (read(fileAvailabilityMarker="in_COBDATE:yyyyMMdd.cntl"), "The marker file /in_20260302.cntl has not come"),
        (read("/late_*.csv", waitForFile=True), "No file that matches /late_*.csv has come"),
    ],
)
def test_for_a_date_long_past_a_sensor_looks_once_and_names_the_file(workspace, run_dag, source, lack):
    run = run_dag(trades_feed(source, maxTaskRetries=2), ROWS)
    sensor = run.tasks["load.Ingest-1.wait"]
    assert (run.state, sensor.state, sensor.try_number, workspace.transactions) == ("failed", "failed", 1, {})
    assert lack in run.outcome.report.message


@pytest.mark.usefixtures("run_dag")
def test_a_sensor_gives_up_at_its_timeout(workspace, dags_of):
    from airflow.sdk.exceptions import AirflowFailException, AirflowRescheduleException

    source = {"type": "Drive", "path": "/in.csv", "fileAvailabilityMarker": "ready"}
    copy = processor("Transfer", source=source, destination={"type": "Drive", "path": "/out/"})
    definition, now = pipeline(copy, waitMinutes=30), datetime.now(UTC)
    run_id = workspace.start(definition, run_date=str(now.date())).folder.name
    sensor = dags_of(definition)["feed"].task_dict["load.Transfer-1.wait"]

    def look(minutes_waited):
        task = SimpleNamespace(get_first_reschedule_date=lambda context: now - timedelta(minutes=minutes_waited))
        sensor.execute({"run_id": run_id, "ti": task})

    with pytest.raises(AirflowRescheduleException):
        look(1)
    with pytest.raises(AirflowFailException, match="The marker file /ready has not come"):
        look(31)


def test_a_file_that_is_allowed_to_be_absent_is_not_waited_for_in_vain(run_dag):
    assert run_dag(pipeline(read(waitForFile=True, allowNoFiles=True), write())).state == "success"


def test_a_run_keeps_its_settings_and_stops_if_its_graph_is_edited(workspace, dags_of, monkeypatch):
    from airflow.sdk.exceptions import AirflowFailException

    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(workspace.book))
    (workspace.folder / "flows").mkdir()
    (workspace.folder / "flows/in.csv").write_text(ROWS)
    local = {"sourceType": "Local", "settleSeconds": 0}
    context = {"run_id": workspace.start(pipeline(read("in.csv", **local), write())).folder.name}
    edited = dags_of(pipeline(read("other.csv", **local), write()))["feed"]
    assert edited.task_dict["load.Ingest-1"].execute(context)["records"] == {"default": 2}
    rewired = dags_of(pipeline(read("in.csv", **local), write(), write("/more.json")))["feed"]
    with pytest.raises(AirflowFailException, match="changed during this run"):
        rewired.task_dict["load.SinkFile-1"].execute(context)


def test_mended_records_are_replayed_from_the_form_as_a_spreadsheet_pastes_them(run_dag, workspace):
    from airflow_rcf.reporting.failed_records import failed_csv
    from airflow_rcf.runtime.find import find_run

    definition = pipeline(read(), find_portfolios(), find_instruments(), load_trades())
    assert run_dag(definition, trades(("T1", 5), ("T2", "seven"))).state == "failed"
    pasted = failed_csv(find_run(workspace.store, "feed")).decode().replace(",", "\t").replace("seven", "7")
    assert run_dag(definition, replay=pasted, run_date=None).state == "success"
    assert workspace.transactions == {"T1": 5, "T2": 7}
