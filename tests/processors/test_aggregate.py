import pytest
from harness import (
    APPLE,
    BP,
    csv,
    find_instruments,
    find_portfolios,
    load_trades,
    pipeline,
    processor,
    read,
    tolerant_trades,
    trades,
)

BOOKING = (find_portfolios(), find_instruments(), load_trades())


def test_an_amount_made_from_a_sum_needs_its_other_parts_to_agree(workspace):
    total = processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])
    worth = processor("MapTransform", valueSources=[{"name": "Worth", "mathematicalExpression": "Qty * Px"}])
    steps = [total, worth, *BOOKING[:2], load_trades(totalConsiderationAmountSource="Worth")]
    fills = [("A", "GROWTH", APPLE, "2026-03-02", 2, price) for price in (5, 6)]
    run = workspace.run(pipeline(read(), *steps), csv("Ref,Account,Isin,Day,Qty,Px", *fills))
    assert (workspace.transactions, "differ in Px" in run.messages) == ({}, True)


@pytest.mark.parametrize(
    ("amount", "same", "booked"),
    [("Net", [], []), ("Net", ["Net"], [(4, 5)]), ("Worth", [], [(4, 20)]), ("Fee", [], [(4, 0)])],
)
def test_an_amount_of_several_rows_is_made_from_a_sum_or_is_said_to_be_repeated(workspace, amount, same, booked):
    total = processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"], sameFields=same)
    worth = processor("MapTransform", valueSources=[{"name": "Worth", "mathematicalExpression": "Qty * Net"}])
    steps = [total, worth, find_portfolios(), find_instruments(), load_trades(totalConsiderationAmountSource=amount)]
    fills = [("A", "GROWTH", APPLE, "2026-03-02", 2, 5, 0)] * 2
    run = workspace.run(pipeline(read(), *steps), csv("Ref,Account,Isin,Day,Qty,Net,Fee", *fills))
    assert [(row["units"], row["amount"]) for row in workspace.table("transactions")] == booked
    assert ("Net is not added up" in run.messages) == (not booked)


def test_a_group_is_summed_only_when_it_is_whole_and_agrees(workspace):
    rows = [("A", 1), ("B", 1), ("A", 2), ("B", "x"), ("C", 1), ("C", 1, "GROWTH", BP), ("D", 4), ("E", 1), ("E", "")]
    run = workspace.run(tolerant_trades(processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])), trades(*rows))
    assert (run.counts, workspace.transactions) == ({"loaded": 3, "failed": 4, "pending": 2}, {"A": 3, "D": 4})
    assert "differ in Isin" in run.failures[6]


def test_an_aggregate_that_the_sink_refuses_fails_each_of_its_rows(workspace):
    run = workspace.run(
        tolerant_trades(processor("Aggregate", keyFields=["Ref"], sumFields=["Qty"])), trades(("A 1", 1), ("A 1", 2))
    )
    assert list(run.failures) == [2, 3]


def test_an_aggregate_is_held_to_what_a_later_mapping_makes_of_its_rows(workspace):
    side = processor("MapTransform", valueSources=[{"name": "Type", "expression": "map(Side: 'B'='Buy', 'S'='Sell')"}])
    steps = [processor("Aggregate", keyFields=["Order"], sumFields=["Qty"]), side]
    rows = ["1,A,B,new", "1,A,S,new", "2,B,B,new", "2,B,B,void", "3,C,B,part", "3,C,B,new", ",D,B,new", ",E,B,new"]
    file = csv("Order,Ref,Side,State,Qty,Account,Isin,Day", *(f"{row},1,GROWTH,{APPLE},2026-03-02" for row in rows))
    run = workspace.run(
        tolerant_trades(*steps, transactionType="", transactionTypeSource="Type", cancelWhen="State eq 'void'"), file
    )
    assert (list(run.failures), workspace.transactions) == ([2, 3, 4, 5], {"C": 2, "D": 1, "E": 1})
