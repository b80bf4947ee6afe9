"""Times jobs through both `rcf run` and the DAG's operators, and checks that the two leave the same behind."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import duckdb

from airflow_rcf.books.local.export import TABLES, export_table
from airflow_rcf.records.parts import read_part
from airflow_rcf.reporting.report import read_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.store.local import LocalStore
from benchmarks.race import measure
from benchmarks.trades import Job


def outcome(job: Job) -> tuple:
    """The counts, and checksums of the book, the exported files and the last step's records."""
    store = LocalStore(job.book)
    (folder,) = RunFolder.reported(store)
    report = read_report(folder)
    receipt = folder.read_receipt(report.steps[-1].key)
    parts = (read_part(store, part, None) for part in receipt.parts)
    with duckdb.connect(job.book / "book.duckdb") as book:
        trades = book.sql("SELECT sum(hash(transactions)) FROM transactions").fetchall()
    tables = [export_table(job.book, name) for name in TABLES if name != "transactions"]
    files = [hashlib.sha256(path.read_bytes()).digest() for path in sorted(job.book.glob("drive/out/*"))]
    rows = [frame.hash_rows().sum() for frame in (*parts, *tables) if frame.height]
    return report.counts, trades, files, sum(rows) % (1 << 64)


def through_both(title: str, jobs: Iterable[tuple[str, Job, list[dict]]]) -> None:
    """A row for each job, with its times against the first job's."""
    print(f"\n{title}\n\n| | `rcf run` | Against the first | Peak MB | Operators | Against the first | Peak MB |")
    print("|---" * 7 + "|")
    first = None
    for label, job, steps in jobs:
        both = (job.rcf(steps=steps), job.operators(steps=steps))
        timings = measure(label, [replace(one, result=lambda stdout, job=job: outcome(job)) for one in both], runs=1)
        first = first or timings
        cells = (
            f"{one.seconds:.2f} | {one.seconds / base.seconds:.1f}x | {one.megabytes:.0f}"
            for one, base in zip(timings, first, strict=True)
        )
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
