"""Undoing holdings. What is put back is each instant's adjustment, and not the positions that came of it."""

import polars as pl

from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import BEFORE, CHANGES, DIFFERS, PORTFOLIO_KEY, REPLACES, own_values
from airflow_rcf.plans.counted import CountedPlan
from airflow_rcf.plans.frames import only, stacked, without
from airflow_rcf.plans.holdings import IS_SENT, IS_STATEMENT, LOTS, REPLACED, HoldingPlan
from airflow_rcf.plans.lots import HOLDING, INSTANT, LOTS_DIFFER, as_lots, differing, sub_holding_keys
from airflow_rcf.plans.past import Past, from_other_files
from airflow_rcf.plans.plan import Plan
from airflow_rcf.plans.statements import next_statements, read_lots
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import ENTRY, TABLE

_HOLDING = HOLDING[:-1]


def reverse_holdings(
    entry: Entry, later: list[Entry], past: Past, ctx: SinkContext
) -> tuple[Plan, pl.DataFrame | None]:
    """The plan, and the changes that it leaves."""
    written = ctx.journal.read([entry], [LOTS], where=pl.col(IS_SENT))
    if written is None:
        return CountedPlan.of_nothing(ctx, past), None
    instants = written.select(*INSTANT, "mode", is_whole=(pl.col("mode") == "Set") | pl.col(REPLACES)).unique(INSTANT)
    now = as_lots(ctx.book.adjustments(instants.select(INSTANT)))
    before = stacked(now.clear(), ctx.journal.read([entry], [REPLACED])).drop(ENTRY, TABLE, strict=False)
    stated = read_lots(past, later, written, IS_SENT)
    since = now.clear() if stated is None else stacked(from_other_files(past, [entry], stated), stated.filter(IS_SENT))
    untouched = without(without(before, instants.filter("is_whole"), INSTANT), written, _HOLDING)
    foreign = stacked(
        differing(written, only(now, written, _HOLDING)), differing(untouched, without(now, written, _HOLDING))
    )
    # Only a Set takes a lot away, and one that changes a Set's lot may be another Set, unless the journal says not.
    unexplained = without(only(foreign, written, _HOLDING), since, _HOLDING)
    modes = now.select(*INSTANT, mode_now="mode").unique(INSTANT)
    lost = stacked(
        only(unexplained, instants.filter("is_whole"), INSTANT),
        since.filter(mode="Set"),
        instants.filter("is_whole")
        .join(modes, on=INSTANT, how="left")
        .filter(pl.col("mode").ne_missing(pl.col("mode_now"))),
    )
    spared = stacked(foreign, since).select(_HOLDING).drop_nulls("luid")
    restored = _adjustments(without(instants, lost, INSTANT), before, now, spared)
    plan = HoldingPlan(ctx, past, Staged(ctx))
    changes = ctx.journal.read([entry], CHANGES)
    changes = now.clear() if changes is None else changes
    undone = without(without(changes, lost, INSTANT), spared, _HOLDING)
    plan.add(stacked(restored, _carried_zeroes(only(written, restored, INSTANT), past)), _reversed(undone))
    return plan, only(without(changes, undone, HOLDING), differing(before, now), INSTANT)


def _reversed(changes: pl.DataFrame) -> pl.DataFrame:
    was = {BEFORE + name: name for name in own_values(changes) if name not in HOLDING}
    swapped = was | {name: old for old, name in was.items()}
    kept = pl.selectors.by_name(*HOLDING, *swapped, BEFORE + "currency", DIFFERS, LOTS_DIFFER, require_all=False)
    return changes.select(kept).rename(swapped, strict=False)


def _adjustments(instants: pl.DataFrame, before: pl.DataFrame, now: pl.DataFrame, spared: pl.DataFrame) -> pl.DataFrame:
    """What each instant had, with what others have written there since. One that is left with nothing has no mode."""
    lots = stacked(without(before, spared, _HOLDING), only(now, spared, _HOLDING)).drop_nulls("luid").drop("mode")
    sets = before.filter(mode="Set").select(*INSTANT, "mode").unique()
    lots = (
        instants.select(INSTANT)
        .join(sets, on=INSTANT, how="left")
        .join(lots, on=INSTANT, how="left", maintain_order="right_left")
    )
    mode = pl.col("mode").fill_null(pl.when(pl.col("luid").is_not_null()).then(pl.lit("Adjust")))
    return lots.with_columns(mode, pl.lit(True).alias(REPLACES))


def _carried_zeroes(written: pl.DataFrame, past: Past) -> pl.DataFrame | None:
    """A feed that zeroes only its own holdings does so once, so its next statement relied on these zeroes."""
    zeroes = written.filter(pl.col(IS_STATEMENT), pl.col("units") == 0, mode="Adjust")
    following = next_statements(past, zeroes.select(INSTANT).unique()) if zeroes.height else None
    if following is None:
        return None
    days = following.select(*PORTFOLIO_KEY, next="effective_at").unique()
    zeroes = zeroes.join(days, on=PORTFOLIO_KEY).filter(pl.col("next") > pl.col("effective_at"))
    zeroes = zeroes.filter(pl.col("next") == pl.col("next").min().over(INSTANT)).with_columns(effective_at="next")
    return without(zeroes, following, _HOLDING).select(*HOLDING, *sub_holding_keys(zeroes), "units", "mode").unique()
