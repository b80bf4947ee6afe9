"""Rows that have the id of a transaction in the book, and may not be meant to amend it."""

import pytest
from rules.desk import VOID, assert_held, assert_quiet, blotter, trade, trades_feed

FEED = trades_feed()


@pytest.mark.parametrize(
    ("name", "change"), [("feed", {"id": "B", "day": 3}), ("other", {"id": "B"}), ("other", {"day": 3})]
)
def test_an_id_that_is_used_again_is_held_alone_until_it_is_forced(desk, name, change):
    desk.deliver(FEED, 2, blotter("T"))
    run = desk.deliver(trades_feed(name=name), 3, blotter(trade("T", 2, **change), "U"))
    assert_held(run, "A plc", "2026-03-02", "used again")
    assert (run.counts, desk.booked()) == ({"loaded": 1, "pending": 1}, {"T": 1, "U": 1})
    assert_quiet(desk.add(trades_feed(name=name), 3, force=True))
    assert desk.booked() == {"T": 2, "U": 1}


@pytest.mark.parametrize(
    ("name", "change"), [("feed", {"id": "B", "time": "09:00"}), ("feed", {"day": 3}), ("other", {"price": 11})]
)
def test_one_difference_is_an_amendment(desk, name, change):
    desk.deliver(FEED, 2, blotter("T"))
    run = desk.deliver(trades_feed(name=name), 3, blotter(trade("T", 2, **change)))
    assert_quiet(run)
    assert (run.report.plan["transactions"]["changed"], desk.booked()) == (1, {"T": 2})


def test_a_cancel_and_a_rebooking_may_change_anything(desk):
    desk.deliver(FEED, 2, blotter("T"))
    run = desk.deliver(FEED, 3, blotter(trade("T", VOID), trade("T", 2, id="B", day=3, price="")))
    assert_quiet(run)
    assert run.counts == {"loaded": 2}
    assert [(row["units"], row["luid"][-1], row["price"]) for row in desk.table("transactions")] == [(2, "B", None)]
    assert desk.add(FEED, 3).report.plan["transactions"] == {"new": 0, "changed": 0, "removed": 0, "unchanged": 1}


def test_a_cancelled_id_is_free_again(desk):
    for day, row in enumerate([trade("T"), trade("T", VOID), trade("T", 2, id="B", day=4)], 2):
        assert_quiet(desk.deliver(FEED, day, blotter(row)))
    assert desk.booked() == {"T": 2}


def test_a_price_may_be_filled_in_but_not_erased(desk):
    desk.deliver(FEED, 2, blotter("T", trade("U", price=""), trade("V", price="")))
    run = desk.deliver(FEED, 3, blotter(trade("T", 2, price=""), trade("U", 2), trade("V", 2, price="")))
    assert_held(run, '"T" in Fund/G would lose its price')
    assert desk.booked() == {"T": 1, "U": 2, "V": 2}


def test_a_feed_that_has_no_amounts_does_not_erase_them(desk):
    desk.deliver(trades_feed(amountSource="Price"), 2, blotter("T"))
    assert_held(desk.deliver(trades_feed(name="other"), 3, blotter("T")), "would lose its amount")
    assert desk.table("transactions")[0]["amount"] == 10
