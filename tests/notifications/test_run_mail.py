"""The mail about a DAG's run. test_celery.py kills real tasks."""

import json
from uuid import uuid4

import pytest
from fixtures._servers import free_port
from harness import APPLE, find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades, write

from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.notifications.dispatch import notify, notify_after_failure
from airflow_rcf.reporting.report import read_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.start import resume_run

STEPS = (read(), find_portfolios(), find_instruments(), load_trades())
GOOD, BAD = trades(("T1", 5)), trades(("T1", 5), ("T2", "five"))


@pytest.fixture
def me(monkeypatch):
    monkeypatch.setenv("AIRFLOW__RCF__MAIL_TO", address := f"{uuid4().hex}@example.test")
    return address


def test_a_failed_run_sends_one_mail_and_a_notification_does_not_turn_it_green(run_dag, smtp, me):
    notification = processor("Notification", to=f"desk-{me}", sendCondition="OnFailure")
    run = run_dag(pipeline(*STEPS, notification, maxTaskRetries=1), BAD)
    (mail,) = smtp.sent_to(me)
    assert (run.state, mail["Subject"]) == ("failed", "feed for 2026-03-02: Errored, 1 failed")
    assert '/in.csv:3: Qty "five" is not a number' in mail.get_content()
    assert "What was written:\n  UpsertTransaction-1: " in mail.get_content()
    assert "paste them into the Replay field" in mail.get_content()
    assert "/dags/feed/runs/manual__" in mail.get_content()
    assert len(smtp.sent_to(f"desk-{me}")) == 1


def test_a_run_is_heard_of_even_when_its_store_is_wrong(run_dag, smtp, me, monkeypatch):
    monkeypatch.setenv("AIRFLOW__RCF__STORE", "gs://bucket")
    assert run_dag(pipeline(read(), write()), GOOD).state == "failed"
    (mail,) = smtp.sent_to(me)
    assert '[rcf] store is "gs://bucket"' in mail.get_content()


@pytest.mark.parametrize(
    ("text", "mode", "subjects"),
    [
        (GOOD, "flag", []),
        (trades(("T1", 5), ("T2", 0)), "flag", ["feed for 2026-03-02: Completed, 1 flagged"]),
        (trades(("T1", 5), ("T2", 0)), "", ["feed for 2026-03-02: Completed, 1 failed"]),
    ],
)
def test_a_completed_run_mails_the_definitions_recipients_only_about_bad_records(
    workspace, smtp, me, text, mode, subjects
):
    check = processor("DQCheck", rules=[{"check": "GreaterThan", "field": "Qty", "value": "0"}], failMode=mode)
    workspace.put({"in.csv": text})
    run = workspace.start(pipeline(read(), check, write(), maxErrors=1, mailTo=f"own-{me}"))
    notify(run, run_all(run), "")
    assert [mail["Subject"] for mail in smtp.sent_to(f"own-{me}")] == subjects
    assert smtp.sent_to(me) == []


def test_records_that_wait_are_mailed_even_if_none_of_ours_failed(workspace, smtp, me):
    check = processor("DQCheck", rules=[{"check": "GreaterThan", "field": "Qty", "value": "0"}])
    deduplicate = processor("Deduplication", keyFields=["Ref"])
    workspace.put({"in.csv": trades(("T1", 5), ("T2", 5), ("T2", 0, "OTHERS", APPLE))})
    run = workspace.start(pipeline(read(), check, deduplicate, *STEPS[1:]))
    notify(run, run_all(run), "")
    (mail,) = smtp.sent_to(me)
    assert mail["Subject"] == "feed for 2026-03-02: Completed, 1 pending"
    assert "/in.csv:3: Its group is not whole: /in.csv:4 could not be loaded." in mail.get_content()


def test_no_secret_is_mailed_and_a_long_list_is_cut_short(workspace, smtp, me, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_FOLDER", json.dumps({"conn_type": "generic", "password": "hush-hush"}))
    workspace.put({"hush-hush.csv": trades(*((f"T{n}", "five") for n in range(1020)))})
    run = workspace.start(pipeline(read("/{{SECRET:folder}}.csv"), *STEPS[1:]))
    notify(run, run_all(run), "")
    body = smtp.sent_to(me)[0].get_content()
    assert "/***.csv:2: " in body
    assert "hush" not in body
    assert "and 1,000 more" in body


def test_a_run_whose_tasks_were_killed_gets_its_report_and_one_mail(workspace, smtp, me):
    workspace.put({"in.csv": GOOD})
    run = workspace.start(pipeline(read(), write("/a.json", continueAfterSink=True), write("/b.json")))
    execute_step(run, run.steps[0])
    for _ in range(2):
        notify_after_failure(run, "", "The task report failed.")
    (mail,) = smtp.sent_to(me)
    assert "SinkFile-1 did not finish, and may have written some" in mail.get_content()
    assert "SinkFile-2 wrote nothing." in mail.get_content()
    assert read_report(run.folder).counts["pending"] == 1


@pytest.mark.parametrize(("is_killed", "mails"), [(True, 2), (False, 1)])
def test_a_clearing_brings_new_mail_if_a_task_may_have_been_killed_again(workspace, smtp, me, is_killed, mails):
    workspace.put({"in.csv": BAD})
    run = workspace.start(pipeline(*STEPS))
    execute_step(run, run.steps[0]) if is_killed else run_all(run)
    for clears in (0, 1, 1):
        notify_after_failure(run, "", "A task failed.", clears)
    assert len(smtp.sent_to(me)) == mails


def test_a_failure_after_the_dataflow_completed_says_that_it_did(workspace, smtp, me):
    workspace.put({"in.csv": GOOD})
    run = workspace.start(pipeline(*STEPS))
    notify(run, run_all(run), "")
    notify_after_failure(run, "", "The task report.RunWorkflow-1 failed.")
    (mail,) = smtp.sent_to(me)
    assert mail.get_content().startswith("The task report.RunWorkflow-1 failed. The dataflow itself completed.")


FOLLOWED = {
    "postProcessTasks": [
        {
            "action": "RunWorkflow",
            "triggerOn": "OnSuccess",
            "parameters": {"taskDefinitionScope": "Ops", "taskDefinitionCode": "Review"},
        }
    ]
}


@pytest.mark.parametrize(("more", "failed"), [({}, "report"), (FOLLOWED, "report.outcome")])
def test_failed_records_that_nobody_can_be_told_of_fail_the_run(run_dag, workspace, smtp, more, failed):
    run = run_dag(pipeline(*STEPS, maxErrors=1, maxTaskRetries=1, mailTo="nobody@example.test") | more, BAD)
    assert (run.state, run.outcome.status, workspace.transactions) == ("failed", "Completed", {"T1": 5})
    assert {id: task.try_number for id, task in run.tasks.items() if task.state != "success"} == {failed: 2}


def test_a_mail_that_met_no_server_goes_at_the_next_try(workspace, smtp, me, monkeypatch):
    workspace.put({"in.csv": BAD})
    report = run_all(run := workspace.start(pipeline(*STEPS, maxErrors=1)))
    with smtp.variant("down", port=free_port()), monkeypatch.context() as patch:
        patch.setenv("AIRFLOW__RCF__MAIL_CONNECTION_ID", "down")
        assert "The mail server 127.0.0.1" in notify(run, report, "")
    assert (notify(run, report, ""), len(smtp.sent_to(me))) == (None, 1)


def test_a_completed_run_needs_no_mail_where_none_is_set_up(workspace):
    workspace.put({"in.csv": BAD})
    run = workspace.start(pipeline(*STEPS, maxErrors=1))
    assert notify(run, run_all(run), "") is None


def test_a_completed_run_that_needs_attention_is_mailed(workspace, smtp, me):
    workspace.put({"in.csv": trades(("T1", 5), ("T2", 5, "NEW", APPLE))})
    run = workspace.start(pipeline(*STEPS), force=True, user="ann", reason="Late file")
    notify(run, run_all(run), "")
    (mail,) = smtp.sent_to(me)
    body = mail.get_content()
    assert mail["Subject"] == "feed for 2026-03-02: Completed, needs attention"
    assert "NEW" in body.partition("Needs attention:")[2].partition("What was written:")[0]
    assert "Forced run, by ann. Reason: Late file" in body
    assert "What changed:\n  Transactions: 1 new.\n  new transaction Fund/GROWTH T1" in body


def test_the_mail_of_a_held_run_says_how_to_approve_it(workspace, held_run, smtp, me):
    folder = held_run.report.folder
    notify(resume_run(RunFolder(workspace.store, folder), workspace.folder), held_run.report, "")
    body = smtp.sent_to(me)[0].get_content()
    assert f"{folder} in the form's Approve field" in body
    assert f"rcf approve {folder} --reason TEXT" in body
    assert "held: zeroed holding Fund/GROWTH" in body
