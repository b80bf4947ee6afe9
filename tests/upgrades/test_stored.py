"""This release opens what every earlier format version stored. `make.py` makes the fixtures of a new one."""

import gzip
import json
import tarfile

import duckdb
import polars as pl
import pytest
from books.test_faults import EVERYTHING, FILE
from harness import APPLE, BP, Workspace, positions, processor, tolerant_holdings
from upgrades.make import HERE, deliver, stored_keys, tables_of

from airflow_rcf.books.local import database
from airflow_rcf.cli import main
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.processors.map_transform import MapTransform
from airflow_rcf.reporting.failed_records import failed_csv
from airflow_rcf.reporting.report import read_report, write_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import FORMAT_VERSION
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import resume_run
from airflow_rcf.settings.errors import Stop

FINISHED, UNFINISHED = "runs/feed/finished", "runs/feed/unfinished"
HELD = {("GROWTH", APPLE): 7, ("INCOME", BP): 8}


@pytest.fixture(params=range(1, database.FORMAT_VERSION + 1))
def old_book(request, tmp_path):
    """A workspace, with the tables that its book `had` when it was stored."""
    workspace, name = Workspace(tmp_path), f"book-{request.param}"
    (workspace.book / database.FILE_NAME).write_bytes(gzip.decompress((HERE / f"{name}.duckdb.gz").read_bytes()))
    workspace.had = json.loads((HERE / f"{name}.json").read_text())
    return workspace


def unpack(version, workspace):
    with tarfile.open(HERE / f"store-{version}.tar.gz") as archive:
        archive.extractall(workspace.book, filter="data")
    workspace.definition = RunFolder(workspace.store, FINISHED).read_start().documents["feed.json"]
    return workspace


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old_store(request, workspace):
    """A workspace whose store has two runs of its `definition`. With format 1, its book is a new one."""
    return unpack(request.param, workspace)


@pytest.fixture(params=range(2, FORMAT_VERSION + 1))
def old_journal(request, tmp_path):
    """The same, for the formats that have a journal."""
    return unpack(request.param, Workspace(tmp_path))


def as_they_were(workspace):
    """A later release may export more columns."""
    tables = tables_of(workspace.book)
    return {name: [{key: row[key] for key in rows[0]} for row in tables[name]] for name, rows in workspace.had.items()}


def test_a_book_exports_every_table_as_it_did(old_book):
    assert as_they_were(old_book) == old_book.had


def test_a_book_is_written_to_and_knows_what_it_already_has(old_book):
    assert old_book.run(EVERYTHING, FILE).status == "Completed"
    assert as_they_were(old_book) == old_book.had


def test_a_book_from_a_later_release_is_refused(old_book):
    with duckdb.connect(old_book.book / database.FILE_NAME) as connection:
        connection.execute("UPDATE book_format SET version = 999")
    with pytest.raises(Stop, match=r"format 999.*Upgrade"):
        old_book.table("holdings")


def test_a_report_is_read_shown_and_worked_out_again(old_store, capsys):
    kept = old_store.result_of(read_report(RunFolder(old_store.store, FINISHED)))
    assert (kept.status, kept.counts, list(kept.failures)) == ("Completed", {"loaded": 3, "failed": 1}, [3])
    page = old_store.folder / "page.html"
    for command in (["report", FINISHED, "--html", str(page)], ["trace", "T2", FINISHED]):
        assert main([*command, "--local", str(old_store.book)]) == 0
    assert "twenty" in page.read_text()
    assert "twenty" in capsys.readouterr().out
    again = old_store.result_of(write_report(resume_run(RunFolder(old_store.store, FINISHED), old_store.folder)))
    assert (again.counts, again.problems) == (kept.counts, kept.problems)


def test_a_run_that_was_cut_short_is_finished_from_its_stored_flows(old_store):
    deliver(old_store, [("T9", 90)])
    run = resume_run(RunFolder(old_store.store, UNFINISHED), old_store.folder, old_store.book)
    assert run.start.graph == load_dataflow(old_store.define(old_store.definition)).graph
    for step in run.steps[2:]:
        execute_step(run, step)
    assert (write_report(run).status, old_store.transactions["T3"], old_store.holdings) == ("Completed", 30, HELD)


def test_a_failed_record_is_mended_and_replayed(old_store):
    mended = failed_csv(RunFolder(old_store.store, FINISHED)).decode("utf-8-sig").replace(",twenty,", ",20,")
    assert old_store.run(old_store.definition, replay=mended).counts == {"loaded": 4}
    assert (old_store.transactions, old_store.holdings) == ({"T1": 10, "T2": 20}, HELD)


def test_the_history_still_guards_against_an_old_date_and_an_old_file(old_store):
    deliver(old_store, [("T1", 1)])
    before = old_store.transactions, old_store.holdings
    messages = old_store.run(old_store.definition, run_date="2026-03-02").messages
    assert "superseded by the run for 2026-03-03" in messages
    assert "already loaded for 2026-03-03" in messages
    assert (old_store.transactions, old_store.holdings) == before


@pytest.mark.parametrize(("began", "dated"), [("2026-03-03", "2962-03-03"), ("2026-03-03", "2026-06-03")])
def test_a_format_1_run_that_was_dated_in_the_future_blocks_nothing(workspace, began, dated):
    """Not even once that date has passed."""
    store = unpack(1, workspace).store
    for key in store.keys("history"):
        content = store.read(key)
        if "/dates/" in key:
            content = began.encode() + content[10:]
        store.remove(key)
        store.write(key.replace("2026-03-03", dated), dated.encode() if "/files/" in key else content)
    deliver(workspace, [("T1", 1)])
    assert workspace.run(workspace.definition, run_date="2026-03-02").status == "Completed"
    assert (workspace.transactions, workspace.holdings) == ({"T1": 1}, HELD)


def test_a_format_1_run_cannot_be_undone_and_the_next_one_can(workspace, rcf):
    unpack(1, workspace)
    undo = ("undo", "--reason", "A test", "--local", workspace.book)
    assert rcf(*undo, FINISHED).status == 2
    deliver(workspace, [("T4", 40)])
    assert workspace.run(workspace.definition, run_date="2026-03-03").status == "Completed"
    assert (rcf(*undo).status, workspace.transactions, workspace.holdings) == (0, {}, {})


def test_the_journal_is_searched(old_journal, rcf):
    found = rcf("history", "T1", "--local", old_journal.book).out
    assert ("finished" in found, "in.csv:2" in found) == (True, True)


def test_a_run_is_undone_from_the_journal(old_journal, rcf):
    assert (old_journal.transactions, old_journal.holdings) == ({"T1": 10}, HELD)
    assert rcf("undo", FINISHED, "--reason", "A test", "--local", old_journal.book).status == 0
    assert (old_journal.transactions, old_journal.holdings) == ({}, {})


def test_the_index_finds_the_run_whose_held_price_is_approved(old_journal, rcf):
    assert rcf("approve", "prices", "--reason", "A test", "--local", old_journal.book).status == 0
    assert [quote["value"] for quote in old_journal.table("quotes")] == [10, 1000]


def test_a_run_from_a_later_release_is_refused(old_store):
    start = json.loads(old_store.store.read(key := f"{UNFINISHED}/start.json"))
    old_store.store.write(key, json.dumps(start | {"format": 999}).encode())
    with pytest.raises(Stop, match=r"format 999.*Upgrade"):
        resume_run(RunFolder(old_store.store, UNFINISHED), old_store.folder)


def test_a_store_does_not_name_the_folder_that_it_was_made_in(old_store):
    for path in map(old_store.store.fetch, stored_keys(old_store)):
        assert "rcf-fixture" not in str(
            pl.read_parquet(path).rows() if path.suffix == ".parquet" else path.read_bytes()
        )


def test_a_run_whose_flows_have_a_hidden_column_that_is_no_longer_used_is_finished(workspace, monkeypatch):
    """Format 1 could store `rcf:doubt:` beside a field."""
    workspace.put({"in.csv": positions(("GROWTH", APPLE, 7), ("INCOME", BP, 8))})
    run, apply = workspace.start(tolerant_holdings(processor("MapTransform"))), MapTransform.apply

    def as_it_was(step, records, ctx):
        records.frame = records.frame.with_columns(pl.lit("Qty is empty.").alias("rcf:doubt:Qty"))
        return apply(step, records, ctx)

    monkeypatch.setattr(MapTransform, "apply", as_it_was)
    for step in run.steps:
        execute_step(run, step)
    assert (write_report(run).status, workspace.holdings) == ("Completed", HELD)
