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


def test_a_lingering_file_does_not_make_a_moved_trade_look_like_a_block(workspace):
    workspace.run(FEED, {"monday.csv": trades(("T1", 5))}, run_date=MONDAY)
    run = workspace.run(FEED, {"tuesday.csv": trades(("T1", 5, "INCOME", APPLE))}, run_date=TUESDAY)
    assert funds(workspace) == {("GROWTH", "T1")}
    assert "idsUniqueIn" in run.report.message


def test_a_trade_moves_although_its_first_file_lingers(workspace):
    feed = tolerant_trades(source=FOLDER, idsUniqueIn="Dataflow")
    workspace.run(feed, {"monday.csv": trades(("T1", 5))}, run_date=MONDAY)
    moved = workspace.run(feed, {"tuesday.csv": trades(("T1", 5, "INCOME", APPLE))}, run_date=TUESDAY)
    assert funds(workspace) == {("INCOME", "T1")}
    later = workspace.run(feed, {"wednesday.csv": trades(("T2", 1))}, run_date=WEDNESDAY)
    assert funds(workspace) == {("INCOME", "T1"), ("GROWTH", "T2")}
    assert [(run.status, run.report.attention) for run in (moved, later)] == [("Completed", [])] * 2


def test_a_copy_of_an_old_file_does_not_hide_an_amendment_in_silence(workspace):
    workspace.run(FEED, {"monday.csv": (monday := trades(("T1", 5)))}, run_date=MONDAY)
    run = workspace.run(FEED, {"tuesday.csv": trades(("T1", 6), ("T2", 1)), "again.csv": monday}, run_date=TUESDAY)
    assert workspace.transactions == {"T1": 5, "T2": 1}
    (sentence,) = run.report.attention
    assert "/again.csv" in sentence
    assert "/tuesday.csv:2" in sentence


def test_a_copy_that_agrees_with_the_new_file_is_quiet(workspace):
    workspace.run(FEED, {"monday.csv": (monday := trades(("T1", 5)))}, run_date=MONDAY)
    run = workspace.run(FEED, {"tuesday.csv": trades(("T1", 5), ("T2", 1)), "again.csv": monday}, run_date=TUESDAY)
    assert (run.status, run.report.attention) == ("Completed", [])


def test_a_run_that_only_added_trades_can_be_undone(workspace):
    run = workspace.run(FEED, {"monday.csv": trades(("T1", 5))})
    undone = workspace.run(FEED, undo=run.report.folder, reason="Wrong file")
    assert (undone.status, workspace.transactions) == ("Completed", {})


def test_a_file_that_lingered_through_a_later_run_blocks_no_backfill(workspace):
    workspace.run(FEED, {"monday.csv": trades(("T1", 5))}, run_date=MONDAY)
    workspace.run(FEED, {"wednesday.csv": trades(("T2", 1))}, run_date=WEDNESDAY)
    run = workspace.run(FEED, {"tuesday.csv": trades(("T1", 6))}, run_date=TUESDAY)
    assert workspace.transactions == {"T1": 6, "T2": 1}
    assert (run.status, run.report.attention) == ("Completed", [])
