"""Holdings that are Set at 00:00 are moved by the day's trades. Closing holdings already include those."""

from datetime import timedelta

import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.plans.columns import BEFORE, NEW, PORTFOLIO_KEY, REVISED
from airflow_rcf.plans.frames import days_of, only, stacked
from airflow_rcf.plans.holdings import IS_SENT, IS_UNTIMED, LOTS, HoldingPlan
from airflow_rcf.plans.lots import INSTANT
from airflow_rcf.plans.statements import read_lots
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.rules.policies import HoldingPolicy, TransactionPolicy
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.journal import ENTRY

_SETTING = '`statedAt: "Close"` or `"Open"`, or a `cutLabel`'
_ADVICE = 'statedAt to "Close" or "Open", or give a cutLabel'
_TICK = timedelta(microseconds=1)


@rule("Set a date alone at 00:00 when the book has trades later that day, which would count twice", _SETTING)
def holdings_before_trades(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame | None:
    lots = plan.tables[LOTS].pick(pl.col(IS_SENT) & pl.col(IS_UNTIMED), *INSTANT, "luid", "mode")
    if lots.is_empty():
        return None
    at = pl.col("effective_at")
    spans = lots.select(*PORTFOLIO_KEY, start=at + _TICK, end=at + timedelta(days=1) - _TICK).unique()
    trades = _moving(plan.ctx.book.transactions_between(spans), lots)
    why = (
        'its holdings would be set at 00:00 on {}, and the transaction "{}" later that day would be added to them. Set '
    )
    return because(trades, why + _ADVICE, at.dt.date(), "transaction_id")


@rule("Book a trade with a time of day after holdings that were Set at 00:00 that day", f"{_SETTING}, on the holdings")
def trade_after_holdings(plan: TransactionPlan, policy: TransactionPolicy) -> pl.DataFrame | None:
    entries, date = plan.past.of("holdings"), pl.col("transaction_date")
    if not entries:
        return None
    is_timed, columns = date != date.dt.truncate("1d"), [*plan.unit, "luid", "transaction_date"]
    trades = stacked(
        plan.pick([NEW], *columns, where=is_timed),
        plan.pick([REVISED], *columns, where=is_timed & (date != pl.col(BEFORE + "transaction_date"))),
    )
    days = set(days_of(trades["transaction_date"]))
    lots = read_lots(plan.past, [one for one in entries if days & set(one.days)], trades, IS_UNTIMED)
    if lots is None:
        return None
    is_latest = pl.col(ENTRY) == pl.col(ENTRY).max().over(*PORTFOLIO_KEY, pl.col("effective_at").dt.date(), "dataflow")
    why = (
        'Transaction "{}" would be added to the holdings of {} that were set at 00:00 that day, '
        "which may include it already. In the holdings' dataflow, set "
    )
    return because(
        _moving(trades, lots.filter(is_latest, IS_UNTIMED)), f"{why}{_ADVICE}.", "transaction_id", PORTFOLIO_NAME
    )


def _moving(trades: pl.DataFrame, lots: pl.DataFrame) -> pl.DataFrame:
    """The trades that would move these lots, which are stated for the start of a day."""
    trades = trades.with_columns(effective_at=pl.col("transaction_date").dt.truncate("1d")).sort("transaction_id")
    return stacked(only(trades, lots.filter(mode="Set"), INSTANT), only(trades, lots, [*INSTANT, "luid"]))
