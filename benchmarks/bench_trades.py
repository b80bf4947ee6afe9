"""The trades job beside the same job in pandas, Polars, DuckDB and dlt."""

from pathlib import Path

import duckdb

from benchmarks.race import RCF, Contender, race, script
from benchmarks.trades import JOB, Job


def peers(job: Job) -> list[Contender]:
    def dlt_totals(stdout: str) -> tuple:
        with duckdb.connect(job.book / "book.duckdb") as book:
            return book.sql("SELECT count(*), sum(amount), count(DISTINCT isin) FROM loaded.trades").fetchall()[0]

    totals = {"pandas": job.totals, "Polars": job.totals, "DuckDB": job.totals, "dlt": dlt_totals}
    return [Contender(name, script("peer_trades", name.lower(), job.book), totals[name], job.reset) for name in totals]


def run(folder: Path, quick: bool) -> None:
    for count in (1000,) if quick else (1000, 1_000_000, 5_000_000):
        job = Job(folder / "job").fill(count)
        race(
            f"The trades job, {count:,} rows",
            job.rcf(),
            job.operators(),
            *peers(job),
            runs=1 if quick else 3,
        )
    race("Starting", Contender("rcf --help", [RCF, "--help"]), Contender("rcf check", [RCF, "check", job.define(JOB)]))
    if not quick:
        sizes = (Job(folder / str(count)).fill(count).rcf(f"{count:,} rows") for count in (1_000_000, 10_000_000))
        race("Ten times the rows", *(Contender(one.label, one.command, reset=one.reset) for one in sizes), runs=1)
