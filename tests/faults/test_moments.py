"""Faults at moments too short for the random ones to be sure of finding."""

import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from fake_tenant import Fault, instruments
from fake_tenant.portfolios import plant
from harness import APPLE, SEED, find_portfolios, load_holdings, pipeline, positions, processor, read, write

from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.settings.errors import Transient


def test_a_set_that_could_not_be_undone_at_once_is_undone_by_the_retry(workspace, tenant):
    plant(tenant, SEED)
    instruments.add(tenant, "Out of the portfolio's scopes", {"Isin": "XS1"}, scope="other")
    workspace.put({"in.csv": positions(("GROWTH", APPLE, 1), ("GROWTH", "XS1", 2))})
    sink = load_holdings(
        instrumentIdentifierType="Isin", instrumentIdentifierSource="Isin", instrumentScope=["default", "other"]
    )
    source = read(str(workspace.drive / "in.csv"), sourceType="Local")
    run = workspace.start(pipeline(source, find_portfolios(), sink), is_local=False)
    for step in run.steps[:-1]:
        execute_step(run, step)
    tenant.faults.append(Fault("DELETE .*/holdings", times=6))
    with pytest.raises(Transient):
        execute_step(run, run.steps[-1])
    execute_step(run, run.steps[-1])
    assert tenant.portfolios["Fund", "GROWTH"].adjustments == {}


def test_a_move_that_dies_after_deleting_its_sources_is_finished_by_the_retry(workspace, monkeypatch):
    workspace.put({"from/a.csv": "a"})
    source, destination = ({"type": "Drive", "path": path} for path in ("/from/*", "/to/"))
    run = workspace.start(
        pipeline(processor("Transfer", source=source, destination=destination, deleteAfterTransfer=True))
    )
    with monkeypatch.context() as patch:
        patch.setattr(Attempt, "finish", sys.exit)
        with pytest.raises(SystemExit):
            execute_step(run, run.steps[0])
    assert ["/to/a.csv" in line for line in execute_step(run, run.steps[0]).written] == [True]
    assert [path.relative_to(workspace.drive).as_posix() for path in workspace.drive.rglob("*.csv")] == ["to/a.csv"]


def test_a_full_disk_is_named_without_a_traceback(workspace):
    workspace.put({"in.csv": positions(("GROWTH", APPLE, 1))})
    command = [
        Path(sys.executable).with_name("rcf"),
        "run",
        workspace.define(pipeline(read(), write())),
        "--local",
        workspace.book,
    ]
    fill = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1200, 1200))
    ran = subprocess.run(command, preexec_fn=fill, capture_output=True, text=True)
    assert ran.returncode != 0
    assert "File too large" in ran.stdout + ran.stderr
    assert "Traceback" not in ran.stdout + ran.stderr


def test_a_write_that_is_torn_leaves_a_book_that_opens(workspace):
    """The limit falls inside the file's first block, which DuckDB rewrites in place."""
    script = (
        "import pathlib, resource, sys; from airflow_rcf.books.local.database import session\n"
        "with session(pathlib.Path(sys.argv[1])) as book:\n"
        "    book.run('DELETE FROM portfolios')\n"
        "    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    )
    ran = subprocess.run([sys.executable, "-c", script, workspace.book], capture_output=True)
    assert len(workspace.table("portfolios")) == (2 if ran.returncode else 0)
