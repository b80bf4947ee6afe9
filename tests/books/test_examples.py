"""The example dataflows load the same into a tenant as into a local book. Only the connection differs."""

import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from fake_tenant import Fault
from fake_tenant.portfolios import plant
from fake_tenant.signing_in import oauth

from airflow_rcf.books.local.seed import Seed
from airflow_rcf.books.opening import open_book
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.store.local import LocalStore

EXAMPLES = Path(__file__).parents[2] / "dags/dataflows"
SEED = json.loads((EXAMPLES / "data/seed.json").read_text())


def load(definition, folder):
    """The run's counts, and what the book then holds, with names in place of LUIDs."""
    dataflow = load_dataflow(definition)
    report = run_all(start_run(dataflow, LocalStore(folder), "run", dataflow.dates(datetime.now(UTC)), Options()))
    assert report.status == "Completed", report.message
    with closing(open_book(Environment(folder))) as book:
        names = dict(book.instruments("default")["luid", "name"].rows())
        portfolios = book.portfolios(None).with_columns(effective_at=datetime(2100, 1, 1, tzinfo=UTC))
        tables = book.transactions(portfolios), book.positions(portfolios).drop("portfolio_cost")
    return report.counts, [table.with_columns(pl.col("luid").replace(names)).sort(pl.all()).rows() for table in tables]


@pytest.mark.parametrize("name", ["broker_trades.json", "custodian_positions.json"])
def test_an_example_loads_the_same_into_either_book(name, tenant, tmp_path, monkeypatch):
    plant(tenant, SEED)
    on_tenant = load(EXAMPLES / name, tmp_path / "tenant-runs")
    Seed.of(SEED).import_into(tmp_path / "book")
    local = {"conn_type": "rcf_local", "host": str(tmp_path / "book")}
    monkeypatch.setenv("AIRFLOW_CONN_LUSID_DEFAULT", json.dumps(local))
    assert on_tenant == load(EXAMPLES / name, tmp_path / "local-runs")
    assert any(on_tenant[1])


def test_an_example_runs_as_a_dag_that_signs_in_and_retries(tenant, run_dag, monkeypatch):
    plant(tenant, SEED)
    monkeypatch.setenv("AIRFLOW_CONN_LUSID_DEFAULT", tenant.connection(**oauth(tenant), attempts=1))
    tenant.faults.append(Fault("PUT .*/holdings", 503, after_commit=True))
    text = (EXAMPLES / "custodian_positions.json").read_text().replace('"data/', f'"{EXAMPLES}/data/')
    ran = run_dag(json.loads(text))
    assert ran.state == "success"
    assert max(task.try_number for task in ran.tasks.values()) == 2
    assert [bool(one.adjustments) for one in tenant.portfolios.values()] == [True, True, False]
