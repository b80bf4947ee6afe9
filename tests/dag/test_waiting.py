from dataclasses import dataclass
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from harness import pipeline, read, write

from airflow_rcf.reporting.report import write_report
from airflow_rcf.settings.errors import Stop
from airflow_rcf.triggers.waiting import has_arrived, wait_for_files


def test_waiting_in_one_process_ends_when_the_marker_comes(desk, monkeypatch):
    run = desk.start(pipeline(read(fileAvailabilityMarker="*.cntl"), write()))
    with pytest.raises(Stop, match=r"marker file /\*.cntl has not come"):
        wait_for_files(run, run.steps[0], 0)
    assert "/*.cntl" in write_report(run).message
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda seconds: desk.put({"in.cntl": ""}))
    monkeypatch.setattr("airflow_rcf.triggers.waiting.time", clock)
    wait_for_files(run, run.steps[0], 600)
    assert has_arrived(run, run.steps[0], is_last_look=True)


def test_neither_a_marker_nor_a_partial_upload_is_the_data(desk):
    run = desk.start(pipeline(read("/in*", fileAvailabilityMarker="in.cntl", waitForFile=True), write()))
    desk.put({"in.cntl": "", "in.csv.filepart": ""})
    assert not has_arrived(run, run.steps[0], is_last_look=False)
    desk.put({"in.csv": ""})
    assert has_arrived(run, run.steps[0], is_last_look=False)


@dataclass
class DagRun:
    run_after: datetime
    run_type: str = "scheduled"


def test_must_start_by_holds_for_scheduled_runs_due_earlier_on_its_days(dags_of):
    rule = {"type": "MustStartBy", "timeOfDay": "07:00", "timeZone": "GMT Standard Time", "daysOfWeek": ["monday"]}
    (alert,) = dags_of(pipeline(read(), write()) | {"alertRules": [rule]})["feed"].deadline

    def deadline(day, hour, **run):
        return alert.reference._evaluate_with(
            session=None, dagrun=DagRun(datetime(2026, 6, day, hour, tzinfo=UTC), **run)
        )

    assert deadline(1, 5) == datetime(2026, 6, 1, 6, tzinfo=UTC)
    assert [deadline(2, 5), deadline(1, 17), deadline(1, 5, run_type="backfill")] == [None] * 3


@pytest.mark.parametrize(("state", "mails"), [("running", 1), ("failed", 0)])
def test_max_duration_tells_only_of_a_run_that_is_still_going(dags_of, smtp, state, mails):
    from airflow_rcf.dag.alerts import still_running

    to, rules = f"{state}@example.test", {"alertRules": [{"type": "MaxDuration", "maxMinutes": 10}]}
    (alert,) = dags_of(pipeline(read(), write(), mailTo=to) | rules)["feed"].deadline
    run = {"dag_id": "feed", "dag_run_id": "r", "state": state, "run_type": "manual", "conf": {}}
    still_running({"dag_run": run}, **alert.callback.kwargs)
    assert alert.interval.total_seconds() == 600
    assert [mail["Subject"] for mail in smtp.sent_to(to)] == ["[Low] feed has taken more than 10 minutes"] * mails


@pytest.mark.parametrize("kind", ["Sftp", "S3"])
def test_a_marker_is_seen_on_a_server(request, desk, tmp_path, kind):
    server = request.getfixturevalue(kind.lower())
    root = f"s3://{server.new_bucket()}/in" if kind == "S3" else str(tmp_path / "in")
    source = read("a.csv", sourceType=kind, connectionId=server.id, rootPath=root, fileAvailabilityMarker="*.cntl")
    run = desk.start(pipeline(source, write()))
    step = run.steps[0]
    assert not has_arrived(run, step, is_last_look=False)
    (marker := tmp_path / "marker").touch()
    with step.processor.source.open(run.environment) as files:
        files.upload(marker, step.processor.source.locate("a.cntl"))
    assert has_arrived(run, step, is_last_look=False)
