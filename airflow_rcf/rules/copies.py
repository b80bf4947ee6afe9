"""A file that was loaded before, under any name, knows nothing of what has happened since."""

import polars as pl

from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import CHANGES, IS_CANCEL, PORTFOLIO_KEY, STATED, own_values
from airflow_rcf.plans.frames import among, only, stacked, without
from airflow_rcf.plans.holdings import LOTS, HoldingPlan
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.plans.lots import INSTANT
from airflow_rcf.plans.plan import Plan
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import ENTRY
from airflow_rcf.settings.errors import plural

_WOULD = "Undo a later change, from a file with the checksum of one that was loaded before"
_WHY = "{} was loaded before, for {}, and would undo what {} has changed since"


@rule(_WOULD)
def stale_copy(plan: KeyedPlan, policy: object) -> pl.DataFrame | None:
    copies, past = _copies(plan), plan.past
    if copies.is_empty():
        return None
    rows = plan.pick(CHANGES, *plan.unit, FILE).join(copies, on=FILE)
    changes = past.changes(_since(past.entries, rows), plan.unit, among(rows, plan.telling))
    if changes is None:
        return None
    last = past.with_files(changes.sort(ENTRY).unique(plan.unit, keep="last")).drop(FILE)
    return because(_undoing(rows.join(last, on=plan.unit, nulls_equal=True)), _WHY, "copy", "loaded_for", "file")


@rule(_WOULD)
def stale_statement(plan: HoldingPlan, policy: object) -> pl.DataFrame | None:
    copies, past, position = _copies(plan), plan.past, [*PORTFOLIO_KEY, "luid"]
    if copies.is_empty():
        return None
    files = plan.tables[LOTS].pick(None, *INSTANT, FILE).unique().join(copies, on=FILE)
    rows = plan.pick(CHANGES, *INSTANT, "luid").join(files, on=INSTANT)
    # Where a portfolio is pooled from several files, a change may well be the new file's.
    fresh = plan.tables[LOTS].pick(~pl.col(FILE).is_in(copies[FILE].implode()), *INSTANT, "luid")
    stated = plan.tables[LOTS].pick(pl.col(FILE).is_in(copies[FILE].implode()), *INSTANT, "luid")
    rows = stacked(
        without(rows, fresh, INSTANT), only(without(rows, fresh, [*INSTANT, "luid"]), stated, [*INSTANT, "luid"])
    )
    found = []
    for entity, date in (("holdings", "effective_at"), ("transactions", "transaction_date")):
        changes = past.read(_since(past.of(entity), rows), CHANGES, [*position, date], among(rows, "luid"))
        if changes is not None:
            both = rows.join(past.with_files(changes).drop(FILE).rename({date: "changed_at"}), on=position)
            both = both.filter(pl.col("changed_at") <= pl.col("effective_at"))
            found.append(_undoing(both.sort("changed_at", ENTRY).unique([*INSTANT, "luid", FILE], keep="last")))
    return because(stacked(*found), _WHY, "copy", "loaded_for", "file") if found else None


def tell_of_copies(plan: Plan, numbers: pl.Series) -> None:
    """These files should differ from day to day, so an earlier date's is probably sent in place of today's."""
    past = plan.past
    for file in plan.entry.files:
        earlier = [(entry, then) for entry, then in past.loads_of(file) if entry.run_date < plan.entry.run_date]
        if earlier and file.number in numbers and file.number not in past.lingering and not plan.ctx.options.force:
            entry, then = earlier[0]
            plan.ctx.attention(f"{file.name} is a copy of {then.name}, which was loaded for {entry.run_date}.")


def tell_of_overruled_rows(plan: TransactionPlan) -> None:
    """Of two files the newer wins, but a copy of an old one is newer only by its name or its time."""
    loads = {file.number: [then for _, then in plan.past.loads_of(file)] for file in plan.entry.files}
    new = [number for number, earlier in loads.items() if not earlier]
    copies = [one for one in plan.entry.files if loads[one.number] and not any(map(one.is_same_as, loads[one.number]))]
    if not new or plan.ctx.options.force:
        return
    for copy in copies:
        values = [*own_values(plan.staged.rows.empty_frame), IS_CANCEL]
        rows = plan.staged.rows.ever(*values, FILE, LINE)
        won = plan.pick(STATED, *plan.unit, where=pl.col(FILE) == copy.number)
        lost = only(rows.filter(pl.col(FILE).is_in(new)), won, plan.unit)
        lost = without(lost, rows.filter(pl.col(FILE) == copy.number), values)
        if lost.height:
            first = lost.sort(FILE, LINE).select(plan.ctx.input.places()).item(0, 0)
            plan.ctx.attention(
                f"{copy.name} is a copy of a file that was loaded before, and overrules {plural(lost.height, 'row')} "
                f"of a new file, from {first} on. Remove the copy, and run again."
            )


def _copies(plan: Plan) -> pl.DataFrame:
    firsts = ((file, loads[0][0]) for file in plan.entry.files if (loads := plan.past.loads_of(file)))
    schema = {FILE: pl.UInt32, "copy": pl.String, "checksum": pl.String, "first": pl.UInt32, "loaded_for": pl.Date}
    rows = [(file.number, file.name, file.sha256, entry.number, entry.run_date) for file, entry in firsts]
    return pl.DataFrame(rows, schema, orient="row")


def _since(entries: list[Entry], rows: pl.DataFrame) -> list[Entry]:
    """Those that came after a file's first load, or were for a later date. A backfill makes the two differ."""
    first, date = rows.select(pl.min("first"), pl.min("loaded_for")).row(0)
    return [entry for entry in entries if first is not None and (entry.number >= first or entry.run_date > date)]


def _undoing(rows: pl.DataFrame) -> pl.DataFrame:
    is_later = (pl.col(ENTRY) >= pl.col("first")) | (pl.col("run_date") > pl.col("loaded_for"))
    rows = rows.filter(is_later, pl.col("sha256").ne_missing(pl.col("checksum")))
    return rows.with_columns(pl.col("file").fill_null("a later run"))
