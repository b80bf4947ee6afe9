"""Dry runs, and replaying mended records."""

import shutil
from pathlib import Path

import pytest
from harness import (
    APPLE,
    BP,
    NESTLE,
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
from airflow_rcf.reporting.failed_records import failed_csv
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.settings.errors import Stop

HOLDINGS = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
TRADES = pipeline(read(), find_portfolios(), find_instruments(), load_trades(cancelWhen="Qty eq 'void'"))


def failed(desk, run):
    return failed_csv(RunFolder(desk.store, run.report.folder)).decode("utf-8-sig")


def test_a_held_back_portfolio_loads_whole_for_its_own_date(desk):
    first = desk.run(HOLDINGS, positions(("GROWTH", APPLE, 1), ("GROWTH", BP, "=2o"), ("INCOME", BP, 3)))
    assert "'=2o" in failed(desk, first)
    again = desk.run(
        HOLDINGS, "tomorrow's file", replay=failed(desk, first).replace("'=2o", "20"), run_date="2026-03-09"
    )
    assert (again.status, again.counts) == ("Completed", {"loaded": 2, "skipped": 1})
    assert desk.held == {("GROWTH", APPLE): 1, ("GROWTH", BP): 20, ("INCOME", BP): 3}
    assert {row["effectiveAt"][:10] for row in desk.table("holdings")} == {"2026-03-02"}


ZERO_FILTERS = [
    processor("Filter", keepWhen="Qty neq 0"),
    processor("MapTransform", recordTypeMappings=[{"recordType": "Filtered", "condition": "Qty eq 0"}]),
]


@pytest.mark.parametrize("limit", [None, 10])
@pytest.mark.parametrize("zero_filter", ZERO_FILTERS)
def test_a_replay_leaves_a_loaded_portfolio_that_has_a_filtered_zero(desk, zero_filter, limit):
    feed = pipeline(read(), zero_filter, find_portfolios(), find_instruments(), load_holdings(maxZeroedPercent=limit))
    rows = [("GROWTH", APPLE, "1O"), ("GROWTH", BP, "2O"), ("INCOME", APPLE, 30), ("INCOME", BP, 0)]
    first = desk.run(feed, positions(*rows))
    second = desk.run(feed, replay=failed(desk, first).replace(",1O,", ",10,"))
    assert desk.held == {("INCOME", APPLE): 30}
    assert desk.run(feed, replay=failed(desk, second).replace(",2O,", ",20,")).status == "Completed"
    assert desk.held == {("GROWTH", APPLE): 10, ("GROWTH", BP): 20, ("INCOME", APPLE): 30}


def test_a_replay_empties_a_portfolio_whose_only_row_is_mended_to_zero(desk):
    feed = pipeline(read(), ZERO_FILTERS[0], find_portfolios(), find_instruments(), load_holdings())
    desk.run(feed, positions(("GROWTH", APPLE, 1), ("INCOME", APPLE, 3)), run_date="2026-03-01")
    first = desk.run(feed, positions(("GROWTH", APPLE, "O"), ("INCOME", APPLE, 30)))
    desk.run(feed, replay=failed(desk, first).replace(",O,", ",0,"))
    assert desk.held == {("INCOME", APPLE): 30}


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


def test_a_row_moved_to_a_portfolio_that_loaded_does_not_wipe_it(desk):
    first = desk.run(HOLDINGS, positions(("GROWTH", BP, "x"), ("INCOME", APPLE, 3)))
    desk.run(HOLDINGS, replay=failed(desk, first).replace(f"GROWTH,{BP},x", f"INCOME,{BP},2"))
    assert desk.held == {("INCOME", APPLE): 3, ("INCOME", BP): 2}


def test_records_can_be_mended_a_few_at_a_time_or_dropped(desk):
    first = desk.run(TRADES, trades(("A", 1), ("B", "two"), ("C", "three"), ("D", "4,0")))
    second = desk.run(TRADES, replay=failed(desk, first).replace(",two,", ",2,"))
    assert (second.counts, list(second.failures)) == ({"loaded": 1, "skipped": 1, "failed": 2}, [4, 5])
    third = desk.run(TRADES, replay=failed(desk, second).replace(",three,", ",3,").replace(",,D,", ",drop,D,"))
    assert (third.status, third.counts) == ("Completed", {"loaded": 1, "skipped": 3})
    assert desk.traded == {"A": 1, "B": 2, "C": 3}


def test_a_mended_cancel_does_not_undo_the_rebooking_below_it(desk):
    first = desk.run(TRADES, trades(("A", "viod"), ("A", 2)))
    desk.run(TRADES, replay=failed(desk, first).replace(",viod,", ",void,"))
    assert desk.traded == {"A": 2}


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (",007,", ",7,", "as a spreadsheet would"),
        ("runs/feed/", "runs/other/", "one run of feed"),
        ("_Record", "Id", "_Record"),
    ],
)
def test_a_damaged_replay_file_loads_nothing(desk, old, new, why):
    text = failed(desk, desk.run(TRADES, trades(("007", "x")))).replace(",x,", ",1,").replace(old, new)
    try:
        said = desk.run(TRADES, replay=text).said
    except Stop as error:
        said = str(error)
    assert (why in said, desk.traded) == (True, {})


def test_a_dry_run_writes_nothing_and_says_what_would_change(desk):
    create = processor(
        "UpsertInstrument",
        ["new"],
        ["made"],
        identifierMappings=[{"type": "Isin", "source": "Isin"}],
        nameSource="Isin",
        continueAfterSink=True,
    )
    steps = [
        read(),
        find_portfolios(),
        find_instruments(writes=["known", "new"]),
        create,
        processor("Merge", ["known", "made"]),
    ]
    definition = pipeline(*steps, load_holdings(continueAfterSink=True), write())
    desk.run(HOLDINGS, positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 2), ("GROWTH", NESTLE, 3)), run_date="2026-03-01")
    before = desk.held, desk.table("instruments"), desk.store.keys("history")
    run = desk.run(definition, positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 5), ("GROWTH", "XS1", 7)), is_dry=True)
    assert run.report.changes[:2] == ["Instrument: 1 new.", "Holding: 1 changed, 1 new, 1 unchanged, 1 zeroed."]
    assert "changed holding Fund/GROWTH LUID_00000101: units from 2 to 5" in run.report.changes
    assert (desk.held, desk.table("instruments"), desk.store.keys("history")) == before
    assert not (desk.drive / "out.json").exists()


def test_a_dry_run_of_transactions_supersedes_nothing(desk):
    desk.run(TRADES, trades(("A", 1), ("B", 1), ("C", 1)))
    run = desk.run(TRADES, trades(("A", 1), ("B", 2), ("C", "void"), ("D", 1)), is_dry=True, run_date="2026-03-05")
    assert run.report.changes[0] == "Transaction: 1 cancelled, 1 changed, 1 new, 1 unchanged."
    assert desk.run(TRADES, trades(("B", 3))).counts == {"loaded": 1}
    assert desk.traded == {"A": 1, "B": 3, "C": 1}


def test_a_replay_does_not_undo_a_corrected_file(desk):
    mended = failed(desk, desk.run(TRADES, trades(("A", "x")))).replace(",x,", ",1,")
    desk.run(TRADES, trades(("A", 2)))
    with pytest.raises(Stop, match="a replay could undo that"):
        desk.run(TRADES, replay=mended)
    assert desk.traded == {"A": 2}


def resaved(desk, old, new, action=""):
    """The replay of a record whose quantity is mended, and whose note has gone from `old` to `new` meanwhile."""
    check = processor("DQCheck", rules=[{"check": "GreaterThan", "field": "Qty", "value": "0"}])
    feed = pipeline(read(), check, write())
    text = failed(desk, desk.run(feed, f"Qty,Note\n0,{old}\n"))
    return desk.run(feed, replay=text.replace(f",,0,{old},", f',{action},1,"{new}",'))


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
def test_a_cell_that_a_spreadsheet_spelt_anew_keeps_its_text(desk, old, new):
    assert "The first is kept" in resaved(desk, old, new).said
    assert desk.exported()[0]["Note"] == old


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
def test_a_cell_that_was_retyped_is_taken(desk, old, new, action):
    resaved(desk, old, new, action)
    assert desk.exported()[0]["Note"] == new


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
def test_a_cell_that_a_spreadsheet_damaged_loads_nothing(desk, old, new):
    run = resaved(desk, old, new)
    assert (run.status, "Put it back" in run.said) == ("Errored", True)


def test_a_date_that_failed_can_be_written_in_the_format_that_is_wanted(desk):
    feed = pipeline(read(), find_portfolios(), find_instruments(), load_trades(dateFormats="dd/MM/yyyy"))
    desk.run(feed, replay=failed(desk, desk.run(feed, trades(("A", 1)))).replace(",2026-03-02,", ",02/03/2026,"))
    assert desk.traded == {"A": 1}


def test_a_column_of_notes_does_not_mend_a_row_that_could_not_be_read(desk):
    header, row = failed(desk, desk.run(TRADES, trades(("A", 1)).replace("-02\n", "-02,more\n"))).splitlines()
    assert "was not mended" in desk.run(TRADES, replay=f"{header},Notes\n{row},Ask the broker\n").said
