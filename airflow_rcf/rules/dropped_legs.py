"""The legs of one row stand and fall together, from one day to the next."""

import polars as pl

from airflow_rcf.books.model import BUNDLE
from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import BEFORE, IS_CANCEL, PORTFOLIO_KEY, REVISED, STATED
from airflow_rcf.plans.frames import days_of
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE, ID, LEG
from airflow_rcf.runs.journal import ENTRY


def cancel_dropped_legs(plan: TransactionPlan) -> None:
    """Cancel the legs that an amended or cancelled row had, and no longer has."""
    past = plan.past
    if not any(entry.has_legs for entry in past.own(past.entries)):
        return
    rows = plan.pick(STATED, *plan.unit, "transaction_date", BUNDLE, ID, LEG, FILE, LINE).drop_nulls(ID)
    dates = pl.concat([rows["transaction_date"], plan.pick([REVISED], BEFORE + "transaction_date").to_series()])
    entries = [entry for entry in past.own(past.on_days(days_of(dates))) if entry.has_legs]
    is_leg = pl.col(BUNDLE).is_not_null() & ~pl.col(IS_CANCEL)
    legs = past.read(entries, STATED, [*plan.unit, "transaction_date", BUNDLE, LEG], is_leg)
    if legs is None:
        return
    bundle = [*PORTFOLIO_KEY, ENTRY, BUNDLE]
    legs = legs.with_columns(is_first=pl.col(LEG) == pl.col(LEG).min().over(bundle))
    restated = rows.rename({BUNDLE: "bundle now"}).join(
        legs.select(*bundle, "transaction_id", "is_first"), on=plan.unit
    )
    # A row that only has the id of a later leg, such as a fee, is about that leg alone.
    restated = restated.filter(pl.col("is_first") | pl.col("bundle now").is_not_null())
    latest = legs.sort(ENTRY).unique(plan.unit, keep="last").select(*bundle, "transaction_id", "transaction_date")
    dropped = plan.unmentioned(latest.join(restated.select(*bundle, ID, LEG, FILE, LINE), on=bundle))
    plan.cancel(dropped.drop(ENTRY, BUNDLE))
