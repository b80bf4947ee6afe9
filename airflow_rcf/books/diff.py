"""What a write would change in the book."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.model import INSTANT_KEY, TRANSACTION_KEY, Mode, Property
from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.rows import column_as_text

_COMPARED = (
    *("type", "luid", "transaction_date", "settlement_date", "units", "price", "amount", "currency", "price_type"),
    *("transaction_currency", "exchange_rate", "counterparty_id", "source", "group_id"),
)
_OLD = " before"


def holding_changes(book: BookReader, mode: Mode, lots: pl.DataFrame, sub_holding_keys: Sequence[str]) -> pl.DataFrame:
    """For each holding: `scope`, `code`, `effective_at`, `name`, `change` and `detail`."""
    old = book.holdings(lots.select(INSTANT_KEY).unique(), sub_holding_keys)
    keys = list(dict.fromkeys([*sub_holding_keys, *(name for name in old.columns if "/" in name)]))
    amounts = [name for name in ("units", "cost") if name in lots]
    key = [*INSTANT_KEY, "name"]

    def summed(rows: pl.DataFrame) -> pl.DataFrame:
        name = pl.concat_str("luid", *(one for one in keys if one in rows), separator=" ", ignore_nulls=True)
        return rows.drop_nulls("luid").group_by(*INSTANT_KEY, name=name).agg(pl.sum(*amounts))

    both = summed(lots).join(summed(old), on=key, how="full" if mode == "Set" else "left", coalesce=True, suffix=_OLD)
    units, before = pl.col("units").fill_null(0), pl.col("units" + _OLD).fill_null(0)
    both = both.filter((units != 0) | (before != 0)).with_columns(units, before)
    detail = _detail(both, amounts)
    change = pl.when(before == 0).then(pl.lit("new")).when(units == 0).then(pl.lit("zeroed")).otherwise(_change(detail))
    return both.select(*key, change=change, detail=detail).sort(key)


def transaction_changes(book: BookReader, rows: pl.DataFrame, properties: Sequence[Property]) -> pl.DataFrame:
    """For each transaction: `scope`, `code`, `name`, `change` and `detail`."""
    keys = [one.key for one in properties]
    old = book.transactions(rows.select(TRANSACTION_KEY), keys).with_columns(exists=True)
    rows = rows.with_columns(column_as_text(rows, key) for key in keys)
    both = rows.join(old, on=TRANSACTION_KEY, how="left", suffix=_OLD, maintain_order="left")
    # A value that is left out stays as it is, or takes the book's default.
    both = both.with_columns(pl.coalesce(name, name + _OLD) for name in (*_COMPARED, *keys) if name in rows)
    detail = _detail(both, [name for name in (*_COMPARED, *keys) if name in rows])
    is_new = pl.col("exists").is_null()
    change = pl.when(is_new).then(pl.lit("new")).otherwise(_change(detail))
    return both.select("scope", "code", name="transaction_id", change=change, detail=pl.when(~is_new).then(detail))


def _change(detail: pl.Expr) -> pl.Expr:
    return pl.when(detail == "").then(pl.lit("unchanged")).otherwise(pl.lit("changed"))


def _detail(both: pl.DataFrame, names: Sequence[str]) -> pl.Expr:
    def described(name: str) -> pl.Expr:
        old, new = (column_as_text(both, one).fill_null("empty") for one in (name + _OLD, name))
        return pl.when(old != new).then(pl.concat_str(pl.lit(f"{name} from "), old, pl.lit(" to "), new))

    return pl.concat_str([described(name) for name in names], separator=", ", ignore_nulls=True)
