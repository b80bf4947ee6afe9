"""Faults that the simulated year found, each in the fewest files that show it."""

from harness import APPLE, read, tolerant_trades, trades

MONDAY, TUESDAY, WEDNESDAY = "2026-03-02", "2026-03-03", "2026-03-04"
FOLDER = read("/*.csv")
FEED = tolerant_trades(source=FOLDER)


def funds(workspace):
    return {(row["code"], row["transactionId"]) for row in workspace.table("transactions")}


def test_a_backfilled_file_that_lingers_does_not_undo_a_later_date(workspace):
    workspace.run(FEED, {"tuesday.csv": trades(("T1", 6))}, run_date=TUESDAY)
    workspace.run(FEED, {"monday.csv": trades(("T1", 5))}, run_date=MONDAY)
    run = workspace.run(FEED, {"wednesday.csv": trades(("T2", 1))}, run_date=WEDNESDAY)
    assert workspace.transactions == {"T1": 6, "T2": 1}
    assert (run.status, run.report.attention) == ("Completed", [])
