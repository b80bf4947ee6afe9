"""A file whose changes were held or undone often stays where it is, and must not get in by being read again."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.plans.columns import HELD
from airflow_rcf.plans.frames import only, stacked
from airflow_rcf.plans.plan import Plan
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.entry import Entry, LoadedFile


@rule("Make a change that was undone, from the same file, unless its date is run again with the same files")
def undone_file(plan: Plan, policy: object) -> pl.DataFrame | None:
    past, found = plan.past, []
    for file in plan.entry.files:
        for entry, then in past.undone_loads_of(file):
            rows = _sent_from(plan, file)
            if not (then.is_stamped and then.is_same_as(file)):
                rows = _among_stored(rows, plan, entry, then, plan.sent_tables)
            why = f"{file.name} was loaded by {entry.run}, which was undone. If the file is wrong, remove it"
            if rows.height and file.number in past.lingering:
                plan.ctx.attention(f"{why}. Its changes were skipped.")
            found.append(because(rows, why))
    return stacked(*found) if found else None


def still_held(plan: Plan) -> pl.DataFrame | None:
    """What was held from a file, where the rule that held it may no longer see why. Only its own date can load it."""
    past, found = plan.past, []
    for file in plan.entry.files:
        lingers = file.number in past.lingering
        for entry, then in past.loads_of(file):
            if then.has_holds and (lingers or entry.run_date < plan.entry.run_date):
                rows = _among_stored(
                    _sent_from(plan, file), plan, entry, then, [HELD + one for one in plan.sent_tables]
                )
                if rows.height and not lingers:
                    plan.ctx.error(
                        f"{file.name} has changes that {entry.run} held. Approve that run, or run its date again."
                    )
                found.append(because(rows, f"It was held by {entry.run}, and not approved."))
    return stacked(*found).unique(plan.unit) if found else None


def _sent_from(plan: Plan, file: LoadedFile) -> pl.DataFrame:
    return plan.pick(plan.sent_tables, *plan.unit, where=(pl.col(FILE) == file.number) & plan.is_sent).unique()


def _among_stored(
    rows: pl.DataFrame, plan: Plan, entry: Entry, file: LoadedFile, tables: Sequence[str]
) -> pl.DataFrame:
    """The keys that these tables of an earlier entry have from that file."""
    is_wanted = (pl.col(FILE) == file.number) & plan.is_sent
    stored = plan.past.read([entry], tables, plan.unit, is_wanted) if rows.height else None
    return rows.clear() if stored is None else only(rows, stored, plan.unit)
