import json
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest
from harness import LUIDS, SEED, Workspace

from airflow_rcf.books.opening import open_book
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.remedies.history import history_of

_ISINS = {luid: isin for isin, luid in LUIDS.items()}


class Desk:
    """An operator's view of one book, of either kind, through the same connection."""

    def __init__(self, folder):
        self.workspace, self._definitions = Workspace(folder), {}

    def load(self, definition, text, day=2, **options):
        """A tenant has its own Drive, so the file is read from a local folder."""
        local = json.dumps(definition).replace('"Drive"', '"Local"').replace('"/in', f'"{self.workspace.drive}/in')
        self._definitions[definition["name"]] = local
        return self.workspace.run(local, text, run_date=f"2026-03-{day:02}", is_local=False, **options)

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
