"""What planning costs: a file that changes nothing, and a day's file on top of a long journal."""

import shutil
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl

from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.store.local import LocalStore
from benchmarks.race import RCF, Contender, race
from benchmarks.trades import JOB, Job, trade_rows

FIRST_DAY, ROWS_A_DAY, AMENDED_A_DAY = date(2024, 1, 1), 10_000, 100


def run(folder: Path, quick: bool) -> None:
    unchanged_file(folder, 10_000 if quick else 1_000_000)
    long_journal(folder, 5 if quick else 500)


def unchanged_file(folder: Path, count: int) -> None:
    first = Job(folder / "unchanged").fill(count).rcf("First load")
    race(f"{count:,} trades, loaded twice", first, replace(first, label="The same again", reset=lambda: None))


def long_journal(folder: Path, days: int) -> None:
    new, old = Job(folder / "new"), Job(folder / "old")
    dataflow = load_dataflow(old.define(JOB))
    for number in range(days):
        dates = dataflow.dates(datetime.now(UTC), deliver(old, number))
        report = run_all(start_run(dataflow, LocalStore(old.book), f"day{number}", dates, Options(), old.book))
        assert report.status == "Completed", report.message
    history = [RCF, "history", "T000012345", "--local", old.book]
    race(
        f"{ROWS_A_DAY:,} trades a day, of which {AMENDED_A_DAY} amend the day before's",
        next_day(new, 0),
        next_day(old, days),
        Contender("rcf history, for one trade", history),
        runs=7,
    )


def deliver(job: Job, number: int) -> date:
    day, start = FIRST_DAY + timedelta(number), number * (ROWS_A_DAY - AMENDED_A_DAY)
    traded = pl.when(pl.int_range(pl.len()) < AMENDED_A_DAY).then(day - timedelta(1)).otherwise(day).cast(pl.String)
    (job.book / "drive/trades.csv").unlink(missing_ok=True)
    job.put(trade_rows(ROWS_A_DAY, start=start).with_columns(TradeDate=traded, SettleDate=pl.lit(str(day))))
    return day


def next_day(job: Job, number: int) -> Contender:
    """Each time from the same book and journal."""
    kept, day = job.folder / "kept", deliver(job, number)
    shutil.copytree(job.book, kept, ignore=shutil.ignore_patterns("runs", "tables"))

    def reset() -> None:
        for entries in job.book.glob("journal/*/entries"):
            shutil.rmtree(entries)
        shutil.copytree(kept, job.book, dirs_exist_ok=True)

    command = [RCF, "run", job.define(JOB), "--local", job.book, "--run-date", str(day)]
    return Contender(f"Day {number + 1}", command, reset=reset)
