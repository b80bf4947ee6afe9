"""Rows that have the id of a transaction in the book, and may not be meant to amend it."""

import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import BEFORE, CHANGES, IS_CANCEL, REPLACES, REVISED, STATED
from airflow_rcf.plans.frames import among, days_of, stacked
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.duplicate_ids import KEY_HASH
from airflow_rcf.rules.policies import TransactionPolicy
from airflow_rcf.rules.rule import because, rule

_IS_AMENDMENT = ~pl.col(IS_CANCEL) & ~pl.col(REPLACES)


@rule("Amend a transaction that differs in two of instrument, trade date and dataflow, which is an id used again")
def reused_id(plan: TransactionPlan, policy: TransactionPolicy) -> pl.DataFrame | None:
    old_date = BEFORE + "transaction_date"
    has_other_day = pl.col("transaction_date").dt.date() != pl.col(old_date).dt.date()
    has_other_instrument = pl.col("luid") != pl.col(BEFORE + "luid")
    rows = plan.tables[REVISED].pick(_IS_AMENDMENT & (has_other_day | has_other_instrument))
    if rows.is_empty():
        return None
    rows = rows.join(_other_dataflows(plan, rows, old_date), on=plan.unit, how="left", maintain_order="left")
    rows = rows.filter(pl.sum_horizontal(has_other_day, has_other_instrument, pl.col("dataflow").is_not_null()) >= 2)
    why = 'Transaction "{}" would replace a trade of {} in {} on {}{}, so its id seems to be used again.'
    instrument, origin = plan.names.column(rows[BEFORE + "luid"]), (" from " + pl.col("dataflow")).fill_null("")
    return because(rows, why, "transaction_id", PORTFOLIO_NAME, pl.lit(instrument), pl.col(old_date).dt.date(), origin)


@rule("Let a row replace one in another new file that has the same id, and another instrument and trade date")
def reused_id_between_files(plan: TransactionPlan, policy: TransactionPolicy) -> pl.DataFrame | None:
    new = [file.number for file in plan.entry.files if not plan.past.loads_of(file)]
    if len(new) < 2:
        return None
    columns = [*plan.unit, "luid", "transaction_date", FILE, LINE]
    rows = plan.staged.rows.ever(*columns, KEY_HASH, IS_CANCEL).filter(pl.col(KEY_HASH).is_duplicated())
    rows = rows.filter(pl.col(FILE).is_in(new), ~pl.col(IS_CANCEL).any().over(plan.unit))
    if rows.is_empty():
        return None
    rows = plan.pick(CHANGES, *columns).join(rows.with_columns(place=plan.ctx.input.places()), on=plan.unit)
    has_other_day = pl.col("transaction_date").dt.date() != pl.col("transaction_date_right").dt.date()
    rows = rows.filter(has_other_day, pl.col("luid") != pl.col("luid_right"))
    why = 'Transaction "{}" would replace another trade, in {}, so its id seems to be used again.'
    return because(rows, why, "transaction_id", "place")


@rule("Erase a price or an amount")
def erased_value(plan: TransactionPlan, policy: TransactionPolicy) -> pl.DataFrame:
    found = []
    for name in ("amount", "price"):
        is_empty = pl.col(name).is_null() if name in plan.staged.rows.empty_frame else pl.lit(True)
        rows = plan.pick([REVISED], *plan.unit, where=_IS_AMENDMENT & is_empty & (pl.col(BEFORE + name) != 0))
        found.append(
            because(rows, f'Transaction "{{}}" in {{}} would lose its {name}.', "transaction_id", PORTFOLIO_NAME)
        )
    return stacked(*found)


def _other_dataflows(plan: TransactionPlan, rows: pl.DataFrame, date: str) -> pl.DataFrame:
    """The `dataflow` that stated each transaction, where this one never has."""
    entries = plan.past.on_days(days_of(rows[date]))
    stated = plan.past.read(entries, STATED, plan.unit, among(rows, "transaction_id"))
    if stated is None:
        return rows.clear().select(plan.unit).with_columns(dataflow=pl.lit(None, pl.String))
    is_foreign = (pl.col("dataflow") != plan.entry.dataflow).all().over(plan.unit)
    return stated.filter(is_foreign).select(*plan.unit, "dataflow").unique(plan.unit, keep="last")
