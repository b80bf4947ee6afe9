import pytest
from harness import (
    csv,
    find_instruments,
    find_portfolios,
    load_trades,
    pipeline,
    processor,
    read,
    trades,
    write,
)

BOOKING = (find_portfolios(), find_instruments(), load_trades())
LATEST = processor("Deduplication", keyFields=["Ref"], keep="Last")


def test_a_correction_may_move_a_trade_to_another_account(workspace):
    run = workspace.run(pipeline(read(), LATEST, *BOOKING), trades(("A", 1), ("A", 2, "INCOME")))
    assert (run.status, [row["code"] for row in workspace.table("transactions")]) == ("Completed", ["INCOME"])


@pytest.mark.parametrize("account", ["GROWTH", "GR0WTH", ""])
def test_no_version_loads_if_a_later_one_is_rejected(workspace, account):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    run = workspace.run(pipeline(read(), check, LATEST, *BOOKING), trades(("A", 1), ("A", "", account)))
    assert (run.counts["pending"], workspace.transactions) == (1, {})


def through(workspace, step, text, **config):
    run = workspace.run(pipeline(read(**config), step, write()), text)
    return run, workspace.exported()


@pytest.mark.parametrize("versions", [("9", "10", "2"), ("2-Feb-2026", "1-Mar-2026", "3-Jan-2026"), ("v9", "v10", "a")])
def test_deduplication_ranks_numbers_and_dates_as_such(workspace, versions):
    step = processor("Deduplication", keyFields=["K"], orderBy="V", keep="Last")
    run, rows = through(workspace, step, csv("K,V", *(("k", version) for version in versions), ",x", ",x"))
    assert [row["V"] for row in rows] == [versions[1], "x", "x"]
    assert run.counts == {"loaded": 3, "skipped": 2}


def test_deduplication_does_not_choose_when_a_version_is_rejected(workspace):
    steps = [
        processor("DQCheck", rules=[{"check": "Required", "field": "V"}]),
        processor("Deduplication", keyFields=["K"]),
    ]
    assert workspace.run(pipeline(read(), *steps, write()), csv("K,V", "a,1", "a,", "b,1")).counts == {
        "loaded": 1,
        "failed": 1,
        "pending": 1,
    }


def test_a_row_that_may_be_in_any_group_holds_all_and_says_so(workspace):
    definition = pipeline(read(), processor("Deduplication", keyFields=["K"]), write(), maxErrors=1)
    run = workspace.run(definition, csv("K,V", "a,1", "b,2,3"))
    assert (run.status, run.counts) == ("Errored", {"failed": 1, "pending": 1})
