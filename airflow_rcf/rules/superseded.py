"""A run for an old business date does not undo what a run for a later date did."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import CHANGES, NEW, REPLACES, STATED, UNCHANGED
from airflow_rcf.plans.counted import SUBJECT, CountedPlan
from airflow_rcf.plans.frames import among, days_of, only, stacked, without
from airflow_rcf.plans.holdings import IS_SENT, LOTS, HoldingPlan
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.plans.lots import INSTANT
from airflow_rcf.plans.past import from_other_files
from airflow_rcf.plans.plan import Plan
from airflow_rcf.plans.statements import read_lots
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.rule import because
from airflow_rcf.settings.errors import plural

_WHY = "is superseded by the run for {}."


def skip_superseded(plan: KeyedPlan) -> None:
    past, unit = plan.past, plan.unit
    unjournalled = plan.ctx.history.transactions_after(past.now.run_date) if "transaction_id" in unit else None
    if not (past.later or unjournalled is not None):
        return
    rows = plan.overwriting().select(unit)
    where = among(rows, plan.telling)
    changed = past.changes(past.later, unit, where)
    # A later run that read an old file again, because it lingered, said nothing new by it.
    so_far = [entry for entry in past.entries if entry.run_date <= past.now.run_date]
    restated = from_other_files(past, so_far, past.read(past.later, [UNCHANGED], unit, where))
    stated_then = past.read(past.same_date, STATED, unit, where)
    if unjournalled is not None:
        changed = stacked(changed, unjournalled.filter(where).collect())
    keys = _superseded(rows, unit, changed, restated, stated_then)
    subject = pl.format('Transaction "{}"', "transaction_id") if "transaction_id" in unit else pl.lit("It")
    keys = plan.with_same_record(because(keys, "{} " + _WHY, subject, "run_date").drop("run_date"))
    _tell(plan, only(plan.pick(CHANGES, *unit, FILE, LINE), keys, unit))
    plan.skip(keys)


def skip_superseded_entities(plan: CountedPlan) -> None:
    rows = plan.pick([NEW], SUBJECT)
    keys = _superseded(rows, plan.unit, plan.past.read(plan.past.later, [NEW], plan.unit, among(rows, SUBJECT)))
    plan.skip(because(keys, "It " + _WHY, "run_date").drop("run_date"))


def skip_superseded_holdings(plan: HoldingPlan) -> None:
    """Only what is stated for the same instant supersedes. Where either side is a Set, the instant goes whole."""
    is_stated = pl.col(IS_SENT) & (pl.col(FILE).is_not_null() | pl.col(REPLACES))
    past, lots = plan.past, plan.tables[LOTS].pick(is_stated, *INSTANT, "luid", "mode", REPLACES)
    days = set(days_of(lots["effective_at"]))
    later = read_lots(past, [one for one in past.later if days & set(one.days)], lots, IS_SENT)
    if later is None:
        return
    stated_then, is_whole = read_lots(past, past.same_date, lots), (pl.col("mode") == "Set") | pl.col(REPLACES)
    whole = stacked(lots.filter(is_whole), only(lots, later.filter(mode="Set"), INSTANT))
    for rows, key in ((whole, INSTANT), (without(lots, whole, INSTANT), [*INSTANT, "luid"])):
        keys = _superseded(rows.select(key), key, later.filter(IS_SENT), later, stated_then)
        changes = only(plan.pick(CHANGES, *INSTANT, "luid"), keys, key)
        _tell(plan, only(plan.tables[LOTS].pick(None, *INSTANT, "luid", FILE, LINE), changes, key))
        plan.skip(because(keys, "The holding " + _WHY, "run_date").drop("run_date"))


def _superseded(
    rows: pl.DataFrame,
    key: Sequence[str],
    changed: pl.DataFrame | None,
    restated: pl.DataFrame | None = None,
    stated_then: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Each key, with the last `run_date` that supersedes it.

    A rolling file restates old rows daily, so that alone does not block a date from correcting what it has stated.
    """
    if restated is not None and stated_then is not None:
        restated = without(restated, stated_then, list(key))
    later = stacked(rows.clear().with_columns(run_date=pl.lit(None, pl.Date)), changed, restated)
    return only(later, rows, list(key)).group_by(key).agg(pl.max("run_date"))


def _tell(plan: Plan, skipped: pl.DataFrame) -> None:
    """A file that has not been seen before may hold a correction, which would otherwise be lost in silence."""
    new = [file.number for file in plan.entry.files if not plan.past.loads_of(file)]
    places = skipped.filter(pl.col(FILE).is_in(new)).sort(FILE, LINE).select(plan.ctx.input.places()).to_series()
    if len(places):
        plan.ctx.attention(
            f"A run for a later date supersedes {plural(len(places), 'row')} of a new file, from {places[0]} on, "
            "and the book has other values. If they are corrections, force the run."
        )
