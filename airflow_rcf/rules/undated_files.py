"""A file with no date of its own is stamped only with the date that it came for."""

import hashlib
from collections.abc import Iterable

from airflow_rcf.flows.context import Work
from airflow_rcf.records.columns import FILES_PER_STEP
from airflow_rcf.settings.errors import Stop


def check_undated_files(numbers: Iterable[int], work: Work) -> None:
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
