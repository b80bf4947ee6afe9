import json
from contextlib import closing
from datetime import UTC, date, datetime

import polars as pl
import pytest
from harness import LUIDS, SEED, Workspace

from airflow_rcf.books.opening import open_book
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.remedies.history import history_of
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run

_ISINS = {luid: isin for isin, luid in LUIDS.items()}


class Desk:
    """An operator's view of one book, of either kind, through the same connection."""

    def __init__(self, folder):
        self.workspace, self._definitions = Workspace(folder), {}

    def load(self, definition, text, day=2, **options):
        return self.workspace.run(
            self._define(definition), text, run_date=f"2026-03-{day:02}", is_local=False, **options
        )

    def start(self, definition, text):
        """Always under one id, so that a second time is like clearing the run. Gives the run and its result."""
        self.workspace.put({"in.csv": text})
        dataflow = load_dataflow(self.workspace.define(self._define(definition)))
        dates = dataflow.dates(datetime.now(UTC), date(2026, 3, 2))
        run = start_run(dataflow, self.workspace.store, "cleared", dates, Options())
        return run, self.workspace.result_of(run_all(run, fused=False))

    def clear_sink(self, run):
        execute_step(run, run.steps[-1])
        return self.workspace.result_of(write_report(run))

    def _define(self, definition):
        """A tenant has its own Drive, so the files are read from a local folder."""
        text = json.dumps(definition).replace('"Drive"', '"Local"').replace('"/in', f'"{self.workspace.drive}/in')
        self._definitions[definition["name"]] = text
        return text

    def approve(self, run, **options):
        return self._remedy(run, approve=run.report.folder, **options)

    def undo(self, run, **options):
        return self._remedy(run, undo=run.report.folder, **options)

    def _remedy(self, run, **options):
        definition = self._definitions[run.report.dataflow]
        return self.workspace.run(definition, is_local=False, reason="Checked", user="ops", **options)

    def history(self, *words):
        return history_of(self.workspace.store, None, words)

    def book(self):
        return closing(open_book(Environment(self.workspace.folder)))

    def transactions(self, *columns):
        with self.book() as book:
            rows = book.transactions(book.portfolios(None), [name for name in columns if "/" in name])
        return {
            id: values[0] if len(values) == 1 else tuple(values)
            for id, *values in rows.select("transaction_id", *columns or ["units"]).rows()
        }

    def booked(self):
        with self.book() as book:
            return book.transactions(book.portfolios(None)).select("code", "transaction_id", "units").rows()

    def lots(self, day):
        with self.book() as book:
            return book.adjustments(book.portfolios(None).with_columns(effective_at=datetime(2026, 3, day, tzinfo=UTC)))

    def positions(self, day=31):
        with self.book() as book:
            rows = book.positions(book.portfolios(None).with_columns(effective_at=datetime(2026, 3, day, tzinfo=UTC)))
        return {
            (code, _ISINS.get(luid, luid)): units for code, luid, units in rows.select("code", "luid", "units").rows()
        }

    def price(self, isin, day):
        series = {"scope": "Px", "provider": "Client", "instrument_id_type": "Isin", "instrument_id": isin}
        series |= {"quote_type": "Price", "field": "mid", "effective_at": datetime(2026, 3, day, tzinfo=UTC)}
        with self.book() as book:
            return next(iter(book.latest_quotes(pl.DataFrame([series]))["value"]), None)


@pytest.fixture(params=["local", "lusid"])
def desk(request, tmp_path, monkeypatch):
    desk = Desk(tmp_path)
    if request.param == "local":
        desk.workspace.seed()
        monkeypatch.setenv(
            "AIRFLOW_CONN_LUSID_DEFAULT", json.dumps({"conn_type": "rcf_local", "host": str(desk.workspace.book)})
        )
    else:
        tenant = request.getfixturevalue("tenant")
        from fake_tenant.portfolios import plant

        plant(tenant, SEED)
    return desk
