"""Dates as the book takes them: instants, at the cut label's time."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from airflow_rcf.expressions.dates import INSTANT, MIDNIGHT, Cut, proves_day_first, read_dates
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE, IS_SET_ASIDE
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.names import FieldOrConstant


def cut_of(label: str | None, ctx: StepContext) -> Cut:
    if label is None:
        return MIDNIGHT
    cut = ctx.once((Cut, label), lambda: ctx.book.cut_label(label))
    if cut is None:
        raise Stop(f'There is no cut label "{label}".')
    return cut


def run_instant(cut: Cut, records: Records, ctx: StepContext) -> Value:
    instant = pl.select(cut.on(pl.lit(ctx.dates.run_date))).to_series().cast(INSTANT)
    return Value(instant.new_from_index(0, len(records)), name="The run date")


def read_instants(
    given: FieldOrConstant, formats: Sequence[str], cut: Cut, records: Records, ctx: StepContext
) -> Value:
    def day_first() -> pl.Series:
        orders = ctx.once(("day first", given), partial(_orders, given, ctx))
        return records.frame[FILE].replace_strict(orders, default=None, return_dtype=pl.Boolean)

    return read_dates(records[given], formats, cut, day_first)


def _orders(given: FieldOrConstant, ctx: StepContext) -> dict[int, bool]:
    """Whether the day comes first, for each file whose values prove it."""
    batches = (records.where(~IS_SET_ASIDE) for records in ctx.input.batches())
    seen = pl.concat(records.frame.select(FILE, text=records[given].text).unique() for records in batches)
    orders: dict[int, bool] = dict(seen.group_by(FILE).agg(proves_day_first(pl.col("text"))).drop_nulls().iter_rows())
    for number, is_day_first in sorted(orders.items()):
        order, file = "day" if is_day_first else "month", ctx.input.files[number].name
        ctx.note(f"{file}: {given.text} was read {order} first, as its values show. Set dateFormats to be sure.")
    return orders
