"""A portfolio that has stopped coming keeps its old holdings, so someone is told."""

from rules.desk import assert_quiet, assert_told, holdings_feed, lots, statement

SET = holdings_feed()


def both(day):
    return statement(day, lots("A", day), lots("B", day, "I"))


def test_a_portfolio_that_stops_coming_is_told_of_once(desk):
    desk.deliver(SET, 2, both(2))
    assert_told(desk.deliver(SET, 3, statement(3, lots("A"))), "Fund/I")
    assert_quiet(desk.deliver(SET, 4, statement(4, lots("A"))))
    assert desk.held("I") == {"B": 2}


def test_a_file_with_no_rows_misses_every_portfolio(desk):
    desk.deliver(SET, 2, both(2))
    attention = desk.deliver(SET, 3, statement(3)).report.attention
    assert any("Fund/G" in sentence and "Fund/I" in sentence for sentence in attention)


def test_funds_may_come_in_runs_of_their_own(desk):
    for day in (2, 3):
        for fund in "GI":
            assert_quiet(desk.deliver(SET, day, statement(day, lots("A", day, fund))))


def test_a_correction_of_one_fund_misses_nothing_and_hides_nothing(desk):
    desk.deliver(SET, 2, both(2))
    assert_quiet(desk.deliver(SET, 2, statement(2, lots("A", 7))))
    assert_told(desk.deliver(SET, 3, statement(3, lots("A"))), "Fund/I")


def test_an_adjust_need_not_mention_every_portfolio(desk):
    desk.deliver(holdings_feed(how="Adjust"), 2, both(2))
    assert_quiet(desk.deliver(holdings_feed(how="Adjust"), 3, statement(3, lots("A"))))
