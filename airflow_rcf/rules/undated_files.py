"""A file with no date of its own is stamped only with the date that it came for."""

from datetime import date

import polars as pl

from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.upstream import SourceStep
from airflow_rcf.plans.past import Past
from airflow_rcf.records.columns import FILE, IS_SET_ASIDE
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.runs.entry import LoadedFile
from airflow_rcf.settings.errors import Stop

IS_UNDATED = "rcf:is undated"
"""The row has the run date for want of its own."""


def check_undated_files(past: Past, staged: Staged, ctx: SinkContext) -> None:
    """Stop unless the undated rows may be stamped with the run date. An old file beside a new one is skipped."""
    spools = [spool for spool in (staged.rows, staged.left_out) if len(spool)]
    is_stamped = pl.col(IS_UNDATED) & ~IS_SET_ASIDE & pl.col("scope").is_not_null()
    numbers = {number for spool in spools for number in spool.pick(is_stamped, FILE)[FILE].unique()}
    sources = {source.number: source for source in ctx.upstream.sources}
    for file in (file for file in past.now.files if file.number in numbers):
        loaded_for, today = _date_loaded_for(file, past, ctx), ctx.dates.run_date
        if not ctx.options.force:
            _refuse_in_backfill(file, sources[FILE_NUMBERS.step_of(file.number)], ctx)
        if ctx.options.force or loaded_for in (None, today):
            file.is_stamped = True
        elif file.number in past.lingering:
            _pass_over(file, staged, f"The file was already loaded for {loaded_for}.")
        else:
            raise Stop(
                f"{file.name} was already loaded for {loaded_for}, and has not changed since, so it is not the "
                f"file for {today}. {ctx.name} wrote nothing. If it is, run again with force."
            )


def _refuse_in_backfill(file: LoadedFile, source: SourceStep, ctx: SinkContext) -> None:
    if ctx.options.is_backfill and not source.is_dated:
        raise Stop(
            f"{source.name} reads {file.name} whatever the date, and {ctx.name} would stamp it {ctx.dates.run_date}. "
            "A backfill needs a date token in the source, or an effective date from the records."
        )


def _date_loaded_for(file: LoadedFile, past: Past, ctx: SinkContext) -> date | None:
    loads = (entry for entry, then in past.loads_of(file) if then.is_stamped and then.is_same_as(file))
    own = past.own(loads)
    return own[-1].run_date if own else ctx.history.date_loaded_for(file)


def _pass_over(file: LoadedFile, staged: Staged, why: str) -> None:
    is_stamped = (pl.col(FILE) == file.number) & pl.col(IS_UNDATED)
    staged.remove_where("skipped", is_stamped, why)
    for rows in staged.left_out:
        staged.left_out.drop(rows.filter(is_stamped))
