"""A portfolio that has stopped coming keeps its old holdings, so someone must be told."""

import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.plans.columns import PORTFOLIO_KEY
from airflow_rcf.plans.holdings import LOTS
from airflow_rcf.plans.past import Past
from airflow_rcf.runs.entry import Entry
from airflow_rcf.settings.errors import quoted


def tell_of_missing_portfolios(past: Past, mentions: pl.DataFrame, ctx: SinkContext) -> None:
    """A feed may send a file for each fund, so "last time" is the last delivery that shared a portfolio with this."""
    now, mentioned = past.now, set(mentions.select(PORTFOLIO_NAME.unique()).to_series())
    entries = [one for one in past.own(past.entries) if one.step == now.step and one.run_date <= now.run_date]
    entries.sort(key=lambda one: one.run_date)
    shares = (one for one in reversed(entries) if not mentioned or mentioned & _portfolios(past, [one]))
    last = next(shares, None)
    if last is None or not now.files:
        return
    checksums = {file.sha256 for file in last.files}
    delivery = [
        one for one in entries if one.run_date == last.run_date and checksums & {file.sha256 for file in one.files}
    ]
    today = _portfolios(past, [one for one in entries if one.run_date == now.run_date])
    if missing := sorted(_portfolios(past, delivery) - mentioned - today):
        ctx.attention(f"{ctx.name} Set {quoted(missing)} for {last.run_date}, and no record mentions it now.")


def _portfolios(past: Past, entries: list[Entry]) -> set[str]:
    names = {name for entry in entries for name in entry.portfolios or ()}
    lots = past.journal.read([entry for entry in entries if entry.portfolios is None], [LOTS], PORTFOLIO_KEY)
    return names if lots is None else names | set(lots.select(PORTFOLIO_NAME.unique()).to_series())
