"""Which portfolios' holdings a run wrote, and which it held back."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from airflow_rcf.plans.holdings import PORTFOLIO, WRITTEN
from airflow_rcf.reporting.report import Report
from airflow_rcf.rules.holding_back import HELD
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.store.base import Store


@dataclass(frozen=True)
class Portfolios:
    loaded: list[str]
    held: dict[str, str]
    """Each one's reason."""


def portfolios_of(report: Report, store: Store) -> Portfolios:
    folder = RunFolder(store, report.folder)
    stored = (folder.read_receipt(step.key) for step in report.steps if step.state != "not run")
    receipts = [receipt for receipt in stored if receipt]

    def rows(table: str, *columns: str) -> pl.DataFrame:
        parts = [pl.LazyFrame(schema=dict.fromkeys(columns, pl.String))]
        with suppress(FileNotFoundError):  # an old run's tables may have been cleaned up
            parts += [store.scan(key).select(columns) for one in receipts for key in one.tables.get(table, ())]
        return pl.concat(parts).unique(PORTFOLIO, keep="first").sort(PORTFOLIO).collect()

    written, held = set(rows(WRITTEN, PORTFOLIO)[PORTFOLIO]), dict(rows(HELD, PORTFOLIO, "reason").iter_rows())
    named = {f"{name} (in part)" if name in written else name: reason for name, reason in held.items()}
    return Portfolios(sorted(written - set(held)), named)
