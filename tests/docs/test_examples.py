"""The manual's examples work, and its links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from harness import csv, pipeline, processor, read, write

from airflow_rcf.cli import make_parser
from airflow_rcf.flows.processor import PROCESSORS
from airflow_rcf.runtime.cases import Case
from airflow_rcf.runtime.loading import load_dataflow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, pages=PAGES):
    fenced = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(text, id=f"{page.stem}-{at}")
        for page in pages
        for at, text in enumerate(fenced.findall(page.read_text()))
    ]


def texts(language, page):
    return [block.values[0] for block in blocks(language, [ROOT / "docs" / page])]


def shell(script, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_runs_from_top_to_bottom(tmp_path):
    script = "".join(texts("sh", "tutorial.md")) + "rcf book export book holdings --json > held"
    assert "Funds/GROWTH was held back" in shell(script, tmp_path)
    held = [json.loads(line) for line in (tmp_path / "held").read_text().splitlines()]
    assert sorted((row["effectiveAt"][:10], row["units"]) for row in held) == [
        ("2026-03-03", n) for n in (1200, 8000, 50000)
    ]


def test_the_record_capture_example_runs(tmp_path):
    (tmp_path / "dags").symlink_to(ROOT / "dags")
    assert "Balanced" in shell(texts("sh", "record-capture.md")[0], tmp_path)


@pytest.mark.parametrize("text", blocks("json"))
def test_json_examples_are_accepted(desk, text):
    """A fragment is given the least that it needs around it."""
    example, tasks = json.loads(text if text.startswith("{") else f"{{{text}}}"), pipeline(read(), write())["details"]
    if "fixedWidthRowSpecs" in example:
        example = read(parserType="FixedWidth", **example)
    for key, type in (("sourceType", "Ingest"), ("enrichmentSource", "Enrichment"), ("databaseType", "Query")):
        example = processor(type, **example) if key in example else example
    if "processorType" in example:
        assert PROCESSORS.find(example["processorType"]).of(example["config"])
    elif "input" in example:
        assert Case.of(example)
    elif "controlFilename" in example.get("details", {}):
        shutil.copytree(ROOT / "dags/dataflows/fund_administrator", desk.folder / "flows")
        assert load_dataflow(desk.define(example)).steps
    else:
        details = example.get("details", {})
        assert load_dataflow(
            desk.define(example | {"details": details if details.get("tasks") else details | tasks})
        ).steps


@pytest.mark.parametrize("text", blocks("sh"))
def test_commands_exist(text):
    for words in (shlex.split(line, comments=True) for line in text.splitlines() if line.startswith(("rcf ", "make "))):
        if words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        else:
            assert make_parser().parse_args(re.split(r" (?:>|\|\|) ", " ".join(words[1:]))[0].split())


def test_the_loader_file_is_the_one_that_the_examples_use():
    shipped = (ROOT / "dags/lusid_dataflows.py").read_text()
    for block in blocks("python"):
        assert "load_dataflows(" not in block.values[0] or shipped.split("  #")[0].rstrip(")") in block.values[0]


def test_the_python_step():
    exec(texts("python", "dataflows.md")[0], namespace := {})
    assert list(namespace["tidy_tickers"](pd.DataFrame({"Ticker": ["BP LN Equity"]}))["Ticker"]) == ["BP LN"]


def test_the_processor_of_ones_own(desk, monkeypatch):
    exec(texts("python", "design.md")[0], namespace := {"__name__": __name__})
    monkeypatch.setattr(PROCESSORS, "_all", [*PROCESSORS.all(), namespace["NoShorts"]])
    run = desk.run(pipeline(read(), processor("NoShorts", unitsField="Qty"), write()), csv("Id,Qty", "a,1", "b,-2"))
    assert run.failures == {3: "A short position of -2."}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
