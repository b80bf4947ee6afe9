"""An Ingest of the same records in each format."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench_formats import FORMATS, trades
from benchmarks.interfaces import through_both
from benchmarks.read_format import settings
from benchmarks.trades import Job, step


def jobs(folder: Path, count: int) -> Iterator[tuple[str, Job, list[dict]]]:
    for format, (write, *_) in FORMATS.items():
        job = Job(folder)
        write(path := job.book / "drive/trades", trades(count))
        os.utime(path, (1_700_000_000,) * 2)
        yield format, job, [step("Ingest", sourceType="Drive", path="/trades", parserType=format, **settings(format))]


def run(folder: Path, quick: bool) -> None:
    for count in (1000,) if quick else (1000, 1_000_000):
        through_both(f"Ingest of each format, {count:,} records", jobs(folder / "job", count))
