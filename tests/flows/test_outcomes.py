import tempfile
from pathlib import Path

import pytest
from harness import (
    ISINS,
    Workspace,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    trades,
    trades_feed,
    write,
)
from hypothesis import given, settings
from hypothesis import strategies as st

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
def test_every_record_has_one_outcome_and_no_portfolio_is_set_in_part(file, middle, is_fused):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder), is_fused).seed()
        run = workspace.run(pipeline(read(), *middle, load_holdings()), positions(*file))
        assert run.report.counts["read"] == sum(run.counts.values()) == len(file)
        for code in OURS:
            possible = [row for row in file if row[2] == "1,2" or (row[0] in (code, "") and row[2] != "0")]
            is_whole = all(account == code and isin in ISINS and qty in "123456789" for account, isin, qty in possible)
            has_bad_zero = any(row[2] == "0" and (row[0] == "" or row[1] not in ISINS) for row in file)
            sums = {isin: sum(int(row[2]) for row in possible if row[1] == isin) for isin in ISINS} if is_whole else {}
            held = {isin: units for (owner, isin), units in workspace.holdings.items() if owner == code}
            whole = {isin: units for isin, units in sums.items() if units}
            assert held == whole or (not held and run.status == "Errored" and has_bad_zero)


@pytest.mark.parametrize(
    ("details", "status", "counts"),
    [
        ({"maxErrors": 2}, "Completed", {"loaded": 1, "failed": 2}),
        ({"maxErrors": 1}, "Errored", {"pending": 1, "failed": 2}),
        ({}, "Errored", {"loaded": 1, "failed": 2}),
    ],
)
def test_max_errors(workspace, details, status, counts):
    run = workspace.run(trades_feed(**details), trades(("A", 1), ("B", "x"), ("C", 1, "GROWTH", "XS1")))
    assert (run.status, run.counts, len(workspace.transactions)) == (status, counts, counts.get("loaded", 0))


def test_a_tasks_own_limit_stops_later_tasks_and_leaves_earlier_ones(workspace):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "B"}])
    tasks = [{"maxErrors": limit, "processors": [read(), check, write(f"/{limit}.json")]} for limit in (1, 0, 5)]
    run = workspace.run({"tasks": tasks}, csv("A,B", "1,", "1,2"))
    assert run.counts == {"loaded": 1, "failed": 2, "pending": 1}
    assert [path.name for path in workspace.drive.glob("*.json")] == ["1.json"]
