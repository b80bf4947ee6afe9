from datetime import UTC, datetime, timedelta

from harness import (
    APPLE,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    positions,
    read,
    trades,
)

from scripts.local_airflow import wait_for


def backfill(scheduler, dag_id, first, last, **how):
    """The ids of its runs, oldest first, once all have ended."""
    span = {"dag_id": dag_id, "from_date": f"{first}T00:00:00Z", "to_date": f"{last}T23:59:00Z"}
    scheduler.api("POST", "backfills", span | how)
    ids = [run["dag_run_id"] for run in scheduler.runs(dag_id) if run["run_type"] == "backfill"]
    return {run_id: scheduler.final_state(dag_id, run_id) for run_id in ids}


def reaches(scheduler, dag_id, run_id, task, state):
    return wait_for(f"{task} to be {state}", lambda: scheduler.tasks(dag_id, run_id)[task]["state"] == state)


def test_a_feed_is_scheduled_waited_for_retried_backfilled_cleared_and_heard_from(scheduler, workspace, smtp):
    scheduler.connect("smtp_default", **smtp.connection)
    due = datetime.now(UTC) - timedelta(minutes=1)
    today = f"{due:%Y%m%d}"
    source = read("/FILEDATE:yyyyMMdd.csv", fileAvailabilityMarker="FILEDATE:yyyyMMdd.cntl")
    details = {"maxErrors": 1, "maxTaskRetries": 50, "pollSeconds": 10, "mailTo": "week@example.test"}
    definition = pipeline(source, find_portfolios(), find_instruments(), load_trades(), **details) | {
        "name": "week",
        "triggers": [{"type": "Time", "cronExpression": f"0 {due.minute} {due.hour} * * ?", "timeZone": "UTC"}],
        "alertRules": [{"type": "MustStartBy", "timeOfDay": f"{due:%H:%M}", "severity": "High"}],
    }
    dag = scheduler.define(definition, workspace=workspace, default_args={"retry_delay": 1})

    # The marker is late, and comes before its file.
    (run,) = wait_for("the scheduled run", lambda: scheduler.runs(dag))
    reaches(scheduler, dag, run_id := run["dag_run_id"], "load.Ingest-1.wait", "up_for_reschedule")
    (alert,) = wait_for("the alert", lambda: smtp.sent_to("week@example.test"))
    assert alert["Subject"] == f"[High] week had not started by {due:%H:%M} UTC"
    workspace.put({f"{today}.cntl": ""})
    wait_for("a retry", lambda: scheduler.tasks(dag, run_id)["load.Ingest-1"]["try_number"] > 1)
    workspace.put({f"{today}.csv": trades(("TODAY", 1))})
    assert (run["run_type"], scheduler.final_state(dag, run_id)) == ("scheduled", "success")
    assert workspace.transactions == {"TODAY": 1}

    # T1 is amended on three days, the days run at once and newest first, and one marker never came.
    days = {2: [("T1", 10)], 3: [("T1", 20), ("T3", "three")], 4: [], 5: [("T1", 50)], 6: [("LOST", 1)]}
    workspace.put({f"2026030{day}.csv": trades((f"D{day}", day), *rows) for day, rows in days.items()})
    workspace.put({f"2026030{day}.cntl": "" for day in (2, 3, 4, 5)})
    states = backfill(scheduler, dag, "2026-03-02", "2026-03-06", run_backwards=True, max_active_runs=5)
    assert list(states.values()) == ["success"] * 4 + ["failed"]
    assert workspace.transactions == (book := {"TODAY": 1, "T1": 50, "D2": 2, "D3": 3, "D4": 4, "D5": 5})
    (failure,) = [mail for mail in smtp.sent_to("week@example.test") if "Errored" in mail["Subject"]]
    assert "The marker file /20260306.cntl has not come" in failure.get_content()
    assert f"{scheduler.airflow.url}/dags/week/runs/" in failure.get_content()

    # Clearing a day from last March keeps its dates, counts its error once, and undoes no correction.
    cleared = list(states)[1]
    clearing = {"dag_run_id": cleared, "task_ids": ["load.UpsertTransaction-1"], "include_downstream": True}
    scheduler.api("POST", f"dags/{dag}/clearTaskInstances", clearing | {"dry_run": False, "only_failed": False})
    assert scheduler.final_state(dag, cleared) == "success"
    assert scheduler.tasks(dag, cleared)["load.UpsertTransaction-1"]["try_number"] == 2
    report = scheduler.report(dag, cleared)
    assert (str(report.file_date), report.counts["failed"], report.counts["skipped"]) == ("2026-03-03", 1, 1)
    assert workspace.transactions == book


def test_a_backfill_does_not_stamp_an_undated_file_on_its_days(scheduler, workspace):
    workspace.put({"in.csv": positions(("GROWTH", APPLE, 5))})
    definition = pipeline(read(), find_portfolios(), find_instruments(), load_holdings()) | {"name": "undated"}
    dag = scheduler.define(definition, workspace=workspace)
    ((run_id, state),) = backfill(scheduler, dag, "2026-03-03", "2026-03-03").items()
    assert (state, workspace.holdings) == ("failed", {})
    assert "A backfill needs a date token" in scheduler.report(dag, run_id).message
