"""One transaction id in several rows, and in several runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from airflow_rcf.books.book import TRANSACTION_KEY
from airflow_rcf.flows.columns import ACCOUNTING, CAUSE, FILE, ID, LEG, ROW, STATE, State
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.work import Work
from airflow_rcf.processors.booking.editions import edition

KEY = TRANSACTION_KEY
KEY_HASH, IS_CANCEL = "rcf:key hash", "rcf:is cancel"
_ROWS_A_PART = 500_000


def settle_repeats(staged: Staged, content: Sequence[str], work: Work) -> None:
    """Leaves for each id at most one cancel, and at most one row, which came after it."""
    hashes = staged.rows.pick(None, KEY_HASH)[KEY_HASH].sort()
    repeated = hashes.filter(hashes == hashes.shift())
    if repeated.is_empty():
        return
    rows = staged.rows.pick(pl.col(KEY_HASH).is_in(repeated.implode()))
    rows = rows.with_columns(edition=edition(work), place=work.places()).sort("edition", ROW).with_row_index("order")
    order, is_cancel = pl.col("order"), pl.col(IS_CANCEL)

    def take(kind: str, where: pl.Expr, message: str, *details: str | pl.Expr) -> None:
        nonlocal rows
        text = pl.format(f'Transaction "{{}}" {message}', "transaction_id", *details)
        rows = rows.with_columns(taken=where.fill_null(False), message=text)
        taken = rows.filter("taken").select(ROW, *ACCOUNTING, "message")
        staged.remove("failed" if kind == "failed" else "skipped", taken, pl.col("message"))
        rows = rows.filter(~pl.col("taken"))

    def last(column: str, where: pl.Expr) -> pl.Expr:
        return pl.col(column).filter(where).last().over(KEY)

    take("skipped", order < last("order", is_cancel), "is cancelled by {}.", last("place", is_cancel))
    rows = rows.filter(~is_cancel)
    take("failed", pl.col(LEG).n_unique().over(*KEY, ID) > 1, "is the id of several legs. Each needs its own.")
    places = pl.col("place").head(3).str.join(", ").over(*KEY, "edition")
    rows = rows.with_columns(is_first=pl.struct(*KEY, "edition", *content).is_first_distinct())
    take("failed", pl.col("is_first").sum().over(*KEY, "edition") > 1, "is in rows that differ: {}.", places)
    take("skipped", ~pl.col("is_first"), "is the same as {}.", pl.col("place").first().over(*KEY, "edition"))
    take("skipped", order < order.max().over(KEY), "is amended by {}.", pl.col("place").last().over(KEY))


def fail_twins_of_the_lost(staged: Staged, work: Work) -> None:
    """A lost row differs from any other in its file with its id, unless a cancel came between them."""
    if (lost := staged.missing(*KEY, KEY_HASH)) is None:
        return
    excused = [step.number for step in work.run.steps if step.processor.drops_repeats]
    lost = lost.filter(pl.col(STATE) == State.LOST, ~pl.col(CAUSE).is_in(excused))
    rows = staged.rows.pick(pl.col(KEY_HASH).is_in(lost[KEY_HASH].implode()), ROW, *ACCOUNTING, *KEY, IS_CANCEL)
    cancelled = pl.col(ID).filter(IS_CANCEL).max().over(*KEY, FILE).fill_null(0)
    rows = rows.with_columns(cancelled=cancelled).filter(~pl.col(IS_CANCEL))
    twins = rows.join(lost.select(*KEY, FILE, lost=ID, place=work.places()), on=[*KEY, FILE])
    twins = (
        twins.filter(pl.col("lost") > pl.col("cancelled"), pl.col("lost") != pl.col(ID))
        .sort("lost")
        .unique(ROW, keep="first")
    )
    staged.remove(
        "failed",
        twins,
        pl.format('Transaction "{}" is also in {}, which could not be loaded.', "transaction_id", "place"),
    )


def skip_superseded(staged: Staged, work: Work) -> None:
    """Running an old date again does not undo what a run for a later date wrote or cancelled."""
    store, today = work.run.store, work.run.start.dates.run_date.isoformat()
    folder = f"{work.run.history}/transactions"
    later = {key: day for key in store.keys(folder) if (day := key.split("/")[-2]) > today}
    if not later or work.run.start.options.force:
        return
    written = pl.concat(store.scan(key).with_columns(day=pl.lit(day)) for key, day in later.items())
    own = staged.rows.pick(None, ROW, *KEY).lazy()
    days = written.join(own, on=KEY).group_by(ROW).agg(pl.max("day")).collect(engine="streaming")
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
        self._waiting.append(rows.select(KEY))
        if sum(map(len, self._waiting)) >= _ROWS_A_PART:
            self.flush()

    def flush(self) -> None:
        if any(map(len, self._waiting)):
            self._store.write_frame(f"{self._prefix}-{self._parts:05}.parquet", pl.concat(self._waiting))
        self._waiting, self._parts = [], self._parts + 1
