from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from harness import find_instruments, find_portfolios, load_trades, pipeline, read, trades

from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.start import resume_run


def test_what_one_writes_another_reads_as_it_now_is(open_store):
    writer, reader = open_store(), open_store()
    assert reader.read("a/b.json") is None
    for content in (b"one", b"two", b""):
        writer.write("a/b.json", content)
        assert reader.read("a/b.json") == reader.read("a/b.json") == writer.read("a/b.json") == content
    reader.remove("a/b.json")
    with pytest.raises(FileNotFoundError):
        writer.fetch("a/b.json")


def test_a_table_can_be_read_after_its_store_has_gone(open_store):
    open_store().write_frame("t.parquet", pl.DataFrame({"a": [1, 2]}))
    assert open_store().scan("t.parquet").collect()["a"].to_list() == [1, 2]


def test_a_file_that_was_not_finished_is_not_stored(open_store):
    def write_half(store):
        with store.creating("a/half") as path:
            path.write_bytes(b"half")
            raise KeyError

    with pytest.raises(KeyError):
        write_half(store := open_store())
    assert store.keys("a") == []


def test_a_folder_is_not_confused_with_one_whose_name_begins_alike(open_store):
    store = open_store()
    for key in ("runs/a/1", "runs/a/x/2+é", "runs/ab/3", "runs/a.json"):
        store.write(key, b"")
    assert store.keys("runs/a") == ["runs/a/1", "runs/a/x/2+é"]
    assert store.folders("runs") == ["a", "ab"]
    assert abs(store.last_change("runs/a") - datetime.now(UTC)) < timedelta(hours=1)
    store.remove("runs/a")
    store.remove("runs/never")
    assert store.keys("runs") == ["runs/a.json", "runs/ab/3"]
    assert (store.folders("runs/a"), store.last_change("runs/a")) == ([], None)


def test_a_lock_has_one_holder_and_is_freed_by_an_error(open_store):
    def enter(key):
        with open_store().lock(key):
            return "entered"

    def fail_inside(pool, waiting):
        with open_store().lock("history/a.lock"):
            assert pool.submit(enter, "history/b.lock").result() == "entered"
            waiting.append(pool.submit(enter, "history/a.lock"))
            assert not wait(waiting, 1).done
            raise KeyError

    with ThreadPoolExecutor() as pool:
        with pytest.raises(KeyError):
            fail_inside(pool, waiting := [])
        assert waiting[0].result() == "entered"


def test_each_step_of_a_run_needs_only_the_store(workspace, open_store):
    workspace.store = open_store()
    workspace.put({"in.csv": trades(("T1", 5), ("T2", "five"))})
    started = workspace.start(pipeline(read(), find_portfolios(), find_instruments(), load_trades(), maxErrors=1))

    def resumed():
        return resume_run(RunFolder(open_store(), started.folder.key), started.environment.home, workspace.book)

    for step in started.steps:
        execute_step(run := resumed(), run.step(step.key))
    outcome = workspace.result_of(write_report(resumed()))
    assert (outcome.status, outcome.counts, list(outcome.failures)) == ("Completed", {"loaded": 1, "failed": 1}, [3])
    assert workspace.transactions == {"T1": 5}
