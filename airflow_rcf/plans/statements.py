"""Who last stated each holding, as far as the journal knows."""

from itertools import groupby

import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.plans.columns import PORTFOLIO_KEY, REPLACES
from airflow_rcf.plans.frames import only, stacked, without
from airflow_rcf.plans.holdings import LOTS
from airflow_rcf.plans.lots import HOLDING, INSTANT, sub_holding_keys
from airflow_rcf.plans.past import Past
from airflow_rcf.records.columns import FILE
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import ENTRY

STATED_AT = "stated_at"


def about(entries: list[Entry], portfolios: pl.DataFrame) -> list[Entry]:
    """The entries that may have lots of these portfolios."""
    names = set(portfolios.select(PORTFOLIO_NAME).to_series())
    return [one for one in entries if one.days and (one.portfolios is None or not names.isdisjoint(one.portfolios))]


def read_lots(past: Past, entries: list[Entry], portfolios: pl.DataFrame, *more: str) -> pl.DataFrame | None:
    """What these entries stated of these portfolios. Lots that one only carried over from another are left out."""
    is_wanted = PORTFOLIO_NAME.is_in(portfolios.select(PORTFOLIO_NAME.unique()).to_series().implode())
    is_own = ~pl.col(REPLACES) | pl.col(FILE).is_not_null()
    return past.read(about(entries, portfolios), [LOTS], [*HOLDING, "units", "mode", *more], is_wanted & is_own)


def recent_lots(past: Past, instants: pl.DataFrame, is_whole: pl.Expr, *more: str) -> pl.DataFrame | None:
    """The lots that were stated for each portfolio, back to the last statement before its instants that `is_whole`.

    Entries are read a day at a time, newest first, so that an ordinary run reads only yesterday's.
    """
    waiting = instants.group_by(PORTFOLIO_KEY).agg(first=pl.min("effective_at"))
    last_day = instants["effective_at"].dt.date().max()
    entries = [one for one in about(past.entries, waiting) if one.days[0] <= last_day]  # type: ignore[operator]
    found: list[pl.DataFrame] = []
    for day, alike in groupby(sorted(entries, key=lambda one: one.days[-1], reverse=True), lambda one: one.days[-1]):
        if found:
            whole = stacked(*found).filter(is_whole).join(waiting, on=PORTFOLIO_KEY)
            is_enough = (pl.col("effective_at") <= pl.col("first")) & (pl.col("effective_at").dt.date() > day)
            waiting = without(waiting, whole.filter(is_enough), PORTFOLIO_KEY)
        if waiting.is_empty():
            break
        lots = read_lots(past, list(alike), waiting, *more)
        found += [] if lots is None else [lots]
    return stacked(*found) if found else None


def last_statements(lots: pl.DataFrame, instants: pl.DataFrame) -> pl.DataFrame:
    """For each instant and holding, the lots that last stated it, each with its own instant as `STATED_AT`."""
    lots = lots.rename({"effective_at": STATED_AT}).join(instants.select(INSTANT).unique(), on=PORTFOLIO_KEY)
    lots = lots.filter(pl.col(STATED_AT) <= pl.col("effective_at"))
    order = pl.struct(STATED_AT, ENTRY).rank("dense")
    lots = lots.with_columns(order=order)
    since_set = pl.col("order").filter(pl.col("mode") == "Set").max().over(INSTANT).fill_null(0)
    lots = lots.filter(pl.col("order") >= since_set).drop_nulls("luid")
    return lots.filter(pl.col("order") == pl.col("order").max().over(HOLDING)).drop("order")


def own_zeroes(past: Past, lots: pl.DataFrame) -> pl.DataFrame:
    """Lots of no units for what this dataflow stated before, and these lots no longer have."""
    dataflow, keys = past.now.dataflow, sub_holding_keys(lots)
    instants, is_own = lots.select(INSTANT).unique(), pl.col("dataflow") == dataflow
    now = lots.select(*HOLDING, *keys, "units", "mode", dataflow=pl.lit(dataflow))
    now = now.with_columns(pl.lit(2**32 - 1, pl.UInt32).alias(ENTRY))
    stated = stacked(recent_lots(past, instants, is_own, *keys), now)
    # A backfill brings holdings that the next day's statement, which is already written, knew nothing of.
    later = next_statements(past, instants)
    if later is not None:
        stated, instants = stacked(stated, later), stacked(instants, later.select(INSTANT).unique())
    last = last_statements(stated, instants).filter(is_own, pl.col("units") != 0)
    is_current = (pl.col(STATED_AT) == pl.col("effective_at")) & (pl.col(ENTRY) == now[ENTRY][0])
    gone = last.filter(~is_current)
    if later is not None:
        gone = without(gone, later, HOLDING)
    gone = without(gone, lots.filter(pl.col("currency").is_null()), HOLDING[:-1])
    # Stated with no currency, it may be the very holding that now has one.
    gone = without(gone, only(gone.filter(pl.col("currency").is_null()), lots, HOLDING[:-1]), HOLDING)
    zero = pl.lit(0, lots.schema["units"])
    return gone.select(*HOLDING, *keys, units=zero, mode=pl.lit("Adjust")).unique(HOLDING).sort(HOLDING)


def next_statements(past: Past, instants: pl.DataFrame) -> pl.DataFrame | None:
    """This dataflow's lots at the first instant after each of these at which it has any."""
    first_day = instants["effective_at"].dt.date().min()
    entries = [one for one in past.own(past.entries) if one.days and one.days[-1] >= first_day]  # type: ignore[operator]
    lots = read_lots(past, entries, instants)
    if lots is None:
        return None
    days = without(lots.select(INSTANT).unique(), instants, INSTANT)
    pairs = days.join(instants.rename({"effective_at": "after"}), on=PORTFOLIO_KEY)
    nexts = (
        pairs.filter(pl.col("effective_at") > pl.col("after"))
        .group_by(*PORTFOLIO_KEY, "after")
        .agg(pl.min("effective_at"))
    )
    later = lots.join(nexts, on=INSTANT, how="semi")
    return later if later.height else None
