"""Tax lots, and the holdings that they add up to."""

import polars as pl

from airflow_rcf.books.limits import CURRENCY_PREFIX
from airflow_rcf.books.model import INSTANT_KEY
from airflow_rcf.books.rows import LOT_COLUMNS, column_as_text, property_columns, with_absent
from airflow_rcf.expressions.dates import read_dates
from airflow_rcf.expressions.values import Value
from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import BEFORE, DIFFERS, own_values
from airflow_rcf.records.columns import FILE, HIDDEN_COLUMNS

INSTANT = list(INSTANT_KEY)
KEYS = "sub_holding_keys"
"""All of a lot's sub-holding keys, as one text. It is empty if there are none."""
HOLDING = [*INSTANT, "luid", KEYS, "currency"]
AMOUNTS = ("units", "cost", "portfolio_cost")
LOTS_DIFFER = "rcf:lots differ"
_DETAILS = "rcf:details"


def as_lots(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, with every column that a lot can have, and `KEYS`."""
    rows = with_absent(rows, {**LOT_COLUMNS, FILE: HIDDEN_COLUMNS[FILE], LINE: HIDDEN_COLUMNS[LINE]})
    keys = [f"{name}=" + pl.col(name) for name in sorted(sub_holding_keys(rows))]
    return rows.with_columns(
        (pl.concat_str(keys, separator=", ", ignore_nulls=True) if keys else pl.lit("")).alias(KEYS)
    )


def sub_holding_keys(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith("Transaction/")]


def summed(lots: pl.DataFrame) -> pl.DataFrame:
    """One lot for each holding, with its first lot's other values."""
    sums = {name: pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in AMOUNTS}
    return lots.group_by(HOLDING, maintain_order=True).agg(pl.exclude(*HOLDING, *sums).first(), **sums)[lots.columns]


def with_cash_summed(lots: pl.DataFrame) -> pl.DataFrame:
    """LUSID takes only one lot of a currency."""
    is_cash = lots["luid"].str.starts_with(CURRENCY_PREFIX).fill_null(False)
    cash = lots.filter(is_cash)
    if not cash.select(*INSTANT, "luid", KEYS).is_duplicated().any():
        return lots
    return pl.concat([lots.filter(~is_cash), summed(in_currencies_of(cash, cash))])


def in_currencies_of(lots: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """A lot that names no currency is taken to be in that of the other side's holding."""
    if not lots["currency"].has_nulls() or not others["currency"].count():
        return lots
    on = HOLDING[:-1]
    known = others.select(*on, other="currency").drop_nulls().sort("other").unique(on, keep="first")
    lots = lots.join(known, on=on, how="left", maintain_order="left")
    return lots.with_columns(pl.col("currency").fill_null(pl.col("other"))).drop("other")


def compared(after: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """A row for each holding on either side, with `BEFORE` columns, what `DIFFERS`, and whether its `LOTS_DIFFER`.

    `units` is null on a side that lacks the holding.
    """
    properties = [name for name in own_values(after) if name.startswith("Holding/") and "@" not in name]
    after, before = after.drop_nulls("luid"), before.drop_nulls("luid")
    after, before = in_currencies_of(after, before), in_currencies_of(before, after)
    before = with_absent(before, dict.fromkeys(properties, pl.String()))
    new = _holdings(after, properties, [FILE, LINE])
    old = _holdings(before, properties, []).rename(lambda name: name if name in HOLDING else BEFORE + name)
    both = new.join(old, on=HOLDING, how="full", coalesce=True, nulls_equal=True, maintain_order="left_right")
    # A tenant gives 0 for a cost that it was not sent, and works out a portfolio cost for itself.
    tests = {name: pl.col(name).fill_null(0) != pl.col(BEFORE + name).fill_null(0) for name in ("units", "cost")}
    tests["portfolio_cost"] = pl.col("portfolio_cost") != pl.col(BEFORE + "portfolio_cost").fill_null(0)
    tests |= {name: pl.col(name).ne_missing(pl.col(BEFORE + name)) for name in properties}
    names = [pl.when(test).then(pl.lit(name)) for name, test in tests.items()]
    return both.with_columns(
        pl.concat_str(names, separator="\n", ignore_nulls=True).alias(DIFFERS),
        pl.col(_DETAILS).ne_missing(pl.col(BEFORE + _DETAILS)).alias(LOTS_DIFFER),
        pl.col("currency").alias(BEFORE + "currency"),
    ).drop(_DETAILS, BEFORE + _DETAILS)


def differing(after: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """The holdings in which two sets of lots differ at all."""
    return compared(after, before).filter((pl.col(DIFFERS) != "") | pl.col(LOTS_DIFFER))


def _holdings(lots: pl.DataFrame, properties: list[str], others: list[str]) -> pl.DataFrame:
    details = pl.struct("units", pl.col("price", "cost").fill_null(0), "purchase_date", "settlement_date").hash()
    texts = (column_as_text(lots, name) for name in properties)
    lots = lots.select(*HOLDING, *AMOUNTS, *others, *texts, details.alias(_DETAILS))
    if not lots.select(pl.struct(HOLDING).hash().is_duplicated().any()).item():
        return lots
    sums = {name: pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in (*AMOUNTS, _DETAILS)}
    return lots.group_by(HOLDING, maintain_order=True).agg(pl.exclude(*HOLDING, *sums).first(), **sums)


def typed_like(written: pl.DataFrame, lots: pl.DataFrame) -> pl.DataFrame:
    """Lots from the book, whose properties are text, with those in the types that these lots give them."""
    for name in set(property_columns(written)) & set(lots.columns):
        dtype = lots.schema[name]
        typed = (
            read_dates(Value(written[name])).data if dtype.is_temporal() else written[name].cast(dtype, strict=False)
        )
        written = written.with_columns(typed.alias(name))
    return written
