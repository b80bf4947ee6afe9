"""A run for an old date does not undo what a run for a later date did to a transaction."""

from collections.abc import Iterable, Iterator

import polars as pl

from airflow_rcf.books.model import TRANSACTION_KEY, Answer
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.records.columns import ROW

_ROWS_A_PART = 500_000


def skip_superseded(staged: Staged, ctx: SinkContext) -> None:
    """Skip the rows whose transactions a run for a later date wrote or cancelled, unless this run is forced."""
    written = None if ctx.options.force else ctx.history.transactions_after(ctx.dates.run_date)
    if written is None:
        return
    own = staged.rows.pick(None, ROW, *TRANSACTION_KEY).lazy()
    days = written.join(own, on=TRANSACTION_KEY).group_by(ROW).agg(pl.max("day")).collect(engine="streaming")
    if days.is_empty():
        return
    message = pl.format('Transaction "{}" is superseded by the run for {}.', "transaction_id", "day")
    for rows in staged.rows:
        staged.remove("skipped", rows.join(days, on=ROW), message)


class WrittenTransactions:
    """Adds to the history the keys that this run writes or cancels. Close it even if the write fails."""

    def __init__(self, ctx: SinkContext) -> None:
        self._ctx = ctx
        self._waiting: list[pl.DataFrame] = []

    def recording(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        """The same answers, each noted as it passes."""
        for answer in answers:
            if answer.verdict in ("accepted", "pending") and answer.rows.height:
                self._waiting.append(answer.rows.select(TRANSACTION_KEY))
                if sum(map(len, self._waiting)) >= _ROWS_A_PART:
                    self._flush()
            yield answer

    def close(self) -> None:
        self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._ctx.history.record_transactions(pl.concat(self._waiting), self._ctx.dates.run_date)
        self._waiting = []
