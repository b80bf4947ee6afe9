"""Files whose every row is sound, and which are still not one whole statement."""

from rules.desk import assert_held, assert_quiet, each, holdings_feed, lots, statement, statements

SET = holdings_feed()


def test_a_stray_date_holds_both_days(desk):
    run = desk.deliver(SET, 3, statements({3: lots("AB") + lots("A", fund="I"), 2: lots("C")}))
    assert_held(run, "2026-03-02 and for 2026-03-03", "stray date")
    assert (run.counts, desk.held(), desk.held("I")) == ({"loaded": 1, "pending": 3}, {}, {"A": 1})


def test_several_days_that_share_a_holding_load_as_do_funds_with_different_days(desk):
    assert_quiet(desk.deliver(SET, 3, statements({2: lots("AB"), 3: lots("BC"), 1: lots("D", fund="I")})))
    assert (desk.held(), desk.held("I")) == (each("BC"), {"D": 1})


def test_adjustments_need_share_nothing(desk):
    assert_quiet(desk.deliver(holdings_feed(how="Adjust"), 3, statements({2: lots("A"), 3: lots("B")})))
    assert desk.held() == each("AB")


def test_a_doubled_file_is_held_unless_its_rows_are_to_be_added_up(desk):
    assert_held(desk.deliver(SET, 2, statement(2, lots("ABAB"))), "aggregateDuplicatesByInstrument")
    assert desk.held() == {}
    assert_quiet(desk.add(holdings_feed(aggregateDuplicatesByInstrument=True), 2))
    assert desk.held() == each("AB", 2)


def test_equal_lots_of_some_holdings_are_only_lots(desk):
    assert_quiet(desk.deliver(SET, 2, statement(2, lots("AAB"))))
    assert desk.held() == {"A": 2, "B": 1}
