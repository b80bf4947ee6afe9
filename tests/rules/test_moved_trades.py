"""An id that a dataflow has booked in one portfolio, and that now comes for another."""

import pytest
from rules.desk import VOID, assert_held, assert_quiet, blotter, trade, trades_feed

FEED, MOVING = trades_feed(), trades_feed(idsUniqueIn="Dataflow")
MOVED = trade("T", fund="I")


def test_a_trade_that_would_be_in_two_funds_is_held(desk):
    desk.deliver(FEED, 2, blotter("T"))
    assert_held(desk.deliver(FEED, 3, blotter(MOVED, "U")), "in Fund/I as well as in Fund/G", "idsUniqueIn")
    assert (desk.booked(), desk.booked("I")) == ({"T": 1, "U": 1}, {})


@pytest.mark.parametrize(("unique_in", "left"), [("Dataflow", {}), ("Portfolio", {"T": 1})])
def test_ids_unique_in_moves_it_or_books_both(desk, unique_in, left):
    feed = trades_feed(idsUniqueIn=unique_in)
    desk.deliver(feed, 2, blotter("T"))
    run = desk.deliver(feed, 3, blotter(MOVED))
    assert_quiet(run)
    assert (run.counts, desk.booked(), desk.booked("I")) == ({"loaded": 1}, left, {"T": 1})


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("feed", ["T", MOVED]),
        ("feed", [trade("T", VOID), MOVED]),
        ("feed", [trade("T", fund="I", id="B")]),
        ("other", [MOVED]),
    ],
    ids=["a block trade", "cancelled there", "another instrument", "another dataflow"],
)
def test_an_id_may_be_shared(desk, name, rows):
    desk.deliver(FEED, 2, blotter("T"))
    assert_quiet(desk.deliver(trades_feed(name=name), 3, blotter(*rows)))
    assert desk.booked("I") == {"T": 1}


def test_a_move_that_is_read_beside_the_old_file_is_still_a_move(desk):
    desk.deliver(MOVING, 2, blotter("TU"))
    assert_quiet(desk.add(MOVING, 3, blotter(MOVED)))
    assert (desk.booked(), desk.booked("I")) == ({"U": 1}, {"T": 1})
    assert_quiet(desk.add(MOVING, 4, blotter("V")))
    assert (desk.booked(), desk.booked("I")) == ({"U": 1, "V": 1}, {"T": 1})


def test_a_backfill_does_not_move_it_back(desk):
    desk.deliver(MOVING, 3, blotter(MOVED))
    assert desk.deliver(MOVING, 2, blotter("T")).counts == {"skipped": 1}
    assert (desk.booked(), desk.booked("I")) == ({}, {"T": 1})


def test_a_move_that_is_held_cancels_nothing(desk):
    desk.deliver(MOVING, 2, blotter("T"))
    desk.deliver(MOVING, 3, blotter(MOVED))
    assert_held(desk.deliver(MOVING, 4, blotter("T")), "was loaded before")
    assert (desk.booked(), desk.booked("I")) == ({}, {"T": 1})


def test_a_cancel_in_the_wrong_fund_fails_and_one_of_nothing_is_no_change(desk):
    desk.deliver(FEED, 2, blotter("T"))
    run = desk.deliver(FEED, 3, blotter(trade("T", VOID, "I"), trade("U", VOID)))
    assert run.failures == {2: 'There is no transaction "T" in Fund/I to cancel. It was booked in Fund/G.'}
    assert (run.counts, desk.booked()) == ({"loaded": 1, "failed": 1}, {"T": 1})
    assert not any(run.report.plan["transactions"].values())


def test_a_cancel_may_come_twice(desk):
    desk.deliver(FEED, 2, blotter("T", MOVED))
    for day in (3, 4):
        assert_quiet(desk.deliver(FEED, day, blotter(trade("T", VOID, day=day))))
    assert (desk.booked(), desk.booked("I")) == ({}, {"T": 1})


def test_a_move_beside_the_old_file_is_held_on_its_day_and_not_booked_later(desk):
    desk.add(FEED, 2, blotter("TU"))
    assert_held(desk.add(FEED, 3, blotter(MOVED)), "idsUniqueIn")
    assert_quiet(desk.add(FEED, 4, blotter("V")))
    assert (desk.booked(), desk.booked("I")) == ({"T": 1, "U": 1, "V": 1}, {})


def test_a_backfill_that_reads_a_trade_after_its_move_and_cancel_does_not_revive_it(desk):
    desk.deliver(MOVING, 2, blotter("T"))
    desk.deliver(MOVING, 3, blotter(MOVED))
    desk.deliver(MOVING, 4, blotter(trade("T", VOID, "I")))
    assert desk.deliver(MOVING, 2, blotter("T")).counts == {"skipped": 1}
    assert (desk.booked(), desk.booked("I")) == ({}, {})
