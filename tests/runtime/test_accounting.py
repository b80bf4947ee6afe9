import tempfile
from pathlib import Path

import pytest
from harness import (
    APPLE,
    BP,
    ISINS,
    Desk,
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
    write,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.reporting.report import write_report
from airflow_rcf.runtime.persisted_flows import read_flow
from airflow_rcf.settings.errors import Stop

OURS = ("GROWTH", "INCOME")
rows = st.tuples(
    st.sampled_from([*OURS * 6, "THEIRS", "THEIRS", ""]),
    st.sampled_from([*ISINS * 4, "XS0000000000"]),
    st.sampled_from([*"123456789" * 2, "0", "500", "x", "1,2"]),
)
MIDDLE = [
    processor("DQCheck", failMode="Flag", rules=[{"check": "LessThan", "field": "Qty", "value": 100}]),
    processor("Filter", rules=[{"when": "Qty eq '0'"}]),
    find_portfolios(),
    find_instruments(),
    processor("Aggregate", keyFields=["Account", "Isin"], sumFields=["Qty"]),
]


@settings(max_examples=40)
@given(st.lists(rows, max_size=10), st.permutations(MIDDLE), st.booleans())
def test_every_record_has_one_outcome_and_no_portfolio_is_set_in_part(file, middle, fused):
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder)).seed()
        run = desk.run(pipeline(read(), *middle, load_holdings()), positions(*file), fused=fused)
        assert run.report.counts["read"] == sum(run.counts.values()) == len(file)
        for code in OURS:
            possible = [row for row in file if row[2] == "1,2" or (row[0] in (code, "") and row[2] != "0")]
            is_whole = all(account == code and isin in ISINS and qty in "123456789" for account, isin, qty in possible)
            has_bad_zero = any(row[2] == "0" and (row[0] == "" or row[1] not in ISINS) for row in file)
            sums = {isin: sum(int(row[2]) for row in possible if row[1] == isin) for isin in ISINS} if is_whole else {}
            held = {isin: units for (owner, isin), units in desk.held.items() if owner == code}
            whole = {isin: units for isin, units in sums.items() if units}
            assert held == whole or (not held and run.status == "Errored" and has_bad_zero)


def feed(**details):
    return pipeline(read(), find_portfolios(), find_instruments(), load_trades(), **details)


@pytest.mark.parametrize(
    ("details", "status", "counts"),
    [
        ({"maxErrors": 2}, "Completed", {"loaded": 1, "failed": 2}),
        ({"maxErrors": 1}, "Errored", {"pending": 1, "failed": 2}),
        ({}, "Errored", {"loaded": 1, "failed": 2}),
    ],
)
def test_max_errors(desk, details, status, counts):
    run = desk.run(feed(**details), trades(("A", 1), ("B", "x"), ("C", 1, "GROWTH", "XS1")))
    assert (run.status, run.counts, len(desk.traded)) == (status, counts, counts.get("loaded", 0))


def test_a_tasks_own_limit_stops_later_tasks_and_leaves_earlier_ones(desk):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "B"}])
    tasks = [{"maxErrors": limit, "processors": [read(), check, write(f"/{limit}.json")]} for limit in (1, 0, 5)]
    run = desk.run({"tasks": tasks}, csv("A,B", "1,", "1,2"))
    assert run.counts == {"loaded": 1, "failed": 2, "pending": 1}
    assert [path.name for path in desk.drive.glob("*.json")] == ["1.json"]


def test_a_stop_in_the_middle_of_a_chain_is_put_down_to_its_own_step(desk):
    reject = processor("DQCheck", failMode="Reject", rules=[{"check": "Required", "field": "Qty"}])
    run = desk.run(
        pipeline(read(), find_portfolios(), reject, find_instruments(), load_trades()), trades(("A", 1), ("B", ""))
    )
    assert [step.state for step in run.report.steps] == ["finished", "finished", "stopped", "not run", "not run"]
    assert run.counts == {"failed": 1, "pending": 1}


def test_a_step_that_is_run_again_counts_nothing_twice_and_makes_later_ones_stale(desk):
    desk.put({"in.csv": trades(("A", 1), ("B", 1, "GROWTH", "XS1"))})
    run = desk.start(feed(maxErrors=1))
    for step in (*run.steps, *run.steps[2:]):
        execute_step(run, step)
    assert desk.outcome(write_report(run)).counts == {"loaded": 1, "failed": 1}
    execute_step(run, run.steps[1])
    assert write_report(run).status == "Errored"
    with pytest.raises(Stop, match="InstrumentResolver-1, which has not finished"):
        execute_step(run, run.steps[3])


def test_many_batches_give_what_one_does(desk, monkeypatch):
    for name, size in (
        ("formats.csv.BLOCK_CHARACTERS", 50),
        ("records.flow._FEWEST_CELLS", 1),
        ("flows.staging._CELLS_IN_MEMORY", 200),
    ):
        monkeypatch.setattr(f"airflow_rcf.{name}", size)
    file = [(f"T{n % 25}", "x" if n == 7 else n % 25) for n in range(30)]
    assert desk.run(feed(maxErrors=1), trades(*file)).counts == {"loaded": 24, "skipped": 5, "failed": 1}
    assert desk.traded == {f"T{n}": n for n in range(25) if n != 7}


def test_a_persisted_flow_feeds_a_later_task_and_users_own_code(desk, monkeypatch):
    double = processor(
        "MapTransform", None, ["doubled"], "Persist", valueSources=[{"name": "Twice", "expression": "Qty * 2"}]
    )
    tasks = [
        {"name": "stage", "processors": [read(), double]},
        {"sourceTaskName": "stage", "sortKey": "Qty", "processors": [write()]},
    ]
    desk.run({"name": "feed", "tasks": tasks}, positions(("A", APPLE, 10), ("B", BP, 9)))
    assert [row["Twice"] for row in desk.exported()] == [18, 20]
    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(desk.book))
    assert list(read_flow("doubled", "feed")["Twice"]) == [20, 18]
    with pytest.raises(Stop, match="PersistAndContinue"):
        read_flow("Ingest-1", "feed")


def test_overrides_tune_a_run_and_cannot_point_it_elsewhere(desk):
    assert (
        desk.run(feed(), overrides={"ingest-1:allowNoFiles": "true", "Ingest-1:batchSize": "5"}).status == "Completed"
    )
    for key in ("Ingest-1:path", "Ingest-1:rootPath", "PortfolioResolver-1:scope"):
        with pytest.raises(Stop, match="cannot be set for a run"):
            desk.start(feed(), overrides={key: "other"})
