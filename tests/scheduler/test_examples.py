from pathlib import Path

from harness import Workspace

from airflow_rcf.cli import main as rcf
from airflow_rcf.runtime.load import find_definitions, load_dataflow
from scripts.demo import EXAMPLES, prepare_book

TABLES = ("instruments", "transactions", "holdings", "quotes")


def test_the_example_dags_give_the_book_that_rcf_run_gives(scheduler, tmp_path: Path):
    by_dag, by_command = Workspace(tmp_path / "dag"), Workspace(tmp_path / "command")
    prepare_book(by_dag.book)
    prepare_book(by_command.book)
    examples = {load_dataflow(path).id: path for path in find_definitions(EXAMPLES)}
    scheduler.connect("lusid_default", "rcf_local", host=str(by_dag.book))
    scheduler.load(EXAMPLES, next(iter(examples)))
    for dag_id, path in examples.items():
        run_id = scheduler.trigger(dag_id, run_date="2026-03-02")
        assert rcf(["run", str(path), "--local", str(by_command.book), "--run-date", "2026-03-02"]) == 0
        assert scheduler.final_state(dag_id, run_id) == "success"
    assert by_dag.holdings
    assert by_dag.transactions
    assert {name: by_dag.table(name) for name in TABLES} == {name: by_command.table(name) for name in TABLES}
