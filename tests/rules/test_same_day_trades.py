"""A day's trades are not added to holdings that already include them."""

import pytest
from rules.desk import assert_held, assert_quiet, blotter, holdings_feed, lots, statement, trade, trades_feed

TRADES, AT_NOON = trades_feed(name="trades"), blotter(trade("T", 5, time="12:00"))
HUNDRED = statement(2, lots("A", 100))


def position(desk):
    return {row["luid"][-1]: row["units"] for row in desk.table("positions") if row["code"] == "G"}["A"]


def test_holdings_with_no_time_are_held_after_a_timed_trade(desk):
    desk.deliver(TRADES, 2, AT_NOON)
    assert_held(desk.deliver(holdings_feed(), 2, HUNDRED), '"T" later that day', "statedAt")
    assert position(desk) == 5


def test_a_timed_trade_is_held_until_the_holdings_say_when_they_were_stated(desk):
    desk.deliver(holdings_feed(), 2, HUNDRED)
    assert_held(desk.deliver(TRADES, 2, AT_NOON), "set at 00:00 that day", "statedAt")
    assert position(desk) == 100
    assert_quiet(desk.deliver(holdings_feed(statedAt="Open"), 2, HUNDRED))
    assert_quiet(desk.deliver(TRADES, 2, AT_NOON))
    assert position(desk) == 105


@pytest.mark.parametrize(("stated_at", "units"), [("Close", 100), ("Open", 105)])
@pytest.mark.parametrize("order", [list, reversed], ids=["trades first", "holdings first"])
def test_stated_at_gives_one_position_in_either_order(desk, stated_at, units, order):
    for feed, file in order([(TRADES, AT_NOON), (holdings_feed(statedAt=stated_at), HUNDRED)]):
        assert_quiet(desk.deliver(feed, 2, file))
    assert position(desk) == units


@pytest.mark.parametrize("order", [list, reversed], ids=["trades first", "holdings first"])
def test_trades_with_no_time_or_of_another_day_or_fund_are_quiet(desk, order):
    others = blotter("T", trade("U", 5, day=3, time="12:00"), trade("V", fund="I", time="12:00"))
    for feed, file in order([(TRADES, others), (holdings_feed(), HUNDRED)]):
        assert_quiet(desk.deliver(feed, 3, file))
    assert position(desk) == 105


def test_an_adjust_minds_only_trades_in_its_own_instruments(desk):
    adjust = holdings_feed(how="Adjust")
    desk.deliver(TRADES, 2, AT_NOON)
    assert_quiet(desk.deliver(adjust, 2, statement(2, lots("B"))))
    assert_held(desk.deliver(adjust, 2, HUNDRED), "statedAt")
