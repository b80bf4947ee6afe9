"""A file that was loaded before knows nothing of what has happened since."""

import pytest
from harness import csv
from rules.desk import (
    VOID,
    assert_held,
    assert_quiet,
    assert_told,
    blotter,
    each,
    holdings_feed,
    lots,
    names_feed,
    prices,
    prices_feed,
    statement,
    trade,
    trades_feed,
)

TRADES, PRICES, SET = trades_feed(), prices_feed(), holdings_feed()
FIRST, CHANGES = blotter("TUV"), blotter(trade("T", 2), trade("U", VOID))


@pytest.mark.parametrize("day", [3, 4])
def test_an_old_file_under_a_new_name_undoes_nothing_until_it_is_forced(desk, day):
    desk.deliver(TRADES, 2, FIRST)
    desk.deliver(TRADES, 3, CHANGES)
    run = desk.deliver(TRADES, day, FIRST)
    assert_held(run, "was loaded before, for 2026-03-02")
    assert (run.counts, desk.booked()) == ({"loaded": 1, "pending": 2}, {"T": 2, "V": 1})
    assert_quiet(desk.add(TRADES, day, force=True))
    assert desk.booked() == each("TUV")


def test_a_copy_that_changes_nothing_is_quiet(desk):
    desk.deliver(TRADES, 2, FIRST)
    assert_quiet(desk.deliver(TRADES, 3, FIRST))


def test_a_file_may_be_loaded_again_with_a_mended_definition(desk):
    desk.deliver(TRADES, 2, FIRST)
    assert_quiet(desk.add(trades_feed(unitsSource="Price"), 2))
    assert desk.booked() == each("TUV", 10)


def test_files_that_linger_are_quiet_day_after_day(desk):
    for day, file in enumerate([FIRST, CHANGES, blotter("W"), blotter("X")], 2):
        assert_quiet(desk.add(TRADES, day, file))
    assert desk.booked() == {"T": 2} | each("VWX")


def test_a_file_that_lingers_does_not_undo_another_feeds_correction(desk):
    desk.deliver(TRADES, 2, FIRST)
    corrections = trades_feed(name="corrections")
    corrections["details"]["tasks"][0]["processors"][0]["config"]["path"] = "/fixes.txt"
    desk.run(corrections, {"fixes.txt": CHANGES}, run_date="2026-03-03")
    assert_quiet(desk.add(TRADES, 4, blotter("W")))
    assert desk.booked() == {"T": 2} | each("VW")


def test_a_copy_beside_the_files_that_linger_does_not_win_by_being_newest(desk):
    desk.add(TRADES, 2, FIRST)
    desk.add(TRADES, 3, CHANGES)
    assert_held(desk.add(TRADES, 4, FIRST), "was loaded before")
    assert desk.booked() == {"T": 2, "V": 1}


def test_a_copy_does_not_undo_a_corrected_price_statement_or_name(desk):
    for feed, first, second in (
        (PRICES, prices((2, 10)), prices((2, 11))),
        (SET, statement(2, lots("A")), statement(2, lots("A", 2))),
        (names_feed(), csv("Id,Name", "A,Old"), csv("Id,Name", "A,New")),
    ):
        desk.deliver(feed, 2, first)
        assert_quiet(desk.deliver(feed, 2, second))
        assert_held(desk.deliver(feed, 2, first), "was loaded before")
    assert (desk.priced(), desk.held(), desk.table("instruments")[0]["name"]) == ({2: 11}, {"A": 2}, "New")


@pytest.mark.parametrize(("feed", "file"), [(PRICES, prices((2, 10))), (SET, statement(2, lots("A")))], ids="PH")
def test_yesterdays_prices_or_statement_in_place_of_todays_is_told_of(desk, feed, file):
    desk.deliver(feed, 2, file)
    assert_quiet(desk.deliver(feed, 2, file))
    assert_told(desk.deliver(feed, 3, file), "which was loaded for 2026-03-02")


def test_prices_that_linger_or_whose_moves_are_not_checked_are_no_copies(desk):
    for day in (2, 3):
        assert_quiet(desk.add(PRICES, day, prices((day, 10))))
    assert_quiet(desk.deliver(prices_feed(maxMovePercent="Off"), 4, prices((3, 10))))


def test_a_held_price_in_a_file_that_lingers_is_raised_only_on_its_own_day(desk):
    desk.add(PRICES, 2, prices((2, 10)))
    assert_held(desk.add(PRICES, 3, prices((3, 1000))))
    assert_quiet(desk.add(PRICES, 4, prices((4, 11))))
    assert desk.priced() == {2: 10, 4: 11}


def test_a_held_statement_that_lingers_does_not_hold_the_next_days(desk):
    desk.add(SET, 2, statement(2, lots("ABCDEFGH")))
    assert_held(desk.add(SET, 3, statement(3, lots("A"))))
    assert_quiet(desk.add(SET, 4, statement(4, lots("ABCDEFGH", 4))))
    assert desk.held() == each("ABCDEFGH", 4)
