"""python tests/upgrades/make.py: makes the fixtures of any format version that has none. Old ones are never remade."""

import gzip
import json
import os
import sys
import tarfile
import tempfile
from datetime import date
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from books.test_faults import EVERYTHING, FILE
from harness import (
    APPLE,
    BP,
    Workspace,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    positions,
    processor,
    read,
    trades,
)

from airflow_rcf.books.local import database
from airflow_rcf.books.local.export import TABLES, export_table, json_lines
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.runs.start import FORMAT_VERSION, Options
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.settings.calendars import Dates

HERE = Path(__file__).parent
STORED = ("runs", "history", "journal", "index")
QUOTES = processor(
    "UpsertQuote", scope="Prices", instrumentIdType="Isin", instrumentIdSource="Isin", valueSource="Price"
)
PRICES = pipeline(read("/prices.csv"), QUOTES) | {"name": "prices"}


def tables_of(folder):
    """Numbers stay as they are written."""
    lines = {table: json_lines(export_table(folder, table)) for table in TABLES}
    return {table: [json.loads(line, parse_float=str) for line in each] for table, each in lines.items()}


def make_book(workspace, path):
    """With a row in every table, and beside it what they export."""
    assert workspace.run(EVERYTHING, FILE).status == "Completed"
    tables = tables_of(workspace.book)
    assert all(tables.values())
    path.write_bytes(gzip.compress((workspace.book / database.FILE_NAME).read_bytes(), mtime=0))
    path.with_name(path.name.replace(".duckdb.gz", ".json")).write_text(json.dumps(tables, indent=1) + "\n")


def deliver(workspace, trade_rows):
    """The positions file is the same each time, to its modification time."""
    workspace.put({"in.csv": trades(*trade_rows), "positions.csv": positions(("GROWTH", APPLE, 7), ("INCOME", BP, 8))})
    os.utime(workspace.drive / "positions.csv", (1_700_000_000,) * 2)


def stored_keys(workspace):
    return [key for folder in STORED for key in workspace.store.keys(folder)]


def make_store(workspace, path):
    """One run that finished with a failed record, and one that was cut short before its first sink.

    From format 2 on, another dataflow has a price that waits for approval, and the archive has the book too.
    """
    for day, price in (("2026-03-02", 10), ("2026-03-03", 1000)):
        priced = workspace.run(PRICES, {"prices.csv": csv("Isin,Price", (APPLE, price))}, run_date=day)
    assert priced.counts == {"pending": 1}
    resolvers = find_portfolios(), find_instruments()
    tasks = [
        {"name": "trades", "processors": [read(), *resolvers, load_trades()]},
        {"name": "positions", "processors": [read("/positions.csv"), *resolvers, load_holdings()]},
    ]
    dataflow = load_dataflow(workspace.define({"name": "feed", "details": {"maxErrors": 1, "tasks": tasks}}))
    dates = Dates(date(2026, 3, 3), date(2026, 3, 4))
    start = partial(start_run, dataflow, workspace.store, dates=dates, options=Options(), local=workspace.book)
    deliver(workspace, [("T1", 10), ("T2", "twenty")])
    finished = workspace.result_of(run_all(start("finished"), fused=False))
    assert finished.counts == {"loaded": 3, "failed": 1}
    deliver(workspace, [("T3", 30)])
    unfinished = start("unfinished")
    for step in unfinished.steps[:2]:
        execute_step(unfinished, step)
    with tarfile.open(path, "w:gz") as archive:
        for key in (*stored_keys(workspace), database.FILE_NAME):
            archive.add(
                workspace.book / key, key, filter=lambda one: one.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )


if __name__ == "__main__":
    wanted = {f"book-{database.FORMAT_VERSION}.duckdb.gz": make_book, f"store-{FORMAT_VERSION}.tar.gz": make_store}
    for name, make in wanted.items():
        if not (HERE / name).exists():
            with tempfile.TemporaryDirectory(prefix="rcf-fixture-") as folder:
                make(Workspace(Path(folder)).seed(), HERE / name)
            print(f"Made {name}.")
