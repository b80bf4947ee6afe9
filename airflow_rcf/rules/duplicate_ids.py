"""One transaction id in several rows of one run."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.model import TRANSACTION_KEY
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import IS_CANCEL
from airflow_rcf.plans.frames import among
from airflow_rcf.records.columns import CAUSE, FILE, HIDDEN_COLUMNS, ID, LEG, ROW, STATE, State
from airflow_rcf.records.ledger import Kind

KEY_HASH = "rcf:key hash"


def resolve_duplicates(staged: Staged, content: Sequence[str], ctx: StepContext) -> None:
    """Leave for each id at most one cancel, and at most one row, which came after it."""
    hashes = staged.rows.pick(None, KEY_HASH)[KEY_HASH].sort()
    repeated = hashes.filter(hashes == hashes.shift())
    if repeated.is_empty():
        return
    rows = staged.rows.pick(pl.col(KEY_HASH).is_in(repeated.implode()))
    rows = (
        rows.with_columns(rank=ctx.input.file_rank(), place=ctx.input.places())
        .sort("rank", ROW)
        .with_row_index("order")
    )
    order, is_cancel = pl.col("order"), pl.col(IS_CANCEL)

    def take(kind: Kind, where: pl.Expr, message: str, *details: str | pl.Expr) -> None:
        nonlocal rows
        text = pl.format(f'Transaction "{{}}" {message}', "transaction_id", *details)
        rows = rows.with_columns(taken=where.fill_null(False), message=text)
        taken = rows.filter("taken").select(ROW, *HIDDEN_COLUMNS, "message")
        staged.remove(kind, taken, pl.col("message"))
        rows = rows.filter(~pl.col("taken"))

    def last(column: str, where: pl.Expr) -> pl.Expr:
        return pl.col(column).filter(where).last().over(TRANSACTION_KEY)

    first_legs = rows.filter(pl.col(LEG) == 1, order < order.max().over(TRANSACTION_KEY))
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
    _skip_dropped_legs(staged, first_legs)


def _skip_dropped_legs(staged: Staged, first_legs: pl.DataFrame) -> None:
    """Where a later row has taken the place of a row's first leg, it has taken that of the others too."""
    if first_legs.is_empty():
        return
    rows = staged.rows.pick(among(first_legs, ID), ROW, *HIDDEN_COLUMNS, IS_CANCEL)
    failed = staged.rejected()
    rows = rows.filter(~pl.col(IS_CANCEL), ~(pl.col(LEG) == 1).any().over(ID))
    rows = rows if failed is None else rows.join(failed, on=ID, how="anti")
    staged.remove("skipped", rows, "A later row has replaced this one, and has no such leg.")


def fail_duplicates_of_rejected(staged: Staged, ctx: StepContext) -> None:
    """Fail each row whose id is also that of a rejected row in its file, unless a cancel came between them."""
    rejected = staged.rejected(*TRANSACTION_KEY, KEY_HASH)
    if rejected is None:
        return
    is_mere_repeat = pl.col(CAUSE).is_in(list(ctx.upstream.repeat_checks))
    rejected = rejected.filter(pl.col(STATE) == State.REJECTED, ~is_mere_repeat)
    has_same_hash = pl.col(KEY_HASH).is_in(rejected[KEY_HASH].implode())
    rows = staged.rows.pick(has_same_hash, ROW, *HIDDEN_COLUMNS, *TRANSACTION_KEY, IS_CANCEL)
    cancelled = pl.col(ID).filter(IS_CANCEL).max().over(*TRANSACTION_KEY, FILE).fill_null(0)
    rows = rows.with_columns(cancelled=cancelled).filter(~pl.col(IS_CANCEL))
    rejected = rejected.select(*TRANSACTION_KEY, FILE, rejected=ID, place=ctx.input.places())
    duplicates = (
        rows.join(rejected, on=[*TRANSACTION_KEY, FILE])
        .filter(pl.col("rejected") > pl.col("cancelled"), pl.col("rejected") != pl.col(ID))
        .sort("rejected")
        .unique(ROW, keep="first")
    )
    message = pl.format('Transaction "{}" is also in {}, which could not be loaded.', "transaction_id", "place")
    staged.remove("failed", duplicates, message)
