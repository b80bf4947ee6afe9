"""One transaction id in several rows of one run."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.book import TRANSACTION_KEY
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.file_order import file_rank
from airflow_rcf.flows.staging import Staged
from airflow_rcf.records.columns import ACCOUNTING, CAUSE, FILE, ID, LEG, ROW, STATE, State

KEY_HASH, IS_CANCEL = "rcf:key hash", "rcf:is cancel"


def resolve_duplicates(staged: Staged, content: Sequence[str], work: Work) -> None:
    """Leaves for each id at most one cancel, and at most one row, which came after it."""
    hashes = staged.rows.pick(None, KEY_HASH)[KEY_HASH].sort()
    repeated = hashes.filter(hashes == hashes.shift())
    if repeated.is_empty():
        return
    rows = staged.rows.pick(pl.col(KEY_HASH).is_in(repeated.implode()))
    rows = rows.with_columns(rank=file_rank(work), place=work.places()).sort("rank", ROW).with_row_index("order")
    order, is_cancel = pl.col("order"), pl.col(IS_CANCEL)

    def take(kind: str, where: pl.Expr, message: str, *details: str | pl.Expr) -> None:
        nonlocal rows
        text = pl.format(f'Transaction "{{}}" {message}', "transaction_id", *details)
        rows = rows.with_columns(taken=where.fill_null(False), message=text)
        taken = rows.filter("taken").select(ROW, *ACCOUNTING, "message")
        staged.remove("failed" if kind == "failed" else "skipped", taken, pl.col("message"))
        rows = rows.filter(~pl.col("taken"))

    def last(column: str, where: pl.Expr) -> pl.Expr:
        return pl.col(column).filter(where).last().over(TRANSACTION_KEY)

    take("skipped", order < last("order", is_cancel), "is cancelled by {}.", last("place", is_cancel))
    rows = rows.filter(~is_cancel)
    take(
        "failed",
        pl.col(LEG).n_unique().over(*TRANSACTION_KEY, ID) > 1,
        "is the id of several legs. Each needs its own.",
    )
    places = pl.col("place").head(3).str.join(", ").over(*TRANSACTION_KEY, "rank")
    rows = rows.with_columns(is_first=pl.struct(*TRANSACTION_KEY, "rank", *content).is_first_distinct())
    take("failed", pl.col("is_first").sum().over(*TRANSACTION_KEY, "rank") > 1, "is in rows that differ: {}.", places)
    take("skipped", ~pl.col("is_first"), "is the same as {}.", pl.col("place").first().over(*TRANSACTION_KEY, "rank"))
    take(
        "skipped",
        order < order.max().over(TRANSACTION_KEY),
        "is amended by {}.",
        pl.col("place").last().over(TRANSACTION_KEY),
    )


def fail_duplicates_of_rejected(staged: Staged, work: Work) -> None:
    """A lost row differs from any other in its file with its id, unless a cancel came between them."""
    if (rejected := staged.rejected(*TRANSACTION_KEY, KEY_HASH)) is None:
        return
    excused = [step.number for step in work.run.steps if step.processor.drops_repeats]
    rejected = rejected.filter(pl.col(STATE) == State.REJECTED, ~pl.col(CAUSE).is_in(excused))
    rows = staged.rows.pick(
        pl.col(KEY_HASH).is_in(rejected[KEY_HASH].implode()), ROW, *ACCOUNTING, *TRANSACTION_KEY, IS_CANCEL
    )
    cancelled = pl.col(ID).filter(IS_CANCEL).max().over(*TRANSACTION_KEY, FILE).fill_null(0)
    rows = rows.with_columns(cancelled=cancelled).filter(~pl.col(IS_CANCEL))
    duplicates = rows.join(
        rejected.select(*TRANSACTION_KEY, FILE, rejected=ID, place=work.places()), on=[*TRANSACTION_KEY, FILE]
    )
    duplicates = (
        duplicates.filter(pl.col("rejected") > pl.col("cancelled"), pl.col("rejected") != pl.col(ID))
        .sort("rejected")
        .unique(ROW, keep="first")
    )
    staged.remove(
        "failed",
        duplicates,
        pl.format('Transaction "{}" is also in {}, which could not be loaded.', "transaction_id", "place"),
    )
