"""Deduplication and Aggregate, on the way to a book."""

import pytest
from harness import APPLE, csv, find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades

BOOKING = (find_portfolios(), find_instruments(), load_trades())
LATEST = processor("Deduplication", keyFields=["Ref"], keep="Last")


def test_a_correction_may_move_a_trade_to_another_account(desk):
    run = desk.run(pipeline(read(), LATEST, *BOOKING), trades(("A", 1), ("A", 2, "INCOME")))
    assert (run.status, [row["code"] for row in desk.table("transactions")]) == ("Completed", ["INCOME"])


@pytest.mark.parametrize("account", ["GROWTH", "GR0WTH", ""])
def test_no_version_loads_if_a_later_one_is_lost(desk, account):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    run = desk.run(pipeline(read(), check, LATEST, *BOOKING), trades(("A", 1), ("A", "", account)))
    assert (run.counts["pending"], desk.traded) == (1, {})


def test_an_amount_made_from_a_sum_needs_its_other_parts_to_agree(desk):
    total = processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])
    worth = processor("MapTransform", valueSources=[{"name": "Worth", "mathematicalExpression": "Qty * Px"}])
    steps = [total, worth, *BOOKING[:2], load_trades(totalConsiderationAmountSource="Worth")]
    fills = [("A", "GROWTH", APPLE, "2026-03-02", 2, price) for price in (5, 6)]
    run = desk.run(pipeline(read(), *steps), csv("Ref,Account,Isin,Day,Qty,Px", *fills))
    assert (desk.traded, "differ in Px" in run.said) == ({}, True)


@pytest.mark.parametrize(
    ("amount", "same", "booked"),
    [("Net", [], []), ("Net", ["Net"], [(4, 5)]), ("Worth", [], [(4, 20)]), ("Fee", [], [(4, 0)])],
)
def test_an_amount_of_several_rows_is_made_from_a_sum_or_is_said_to_be_repeated(desk, amount, same, booked):
    total = processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"], sameFields=same)
    worth = processor("MapTransform", valueSources=[{"name": "Worth", "mathematicalExpression": "Qty * Net"}])
    steps = [total, worth, find_portfolios(), find_instruments(), load_trades(totalConsiderationAmountSource=amount)]
    fills = [("A", "GROWTH", APPLE, "2026-03-02", 2, 5, 0)] * 2
    run = desk.run(pipeline(read(), *steps), csv("Ref,Account,Isin,Day,Qty,Net,Fee", *fills))
    assert [(row["units"], row["amount"]) for row in desk.table("transactions")] == booked
    assert ("Net is not added up" in run.said) == (not booked)
