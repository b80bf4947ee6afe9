"""Files whose every row is sound, and which are still not one whole statement."""

import polars as pl

from airflow_rcf.plans.columns import PORTFOLIO_KEY, own_values
from airflow_rcf.plans.frames import only, stacked, without
from airflow_rcf.plans.holdings import LOTS, HoldingPlan
from airflow_rcf.plans.lots import INSTANT
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.policies import HoldingPolicy
from airflow_rcf.rules.rule import because, rule


@rule("Set two instants from one file that share no holding, as when one row has a stray date")
def stray_date(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame | None:
    statement = [*PORTFOLIO_KEY, FILE]
    lots = plan.tables[LOTS].pick(pl.col(FILE).is_not_null(), *INSTANT, FILE, "luid").drop_nulls("luid")
    days = lots.select(*INSTANT, FILE).unique().sort("effective_at")
    pairs = days.with_columns(next=pl.col("effective_at").shift(-1).over(statement)).drop_nulls("next")
    if policy.mode != "Set" or pairs.is_empty():
        return None
    shared = only(
        lots.join(pairs, on=[*INSTANT, FILE]), lots.rename({"effective_at": "next"}), [*statement, "next", "luid"]
    )
    why = "one file gives it holdings for {} and for {} with none in common, which looks like a stray date"
    apart = because(
        without(pairs, shared, [*INSTANT, FILE]), why, pl.col("effective_at").dt.date(), pl.col("next").dt.date()
    )
    return stacked(apart, apart.with_columns(effective_at="next"))


@rule("Build every holding from rows that repeat exactly", "`aggregateDuplicatesByInstrument`")
def repeated_rows(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame | None:
    if policy.aggregate_duplicates_by_instrument or not len(plan.staged.rows):
        return None
    hashes = pl.concat(rows.select(*INSTANT, row=pl.struct(own_values(rows)).hash()) for rows in plan.staged.rows)
    instants = hashes.with_columns(pl.col("row").is_duplicated()).group_by(INSTANT).agg(pl.col("row").all())
    why = (
        "each of its rows comes more than once, which would multiply its holdings. "
        "If they are lots, set aggregateDuplicatesByInstrument"
    )
    return because(instants.filter("row"), why)
