import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import SEED, csv, find_instruments, find_portfolios, load_trades, pipeline, read, trades, write

from airflow_rcf.cli import main

FEED = pipeline(read(), find_portfolios(), find_instruments(), load_trades())


@pytest.fixture
def rcf(capsys):
    def call(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return call


def test_a_run_from_seed_to_table_to_replay(workspace, rcf, tmp_path):
    assert rcf("book", "import", workspace.book, workspace.define(SEED, "seed.json"))[0] == 0
    workspace.put({"in.csv": trades(("A", "1.50"), ("B", "\x1b[2J"))})
    run = ("run", workspace.define(FEED), "--local", workspace.book)
    status, out, _ = rcf(*run, "--json")
    assert (status, json.loads(out)["counts"]["failed"], json.loads(out)["problems"][0]["line"]) == (1, 1, 3)
    assert "\x1b" not in rcf(*run)[1]
    (tmp_path / "mended.csv").write_text(rcf("failed", "--local", workspace.book)[1].replace(",\x1b[2J,", ",2,"))
    assert rcf(*run, "--replay", tmp_path / "mended.csv")[0] == 0
    heading, _, *rows = rcf("book", "export", workspace.book, "transactions")[1].splitlines()
    assert [row.split()[heading.split().index("units")] for row in rows] == ["1.5", "2"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "absent.json"),
        ("check", "."),
        ("book", "export", ".", "holdings"),
        ("book", "import", "b", "absent.json"),
    ],
)
def test_a_bad_call_gets_a_message(rcf, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, errors = rcf(*arguments)
    assert (status, out, len(errors.splitlines())) == (2, "", 1)


def test_a_local_run_starts_without_airflow_or_pandas(workspace):
    workspace.put({"in.csv": csv("A,B", "1,2")})
    arguments = ["run", str(workspace.define(pipeline(read(), write()))), "--local", str(workspace.book)]
    code = (
        f"import sys, airflow_rcf.cli as cli; cli.main({arguments}); print({{'airflow', 'pandas'}} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("set()\n")


def test_the_examples_check_cleanly(rcf):
    assert rcf("check", Path(__file__).parents[2] / "dags/dataflows")[::2] == (0, "")
