"""Which of a run's files is the newer, and whether a file is really today's."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime

import polars as pl

from airflow_rcf.flows.columns import FILE, FILES_PER_STEP
from airflow_rcf.flows.receipt import SourceFile
from airflow_rcf.flows.work import Work
from airflow_rcf.settings.errors import Stop

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def edition(work: Work) -> pl.Expr:
    """A number for each record's file that is greater for a newer one: by modification time, then by name."""
    ranks: dict[object, int] = {}
    editions = {}
    for number, file in sorted(work.files.items(), key=lambda item: _age(*item)):
        whole = (number // FILES_PER_STEP, file.part_of) if file.part_of else number
        editions[number] = ranks.setdefault(whole, len(ranks))
    return pl.col(FILE).replace_strict(editions, default=0, return_dtype=pl.UInt32)


def _age(number: int, file: SourceFile) -> tuple[datetime, str, int]:
    return (file.modified, file.name, number) if file.modified else (_LONG_AGO, "", number)


def claim_for_run_date(numbers: Iterable[int], work: Work) -> None:
    """Call before a write that stamps these files' records with the run date, since yesterday's file is not today's."""
    start, store = work.run.start, work.run.store
    today, marks = start.dates.run_date.isoformat(), []
    for number in sorted(set(numbers) & set(work.files)):
        file, source = work.files[number], work.run.steps[number // FILES_PER_STEP - 1]
        if start.options.is_backfill and not start.options.force and not source.processor.reads_by_date:
            raise Stop(
                f"{source.name} reads {file.name} whatever the date, and {work.step.name} would stamp it {today}. "
                "A backfill needs a date token in the source, or an effective date from the records."
            )
        if file.modified and file.sha256:
            identity = hashlib.sha256(f"{file.name}|{file.modified.timestamp()}|{file.sha256}".encode()).hexdigest()
            marks.append(mark := f"{work.run.history}/files/{identity}")
            if (loaded_for := (store.read(mark) or b"").decode()) not in ("", today) and not start.options.force:
                raise Stop(
                    f"{file.name} was already loaded for {loaded_for}, and has not changed since, so it is not the "
                    f"file for {today}. {work.step.name} wrote nothing. If it is, run again with force."
                )
    for mark in () if start.options.is_dry else marks:
        store.write(mark, today.encode())
