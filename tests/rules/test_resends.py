"""A later file for the same date that repeats most of an earlier one, and drops the rest."""

import pytest
from rules.desk import (
    VOID,
    Desk,
    assert_held,
    assert_quiet,
    blotter,
    each,
    holdings_feed,
    lots,
    statement,
    trade,
    trades_feed,
)

either_way = pytest.mark.parametrize("send", [Desk.deliver, Desk.add], ids=["alone", "beside the original"])
FEED = trades_feed()


@either_way
def test_a_resend_that_drops_a_trade_holds_that_portfolios_changes(desk, send):
    desk.deliver(FEED, 2, blotter("TUVW"))
    run = send(desk, FEED, 2, blotter("TU", trade("V", 2), trade("X", fund="I")))
    assert_held(run, 'dropped "W"', "onResend")
    assert (desk.booked(), desk.booked("I"), run.report.held) == (each("TUVW"), {"X": 1}, {"transactions": 2})
    assert_held(desk.add(FEED, 2), 'dropped "W"')
    assert_quiet(desk.add(FEED, 2, force=True))
    assert desk.booked() == {"T": 1, "U": 1, "V": 2}


@either_way
@pytest.mark.parametrize(("on_resend", "left"), [("Cancel", "TUV"), ("Keep", "TUVW")])
def test_on_resend_says_what_becomes_of_a_dropped_trade(desk, send, on_resend, left):
    feed = trades_feed(onResend=on_resend)
    desk.deliver(feed, 2, blotter("TUVW"))
    assert_quiet(send(desk, feed, 2, blotter("TUV")))
    assert desk.booked() == each(left)
    assert_quiet(desk.add(feed, 3, blotter("X")))
    assert desk.booked() == each(left + "X")


def test_a_trade_that_is_dropped_before_the_first_run_is_never_booked(desk):
    run = desk.deliver(trades_feed(onResend="Cancel"), 2, blotter("TUVW"), blotter("TUV"))
    assert_quiet(run)
    assert (run.counts, desk.booked()) == ({"loaded": 3, "skipped": 4}, each("TUV"))


@pytest.mark.parametrize(
    ("day", "refs"), [(2, "TUX"), (2, "TUVWX"), (3, "UVWX")], ids=["half", "cumulative", "rolling"]
)
def test_other_files_are_no_resends(desk, day, refs):
    desk.deliver(FEED, 2, blotter("TUVW"))
    assert_quiet(desk.deliver(FEED, day, blotter(refs)))
    assert desk.booked() == each("TUVWX")


@either_way
def test_a_file_of_cancels_is_no_resend_but_a_resend_may_have_some(desk, send):
    feed = trades_feed(onResend="Cancel")
    desk.deliver(feed, 2, blotter("PQRSTUVWX"))
    assert_quiet(send(desk, feed, 2, blotter(*(trade(ref, VOID) for ref in "PQRST"))))
    assert desk.booked() == each("UVWX")
    assert_quiet(send(desk, feed, 2, blotter(*(trade(ref, VOID) for ref in "PQRST"), "UVW")))
    assert desk.booked() == each("UVW")


@pytest.mark.parametrize("row", [trade("W", "1o"), trade("", 1)], ids=["a bad quantity", "no id"])
def test_a_row_that_fails_is_not_dropped(desk, row):
    feed = trades_feed(onResend="Cancel")
    desk.deliver(feed, 2, blotter("TUVW"))
    assert desk.deliver(feed, 2, blotter("TUV", row)).counts["failed"] == 1
    assert desk.booked() == each("TUVW")


def test_a_trade_that_a_later_date_has_stated_is_not_the_resends_to_drop(desk):
    feed = trades_feed(onResend="Cancel")
    desk.deliver(feed, 2, blotter("TUVW"))
    desk.deliver(feed, 3, blotter("WX"))
    assert_quiet(desk.deliver(feed, 2, blotter("TUV")))
    assert desk.booked() == each("TUVWX")


def adjusting(**config):
    return holdings_feed(how="Adjust", **config)


def test_a_resend_that_drops_an_adjustment_holds_the_portfolio(desk):
    desk.deliver(adjusting(), 2, statement(2, lots("ABC")))
    assert_held(desk.deliver(adjusting(), 2, statement(2, lots("AB", 2))), "dropped C plc", "onResend")
    assert desk.held() == each("ABC")


@pytest.mark.parametrize("set_on", [1, 2], ids=["set the day before", "set at that instant"])
@pytest.mark.parametrize(("on_resend", "units"), [("Cancel", 9), ("Keep", 1)])
def test_a_dropped_adjustment_is_taken_back_or_kept(desk, set_on, on_resend, units):
    feed = adjusting(onResend=on_resend)
    desk.deliver(holdings_feed(name="custodian"), set_on, statement(set_on, lots("ACZ", 9)))
    desk.deliver(feed, 2, statement(2, lots("ABC")))
    assert_quiet(desk.deliver(feed, 2, statement(2, lots("AB", 2))))
    assert desk.held() == {"A": 2, "B": 2, "C": units, "Z": 9}


def test_an_adjustments_resend_beside_the_original_is_not_added_to_it(desk):
    feed = adjusting(onResend="Cancel")
    desk.deliver(feed, 2, statement(2, lots("ABC")))
    run = desk.add(feed, 2, statement(2, lots("AB", 2)))
    assert (run.status, "set onMultipleFiles" in run.messages, desk.held()) == ("Errored", True, each("ABC"))


@pytest.mark.parametrize("policy", ["Latest", "LatestPerPortfolio"])
def test_an_adjustments_resend_takes_the_place_of_an_original_that_is_passed_over(desk, policy):
    feed = adjusting(onResend="Cancel")
    feed["details"]["tasks"][0]["processors"][0]["config"]["onMultipleFiles"] = policy
    desk.deliver(feed, 2, statement(2, lots("ABC")))
    assert_quiet(desk.add(feed, 2, statement(2, lots("AB", 2))))
    assert desk.held() == each("AB", 2)


def test_further_adjustments_are_no_resend(desk):
    desk.deliver(adjusting(), 2, statement(2, lots("ABC")))
    assert_quiet(desk.deliver(adjusting(), 2, statement(2, lots("CD", 2))))
    assert desk.held() == each("AB") | each("CD", 2)


def test_a_dry_run_holds_what_a_real_one_does_and_is_no_earlier_file(desk):
    desk.deliver(FEED, 2, blotter("TUVW"))
    dry, real = desk.deliver(FEED, 2, blotter("TUVX"), is_dry=True), desk.add(FEED, 2)
    assert_held(dry, 'dropped "W"')
    assert (dry.counts, dry.report.plan, dry.report.changes) == (real.counts, real.report.plan, real.report.changes)
