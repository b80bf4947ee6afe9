from decimal import Decimal

import polars as pl
import pytest
from harness import (
    APPLE,
    BP,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    tolerant_holdings,
    write,
)

BOOKING = (find_portfolios(), find_instruments(), load_holdings())


def through(workspace, step, text, **config):
    run = workspace.run(pipeline(read(**config), step, write()), text)
    return run, workspace.exported()


def with_pandas(frame, factor):
    frame = frame[frame["A"] != "skip"].assign(Scaled=lambda rows: rows["B"].astype(float) * float(factor))
    return frame.assign(_Error=frame["A"].where(frame["A"] == "bad")).drop(columns="B")


def with_polars(frame: pl.DataFrame):
    return pl.concat([frame, frame.head(1)]).with_columns(pl.col("Account").str.to_uppercase())


def losing_track(frame):
    return frame[["A"]]


def test_a_python_step_keeps_the_accounting(workspace):
    step = processor("Python", function=f"{__name__}:with_pandas", parameters={"factor": 0.5})
    run, rows = through(workspace, step, csv("A,B", "007,0.2", "skip,1", "bad,1"))
    assert (run.counts, run.failures) == ({"loaded": 1, "skipped": 1, "failed": 1}, {4: "bad"})
    assert rows == [{"A": "007", "Scaled": Decimal("0.1")}]
    run = workspace.run(pipeline(read(), processor("Python", function=f"{__name__}:losing_track"), write()))
    assert (run.counts, "_Record" in run.messages) == ({"pending": 3}, True)


def test_a_row_that_a_python_step_returns_twice_is_two_legs(workspace):
    step = processor("Python", function=f"{__name__}:with_polars")
    feed = tolerant_holdings(step, aggregateDuplicatesByInstrument=True)
    run = workspace.run(feed, positions(("growth", APPLE, 1)))
    assert (run.counts, workspace.holdings) == ({"loaded": 1}, {("GROWTH", APPLE): 2})


def with_accounts(frame):
    return frame.assign(Account=frame["Account"].replace("OLD", "GROWTH").ffill())


def with_whole_numbers(frame):
    return frame.assign(Qty=frame["Qty"].map(int))


def with_a_note(frame):
    CALLS.append(len(frame))
    return frame.assign(Note="seen")


CALLS = []


@pytest.mark.parametrize(
    ("function", "config", "accounts", "loaded"),
    [
        ("with_whole_numbers", {}, ("GROWTH", "GROWTH"), {"INCOME"}),
        ("with_whole_numbers", {}, ("GROWTH", "OTHER"), {"GROWTH", "INCOME"}),
        ("with_whole_numbers", {"perBatch": True}, ("GROWTH", "GROWTH"), set()),
        ("with_whole_numbers", {"perBatch": True, "fields": ["Qty"]}, ("GROWTH", "GROWTH"), {"INCOME"}),
        ("with_accounts", {}, ("OLD", "OLD"), set()),
        ("with_accounts", {}, ("GROWTH", ""), set()),
    ],
)
def test_a_rejected_row_keeps_only_the_fields_that_a_python_step_leaves_alone(
    workspace, function, config, accounts, loaded
):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    definition = pipeline(read(), check, processor("Python", function=f"{__name__}:{function}", **config), *BOOKING)
    workspace.run(definition, positions((accounts[0], APPLE, 1), ("INCOME", APPLE, 2), (accounts[1], BP, "")))
    assert {code for code, _ in workspace.holdings} == loaded


def test_a_python_step_is_called_once_with_only_the_live_rows(workspace):
    CALLS.clear()
    steps = processor("Filter", keepWhen="Qty neq 0"), processor("Python", function=f"{__name__}:with_a_note")
    rows = positions(("GROWTH", APPLE, 0), ("GROWTH", BP, "x"), ("INCOME", APPLE, 2))
    workspace.run(pipeline(read(), *steps, *BOOKING), rows)
    assert CALLS == [1]


def test_a_portfolio_of_filtered_zeroes_is_emptied_behind_a_python_step(workspace):
    steps = [processor("Filter", keepWhen="Qty neq 0"), processor("Python", function=f"{__name__}:with_whole_numbers")]
    for units in (1, 0):
        workspace.run(pipeline(read(), *steps, *BOOKING), positions(("GROWTH", APPLE, units), ("INCOME", APPLE, 2)))
    assert workspace.holdings == {("INCOME", APPLE): 2}


def test_all_is_held_back_if_a_rejected_row_would_have_changed_anothers_account(workspace):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    definition = pipeline(read(), check, processor("Python", function=f"{__name__}:with_accounts"), *BOOKING)
    run = workspace.run(definition, positions(("GROWTH", APPLE, 1), ("INCOME", APPLE, ""), ("", BP, 5)))
    assert (run.status, workspace.holdings) == ("Errored", {})
