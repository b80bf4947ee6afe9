"""A file with no date of its own is stamped only with the date that it came for."""

from collections.abc import Iterable

from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.upstream import SourceStep
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.errors import Stop


def check_undated_files(numbers: Iterable[int], ctx: SinkContext) -> None:
    """Stop unless these files may be stamped with the run date, and then remember that they were."""
    files = {number: ctx.input.files[number] for number in sorted(set(numbers) & set(ctx.input.files))}
    if not ctx.options.force:
        sources = {source.number: source for source in ctx.upstream.sources}
        for number, file in files.items():
            _refuse_in_backfill(file, sources[FILE_NUMBERS.step_of(number)], ctx)
            _refuse_if_loaded_for_another_date(file, ctx)
    for file in files.values():
        ctx.history.record_file(file, ctx.dates.run_date)


def _refuse_in_backfill(file: SourceFile, source: SourceStep, ctx: SinkContext) -> None:
    if ctx.options.is_backfill and not source.is_dated:
        raise Stop(
            f"{source.name} reads {file.name} whatever the date, and {ctx.name} would stamp it {ctx.dates.run_date}. "
            "A backfill needs a date token in the source, or an effective date from the records."
        )


def _refuse_if_loaded_for_another_date(file: SourceFile, ctx: SinkContext) -> None:
    loaded_for, today = ctx.history.date_loaded_for(file), ctx.dates.run_date
    if loaded_for not in (None, today):
        raise Stop(
            f"{file.name} was already loaded for {loaded_for}, and has not changed since, so it is not the "
            f"file for {today}. {ctx.name} wrote nothing. If it is, run again with force."
        )
