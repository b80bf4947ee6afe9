import pytest
from harness import (
    Workspace,
    find_instruments,
    find_portfolios,
    load_trades,
    pipeline,
    processor,
    read,
    trades,
    trades_feed,
)

from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.settings.errors import Stop


def test_a_stop_in_the_middle_of_a_chain_is_put_down_to_its_own_step(workspace):
    reject = processor("DQCheck", failMode="Reject", rules=[{"check": "Required", "field": "Qty"}])
    run = workspace.run(
        pipeline(read(), find_portfolios(), reject, find_instruments(), load_trades()), trades(("A", 1), ("B", ""))
    )
    assert [step.state for step in run.report.steps] == ["finished", "finished", "stopped", "not run", "not run"]
    assert run.counts == {"failed": 1, "pending": 1}


def test_a_step_that_is_run_again_counts_nothing_twice_and_makes_later_ones_stale(workspace):
    workspace.put({"in.csv": trades(("A", 1), ("B", 1, "GROWTH", "XS1"))})
    run = workspace.start(trades_feed(maxErrors=1))
    for step in (*run.steps, *run.steps[2:]):
        execute_step(run, step)
    assert workspace.result_of(write_report(run)).counts == {"loaded": 1, "failed": 1}
    execute_step(run, run.steps[1])
    assert write_report(run).status == "Errored"
    with pytest.raises(Stop, match="InstrumentResolver-1, which has not finished"):
        execute_step(run, run.steps[3])


def test_many_batches_give_what_one_does(workspace, monkeypatch):
    for name, size in (
        ("formats.csv.BLOCK_CHARACTERS", 50),
        ("records.flow._FEWEST_CELLS", 1),
        ("flows.spool._CELLS_IN_MEMORY", 200),
    ):
        monkeypatch.setattr(f"airflow_rcf.{name}", size)
    file = [(f"T{n % 25}", "x" if n == 7 else n % 25) for n in range(30)]
    assert workspace.run(trades_feed(maxErrors=1), trades(*file)).counts == {"loaded": 24, "skipped": 5, "failed": 1}
    assert workspace.transactions == {f"T{n}": n for n in range(25) if n != 7}


def test_a_fault_that_only_the_fused_path_has_is_logged_and_got_over(tmp_path, monkeypatch, caplog):
    def broken(attempts):
        raise ZeroDivisionError("only when fused")

    monkeypatch.setattr("airflow_rcf.flows.executor.fusion.run_rows", broken)
    run = Workspace(tmp_path).seed().run(trades_feed(), trades(("A", 1)))
    assert (run.status, run.counts) == ("Completed", {"loaded": 1})
    assert "PortfolioResolver-1, InstrumentResolver-1 failed when run together" in caplog.text
    assert "ZeroDivisionError: only when fused" in caplog.text
