"""A file with no date of its own is stamped only with the date that it came for."""

import pytest
from harness import (
    APPLE,
    BP,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
)
from rules.desk import assert_quiet, prices, prices_feed

from airflow_rcf.runtime.load import load_dataflow

STATEMENT = positions(("GROWTH", APPLE, 10))


def backfill(workspace, file, path, **settings):
    feed = pipeline(read(path, **settings), find_portfolios(), find_instruments(), load_holdings())
    return workspace.run(feed, {file: STATEMENT, "20260105.done": ""}, run_date="2026-01-05", is_backfill=True)


@pytest.mark.parametrize(
    ("file", "path", "settings"),
    [
        ("in.csv", "/in.csv", {}),
        ("in.csv", "/in.csv", {"rowIdentifierField": "FileDate"}),
        ("in.csv", "/in.csv", {"rowIdentifierField": "Id {{COBDATE:yyyyMMdd}}"}),
        ("in.csv", "/in.csv", {"nullValues": ["COBDATE:yyyyMMdd"]}),
        ("in.csv", "/in.csv", {"fileAvailabilityMarker": "{{COBDATE:yyyyMMdd}}.done"}),
        ("in.csv", "/in.csv", {"copyTo": {"type": "Drive", "path": "/kept/{{COBDATE:yyyyMMdd}}.csv"}}),
        ("by_rundate/in.csv", "/by_rundate/in.csv", {}),
        ("risk_profile_date.csv", "/risk_profile_date.csv", {}),
        ("2026/in.csv", "/{{COBDATE:yyyy}}/in.csv", {}),
    ],
)
def test_an_undated_file_is_refused(workspace, file, path, settings):
    run = backfill(workspace, file, path, **settings)
    assert (run.status, workspace.holdings) == ("Errored", {})
    assert "A backfill needs a date token" in run.messages


@pytest.mark.parametrize(
    ("file", "path", "settings"),
    [
        ("in_20260105.csv", "/in_{{COBDATE:yyyyMMdd}}.csv", {}),
        ("in_20260105.csv", "/in_{{ cobdate:yyyyMMdd }}.csv", {}),
        ("in_20260105.csv", "/in_COBDATE:yyyyMMdd.csv", {}),
        ("in_05Jan.csv", "/in_{{DATE:T-1:ddMMM}}.csv", {}),
        ("in_202601.csv", "/in_{{FILEDATE:yyyyMM}}.csv", {}),
        ("2026-01-05/in.csv", "in.csv", {"rootPath": "/{{COBDATE:yyyy-MM-dd}}"}),
    ],
)
def test_a_file_that_is_named_by_date_loads(workspace, file, path, settings):
    assert backfill(workspace, file, path, **settings).status == "Completed"
    assert workspace.holdings == {("GROWTH", APPLE): 10}


def query(sql, **settings):
    return processor("Query", databaseType="Luminesce", query=sql, **settings)


TOKEN = "{{COBDATE:yyyy-MM-dd}}"
API = {"path": "https://custodian.example/positions", "sourceType": "Api"}


@pytest.mark.parametrize(
    ("source", "is_dated"),
    [
        (query("SELECT * FROM positions WHERE day = @runDate"), True),
        (query("SELECT * FROM positions WHERE day = @day", staticParameters={"day": TOKEN}), True),
        (query("SELECT * FROM positions WHERE day = @day", staticParameters=[{"key": "@Day", "value": TOKEN}]), True),
        (query("SELECT run_date, '@runDate' FROM positions -- for @fileDate"), False),
        (query("SELECT * FROM positions", queryName=TOKEN, staticParameters={"unused": TOKEN}), False),
        (query("SELECT * FROM positions WHERE day = @runDate", staticParameters={"runDate": "2026-01-02"}), False),
        (read(**API, queryParams={"asOf": TOKEN}), True),
        (read(**API, body={"filter": [{"asOf": TOKEN}]}), True),
        (read(**API, queryParams={"sort": "file_date"}), False),
        (read("positions", sourceType="MongoDb", filter={"asOf": TOKEN}), True),
        (read("positions", sourceType="MongoDb", sort={"runDate": 1}), False),
        (read("holdings", sourceType="Lusid"), True),
        (read("holdings", sourceType="Lusid", effectiveAt="2026-01-02T00:00:00Z"), False),
        (read("/in.csv", columnNames=["Account", f"Price {TOKEN}"]), False),
        (read("/in_{{COBDATE:ddd}}.csv"), False),
        (read("/in.json", parserType="Json", recordPath=f"days.{TOKEN}"), True),
        (read("/in.xlsx", parserType="Excel", sheetName=TOKEN), True),
        (read("/in.xlsx", parserType="Excel", sheetName="By RunDate"), False),
    ],
)
def test_a_source_is_dated_only_by_what_chooses_its_records(workspace, source, is_dated):
    [step] = load_dataflow(workspace.define(pipeline(source))).steps
    assert step.processor.reads_by_date() == is_dated


def test_yesterdays_file_is_not_todays(workspace):
    feed = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
    workspace.run(feed, STATEMENT, run_date="2026-03-01")
    assert "already loaded for 2026-03-01" in workspace.run(feed).messages
    assert "backfill needs a date" in workspace.run(feed, positions(("GROWTH", BP, 5)), is_backfill=True).messages
    assert {row["effectiveAt"][:10] for row in workspace.table("holdings")} == {"2026-03-01"}
    assert workspace.run(feed).status == workspace.run(feed).status == "Completed"
    assert workspace.run(feed, run_date="2026-03-03", force=True).status == "Completed"


def test_yesterdays_prices_are_not_todays_but_may_linger_beside_them(desk):
    feed = prices_feed(effectiveAtSource="")
    desk.add(feed, 2, prices((1, 10), (1, 5, "B")))
    assert "already loaded for 2026-03-02" in desk.add(feed, 3).messages
    assert_quiet(desk.add(feed, 3, prices((1, 11))))
    assert (desk.priced(), desk.priced("B")) == ({2: 10, 3: 11}, {2: 5})
