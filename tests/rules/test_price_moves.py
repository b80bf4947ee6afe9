"""A price in the wrong unit, or of the wrong thing, is far from the one before it."""

import pytest
from rules.desk import assert_held, assert_quiet, prices, prices_feed

FEED = prices_feed()
MOVES = {"A": 0, "B": -100, "C": 500, "D": 20, "E": 499, "F": 21, "G": 110, "H": 90, "I": 111, "J": 89}


@pytest.mark.parametrize(("most", "loaded"), [(None, "EFGHIJ"), (10, "GH"), (400, "ABCDEFGHIJ"), ("Off", "ABCDEFGHIJ")])
def test_how_far_a_price_may_move(desk, most, loaded):
    feed = prices_feed(maxMovePercent=most)
    desk.deliver(feed, 2, prices(*((2, 100, id) for id in MOVES)))
    run = desk.deliver(feed, 3, prices(*((3, price, id) for id, price in MOVES.items())))
    assert "".join(row["instrumentId"] for row in desk.table("quotes") if "03-03" in row["effectiveAt"]) == loaded
    assert run.report.counts["pending"] == len(MOVES) - len(loaded)


def test_a_jump_is_held_until_it_is_forced_and_is_then_the_price_to_follow(desk):
    desk.deliver(FEED, 2, prices((2, 12)))
    assert_held(desk.deliver(FEED, 3, prices((3, 1200))), "from 12 to 1200", "maxMovePercent")
    assert_quiet(desk.add(FEED, 3, force=True))
    assert_quiet(desk.deliver(FEED, 4, prices((4, 1210))))
    assert desk.priced() == {2: 12, 3: 1200, 4: 1210}


def test_in_a_file_of_several_days_each_price_follows_the_last_good_one(desk):
    run = desk.deliver(FEED, 6, prices((6, 90), (2, 10), (3, 30), (4, 3000), (5, 3100)))
    assert (run.counts, desk.priced()) == ({"loaded": 3, "pending": 2}, {2: 10, 3: 30, 6: 90})


def test_a_price_follows_one_of_the_book_that_lies_between_the_files_days(desk):
    feed = prices_feed(maxMovePercent=15)
    desk.deliver(feed, 3, prices((3, 110)))
    assert_quiet(desk.deliver(feed, 4, prices((2, 100), (4, 120))))
    assert desk.priced() == {2: 100, 3: 110, 4: 120}


def test_a_correction_is_held_against_the_day_before(desk):
    desk.deliver(FEED, 3, prices((2, 10), (3, 1000), (3, 10, "B")), force=True)
    run = desk.deliver(FEED, 3, prices((3, 11), (3, 1000, "B")))
    assert (run.counts, desk.priced(), desk.priced("B")) == ({"loaded": 1, "pending": 1}, {2: 10, 3: 11}, {3: 10})


def test_a_price_that_stays_at_zero_has_not_moved(desk):
    assert_quiet(desk.deliver(FEED, 3, prices((2, 0), (3, 0))))


def test_a_rate_may_cross_zero(desk):
    assert_quiet(desk.deliver(prices_feed(quoteType="Rate"), 3, prices((2, 1), (3, -1))))
    assert desk.priced() == {2: 1, 3: -1}


def test_a_scale_factor_is_allowed_for(desk):
    desk.deliver(FEED, 2, prices((2, 1)))
    assert_quiet(desk.deliver(prices_feed(scaleFactor="100"), 3, prices((3, 101))))
