"""A run for an old business date does not undo what a run for a later date did."""

from itertools import permutations

import pytest
from harness import csv, find_portfolios, pipeline, processor, read, tolerant_trades, trades
from rules.desk import (
    VOID,
    assert_quiet,
    assert_told,
    blotter,
    each,
    holdings_feed,
    lots,
    names_feed,
    prices,
    prices_feed,
    statement,
    trade,
    trades_feed,
)

CANCELS = {"cancelWhen": "Qty eq 'void'"}


def test_an_old_date_undoes_no_later_amendment_or_cancel_unless_forced(workspace):
    workspace.run(tolerant_trades(**CANCELS), trades(("T", 2), ("U", "void")), run_date="2026-03-04")
    run = workspace.run(tolerant_trades(), trades(("T", 1), ("U", 1), ("V", 1)))
    assert (run.counts, workspace.transactions) == ({"loaded": 1, "skipped": 2}, {"T": 2, "V": 1})
    workspace.run(tolerant_trades(), force=True)
    assert workspace.transactions == {"T": 1, "U": 1, "V": 1}


def backfill(desk, feed, order, files):
    for day in order:
        run = desk.deliver(feed, day, files[day], is_backfill=True)
        assert run.status == "Completed", run.messages


out_of_order = pytest.mark.parametrize("order", [(2, 4, 3), (4, 3, 2)], ids=str)


@pytest.mark.parametrize("order", list(permutations((2, 3, 4))), ids=str)
def test_trades_are_the_same_in_any_order(desk, order):
    files = {
        2: blotter("TUVW"),
        3: blotter(trade("T", 2), trade("U", VOID), trade("V", 2), trade("W", VOID)),
        4: blotter(trade("T", 3), "V", trade("W", 4)),
    }
    backfill(desk, trades_feed(), order, files)
    assert desk.booked() == {"T": 3, "V": 1, "W": 4}


@out_of_order
def test_prices_are_the_same_in_any_order(desk, order):
    files = {2: prices((1, 10), (2, 10)), 3: prices((1, 11), (2, 11), (3, 12)), 4: prices((1, 10), (4, 13))}
    backfill(desk, prices_feed(), order, files)
    assert desk.priced() == {1: 10, 2: 11, 3: 12, 4: 13}


@out_of_order
@pytest.mark.parametrize(("how", "left"), [("Set", {"A": 2}), ("Adjust", {"A": 2, "B": 2, "C": 3})])
def test_holdings_of_one_instant_are_the_same_in_any_order(desk, order, how, left):
    files = {2: statement(2, lots("AB", 2)), 3: statement(2, lots("AC", 3)), 4: statement(2, lots("A", 2))}
    backfill(desk, holdings_feed(how=how), order, files)
    assert desk.held() == left


@out_of_order
def test_instruments_are_the_same_in_any_order(desk, order):
    files = {
        2: csv("Id,Name", "Fresh,One", "O,Old"),
        3: csv("Id,Name", "Fresh,Two", "O,New"),
        4: csv("Id,Name", "Fresh,One"),
    }
    backfill(desk, names_feed(), order, files)
    names = {row["identifiers"]["ClientInternal"]: row["name"] for row in desk.table("instruments")}
    assert (names["Fresh"], names["O"]) == ("One", "New")


FIRM = {"identifierScope": "Acme", "identifierType": "Firm", "identifierValueSource": "Id"}
BROKER = {"entityTypeName": "Broker", "identifiers": [{"scope": "Acme", "type": "Id", "source": "Id"}]}


@pytest.mark.parametrize(
    ("table", "sink"),
    [
        ("legal-entities", processor("UpsertLegalEntities", displayNameSource="Name", **FIRM)),
        ("custom-entities", processor("UpsertCustomEntities", displayNameSource="Name", **BROKER)),
    ],
)
def test_other_entities_keep_the_later_dates_values(desk, table, sink):
    files = {2: csv("Id,Name", "F,Old", "G,Other"), 3: csv("Id,Name", "F,New")}
    backfill(desk, pipeline(read("/*.csv"), sink), (3, 2), files)
    assert sorted(row["displayName"] for row in desk.table(table)) == ["New", "Other"]


def test_portfolio_properties_and_data_points_keep_the_later_dates_values(desk):
    desks = processor("UpsertPortfolioProperties", propertyMappings=[{"key": "Portfolio/Acme/Desk", "source": "Desk"}])
    columns = [{"name": "Account", "isKey": True}, {"name": "Desk"}]
    dataset = {"scope": "Acme", "code": "Desks", "entityType": "Portfolio", "effectiveAt": "2026-03-01"}
    points = processor("UpsertRelationalDatasets", columnDefinitions=columns, **dataset)
    files = {2: csv("Account,Desk", "G,Old", "I,Other"), 3: csv("Account,Desk", "G,New")}
    for steps in ([find_portfolios(), desks], [points]):
        backfill(desk, pipeline(read("/*.csv"), *steps), (3, 2), files)
    assert [row["properties"]["Portfolio/Acme/Desk"] for row in desk.table("portfolios")] == ["New", "Other"]
    assert [row["values"]["Desk"] for row in desk.table("datasets")] == ["New", "Other"]


def test_holdings_of_another_instant_are_not_superseded(desk):
    desk.deliver(holdings_feed(), 3, statement(3, lots("AB", 3)))
    run = desk.deliver(holdings_feed(), 2, statement(2, lots("A", 2)))
    assert_quiet(run)
    assert (run.counts, desk.held()) == ({"loaded": 1}, each("AB", 3))


def test_a_new_file_that_loses_to_another_dataflows_later_date_is_told_of_once(desk):
    desk.deliver(trades_feed(name="other"), 3, blotter(trade("T", 2), "U"))
    assert_told(desk.deliver(trades_feed(), 2, blotter("TU")), "supersedes 1 row of a new file")
    assert_quiet(desk.add(trades_feed(), 2))
    assert desk.booked() == {"T": 2, "U": 1}


def test_a_date_may_correct_its_own_trade_that_a_later_one_only_restated(desk):
    desk.deliver(trades_feed(), 2, blotter("T"))
    desk.deliver(trades_feed(), 3, blotter("TU"))
    assert_quiet(desk.deliver(trades_feed(), 2, blotter(trade("T", 2))))
    assert desk.booked() == {"T": 2, "U": 1}
