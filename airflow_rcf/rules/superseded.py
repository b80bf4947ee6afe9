"""A run for an old date does not undo what a run for a later date did to a transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from airflow_rcf.books.book import TRANSACTION_KEY
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.staging import Staged
from airflow_rcf.records.columns import ROW

_ROWS_A_PART = 500_000


def skip_superseded(staged: Staged, work: Work) -> None:
    """Running an old date again does not undo what a run for a later date wrote or cancelled."""
    store, today = work.run.store, work.run.start.dates.run_date.isoformat()
    folder = f"{work.run.history}/transactions"
    later = {key: day for key in store.keys(folder) if (day := key.split("/")[-2]) > today}
    if not later or work.run.start.options.force:
        return
    written = pl.concat(store.scan(key).with_columns(day=pl.lit(day)) for key, day in later.items())
    own = staged.rows.pick(None, ROW, *TRANSACTION_KEY).lazy()
    days = written.join(own, on=TRANSACTION_KEY).group_by(ROW).agg(pl.max("day")).collect(engine="streaming")
    message = pl.format('Transaction "{}" is superseded by the run for {}.', "transaction_id", "day")
    for rows in staged.rows if days.height else ():
        staged.remove("skipped", rows.join(days, on=ROW), message)


@contextmanager
def remembering(work: Work) -> Iterator["History"]:
    history = History(work)
    try:
        yield history
    finally:
        history.flush()


class History:
    """The ids that this run has written or cancelled."""

    def __init__(self, work: Work) -> None:
        self._store, self._parts, self._is_dry = work.run.store, 0, work.run.start.options.is_dry
        self._prefix = f"{work.run.history}/transactions/{work.run.start.dates.run_date}/{work.receipt.attempt}"
        self._waiting: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        if self._is_dry:
            return
        self._waiting.append(rows.select(TRANSACTION_KEY))
        if sum(map(len, self._waiting)) >= _ROWS_A_PART:
            self.flush()

    def flush(self) -> None:
        if any(map(len, self._waiting)):
            self._store.write_frame(f"{self._prefix}-{self._parts:05}.parquet", pl.concat(self._waiting))
        self._waiting, self._parts = [], self._parts + 1
