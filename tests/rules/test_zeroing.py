"""A Set does not zero what its file may merely have lost."""

from shutil import rmtree
from string import ascii_uppercase

import pytest
from harness import csv, find_portfolios, load_holdings, pipeline, processor, read
from rules.desk import FIND, assert_held, assert_quiet, each, feed, holdings_feed, lots, march, statement, statements

TEN = "ABCDEFGHIJ"
SET = holdings_feed()


def test_half_a_file_holds_its_portfolio_and_no_other_until_it_is_forced(desk):
    desk.deliver(SET, 2, statement(2, lots(TEN), lots("A", fund="I")))
    run = desk.deliver(SET, 3, statement(3, lots("ABCDE", 2), lots("A", 2, "I")))
    assert_held(run, "Fund/G was held back", "zero 5 of its 10 holdings", "maxZeroedPercent")
    assert (run.counts, desk.held(), desk.held("I")) == ({"loaded": 1, "pending": 5}, each(TEN), {"A": 2})
    assert_quiet(desk.add(SET, 3, force=True))
    assert desk.held() == each("ABCDE", 2)


@pytest.mark.parametrize(
    ("had", "kept", "most", "is_held"),
    [(5, 1, None, False), (25, 20, None, False), (24, 19, None, True), (10, 5, 50, False), (10, 9, 0, True)],
)
def test_how_many_may_be_zeroed(desk, had, kept, most, is_held):
    limited = holdings_feed(maxZeroedPercent=most)
    desk.deliver(limited, 2, statement(2, lots(ascii_uppercase[:had])))
    run = desk.deliver(limited, 3, statement(3, lots(ascii_uppercase[:kept])))
    assert (run.status, len(desk.held())) == (("Errored", had) if is_held else ("Completed", kept))


@pytest.mark.parametrize("middle", [[], [processor("Filter", keepWhen="Qty neq 0")]], ids=["loaded", "filtered"])
def test_a_stated_zero_is_meant(desk, middle):
    desk.deliver(SET, 2, statement(2, lots(TEN), lots(TEN, fund="I")))
    sold = statement(3, lots("A"), lots(TEN[1:], 0), lots(TEN, 0, "I"))
    assert_quiet(desk.deliver(holdings_feed(*middle), 3, sold))
    assert (desk.held(), desk.held("I")) == ({"A": 1}, {})


def test_each_day_of_a_file_is_judged_against_the_day_before(desk):
    assert_held(desk.deliver(SET, 3, statements({2: lots(TEN), 3: lots("AB")})), "zero 8 of its 10")
    assert_quiet(desk.deliver(SET, 4, statements({2: lots(TEN), 3: lots(TEN[:6]), 4: lots("AB")})))
    assert desk.held() == each("AB")


@pytest.mark.parametrize(
    "step",
    [
        processor("Filter", keepWhen="Qty lt 50"),
        processor("MapTransform", recordTypeMappings=[{"recordType": "Filtered", "condition": "Qty gt 50"}]),
        processor("Deduplication", keyFields=["Account"]),
    ],
    ids=lambda step: step["processorType"],
)
def test_a_row_that_a_step_left_out_does_not_zero_its_holding(desk, step):
    desk.deliver(SET, 2, statement(2, lots("AB")))
    run = desk.deliver(holdings_feed(step), 3, statement(3, lots("A", 2), lots("B", 99)))
    assert_held(run, "B plc (ClientInternal B)", ".csv:3 lists but a step left out")
    assert desk.held() == each("AB")


def test_a_row_that_is_left_out_every_day_is_quiet(desk):
    for day in (2, 3):
        file = statement(day, lots("A", day), lots("B", 99))
        assert_quiet(desk.deliver(holdings_feed(processor("Filter", keepWhen="Qty lt 50")), day, file))
    assert desk.held() == {"A": 3}


def test_a_holding_under_an_unknown_account_is_not_sold_unless_that_account_is_ignored(desk):
    desk.deliver(SET, 2, statement(2, lots("AB")))
    assert_held(desk.deliver(SET, 3, statement(3, lots("A"), lots("B", fund="G2"))), '"G2"', "ignorePortfolioCodes")
    assert desk.held() == each("AB")
    assert_quiet(desk.add(feed(load_holdings(effectiveAtSource="Day"), ignorePortfolioCodes=["G?"]), 3))
    assert desk.held() == {"A": 1}


def test_one_feed_does_not_wipe_anothers_holdings(desk):
    desk.deliver(holdings_feed(name="bonds"), 2, statement(2, lots("B")))
    assert_held(desk.deliver(SET, 2, statement(2, lots("A"))), "B plc", "bonds", 'zeroes to "Own"')
    assert desk.held() == {"B": 1}


def test_a_feed_that_takes_a_portfolio_over_whole_may_then_sell_from_it(desk):
    desk.deliver(holdings_feed(name="old"), 2, statement(2, lots("AB")))
    assert_quiet(desk.deliver(SET, 3, statement(3, lots("AB"))))
    assert_quiet(desk.deliver(SET, 4, statement(4, lots("A"))))
    assert desk.held() == {"A": 1}


def test_a_pooled_file_that_does_not_come_is_missed_but_one_that_sells_is_not(desk):
    desk.deliver(SET, 2, statement(2, lots("AB")), statement(2, lots("CD")))
    assert_quiet(desk.deliver(SET, 3, statement(3, lots("AB")), statement(3, lots("E"))))
    assert_held(desk.deliver(SET, 4, statement(4, lots("AB"))), "E plc", "no such file mentions the portfolio")
    assert desk.held() == each("ABE")


def test_pooled_files_may_become_one(desk):
    desk.deliver(SET, 2, statement(2, lots("AB")), statement(2, lots("CD")))
    assert_quiet(desk.deliver(SET, 3, statement(3, lots("ABC"))))
    assert desk.held() == each("ABC")


def two_sources(**config):
    sources = [read(f"/{name}.csv") | {"outputFlows": [name]} for name in ("stock", "cash")]
    sink = load_holdings(effectiveAtSource="Day", **config)
    return pipeline(*sources, processor("Merge", reads=["stock", "cash"]), find_portfolios(), FIND, sink)


@pytest.mark.parametrize(("has_journal", "why"), [(True, "came from /cash.csv"), (False, "read no records")])
def test_a_source_with_no_records_zeroes_nothing_unless_a_limit_is_set(desk, has_journal, why):
    files = {"stock.csv": statement(2, lots("AB")), "cash.csv": statement(2, lots("C"))}
    desk.run(two_sources(), files)
    if not has_journal:
        rmtree(desk.book / "journal")
    files = {"stock.csv": statement(3, lots("AB")), "cash.csv": statement(3)}
    assert_held(desk.run(two_sources(), files, run_date=march(3)), why)
    assert_quiet(desk.run(two_sources(maxZeroedPercent=50), run_date=march(3)))
    assert desk.held() == each("AB")


OWN, BONDS = holdings_feed(zeroes="Own"), holdings_feed(zeroes="Own", name="bonds")


def test_feeds_that_zero_their_own_share_a_portfolio(desk):
    for day, stocks, bonds in ((2, "AB", "XY"), (3, "AC", "Y"), (4, "C", "Z")):
        assert_quiet(desk.deliver(OWN, day, statement(day, lots(stocks, day))))
        assert_quiet(desk.deliver(BONDS, day, statement(day, lots(bonds, day))))
        assert desk.held() == each(stocks + bonds, day)


def test_a_correction_and_a_repeat_zero_their_own_at_the_same_instant(desk):
    desk.deliver(BONDS, 2, statement(2, lots("X")))
    desk.deliver(OWN, 2, statement(2, lots("AB")))
    assert_quiet(desk.deliver(OWN, 2, statement(2, lots("A"))))
    assert_quiet(desk.add(OWN, 2))
    assert desk.held() == each("AX")


def test_own_zeroes_are_limited_like_any_others(desk):
    desk.deliver(OWN, 2, statement(2, lots(TEN)))
    assert_held(desk.deliver(OWN, 3, statement(3, lots("ABC"))), "zero 7 of its 10")


def test_a_portfolio_that_is_emptied_keeps_the_other_feeds_holdings(desk):
    desk.deliver(BONDS, 2, statement(2, lots("X")))
    desk.deliver(OWN, 2, statement(2, lots("AB")))
    without_zeroes = holdings_feed(processor("Filter", keepWhen="Qty neq 0"), zeroes="Own")
    assert_quiet(desk.deliver(without_zeroes, 3, statement(3, lots("AB", 0))))
    assert desk.held() == {"X": 1}


@pytest.mark.parametrize("order", [(2, 4, 3), (4, 3, 2), (4, 2, 3)])
def test_a_backfill_of_own_holdings_leaves_nothing_behind(desk, order):
    ids = {2: "AB", 3: "AC", 4: "AD"}
    for day in order:
        assert_quiet(desk.deliver(OWN, day, statement(day, lots(ids[day], day))))
    assert desk.held() == each("AD", 4)


def test_own_zeroes_keep_to_the_holdings_sub_holding_key_and_currency(desk):
    def keyed(name):
        keys = [{"key": "Transaction/Acme/Book", "source": "Book"}]
        return holdings_feed(zeroes="Own", name=name, subHoldingKeys=keys, currencySource="Ccy", costSource="Qty")

    def file(day, *rows):
        return csv("Account,Day,Id,Book,Ccy,Qty", *(f"G,{march(day)},{row}" for row in rows))

    desk.deliver(keyed("other"), 2, file(2, "A,Theirs,USD,1"))
    desk.deliver(keyed("feed"), 2, file(2, "A,Long,USD,2", "A,Short,USD,3", "A,Long,EUR,4"))
    assert_quiet(desk.deliver(keyed("feed"), 3, file(3, "A,Long,USD,5")))
    assert sorted(row["units"] for row in desk.table("holdings")) == [1, 5]
