"""The adjustments that a resend has dropped are taken back with it."""

import polars as pl

from airflow_rcf.plans.columns import PORTFOLIO_KEY, REPLACES
from airflow_rcf.plans.frames import among, days_of, only, stacked, without
from airflow_rcf.plans.holdings import LOTS, REPLACED, HoldingPlan
from airflow_rcf.plans.lots import HOLDING, INSTANT, as_lots, in_currencies_of, typed_like
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.policies import ResendPolicy
from airflow_rcf.rules.resends import ADVICE, SETTING, WOULD, dropped_since, earlier_entries, listed
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import ENTRY, TABLE


@rule(WOULD, SETTING)
def resent_adjustments(plan: HoldingPlan, policy: ResendPolicy) -> pl.DataFrame | None:
    if plan.dropped is None or policy.on_resend:
        return None
    dropped = listed(plan.dropped, INSTANT, pl.lit(plan.names.column(plan.dropped["luid"])))
    return because(dropped, "a resend has dropped {}, whose adjustment would be taken back. " + ADVICE, "dropped")


def take_back_dropped(plan: HoldingPlan) -> None:
    """Plan again each instant from which a resend has dropped a holding, as its whole adjustment."""
    past, entries = plan.past, earlier_entries(plan.past)
    stated = past.read(entries, [LOTS], HOLDING, pl.col(FILE).is_not_null())
    if stated is None:
        return
    lots = plan.tables[LOTS].pick()
    stated = in_currencies_of(stated, lots)
    dropped = _dropped(plan, entries, stated, in_currencies_of(lots, stated))
    written = as_lots(plan.ctx.book.adjustments(dropped.select(INSTANT).unique())) if dropped.height else dropped
    dropped = only(in_currencies_of(dropped, written), in_currencies_of(written, dropped), HOLDING)
    if dropped.is_empty():
        return
    plan.dropped, lots = dropped, plan.withdraw(dropped.select(PORTFOLIO_KEY).unique())
    # What the instant had for those holdings before this date's first file comes back.
    replaced = stacked(stated.clear(), past.journal.read(entries, [REPLACED]))
    first = stated.group_by(HOLDING[:-1]).agg(pl.min(ENTRY))
    restored = _among(only(replaced, first, [*HOLDING[:-1], ENTRY]), dropped).select(
        pl.exclude(ENTRY, TABLE, FILE, "run_date", "dataflow")
    )
    written = only(written, dropped, INSTANT)
    others = stacked(_among(written, stacked(dropped, lots), is_wanted=False), restored)
    whole = stacked(only(lots, dropped, INSTANT), typed_like(others, lots)).drop("mode")
    whole = written.select(*INSTANT, "mode").unique(INSTANT).join(whole, on=INSTANT, how="left", maintain_order="right")
    has_mode = pl.col("luid").is_not_null() | (pl.col("mode") == "Set")
    whole = whole.with_columns(pl.when(has_mode).then("mode"), pl.lit(True).alias(REPLACES))
    plan.add(stacked(without(lots, dropped, INSTANT), whole))


def _dropped(plan: HoldingPlan, entries: list[Entry], stated: pl.DataFrame, lots: pl.DataFrame) -> pl.DataFrame:
    """Nothing is dropped that may be a rejected row, or one under an unknown account code."""
    past, left_out = plan.past, plan.staged.left_out
    found = stacked(stated.clear(), *dropped_since(past, entries, stated, lots, HOLDING))
    # What anything has stated since is no longer the earlier file's to lose.
    since = past.read(past.on_days(days_of(found["effective_at"])), [LOTS], HOLDING, among(found, "luid"))
    if since is None:
        return found
    latest = in_currencies_of(since, found).sort("run_date", ENTRY).unique(HOLDING, keep="last")
    dropped, rejected = only(found, latest, [*HOLDING, ENTRY]), plan.staged.rejected(*PORTFOLIO_KEY)
    if len(left_out):
        rows = as_lots(left_out.pick())
        dropped = without(without(dropped, rows, HOLDING[:-1]), rows.filter(pl.col("scope").is_null()), ["luid"])
    return dropped if rejected is None else without(dropped, rejected, PORTFOLIO_KEY)


def _among(lots: pl.DataFrame, others: pl.DataFrame, is_wanted: bool = True) -> pl.DataFrame:
    """The lots that are, or are not, of the others' holdings. A currency that is not stated matches any."""
    keys = others.select(*HOLDING[:-1], other="currency").unique()
    pairs = lots.select(HOLDING).unique().join(keys, on=HOLDING[:-1])
    shared = pairs.filter((pl.col("currency") == pl.col("other")).fill_null(True))
    return only(lots, shared, HOLDING) if is_wanted else without(lots, shared, HOLDING)
