"""Replaying mended records."""

import shutil
from pathlib import Path

import pytest
from harness import (
    APPLE,
    BP,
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

from airflow_rcf.cli import main
from airflow_rcf.settings.errors import Stop

HOLDINGS = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
TRADES = pipeline(read(), find_portfolios(), find_instruments(), load_trades(cancelWhen="Qty eq 'void'"))


def test_a_held_back_portfolio_loads_whole_for_its_own_date(workspace):
    first = workspace.run(HOLDINGS, positions(("GROWTH", APPLE, 1), ("GROWTH", BP, "=2o"), ("INCOME", BP, 3)))
    assert "'=2o" in workspace.failed_csv(first)
    again = workspace.run(
        HOLDINGS, "tomorrow's file", replay=workspace.failed_csv(first).replace("'=2o", "20"), run_date="2026-03-09"
    )
    assert (again.status, again.counts) == ("Completed", {"loaded": 3})
    assert workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 20, ("INCOME", BP): 3}
    assert {row["effectiveAt"][:10] for row in workspace.table("holdings")} == {"2026-03-02"}


ZERO_FILTERS = [
    processor("Filter", keepWhen="Qty neq 0"),
    processor("MapTransform", recordTypeMappings=[{"recordType": "Filtered", "condition": "Qty eq 0"}]),
]


@pytest.mark.parametrize("limit", [None, 10])
@pytest.mark.parametrize("zero_filter", ZERO_FILTERS)
def test_a_replay_leaves_a_loaded_portfolio_that_has_a_filtered_zero(workspace, zero_filter, limit):
    feed = pipeline(read(), zero_filter, find_portfolios(), find_instruments(), load_holdings(maxZeroedPercent=limit))
    rows = [("GROWTH", APPLE, "1O"), ("GROWTH", BP, "2O"), ("INCOME", APPLE, 30), ("INCOME", BP, 0)]
    first = workspace.run(feed, positions(*rows))
    second = workspace.run(feed, replay=workspace.failed_csv(first).replace(",1O,", ",10,"))
    assert workspace.holdings == {("INCOME", APPLE): 30}
    assert workspace.run(feed, replay=workspace.failed_csv(second).replace(",2O,", ",20,")).status == "Completed"
    assert workspace.holdings == {("GROWTH", APPLE): 10, ("GROWTH", BP): 20, ("INCOME", APPLE): 30}


def test_a_replay_empties_a_portfolio_whose_only_row_is_mended_to_zero(workspace):
    feed = pipeline(read(), ZERO_FILTERS[0], find_portfolios(), find_instruments(), load_holdings())
    workspace.run(feed, positions(("GROWTH", APPLE, 1), ("INCOME", APPLE, 3)), run_date="2026-03-01")
    first = workspace.run(feed, positions(("GROWTH", APPLE, "O"), ("INCOME", APPLE, 30)))
    workspace.run(feed, replay=workspace.failed_csv(first).replace(",O,", ",0,"))
    assert workspace.holdings == {("INCOME", APPLE): 30}


@pytest.mark.parametrize("bonds", [5, 0])
def test_a_second_sink_does_not_write_over_a_portfolio_that_a_replay_leaves_alone(workspace, bonds):
    booking = ZERO_FILTERS[0], find_portfolios(), find_instruments(), load_holdings()
    feed = pipeline(read("/shares.csv"), *booking, read("/bonds.csv"), *booking)
    shares = positions(("GROWTH", APPLE, 10), ("INCOME", APPLE, "3O"), ("INCOME", BP, "4O"))
    run = workspace.run(feed, {"shares.csv": shares, "bonds.csv": positions(("GROWTH", BP, bonds))})
    for typed, meant in (",3O,", ",30,"), (",4O,", ",40,"):
        run = workspace.run(feed, replay=workspace.failed_csv(run).replace(typed, meant))
        assert "has already written its holdings" in run.messages
    assert workspace.holdings == {("GROWTH", APPLE): 10, ("INCOME", APPLE): 30, ("INCOME", BP): 40}


@pytest.mark.parametrize("was_dry", [False, True])
def test_a_replay_empties_a_portfolio_only_if_the_first_run_did_not(workspace, was_dry):
    booking = find_portfolios(), find_instruments()
    feed = pipeline(read(), ZERO_FILTERS[0], *booking, load_holdings())
    first = workspace.run(feed, positions(("GROWTH", APPLE, 0), ("INCOME", APPLE, "3O")), is_dry=was_dry)
    workspace.run(pipeline(read(), *booking, load_holdings("Adjust")) | {"name": "other"}, positions(("GROWTH", BP, 7)))
    again = workspace.run(feed, replay=workspace.failed_csv(first).replace(",3O,", ",30,"))
    assert again.status == ("Completed" if was_dry else "Errored")
    assert was_dry or "Fund/GROWTH was held back: /in.csv was loaded before" in again.messages
    assert workspace.holdings == {("INCOME", APPLE): 30} | ({} if was_dry else {("GROWTH", BP): 7})


@pytest.mark.parametrize(("path", "status"), [("/in.csv", "Errored"), ("/{{COBDATE:yyyyMMdd}}.csv", "Completed")])
def test_the_replay_of_a_backfill_is_guarded_as_the_backfill_was(workspace, path, status):
    feed = pipeline(read(path), find_portfolios(), find_instruments(), load_holdings())
    files = dict.fromkeys(("in.csv", "20260302.csv"), positions(("GROWTH", APPLE, "1O")))
    first = workspace.run(feed, files, is_backfill=True)
    again = workspace.run(feed, replay=workspace.failed_csv(first).replace(",1O,", ",10,"))
    assert (again.status, "A backfill needs a date token" in again.messages) == (status, status == "Errored")
    assert workspace.holdings == ({("GROWTH", APPLE): 10} if status == "Completed" else {})


def test_the_example_statement_loads_whole_once_a_mistyped_quantity_is_replayed(tmp_path, capsys):
    examples = shutil.copytree(Path(__file__).parents[2] / "dags/dataflows", tmp_path / "dataflows")
    statement, mended = examples / "data/custodian_positions.csv", tmp_path / "mended.csv"
    statement.write_bytes(statement.read_bytes().replace(b'"4,200"', b'"4,2OO"'))
    book = str(tmp_path / "book")
    run = ["run", str(examples / "custodian_positions.json"), "--local", book, "--set", "Ingest-1:settleSeconds=0"]

    def printed(*command):
        capsys.readouterr()
        assert main(list(command)) == 0
        return capsys.readouterr().out

    printed("book", "import", book, str(examples / "data/seed.json"))
    assert main(run) == 1
    mended.write_text(printed("failed", "--local", book).replace("4,2OO", "4,200"), encoding="utf-8")
    printed(*run, "--replay", str(mended))
    assert len(printed("book", "export", book, "holdings", "--json").splitlines()) == 8


def test_a_row_moved_to_a_portfolio_that_loaded_does_not_wipe_it(workspace):
    first = workspace.run(HOLDINGS, positions(("GROWTH", BP, "x"), ("INCOME", APPLE, 3)))
    workspace.run(HOLDINGS, replay=workspace.failed_csv(first).replace(f"GROWTH,{BP},x", f"INCOME,{BP},2"))
    assert workspace.holdings == {("INCOME", APPLE): 3, ("INCOME", BP): 2}


def test_records_can_be_mended_a_few_at_a_time_or_dropped(workspace):
    first = workspace.run(TRADES, trades(("A", 1), ("B", "two"), ("C", "three"), ("D", "4,0")))
    second = workspace.run(TRADES, replay=workspace.failed_csv(first).replace(",two,", ",2,"))
    assert (second.counts, list(second.failures)) == ({"loaded": 2, "failed": 2}, [4, 5])
    third = workspace.run(
        TRADES, replay=workspace.failed_csv(second).replace(",three,", ",3,").replace(",,D,", ",drop,D,")
    )
    assert (third.status, third.counts) == ("Completed", {"loaded": 3, "skipped": 1})
    assert workspace.transactions == {"A": 1, "B": 2, "C": 3}


def test_a_mended_cancel_does_not_undo_the_rebooking_below_it(workspace):
    first = workspace.run(TRADES, trades(("A", "viod"), ("A", 2)))
    workspace.run(TRADES, replay=workspace.failed_csv(first).replace(",viod,", ",void,"))
    assert workspace.transactions == {"A": 2}


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (",007,", ",7,", "as a spreadsheet would"),
        ("runs/feed/", "runs/other/", "one run of feed"),
        ("_Record", "Id", "_Record"),
    ],
)
def test_a_damaged_replay_file_loads_nothing(workspace, old, new, why):
    text = workspace.failed_csv(workspace.run(TRADES, trades(("007", "x")))).replace(",x,", ",1,").replace(old, new)
    try:
        messages = workspace.run(TRADES, replay=text).messages
    except Stop as error:
        messages = str(error)
    assert (why in messages, workspace.transactions) == (True, {})


def test_a_replay_does_not_undo_a_corrected_file(workspace):
    mended = workspace.failed_csv(workspace.run(TRADES, trades(("A", "x")))).replace(",x,", ",1,")
    workspace.run(TRADES, trades(("A", 2)))
    with pytest.raises(Stop, match="a replay could undo that"):
        workspace.run(TRADES, replay=mended)
    assert workspace.transactions == {"A": 2}


def resaved(workspace, old, new, action=""):
    """The replay of a record whose quantity is mended, and whose note has gone from `old` to `new` meanwhile."""
    check = processor("DQCheck", rules=[{"check": "GreaterThan", "field": "Qty", "value": "0"}])
    feed = pipeline(read(), check, write())
    text = workspace.failed_csv(workspace.run(feed, f"Qty,Note\n0,{old}\n"))
    return workspace.run(feed, replay=text.replace(f",,0,{old},", f',{action},1,"{new}",'))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026-03-04", "04/03/2026"),
        ("2026-03-04", "3/4/26"),
        ("2026-03-04 09:15:30", "04.03.2026 9:15"),
        ("03/04/2026", "3/4/2026"),
        ("1.10", "1.1"),
        ("12.125", "12,125"),
        ("1234.50", "1.23450E+03"),
        ("true", "TRUE"),
    ],
)
def test_a_cell_that_a_spreadsheet_spelt_anew_keeps_its_text(workspace, old, new):
    assert "The first is kept" in resaved(workspace, old, new).messages
    assert workspace.exported()[0]["Note"] == old


@pytest.mark.parametrize(
    ("old", "new", "action"),
    [
        ("2026-03-04", "05/03/2026", ""),
        ("2026-03-04", "2026-04-03", ""),
        ("03/04/2026", "04/03/2026", ""),
        ("123456789012", "123456789013", ""),
        ("2026-03-04", "03/04/2026", "load"),
    ],
)
def test_a_cell_that_was_retyped_is_taken(workspace, old, new, action):
    resaved(workspace, old, new, action)
    assert workspace.exported()[0]["Note"] == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1234567.891234", "1234567.891"),
        ("123456789012", "1,23457E+11"),
        ("-123456789012", "-1.23457E+11"),
        ("MAR26", "Mar-26"),
        ("10-25", "25-Oct"),
    ],
)
def test_a_cell_that_a_spreadsheet_damaged_loads_nothing(workspace, old, new):
    run = resaved(workspace, old, new)
    assert (run.status, "Put it back" in run.messages) == ("Errored", True)


def test_a_date_that_failed_can_be_written_in_the_format_that_is_wanted(workspace):
    feed = pipeline(read(), find_portfolios(), find_instruments(), load_trades(dateFormats="dd/MM/yyyy"))
    workspace.run(
        feed, replay=workspace.failed_csv(workspace.run(feed, trades(("A", 1)))).replace(",2026-03-02,", ",02/03/2026,")
    )
    assert workspace.transactions == {"A": 1}


def test_a_column_of_notes_does_not_mend_a_row_that_could_not_be_read(workspace):
    header, row = workspace.failed_csv(
        workspace.run(TRADES, trades(("A", 1)).replace("-02\n", "-02,more\n"))
    ).splitlines()
    assert "was not mended" in workspace.run(TRADES, replay=f"{header},Notes\n{row},Ask the broker\n").messages


RAGGED = positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 1, 200, "", "x"))


def test_the_download_keeps_every_cell_of_a_ragged_row(workspace):
    header, row = workspace.failed_csv(workspace.run(HOLDINGS, RAGGED)).splitlines()
    assert "Account,Isin,Qty,_Extra,_Record" in header
    assert f'GROWTH,{BP},1,"200,,x",' in row
    assert "_Extra" not in workspace.failed_csv(workspace.run(HOLDINGS, positions(("GROWTH", BP, "x"))))


@pytest.mark.parametrize(
    ("action", "cells", "units"),
    [
        ("", '1,"200,,x"', None),
        ("", "1,", None),
        ("", '1,"y"', None),
        ("", '2,"200,,x"', None),
        ("", "1200,", 1200),
        ("load", '1,"200,,x"', 1),
    ],
)
def test_a_ragged_row_loads_only_once_its_extra_cells_are_settled(workspace, action, cells, units):
    text = workspace.failed_csv(workspace.run(HOLDINGS, RAGGED))
    again = workspace.run(HOLDINGS, replay=text.replace(f',GROWTH,{BP},1,"200,,x"', f"{action},GROWTH,{BP},{cells}"))
    assert workspace.holdings.get(("GROWTH", BP)) == units
    assert ("200,,x" in workspace.failed_csv(again)) == (units is None)


def test_a_second_replay_of_one_download_keeps_the_mends_of_the_first(workspace):
    rows = trades(("A", "one"), ("B", "two"), ("C", "three"), ("D", "four"), ("E", "five"))
    text = workspace.failed_csv(workspace.run(TRADES, rows))
    first = text.replace(",one,", ",1,").replace(",two,", ",2,").replace(",three,", ",3,").replace(",,D,", ",drop,D,")
    second = text.replace(",three,", ",30,").replace(",five,", ",5,")
    second = "".join(line for line in second.splitlines(keepends=True) if ",B," not in line)
    workspace.run(TRADES, replay=first)
    run = workspace.run(TRADES, replay=second, earlier_replays=[first])
    assert (run.status, run.failures) == ("Completed", {})
    assert workspace.transactions == {"A": 1, "B": 2, "C": 30, "E": 5}
    workspace.run(TRADES, replay=text, earlier_replays=[first, second])
    assert workspace.transactions == {"A": 1, "B": 2, "C": 30, "E": 5}


def test_an_earlier_replay_that_was_damaged_or_of_another_attempt_blocks_nothing(workspace):
    text = workspace.failed_csv(workspace.run(TRADES, trades(("007", "x"), ("B", "y"))))
    stale = text.replace(",x,", ",9,").replace("#0#", "#0#old")
    run = workspace.run(
        TRADES, replay=text.replace(",y,", ",2,"), earlier_replays=[stale, text.replace(",007,", ",7,")]
    )
    assert (list(run.failures), workspace.transactions) == ([2], {"B": 2})
