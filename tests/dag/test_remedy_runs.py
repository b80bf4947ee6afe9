"""Approve, undo and history, as options of a DAG's run."""

from types import SimpleNamespace

import pytest
from harness import processor, read, trades, trades_feed

from airflow_rcf.books.local.book import LocalBook
from airflow_rcf.settings.errors import Stop, Transient

WORKFLOW = {"taskDefinitionScope": "Ops", "taskDefinitionCode": "Review"}


def followed(definition, address):
    """With a workflow task, a TriggerEmail and a Notification after every run."""
    definition["details"]["tasks"][0]["processors"].append(
        processor("Notification", to=address, sendCondition="Always", subject="From the processor")
    )
    return definition | {
        "postProcessTasks": [
            {"action": "RunWorkflow", "triggerOn": "Always", "parameters": WORKFLOW},
            {"action": "TriggerEmail", "triggerOn": "Always", "parameters": {"to": address}},
        ]
    }


def asset_events(run):
    from airflow.models.asset import AssetEvent
    from airflow.utils.session import create_session

    with create_session() as session:
        found = session.query(AssetEvent).filter_by(source_run_id=run.tasks["start"].run_id)
        return [(event.source_task_id, event.extra["run_date"], event.extra["whole"]) for event in found]


def test_an_approval_is_followed_as_a_load_is(workspace, held_run, run_dag, smtp):
    definition = followed(held_run.feed, "approved@example.test")
    run = run_dag(definition, approve="latest", reason="Checked", run_date=None)
    report = run.outcome.report
    assert (run.state, workspace.holdings) == ("success", held_run.after)
    assert (report.kind, report.about, report.user) == ("approval", held_run.report.folder, "dag_test")
    assert asset_events(run) == [("load.UpsertHoldings-1", "2026-03-02", True)]
    assert (len(workspace.table("tasks")), len(smtp.sent_to("approved@example.test"))) == (1, 2)


def test_an_undo_is_retried_waits_for_no_file_and_starts_nothing(workspace, run_dag, smtp, monkeypatch):
    target = workspace.run(trades_feed(), trades(("T1", 1))).report.folder.rpartition("/")[2]
    cancel, faults = LocalBook.cancel_transactions, [Transient("The connection dropped.")]

    def drop_once(*arguments):
        if faults:
            raise faults.pop()
        return cancel(*arguments)

    monkeypatch.setattr(LocalBook, "cancel_transactions", drop_once)
    definition = trades_feed(read(fileAvailabilityMarker="never"), maxTaskRetries=1)
    run = run_dag(followed(definition, "undone@example.test"), undo=target, reason="Wrong file")
    assert (run.state, run.tasks["load.Ingest-1"].try_number, workspace.transactions) == ("success", 2, {})
    assert (workspace.table("tasks"), smtp.sent_to("undone@example.test"), asset_events(run)) == ([], [], [])


def test_a_search_reports_its_lines_and_is_not_the_latest_run(workspace, run_dag):
    workspace.run(trades_feed(), trades(("T1", 1), ("T2", 2)))
    (line,) = run_dag(trades_feed(), trades(("T3", 3)), history="T2", dry_run=True).outcome.report.changes
    assert "Fund/GROWTH T2" in line
    assert (run_dag(trades_feed(), undo="latest", reason="Wrong file").state, workspace.transactions) == ("success", {})


@pytest.mark.parametrize(
    ("conf", "why"),
    [
        ({"undo": "latest"}, "needs a reason"),
        ({"undo": "nowhere", "reason": "x"}, 'no run "nowhere"'),
        ({"history": " "}, "history"),
        ({"run_date": "2972-03-10", "force": True}, "later than tomorrow"),
    ],
)
def test_a_refusal_is_reported_and_mailed(workspace, run_dag, smtp, conf, why):
    workspace.run(trades_feed(), trades(("T1", 1)))
    address = f"refused-{len(why)}@example.test"
    run = run_dag(trades_feed(mailTo=address), trades(("T2", 2)), **conf)
    assert (run.state, workspace.transactions) == ("failed", {"T1": 1})
    assert why in run.outcome.report.message
    (mail,) = smtp.sent_to(address)
    assert why in mail.get_content()


@pytest.mark.parametrize("option", ["approve", "undo", "history"])
def test_a_backfill_takes_no_remedy(option):
    from airflow_rcf.dag.form import RunRequest

    context = {"params": {}, "dag_run": SimpleNamespace(run_type="backfill", conf={option: "latest"})}
    with pytest.raises(Stop, match="A backfill cannot"):
        RunRequest.of_run(context)
