"""A step stores only the columns that it changed."""

import polars as pl
from harness import pipeline, processor, read, trades, write

from airflow_rcf.records.parts import read_part
from airflow_rcf.runtime.in_process import run_all

DOUBLE = processor("MapTransform", valueSources=[{"name": "Qty", "expression": "Qty * 2"}])
CHECK = processor("DQCheck", rules=[{"check": "LessThan", "field": "Qty", "value": "10"}])


def stored(workspace, *steps):
    """The columns in each step's own files."""
    workspace.put({"in.csv": trades(("T1", 1), ("T2", 7))})
    run_all(run := workspace.start(pipeline(read(), *steps)), fused=False)
    keys = {
        step.name: [key for key in run.store.keys(f"{run.folder}/steps/{step.key}") if "/flows/" in key]
        for step in run.steps
    }
    return run, {
        name: [column for key in own for column in run.store.scan(key).collect_schema()] for name, own in keys.items()
    }


def test_each_step_adds_only_its_changes_and_the_last_sees_them_all(workspace):
    _, columns = stored(workspace, DOUBLE, CHECK, write())
    assert (columns["MapTransform-1"], columns["DQCheck-1"]) == (["Qty"], ["rcf:state", "rcf:cause"])
    assert [(row["Ref"], row["Qty"]) for row in workspace.exported()] == [("T1", 2)]


def test_a_persisted_flow_needs_no_earlier_one(workspace):
    run, _ = stored(workspace, DOUBLE | {"outputMode": "Persist"})
    source, last = run.steps
    (part,) = run.folder.read_receipt(last.key).flows["default"].parts
    run.store.remove(f"{run.folder}/steps/{source.key}")
    assert read_part(run.store, part, None).select("Ref", pl.col("Qty").cast(int)).rows() == [("T1", 2), ("T2", 14)]


def test_columns_with_any_name_wait_on_disk_and_come_back(workspace, monkeypatch):
    monkeypatch.setattr("airflow_rcf.flows.spool._CELLS_IN_MEMORY", 1)
    workspace.run(pipeline(read(), write()), "*,^a$,self,^.*$\n1,x,same,p\n2,x,same,q\n")
    assert [list(row.values()) for row in workspace.exported()] == [["1", "x", "same", "p"], ["2", "x", "same", "q"]]
