from harness import trades, trades_feed


def test_each_processor_is_a_task_and_the_book_is_loaded(workspace, run_dag):
    run = run_dag(trades_feed(maxErrors=1), trades(("T1", 5), ("T2", "five")))
    assert run.state == "success"
    steps = ["Ingest-1", "PortfolioResolver-1", "InstrumentResolver-1", "UpsertTransaction-1"]
    assert set(run.tasks) == {"start", "report", *(f"load.{step}" for step in steps)}
    assert run.outcome.counts == {"loaded": 1, "failed": 1}
    assert workspace.transactions == {"T1": 5}


def test_an_errored_report_fails_the_run(run_dag):
    run = run_dag(trades_feed(), trades(("T1", 5), ("T2", "five")))
    assert (run.state, run.outcome.status) == ("failed", "Errored")
    assert [name for name, task in run.tasks.items() if task.state == "failed"] == ["report"]


def test_a_missing_file_is_retried_and_too_many_failures_are_not(workspace, run_dag):
    late = run_dag(trades_feed(maxTaskRetries=2))
    assert (late.state, late.tasks["load.Ingest-1"].try_number) == ("failed", 3)
    assert "No file matches /in.csv" in late.outcome.messages
    bad = run_dag(trades_feed(maxTaskRetries=2, maxErrors=0), trades(("T1", 5), ("T2", "five")))
    assert bad.tasks["load.UpsertTransaction-1"].try_number == bad.tasks["report"].try_number == 1
    assert bad.outcome.counts == {"failed": 1, "pending": 1}
    assert workspace.transactions == {}


def test_a_missing_connection_is_never_the_local_book(workspace, run_dag):
    run = run_dag(trades_feed(connectionId="lusid_prod"), trades(("T1", 5)))
    assert run.state == "failed"
    assert 'no Airflow connection "lusid_prod"' in run.outcome.messages
