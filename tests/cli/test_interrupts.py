"""A run that is interrupted or killed, and a store with a damaged file."""

import json
import subprocess
import sys

import pytest
from harness import trades, trades_feed

_SIGNALLED = """
import os, signal, sys, threading, time
import duckdb
from airflow_rcf.books.local.book import LocalBook
from airflow_rcf.cli import main

write = LocalBook.upsert_transactions

def signalled(*arguments, **more):
    yield from write(*arguments, **more)
    connection = duckdb.connect(config=dict(threads=1))  # a worker thread might outlast the interrupt
    threading.Timer(0.3, os.kill, (os.getpid(), signal.{signal})).start()
    {waiting}

signal.signal(signal.SIGINT, signal.default_int_handler)
LocalBook.upsert_transactions = signalled
sys.exit(main())
"""
IN_PYTHON, IN_A_QUERY = "time.sleep(60)", "connection.execute('SELECT sum(hash(range)) FROM range(100000000000)')"


def signalled_after_the_commit(workspace, signal, waiting=IN_PYTHON):
    workspace.run(trades_feed(), trades(("T1", 1)), run_date="2026-03-01")
    workspace.put({"in.csv": trades(("T2", 2), ("T3", 3))})
    code = _SIGNALLED.format(signal=signal, waiting=waiting)
    arguments = ["run", workspace.define(trades_feed()), "--local", workspace.book, "--run-date", "2026-03-02"]
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("signal", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("waiting", [IN_PYTHON, IN_A_QUERY], ids=["in Python", "in a query"])
def test_an_interrupted_write_is_named(workspace, rcf, signal, waiting):
    done = signalled_after_the_commit(workspace, signal, waiting)
    assert (done.returncode, done.stderr) == (130, "")
    assert "The run was interrupted. The run was writing transactions (2 new)" in done.stdout
    assert "2026-03-02, file date 2026-03-03: Errored" in rcf("report", "--local", workspace.book).out


def test_the_report_of_a_killed_run_is_not_the_previous_days(workspace, rcf, tmp_path):
    assert signalled_after_the_commit(workspace, "SIGKILL").returncode == -9
    report = ("report", "--local", workspace.book)
    shown = rcf(*report)
    assert (shown.status, "Completed" in shown.out) == (1, False)
    assert "for 2026-03-02, did not finish" in shown.out
    assert "was writing transactions (2 new)" in shown.out
    killed = json.loads(rcf(*report, "--json").out)
    assert killed["status"] == "Unfinished"
    rcf(*report, "--html", tmp_path / "page.html")
    assert "did not finish" in (tmp_path / "page.html").read_text()
    workspace.run(trades_feed(), trades(("T4", 4)), run_date="2026-03-03")
    assert "The run wrote transactions (2 new)." in rcf(*report, killed["folder"]).out


def damage(workspace, folder, ending):
    key = next(key for key in workspace.store.keys(folder) if key.endswith(ending))
    workspace.store.write(key, workspace.store.read(key)[:40])
    return key


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("report.json", ["report"]),
        ("receipt.json", ["report"]),
        ("receipt.json", ["trace", "T1"]),
        ("problems.parquet", ["report"]),
        ("failed.parquet", ["failed"]),
        ("start.json", ["trace", "T1"]),
        ("start.json", ["undo", "--reason", "Wrong file"]),
    ],
)
def test_a_damaged_file_of_a_run_is_named_and_stops_no_other_run(workspace, rcf, file, command):
    key = damage(workspace, workspace.run(trades_feed(), trades(("T1", 1))).report.folder, file)
    refused = rcf(*command, "--local", workspace.book)
    assert (refused.status, f"{key} is damaged" in refused.err) == (2, True)
    workspace.run(trades_feed(), trades(("T1", 2)), run_date="2026-03-03")
    assert rcf(*command, "--local", workspace.book).status == 0


def test_a_damaged_entry_of_the_index_never_makes_undo_choose_an_older_run(workspace, rcf):
    workspace.run(trades_feed(), trades(("T1", 1)))
    latest = workspace.run(trades_feed(), trades(("T2", 2)), run_date="2026-03-03").report.folder
    key = damage(workspace, "index", f".{latest.rpartition('/')[2]}.json")
    undo = ("undo", "--reason", "Wrong file", "--local", workspace.book)
    assert (key in rcf(*undo).err, workspace.transactions) == (True, {"T1": 1, "T2": 2})
    assert (rcf(*undo, latest).status, workspace.transactions) == (0, {"T1": 1})


def test_a_damaged_journal_is_named_by_every_command_that_needs_it(workspace, rcf):
    workspace.run(trades_feed(), trades(("T1", 1)))
    key = damage(workspace, "journal", ".jsonl")
    for command in (["history", "T1"], ["undo", "--reason", "Wrong file"], ["run", workspace.define(trades_feed())]):
        done = rcf(*command, "--local", workspace.book)
        assert (done.status > 0, f"{key} is damaged" in done.out + done.err) == (True, True)
