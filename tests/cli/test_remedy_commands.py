"""rcf approve, rcf undo and rcf history."""

import json
import shlex

import pytest
from harness import APPLE, BP, trades, trades_feed

WHY = ("--reason", "Checked with the custodian")


@pytest.fixture
def rcf(rcf, workspace, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ann")
    return lambda *arguments: rcf(*arguments, "--local", workspace.book)


@pytest.fixture
def two_days(workspace):
    """Their reports."""
    first = workspace.run(trades_feed(), trades(("T1", 1)), run_date="2026-03-02")
    return first.report, workspace.run(trades_feed(), trades(("T1", 6), ("T2", 2)), run_date="2026-03-03").report


def test_the_command_that_a_held_run_prints_approves_it(workspace, held_run, rcf):
    command = rcf("report").out.partition("To apply the held changes: rcf ")[2].partition("\n")[0]
    assert rcf(*shlex.split(command)).status == 0
    assert workspace.holdings == held_run.after


def test_an_approval_says_what_it_approved_by_whom_and_why(held_run, rcf):
    report = json.loads(rcf("approve", *WHY, "--json").out)
    said = [report[key] for key in ("status", "kind", "about", "user", "reason", "runDate")]
    assert said == ["Completed", "approval", held_run.report.folder, "ann", WHY[1], "2026-03-02"]
    assert report["plan"]["holdings"]["removed"] == 2
    assert f"Approval of {held_run.report.folder}, by ann. Reason: {WHY[1]}" in rcf("report").out


def test_portfolios_are_approved_one_after_the_other_and_then_nothing_is_left(workspace, held_run, rcf):
    assert rcf("approve", *WHY, "--portfolio", "Fund/GROWTH").status == 0
    assert workspace.holdings == {("GROWTH", APPLE): 5, ("INCOME", APPLE): 1, ("INCOME", BP): 1}
    assert rcf("approve", *WHY, "--portfolio", "Fund/INCOME").status == 0
    again = rcf("approve", *WHY)
    assert (again.status, again.out, workspace.holdings) == (2, "", held_run.after)


@pytest.mark.parametrize("command", ["approve", "undo"])
def test_a_reason_is_needed(workspace, held_run, rcf, command, capfd):
    blank = rcf(command, "--reason", " ")
    assert (blank.status, "reason" in blank.err) == (2, True)
    with pytest.raises(SystemExit, match="2"):
        rcf(command)
    assert "--reason" in capfd.readouterr().err
    assert workspace.holdings == held_run.before


def test_undo_passes_over_dry_runs_and_refused_remedies(workspace, two_days, rcf):
    workspace.run(trades_feed(), trades(("T9", 9)), is_dry=True)
    assert rcf("approve", *WHY).status == 2
    dry = rcf("undo", *WHY, "--dry-run")
    assert (dry.status, "T2" in dry.out, workspace.transactions) == (0, True, {"T1": 6, "T2": 2})
    assert (rcf("undo", *WHY).status, workspace.transactions) == (0, {"T1": 1})


def test_an_undo_is_undone_only_by_name(workspace, two_days, rcf):
    undo = json.loads(rcf("undo", *WHY, "--json").out)["folder"]
    for repeated in (rcf("undo", *WHY), rcf("undo", "feed", *WHY)):
        assert (repeated.status, undo in repeated.err, workspace.transactions) == (2, True, {"T1": 1})
    assert (rcf("undo", undo, *WHY).status, workspace.transactions) == (0, {"T1": 6, "T2": 2})


def test_with_several_dataflows_the_run_must_be_named(workspace, two_days, rcf):
    workspace.run(trades_feed() | {"name": "other"}, trades(("X1", 3)))
    refused = rcf("undo", *WHY)
    assert (refused.status, '"feed", "other"' in refused.err) == (2, True)
    assert (rcf("undo", "feed", *WHY).status, workspace.transactions) == (0, {"T1": 1, "X1": 3})


def test_a_remedy_needs_no_definition_file(workspace, two_days, rcf):
    (workspace.folder / "flows/feed.json").unlink()
    assert (rcf("undo", *WHY).status, workspace.transactions) == (0, {"T1": 1})


def test_history_lists_changes_oldest_first_and_makes_no_run(workspace, two_days, rcf):
    rcf("undo", "--reason", "Wrong \x1b[2J\nfile")
    runs = workspace.store.folders("runs/feed")
    booked, undone = rcf("history", "T2").out.splitlines()
    assert ("in.csv:3" in booked, "ann" in undone, "Wrong \\x1b[2J file" in undone) == (True, True, True)
    assert len(json.loads(rcf("history", "T1", "--json").out)) == 3
    assert json.loads(rcf("history", "T404", "--json").out) == []
    assert workspace.store.folders("runs/feed") == runs


def test_a_forced_run_says_so(workspace, rcf):
    workspace.put({"in.csv": trades(("T1", 1))})
    out = rcf("run", workspace.define(trades_feed()), "--force", "--reason", "Late file").out
    assert "Forced run, by ann. Reason: Late file" in out
    assert "What changed:\n  Transactions: 1 new.\n  new transaction Fund/GROWTH T1" in out


def test_failed_and_trace_look_past_a_remedy(workspace, rcf):
    workspace.run(trades_feed(), trades(("T1", 1), ("T2", "two")))
    assert rcf("undo", *WHY).status == 0
    assert (",two," in rcf("failed").out, rcf("trace", "T2").status) == (True, 0)


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_a_run_date_in_the_future_is_a_bad_call(workspace, rcf, force):
    workspace.put({"in.csv": trades(("T1", 1))})
    refused = rcf("run", workspace.define(trades_feed()), "--run-date", "2972-03-10", *force)
    assert (refused.status, "later than tomorrow" in refused.err) == (2, True)
    assert (workspace.transactions, workspace.store.keys("runs")) == ({}, [])
