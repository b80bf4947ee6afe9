"""Deduplication and Aggregate, on the way to a book."""

import pytest
from harness import APPLE, csv, find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades

ONCE = processor("Deduplication", keyFields=["Ref"], keep="Last")
RENAME = processor("MapTransform", mappings=[{"source": "Account", "target": "Fund"}])
ROUTES = {
    "a resolver": [find_portfolios(), find_instruments(), load_trades()],
    "a renamed account": [RENAME, find_portfolios(portfolioCodeSource="Fund"), find_instruments(), load_trades()],
    "the sink's own look-up": [find_instruments(), load_trades(portfolioScope="Fund", portfolioCodeSource="Account")],
}


@pytest.mark.parametrize("route", ROUTES)
def test_another_clients_row_never_quietly_takes_the_place_of_ours(desk, route):
    definition = pipeline(read(), ONCE, *ROUTES[route])
    run = desk.run(definition, trades(("A", 1, "OTHER"), ("A", 2, "growth"), ("A", 3)))
    assert (run.status, desk.traded) == ("Completed", {"A": 3})
    run = desk.run(definition, trades(("B", 4), ("B", 5, "OTHER"), ("C", 6)))
    assert (run.status, list(run.failures)) == ("Errored", [2])
    assert "/in.csv:3" in run.failures[2]
    assert "Add Account to keyFields" in run.failures[2]


@pytest.mark.parametrize(("account", "traded"), [("OTHER", {"A": 1}), ("GROWTH", {}), ("", {})])
def test_a_lost_version_holds_back_only_what_may_be_its_own_account(desk, account, traded):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    desk.run(pipeline(read(), check, ONCE, *ROUTES["a resolver"]), trades(("A", 1), ("A", "", account)))
    assert desk.traded == traded


def test_one_portfolios_row_does_not_quietly_take_the_place_of_anothers(desk):
    definition = pipeline(read(), find_portfolios(), ONCE, find_instruments(), load_trades())
    assert desk.run(definition, trades(("A", 1), ("A", 2, "INCOME"))).counts == {"loaded": 1, "failed": 1}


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
