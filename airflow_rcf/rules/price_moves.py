"""A price in the wrong unit, or of the wrong thing, is far from the one before it."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from airflow_rcf.books.model import SERIES_KEY
from airflow_rcf.plans.columns import CHANGES, IS_CANCEL
from airflow_rcf.plans.frames import stacked
from airflow_rcf.plans.quotes import QuotePlan, latest_quotes
from airflow_rcf.rules.policies import QuotePolicy
from airflow_rcf.rules.rule import because, rule

_FACTOR = 5
_SERIES = list(SERIES_KEY)


@rule(
    f"Move a `Price` to zero, across zero, or by a factor of {_FACTOR} from the latest earlier one",
    '`maxMovePercent` replaces the test, and `"Off"` lifts it',
)
def price_move(plan: QuotePlan, policy: QuotePolicy) -> pl.DataFrame | None:
    most = policy.max_move_percent
    if most == "Off":
        return None
    new, old = pl.col("price"), pl.col("old")
    is_jump = (new != old) & (
        (new * old <= 0) | (new.abs() >= old.abs() * _FACTOR) | (old.abs() >= new.abs() * _FACTOR)
    )
    if most is not None:
        is_jump = (new - old).abs() * 100 > old.abs() * (float(most) + 1e-9)
    rows = stacked(*_jumps(_prices(plan), is_jump.fill_null(False)))
    limit = "more than maxMovePercent allows by default" if most is None else f"over the maxMovePercent of {most}"
    subject = pl.lit(plan.names.column(rows["instrument_id"])) if rows.height else pl.col("instrument_id")
    shown = (price.round_sig_figs(12).cast(pl.String).str.strip_suffix(".0") for price in (old, new))
    return because(rows, f"The price of {{}} would move from {{}} to {{}}, {limit}.", subject, *shown)


def _prices(plan: QuotePlan) -> pl.DataFrame:
    """The prices to be written, in order of time, each with the book's last one and when that was `quoted_at`."""
    is_price = (pl.col("quote_type") == "Price") & ~pl.col(IS_CANCEL)
    new, revised = (_priced(plan.tables[table].pick(is_price)).select(*plan.unit, "price") for table in CHANGES)
    moment = timedelta(microseconds=1)
    sought = revised.select(plan.unit).with_columns(pl.col("effective_at") - moment)
    earlier = latest_quotes(plan.ctx.book, sought).with_columns(pl.col("effective_at") + moment)
    # With no earlier price, a correction is held against the one that it replaces.
    booked = _priced(stacked(earlier, *plan.latest)).unique(plan.unit, keep="first")
    booked = booked.select(*plan.unit, "quoted_at", booked="price")
    return stacked(new, revised).join(booked, on=plan.unit, how="left", nulls_equal=True).sort("effective_at")


def _priced(quotes: pl.DataFrame) -> pl.DataFrame:
    scale = pl.col("scale_factor").cast(pl.Float64).replace(0, 1).fill_null(1) if "scale_factor" in quotes else 1
    return quotes.with_columns(price=pl.col("value").cast(pl.Float64) / scale)


def _jumps(prices: pl.DataFrame, is_jump: pl.Expr) -> Iterator[pl.DataFrame]:
    """In a file of several days, each price follows the last one that is not held."""
    before = pl.col("effective_at").shift().over(_SERIES)
    follows_file = before.is_not_null() & (before >= pl.col("quoted_at")).fill_null(True)
    old = pl.when(follows_file).then(pl.col("price").shift().over(_SERIES)).otherwise("booked")
    while True:
        prices = (
            prices.with_columns(old=old).with_columns(is_jump=is_jump).filter(pl.col("is_jump").any().over(_SERIES))
        )
        is_first = pl.col("is_jump") & (pl.col("is_jump").cum_sum().over(_SERIES) == 1)
        yield prices.filter(is_first)
        if prices.is_empty():
            return
        prices = prices.filter(~is_first)
