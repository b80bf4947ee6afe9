"""Which of a run's files is the newer."""

from datetime import UTC, datetime

import polars as pl

from airflow_rcf.flows.context import Work
from airflow_rcf.records.columns import FILE, FILES_PER_STEP
from airflow_rcf.runs.receipt import SourceFile

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def file_rank(work: Work) -> pl.Expr:
    """A number for each record's file that is greater for a newer one: by modification time, then by name."""
    ranks: dict[object, int] = {}
    editions = {}
    for number, file in sorted(work.files.items(), key=lambda item: _age(*item)):
        whole = (number // FILES_PER_STEP, file.part_of) if file.part_of else number
        editions[number] = ranks.setdefault(whole, len(ranks))
    return pl.col(FILE).replace_strict(editions, default=0, return_dtype=pl.UInt32)


def _age(number: int, file: SourceFile) -> tuple[datetime, str, int]:
    return (file.modified, file.name, number) if file.modified else (_LONG_AGO, "", number)
